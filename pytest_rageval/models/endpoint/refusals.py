"""What a server means by an error."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

FEW_LOGPROBS = 5
"""The most that some versions of Azure's API allow."""
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|model) length"
    r"|exceeds? (the )?(model's )?(available |maximum )?context"
    r"|(longer|greater) than the (model's )?context|context length (is only|of only|exceeded)"
    r"|(prompt|input) (is )?too long|>= n_ctx|exceeds the maximum number of tokens allowed",
    re.IGNORECASE,
)
_DISPENSABLE = {
    "logprobs": "logprobs",
    "seed": r"\bseed\b",
    "max_tokens": "'max_tokens' is not supported|use '?max_completion_tokens",
    "temperature": r"temperature\W* ((does|is) not support|is deprecated)",
    "chat_template_kwargs": r"chat_template(_kwargs| is not supported)",
    "reasoning_effort": "reasoning.effort|invalid (think|reasoning)|not support thinking",
    "system_role": "system role (is )?not supported",
    "repeated_role": "roles must alternate",
}
"""What a request can do without, and how servers refuse it."""


def is_overflow(status: int | None, complaint: str) -> bool:
    return status != 429 and _OVERFLOW.search(complaint) is not None


def is_crowded(complaint: str) -> bool:
    """llama-server's slots may share one context, and fill it although each request fits."""
    return "Context size has been exceeded" in complaint


def is_unfinished(complaint: str) -> bool:
    """OpenAI's reasoning models can answer with an error where the reply's limit is reached."""
    return "model output limit was reached" in complaint


def refused_parts(body: Mapping[str, Any], status: int, complaint: str) -> set[str]:
    """The parts of this request that the server refused, and that it can be sent without."""
    if is_overflow(status, complaint):
        return set()
    sent = set(body) if status in (400, 403, 422) else set()
    # A template's refusal may come with any status: llama-server's is 500.
    roles = [message["role"] for message in body.get("messages", ())]
    if roles[:1] == ["system"] and len(set(roles)) > 1:
        sent.add("system_role")
    if any(role == following for role, following in pairwise(roles)):
        sent.add("repeated_role")
    if sent and "top_logprobs" in complaint and body.get("top_logprobs", 0) > FEW_LOGPROBS:
        return {"many_logprobs"}
    known = sent & _DISPENSABLE.keys()
    return {part for part in known if re.search(_DISPENSABLE[part], complaint, re.IGNORECASE)}
