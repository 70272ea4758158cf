"""Does the reply decline to answer?"""

from contextlib import suppress
from functools import partial

from pytest_rageval.core.exchange import Asking
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.entailment import UnreadableError
from pytest_rageval.scoring.judge.refusal import is_refusal
from pytest_rageval.scoring.judge.settings import Judging, judging_of
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.scorer import ANSWERABLE, Score, Scorer, reading_of
from pytest_rageval.scoring.scorers.correctness import correct, score_correct


def abstained(settings: Settings) -> Scorer:
    judging, correctness = judging_of(settings), correct(settings)
    return Scorer(
        "abstained",
        partial(_score, judging),
        measure="abstention",
        fingerprint=(1, correctness.fingerprint),
        better="lower",
        headline=True,
        tasks=ANSWERABLE,
        asks=correctness.asks,
    )


def declines(judging: Judging | None, answer: Answer) -> Asking[bool]:
    """A right answer never does. The judge is asked only about what the rules take for one."""
    reading = reading_of(answer)
    if answer.asked.answerable and (judging or reading.abstained):
        with suppress(UnreadableError):
            if (right := (yield from score_correct(judging, answer))) and right.value:
                return False
    if reading.abstained or not judging:
        return reading.abstained
    return (yield from is_refusal(judging.refusal, reading.said, answer.question))


def _score(judging: Judging | None, answer: Answer) -> Asking[Score]:
    return Score((yield from declines(judging, answer)))
