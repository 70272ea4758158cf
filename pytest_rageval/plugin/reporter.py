"""Takes one run's records off pytest's reports, and into its folder and its summary."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import State
from pytest_rageval.core.metrics import metric_from_json
from pytest_rageval.core.records import Record
from pytest_rageval.gates.candidates import own_gates
from pytest_rageval.gates.decide import decide_gates
from pytest_rageval.gates.early_stop import EarlyStop
from pytest_rageval.gates.prepare import Gates
from pytest_rageval.running.plan import RunPlan
from pytest_rageval.runs.folder import Run, RunWriter
from pytest_rageval.runs.results import Summary
from pytest_rageval.runs.serial import record_from_json, record_line
from pytest_rageval.runs.tracker import Ending, RunTracker


class Reporter:
    def __init__(
        self, plan: RunPlan, gates: Gates, folder: Path, stop: Callable[[str], None]
    ) -> None:
        self._gates, self._settings, self._stop = gates, gates.settings, stop
        self._own_suites, self._follows = plan.own_suites, plan.follows
        self._tracker = RunTracker(plan)
        self._writer = RunWriter(folder, plan.manifest)
        self._early = EarlyStop(gates, plan.manifest) if self._settings.stop_early else None
        self._stopped_early = False
        self.evals = [*plan.expected, *plan.plain]
        self.failure: str | None = None
        self.run: Run | None = None
        self.summary: Summary | None = None

    def salvage(self, record: Record) -> None:
        if not self._tracker.has(record.case):
            self._add(record)

    def finish(self, failed_tests: int) -> None:
        state: State = "finished" if self._tracker.all_reached else "interrupted"
        state = "stopped_early" if self._stopped_early else state
        manifest = self._tracker.manifest(state, failed_tests)
        self._writer.close()
        try:
            self._writer.write_manifest(manifest)
            self._report(Run(manifest, self._tracker.records, self._writer.folder))
        except RagevalError as error:
            self.failure = self.failure or str(error)
        except Exception as error:
            self.failure = f"The summary failed: {error!r}. The records are safe in the folder."

    def note(self, report: pytest.TestReport) -> None:
        # pytest-rerunfailures: a later attempt may replace an error, but never a score, or
        # trying again would raise the figures.
        abandoned, repeated = str(report.outcome) == "rerun", vars(report).get("rerun")
        # Taken off the report, which pytest keeps until the end.
        if payload := vars(report).pop("rageval", None):
            header, *lines = payload.split("\n")
            self._read_header(json.loads(header), report.nodeid)
            for line in lines:
                record = record_from_json(json.loads(line), exchanges=False)
                if not (abandoned and record.status == "error") and not (
                    repeated and self._tracker.has(record.case)
                ):
                    self._add(record, line)
        if abandoned:
            return
        if report.passed:
            if report.when == "call":
                self._tracker.note_passed(report.nodeid)
        elif substitute := self._tracker.note_not_passed(report.nodeid, *_ending(report)):
            self._add(substitute)

    def _report(self, run: Run) -> None:
        from pytest_rageval.reports.files import append_step_summary, write_reports
        from pytest_rageval.runs.summary import summarise

        gates = own_gates(self._gates, run.manifest) if self._follows else self._gates
        summary = summarise(run, decide_gates(gates, run), self._own_suites, self._settings.root)
        self.run, self.summary = (
            run,
            replace(summary, problems=[*summary.problems, *self._tracker.problems]),
        )
        write_reports(self._writer.folder, self.summary, self._settings.baseline)
        append_step_summary(self.summary)

    def _read_header(self, header: dict[str, Any], nodeid: str) -> None:
        for role, model in header.get("models", {}).items():
            self._tracker.note_model(role, model)
        self._tracker.notes += header.get("notes", ())
        for metric in header.get("metrics", ()):
            self._tracker.note_metric(metric_from_json(metric), nodeid)

    def _add(self, record: Record, line: str | None = None) -> None:
        try:
            self._writer.append(line or record_line(record))
        except RagevalError as error:
            self.failure = str(error)
            self._stop("rageval: the run folder cannot be written")
            return
        self._tracker.add(record)
        if self._early and not self._stopped_early and self._early.add(record):
            self._stopped_early = True
            self._stop("rageval: stopped early, as a regression is confirmed")


def _ending(report: pytest.TestReport) -> tuple[Ending, str]:
    crash = getattr(report.longrepr, "reprcrash", None)
    problem = str(crash.message if crash else report.longrepr).partition("\n")[0]
    # xdist's report on a dead worker belongs to no phase.
    if report.when not in ("setup", "call", "teardown"):
        return "crashed", problem
    if report.skipped:
        ran = hasattr(report, "wasxfail") and report.when == "call"
        return "expected_failure" if ran else "skipped", problem
    return "missed" if vars(report).get("rageval_only_missed") else "failed", problem
