"""Lets one test answer the cases of the tests after it, where that changes no answer.

A fixture of function scope promises every test a fresh instance, so those that the pipeline is
made of are set up again for each call, from the arguments that pytest gave them.
"""

import dis
import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import pytest

from pytest_rageval.plugin.candidates import candidate_of, function_of
from pytest_rageval.plugin.selection import pipeline_of
from pytest_rageval.running.pipelines import Source, is_fixture
from pytest_rageval.running.runner import Runner
from pytest_rageval.running.sample import Entry

SETUPS = pytest.StashKey[list["Setup"]]()
HAS_TIMEOUT = pytest.StashKey[bool]()
_FAILURES = (Exception, pytest.skip.Exception, pytest.fail.Exception)


@dataclass(frozen=True, eq=False)
class Setup:
    """How a fixture of function scope was set up for the running test."""

    name: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any]

    @property
    def is_users(self) -> bool:
        file = getattr(getattr(inspect.unwrap(self.function), "__code__", None), "co_filename", "")
        return self.name != "rageval" and not re.search(r"(site|dist)-packages", file)

    @property
    def has_teardown(self) -> bool:
        function = self.function
        return inspect.isgeneratorfunction(function) or "addfinalizer" in _names(function)


class Ahead:
    """Knows the selected tests that have a pipeline, batch by batch."""

    def __init__(self) -> None:
        self._groups: dict[object, dict[Entry, pytest.Item]] = {}
        self._group_of: dict[pytest.Item, dict[Entry, pytest.Item]] = {}
        self._failed: set[tuple[str, ...]] = set()

    def add(self, item: pytest.Item, entry: Entry, batch: int) -> None:
        marks = [(m.name, repr(m.args)) for m in item.iter_markers() if m.name != "parametrize"]
        group = self._groups.setdefault((batch, _name(item, entry), *marks), {})
        group[entry], self._group_of[item] = item, group

    @contextmanager
    def source(
        self,
        request: pytest.FixtureRequest,
        entry: Entry,
        runner: Runner,
        rageval_of: Callable[[pytest.Item], object],
    ) -> Iterator[Source]:
        """The running test's pipeline. Further instances are torn down when this ends."""
        item, pipelines = request.node, runner.pipelines
        at_once = pipelines.options.concurrency
        pipeline, name = pipeline_of(item), _name(item, entry)
        fixture = pipeline if is_fixture(pipeline) else None
        own = request.getfixturevalue(fixture) if fixture else pipelines.function(pipeline)
        setups = item.stash.get(SETUPS, [])
        again = _connected(setups, fixture)

        def give_up(why: str) -> None:
            if at_once > 1:
                pipelines.note(f"{function_of(item)} cannot use pipeline.concurrency, as {why}.")

        if why := _obstacle(item, setups, again):
            give_up(why)
        wanted = at_once > 1 or (
            entry.suite.name in runner.judged and _is_bare(item, setups, again)
        )
        if why or not wanted or name in self._failed:
            yield Source(name, lambda _: own)
            return
        group = self._group_of.get(item, {entry: item})
        entries = list(group)
        # A teardown may take shared things with it, so all wait for the last call; and a test's
        # time limit was not meant for many calls in a row.
        one_round = HAS_TIMEOUT in item.stash or any(setup.has_teardown for setup in again)
        room = at_once - 1 if one_round else math.inf

        @contextmanager
        def second_instance() -> Iterator[None]:
            try:
                yield
            except _FAILURES as error:
                self._failed.add(name)
                give_up(
                    f"a second `{fixture}` failed ({error!r}). Widen the scope of what it shares"
                )

        def function(other: Entry) -> Any:
            nonlocal room
            if other is entry:
                return own
            if room <= 0 or name in self._failed:
                return None
            room -= 1
            if not (fixture and again):
                return own
            with second_instance():
                return _set_up(again, {"rageval": rageval_of(group[other])}, teardowns)[fixture]
            return None

        teardowns = ExitStack()
        try:
            yield Source(name, function, entries[entries.index(entry) + 1 :], at_once)
        finally:
            with second_instance():
                teardowns.close()


def _name(item: pytest.Item, entry: Entry) -> tuple[str, ...]:
    pipeline = pipeline_of(item)
    named = [str(getattr(pipeline, key, "")) for key in ("__module__", "__qualname__")]
    called = pipeline if isinstance(pipeline, str) else ":".join(named)
    return str(item.path), function_of(item), called, *candidate_of(item, entry)


def _connected(setups: Sequence[Setup], fixture: str | None) -> list[Setup]:
    """The user's fixtures that the pipeline's is made of, or that take one of those."""
    own = [setup for setup in setups if setup.is_users or setup.name in (fixture, "tmp_path")]
    fresh, names = {setup.name for setup in own}, {fixture}
    for _ in own:
        for setup in own:
            if (linked := {setup.name, *setup.arguments} & fresh) & names:
                names |= linked
    return [setup for setup in own if setup.name in names]


def _obstacle(item: pytest.Function, setups: Sequence[Setup], again: Sequence[Setup]) -> str | None:
    """Why the tests of a batch may not all have the same pipeline."""
    used = _names(item.function)
    if "case" in takewhile(lambda name: name != "run", used):
        return "it uses `case` before rageval.run"
    for setup in setups:
        function = inspect.unwrap(setup.function)
        reads_test = "request" in setup.arguments and {"node", "getfixturevalue"} & {
            *_names(function)
        }
        if "case" in setup.arguments or (setup.is_users and reads_test):
            return f"its fixture `{setup.name}` depends on the test"
        if setup in again:
            if setup.name in used:
                return f"it uses `{setup.name}` itself. Move that into the fixture"
            is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
            if is_async or inspect.ismethod(function):
                return f"its fixture `{setup.name}` is async or a method. Give it a wider scope"
    return None


def _is_bare(item: pytest.Function, setups: Sequence[Setup], again: Sequence[Setup]) -> bool:
    """Whether nothing happens between its calls that setting fixtures up again would not do."""
    plain = {"rageval", *item.callspec.params} - {s.name for s in setups if s.is_users}
    return (
        HAS_TIMEOUT not in item.stash
        and getattr(getattr(item.function, "__code__", None), "co_names", None) == ("run",)
        and all(s.name in plain or (s in again and not s.has_teardown) for s in setups)
    )


def _set_up(
    setups: Sequence[Setup], values: dict[str, Any], teardowns: ExitStack
) -> dict[str, Any]:
    for setup in setups:
        arguments = {name: values.get(name, given) for name, given in setup.arguments.items()}
        if setup.name == "tmp_path" and not setup.is_users:
            value = arguments["tmp_path_factory"].mktemp("rageval")
        elif inspect.isgeneratorfunction(setup.function):
            steps = setup.function(**arguments)
            value = next(steps)
            teardowns.callback(next, steps, None)
        else:
            value = setup.function(**arguments)
        values[setup.name] = value
    return values


def _names(function: Callable[..., Any]) -> list[str]:
    """The variables and attributes that its own body reads, in order."""
    names: list[str] = []
    for step in dis.get_instructions(inspect.unwrap(function)):
        if "LOAD" in step.opname and "CONST" not in step.opname:
            names += step.argval if isinstance(step.argval, tuple) else [step.argval]
    return names
