"""A question, and an answer to it, whoever gave that."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from pytest_rageval.core.exchange import Message, Reply
from pytest_rageval.core.seeding import digest
from pytest_rageval.scoring.answers import is_long
from pytest_rageval.scoring.refusals import says_no_answer
from pytest_rageval.scoring.replies import answer_text

NOT_ENOUGH = "NOT_ENOUGH"
Task = Literal["short_answer", "long_answer", "unanswerable", "no_reference", "claim"]


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    _: KW_ONLY
    answers: tuple[str, ...] = ()
    """The reference, then its aliases."""
    history: tuple[Message, ...] = ()
    """The turns of its conversation before the question."""
    evidence: tuple[str, ...] = ()
    context_ids: tuple[tuple[str, float], ...] = ()
    """The ids of its relevant documents, sorted, each with its grade above 0."""
    unsettled: tuple[str, ...] = ()
    """Passages that were cited for it, and hold no evidence."""
    distractors: tuple[str, ...] = ()
    """Those that the data supplies, most tempting first."""
    marked_unanswerable: bool = False
    """Its file says so, other than by the reference."""
    row: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Its file's row, by the columns' names."""
    other_columns: tuple[str, ...] = field(default=(), compare=False)
    """Those of them that no built-in score uses."""
    must_pass: bool = field(default=False, compare=False)

    @property
    def answerable(self) -> bool:
        """False where abstaining is right. Its `evidence` then settles nothing."""
        said = bool(self.answers) and all(map(says_no_answer, self.answers))
        return not (self.marked_unanswerable or said)

    @property
    def references(self) -> tuple[str, ...]:
        """What a reply is read against."""
        return self.answers if self.answerable else (NOT_ENOUGH,)

    @property
    def task(self) -> Task:
        if not self.answerable:
            return "unanswerable"
        if not self.answers:
            return "no_reference"
        return "long_answer" if is_long(self.answers) else "short_answer"

    @property
    def parts(self) -> tuple[object, ...]:
        """What makes it this item. Stored runs are paired on it, so its order is fixed."""
        label = None  # Only a claim has one.
        parts = self.text, label, self.answers, self.evidence, self.unsettled, self.distractors
        unanswerable = (NOT_ENOUGH,) if self.marked_unanswerable and not self.answers else ()
        return (*parts, *unanswerable, *self.history, *self.context_ids)

    @property
    def content(self) -> str:
        return digest(*self.parts)


@dataclass(frozen=True)
class Answer:
    """What a scorer or a user's check is given."""

    asked: Question
    text: str
    """The reply, without its thinking."""
    passages: tuple[str, ...] | None = None
    """What the system was given or retrieved; None where that is not known."""
    cut_off: bool = False
    """The token limit ended it."""
    seconds: float | None = None
    tokens: int | None = None
    passage_ids: tuple[str, ...] | None = None

    @classmethod
    def of(cls, asked: Question, reply: Reply, passages: tuple[str, ...] | None) -> "Answer":
        cut_off = reply.finish == "length"
        text, ids = answer_text(reply), reply.passage_ids
        return cls(asked, text, passages, cut_off, reply.seconds, reply.tokens, ids)

    @property
    def question(self) -> str:
        return self.asked.text

    @property
    def references(self) -> tuple[str, ...]:
        return self.asked.references

    @property
    def row(self) -> dict[str, Any]:
        return dict(self.asked.row)
