"""The verdict on one metric against a baseline of other questions."""

from collections.abc import Iterable

from pytest_rageval.core.manifest import SuiteInfo
from pytest_rageval.core.records import Record
from pytest_rageval.core.text import counted, number
from pytest_rageval.gates.baseline import SuiteBaseline
from pytest_rageval.gates.drift import own_values
from pytest_rageval.gates.pairing import Goal, pair
from pytest_rageval.gates.regression import Terms, level, p_text
from pytest_rageval.gates.rule import Evidence, not_gated
from pytest_rageval.gates.scored_alike import other_rules
from pytest_rageval.gates.shares import more_units
from pytest_rageval.gates.threshold import beside
from pytest_rageval.runs.results import Change
from pytest_rageval.stats.bootstrap import Contrast
from pytest_rageval.stats.paired import ROUNDING
from pytest_rageval.stats.unpaired import (
    LARGEST_SHARE,
    METHOD,
    capped,
    detectable_unpaired,
    unpaired_test,
)


def unpaired_evidence(
    goal: Goal, info: SuiteInfo, records: Iterable[Record], old: SuiteBaseline, terms: Terms
) -> Evidence:
    own = {record.case: record for record in records}
    whole = own_values(goal, old), pair(goal, info, own.values(), own).before
    if not len(whole[0]):
        return not_gated("the baseline has no data for it. Save a new one once a run has.")
    if not len(whole[1]):
        return Evidence("fail", "It has no data in this run, unlike in the baseline.")
    before, after = map(capped, whole)
    found = _tested(goal, before, after, terms)
    if found.verdict != "fail":
        # Without common units, nothing shows whether the new rules are kinder.
        if stale := other_rules(goal, info, old.info):
            return Evidence("fail", f"The two runs cannot be compared. {stale}")
        if why := _why_powerless(goal, info, before, after, terms):
            return not_gated(why, found.change)
    assert found.change
    why = f"{found.reason} Unpaired: {counted(len(after), 'unit')} against {len(before):,}"
    if drop := found.change.detectable:
        why += f"; smallest detectable drop about {drop:.2f}"
    workings = why = f"{why}."
    if any(abs(a.value() - b.value()) > 0.005 for a, b in zip(whole, (before, after), strict=True)):
        why += f" The commonest questions' weight is cut to {LARGEST_SHARE:.0%} or the others'."
    return Evidence(found.verdict, why, found.change, workings=workings)


def _tested(goal: Goal, before: Contrast, after: Contrast, terms: Terms) -> Evidence:
    alpha, tolerance = terms.alpha, terms.tolerance
    test = unpaired_test(before, after, alpha=alpha, seed=terms.seed)
    was, now = (goal.direction * side.value() + 0.0 for side in (before, after))
    low, high = sorted(goal.direction * bound + 0.0 for bound in (test.low, test.high))
    detectable = detectable_unpaired(before, after, goal.worst, alpha=alpha, tolerance=tolerance)
    method = f"{level(alpha)} {METHOD}"
    change = Change(was, now, now - was, low, high, len(after), method, test.p_lower, detectable)
    moved, allowed = f"From {number(was)} to {number(now)}", f"the tolerance of {tolerance:g}"
    if terms.fails(-test.change, test.p_lower):
        worse = f"worse by {beside(-test.change, tolerance)} ({p_text(test.p_lower)})"
        return Evidence("fail", f"{moved}: {worse}, beyond {allowed}.", change)
    interval = f"{moved}. The {level(alpha)} interval"
    if -test.low <= tolerance:
        return Evidence("pass", f"{interval} rules out a drop beyond {allowed}.", change)
    why = f"{interval} allows a drop of {beside(-test.low, tolerance)}, beyond {allowed}."
    return Evidence("inconclusive", why, change)


def _why_powerless(
    goal: Goal, info: SuiteInfo, before: Contrast, after: Contrast, terms: Terms
) -> str | None:
    if before.value() - goal.worst <= terms.tolerance + ROUNDING:
        return "the baseline is at or within the tolerance of the worst value."
    worst = Contrast(after.denominators * (after.signs < 0), after.denominators, after.signs)
    if unpaired_test(before, worst, alpha=terms.alpha, seed=terms.seed).p_lower > terms.alpha:
        sizes = f"{counted(len(after), 'unit')} against {len(before):,}"
        return f"with {sizes} it is too small ever to fail: {more_units([info])}."
    return None
