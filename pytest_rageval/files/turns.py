"""The earlier turns of a conversation, as chat tools save them."""

import re
from collections.abc import Iterator
from itertools import cycle
from typing import Any

from pytest_rageval.core.exchange import Message
from pytest_rageval.files.cells import as_list, as_text
from pytest_rageval.files.rows import Row

_SPEAKERS = {
    **dict.fromkeys(("user", "human", "customer", "question", "q", "query"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "agent", "gpt", "model", "answer"), "assistant"),
    **dict.fromkeys(("a", "response"), "assistant"),
    "system": "system",
}
_WHO = ("role", "speaker", "from", "type")
_LABEL = re.compile(rf"^ *({'|'.join(_SPEAKERS)}) *:", re.IGNORECASE | re.MULTILINE)
_FORM = 'is not a conversation. Write it as [{"role": "user", "content": "..."}, ...]'


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(turn, dict) and "content" in message_of(turn) for turn in value or [None]
    )


def message_of(saved: dict[Any, Any]) -> dict[Any, Any]:
    """LangChain saves a message's fields under `data` or `kwargs`."""
    fields = saved.get("data") or saved.get("kwargs")
    return {**saved, **fields} if isinstance(fields, dict) else saved


def last_reply(value: Any) -> str | None:
    """The text of a saved message, or of the last of a list. None for anything else."""
    if isinstance(value, list) and value:
        if all(isinstance(part, dict) and part.get("type") == "text" for part in value):
            return "\n".join(as_text(part.get("text")) for part in value)
        is_last = len(value) == 1 or isinstance(value[-1], dict)
        return last_reply(value[-1]) if is_last else None
    if not isinstance(value, dict):
        return None if isinstance(value, list) else as_text(value)
    message = Row.of("", message_of(value).items())
    if str(message.get(*_WHO)).lower() in ("user", "human", "tool"):
        return ""  # The system never replied.
    names = [name for name in ("content", "text", "answer", "message") if name in message]
    return last_reply(message.get(*names)) if names else None


def as_turns(value: Any) -> tuple[Message, ...]:
    """From messages, pairs of question and answer, or lines such as "User: ..."."""
    unnamed = cycle(("user", "assistant"))
    turns = []
    for part in as_list(value):
        for speaker, said in _said(part):
            if (role := _SPEAKERS.get(speaker.lower()) if speaker else next(unnamed)) is None:
                raise ValueError(f"has a turn by {speaker[:40]!r}, not by 'user' or 'assistant'")
            if isinstance(said, list):  # A message in parts.
                said = "\n".join(as_text(p.get("text") if isinstance(p, dict) else p) for p in said)
            turns.append(Message(role, as_text(said)))
    return tuple(turn for turn in turns if turn.content)


def _said(part: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(part, list | tuple):
        if len(part) != 2:
            raise ValueError(_FORM)
        named = str(part[0]).lower() in _SPEAKERS
        yield from [(part[0], part[1])] if named else zip(("user", "assistant"), part, strict=True)
    elif not isinstance(part, dict):
        opening, *labelled = _LABEL.split(as_text(part))
        if opening.strip():
            yield "", opening
        yield from zip(labelled[::2], labelled[1::2], strict=True)
    elif speaker := (turn := Row.of("", message_of(part).items())).text(*_WHO):
        if not any(name in turn for name in ("content", "text", "value")):
            raise ValueError(_FORM)
        yield speaker, turn.get("content", "text", "value")
    else:
        # {"user": ..., "assistant": ...}, or the same under "inputs" and "outputs".
        groups = [group for group in part.values() if isinstance(group, dict)]
        members = [pair for group in (part, *groups) for pair in group.items()]
        if not (pairs := [pair for pair in members if str(pair[0]).lower() in _SPEAKERS]):
            raise ValueError(_FORM)
        yield from sorted(pairs, key=lambda pair: _SPEAKERS[pair[0].lower()] == "assistant")
