"""How figures and verdicts are worded, in every report alike."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pytest_rageval.core.metrics import Difference, Figure
from pytest_rageval.core.records import NOT_ASKED, Record, Status
from pytest_rageval.core.text import counted
from pytest_rageval.core.text import number as number
from pytest_rageval.runs.results import Change, GateResult, Miss, Section, Summary

VERDICT_WORDS = {
    "pass": "pass",
    "fail": "FAIL",
    "inconclusive": "inconclusive",
    "not_run": "not run",
}
_STANDINGS = {
    "fail": "failed",
    "inconclusive": "inconclusive",
    "not_run": "not run",
    "pass": "passed",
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


def heading(summary: Summary) -> str:
    """A run's label and its model; with no model, its suites."""
    title = summary.title
    if title == "no model":
        title = ", ".join(section.suite for section in summary.sections) or title
    return f"{summary.label} ({title})" if summary.label else title


def commit(summary: Summary) -> str:
    edits = "+edits" if summary.revision.get("edited") else ""
    return str(summary.revision.get("commit", ""))[:8] + edits


def rows_of(summary: Summary, section: Section) -> list[str]:
    """A section's shown metrics, and then its other gated ones."""
    gated = (summary.figures.get(gate.metric) for gate in summary.gates.results)
    own = [f.name for f in gated if f and f.selected and f.name.partition(".")[0] == section.suite]
    return list(dict.fromkeys([*section.rows, *own]))


def status_of(record: Record) -> str:
    """A case that was not asked is stored as scored, but its score says nothing."""
    return "not asked" if record.outcome == NOT_ASKED else record.status


def status_text(statuses: Mapping[Status, int]) -> str:
    """Such as "90 cases: 87 scored, 3 unparsed (3%)"."""
    total = sum(statuses.values())
    others = [f"{n:,} {s} ({n / total:.1%})" for s, n in statuses.items() if n and s != "scored"]
    return f"{counted(total, 'case')}: {statuses.get('scored', 0):,} scored, {', '.join(others)}"


def section_text(section: Section) -> str:
    if section.statuses.keys() <= {"scored"}:
        return section.source
    return f"{section.source}; {status_text(section.statuses)}"


def methods(summary: Summary) -> list[str]:
    """Names the methods behind the intervals and the comparisons."""
    names = sorted({f.method for f in summary.figures.values() if f.value is not None})
    intervals = f"95% intervals over units (n): {'; '.join(names)}." if names else ""
    return list(filter(None, [intervals, summary.gates.method]))


def standing(summary: Summary) -> tuple[str, str]:
    """The worst verdict of its gates or its runs, or "none"; and the words for it."""
    runs = list(summary.runs.values())
    latest = "Latest run: " if summary.kind == "history" else ""
    if len(runs) == 1:
        verdict, words = standing(runs[0])
        return verdict, latest + words
    verdicts = Counter(
        [standing(run)[0] for run in runs] or [g.verdict for g in summary.gates.results]
    )
    if summary.problems and not verdicts["fail"]:
        return "fail", "The run failed"
    whole = counted(verdicts.total(), "candidate" if runs else "gate")
    for verdict, word in _STANDINGS.items():
        if verdicts[verdict]:
            word = "with gates not run" if runs and verdict == "not_run" else word
            return verdict, f"{latest}{verdicts[verdict]} of {whole} {word}"
    return "none", "No gates"


def faults(summary: Summary) -> list[str]:
    """The gates that one of several runs did not pass, and its errors."""
    said = []
    for verdict in ("fail", "inconclusive", "not_run"):
        if gates := [gate_title(gate) for gate in summary.gates.results if gate.verdict == verdict]:
            said.append(f"{_STANDINGS[verdict].capitalize()}: {', '.join(gates)}.")
    return [*said, *summary.problems]


def verdict_text(summary: Summary) -> str:
    """The gates, or the runs, in one sentence; empty when there is nothing to decide."""
    if len(summary.runs) > 1:
        verdict, words = standing(summary)
        return "" if verdict == "none" else f"{words}."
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
    misses = misses_to_explain(summary) or summary.worse
    return f"{text}. {misses_text(summary, misses)}." if misses else f"{text}."


def misses_to_explain(summary: Summary) -> Sequence[Miss]:
    """The cases behind the gates that failed, or else behind the inconclusive ones."""
    compared = {gate.verdict for gate in summary.gates.results if gate.paired}
    if "fail" in compared or ("inconclusive" in compared and not summary.missed):
        return summary.worse
    return summary.missed


def misses_text(summary: Summary, misses: Sequence[Miss]) -> str:
    what = "got worse" if misses is summary.worse else "missed"
    return f"{counted(len(misses), summary.noun)} {what}"


def by_cause(misses: Sequence[Miss]) -> dict[str, list[Miss]]:
    """The commonest cause first. A case with two causes is under both."""
    grouped: dict[str, list[Miss]] = {}
    for miss in misses:
        for cause in miss.causes:
            grouped.setdefault(cause, []).append(miss)
    return dict(sorted(grouped.items(), key=lambda pair: -len(pair[1])))
