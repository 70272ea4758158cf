"""Do the passages support all that the answer says?"""

from functools import partial

from pytest_rageval.core.exchange import Asking
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.judge.faithfulness import unsupported
from pytest_rageval.scoring.judge.settings import Judging, judging_of
from pytest_rageval.scoring.matching import words
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.scorer import ANY_TASK, Score, Scorer, reading_of
from pytest_rageval.scoring.scorers.abstention import abstained, declines


def faithful(settings: Settings) -> Scorer:
    judging = judging_of(settings)
    return Scorer(
        "faithful",
        partial(_score, judging),
        measure="faithfulness",
        fingerprint=(1, judging and judging.faithful, abstained(settings).fingerprint),
        headline=True,
        tasks=ANY_TASK if judging else (),
        needs_passages=True,
        asks=("judge",) if judging else (),
        miss="unfaithful",
    )


def _score(judging: Judging | None, answer: Answer) -> Asking[Score | None]:
    if answer.passages is None or not judging:
        return None
    refusal = yield from declines(judging, answer)
    found = yield from unsupported(
        judging.faithful, answer.text, answer.passages, answer.question, refusal
    )
    # Or a system that broke and says nothing would be perfectly faithful.
    says_something = bool(words(reading_of(answer).text))
    return Score(says_something and not found, details={"unsupported": found} if found else {})
