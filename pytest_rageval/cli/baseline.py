"""Write or update a baseline file from a run."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.findings import Table
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable
from pytest_rageval.gates.baseline_file import KIND
from pytest_rageval.gates.baseline_save import save_baseline
from pytest_rageval.reports.terminal import table_lines
from pytest_rageval.reports.wording import number
from pytest_rageval.runs.folder import refuse_foreign
from pytest_rageval.runs.history import run_folders

DEFAULT_FILE = "rageval-baseline.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="RUN",
        help="a run folder (default: the `out` setting, or the latest under .rageval/runs/)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help=f"the file to write (default: the `baseline` setting, or {DEFAULT_FILE})",
    )
    parser.add_argument(
        "--replace", action="store_true", help="keep nothing of what the file holds now"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace, settings: Settings) -> int:
    folder = args.folder or settings.out or _latest_run(settings.root)
    file = args.out or settings.baseline or settings.root / DEFAULT_FILE
    if args.replace and file.is_file():
        refuse_foreign(file, KIND, "a baseline")
    saved = save_baseline(folder, file, settings, replace=args.replace)
    if args.json:
        print(json.dumps({"format": 1, "run": str(folder), "file": str(file), **asdict(saved)}))
        return 0
    done = "Wrote" if saved.changed else "No change to"
    kept = f" Kept as they were: {', '.join(saved.kept)}." if saved.kept else ""
    print(printable(f"{done} {file}: {', '.join(saved.written)}, from {folder}.{kept}"))
    rows = [[s.metric, number(s.value), str(s.n), number(s.detectable)] for s in saved.metrics]
    if rows:
        for line in table_lines(
            Table("", ["gate", "value", "n", "smallest detectable drop"], rows)
        ):
            print(line.text)
    for warning in saved.warnings:
        print(printable(f"! {warning}"))
    return 0


def _latest_run(root: Path) -> Path:
    runs = root / ".rageval" / "runs"
    if folders := run_folders([runs]):
        return runs / folders[-1].relative_to(runs).parts[0]
    raise RagevalError(f"There is no run under {runs}. Run the evals first, or name a run folder.")
