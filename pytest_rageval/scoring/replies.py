"""Reading that all suites do before they look for an answer."""

import re
from contextlib import suppress
from typing import Literal

import msgspec

from pytest_rageval.core.exchange import Reply
from pytest_rageval.core.thoughts import THOUGHTS

_ANSWER_END = r"<\|(?:channel|end|return|END_TEXT|END_RESPONSE|close)\|>"
# gpt-oss may name a format in its last header, and its other channels hold no answer.
_THOUGHT_START = re.compile(
    "|".join([*(re.escape(marks.start) for marks in THOUGHTS), _ANSWER_END]), re.IGNORECASE
)
_THOUGHT_END = re.compile(
    "|".join([*(re.escape(marks.end) for marks in THOUGHTS), r"\|>final .{0,40}?<\|message\|>"]),
    re.IGNORECASE,
)

ANSWER_MARKER = re.compile(
    r"(?i:\b(?:answer|verdict|label|conclusion|choice|option|output|result)[*_\"']*"
    r"(?:\s*[:=]|\s+(?:is|would be)\b(?:\s*:)?)|\bboxed|答案\s*(?:[是为]\s*)?:?)"
)
"""What a model writes just before the answer that it settles on."""
_FENCE = re.compile(r"\A```(?:json)?|```\Z")
_TRAILER = re.compile(
    r"\(sources?: [^()\n]{1,200}\)"
    r"|\n[#*_ ]{0,9}(?:sources?|references|citations)[*_]{0,2}:?[*_]{0,2}"
    r"(?:(?<=[:*_]) [^\n]{1,200})?(?:\n{1,2}(?:[-*•]|\[?\d|http)[^\n]{1,300}){0,20}\Z"
    r"|\n(?:(?:best|kind|warm) )?(?:regards|wishes|sincerely|cheers|best),"
    r"(?:\s[^\n\d]{1,40}){1,2}\Z",
    re.IGNORECASE,
)


class _Wrapped(msgspec.Struct):
    answer: str | None


def answer_text(reply: Reply) -> str:
    """The reply without its thinking; empty when the thinking never ends."""
    # Some templates open the thought themselves, so an end needs no start.
    after_thoughts = _THOUGHT_END.split(reply.text)[-1]
    return _THOUGHT_START.split(after_thoughts)[0].strip()


def answer_body(text: str) -> str:
    """The answer without a wrapper of JSON, a list of its sources or a signature."""
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        text = msgspec.json.decode(_FENCE.sub("", text), type=_Wrapped).answer or ""
    return _TRAILER.sub("", text).strip() or text


def garbled_status(reply: Reply) -> Literal["truncated", "unparsed"]:
    """The status of a reply in which no answer was found."""
    return "truncated" if reply.finish == "length" else "unparsed"


def squeezed(text: str) -> str:
    """Cuts the middle from long runs of spaces and marks, on which patterns take quadratic time."""
    return re.sub(r"([\W_]{12})[\W_]+([\W_]{12})", _ends, text)


def _ends(run: re.Match[str]) -> str:
    return run[1] + ("\n" if "\n" in run[0] else " ") + run[2]


def plain(text: str) -> str:
    """Lower case, without Markdown's emphasis, so that phrases can be looked for."""
    return re.sub(r"[*`$#\\]", "", squeezed(text).lower().replace("’", "'").replace("_", " "))
