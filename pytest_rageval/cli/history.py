"""`rageval history`: the headline figures across runs."""

import argparse
import json
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable, shown_path
from pytest_rageval.reports.files import check_page_path
from pytest_rageval.reports.history import history_summary
from pytest_rageval.reports.html import render_html
from pytest_rageval.reports.terminal import summary_text
from pytest_rageval.runs.folder import write_atomically
from pytest_rageval.runs.history import past_runs, run_folders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("places", nargs="*", type=Path, metavar="RUN", help="runs, or folders of runs")
    add("--metric", action="append", default=[], help="default: the headline metrics; repeatable")
    add("--last", type=int, default=30, metavar="N", help="how many runs (default: 30)")
    add("--html", type=Path, metavar="FILE", help="the charts (default: .rageval/history.html)")
    add("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace, settings: Settings) -> int:
    if args.last < 1:
        raise RagevalError(f"--last is {args.last}: give 1 or more.")
    places = args.places or [settings.root / ".rageval" / "runs"]
    runs, left_out = past_runs(run_folders(places), args.metric)
    runs = runs[-args.last :]
    lacking = [name for name in args.metric if not any(name in run.summary.figures for run in runs)]
    if lacking or not runs:
        raise RagevalError(
            f"No finished run in {', '.join(map(str, places))} has "
            f"{lacking[0] if lacking else 'a headline metric'}. Run the evals, or name run folders."
        )
    if args.json:
        rows = [
            {
                "run": str(run.folder),
                "started": run.manifest.started,
                **run.manifest.revision,
                "candidate": run.candidate or None,
                "label": run.manifest.settings.get("label"),
                "metrics": [vars(figure) for figure in run.summary.figures.values()],
            }
            for run in runs
        ]
        print(json.dumps({"format": 1, "runs": rows, "left_out": left_out}))
        return 0
    page = args.html or settings.root / ".rageval" / "history.html"
    summary = history_summary(runs, page.parent)
    check_page_path(page)
    if not args.html:
        page.parent.mkdir(exist_ok=True)
    write_atomically(page, render_html(summary, ()))
    print(summary_text(summary))
    for text in left_out:
        print(printable(f"Left out: {text}"))
    print(printable(f"Charts: {shown_path(page)}"))
    return 0
