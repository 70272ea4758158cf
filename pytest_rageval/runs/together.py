"""Several runs in one summary: candidates, or a history."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from pytest_rageval.core.metrics import Figure
from pytest_rageval.runs.results import GateReport, Summary
from pytest_rageval.runs.summary import all_warnings


def figure_name(metric: str, run: str) -> str:
    return f"{metric} ({run})"


def has_errors(summary: Summary) -> bool:
    """Whether it failed, and lacks cases that it should have measured."""
    lacking = any(f.unmeasured for f in summary.figures.values() if not f.unit)
    return lacking and bool(summary.problems)


def together(
    title: str, runs: Mapping[str, Summary], earlier: Mapping[str, Summary] | None = None
) -> Summary:
    """It has every run's figures, under `figure_name`. The caller adds the sections."""
    metrics, figures = {}, {}
    for run, summary in {**(earlier or {}), **runs}.items():
        for metric in summary.metrics.keys() & summary.figures:
            name = figure_name(metric, run)
            metrics[name] = replace(summary.metrics[metric], name=name)
            figures[name] = replace(_comparable(summary, summary.figures[metric]), name=name)
    return Summary(
        title,
        (),
        metrics,
        figures,
        GateReport(),
        partial=_gathered(runs, lambda run: run.partial),
        problems=(),
        notes=_gathered(runs, _notes),
        warnings=_gathered(runs, all_warnings),
        advice=list(dict.fromkeys(text for run in runs.values() for text in run.advice)),
        kind="candidates" if earlier is None else "history",
        runs=runs,
        earlier=earlier or {},
    )


def _comparable(summary: Summary, figure: Figure) -> Figure:
    """Beside whole runs, a figure without the cases that raised would pass for a good one."""
    if not (figure.unmeasured and has_errors(summary)):
        return figure
    return replace(figure, value=None, low=None, high=None, n=0, reason="its run had errors")


def _notes(run: Summary) -> list[str]:
    of_suites = [text for section in run.sections for text in section.findings.notes]
    return [*run.notes, *of_suites, *run.gates.notes]


def _gathered(runs: Mapping[str, Summary], texts: Callable[[Summary], Sequence[str]]) -> list[str]:
    """Each text once, behind the names of its runs unless they all have it."""
    owners: dict[str, list[str]] = {}
    for name, run in runs.items():
        for text in dict.fromkeys(texts(run)):
            owners.setdefault(text, []).append(name)
    return [
        text if len(names) == len(runs) else f"{', '.join(names)}: {text}"
        for text, names in owners.items()
    ]
