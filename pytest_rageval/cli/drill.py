"""Show which faults a run's gates catch; exits with 1 when one is never caught."""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from time import monotonic

from pytest_rageval.core.findings import Table
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import counted, printable
from pytest_rageval.drill.trials import Drill, Finding, drill
from pytest_rageval.reports.terminal import table_lines
from pytest_rageval.runs.folder import open_run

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

    settings = replace(settings, judge=args.judge or settings.judge)
    found = drill(open_run(args.folder), settings, progress)
    failed = any(finding.failed for finding in found.findings)
    if args.json:
        findings = [_json(finding) for finding in found.findings]
        print(json.dumps({"format": 1, "failed": failed, **asdict(found), "findings": findings}))
    else:
        print("\n".join(map(printable, _lines(found))))
    return int(failed)


def _json(finding: Finding) -> dict[str, object]:
    share = finding.red_at and finding.red_at / finding.units
    return {**asdict(finding), "share": share, "failed": finding.failed}


def _lines(found: Drill) -> Iterator[str]:
    for suite, units in dict.fromkeys((each.suite, each.units) for each in found.findings):
        yield f"{suite}: {counted(units, 'question')}, {counted(len(found.gates), 'gate')}"
        for harmless, header in (
            (False, ["fault", "caught from"]),
            (True, ["harmless", "the run"]),
        ):
            own = [f for f in found.findings if (f.suite, f.harmless) == (suite, harmless)]
            rows = [[each.change, _verdict(each), each.gate or ""] for each in own]
            yield from (line.text for line in table_lines(Table("", [*header, "gate"], rows)))
    failures = [each for each in found.findings if each.failed]
    yield from (f"! {each.change.capitalize()}: {each.remedy}" for each in failures)
    yield from found.notes
    never = sum(not each.harmless for each in failures)
    if failures:
        alarms = counted(len(failures) - never, "false alarm")
        yield f"drill FAILED: {counted(never, 'fault')} never caught, {alarms}."
    else:
        yield "drill passed: from the share shown, each fault turns the run red four times in five."


def _verdict(finding: Finding) -> str:
    if not finding.applies_to:
        return "does not apply"
    if finding.harmless:
        return "RED" if finding.red_at else "stays green"
    if not finding.red_at:
        return "never"
    return f"{100 * finding.red_at / finding.units:.3g}% ({finding.red_at:,})"
