"""Reports gates as test results, so that the exit status, JUnit and the last line all agree."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import pytest

from pytest_rageval.core.text import printable
from pytest_rageval.runs.results import Summary

_Outcome = Literal["passed", "failed", "skipped"]
_OUTCOMES: dict[str, _Outcome] = {"pass": "passed", "fail": "failed"}
_COUNTED_AS = {"pass": "passed", "inconclusive": "inconclusive", "not_run": "not run"}


def report_verdicts(
    session: pytest.Session,
    summary: Summary | None,
    failures: Sequence[str],
    prefix: str,
    counts: Counter[str],
) -> None:
    """`counts` has the verdicts of all candidates, which pytest's last line adds up."""
    for gate in summary.gates.results if summary else ():
        noun = "gate" if counts[gate.verdict] == 1 else "gates"
        category = "failed" if gate.verdict == "fail" else f"{noun} {_COUNTED_AS[gate.verdict]}"
        outcome = _OUTCOMES.get(gate.verdict, "skipped")
        _report(session, f"{prefix}gate[{gate.metric} {gate.rule}]", outcome, category, gate.reason)
    if problems := [*failures, *(summary.problems if summary else ())]:
        _report(session, f"{prefix}run", "failed", "failed", " ".join(problems))


def status_of(report: pytest.TestReport) -> tuple[str, str, str] | None:
    """Counts our reports in the last line without adding letters to the progress."""
    category = vars(report).get("rageval_category")
    if category is None:
        return None
    return category, "", "" if vars(report)["rageval_unseen"] else report.outcome.upper()


def _report(
    session: pytest.Session, name: str, outcome: _Outcome, category: str, reason: str
) -> None:
    reason = printable(reason, 2000)
    longreprs: dict[str, str | tuple[str, int, str] | None] = {
        "passed": None,
        "failed": reason,
        "skipped": ("rageval", 0, reason),
    }
    nodeid, location = f"rageval::{name}", ("rageval", None, name)
    call = pytest.TestReport(nodeid, location, {}, outcome, longreprs[outcome], "call")
    teardown = pytest.TestReport(nodeid, location, {}, "passed", None, "teardown")
    vars(call).update(rageval_category=category, rageval_unseen=True)
    # The summary gives the reason, and pytest lists the failure. This keeps a third copy out of
    # pytest's FAILURES.
    vars(call)["_pdbshown"] = True
    for report in (call, teardown):
        session.config.hook.pytest_runtest_logreport(report=report)
    vars(call)["rageval_unseen"] = False
