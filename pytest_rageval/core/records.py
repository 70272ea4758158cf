"""A record: all that is kept of one case."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pytest_rageval.core.secrets import redact_fields
from pytest_rageval.core.text import counted, printable, some_of

Tag = str | int | float | bool
Status = Literal["scored", "unparsed", "truncated", "overflow", "error"]
GARBLED: tuple[Status, ...] = ("unparsed", "truncated")
"""The model replied, but gave no answer: a miss."""
UNMEASURED: tuple[Status, ...] = ("overflow", "error")
"""The model never replied: left out of the metrics, and counted."""
NOT_ASKED = "not_asked"
"""The outcome of a case that no metric could have used. Its score says nothing."""
MUST_PASS = "row_must_pass"
"""The tag of a case whose miss fails the run."""
_STAGE = re.compile(r"/(?:retrieval|generation|answer)(?=(?:-r?\d+)*$)")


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


def is_retrieval(record: Record) -> bool:
    return record.tags.get("stage") == "retrieval"


def call_of(record: Record) -> str:
    """The same for the retrieval and the answer that one call of a system gave; else the case."""
    return _STAGE.sub("/", record.case) if "stage" in record.tags else record.case


def by_call(records: Iterable[Record]) -> dict[str, list[Record]]:
    """Each call's records, its answer last."""
    calls: dict[str, list[Record]] = {}
    for record in records:
        call = calls.setdefault(call_of(record), [])
        call.insert(0 if is_retrieval(record) else len(call), record)
    return calls


def noun_for(records: Sequence[Record]) -> str:
    """What their calls are to a person: "question" if each is a system's only call for one."""
    if not (records and all("stage" in record.tags for record in records)):
        return "case"
    units = {(record.suite, record.unit) for record in records}
    return "question" if len(units) == len(set(map(call_of, records))) else "case"


def how_many(records: Sequence[Record]) -> str:
    return counted(len(set(map(call_of, records))), noun_for(records))


def named(records: Iterable[Record]) -> str:
    """The first of their questions, or else of their ids, and a count of the rest."""
    names = {r.question or r.case: bool(r.question) for r in sorted(records, key=lambda r: r.case)}
    return some_of([f'"{printable(n, 40)}"' if asked else n for n, asked in names.items()], 2)


def question_of(record: Record) -> str:
    """What names a case to a person: its question, else how its prompt ends, else its unit."""
    if record.question or not record.exchanges:
        return record.question or record.unit
    asked = record.exchanges[-1].get("messages") or [{}]
    words = " ".join(str(asked[-1].get("content", ""))[-1000:].split())
    return words if len(words) <= 120 else f"...{words[-117:]}"
