"""The verdict on one metric against the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_rageval.core.records import Record
from pytest_rageval.core.text import counted, number
from pytest_rageval.gates.baseline import SuiteBaseline
from pytest_rageval.gates.pairing import Goal, Pairs, Totals, by_unit, pair_unit
from pytest_rageval.gates.rule import Evidence
from pytest_rageval.gates.threshold import beside
from pytest_rageval.runs.results import Change, Verdict
from pytest_rageval.stats.intervals import PAIRED_METHOD
from pytest_rageval.stats.paired import ROUNDING, drop_p_value, paired_test, unit_changes
from pytest_rageval.stats.power import detectable_from, imagined_size, units_for_verdict
from pytest_rageval.stats.sequential import Bet, anytime_bounds

ALPHA = 0.05
"""The chance of any false alarm in a run, shared equally among the gates that can fail."""
EARLY_ALPHA = 0.01
"""The part of it that early stopping spends."""


@dataclass(frozen=True)
class Terms:
    alpha: float
    """This gate's share."""
    tolerance: float
    seed: int

    def fails(self, drop: float, p_value: float) -> bool:
        return p_value <= self.alpha and drop > self.tolerance + ROUNDING


def rough_evidence(pairs: Pairs, terms: Terms) -> Evidence:
    """The same failures as `change_evidence`, with no interval and no reason."""
    drop = pairs.before.value() - pairs.after.value()
    failed = terms.fails(drop, drop_p_value(pairs.before, pairs.after))
    return Evidence("fail" if failed else "inconclusive", "")


def change_evidence(goal: Goal, pairs: Pairs, terms: Terms) -> Evidence:
    test = paired_test(pairs.before, pairs.after, alpha=terms.alpha, seed=terms.seed)
    drops, drop, tolerance = -unit_changes(pairs.before, pairs.after), -test.change, terms.tolerance
    confidence = level(terms.alpha)
    change = _change(
        goal,
        pairs,
        (test.low, test.high),
        f"{confidence} {PAIRED_METHOD}",
        test.p_lower,
        terms,
    )
    chance, allowed = p_text(test.p_lower), f"the tolerance of {tolerance:g}"
    verdict: Verdict
    if terms.fails(drop, test.p_lower):
        verdict = "fail"
        why = f"Worse by {beside(drop, tolerance)} ({chance}), beyond {allowed}."
    elif not drops.any() and abs(drop) <= ROUNDING:
        verdict, why = "pass", "No unit's score changed."
    elif -test.low <= tolerance:
        verdict, why = "pass", f"The {confidence} interval rules out a drop beyond {allowed}."
    else:
        verdict = "inconclusive"
        sizes = pairs.before.denominators.sum(axis=1)
        needed = units_for_verdict(
            # Each unit pulls the figure by its size.
            drop + (drops - drop) * sizes / sizes.mean(),
            tolerance=tolerance,
            alpha=terms.alpha,
            imagined=imagined_size(pairs.before),
        )
        change = replace(change, units_needed=needed)
        if drop > tolerance + ROUNDING:
            why = f"Worse by {beside(drop, tolerance)}, which could be chance "
            why += f"({chance}, above {terms.alpha:.2g})."
        else:
            why = f"The {confidence} interval allows a drop of {beside(-test.low, tolerance)}, "
            why += f"beyond {allowed}."
        if needed is None:
            why += " The change is too close to the tolerance for more units to settle it."
        else:
            why += f" About {needed:,} units would settle it."
    reason = f"{why} {_power_text(change, drops)}"
    return Evidence(verdict, reason, change, workings=reason)


class EarlyTest:
    """The anytime-valid test of one gate, fed whole units in running order.

    It bets on a drop beyond the tolerance, so that a run is never cut short for a smaller one.
    """

    def __init__(self, goal: Goal, baseline: SuiteBaseline, terms: Terms) -> None:
        self.goal = goal
        self.established = False
        self._baseline, self._terms = by_unit(baseline.records.values()), terms
        self._bet = Bet(terms.tolerance, span=len(goal.terms))
        self._units: list[tuple[Totals, Totals]] = []
        self._drops: list[float] = []
        self._weights: list[float] = []
        # Units weigh as in the metric, on a scale that the baseline alone fixes.
        own = (pair_unit(goal, unit, unit) for unit in self._baseline.values())
        self._largest = max((sum(totals[0][1]) for totals in own if totals), default=1.0)

    def add(self, records: Sequence[Record]) -> None:
        earlier = self._baseline.get(records[0].unit, [])
        if self.established or not (totals := pair_unit(self.goal, records, earlier)):
            return
        before, after = totals
        drop = sum(
            sign * (before[0][term] / before[1][term] - after[0][term] / after[1][term])
            for term, (_, sign) in enumerate(self.goal.terms)
        )
        self._units.append(totals)
        self._drops.append(drop)
        self._weights.append(sum(before[1]) / self._largest)
        self._bet.add(drop, self._weights[-1])
        if self._bet.p_value <= self._terms.alpha:
            pairs = self._pairs()
            self.established = pairs.before.value() - pairs.after.value() > self._terms.tolerance

    def evidence(self) -> Evidence:
        """The failure, on the units that established it."""
        pairs, terms, drops = self._pairs(), self._terms, np.array(self._drops)
        least, most = anytime_bounds(
            drops, np.array(self._weights), alpha=terms.alpha, span=len(self.goal.terms)
        )
        drop = pairs.before.value() - pairs.after.value()
        change = _change(
            self.goal,
            pairs,
            (-max(most, drop), -min(least, drop)),
            f"{level(terms.alpha)} anytime-valid betting test",
            self._bet.p_value,
            terms,
        )
        why = (
            f"A drop beyond the tolerance of {terms.tolerance:g} was confirmed after "
            f"{counted(change.n, 'unit')} (anytime-valid {p_text(self._bet.p_value)}). "
            f"They are worse by {number(drop)}; stopping early tends to overstate that."
        )
        return Evidence("fail", why, replace(change, detectable=None))

    def _pairs(self) -> Pairs:
        before, after = zip(*self._units, strict=True)
        return Pairs(self.goal.contrast(before), self.goal.contrast(after), (), ())


def _change(
    goal: Goal, pairs: Pairs, bounds: tuple[float, float], method: str, p_value: float, terms: Terms
) -> Change:
    """Turns figures in which more is better back to the metric's own direction."""
    before, after = (goal.direction * side.value() + 0.0 for side in (pairs.before, pairs.after))
    low, high = sorted(goal.direction * bound + 0.0 for bound in bounds)
    changes = unit_changes(pairs.before, pairs.after)
    # Movement that goes both ways is noise, which a drop must stand out from.
    noise = min(float((np.clip(side, 0, 1) ** 2).mean()) for side in (changes, -changes))
    detectable = detectable_from(
        pairs.before, goal.worst, alpha=terms.alpha, tolerance=terms.tolerance, noise=noise
    )
    return Change(
        before, after, after - before, low, high, len(changes), method, p_value, detectable
    )


def _power_text(change: Change, drops: np.ndarray) -> str:
    worse, better = int((drops > 0).sum()), int((drops < 0).sum())
    units = counted(change.n, "unit")
    if worse or better:
        units += f", {worse:,} worse and {better:,} better"
    if change.detectable is None:
        return (
            f"{units}; from a baseline of {number(change.before)} no drop is reliably detectable."
        )
    return f"{units}; smallest detectable drop {change.detectable:.2f}."


def level(alpha: float) -> str:
    return f"{100 * (1 - 2 * alpha):.4g}%"


def p_text(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"
