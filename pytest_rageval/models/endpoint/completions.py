"""Reads a chat completion."""

import math
from collections.abc import Mapping
from typing import Any

from pytest_rageval.core.exchange import Reply, Request

_FINISHED = (None, "stop", "eos", "eos_token", "end_turn", "stop_sequence")
_CUT_OFF = ("length", "max_tokens")
_MASKED = -1000.0
"""Log probabilities below this are a sampler's, not the model's."""
_NEGLIGIBLE = 0.01


def read_completion(answer: Mapping[str, Any], request: Request) -> Reply:
    try:
        choice = answer["choices"][0]
        message = choice["message"]
        text = _text(message.get("content")) or _text(message.get("refusal"))
        thought = _text(message.get("reasoning_content") or message.get("reasoning"))
        reason = choice.get("finish_reason")
    except (LookupError, TypeError, AttributeError):
        return Reply("", "error", "the server's answer is not a chat completion")
    if reason not in (*_FINISHED, *_CUT_OFF):
        return Reply(text, "error", f"the server ended the reply with finish_reason {reason!r}")
    prompt_tokens, reply_tokens = (usage(answer, key) for key in ("prompt", "completion"))
    if prompt_tokens and (total := usage(answer, "total")):
        # Gemini counts a thought only in the total.
        reply_tokens = max(reply_tokens or 0, total - prompt_tokens) or None
    cut_off = reason in _CUT_OFF or (reason is None and (reply_tokens or 0) >= request.max_tokens)
    if cut_off and reply_tokens and reply_tokens < request.max_tokens - 1:
        problem = (
            f"the server had room for only {reply_tokens} of the reply's {request.max_tokens} "
            f"tokens after a prompt of {prompt_tokens or 'unknown length'}"
        )
        return Reply("", "overflow", problem, prompt_tokens=prompt_tokens)
    if thought:
        # Back as the model wrote it, so that suites treat thinking alike on every kind of model.
        text = f"<think>{thought}" + ("" if cut_off and not text else f"</think>{text}")
    return Reply(
        text,
        "length" if cut_off else "stop",
        probabilities=None if thought else label_probabilities(choice, request),
        prompt_tokens=prompt_tokens,
        reply_tokens=reply_tokens,
    )


def usage(answer: Mapping[str, Any], kind: str) -> int | None:
    """Servers that do not count leave it out, or say 0."""
    counts = answer.get("usage")
    count = counts.get(f"{kind}_tokens") if isinstance(counts, dict) else None
    return count if isinstance(count, int) and count > 0 else None


def label_probabilities(choice: Mapping[str, Any], request: Request) -> dict[str, float] | None:
    """From the likeliest first tokens; None unless these tell all the labels apart."""
    labels = request.labels
    try:
        first = choice["logprobs"]["content"][0]["top_logprobs"]
        listed = [(entry["token"].lstrip(" "), float(entry["logprob"])) for entry in first]
    except (LookupError, TypeError, ValueError, AttributeError):
        return None
    listed = [(token, math.exp(log)) for token, log in listed if _MASKED < log < 1e-3]
    if not labels or len(listed) < 2:
        return None
    masses = dict.fromkeys(labels, 0.0)
    shared = 0.0
    for token, probability in listed:
        started = [label for label in labels if token and label.lstrip(" ").startswith(token)]
        if len(started) == 1:
            masses[started[0]] += probability
        elif started:
            shared += probability
    total = sum(masses.values())
    # A label that is not listed is at most as likely as the last token that is.
    unlisted = min(p for _, p in listed) * sum(not mass for mass in masses.values())
    if not total or shared + unlisted > _NEGLIGIBLE * total:
        return None
    if total < _NEGLIGIBLE and not request.grammar:  # The model meant to say something else.
        return None
    return {label: mass / total for label, mass in masses.items()}


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part["text"] for part in content if part["type"] == "text")
