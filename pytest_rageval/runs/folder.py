"""Writes and opens a run folder."""

import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import FORMAT, Manifest, manifest_from_json, manifest_to_json
from pytest_rageval.core.records import Record
from pytest_rageval.core.text import some_of
from pytest_rageval.runs.serial import record_from_json, record_line

MANIFEST = "manifest.json"
RECORDS = "records.jsonl"
GATES = "gates.json"
LABELS = "labels.json"
DRILL = "drill.json"
REPORTS = ("summary.json", "summary.md", "report.html")
_RUN_FILES = (MANIFEST, RECORDS, GATES, LABELS, *REPORTS, DRILL)
_LOCK = ".rageval.lock"
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, RecursionError)


class FolderInUseError(RagevalError):
    pass


@dataclass(frozen=True)
class Run:
    manifest: Manifest
    records: Sequence[Record]
    """Without their exchanges, which `read_records` streams."""
    folder: Path | None = None


def open_run(folder: Path) -> Run:
    path = folder / MANIFEST
    try:
        data = json.loads(path.read_bytes())
        if data["format"] not in range(1, FORMAT + 1):
            raise RagevalError(
                f"{path} has format {data['format']!r}, and this release reads up to {FORMAT}. "
                "Upgrade pytest-rageval."
            )
        manifest = manifest_from_json(data)
    except OSError as error:
        if inner := candidate_folders(folder):
            raise RagevalError(
                f"{folder} holds several runs. Name one: {some_of(list(map(str, inner)), 8)}."
            ) from None
        raise RagevalError(
            f"{folder} is not a run folder: cannot read its {MANIFEST} ({error.strerror}). "
            "Name a folder under .rageval/runs/, or one written by --rageval-out."
        ) from None
    except _MALFORMED as error:
        raise RagevalError(f"{path} is damaged ({error!r}). Restore it, or run again.") from None
    return Run(manifest, list(read_records(folder, exchanges=False)), folder)


def read_records(
    folder: Path, *, exchanges: bool = True, suite: str | None = None
) -> Iterator[Record]:
    path = folder / RECORDS
    if not path.is_file():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    record = record_from_json(json.loads(line), exchanges=exchanges)
                    if suite in (None, record.suite):
                        yield record
            except _MALFORMED as error:
                # A kill can cut the last line short; its case then counts as missing.
                if line.endswith(b"\n"):
                    raise RagevalError(
                        f"{path}, line {number} is damaged ({error}). Restore it, or run again."
                    ) from None


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
        draft.replace(path)
    except OSError as error:
        if draft.is_file():
            draft.unlink()
        raise _cannot_write(path, error) from None


def refuse_foreign(path: Path, mark: str, what: str) -> None:
    """Lets a file be written over only if it is empty, or has our `mark` near its start."""
    try:
        with path.open("rb") as file:
            start = file.read(2000)
    except FileNotFoundError:
        return
    except OSError as error:
        raise _cannot_write(path, error) from None
    if start.strip() and mark.encode() not in start:
        raise RagevalError(f"{path} exists, and is not {what}. Name another file, or delete it.")


def new_run_folder(root: Path) -> Path:
    """A fresh folder under `.rageval/runs/`, which git is told to ignore."""
    runs = root / ".rageval" / "runs"
    try:
        runs.mkdir(parents=True, exist_ok=True)
        if not (runs / ".gitignore").exists():
            (runs / ".gitignore").write_text("*\n")
        return _stamped_folder(runs, "")
    except OSError as error:
        raise _cannot_write(runs, error) from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other writers out. The system frees the lock when its process ends, even by a kill."""
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise FolderInUseError(
            f"Another run is writing to {folder}. Wait for it to end, or choose another folder."
        ) from None
    except OSError as error:
        raise _cannot_write(folder, error) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Locks the folder for a new run, and moves any earlier run in it aside."""
    if (found := _run_files(folder)) and not _is_ours(found[0]):
        raise RagevalError(
            f"{found[0]} is not part of a run, and a run writes a file of that name. "
            "Choose another folder."
        )
    with locked(folder):
        try:
            if earlier := _run_files(folder):
                aside = _stamped_folder(folder, "replaced-")
                # The file that marks the others as ours goes last, in case of a kill.
                for path in reversed(earlier):
                    path.rename(aside / path.name)
        except OSError as error:
            raise _cannot_write(folder, error) from None
        yield


def _run_files(folder: Path) -> list[Path]:
    return [folder / name for name in _RUN_FILES if os.path.lexists(folder / name)]


def _is_ours(path: Path) -> bool:
    """Whether it is a run's manifest, or the summary of a comparison of candidates."""
    try:
        keys = json.loads(path.read_bytes()).keys()
    except (OSError, *_MALFORMED):
        return False
    return bool(keys >= {"format", "started", "suites"} or keys >= {"format", "worse_than"})


def folder_name(candidate: str) -> str:
    return re.sub(r"[^\w-]+", "_", candidate).casefold()[:80]


def candidate_names(folder: Path) -> list[str]:
    """Those of the folder's finished comparison, in their order; none for any other folder."""
    try:
        return list(json.loads((folder / REPORTS[0]).read_bytes())["candidates"])
    except (OSError, *_MALFORMED):
        return []


def candidate_folders(folder: Path) -> list[Path]:
    """The runs inside a folder that holds a comparison of candidates."""
    inner = [] if (folder / MANIFEST).exists() else sorted(folder.glob(f"*/{MANIFEST}"))
    return [path.parent for path in inner if not path.parent.name.startswith("replaced-")]


class RunWriter:
    """Writes the manifest at once, and each record as it arrives, into a `claimed` folder."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.write_manifest(manifest)
            self._file = (folder / RECORDS).open("wb", buffering=0)
        except OSError as error:
            raise _cannot_write(folder, error) from None

    def write_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.folder / MANIFEST, json.dumps(manifest_to_json(manifest)) + "\n")

    def append(self, line: str) -> None:
        """Takes `serial.record_line(record)`."""
        unwritten = memoryview(line.encode() + b"\n")
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            raise _cannot_write(self.folder / RECORDS, error) from None

    def close(self) -> None:
        self._file.close()


def write_run(folder: Path, manifest: Manifest, records: Iterable[Record]) -> Run:
    writer = RunWriter(folder, replace(manifest, state="running"))
    try:
        for record in records:
            writer.append(record_line(record))
    finally:
        writer.close()
    writer.write_manifest(manifest)
    return open_run(folder)


def _stamped_folder(parent: Path, prefix: str) -> Path:
    name = f"{prefix}{datetime.now():%Y%m%d-%H%M%S}"
    try:
        (parent / name).mkdir()
    except FileExistsError:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))
    return parent / name


def _cannot_write(path: Path, error: OSError) -> RagevalError:
    return RagevalError(
        f"Cannot write {path}: {error.strerror}. Free some space, or choose another folder."
    )
