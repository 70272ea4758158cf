"""Candidates side by side, in one table."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from pytest_rageval.core.findings import Findings, Table
from pytest_rageval.gates.candidates import Beaten, beaten
from pytest_rageval.gates.regression import ALPHA
from pytest_rageval.reports import wording
from pytest_rageval.reports.html import render_html
from pytest_rageval.reports.markdown import render_markdown
from pytest_rageval.runs.costs import Costs, costs_of
from pytest_rageval.runs.folder import Run, write_atomically
from pytest_rageval.runs.results import GateReport, Section, Summary
from pytest_rageval.runs.summary import summary_json


def compare_candidates(
    folder: Path, runs: Mapping[str, Run], summaries: Mapping[str, Summary]
) -> Summary:
    """Writes the comparison into the folder that holds the candidates' own."""
    better, costs = beaten(runs), {name: costs_of(run) for name, run in runs.items()}
    # Where latency is a figure, it has its rows already.
    timed = any(
        f.unit == "seconds" and f.selected for s in summaries.values() for f in s.figures.values()
    )
    rows = [*_figure_rows(summaries, better), *_cost_rows(costs, with_latency=not timed)]
    if any(fits := [run.manifest.model.get("fits_card", "") for run in runs.values()]):
        rows.append(["fits the card", *fits])
    if any(each.failed or each.gates.results for each in summaries.values()):
        rows.append(["the run", *("FAIL" if s.failed else "green" for s in summaries.values())])
    notes = [
        _conclusion(list(runs), better),
        f"Paired on the same units. All comparisons together have at most a {ALPHA:.0%} chance "
        "of calling equal candidates different.",
    ]
    if not all(cost.timed for cost in costs.values()):
        notes.append("Latency needs a suite's cases, --rageval-no-cache and no --rageval-slots.")
    findings = Findings([Table("", ["", *runs], rows)], notes)
    section = Section("candidates", "95% intervals", (), {}, findings)
    summary = Summary(f"{len(runs)} candidates", [section], {}, {}, GateReport(), (), (), (), ())
    whole = {
        "format": 1,
        "failed": any(each.failed for each in summaries.values()),
        "worse_than": better,
        "candidates": {
            name: {**summary_json(each), **asdict(costs[name])} for name, each in summaries.items()
        },
    }
    write_atomically(folder / "summary.json", json.dumps(whole, indent=1) + "\n")
    write_atomically(folder / "summary.md", render_markdown(summary))
    write_atomically(folder / "report.html", render_html(summary, ()))
    return summary


def _figure_rows(summaries: Mapping[str, Summary], better: Beaten) -> Iterator[list[str]]:
    shown = (name for each in summaries.values() for part in each.sections for name in part.rows)
    suite = None
    for metric in sorted(dict.fromkeys([*better, *shown]), key=lambda name: name.partition(".")[0]):
        figures = [(each, each.figures.get(metric)) for each in summaries.values()]
        if sum(figure is not None and figure.selected for _, figure in figures) < 2:
            continue
        cells = (
            wording.figure_cell(figure, signed=wording.is_signed(each, metric)) if figure else ""
            for each, figure in figures
        )
        if suite != (suite := metric.partition(".")[0]):
            yield [suite]
        yield [f"  {wording.label(metric)}", *cells]
        if any((found := better.get(metric, {})).values()):
            yield ["    worse than", *(", ".join(found.get(name, ())) or "-" for name in summaries)]


def _cost_rows(costs: Mapping[str, Costs], *, with_latency: bool) -> Iterator[list[str]]:
    def latency(cost: Costs) -> str:
        if cost.median_seconds is None or cost.p95_seconds is None:
            return "n/a"
        scale, unit = (1000, "ms") if cost.p95_seconds < 1 else (1, "s")
        median, p95 = (f"{scale * value:.1f}" for value in (cost.median_seconds, cost.p95_seconds))
        return f"{median} / {p95} {unit} n={cost.timed}"

    def context(cost: Costs) -> str:
        tokens = cost.context_tokens
        return "n/a" if tokens is None else f"{'about ' * cost.tokens_estimated}{tokens:,.0f}"

    if with_latency:
        yield ["latency, median / 95th", *map(latency, costs.values())]
    yield ["context tokens, mean", *map(context, costs.values())]


def _conclusion(names: list[str], better: Beaten) -> str:
    compared = [name for name in names if any(name in found for found in better.values())]
    worse = [name for name in compared if any(found.get(name) for found in better.values())]
    rest = [name for name in compared if name not in worse]
    sentences = [f"Worse than another on a headline metric: {', '.join(worse)}."] * bool(worse)
    if len(rest) > 1:
        sentences.append(f"Cannot be told apart on these units: {', '.join(rest)}.")
    elif rest:
        sentences.append(f"Worse than none: {rest[0]}.")
    if unmeasured := [name for name in names if name not in compared]:
        sentences.append(f"Not compared, for lack of a headline figure: {', '.join(unmeasured)}.")
    return " ".join(sentences)
