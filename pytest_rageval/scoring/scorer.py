"""What a scorer is, and how a list of them scores one answer."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Any, Literal

from pytest_rageval.core.exchange import Asking, Reply
from pytest_rageval.scoring.answers import Reading, read_answer
from pytest_rageval.scoring.entailment import UnreadableError
from pytest_rageval.scoring.question import Answer, Task

ANSWERABLE: tuple[Task, ...] = ("short_answer", "long_answer", "no_reference")
ANY_TASK: tuple[Task, ...] = (*ANSWERABLE, "unanswerable")


@dataclass(frozen=True)
class Score:
    value: float | None
    """From 0 to 1. None where the scorer applies but cannot read the answer: a gate then fails."""
    reason: str = ""
    """Why, in a sentence. Without a value, it gives the remedy."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON for the reports."""


@dataclass(frozen=True)
class Scorer:
    name: str
    """The key of its value in a record."""
    score: Callable[[Answer], Score | Asking[Score | None] | None]
    """Gives None for an answer that it does not apply to. It may yield requests for a model."""
    _: KW_ONLY
    measure: str
    """The last part of its metric's name."""
    fingerprint: object
    """All that can change its values, apart from its models, as JSON values or dataclasses."""
    better: Literal["higher", "lower"] = "higher"
    headline: bool = False
    """A baseline gates its metric."""
    stage: Literal["generation", "retrieval"] = "generation"
    tasks: tuple[Task, ...] = ANY_TASK
    """The kinds of question that its metric counts."""
    needs_passages: bool = False
    asks: tuple[Literal["judge", "entailment"], ...] = ()
    """The models that it may ask."""
    miss: str | None = None
    """The case's outcome when its value is below 1. Without one, it makes no case a miss."""


@dataclass(frozen=True)
class Scores:
    """What a list of scorers made of one answer."""

    values: dict[str, float]
    details: dict[str, Any]
    unscored: dict[str, str]
    """Why, for each scorer that could not read the answer."""
    miss: str | None
    """Of the first scorer that found fault."""


def score_answer(answer: Answer, scorers: Iterable[Scorer]) -> Asking[Scores]:
    values, unscored, reasons, misses = {}, {}, {}, []
    details: dict[str, Any] = {}
    for scorer in scorers:
        try:
            found = scorer.score(answer)
            score = (yield from found) if isinstance(found, Generator) else found
        except UnreadableError as error:
            score = Score(None, str(error))
        if score is None:
            continue
        details |= score.details
        if score.value is None:
            unscored[scorer.name] = score.reason
            continue
        values[scorer.name] = float(score.value)
        if score.reason:
            reasons[scorer.name] = score.reason
        if scorer.miss and score.value < 1:
            misses.append(scorer.miss)
    if reasons:
        details["reasons"] = reasons
    return Scores(values, details, unscored, misses[0] if misses else None)


@lru_cache(maxsize=256)
def reading_of(answer: Answer) -> Reading:
    """What the rules alone make of an answer. Several scorers start from it."""
    reply = Reply(answer.text, "length" if answer.cut_off else "stop")
    return read_answer(reply, answer.references, answer.question)
