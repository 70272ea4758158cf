"""Where labels are kept: all of them in the project, and a run's own sample in its folder."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.runs.folder import LABELS, write_atomically

PROJECT_FILE = "rageval-labels.json"
_FORMAT = 1

Labels = dict[str, bool]
"""By a label item's key."""


class _Stored(msgspec.Struct):
    format: int
    labels: Labels
    sample_sizes: dict[str, int] = msgspec.field(default_factory=dict)


def project_labels(root: Path) -> Labels:
    return _read(root / PROJECT_FILE).labels


def run_labels(folder: Path) -> tuple[Labels, dict[str, int]]:
    """The labels of the run's samples, and how many were drawn for each SUITE.ASPECT."""
    stored = _read(folder / LABELS)
    return stored.labels, stored.sample_sizes


def save_project_labels(root: Path, labels: Labels) -> None:
    """Keeps those that someone has added since the file was read."""
    _write(root / PROJECT_FILE, {"labels": project_labels(root) | labels})


def save_run_labels(folder: Path, labels: Labels, sample_sizes: Mapping[str, int]) -> None:
    _write(folder / LABELS, {"labels": labels, "sample_sizes": sample_sizes})


def _write(path: Path, content: Mapping[str, object]) -> None:
    text = json.dumps({"format": _FORMAT, **content}, indent=1, sort_keys=True)
    write_atomically(path, text + "\n")


def _read(path: Path) -> _Stored:
    if not path.exists():
        return _Stored(_FORMAT, {})
    try:
        stored = msgspec.convert(json.loads(path.read_bytes()), _Stored)
    except (OSError, ValueError) as error:
        raise RagevalError(f"Cannot read {path} ({error}). Restore it, or move it away.") from None
    if stored.format > _FORMAT:
        raise RagevalError(f"{path} has format {stored.format}. Upgrade pytest-rageval.")
    return stored
