"""A worse system cannot shrink its own denominator.

What a gate should have measured and did not fails that gate, unless the command line left it out.
"""

from collections.abc import Sequence

from pytest_rageval.core.manifest import Cell, Manifest, SuiteInfo, functions_in
from pytest_rageval.core.text import counted, some_of
from pytest_rageval.gates.baseline import Baseline, SuiteBaseline
from pytest_rageval.gates.pairing import Goal, Pairs
from pytest_rageval.suites.registry import registered

_DESELECT = "To leave a gate out on purpose, deselect its tests with -k, -m or --ignore."
_GONE = "If it is gone for good, remove the gate, or run `rageval baseline --replace`."


def own_cases(name: str, baseline: Baseline | None) -> list[str]:
    """The baseline's cases of a metric that tests record."""
    group, _, measure = name.partition(".")
    old = baseline.suites.get(group) if baseline else None
    cells = old.info.cells if old and old.info.from_tests else ()
    return [case for cell in cells if cell.tags == {"measure": measure} for case in cell.cases]


def lost_tests(
    name: str, cells: Sequence[Cell], manifest: Manifest, baseline: Baseline | None
) -> str | None:
    """Why tests behind a metric gave it nothing. It has no `cells` if the run lacks it."""
    tests, suite = manifest.tests, name.partition(".")[0]
    if any(info.name == suite and not info.from_tests for info in manifest.suites):
        skipped = sum(cell.skipped for cell in cells)
        return f"Its tests skipped {counted(skipped, 'case')}. {_DESELECT}" if skipped else None
    now = set(tests.recorders.get(name, ()))
    before = functions_in(own_cases(name, baseline))
    suspects = now | before | {function.partition("::")[0] for function in before}
    # Only a test that runs can tell which metrics it feeds.
    if not before:
        files = {each for each in tests.skipped if "::" not in each}
        quiet = set(tests.skipped).difference(*tests.recorders.values())
        suspects |= files if suite in registered() else set(tests.unheard()) if now else quiet
    if skipped_tests := sorted(suspects.intersection(tests.skipped)):
        return f"{some_of(skipped_tests)} may feed it, and was skipped. {_DESELECT}"
    if failed := sorted((now | before).intersection(tests.failed)):
        return f"{some_of(failed)} feeds it, and failed."
    if name in tests.recorders or not cells:  # A stored run may not list its recorders.
        ran = (before - now).intersection(tests.ran)
        if silent := sorted(function for function in ran if not tests.left_out(function)):
            return f"{some_of(silent)} recorded nothing for it, unlike in the baseline. {_GONE}"
    if cells or tests.elsewhere is None:
        return None
    if before:
        left_out = any(map(tests.left_out, before))
    else:
        left_out = bool(tests.elsewhere or (tests.incomplete and suite not in registered()))
    return None if left_out else f"No test gave it a score, and none was deselected. {_GONE}"


def lost_units(goal: Goal, pairs: Pairs) -> str | None:
    """Why units that counted in the baseline, and ran again, count no longer."""
    lost, kept = pairs.only_before, len(pairs.before)
    # A rate with a condition, such as "right closed-book", gains and loses some in any run.
    if not lost or (goal.is_conditional and len(lost) - len(pairs.only_after) <= kept):
        return None
    return (
        f"{len(lost):,} of the baseline's {counted(kept + len(lost), 'unit')} ran and count no "
        f"longer ({some_of(sorted(lost))}). Restore what they lack, or save a new baseline."
    )


def lost_with_its_rows(info: SuiteInfo, old: SuiteBaseline) -> bool:
    """Whether a metric can have gone only because the data has no case of some kind left."""
    now = {case: cell.tags for cell in info.cells for case in cell.cases}
    cells = [cell for cell in old.info.cells if cell.cases]
    alike = all(now.get(case, cell.tags) == cell.tags for cell in cells for case in cell.cases)
    return alike and any(now.keys().isdisjoint(cell.cases) for cell in cells)
