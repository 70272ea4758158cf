"""`rageval show`: one case whole, and the command that runs it again."""

import argparse
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.records import Record, by_call, call_of
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable
from pytest_rageval.gates.stored import read_gate_report
from pytest_rageval.reports.case_text import case_lines
from pytest_rageval.reports.terminal import terminal_width
from pytest_rageval.reports.wording import number
from pytest_rageval.runs.folder import open_run, read_records

_MOST_LISTED = 12
# One case settles no gate, and is in one shard only.
_ALONE = ("gate=", "baseline=", "require_gates=", "stop_early=", "shard=", "out=")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="a run folder")
    parser.add_argument("case", metavar="CASE", help="a case's id, or words of its id or question")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace, settings: Settings) -> int:
    stored = open_run(args.folder)
    named = _named(stored.records, args.case, args.folder)
    call, case = call_of(named), named.case
    records = by_call(r for r in read_records(args.folder) if call_of(r) == call)[call]
    # Only what the project's settings would switch on needs switching off.
    off = [text for text in _ALONE if getattr(settings, text[:-1], None)]
    words = [*stored.manifest.arguments, *(f"--rageval-set={text}" for text in off)]
    command = shlex.join(["pytest", *words, f"--rageval-case={case}"])
    if args.json:
        print(json.dumps({**vars(next(r for r in records if r.case == case)), "command": command}))
        return 0
    print(*case_lines(records, terminal_width()), sep="\n")
    before = gates.before if (gates := read_gate_report(args.folder)) else {}
    results = (before[record.case] for record in records if record.case in before)
    if then := [f"{outcome or 'no answer'}, score {number(score)}" for outcome, score in results]:
        print(printable(f"in the baseline: {'; '.join(then)}"))
    older = "" if "case" in stored.manifest.settings else ", add the run's own flags to this"
    print(f"\nTo run it again{older}:\n  {printable(command)}")
    return 0


def _named(records: Sequence[Record], wanted: str, folder: Path) -> Record:
    words = wanted.casefold().split()
    found = (
        [r for r in records if wanted == r.case]
        or [r for r in records if wanted == r.unit]
        or [r for r in records if all(w in f"{r.case} {r.question}".casefold() for w in words)]
    )
    calls = [call[-1] for call in by_call(found or records).values()]
    if found and len(calls) == 1:
        return calls[0]
    listed = "".join(f"\n{r.case}  {r.question[:80]}" for r in calls[:_MOST_LISTED])
    if found:
        raise RagevalError(f"'{wanted}' fits {len(calls):,} cases. Name one:{listed}")
    raise RagevalError(
        f"{folder} has no case '{wanted}'. Give an id or a question's words:{listed}"
    )
