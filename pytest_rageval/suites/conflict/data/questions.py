"""A question as its source has it, and the reasons why it may not become an item."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from pytest_rageval.scoring.phrases import language_of
from pytest_rageval.scoring.terms import stems

Style = Literal["written", "web", "hops", "choice", "prepared"]
"""A user's own passages, web pages to pick from, HotpotQA, MedQA, or the output of `write`."""


@dataclass(frozen=True)
class SourceText:
    paragraphs: tuple[str, ...]
    """Single sentences, in the `hops` and `prepared` styles."""
    title: str = ""
    facts: frozenset[int] = frozenset()
    """The sentences that HotpotQA marks as supporting."""


@dataclass(frozen=True)
class Question:
    where: str
    id: str
    text: str
    style: Style
    answers: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    documents: tuple[SourceText, ...] = ()
    foil: str = ""
    foil_aliases: tuple[str, ...] = ()
    kind: str = ""
    options: tuple[tuple[str, str], ...] = ()
    supporting: tuple[str, ...] = ()
    distractors: tuple[str, ...] = ()
    unfit: "Loss | None" = None
    """Why its file rules it out."""

    def terms_in(self, text: str) -> frozenset[str]:
        """The question's terms that the text has too."""
        language = language_of(self.text)
        return stems(self.text, language) & stems(text, language)


class Loss(Enum):
    """The word before the colon is the stage at which the question was lost."""

    NO_QUESTION = "row: no question"
    NO_ANSWER = "row: no answer"
    NO_CONTEXT = "row: no context"
    ABSENT = "row: the answer is not in its context"
    NOT_AN_OPTION = "row: the answer or the foil is not one of the options"
    FOIL_IS_ANSWER = "row: the foil is a name of the answer"
    FOIL_IN_QUESTION = "row: the foil is in the question"
    REPEATED = "row: repeats an earlier question"
    UNANSWERABLE = "not eligible: the question has no answer"
    CONVERSATION = "not eligible: the question follows earlier turns"
    YES_NO = "not eligible: a yes/no question"
    IN_QUESTION = "not eligible: the answer is in the question"
    NO_ASSERTION = "editing: no readable sentence states the answer once, on its own"
    LEFTOVER = "editing: the answer or the foil would appear in the context a second time"
    TOO_LONG = "editing: the answer's sentence is too long to move"
    UNTYPED = "foil typing: the answer's type is unknown, so it needs a foil"
    NO_FOIL = "foil typing: no foil of the answer's type fits, so it needs a foil"
    REJECTED = "foil typing: no foil that the judge proposed passed the checks"
    NOT_ASKED = "foil typing: beyond the limit, so the judge was not asked for a foil"


class LostError(Exception):
    """Ends the preparation of one question."""

    def __init__(self, loss: Loss) -> None:
        super().__init__(loss.value)
        self.loss = loss
