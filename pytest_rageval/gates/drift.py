"""Small drops pass every gate, and add up when each is saved as the next baseline."""

from collections.abc import Iterable
from dataclasses import replace

from pytest_rageval.core.text import number
from pytest_rageval.gates.baseline import SuiteBaseline
from pytest_rageval.gates.items import matched
from pytest_rageval.gates.pairing import Goal, pair
from pytest_rageval.gates.scored_alike import other_rules
from pytest_rageval.stats.bootstrap import Contrast
from pytest_rageval.stats.paired import ROUNDING


def own_values(goal: Goal, suite: SuiteBaseline) -> Contrast:
    return pair(goal, suite.info, suite.records.values(), suite.records).before


def with_best(
    new: SuiteBaseline, old: SuiteBaseline | None, goals: Iterable[Goal], tolerance: float
) -> tuple[SuiteBaseline, list[str]]:
    """The suite with each metric's best value, and a warning for each that is now well below."""
    best, warnings = {}, []
    for goal in goals:
        if not len(values := own_values(goal, new)):
            continue
        fallen = max(0.0, _below_best(goal, new, old)) if old else 0.0
        now, top = (goal.direction * (values.value() + more) for more in (0, fallen))
        best[goal.name] = round(top, 9) + 0.0
        if fallen > tolerance + 10 * ROUNDING:
            warnings.append(
                f"{goal.name} has drifted: it is {number(now)}, and its best in this file was "
                f"{number(top)}. Look into it, or accept it with `rageval baseline --replace`."
            )
    return replace(new, best=best), warnings


def _below_best(goal: Goal, new: SuiteBaseline, old: SuiteBaseline) -> float:
    """Adds up paired changes, so that other items or other rules are not taken for drift."""
    if not len(before := own_values(goal, old)):
        return 0.0
    fallen = goal.direction * old.best[goal.name] - before.value() if goal.name in old.best else 0.0
    alike = old.info.judging == new.info.judging and not other_rules(goal, new.info, old.info)
    pairs = pair(goal, new.info, new.records.values(), matched(old, new.info).records)
    if alike and len(pairs.before):
        fallen += pairs.before.value() - pairs.after.value()
    return fallen
