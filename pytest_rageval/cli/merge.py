"""Join the shards of a run and apply its gates; exits with 1 when one fails."""

import argparse
from dataclasses import replace
from pathlib import Path

from pytest_rageval.cli.finish import finish_run
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.runs.folder import read_records
from pytest_rageval.runs.merge import failed_shards, merged_manifest, open_shards


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="SHARD", help="every shard's run folder"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the joined run's folder (default: a new one under .rageval/runs/)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace, settings: Settings) -> int:
    shards = open_shards(args.folders)
    settings = replace(settings, out=args.out or settings.out)
    if settings.out and settings.out.resolve() in {path.resolve() for path in args.folders}:
        raise RagevalError(f"{settings.out} is one of the shards. Choose another with --out.")
    records = (record for shard in shards if shard.folder for record in read_records(shard.folder))
    manifest, problems = merged_manifest(shards), failed_shards(shards)
    return finish_run(manifest, records, settings, problems=problems, as_json=args.json)
