"""Candidates side by side: which to choose, and their quality against their cost."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_rageval.core.findings import Findings, Grid, Scatter, Table
from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.text import some_of
from pytest_rageval.gates.candidates import Beaten, beaten
from pytest_rageval.gates.regression import ALPHA
from pytest_rageval.reports import wording
from pytest_rageval.reports.html import render_html
from pytest_rageval.reports.markdown import render_markdown
from pytest_rageval.runs.costs import Costs, costs_of
from pytest_rageval.runs.folder import Run, write_atomically
from pytest_rageval.runs.results import Section, Summary
from pytest_rageval.runs.summary import summary_json
from pytest_rageval.runs.together import figure_name, has_errors, together

_COSTS = {"tokens": "mean context tokens", "seconds": "median seconds"}
_LEAST_SAVING = 0.1
"""Of the dearest one's cost. Less does not decide between candidates."""


def compare_candidates(
    folder: Path, runs: Mapping[str, Run], summaries: Mapping[str, Summary]
) -> Summary:
    """Writes the comparison into the folder that holds the candidates' own."""
    better = beaten({name: run for name, run in runs.items() if not has_errors(summaries[name])})
    costs = costs_of(runs)
    prices = _prices(costs)
    summary = together(f"{len(runs)} candidates", summaries)
    summary = replace(
        summary,
        figures={**summary.figures, **{figure.name: figure for figure in prices.values()}},
        sections=[
            *_charts(summaries, prices),
            *_suites(summaries),
            _cost_section(runs, summaries, costs),
        ],
        conclusion=list(_conclusion(summaries, better, prices)),
        folder=folder,
    )
    whole = {
        "format": 1,
        "failed": summary.failed,
        "worse_than": better,
        "conclusion": " ".join(summary.conclusion),
        "candidates": {
            name: {**summary_json(each), **costs[name].as_json()}
            for name, each in summaries.items()
        },
    }
    write_atomically(folder / "summary.json", json.dumps(whole, indent=1) + "\n")
    write_atomically(folder / "summary.md", render_markdown(summary))
    write_atomically(folder / "report.html", render_html(summary, ()))
    return summary


def _prices(costs: Mapping[str, Costs]) -> dict[str, Figure]:
    """The cost to hold quality against: context where that differs, as it has no noise."""
    context = {name: cost.context for name, cost in costs.items() if cost.context}
    latency = {name: cost.latency for name, cost in costs.items() if cost.latency}
    chosen = context if _cheapest(context) or not latency else latency
    return {name: replace(f, name=figure_name(f.unit, name)) for name, f in chosen.items()}


def _cheapest(prices: Mapping[str, Figure]) -> str | None:
    values = {name: figure.value or 0 for name, figure in prices.items()}
    if not values or min(values.values()) >= (1 - _LEAST_SAVING) * max(values.values()):
        return None
    return min(values, key=values.__getitem__)


def _having(summaries: Mapping[str, Summary], metric: str) -> list[str]:
    figures = ((name, each.figures.get(metric)) for name, each in summaries.items())
    return [name for name, figure in figures if figure and figure.selected]


def _headlines(summaries: Mapping[str, Summary]) -> list[str]:
    names = (name for each in summaries.values() for name, m in each.metrics.items() if m.headline)
    return list(dict.fromkeys(names))


def _charts(summaries: Mapping[str, Summary], prices: Mapping[str, Figure]) -> Iterator[Section]:
    charts = []
    for metric in _headlines(summaries):
        names = [name for name in _having(summaries, metric) if name in prices]
        if len(names) > 1:
            points = {name: (prices[name].name, figure_name(metric, name)) for name in names}
            charts.append(Scatter(metric, _COSTS[prices[names[0]].unit], points))
    if charts:
        yield Section("quality against cost", "95% intervals", (), {}, Findings(charts))


def _suites(summaries: Mapping[str, Summary]) -> Iterator[Section]:
    def grid(title: str, metrics: Sequence[str]) -> list[Grid]:
        rows = {
            wording.label(metric): [
                figure_name(metric, name) if name in _having(summaries, metric) else None
                for name in summaries
            ]
            for metric in metrics
        }
        return [Grid(title, list(summaries), rows)] if rows else []

    gated = (gate.metric for each in summaries.values() for gate in each.gates.results)
    first = {*_headlines(summaries), *gated}
    sources: dict[str, str] = {}
    shown: dict[str, dict[str, None]] = {}
    for each in summaries.values():
        for section in each.sections:
            sources.setdefault(section.suite, section.source)
            shown.setdefault(section.suite, {}).update(
                dict.fromkeys(wording.rows_of(each, section))
            )
    for suite, names in shown.items():
        main = [name for name in names if name in first] or list(names)
        rest = grid("More figures", [name for name in names if name not in main])
        yield Section(suite, sources[suite], (), {}, Findings(grid("", main), more=rest))


def _cost_section(
    runs: Mapping[str, Run], summaries: Mapping[str, Summary], costs: Mapping[str, Costs]
) -> Section:
    def latency(cost: Costs) -> str:
        if cost.latency is None or cost.latency.value is None or cost.p95_seconds is None:
            return "n/a"
        scale, unit = (1000, "ms") if cost.p95_seconds < 1 else (1, "s")
        median, p95 = (f"{scale * value:.1f}" for value in (cost.latency.value, cost.p95_seconds))
        return f"{median} / {p95} {unit} n={cost.timed}"

    def context(cost: Costs) -> str:
        about = "about " if cost.tokens_estimated else ""
        return f"{about}{cost.context.value:,.0f}" if cost.context else "n/a"

    rows = [
        ["latency, median / 95th", *map(latency, costs.values())],
        ["context tokens, mean", *map(context, costs.values())],
    ]
    if any(fits := [run.manifest.model.get("fits_card", "") for run in runs.values()]):
        rows.append(["fits the card", *fits])
    notes = []
    if any(not (cost.timed or has_errors(summaries[name])) for name, cost in costs.items()):
        notes.append("Latency needs a suite's cases, --rageval-no-cache and no --rageval-slots.")
    method = (
        f"Candidates are paired on the same units. All comparisons together have at most a "
        f"{ALPHA:.0%} chance of calling equal ones different."
    )
    findings = Findings([Table("", ["", *runs], rows)], notes, more=[method])
    return Section("cost", "of the calls that answered", (), {}, findings)


def _conclusion(
    summaries: Mapping[str, Summary], better: Beaten, prices: Mapping[str, Figure]
) -> Iterator[str]:
    """Which to choose, and then why each other one is out."""
    out = {name: why for name, each in summaries.items() if (why := _unfit(each))}
    fit = [name for name in summaries if name not in out]
    for name in fit:
        if worse := _worse_than(name, fit, better):
            out[name] = f"it is {worse}"
        elif len(fit) > 1 and not any(name in found for found in better.values()):
            out[name] = "it shares no headline figure with another"
    left = [name for name in fit if name not in out]
    if not left:
        yield "No candidate can be recommended."
    elif len(left) == 1:
        yield f"Choose {left[0]}."
    else:
        text = f"Cannot be told apart on these units: {', '.join(left)}."
        # One run's timings are too noisy to choose by.
        context = {name: prices[name] for name in left if name in prices}
        if (cheapest := _cheapest(context)) and prices[cheapest].unit == "tokens":
            text += f" Of those, {cheapest} uses the least context."
        yield text
    for name in left:
        if worse := _worse_than(name, list(out), better):
            yield f"But {name} is {worse}."
    yield from (f"Not {name}: {why}." for name, why in out.items())


def _worse_than(name: str, rivals: Sequence[str], better: Beaten) -> str:
    """Such as "worse than q8 on pipeline.all.accuracy"; empty if it is on none."""
    lost = [(m, other) for m in better for other in better[m].get(name, ()) if other in rivals]
    metrics, others = (list(dict.fromkeys(pair[side] for pair in lost)) for side in (0, 1))
    return f"worse than {', '.join(others)} on {some_of(metrics)}" if lost else ""


def _unfit(summary: Summary) -> str | None:
    if has_errors(summary):
        return "its run had errors"
    if summary.failed:
        return "it fails a gate" if not summary.problems else "its run failed"
    headlines = (summary.figures[name] for name, m in summary.metrics.items() if m.headline)
    if lacking := [figure.name for figure in headlines if figure.unmeasured]:
        return f"some of its cases are left out of {some_of(lacking)}"
    return None
