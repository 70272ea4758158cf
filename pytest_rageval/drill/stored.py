"""A drill's findings, kept in the run's folder for as long as its records stay the same."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from pytest_rageval.drill.trials import Drill
from pytest_rageval.runs.folder import DRILL, MANIFEST, RECORDS, refuse_foreign, write_atomically

_FORMAT = 1


def drill_json(found: Drill) -> dict[str, Any]:
    findings = [
        {**asdict(each), "share": each.red_at and each.red_at / each.units, "failed": each.failed}
        for each in found.findings
    ]
    failed = any(each.failed for each in found.findings)
    return {"format": _FORMAT, "failed": failed, **asdict(found), "findings": findings}


def run_digest(folder: Path) -> str:
    found = hashlib.sha256()
    for path in filter(Path.is_file, (folder / MANIFEST, folder / RECORDS)):
        with path.open("rb") as file:
            for line in file:
                found.update(line)
    return found.hexdigest()


def write_drill(folder: Path, found: Drill, digest: str) -> None:
    """The folder must be locked. `digest` is `run_digest` from before the drill."""
    refuse_foreign(folder / DRILL, '"failed": ', "a drill's findings")
    write_atomically(folder / DRILL, json.dumps({**drill_json(found), "run": digest}) + "\n")


def read_drill(folder: Path) -> Drill | None:
    """None when there is none that can be read, or it was made on other records."""
    try:
        stored = json.loads((folder / DRILL).read_bytes())
        holds = stored["format"] == _FORMAT and stored["run"] == run_digest(folder)
        return msgspec.convert(stored, Drill) if holds else None
    except (OSError, KeyError, TypeError, ValueError):
        return None
