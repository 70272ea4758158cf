"""The manifest: what produces a run, and which records it expects."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from pytest_rageval.core.metrics import AnyMetric, metric_from_json, metric_to_json
from pytest_rageval.core.migrations import current_tags
from pytest_rageval.core.secrets import redact_fields

FORMAT = 3

if TYPE_CHECKING:
    _Declared = AnyMetric
else:
    _Declared = Any  # msgspec cannot tell the dataclasses of a union apart.

State = Literal["running", "finished", "interrupted", "stopped_early"]
"""A killed run stays `running`."""


@dataclass(frozen=True)
class Cell:
    """The cases of a suite that share their tags."""

    tags: Mapping[str, Any]
    cases: Sequence[str]
    """Ids of the selected cases, in the order of their units: each must leave a record."""
    deselected: int = 0
    """Cases left out by `-k`, node ids or skips. Other shards' cases are not counted."""
    skipped: int = 0
    """Those of them that the command line did not leave out."""


@dataclass(frozen=True)
class SuiteInfo:
    """A suite's part in a run: its cases, and how they are scored."""

    name: str
    source: str
    data_hash: str
    """Of the ids and content of all sampled units, in every shard."""
    prompt_hash: str
    options: Mapping[str, Any]
    metrics: Sequence[_Declared]
    cells: Sequence[Cell]
    units: Mapping[str, str]
    """Id to content digest of each unit with a selected case, in running order."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    from_tests: bool = False
    """Its records come from `rageval.record`, so they are known only as they arrive."""
    own_suite: bool = False
    """It was named as MODULE:CLASS, so no registered suite knows its records."""
    scoring_version: int = 1
    judging: Mapping[str, Any] | None = None
    """The judge's `model`, with what a user's suite adds; None where no judge is asked."""
    scorers: Mapping[str, str] = field(default_factory=dict)
    """Each scorer's fingerprint, by its name."""
    checks: Mapping[str, str | None] = field(default_factory=dict)
    """The user's own, by name: a criterion's words, or None for a function."""
    items_version: int = 1
    available: int = 0
    """How many items its data has."""
    limited: bool = True
    """A higher limit would give more units."""
    population: int = 0
    """How many units its data has, where that is known."""
    pooled: bool = False
    """A unit's cases repeat one another, so runs are paired on each unit's mean."""
    rows: Mapping[str, str] = field(default_factory=dict)
    """Id to `Unit.row`, where units have one."""

    def __post_init__(self) -> None:
        redact_fields(self, "source", "options", "notes", "warnings")


@dataclass(frozen=True)
class Tests:
    """What became of pytest's tests. Functions are named FILE::FUNCTION."""

    failures: int = 0
    """Of any test, and errors in collection."""
    recorders: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The functions that called `rageval.record`, by metric."""
    incomplete: Mapping[str, int] = field(default_factory=dict)
    """How many of each function's tests were deselected, skipped, failed or not reached. A file
    that skipped itself is listed by its name."""
    skipped: Sequence[str] = ()
    """Those with a test that was skipped, xfailed, or dropped but not by the command line."""
    failed: Sequence[str] = ()
    ran: Sequence[str] = ()
    plain: Sequence[str] = ()
    """The functions that have no suite, and the files that skipped themselves."""
    uncollected: Sequence[str] = ()
    """Where collection failed."""
    elsewhere: Sequence[str] | None = None
    """Names of the files that may hold evals, and that the command line left out. Formats 1 and 2
    do not tell."""

    def left_out(self, function: str) -> bool:
        file = function.partition("::")[0]
        return function in self.incomplete or file in (*self.incomplete, *(self.elsewhere or ()))

    def unheard(self) -> list[str]:
        """Plain tests that were left out, so that nothing tells which metrics they record."""
        heard = set(self.ran).union(*self.recorders.values(), self.failed)
        return [name for name in self.plain if name in self.incomplete and name not in heard]

    def lacking(self, metric: str) -> int:
        """How many tests might have added to a metric, had they run."""
        own = set(self.recorders.get(metric, ()))
        files = {name.partition("::")[0] for name in own}
        # One that failed before it recorded anything is taken to feed its file's metrics.
        silent = set(self.failed).difference(*self.recorders.values())
        suspects = {name for name in silent if name.partition("::")[0] in files}
        return sum(self.incomplete.get(name, 0) for name in own | suspects)


def functions_in(cases: Iterable[str]) -> set[str]:
    """The test functions that recorded these cases, whose ids name them."""
    return {name for case in cases for name in re.findall(r"(?<=[/ ])[^/ :]+::[^/ \[]+", case)}


@dataclass(frozen=True)
class Manifest:
    version: str
    """Of pytest-rageval."""
    started: str
    state: State
    model: Mapping[str, Any]
    """The fields of `ModelInfo`; empty when no case needed a model."""
    seed: int
    settings: Mapping[str, Any]
    """Every key, as JSON."""
    selection: Mapping[str, Any]
    """`keyword`, `markers`, and `shard` as [I, N] or null; `follows`, as in `RunPlan`."""
    suites: Sequence[SuiteInfo] = field(default_factory=tuple)
    tests: Tests = field(default_factory=Tests)
    judge: Mapping[str, Any] = field(default_factory=dict)
    """As `model`; empty when there is no judge."""
    entailment: Mapping[str, Any] = field(default_factory=dict)
    """Likewise; empty when no scorer may ask it."""
    notes: Sequence[str] = ()
    revision: Mapping[str, str | bool] = field(default_factory=dict)
    """`commit`, `branch` and `edited`, where the project is a git repository."""
    arguments: Sequence[str] = ()
    """What pytest needs to ask the same cases of the same model again."""
    unused_model: str | None = None
    """The name of a model that the settings gave, and that no test asked."""

    def __post_init__(self) -> None:
        models = ("model", "judge", "entailment", "unused_model")
        redact_fields(self, *models, "settings", "arguments", "notes")

    @property
    def shard(self) -> str | None:
        """Such as "shard 1 of 4"."""
        share = self.selection.get("shard")
        return "shard {} of {}".format(*share) if share else None


def identity(model: Mapping[str, Any]) -> str | None:
    """What tells a manifest's model from another: its content where known, else its name."""
    return model.get("hash") or model.get("name")


def manifest_to_json(manifest: Manifest) -> dict[str, Any]:
    data = {"format": FORMAT, **msgspec.to_builtins(manifest)}
    for stored, info in zip(data["suites"], manifest.suites, strict=True):
        stored["metrics"] = [metric_to_json(metric) for metric in info.metrics]
    return data


def manifest_from_json(data: Mapping[str, Any]) -> Manifest:
    """Raises KeyError, TypeError or ValueError for anything that is not a manifest."""
    suites = [
        {
            "from_tests": not info["data_hash"],  # as format 1 marked them
            "own_suite": info["name"] == "logs",  # not built in when format 1 was written
            **info,
            "metrics": [metric_from_json(metric) for metric in info["metrics"]],
            "cells": [{**c, "tags": current_tags(info["name"], c["tags"])} for c in info["cells"]],
        }
        for info in data["suites"]
    ]
    tests = dict(data.get("tests", {}))
    if isinstance(tests.get("incomplete"), list):  # as in format 1
        tests["incomplete"] = dict.fromkeys(tests["incomplete"], 1)
    return msgspec.convert({**data, "suites": suites, "tests": tests}, Manifest)
