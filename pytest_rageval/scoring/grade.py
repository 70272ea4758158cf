"""The built-in scorers' verdicts on one answer, for a user's own test."""

from dataclasses import dataclass

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Asking, Reply
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorer import score_answer
from pytest_rageval.scoring.scorers import built_in_scorers


@dataclass(frozen=True)
class Grade:
    correct: bool | None
    """None without a reference."""
    faithful: bool | None
    """None without passages."""
    abstained: bool
    unsupported: tuple[str, ...] = ()
    """The sentences that make it unfaithful."""


def grade_answer(
    settings: Settings,
    reply: Reply,
    question: str,
    references: tuple[str, ...],
    passages: tuple[str, ...] | None,
) -> Asking[Grade]:
    answer = Answer.of(Question("", question, answers=references), reply, passages)
    scorers = built_in_scorers(settings)
    scores = yield from score_answer(answer, scorers)
    for reason in scores.unscored.values():
        raise RagevalError(reason)
    verdicts = {name: bool(value) for name, value in scores.values.items()}
    unsupported = tuple(scores.details.get("unsupported", ()))
    return Grade(
        verdicts.get("correct"), verdicts.get("faithful"), verdicts["abstained"], unsupported
    )
