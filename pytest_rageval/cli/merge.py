"""Join the shards of a run and apply its gates; exits with 1 when one fails."""

import argparse
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_rageval.cli.finish import finish_run, print_summaries, written_run
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.records import Record
from pytest_rageval.core.settings import Settings
from pytest_rageval.reports.candidates import compare_candidates
from pytest_rageval.reports.files import append_step_summary
from pytest_rageval.runs.folder import Run, claimed, folder_name, new_run_folder, read_records
from pytest_rageval.runs.merge import failed_shards, merged_manifest, open_candidates, open_shards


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
    settings = replace(settings, out=args.out or settings.out)
    if settings.out and settings.out.resolve() in {path.resolve() for path in args.folders}:
        raise RagevalError(f"{settings.out} is one of the shards. Choose another with --out.")
    if candidates := open_candidates(args.folders):
        return _merge_candidates(candidates, settings, as_json=args.json)
    shards = open_shards(args.folders)
    manifest, problems = merged_manifest(shards), failed_shards(shards)
    return finish_run(manifest, _records(shards), settings, problems=problems, as_json=args.json)


def _merge_candidates(
    candidates: Mapping[str, Sequence[Run]], settings: Settings, *, as_json: bool
) -> int:
    folder = settings.out or new_run_folder(settings.root)
    runs, summaries = {}, {}
    with claimed(folder):
        for name, shards in candidates.items():
            own = replace(settings, out=folder / folder_name(name))
            runs[name], summaries[name] = written_run(
                merged_manifest(shards), _records(shards), own, problems=failed_shards(shards)
            )
        comparison = compare_candidates(folder, runs, summaries)
    shown = [
        *(replace(s, title=f"{name} ({s.title})") for name, s in summaries.items()),
        comparison,
    ]
    if as_json:
        print(
            json.dumps({**json.loads((folder / "summary.json").read_bytes()), "run": str(folder)})
        )
    else:
        print_summaries(shown, folder)
    for summary in shown:
        append_step_summary(summary)
    return int(any(summary.failed for summary in summaries.values()))


def _records(shards: Sequence[Run]) -> Iterator[Record]:
    return (record for shard in shards if shard.folder for record in read_records(shard.folder))
