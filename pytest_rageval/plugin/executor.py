"""Hooks of the process that collects and runs: the only one, or an xdist worker."""

import gc
import json
import uuid
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import pytest

from pytest_rageval import models
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.metrics import metric_to_json
from pytest_rageval.core.records import NOT_ASKED
from pytest_rageval.core.secrets import redact_json
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable, without_ci_commands
from pytest_rageval.gates.prepare import prepare_gates
from pytest_rageval.models.base import Model
from pytest_rageval.models.entailment import EntailmentModel
from pytest_rageval.plugin import options
from pytest_rageval.plugin.ahead import HAS_TIMEOUT, SETUPS, Ahead, Setup
from pytest_rageval.plugin.capture import uncaptured
from pytest_rageval.plugin.endings import interrupted_by_sigterm, worker_loop
from pytest_rageval.plugin.fixture import OUTBOX, Outbox, Rageval
from pytest_rageval.plugin.reporting import Reporting
from pytest_rageval.plugin.selection import Selection, pipeline_of
from pytest_rageval.running.backend import Backend
from pytest_rageval.running.plan import RunPlan, plans_to_text
from pytest_rageval.running.sample import Entry
from pytest_rageval.running.scoring import Scored
from pytest_rageval.runs.serial import record_line


class Executor:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._worker: dict[str, Any] | None = getattr(config, "workerinput", None)
        self._workers = self._worker.get("rageval_peers", 1) if self._worker else 1
        self._backends: dict[str, Backend] = {}
        self._backend_of: dict[pytest.Item, Backend] = {}
        self._backend: Backend | None = None
        self._ahead = Ahead()
        self._run = self._worker["testrunuid"] if self._worker else uuid.uuid4().hex
        self.selection = Selection(config)

    def fixture_for(self, request: pytest.FixtureRequest) -> Rageval:
        backend = self._backend_of.get(request.node) or self._backend
        backend = backend or self._backends.setdefault(
            "", Backend(self.selection.settings, self._open, self._open_entailment)
        )
        if self._backend and self._backend is not backend:
            self._backend.runner.close()  # Candidates take turns on the card.
        self._backend = backend
        return Rageval(request, request.node, self.selection, backend.runner, self._ahead)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any], request: Any) -> None:
        if request.scope == "function" and pipeline_of(request.node):
            arguments = {name: request.getfixturevalue(name) for name in fixturedef.argnames}
            setup = Setup(fixturedef.argname, fixturedef.func, arguments)
            request.node.stash.setdefault(SETUPS, []).append(setup)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item) -> None:
        item.stash[HAS_TIMEOUT] = True

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.selection.count_collected()
        if elsewhere := set(self.selection.unwanted(items)):
            self._config.hook.pytest_deselected(items=[i for i in items if i in elsewhere])
            items[:] = [item for item in items if item not in elsewhere]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.selection.restore_order(session.items)
        # A worker sends its plan ahead of xdist's list of tests.
        if self._worker is None or "rageval_channel" not in self._worker:
            return
        if self._config.option.setuponly:
            return
        try:
            if not (plans := self._plans(session)):
                return
            message = ("plan", plans_to_text(plans))
        except RagevalError as error:
            message = ("error", json.dumps(str(error)))
        self._worker["rageval_channel"].send(message)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        option = self._config.option
        aborted = session.testsfailed and not option.continue_on_collection_errors
        if self._worker is not None:
            return (yield from worker_loop(session))
        if aborted or self._config.pluginmanager.has_plugin("dsession"):
            return (yield)
        with options.usage_errors():
            plans = self._plans(session)
            reporting = Reporting(session, self.selection.settings, plans) if plans else None
        if reporting is None:
            return (yield)
        for backend in self._backends.values():
            backend.runner.on_reply = reporting.progress.answered
        # The collected tests outlive the run, so the garbage collector need not scan them again.
        gc.freeze()
        self._config.add_cleanup(gc.unfreeze)
        try:
            with interrupted_by_sigterm():
                return (yield)
        except KeyboardInterrupt:
            for name, backend in self._backends.items():
                for record in backend.runner.finished_but_unreported():
                    reporting.reporters[name].salvage(record)
            raise
        finally:
            reporting.finish()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "teardown" and SETUPS in item.stash:
            del item.stash[SETUPS]
        outbox = item.stash.get(OUTBOX, None)
        if outbox is not None and report.when != "setup":
            if outbox.results or report.when == "call":
                self._attach(report, outbox)
            if report.failed:
                _disarm(report)
            if report.when == "teardown":
                del item.stash[OUTBOX]
            if self._backend and self._backend.runner.fatal:
                item.session.shouldfail = "rageval: the model cannot run"
        if "rageval" in getattr(item, "fixturenames", ()):
            _redact(self._config, report)
        return report

    def pytest_unconfigure(self) -> None:
        for backend in self._backends.values():
            backend.close()

    def _attach(self, report: pytest.TestReport, outbox: Outbox) -> None:
        """One string, as xdist silently drops a report that it cannot serialise."""
        results, outbox.results = outbox.results, []
        header: dict[str, Any] = {}
        if outbox.metrics:
            header["metrics"] = [metric_to_json(metric) for metric in outbox.metrics]
        if self._backend and (news := self._backend.news_of_models()):
            header["models"] = news
        if self._backend and (notes := self._backend.new_notes()):
            header["notes"] = notes
        lines = [json.dumps(header)]
        for index, result in enumerate(results):
            try:
                lines.append(record_line(result.record))
            except (TypeError, ValueError) as error:
                broken = result.record.as_error(f"Its details are not JSON: {error}")
                results[index] = Scored(replace(broken, answer_key=None))
                lines.append(record_line(results[index].record))
        vars(report)["rageval"] = "\n".join(lines)
        self._mark(report, results)

    def _mark(self, report: pytest.TestReport, results: list[Scored]) -> None:
        if not report.passed or report.when != "call":
            return
        strict = self.selection.settings.fail_misses
        for result in results:
            erred = result.record.status == "error"
            if erred or (strict and result.missed) or result.record.fails_must_pass:
                report.outcome = "failed"
                report.longrepr = printable(result.why(), 1000)
                vars(report)["rageval_only_missed"] = not erred
                return
        if any(result.record.status == "overflow" for result in results):
            vars(report)["rageval_mark"] = "overflowed"
        elif any(result.missed for result in results):
            vars(report)["rageval_mark"] = "missed"
        elif results and all(result.record.outcome == NOT_ASKED for result in results):
            vars(report)["rageval_mark"] = "not asked"

    def _plans(self, session: pytest.Session) -> dict[str, RunPlan]:
        """By candidate. Empty when no case will run and no one asked for a result."""
        self.selection.check()
        groups = self.selection.candidates(session.items)
        plans: dict[str, RunPlan] = {}
        for candidate, items in groups.items():
            first_batch = sum(len(plan.batches) for plan in plans.values())
            follows = candidate != next(each for each in groups if each.model == candidate.model)
            plan = self.selection.plan(candidate, items, session.items, first_batch, follows)
            tests = plan.manifest.tests
            lost = tests.skipped or not (tests.elsewhere or self.selection.has_evals)
            wanted = plan.expected or plan.plain or options.demands_a_run(self._config)
            wanted = wanted or (lost and self.selection.settings.gated)
            if not wanted or self._config.option.collectonly or self._config.option.setuponly:
                return {}
            self._check_gates(plan)
            settings = self.selection.settings_for(candidate)
            backend = self._backends[candidate.name] = Backend(
                settings, self._open, self._open_entailment, timed=len(groups) > 1
            )
            self._backend_of |= dict.fromkeys(items, backend)
            plans[candidate.name] = self._prepared(plan, backend, items)
        self._backend = next(iter(self._backends.values()))
        return plans

    def _prepared(self, plan: RunPlan, backend: Backend, items: list[pytest.Item]) -> RunPlan:
        batches: dict[int, list[Entry]] = {}
        piped: dict[int, list[Entry]] = {}
        pipelines = {}
        for item in items:
            if (expected := plan.expected.get(item.nodeid)) and (
                entry := self.selection.entry_of(item)
            ):
                if pipeline := pipeline_of(item):
                    pipelines[entry.suite] = pipeline
                    piped.setdefault(expected.batch, []).append(entry)
                    self._ahead.add(item, entry, expected.batch)
                elif entry.case.needs_model:
                    batches.setdefault(expected.batch, []).append(entry)
        plan = backend.prepare(plan, batches, piped, pipelines, self.selection.suites, self._run)
        return replace(plan, workers=self._workers)

    def _check_gates(self, plan: RunPlan) -> None:
        """Finds what it cheaply can before a model is downloaded. A worker cannot see the
        baseline, and a judged one cannot be checked until the judge is known."""
        settings = self.selection.settings
        if settings.baseline and (self._worker or settings.judge or settings.baseline.is_dir()):
            settings = replace(settings, baseline=None, from_flags=frozenset())
        prepare_gates(settings, plan.manifest, plan.open_metrics)

    def _open(self, settings: Settings) -> Model:
        with uncaptured(self._config):
            if self._worker and self._worker.get("rageval_auto"):
                self._workers = max(1, min(self._workers, models.fitting_workers(settings)))
            return models.open_model(settings, self._workers)

    def _open_entailment(self, settings: Settings) -> EntailmentModel:
        with uncaptured(self._config):
            return EntailmentModel(settings, self._workers)


def _redact(config: pytest.Config, report: pytest.TestReport) -> None:
    """A traceback or a captured log may hold a secret, which JUnit and the terminal would keep."""
    if report.sections:
        report.sections = redact_json(report.sections)
    if report.longrepr:
        data = config.hook.pytest_report_to_serializable(config=config, report=report)
        if (longrepr := redact_json(data["longrepr"])) != data["longrepr"]:
            data["longrepr"] = longrepr
            copy = config.hook.pytest_report_from_serializable(config=config, data=data)
            report.longrepr = copy.longrepr


def _disarm(report: pytest.TestReport) -> None:
    """A user's own assertion or print may quote a reply, which a CI system must not obey."""
    report.sections = [(title, without_ci_commands(text)) for title, text in report.sections]
    if (text := without_ci_commands(report.longreprtext)) != report.longreprtext:
        report.longrepr = text
