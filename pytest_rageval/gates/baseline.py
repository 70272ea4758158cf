"""A baseline: the scores that later runs are held against."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import SuiteInfo
from pytest_rageval.core.migrations import with_named_values
from pytest_rageval.core.records import Record
from pytest_rageval.runs.estimates import Estimator
from pytest_rageval.runs.folder import Run
from pytest_rageval.runs.origin import Origin, origin_of
from pytest_rageval.runs.summary import run_problems


@dataclass(frozen=True)
class SuiteBaseline:
    """Each suite has its own origin, since a file can be updated one suite at a time."""

    info: SuiteInfo
    """Its metrics are not used: both runs are measured by the newer run's declarations."""
    headlines: tuple[str, ...]
    origin: Origin
    records: Mapping[str, Record]
    best: Mapping[str, float] = field(default_factory=dict)
    """Each gated metric's best value in all the runs that were saved to this file."""


@dataclass(frozen=True)
class Baseline:
    path: Path
    suites: Mapping[str, SuiteBaseline]


def baseline_of(run: Run, path: Path) -> Baseline:
    """Refuses a run that is not whole: what it lacks could hide a regression."""
    if flaw := _flaw(run):
        raise RagevalError(f"{path} cannot be a baseline. {flaw}")
    records = {record.case: record for record in run.records}

    def named(record: Record, info: SuiteInfo) -> Record:
        return record if info.scorers else with_named_values(record)

    suites = {
        info.name: SuiteBaseline(
            info,
            tuple(metric.name for metric in info.metrics if metric.headline),
            origin_of(run.manifest),
            {case: named(records[case], info) for cell in info.cells for case in cell.cases},
        )
        for info in run.manifest.suites
        if any(cell.cases for cell in info.cells)
    }
    return Baseline(path, suites)


def _flaw(run: Run) -> str | None:
    if shard := run.manifest.shard:
        return f"It is {shard}: join the shards with `rageval merge` first."
    if run.manifest.state == "stopped_early":
        return "It stopped early: run it again without --rageval-stop-early."
    missing = Estimator(run).missing
    if run.manifest.state == "finished" and missing:
        return f"It has no record of {missing[0]}: restore its records.jsonl, or run it again."
    if problems := run_problems(run, missing):
        return f"{problems[0]} Use a whole run."
    listed = {info.name: info.units for info in run.manifest.suites}
    for record in run.records:
        if record.suite in listed and listed[record.suite].get(record.unit) != record.content:
            return f"The record of {record.case} is from another run: restore its records.jsonl."
    if run.manifest.state != "finished":
        return f"Its state is {run.manifest.state!r}. Use a finished run."
    if not any(cell.cases for info in run.manifest.suites for cell in info.cells):
        return "It has no cases with metrics. Use a run that has."
    return None
