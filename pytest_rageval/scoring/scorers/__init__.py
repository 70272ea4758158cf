"""The built-in scorers of answers. A new one is a file in this folder and a line in `BUILT_IN`."""

from collections.abc import Callable

from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.scorer import Scorer
from pytest_rageval.scoring.scorers import abstention, correctness, faithfulness

BUILT_IN: list[Callable[[Settings], Scorer]] = [
    correctness.correct,
    correctness.overlap,
    faithfulness.faithful,
    abstention.abstained,
]


def built_in_scorers(settings: Settings) -> list[Scorer]:
    return [make(settings) for make in BUILT_IN]
