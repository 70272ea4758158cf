"""Does the reply decline to answer?"""

from functools import partial

from pytest_rageval.core.exchange import Asking
from pytest_rageval.core.settings import Settings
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
        fingerprint=(1, judging and correctness.fingerprint),
        better="lower",
        headline=True,
        tasks=ANSWERABLE,
        asks=correctness.asks if judging else (),
    )


def declines(judging: Judging | None, answer: Answer) -> Asking[bool]:
    """The judge is asked only about what the rules take for an answer, and is not a right one."""
    reading = reading_of(answer)
    if reading.abstained or not judging:
        return reading.abstained
    right = (yield from score_correct(judging, answer)) if answer.asked.answerable else None
    if right and right.value:
        return False
    return (yield from is_refusal(judging.refusal, reading.text, answer.question))


def _score(judging: Judging | None, answer: Answer) -> Asking[Score]:
    return Score((yield from declines(judging, answer)))
