"""A user's own checks of an answer, as scorers."""

import inspect
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Asking
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.source import source_digest
from pytest_rageval.scoring.judge.criterion import CRITERION, meets
from pytest_rageval.scoring.judge.question import JudgeQuestion
from pytest_rageval.scoring.judge.settings import judging_of
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.scorer import Score, Scorer

PREFIX = "checks."
"""Before a check's name, it gives that of its scorer."""
FAILED = "failed_check"
"""The outcome of an answer that has no other fault."""
_NAME = re.compile(r"[\w-]+", re.ASCII)


@dataclass(frozen=True)
class Criterion:
    """A statement about an answer, such as "The answer is polite.", which the judge decides."""

    text: str


Check = Criterion | Callable[[Answer], bool | float]


def check_scorers(checks: object, settings: Settings) -> list[Scorer]:
    """Takes the marker's argument as it was given."""
    if not isinstance(checks, Mapping):
        raise RagevalError('checks= takes a dict, such as {"short": lambda a: len(a.text) < 400}.')
    return [_scorer(name, check, settings) for name, check in checks.items()]


def kept_scorer(name: str) -> Scorer:
    """Declares a stored run's check that cannot be made again. It gives no value."""
    return _named(name, lambda answer: None, fingerprint=None)


def _named(name: str, score: Callable[[Answer], Any], **more: Any) -> Scorer:
    return Scorer(PREFIX + name, score, measure=name, headline=True, miss=FAILED, **more)


def _scorer(name: object, check: object, settings: Settings) -> Scorer:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise RagevalError(f"A check is named {name!r}. Use letters, digits, _ and - only.")
    if isinstance(check, Criterion):
        if not (isinstance(check.text, str) and (words := " ".join(check.text.split()))):
            raise RagevalError(f'The check {name} needs words: Criterion("The answer is polite.").')
        asked = judging.criterion if (judging := judging_of(settings)) else CRITERION
        score = partial(_judged, asked, words)
        return _named(name, score, fingerprint=(1, words, asked), asks=("judge",))
    if not callable(check) or inspect.isclass(check) or inspect.iscoroutinefunction(check):
        raise RagevalError(
            f'The check {name} is {check!r:.80}. Give Criterion("WORDS"), or a function of an '
            "Answer that is not async."
        )
    if (source := source_digest(check)) is None:
        raise RagevalError(
            f"The source of the check {name} cannot be read, so a baseline could not tell when it "
            "changes. Call it from a function in your test file."
        )
    return _named(name, partial(_called, name, check), fingerprint=source)


def _judged(asked: JudgeQuestion, words: str, answer: Answer) -> Asking[Score]:
    if not answer.text.strip():
        return Score(0, "It says nothing.")
    if (yield from meets(asked, words, answer.text, answer.question)):
        return Score(1)
    return Score(0, f'The judge says no to "{words}"')


def _called(name: str, check: Callable[[Answer], Any], answer: Answer) -> Score:
    try:
        given = check(answer)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest.fail and pytest.skip raise no Exception.
        frames = traceback.extract_tb(error.__traceback__)
        place = frames[min(1, len(frames) - 1)]
        raise RagevalError(
            f"The check {name} raised {error!r:.300} in {place.name}, line {place.lineno}. "
            "To fail an answer, return False."
        ) from None
    if not (isinstance(given, Real | np.bool_) and 0 <= (value := float(given)) <= 1):
        raise RagevalError(
            f"The check {name} returned {given!r:.80}. Return True, False or a number from 0 to 1."
        )
    if value == 1:
        return Score(1)
    wanted = (check.__doc__ or "").strip().partition("\n")[0] if inspect.isroutine(check) else ""
    return Score(value, f"It returned {given}. {wanted}".strip())
