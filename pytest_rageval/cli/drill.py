"""Show which faults a run's gates catch; exits with 1 when one is never caught."""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from time import monotonic

from pytest_rageval.cli.report import stored_summary
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable, shown_path
from pytest_rageval.drill import wording
from pytest_rageval.drill.stored import drill_json, run_digest, write_drill
from pytest_rageval.drill.trials import Drill, drill
from pytest_rageval.reports.files import write_reports
from pytest_rageval.reports.terminal import table_lines
from pytest_rageval.runs.folder import locked, open_run

_SECONDS_BETWEEN_LINES = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="RUN", help="a run of the pipeline or logs suite")
    add("--judge", metavar="SPEC", help="the run's judge, if it had one")
    add("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace, settings: Settings) -> int:
    last_line = monotonic()

    def progress(text: str) -> None:
        nonlocal last_line
        if monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = monotonic()
            print(f"rageval: {text}", file=sys.stderr)

    if args.judge:
        settings = replace(settings, judge=args.judge, from_flags=settings.from_flags | {"judge"})
    digest = run_digest(args.folder)
    found = drill(open_run(args.folder), settings, progress)
    print(json.dumps(drill_json(found)) if args.json else "\n".join(map(printable, _lines(found))))
    try:
        page = _save(found, digest, args.folder, settings.root)
        print(printable(f"Report: {shown_path(page)}"), file=sys.stderr)
    except RagevalError as error:
        print(printable(f"rageval: The findings are not in the report. {error}"), file=sys.stderr)
    return int(any(finding.failed for finding in found.findings))


def _save(found: Drill, digest: str, folder: Path, root: Path) -> Path:
    with locked(folder):
        if run_digest(folder) != digest:
            raise RagevalError(f"{folder} holds another run by now. Drill it again.")
        write_drill(folder, found, digest)
        return write_reports(folder, *stored_summary(open_run(folder), root))


def _lines(found: Drill) -> Iterator[str]:
    for table in wording.tables(found):
        if table.title:
            yield table.title
        yield from (line.text for line in table_lines(table))
    yield from (f"! {remedy}" for remedy in wording.remedies(found))
    yield from found.notes
    yield wording.verdict(found)
