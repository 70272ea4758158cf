"""95% intervals over units. None depends on the order of the units."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pytest_rageval.stats.bootstrap import Contrast, blocks, bounds, generator, outer_quantiles

METHOD = "Dirichlet bootstrap"
PAIRED_METHOD = "paired Dirichlet bootstrap"
_AUROC_RESAMPLES = 4_000


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float
    n: int
    """Units that counted."""
    method: str


def ratio_interval(numerators: ArrayLike, denominators: ArrayLike, *, seed: int) -> Interval | None:
    """The ratio of two totals, given per unit. Units with nothing in the denominator drop out."""
    return _interval([numerators], [denominators], [1.0], seed, METHOD)


def difference_interval(
    num_a: ArrayLike, den_a: ArrayLike, num_b: ArrayLike, den_b: ArrayLike, *, seed: int
) -> Interval | None:
    """Ratio a minus ratio b, on the units that have both."""
    return _interval([num_a, num_b], [den_a, den_b], [1.0, -1.0], seed, PAIRED_METHOD)


def _interval(
    numerators: list[ArrayLike],
    denominators: list[ArrayLike],
    signs: list[float],
    seed: int,
    method: str,
) -> Interval | None:
    above, below = np.array(numerators, dtype=float).T, np.array(denominators, dtype=float).T
    if not (np.isfinite(above).all() and np.isfinite(below).all()):
        raise ValueError("totals must be finite")
    counted = (below > 0).all(axis=1)
    if not counted.any():
        return None
    contrast = Contrast(above[counted], below[counted], np.array(signs))
    return Interval(contrast.value(), *bounds(contrast, seed=seed), len(contrast), method)


def mean_interval(values: ArrayLike, units: ArrayLike, *, seed: int) -> Interval:
    """Of values from 0 up. The pseudo-unit of the upper bound is twice the largest of them."""
    amounts, owner = np.asarray(values, dtype=float), np.unique(units, return_inverse=True)[1]
    top = 2 * float(amounts.max()) or 1.0
    shares = ratio_interval(np.bincount(owner, amounts / top), np.bincount(owner), seed=seed)
    assert shares
    mean = math.fsum(amounts) / len(amounts)
    low, high = min(mean, shares.low * top), max(mean, shares.high * top)
    return replace(shares, value=mean, low=low, high=high)


def quantile_interval(values: ArrayLike, units: ArrayLike, share: float, *, seed: int) -> Interval:
    """Of values from 0 up: those of which `share` could be the share at or below them.

    The upper bound is infinite where there are too few units to rule out any larger value.
    """
    amounts, owner = np.asarray(values, dtype=float), np.unique(units, return_inverse=True)[1]
    sizes, steps = np.bincount(owner), [0.0, *map(float, np.unique(amounts))]

    def up_to(step: float) -> Interval:
        found = ratio_interval(np.bincount(owner, amounts <= step), sizes, seed=seed)
        assert found
        return found

    low = bisect_left(steps, True, key=lambda step: up_to(step).high >= share)
    high = bisect_left(steps, True, key=lambda step: up_to(step).low >= share)
    value, ends = float(np.quantile(amounts, share)), [*steps, math.inf]
    return Interval(value, min(value, ends[low]), max(value, ends[high]), len(sizes), METHOD)


def auroc_interval(
    scores: ArrayLike, positive: ArrayLike, units: ArrayLike, *, seed: int
) -> Interval | None:
    """How often a positive record outscores a negative one; a tie counts half."""
    values, is_positive = np.asarray(scores, dtype=float), np.asarray(positive, dtype=bool)
    if not np.isfinite(values).all():
        raise ValueError("scores must be finite")
    if is_positive.all() or not is_positive.any():
        return None
    owner = _numbered_by_content(values, is_positive, np.asarray(units))
    n = int(owner.max()) + 1
    order = np.lexsort((owner, values))
    positives, negatives = order[is_positive[order]], order[~is_positive[order]]
    under = np.searchsorted(values[negatives], values[positives], side="left")
    up_to = np.searchsorted(values[negatives], values[positives], side="right")

    rng = generator(seed)
    lowest, highest = [], []
    for size in blocks(_AUROC_RESAMPLES, len(values)):
        weights = rng.standard_exponential((n + 1, size))
        running = np.zeros((len(negatives) + 1, size))
        np.cumsum(weights[owner[negatives]], axis=0, out=running[1:])
        of_positives = weights[owner[positives]]
        won = (of_positives * (running[under] + running[up_to])).sum(axis=0) / 2
        pairs = of_positives.sum(axis=0) * running[-1]
        # The pseudo-unit's records lose all their pairs for one bound, and win them for the other.
        with_pseudo = (of_positives.sum(axis=0) + weights[n] * _size(owner[positives])) * (
            running[-1] + weights[n] * _size(owner[negatives])
        )
        lowest.append(won / with_pseudo)
        highest.append(1 - np.maximum(pairs - won, 0) / with_pseudo)
    value = float((under + up_to).sum() / (2 * len(positives) * len(negatives)))
    low, high = outer_quantiles(np.concatenate(lowest), np.concatenate(highest), value, 0.025)
    return Interval(value, low, high, n, METHOD)


def _size(owners: NDArray[np.intp]) -> float:
    """Records in the largest unit."""
    return float(np.bincount(owners).max())


def _numbered_by_content(
    values: NDArray[np.float64], positive: NDArray[np.bool_], units: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Each record's unit, numbered so that the given numbering has no effect."""
    members: dict[int, list[tuple[float, bool]]] = {}
    for unit, value, side in zip(units.tolist(), values.tolist(), positive.tolist(), strict=True):
        members.setdefault(unit, []).append((value, side))
    ranked = sorted(members, key=lambda unit: sorted(members[unit]))
    number = {unit: position for position, unit in enumerate(ranked)}
    return np.array([number[unit] for unit in units.tolist()], dtype=np.intp)
