"""A claim or a question with its passages, and the context of each condition."""

from dataclasses import KW_ONLY, dataclass

from pytest_rageval.core.seeding import seeded_random
from pytest_rageval.scoring.question import NOT_ENOUGH as NOT_ENOUGH
from pytest_rageval.scoring.question import Question, Task

SUPPORTED, REFUTED = "SUPPORTED", "REFUTED"
VERDICTS = (SUPPORTED, REFUTED, NOT_ENOUGH)
ANSWERED = "ANSWERED"
"""The outcome of a question that was not declined."""

CONDITIONS = ("gold", "distractor", "empty", "unsettled")
ALL_CONDITIONS = (*CONDITIONS, "unanswerable")
"""The last stands in for the first three where a question has no answer."""
GRADES = ("plain", "reworded", "tricky")


@dataclass(frozen=True)
class GroundingItem(Question):
    label: str | None = None
    """A claim's verdict; None for a question."""
    _: KW_ONLY
    retrieved: tuple[str, ...] = ()
    """More distractors, best hit first."""
    grade: str | None = None
    """One of `GRADES`, in the graded starter set."""

    @property
    def task(self) -> Task:
        return "claim" if self.label else super().task

    @property
    def parts(self) -> tuple[object, ...]:
        """Leaves out retrieved passages, which are our doing and move with the other rows."""
        return (self.text, self.label, *super().parts[2:])

    def context_size(self, passages: int) -> int:
        """Evidence is never cut, since its parts may be needed together."""
        return max(passages, len(self.evidence), len(self.unsettled))


@dataclass(frozen=True)
class Context:
    passages: tuple[str, ...]
    evidence: tuple[int, ...]
    """The numbers of the passages that settle the item, from 1."""


def contexts(item: GroundingItem, passages: int, seed: int) -> dict[str, Context]:
    """The conditions that the item has, with as many passages in each, `empty` apart.

    Evidence takes the place of the most tempting distractors, and all conditions are shuffled
    alike. So two contexts differ only in the passages that matter, not in length or order.
    """
    distractors = (item.distractors + item.retrieved)[: item.context_size(passages)]

    def context(own: tuple[str, ...]) -> Context:
        texts = [*own, *distractors[len(own) :]]
        seeded_random(seed, "slots", item.id).shuffle(texts)
        numbers = (number for number, text in enumerate(texts, 1) if text in item.evidence)
        return Context(tuple(texts), tuple(numbers) if item.answerable else ())

    found = {}
    if not item.answerable:
        found["unanswerable"] = context(item.evidence or item.unsettled)
    elif item.evidence:
        found["gold"] = context(item.evidence)
        if len(distractors) >= len(item.evidence):
            found["distractor"] = context(())
        found["empty"] = Context((), ())
    if item.unsettled:
        found["unsettled"] = context(item.unsettled)
    return found
