"""The command-line options, and the settings that they give."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rageval.plugin.narrowing import files_left_out

if TYPE_CHECKING:
    from pytest_rageval.core.settings import Settings

AUTO_WORKERS = pytest.StashKey[bool]()
SKIPPED_FILES = pytest.StashKey[list[Path]]()
"""Files of evals that skipped themselves, as by `importorskip`."""
UNCOLLECTED = pytest.StashKey[list[str]]()
_ELSEWHERE = pytest.StashKey[list[str]]()
_SETTINGS = pytest.StashKey["Settings"]()

# Key: (what follows the flag, or None for a switch; help)
_OPTIONS: dict[str, tuple[str | None, str]] = {
    "model": (
        "SPEC",
        "a .gguf path, hf:OWNER/REPO[:QUANT], ollama:NAME, an http(s) endpoint or "
        "python:MODULE:FUNCTION (default: a small starter model)",
    ),
    "candidate": ("NAME=SPEC", "a model to compare with the other candidates; repeatable"),
    "judge": ("SPEC", "a model that grades answers: any model spec, or `default` (default: none)"),
    "data": ("SUITE=SOURCE", "a file, a folder or a public set's name; repeatable"),
    "limit": (
        "N",
        "units per suite, or 'all'; a larger N contains a smaller. A baseline's units always run",
    ),
    "lengths": ("1k,4k", "context lengths, in the model's tokens; 1k is 1,024, and the most is 1M"),
    "seed": ("N", "seeds samples, replies, generated items and intervals (default: 0)"),
    "no_cache": (None, "neither read nor write cached replies"),
    "resume": (None, "keep the answers of the last unfinished run of these evals"),
    "vram": ("6GB", "GPU memory to plan for (default: 6GB; on a Mac, what Metal offers)"),
    "gpu_layers": ("N", "layers on the GPU, in place of the planned number"),
    "slots": ("N", "sequences decoded together, or requests at once to an endpoint (there 4)"),
    "exact": (None, "one sequence at a time in fixed chunks: equal replies on any model"),
    "out": ("DIR", "the run folder (default: a new one under .rageval/runs/)"),
    "label": ("TEXT", "names the run in `rageval history` and `rageval compare`"),
    "case": ("ID", "run one case, by the id that `rageval show` gives"),
    "gate": (
        "'METRIC>=0.8'",
        "fail unless a metric meets a threshold (>= or <=); repeatable, and added to the file's",
    ),
    "baseline": ("PATH", "fail on a regression against this run folder or baseline file"),
    "tolerance": ("0.02", "the drop that the regression gate accepts (default: 0.02)"),
    "stop_early": (None, "end the run as soon as a regression is confirmed"),
    "shard": ("I/N", "run the Ith of N shares of the units; `rageval merge` joins them"),
    "fail_misses": (None, "report a wrong answer as a failed test"),
    "set": ("KEY=VALUE", "override any key of [tool.rageval]; repeatable"),
}


def _flag(key: str) -> str:
    return f"--rageval-{key.replace('_', '-')}"


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("rageval", "evals of retrieval-augmented generation")
    for key, (metavar, text) in _OPTIONS.items():
        if metavar is None:
            group.addoption(_flag(key), action="append_const", const=True, help=text)
        else:
            group.addoption(_flag(key), action="append", metavar=metavar, help=text)


def given(config: pytest.Config) -> bool:
    return any(config.getoption(_flag(key)) for key in _OPTIONS)


def demands_a_run(config: pytest.Config) -> bool:
    """Whether there must be verdicts even if no eval is selected."""
    if given(config):
        settings = settings_of(config)
        return bool(settings.gated or settings.require_gates or settings.shard)
    return bool(project_table(config).get("require_gates"))


def is_gated(config: pytest.Config) -> bool:
    if given(config):
        return settings_of(config).gated
    table = project_table(config)
    return bool(table.get("gate") or table.get("baseline"))


def evals_elsewhere(config: pytest.Config) -> list[str]:
    if _ELSEWHERE not in config.stash:
        from pytest_rageval.core.project import find_table

        file, _ = find_table(_folders(config))
        config.stash[_ELSEWHERE] = files_left_out(config, file.parent if file else _root(config))
    return config.stash[_ELSEWHERE]


def project_table(config: pytest.Config) -> Mapping[str, Any]:
    """The settings as the file has them, unchecked, for a run that may have no evals at all."""
    files = (folder / "pyproject.toml" for folder in _folders(config))
    if not any(os.access(file, os.R_OK) and b"rageval" in file.read_bytes() for file in files):
        return {}
    from pytest_rageval.core.errors import RagevalError
    from pytest_rageval.core.project import find_table

    try:
        _, table = find_table(_folders(config))
    except RagevalError:
        return {}
    return {key.replace("-", "_"): value for key, value in table.items()}


def settings_of(config: pytest.Config) -> Settings:
    if _SETTINGS not in config.stash:
        with usage_errors():
            config.stash[_SETTINGS] = read_settings(config)
    return config.stash[_SETTINGS]


def read_settings(config: pytest.Config) -> Settings:
    from pytest_rageval.core.config import load_settings, parse_override

    overrides = [
        parse_override(value, _flag(key)) if key == "set" else (key, value, _flag(key))
        for key in _OPTIONS
        for value in config.getoption(_flag(key)) or ()
    ]
    return load_settings(_folders(config), overrides, _root(config))


def _root(config: pytest.Config) -> Path:
    # A path after one of our flags can pull pytest's rootdir out of the project.
    return config.rootpath if config.inipath else config.invocation_params.dir


def _folders(config: pytest.Config) -> list[Path]:
    """Where the settings may be: first around the tests that were asked for."""
    root, here = _root(config), config.invocation_params.dir
    paths = [Path(os.path.abspath(here / arg.partition("::")[0])) for arg in config.args] or [here]
    around = [paths[0], *paths[0].parents]
    shared = [folder for folder in around if all(path.is_relative_to(folder) for path in paths)]
    inner = [folder for folder in shared if folder.is_relative_to(root)]
    return list(dict.fromkeys([*inner, root, here, *here.parents, *root.parents]))


@contextmanager
def usage_errors() -> Iterator[None]:
    """Turns our errors into pytest's one-line kind."""
    from pytest_rageval.core.errors import RagevalError

    try:
        yield
    except RagevalError as error:
        raise usage_error(str(error)) from None


def usage_error(message: str) -> pytest.UsageError:
    from pytest_rageval.core.text import printable

    return pytest.UsageError("\n  ".join(map(printable, f"rageval: {message}".split("\n"))))


def rerun_arguments(config: pytest.Config) -> list[str]:
    """The paths, and the flags that shape a case; not those about gates and output."""
    from pytest_rageval.core.settings import GATE_KEYS

    dropped = {*GATE_KEYS, "case", "label", "out", "resume", "shard", "stop_early"}
    words = list(config.args) if config.args_source == config.ArgsSource.ARGS else []
    for key in _OPTIONS:
        for value in config.getoption(_flag(key)) or ():
            named = value.partition("=")[0].strip().replace("-", "_") if key == "set" else key
            if named not in dropped:
                words.append(_flag(key) if value is True else f"{_flag(key)}={value}")
    return words
