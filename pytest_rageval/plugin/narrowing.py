"""What the command line left out on purpose. Only that excuses a gate that did not run."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

import pytest

# pytest's own, then those of pytest-split and pytest-testmon.
_DESELECTING = ("keyword", "markexpr", "deselect", "lf", "stepwise", "splits", "testmon")


def deselects(config: pytest.Config) -> bool:
    """Whether it picks among the tests of a file."""
    picked = any(config.getoption(name, None) for name in _DESELECTING)
    return picked or any("::" in arg for arg in config.args)


def files_left_out(config: pytest.Config, root: Path) -> list[str]:
    """Names of the project's test files that may hold evals, and that its paths do not reach."""

    def absolute(words: Iterable[str] | None) -> list[Path]:
        here = config.invocation_params.dir
        return [(here / word.partition("::")[0]).resolve() for word in words or ()]

    given, ignored = absolute(config.args), absolute(config.getoption("ignore"))
    globs = absolute(config.getoption("ignore_glob"))
    barred = config.getini("norecursedirs")

    def reached(file: Path) -> bool:
        places = [file, *file.parents]
        start = next((n for n, place in enumerate(places) if place in given), None)
        if start is None or config.getoption("lf", None):
            return False
        return not any(
            place in ignored
            or any(fnmatch(str(place), str(glob)) for glob in globs)
            or (place != file and any(map(place.match, barred)))
            for place in places[:start]
        )

    files = _test_files(root.resolve(), config.getini("python_files"))
    return sorted({f.name for f in files if not reached(f) and b"rageval" in f.read_bytes()})


def _test_files(root: Path, patterns: list[str]) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if not _is_foreign(Path(folder, name))]
        files = (Path(folder, name) for name in names if name.endswith(".py"))
        yield from (f for f in files if any(map(f.match, patterns)) and os.access(f, os.R_OK))


def _is_foreign(folder: Path) -> bool:
    """Hidden, or installed packages."""
    packages = folder.name in ("node_modules", "site-packages")
    return packages or folder.name.startswith(".")
