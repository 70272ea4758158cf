"""A Dirichlet-weighted bootstrap with one worst-case pseudo-unit per bound.

Each resample weighs every unit by an exponential draw. The lower bound adds an imagined unit
with the lowest possible value, the upper bound one with the highest, so a sample that happens to
hold no bad unit still allows for them. On binary units this is the Clopper-Pearson interval.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

RESAMPLES = 10_000
_BLOCK = 2**19
"""Draws held in memory at once."""


@dataclass(frozen=True)
class Contrast:
    """A signed sum of ratios over the same units: a row per unit, a column per ratio."""

    numerators: Floats
    denominators: Floats
    signs: Floats

    def __len__(self) -> int:
        return len(self.numerators)

    def collapsed(self) -> tuple["Contrast", NDArray[np.intp]]:
        """The distinct units in sorted order, and how often each occurs."""
        table = np.hstack([self.numerators, self.denominators])
        rows, counts = np.unique(table, axis=0, return_counts=True)
        terms = len(self.signs)
        return Contrast(rows[:, :terms], rows[:, terms:], self.signs), counts

    def value(self) -> float:
        # Sorted, so that rounding does not depend on the order of the units.
        numerators = np.sort(self.numerators, axis=0).sum(axis=0)
        denominators = np.sort(self.denominators, axis=0).sum(axis=0)
        return float((numerators / denominators) @ self.signs)


def generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)


def blocks(resamples: int, width: int) -> Iterator[int]:
    """Sizes of the blocks of resamples that keep memory bounded."""
    size = max(1, _BLOCK // max(1, width))
    for start in range(0, resamples, size):
        yield min(size, resamples - start)


def resamples_for(tail: float) -> int:
    """Enough resamples to leave about a hundred beyond a bound."""
    return int(min(max(RESAMPLES, 100 / tail), 20 * RESAMPLES))


def bounds(contrast: Contrast, *, seed: int, tail: float = 0.025) -> tuple[float, float]:
    """Bounds that each miss the true value with probability `tail` at most."""
    lowest, highest = resampled(contrast, generator(seed), resamples_for(tail))
    return outer_quantiles(lowest, highest, contrast.value(), tail)


def resampled(
    contrast: Contrast, rng: np.random.Generator, resamples: int
) -> tuple[Floats, Floats]:
    """The value in each resample, with the worst pseudo-unit and with the best."""
    (distinct, counts), terms = contrast.collapsed(), len(contrast.signs)
    table = np.hstack([distinct.numerators, distinct.denominators])
    single = counts == 1
    once, repeated, repeats = table[single], table[~single], counts[~single]
    # The weights of equal units add up to one gamma draw.
    totals = np.vstack(
        [
            rng.standard_exponential((size, len(once))) @ once
            + rng.standard_gamma(repeats, (size, len(repeats))) @ repeated
            for size in blocks(resamples, len(table))
        ]
    )
    # The pseudo-unit is as large as the largest: where sizes are skewed, a sample lacks large ones.
    pseudo = rng.standard_exponential((resamples, 1)) * distinct.denominators.max(axis=0)
    numerators, denominators = totals[:, :terms], totals[:, terms:] + pseudo
    lowest = ((numerators + pseudo * (contrast.signs < 0)) / denominators) @ contrast.signs
    highest = ((numerators + pseudo * (contrast.signs > 0)) / denominators) @ contrast.signs
    return lowest, highest


def outer_quantiles(
    lowest: Floats, highest: Floats, value: float, tail: float
) -> tuple[float, float]:
    """The low quantile of one set of resamples and the high one of the other, around `value`."""
    rank = int(tail * (len(lowest) - 1))
    low, high = np.partition(lowest, rank)[rank], np.partition(highest, -1 - rank)[-1 - rank]
    return min(float(low), value), max(float(high), value)
