"""Keeps the items of a large source, whose preparation is slow."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pytest_rageval.core.paths import cache_folder
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.conflict.items import ConflictItem, Passage

Prepared = tuple[list[ConflictItem], list[tuple[str, str]], list[str]]
"""Items, dropped rows and notes."""

LARGE_BYTES = 2**19


@contextmanager
def locked(settings: Settings, name: str) -> Iterator[Path]:
    """A file of the cache, for this process alone. A cache that cannot be used only costs time."""
    from filelock import FileLock

    target = cache_folder(settings) / "conflict" / f"{name}.json"
    with ExitStack() as held:
        with suppress(OSError):
            target.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(f"{target}.lock"))
        yield target


def judge_key(settings: Settings) -> list[str | None]:
    project = str(settings.root.resolve())  # Another may have a judge of the same name.
    return [project, settings.judge, settings.judge_endpoint_model, settings.judge_version]


def prepared_once(
    files: Sequence[Path], settings: Settings, limit: int | None, prepare: Callable[[], Prepared]
) -> Prepared:
    if settings.no_cache or sum(file.stat().st_size for file in files) < LARGE_BYTES:
        return prepare()
    # Dropped rows are named by the path as it was given.
    sources = [(str(f), str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in files]
    reading = settings.encoding, settings.suite_options.get("conflict", {}).get("columns")
    judged = settings.judge and [*judge_key(settings), limit]
    key = digest(sources, settings.seed, reading, settings.entailment, judged, _code())
    with locked(settings, key) as target:
        with suppress(OSError, ValueError, TypeError, KeyError):
            rows, dropped, notes = json.loads(target.read_bytes())
            return [_item(row) for row in rows], [(where, why) for where, why in dropped], notes
        items, dropped, notes = prepare()
        with suppress(OSError):
            target.write_text(json.dumps([[asdict(item) for item in items], dropped, notes]))
        return items, dropped, notes


def _code() -> list[str]:
    """All that decides what an item becomes, so that no version has to be kept by hand."""
    package = Path(__file__).parents[3]
    patterns = ["suites/conflict/**/*.py", "suites/conflict/**/*.txt", "files/*.py", "scoring/*.*"]
    patterns.append("models/entailment/*.py")
    files = sorted(file for pattern in patterns for file in package.glob(pattern))
    return [file.read_text(encoding="utf-8") for file in files]


def _item(row: dict[str, Any]) -> ConflictItem:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    passage = Passage(**{key: frozen(value) for key, value in row.pop("passage").items()})
    return ConflictItem(passage=passage, **{key: frozen(value) for key, value in row.items()})
