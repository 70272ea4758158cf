"""Hold stored runs against a baseline; exits with 1 when a gate fails."""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.findings import Table
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable
from pytest_rageval.gates.compare import Comparison, compare
from pytest_rageval.reports import wording
from pytest_rageval.reports.files import append_step_summary, check_page_path
from pytest_rageval.reports.html import render_html
from pytest_rageval.reports.terminal import summary_lines, summary_text, table_lines, terminal_width
from pytest_rageval.runs.folder import read_records, write_atomically
from pytest_rageval.runs.results import GateResult
from pytest_rageval.runs.summary import summary_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "first", type=Path, metavar="BASELINE", help="a run folder or a baseline file"
    )
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="RUN", help="several are shown side by side"
    )
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="also write the report of one RUN"
    )
    parser.add_argument(
        "--unpaired", action="store_true", help="the runs asked different questions"
    )
    parser.add_argument("--verbose", "-v", action="store_true", help="print all tables and notes")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace, settings: Settings) -> int:
    if args.html and len(args.folders) > 1:
        raise RagevalError("--html shows one run against the baseline. Give one RUN.")
    if args.html:
        check_page_path(args.html)
    settings = replace(settings, unpaired=args.unpaired or settings.unpaired)
    comparisons = [compare(args.first, folder, settings) for folder in args.folders]
    failed = any(comparison.summary.failed for comparison in comparisons)
    width = terminal_width()
    if args.json:
        runs = [_json(comparison) for comparison in comparisons]
        whole = runs[0] if len(runs) == 1 else {"format": 1, "failed": failed, "runs": runs}
        print(json.dumps(whole, allow_nan=False))
    elif len(comparisons) == 1:
        print(summary_text(comparisons[0].summary, width, verbose=args.verbose))
    else:
        print("\n".join(_side_by_side(comparisons, width, verbose=args.verbose)))
    if args.html:
        before = read_records(args.first) if args.first.is_dir() else ()
        page = render_html(comparisons[0].summary, read_records(args.folders[0]), before)
        write_atomically(args.html, page)
    for comparison in comparisons:
        append_step_summary(comparison.summary)
    return int(failed)


def _json(comparison: Comparison) -> dict[str, Any]:
    return {
        **summary_json(comparison.summary),
        "run": str(comparison.run.folder),
        "baseline": str(comparison.baseline.path),
        "worse": list(comparison.summary.gates.worse),
    }


def _side_by_side(comparisons: Sequence[Comparison], width: int, *, verbose: bool) -> Iterator[str]:
    gates = [
        {gate.metric: gate for gate in c.summary.gates.results if gate.kind == "regression"}
        for c in comparisons
    ]
    names = list(dict.fromkeys(name for by_metric in gates for name in by_metric))
    first = {n: f for c in comparisons for n, f in c.baseline_figures(names).items()}
    baseline = comparisons[0].baseline
    models = dict.fromkeys(s.origin.model.get("name", "no model") for s in baseline.suites.values())
    titles = [c.run.manifest.model.get("name", "no model") for c in comparisons]
    rows = [
        ["model", ", ".join(models), *titles],
    ]
    for name in names:
        signed = any(wording.is_signed(c.summary, name) for c in comparisons)
        figures = [first.get(name), *(c.summary.figures.get(name) for c in comparisons)]
        rows.append([name, *(wording.figure_cell(f, signed=signed) if f else "" for f in figures)])
        rows.append(["  vs baseline", "", *(_change(by_metric.get(name)) for by_metric in gates)])
    labels = [c.run.manifest.settings.get("label") or str(c.run.folder) for c in comparisons]
    yield from (
        line.text
        for line in table_lines(Table("", ["run", f"{baseline.path} (baseline)", *labels], rows))
    )
    yield "Each run is compared with the first, and has its own 5% chance of a false alarm."
    for comparison in comparisons:
        yield from _verdicts(comparison, width, verbose=verbose)


def _change(gate: GateResult | None) -> str:
    if gate is None:
        return ""
    change = f"{wording.change_text(gate.change)} " if gate.change else ""
    return change + wording.VERDICT_WORDS[gate.verdict]


def _verdicts(comparison: Comparison, width: int, *, verbose: bool) -> Iterator[str]:
    names = filter(None, [comparison.run.manifest.settings.get("label"), comparison.run.folder])
    yield printable(f" {': '.join(map(str, names))} ").center(width, "-")
    summary = comparison.summary
    # The table above has no rows for thresholds, so their reasons are given whole.
    results = [
        replace(g, workings="") if g.kind == "threshold" else g for g in summary.gates.results
    ]
    gates = replace(summary.gates, results=results)
    gates_alone = replace(summary, sections=(), figures={}, notes=(), advice=(), gates=gates)
    yield from (line.text for line in summary_lines(gates_alone, width, verbose=verbose))
