"""Score a stored run again and apply its gates; exits with 1 when one fails."""

import argparse
from dataclasses import replace
from pathlib import Path

from pytest_rageval.cli.finish import finish_run
from pytest_rageval.core.config import settings_json
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.runs.folder import open_run
from pytest_rageval.runs.rescoring import Rescoring
from pytest_rageval.suites import registry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="RUN", help="a run folder")
    add("--out", type=Path, metavar="DIR", help="default: a new folder under .rageval/runs/")
    add("--judge", metavar="SPEC", help="the judge: any model spec, or `default`")
    add("--suite", action="append", default=[], metavar="MODULE:CLASS", help="a suite of your own")
    add("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace, settings: Settings) -> int:
    stored = open_run(args.folder)
    if args.out and args.out.resolve() == args.folder.resolve():
        raise RagevalError(f"{args.out} is the run itself. Choose another folder with --out.")
    settings = replace(settings, judge=args.judge or settings.judge, out=args.out)
    own = {registry.find(spec, settings.root).name: spec for spec in args.suite}
    again = Rescoring(stored, settings, own)
    notes = list(again.notes)
    if stored.manifest.judge and not settings.judge:
        judge = stored.manifest.settings.get("judge")
        notes.append(f"The run had a judge, and now has none. To keep it, add --judge {judge}.")
    keys = {
        key: value
        for key, value in settings_json(settings).items()
        if key.startswith(("judge", "entailment"))
    }
    arguments = list(stored.manifest.arguments)
    if keys["judge"] != stored.manifest.settings.get("judge"):
        arguments.append(f"--rageval-set=judge={keys['judge'] or ''}")
    keys = {**stored.manifest.settings, **keys}
    manifest = replace(again.manifest, settings=keys, arguments=arguments, notes=notes)
    return finish_run(manifest, again.records(), settings, own, as_json=args.json)
