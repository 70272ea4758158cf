"""Figures across runs: a chart for each metric, with a line for each candidate."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from pytest_rageval.core.findings import Curve, Findings, Grid
from pytest_rageval.gates.stored import read_gate_report
from pytest_rageval.reports import wording
from pytest_rageval.runs.history import PastRun
from pytest_rageval.runs.results import GateReport, Section, Summary
from pytest_rageval.runs.together import figure_name, together

_Numbered = Mapping[str, tuple[int, PastRun]]
"""By name, with its number. Candidates that ran together share one."""


def history_summary(runs: Sequence[PastRun], folder: Path) -> Summary:
    """`folder` is where its page goes."""
    numbers = {place: n for n, place in enumerate(dict.fromkeys(run.place for run in runs), 1)}
    numbered = {f"{numbers[r.place]} {r.candidate}".strip(): (numbers[r.place], r) for r in runs}
    latest: dict[str, Summary] = {}
    earlier: dict[str, Summary] = {}
    for name, (number, run) in numbered.items():
        gates = read_gate_report(run.folder) or GateReport()
        (latest if number == len(numbers) else earlier)[name] = replace(run.summary, gates=gates)
    metrics = sorted({name for run in runs for name in run.summary.figures})
    suites = groupby(metrics, lambda name: name.partition(".")[0])
    sections = [_section(suite, list(own), numbered) for suite, own in suites]
    summary = together("history", latest, earlier)
    # The latest run's remarks are in its own report.
    return replace(summary, sections=sections, folder=folder, notes=(), warnings=(), advice=())


def _section(suite: str, metrics: Sequence[str], numbered: _Numbered) -> Section:
    rows = {
        name: [figure_name(m, name) if m in run.summary.figures else None for m in metrics]
        for name, (_, run) in numbered.items()
    }
    grid = Grid(
        "By run",
        list(map(wording.label, metrics)),
        {name: row for name, row in rows.items() if any(row)},
    )
    curves = [_curve(metric, numbered) for metric in metrics]
    findings = Findings([*curves, grid], warnings=list(_breaks(metrics, numbered)))
    return Section(suite, "95% intervals", (), {}, findings)


def _curve(metric: str, numbered: _Numbered) -> Curve:
    lines: dict[str, list[tuple[float, str]]] = {}
    ticks: dict[float, str] = {}
    for name, (number, run) in numbered.items():
        if metric in run.summary.figures:
            line = run.candidate or wording.label(metric)
            lines.setdefault(line, []).append((number, figure_name(metric, name)))
            ticks[number] = f"{number} {wording.commit(run.summary)}".strip()
    return Curve(metric, "run", lines, ticks=ticks)


def _breaks(metrics: Sequence[str], numbered: _Numbered) -> Iterator[str]:
    bases: dict[tuple[str, str], str] = {}
    changed = set()
    for number, run in numbered.values():
        for metric in run.summary.figures.keys() & set(metrics):
            basis = run.basis(metric)
            if bases.get((metric, run.candidate), basis) != basis:
                changed.add(number)
            bases[metric, run.candidate] = basis
    if changed:
        at = ", ".join(map(str, sorted(changed)))
        yield f"The items, rules or judge changed at run {at}: that alone can move a figure."
