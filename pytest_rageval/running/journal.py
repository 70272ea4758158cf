"""A run's answers, written down as they come, so that `--rageval-resume` can keep them."""

import json
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply
from pytest_rageval.core.manifest import Manifest, identity
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import REPLY_KEYS, Settings
from pytest_rageval.core.text import counted
from pytest_rageval.models.cache import ReplyCache, reply_to_store, stored_reply
from pytest_rageval.running.revision import edits


def forget_answers(root: Path, manifest: Manifest) -> None:
    shutil.rmtree(_folder(root, manifest), ignore_errors=True)


class Journal(ReplyCache):
    """Each process has a file, named after its run: what the run is of, then a line per answer.

    It gives out only an earlier run's answers, and writes none until it is started.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, enabled=False)
        self._settings = settings
        self._kept: dict[str, Reply] = {}
        self._lock = Lock()
        self._header = ""

    def start(self, manifest: Manifest, run: str) -> list[str]:
        """Gives notes on what it resumes. All processes of a run give the same `run`."""
        folder, facts = _folder(self._settings.root, manifest), self._facts(manifest)
        notes = []
        if self._settings.resume:
            run = self._resume(folder, facts) or run
            notes = ["There was no unfinished run of these evals to resume."]
        if self._kept:
            notes = [f"It resumed a run, and kept {counted(len(self._kept), 'answer')}."]
            if not manifest.revision:
                notes.append("Outside a git repository, nothing shows that the code is the same.")
        self._file = folder / f"{run}-{uuid.uuid4().hex}.jsonl"
        self._header, self.enabled = json.dumps(facts) + "\n", True
        return notes

    def get(self, key: str) -> Reply | None:
        return self._kept.get(key)

    def put(self, key: str, reply: Reply) -> None:
        if not self.enabled or reply.cached or (stored := reply_to_store(reply)) is None:
            return
        # The run itself does not need it, so a folder that cannot be written is no fault.
        with self._lock, suppress(OSError):
            if self._header:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.with_name(".gitignore").write_text("*\n")
                for other in self._file.parent.glob("*.jsonl"):
                    if _run_of(other) != _run_of(self._file):
                        other.unlink(missing_ok=True)
            with self._file.open("a", encoding="ascii") as file:
                file.write(f"{self._header}{json.dumps([key, stored])}\n")
            self._header = ""

    def _facts(self, manifest: Manifest) -> dict[str, str]:
        settings, suites = self._settings, manifest.suites
        facts = {
            "the commit": manifest.revision.get("commit"),
            "the uncommitted code": manifest.revision.get("edited") and edits(settings.root),
            "the seed": manifest.seed,
            "the data or the limit": [info.data_hash for info in suites],
            "a prompt": [info.prompt_hash for info in suites],
            "the model": identity(manifest.model),
            **{f"the setting {key}": getattr(settings, key) for key in REPLY_KEYS},
            "pipeline.version": str(settings.suite_options.get("pipeline", {}).get("version")),
            "the release of pytest-rageval": manifest.version,
        }
        return {name: digest(fact) for name, fact in facts.items()}

    def _resume(self, folder: Path, facts: dict[str, str]) -> str | None:
        """Reads the answers of the last run, and names that run, which this one continues."""
        files = sorted(folder.glob("*.jsonl"), key=lambda file: file.stat().st_mtime_ns)
        if not files:
            return None
        run = _run_of(files[-1])
        for file in folder.glob(f"{run}-*.jsonl"):
            theirs, *answers = _lines(file) or [facts]
            if changed := [name for name in facts if facts[name] != theirs.get(name)]:
                raise RagevalError(
                    f"Cannot resume: {changed[0]} has changed since the unfinished run. Put it "
                    "back, or leave --rageval-resume out to start afresh."
                )
            self._kept |= {key: stored_reply(stored) for key, stored in answers}
        return run


def _folder(root: Path, manifest: Manifest) -> Path:
    """One for each selection, so that another run in the project leaves these answers alone."""
    suites = sorted(info.name for info in manifest.suites if not info.from_tests)
    named = [manifest.settings.get(key) for key in ("label", "case")]
    return root / ".rageval" / "unfinished" / digest(manifest.selection, suites, named)


def _run_of(file: Path) -> str:
    return file.name.partition("-")[0]


def _lines(file: Path) -> list[Any]:
    """Those before the first that a kill cut short."""
    found = []
    with suppress(OSError, ValueError), file.open("rb") as lines:
        for line in lines:
            found.append(json.loads(line))
    return found
