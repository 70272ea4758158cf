"""The pytest plugin. Until a test asks for `rageval`, it imports nothing heavy and does nothing."""

from __future__ import annotations

import inspect
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rageval.plugin import options

if TYPE_CHECKING:
    from pytest_rageval.plugin.executor import Executor
    from pytest_rageval.plugin.fixture import Rageval

_EXECUTOR = pytest.StashKey["Executor"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "rageval(suite, pipeline=None, checks={}): parametrize `case` with a suite's cases; the "
        "suite is a built-in name or MODULE:CLASS.",
    )
    if options.given(config):
        options.settings_of(config)
    if not hasattr(config, "workerinput") and config.getoption("tx", None):
        from pytest_rageval.plugin.distribution import Distribution

        config.pluginmanager.register(Distribution(config), "rageval-distribution")


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> None:
    # Whether there are evals is not known yet, so the scheduler limits the workers later.
    config.stash[options.AUTO_WORKERS] = True


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(
    collector: pytest.Module | pytest.Class, name: str, obj: object
) -> Generator[None, Any, Any]:
    if inspect.isfunction(obj) and collector.istestfunction(obj, name):
        marks = [*getattr(obj, "pytestmark", ()), *collector.iter_markers()]
        pipeline = next((m.kwargs.get("pipeline") for m in marks if m.name == "rageval"), None)
        # pytest runs a test for each of a fixture's parameters only if the test asks for it.
        if isinstance(pipeline, str) and ":" not in pipeline:
            pytest.mark.usefixtures(pipeline)(obj)
    made = yield
    if isinstance(made, list) and made and "rageval" in getattr(made[0], "fixturenames", ()):
        _executor(collector.config).selection.note_collected(made)
    return made


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "rageval" in metafunc.fixturenames:
        _executor(metafunc.config).selection.parametrize_models(metafunc)
    if marker := metafunc.definition.get_closest_marker("rageval"):
        _executor(metafunc.config).selection.parametrize(metafunc, marker)


def pytest_collection(session: pytest.Session) -> None:
    # A gate must fail, not vanish, when no eval is collected.
    config = session.config
    if options.demands_a_run(config) or (
        options.is_gated(config) and not options.evals_elsewhere(config)
    ):
        _executor(config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    stash, path = collector.config.stash, collector.path
    if report.failed:
        stash.setdefault(options.UNCOLLECTED, []).append(report.nodeid or path.name)
    elif report.skipped:
        files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
        if evals := [file for file in files if b"rageval" in file.read_bytes()]:
            stash.setdefault(options.SKIPPED_FILES, []).extend(evals)
            _executor(collector.config)  # It tells if their gates are in a table that is not read.
    return report


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """Gates of which the run had nothing at all are not left to look as if they had passed."""
    if config.option.collectonly or config.pluginmanager.has_plugin("rageval-reporter"):
        return
    table = options.project_table(config)
    if keys := [f"`{key}`" for key in ("gate", "baseline") if table.get(key)]:
        terminalreporter.write_line(
            f"rageval: gates not run (not_run): no eval was selected for {' and '.join(keys)} in "
            "pyproject.toml.",
            yellow=True,
        )


@pytest.fixture
def rageval(request: pytest.FixtureRequest) -> Rageval:
    """Runs a suite's case, asks the model, or records a score of the test's own."""
    return _executor(request.config).fixture_for(request)


def _executor(config: pytest.Config) -> Executor:
    if _EXECUTOR not in config.stash:
        from pytest_rageval.plugin.executor import Executor

        config.stash[_EXECUTOR] = Executor(config)
        config.pluginmanager.register(config.stash[_EXECUTOR], "rageval-executor")
    return config.stash[_EXECUTOR]
