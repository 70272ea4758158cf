"""A record: all that is kept of one case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pytest_rageval.core.secrets import redact_fields

Tag = str | int | float | bool
Status = Literal["scored", "unparsed", "truncated", "overflow", "error"]
GARBLED: tuple[Status, ...] = ("unparsed", "truncated")
"""The model replied, but gave no answer: a miss."""
UNMEASURED: tuple[Status, ...] = ("overflow", "error")
"""The model never replied: left out of the metrics, and counted."""
MUST_PASS = "row_must_pass"
"""The tag of a case whose miss fails the run."""


@dataclass(frozen=True)
class Record:
    case: str
    suite: str
    unit: str
    content: str
    """Digest of the unit's content. Runs are paired on `case` and `content`."""
    tags: Mapping[str, Tag]
    status: Status
    outcome: str | None = None
    score: float | None = None
    values: Mapping[str, float] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    problem: str | None = None
    asked_model: bool = True
    exchanges: Sequence[Mapping[str, Any]] = ()
    """`messages`, `max_tokens`, `reply` and more. Empty unless read from the run's file."""
    answer_key: Any = None
    """What else its suite needs to score the replies, as JSON. Read only with the exchanges."""
    question: str = ""
    """The start of its unit's question, if that has one."""
    seconds: float | None = None
    """How long its reply took. Only candidates are timed, so that other reruns are equal."""
    unscored: Mapping[str, str] = field(default_factory=dict)
    """The values that it should have and that could not be measured, each with the reason."""
    redacted: bool = False
    """A secret was taken out of its transcript, which is thus not what was scored."""

    def __post_init__(self) -> None:
        redact_fields(self, "problem", "unscored")

    def as_error(self, problem: str) -> "Record":
        blank = replace(self, outcome=None, score=None, values={}, details={}, unscored={})
        return replace(blank, status="error", problem=problem)

    def value(self, key: str) -> float | None:
        return self.score if key == "score" else self.values.get(key)

    @property
    def fails_must_pass(self) -> bool:
        """Its row must pass, and is not known to have."""
        return self.tags.get(MUST_PASS) is True and (self.score != 1 or bool(self.unscored))


def unit_of(case: str) -> str:
    """The unit of a case that has no record yet: its id reads SUITE/UNIT/NAME."""
    return case.partition("/")[2].rpartition("/")[0]


def question_of(record: Record) -> str:
    """What names a case to a person: its question, else how its prompt ends, else its unit."""
    if record.question or not record.exchanges:
        return record.question or record.unit
    asked = record.exchanges[-1].get("messages") or [{}]
    words = " ".join(str(asked[-1].get("content", ""))[-1000:].split())
    return words if len(words) <= 120 else f"...{words[-117:]}"
