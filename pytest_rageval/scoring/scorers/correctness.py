"""Is the answer right, by its references?"""

from functools import partial

from pytest_rageval.core.exchange import Asking
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.judge.correctness import is_correct
from pytest_rageval.scoring.judge.refusal import is_refusal
from pytest_rageval.scoring.judge.settings import Judging, judging_of
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.scorer import Score, Scorer, reading_of


def correct(settings: Settings) -> Scorer:
    judging = judging_of(settings)
    return Scorer(
        "correct",
        partial(score_correct, judging),
        measure="accuracy",
        fingerprint=(1, judging and (judging.correct, judging.refusal)),
        headline=True,
        tasks=("short_answer", "long_answer"),
        asks=("judge",) if judging else (),
        miss="wrong",
    )


def overlap(settings: Settings) -> Scorer:
    return Scorer("token_f1", _token_f1, measure="token_f1", fingerprint=1, tasks=("long_answer",))


def score_correct(judging: Judging | None, answer: Answer) -> Asking[Score | None]:
    if not answer.references:
        return None
    reading = reading_of(answer)
    right = reading.outcome == "right"
    if judging and answer.asked.answerable:
        right = yield from is_correct(judging.correct, reading, answer.references, answer.question)
    elif judging and not right:
        right = yield from is_refusal(judging.refusal, reading.text, answer.question)
    shown = {"expected": answer.references[0], "highlight": list(answer.asked.answers)}
    return Score(right, details=shown)


def _token_f1(answer: Answer) -> Score | None:
    return Score(reading_of(answer).score) if answer.asked.task == "long_answer" else None
