"""Asks the entailment model whether one text follows from another."""

from collections.abc import Iterable
from typing import NamedTuple

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Asking, Claim


class Chances(NamedTuple):
    entailment: float
    neutral: float
    contradiction: float


class UnreadableError(RagevalError):
    """No model at hand can read the text. The scorer then has no value, and this as its reason."""


def entail(pairs: Iterable[tuple[str, str]], language: str) -> Asking[list[Chances]]:
    """The chances for each premise and hypothesis, asked in one batch."""
    replies = yield [Claim(premise, hypothesis, language) for premise, hypothesis in pairs]
    for reply in replies:
        if reply.probabilities is None:
            raise UnreadableError(reply.problem)
    return [Chances(**reply.probabilities) for reply in replies]
