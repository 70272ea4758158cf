"""Did other units score lower? Each run is resampled on its own.

The baseline gets an imagined unit of the worst value, and the later run one of the best. On binary
units this is Fisher's exact test.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pytest_rageval.stats.bootstrap import (
    Contrast,
    generator,
    outer_quantiles,
    resampled,
    resamples_for,
)
from pytest_rageval.stats.power import POWER

METHOD = "unpaired Dirichlet bootstrap"
LARGEST_SHARE = 0.02


@dataclass(frozen=True)
class UnpairedTest:
    """After minus before. Each bound, like the one-sided test, errs at the rate `alpha`."""

    change: float
    low: float
    high: float
    p_lower: float


def unpaired_test(before: Contrast, after: Contrast, *, alpha: float, seed: int) -> UnpairedTest:
    rng, resamples = generator(seed), resamples_for(alpha)
    (old_low, old_high), (new_low, new_high) = (
        resampled(side, rng, resamples) for side in (before, after)
    )
    change, highest = after.value() - before.value(), new_high - old_low
    low, high = outer_quantiles(new_low - old_high, highest, change, alpha)
    return UnpairedTest(change, low, high, float((highest >= 0).sum() + 1) / (resamples + 1))


def capped(units: Contrast) -> Contrast:
    """No unit weighs more than `LARGEST_SHARE`, or else all weigh the same.

    One very common question would otherwise hide any change in the others. Equal weights would
    not do: a longer log has more rare questions, and would differ for that alone.
    """
    sizes = np.sort(units.denominators, axis=0)
    # The cap, if it were to cut the largest 0, 1, 2... units.
    rest = np.vstack([sizes.cumsum(axis=0)[::-1], 0 * sizes[:1]])[: round(1 / LARGEST_SHARE)]
    caps = rest / (1 / LARGEST_SHARE - np.arange(len(rest)))[:, None]
    scale = np.minimum(1, np.maximum(caps.min(axis=0), sizes[0]) / units.denominators)
    return Contrast(units.numerators * scale, units.denominators * scale, units.signs)


def detectable_unpaired(
    before: Contrast, after: Contrast, worst: float, *, alpha: float, tolerance: float
) -> float | None:
    """About the smallest drop that is caught four times in five, if units are right or wrong."""
    span, room = len(before.signs), before.value() - worst
    z_alpha, z_power = NormalDist().inv_cdf(1 - alpha), NormalDist().inv_cdf(POWER)
    shares = [side.denominators / side.denominators.sum(axis=0) for side in (before, after)]
    old, new = (float((share**2).sum()) for share in shares)  # 1 / the effective number of units
    pull = sum(float(share.max()) for share in shares) * span / 2
    for drop in (points / 100 for points in range(1, int(100 * room + 1e-9) + 1)):
        was, now = room / span, (room - drop) / span
        pooled = (was * new + now * old) / (old + new)
        if_equal = math.sqrt(max(0, pooled * (1 - pooled)) * (old + new))
        wobble = z_power * math.sqrt(max(0, was * (1 - was) * old + now * (1 - now) * new))
        if drop - wobble > max(tolerance, z_alpha * if_equal + pull):
            return drop
    return None
