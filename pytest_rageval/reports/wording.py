"""How figures and verdicts are worded, in every report alike."""

from collections import Counter
from collections.abc import Mapping

from pytest_rageval.core.metrics import Difference, Figure
from pytest_rageval.core.records import Record, Status, question_of
from pytest_rageval.core.text import counted, printable
from pytest_rageval.core.text import number as number
from pytest_rageval.runs.results import Change, GateResult, Section, Summary

VERDICT_WORDS = {
    "pass": "pass",
    "fail": "FAIL",
    "inconclusive": "inconclusive",
    "not_run": "not run",
}


def interval(low: float | None, high: float | None, *, signed: bool = False) -> str:
    if low is None:
        return ""
    if high is None:
        return f"[{number(low)}, no bound]"
    return f"[{number(low, signed=signed)}, {number(high, signed=signed)}]"


def label(metric: str) -> str:
    """A metric's name inside its suite's section; the rest of the name that a gate takes."""
    whole, bracket, part = metric.partition("[")
    return (whole.partition(".")[2].replace(".", " ") or whole) + bracket + part


def is_signed(summary: Summary, metric: str) -> bool:
    return isinstance(summary.metrics.get(metric), Difference)


def figure_cell(figure: Figure, *, signed: bool = False) -> str:
    """A whole figure in one cell of a grid."""
    if figure.value is None:
        return "n/a"
    bounds = interval(figure.low, figure.high, signed=signed)
    mark = "*" if figure.partial or figure.unmeasured else ""
    parts = number(figure.value, signed=signed), bounds, figure.unit, f"n={figure.n}{mark}"
    return " ".join(filter(None, parts))


def remarks(figure: Figure) -> str:
    """What a reader must know before trusting the figure."""
    said = [why] if (why := figure.reason or figure.unit) else []
    if figure.partial:
        said.append("partial")
    if figure.unmeasured and figure.value is not None:
        said.append(f"{figure.unmeasured:,} unmeasured")
    return "; ".join(said)


def change_text(change: Change) -> str:
    return f"{number(change.value, signed=True)} {interval(change.low, change.high, signed=True)}"


def gate_title(gate: GateResult) -> str:
    return f"{gate.metric} {gate.rule}"


def worse_text(summary: Summary, record: Record) -> str:
    """Such as "When is it open? right -> wrong"."""
    outcome, score = summary.gates.before[record.case]
    was, now = outcome or number(score), record.outcome or record.status
    if was == now or not (outcome and record.outcome):
        was, now = number(score), number(record.score)
    return f"{printable(question_of(record), 160)} ({was} -> {now})"


def status_text(statuses: Mapping[Status, int]) -> str:
    """Such as "90 cases: 87 scored, 3 unparsed (3%)"."""
    total = sum(statuses.values())
    others = [f"{n:,} {s} ({n / total:.1%})" for s, n in statuses.items() if n and s != "scored"]
    if not others:
        return f"{counted(total, 'case')}, all scored"
    return f"{counted(total, 'case')}: {statuses.get('scored', 0):,} scored, {', '.join(others)}"


def section_text(section: Section) -> str:
    return (
        f"{section.source}; {status_text(section.statuses)}" if section.statuses else section.source
    )


def methods_text(summary: Summary) -> str:
    """Names the methods behind the intervals; empty when there are none."""
    methods = sorted({f.method for f in summary.figures.values() if f.value is not None})
    return f"95% intervals over units (n): {'; '.join(methods)}." if methods else ""


def verdict_text(summary: Summary) -> str:
    """The gates in one sentence; empty when there are none."""
    verdicts = Counter(gate.verdict for gate in summary.gates.results)
    total = verdicts.total()
    if not total:
        return ""
    if verdicts["fail"]:
        text = f"gate FAILED: {verdicts['fail']} of {total}"
    elif verdicts["inconclusive"]:
        text = f"gate inconclusive: {verdicts['inconclusive']} of {total}"
    elif verdicts["pass"]:
        text = f"gate passed: {verdicts['pass']} of {total}"
    else:
        return f"gate not run: {total} of {total}."
    if verdicts["not_run"]:
        text += f", {verdicts['not_run']} not run"
    worse = len(summary.gates.worse)
    return f"{text}." + (f" {counted(worse, 'case')} got worse." if worse else "")
