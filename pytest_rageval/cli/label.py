"""`rageval label`: a person checks a random sample of a run's verdicts."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from pytest_rageval.cli.report import stored_summary
from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import counted, printable
from pytest_rageval.reports.case_text import quoted
from pytest_rageval.reports.files import write_reports
from pytest_rageval.reports.terminal import summary_text, terminal_width
from pytest_rageval.runs.folder import locked, open_run
from pytest_rageval.runs.labels import sheets, store
from pytest_rageval.runs.labels.sample import ASPECTS, LEAST_LABELS, LabelItem, label_items


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="RUN", help="a run folder")
    add("--limit", type=int, metavar="N", help=f"the sample's size (default: {LEAST_LABELS})")
    add("--only", action="append", metavar="VERDICT", help=f"{', '.join(ASPECTS)} or checks.NAME")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--export", type=Path, metavar="FILE", help="write the sample as a CSV")
    where.add_argument("--from", type=Path, metavar="FILE", dest="sheet", help="read labels")


def run(args: argparse.Namespace, settings: Settings) -> int:
    if args.limit is not None and args.limit < LEAST_LABELS:
        raise RagevalError(f"--limit is {args.limit}: a correction needs {LEAST_LABELS} or more.")
    open_run(args.folder)  # Only a run's folder gets a lock.
    with locked(args.folder):
        return _label(args, settings)


def _label(args: argparse.Namespace, settings: Settings) -> int:
    stored = open_run(args.folder)
    every = label_items(stored)
    own, sizes = store.run_labels(args.folder)
    labels = own | store.project_labels(settings.root)
    known = list(dict.fromkeys([*ASPECTS, *(name.partition(".")[2] for name in every)]))
    if unknown := [aspect for aspect in args.only or () if aspect not in known]:
        raise RagevalError(f"--only cannot label '{unknown[0]}'. {suggestion(unknown[0], known)}")
    aspects = args.only or [aspect for aspect in known if args.sheet or aspect != "abstained"]
    if not (names := [name for name in every if name.partition(".")[2] in aspects]):
        raise RagevalError(
            f"{args.folder} has no verdict on whether answers are {' or '.join(aspects)}. Label "
            "a run of logs, pipeline or grounding on questions."
        )
    if args.sheet:
        given, strays = sheets.read_sheet(args.sheet, every, settings.encoding)
        if strays:
            print(printable(f"! {sheets.left_out(strays)}"))
        labels |= given
        store.save_project_labels(settings.root, labels)
    for name in names:
        whole = all(one.key in labels for one in every[name])
        size = len(every[name]) if whole else args.limit or sizes.get(name, LEAST_LABELS)
        sizes[name] = min(size, len(every[name]))
    sample = {one.key: one for name in names for one in every[name][: sizes[name]]}
    todo = [one for key, one in sample.items() if key not in labels]
    try:
        if args.export:
            sheets.write_sheet(args.export, todo)
            print(printable(f"Wrote {counted(len(todo), 'row')} to {args.export}."))
            print("Fill in `label` with yes or no, and give the file to --from.")
            return 0
        if not args.sheet:
            _ask(todo, labels, settings.root)
    finally:
        drawn = {one.key for name, size in sizes.items() for one in every.get(name, [])[:size]}
        store.save_run_labels(args.folder, {k: labels[k] for k in drawn & labels.keys()}, sizes)
    summary, baseline = stored_summary(stored, settings.root)
    write_reports(args.folder, summary, baseline)
    print(summary_text(summary))
    print(printable(f"Labels are kept in {settings.root / store.PROJECT_FILE}."))
    return 0


def _ask(todo: Sequence[LabelItem], labels: store.Labels, root: Path) -> None:
    """There is no key to skip a case: a sample without its hard cases is not random."""
    width, at = terminal_width(), 0
    while at < len(todo):
        print(f"\n{f' {at + 1} of {len(todo)} ':-^{width}}")
        for title, text in todo[at].shown.items():
            print(*quoted(title, text, width), sep="\n")
        print(f"{todo[at].check} [y]es, [n]o, [b]ack, [q]uit", flush=True)
        if (key := _key()) == "q":
            return
        if key == "b":
            at = max(0, at - 1)
            continue
        labels[todo[at].key] = key == "y"
        store.save_project_labels(root, labels)
        at += 1


def _key() -> str:
    while True:
        try:
            key = (click.getchar() if sys.stdin.isatty() else sys.stdin.read(1)).lower()
        except EOFError:
            return "q"
        if key in ("y", "n", "b", "q", ""):
            return key or "q"
