"""`rageval report`: a stored run's figures, computed again from its records."""

import argparse
import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable
from pytest_rageval.drill.stored import read_drill
from pytest_rageval.drill.wording import drill_section
from pytest_rageval.gates.decide import decide_gates, prepare_gates
from pytest_rageval.gates.recorded import recorded_gate_settings
from pytest_rageval.gates.stored import read_gate_report
from pytest_rageval.reports.files import write_reports
from pytest_rageval.reports.terminal import summary_text
from pytest_rageval.runs.estimates import Estimator
from pytest_rageval.runs.folder import REPORTS, FolderInUseError, Run, locked, open_run
from pytest_rageval.runs.results import GateReport, Summary
from pytest_rageval.runs.summary import run_problems, summarise, summary_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--rewrite",
        action="store_true",
        help="write the folder's summaries and report.html again, even if they are all there",
    )
    parser.add_argument("--verbose", "-v", action="store_true", help="print all tables and notes")
    parser.add_argument("--json", action="store_true", help="print summary.json's content")


def run(args: argparse.Namespace, settings: Settings) -> int:
    stored = open_run(args.folder)
    with ExitStack() as held:
        writes = args.rewrite or not all((args.folder / name).exists() for name in REPORTS)
        try:
            if writes:
                held.enter_context(locked(args.folder))
                stored = open_run(args.folder)  # It may have changed before the lock was ours.
        except FolderInUseError:
            if args.rewrite:
                raise
            writes = False  # The run will write its own.
        summary, baseline = stored_summary(stored, settings.root)
        if writes:
            write_reports(args.folder, summary, baseline)
    if args.json:
        print(json.dumps(summary_json(summary), indent=1))
    else:
        print(summary_text(summary, verbose=args.verbose))
        print(printable(f"Report: {args.folder / 'report.html'}"))
    return 0


def stored_summary(stored: Run, root: Path) -> tuple[Summary, Path | None]:
    """The run's summary with its own gates and any drill, and its baseline."""
    assert stored.folder
    own = recorded_gate_settings(Settings(root=root), stored.manifest)
    # Verdicts on records that have since gone missing no longer hold.
    broken = run_problems(stored, Estimator(stored).missing)
    verdicts = None if broken else read_gate_report(stored.folder)
    summary = summarise(stored, verdicts or _decided_again(stored, own), root=root)
    if drill := read_drill(stored.folder):
        summary = replace(summary, sections=[*summary.sections, drill_section(drill)])
    return summary, own.baseline


def _decided_again(stored: Run, settings: Settings) -> GateReport:
    try:
        return decide_gates(prepare_gates(settings, stored.manifest, True), stored)
    except RagevalError as error:
        return GateReport(warnings=[f"The run's gates cannot be decided again. {error}"])
