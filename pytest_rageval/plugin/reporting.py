"""Hooks of the process that reports. Each candidate is a run of its own, with its own reporter."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable, shown_path
from pytest_rageval.gates.prepare import prepare_gates
from pytest_rageval.plugin import verdicts
from pytest_rageval.plugin.capture import write_line
from pytest_rageval.plugin.endings import remember_as_failed
from pytest_rageval.plugin.reporter import Reporter
from pytest_rageval.reports.terminal import summary_lines, summary_title, terminal_width
from pytest_rageval.running.journal import forget_answers
from pytest_rageval.running.plan import RunPlan, joined
from pytest_rageval.running.progress import Progress
from pytest_rageval.runs.folder import claimed, folder_name, new_run_folder
from pytest_rageval.runs.results import Summary

_MARKS = {"missed": ("m", "MISS"), "overflowed": ("o", "OVERFLOW"), "not asked": ("-", "NOT ASKED")}


class Reporting:
    def __init__(
        self, session: pytest.Session, settings: Settings, plans: Mapping[str, RunPlan]
    ) -> None:
        self._session, self._sharded = session, bool(settings.shard)
        self._root = settings.root
        self._several = len(plans) > 1
        self._comparison: Summary | None = None
        self.stop: Callable[[str], None] = self._stop_session
        config = session.config
        if self._several:
            settings = replace(settings, stop_early=False)  # One would stop them all.
        out = settings.out
        places = {name: folder_name(name) if self._several else "" for name in plans}
        gates = {
            name: prepare_gates(
                replace(settings, out=out and out / places[name]),
                plan.manifest,
                plan.open_metrics,
                plan.own_suites,
            )
            for name, plan in plans.items()
        }
        self._folder = config.invocation_params.dir / out if out else new_run_folder(settings.root)
        claims = ExitStack()
        config.add_cleanup(claims.close)
        for place in dict.fromkeys(["", *places.values()]):
            claims.enter_context(claimed(self._folder / place))
        self.reporters = {
            name: Reporter(
                plan, gates[name], self._folder / places[name], lambda reason: self.stop(reason)
            )
            for name, plan in plans.items()
        }
        self._reporter_of = {id_: each for each in self.reporters.values() for id_ in each.evals}
        self._first = next(iter(self.reporters.values()))
        self.progress = Progress(joined(plans), partial(write_line, config))
        config.pluginmanager.register(self, "rageval-reporter")

    def finish(self) -> None:
        """Writes the reports, and tells pytest of failed gates as it would of failed tests."""
        for reporter in self.reporters.values():
            reporter.finish(self._session.testsfailed)
        # After an error too, --rageval-resume asks only for what is lacking.
        if all(each.summary and not each.summary.problems for each in self.reporters.values()):
            for run in filter(None, (each.run for each in self.reporters.values())):
                forget_answers(self._root, run.manifest)
        if self._several:
            self._compare()
        summaries = filter(None, (reporter.summary for reporter in self.reporters.values()))
        counts = Counter[str](gate.verdict for each in summaries for gate in each.gates.results)
        for name, reporter in self.reporters.items():
            failures = [reporter.failure] if reporter.failure else []
            prefix = f"{name}::" if self._several else ""
            verdicts.report_verdicts(self._session, reporter.summary, failures, prefix, counts)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reporter_of.get(report.nodeid, self._first).note(report)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.progress.reported(nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        if mark := vars(report).get("rageval_mark"):
            letter, word = _MARKS[mark]
            return mark, letter, (word, {"yellow": True})
        return verdicts.status_of(report)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # A shard that was dealt nothing has done its part; the merge gates the whole.
        if self._sharded and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
        for reporter in self.reporters.values():
            summary = reporter.summary
            # `pytest.exit(returncode=0)` would hide a failed gate.
            failed = reporter.failure or (summary and summary.failed)
            if failed and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            if summary and any(gate.verdict == "fail" for gate in summary.gates.results):
                remember_as_failed(session.config, reporter.evals)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        verbose = self._session.config.option.verbose > 0
        for reporter in self.reporters.values():
            if reporter.summary and (verbose or not self._comparison):
                _write(terminalreporter, reporter.summary, verbose=verbose)
            if reporter.failure:
                terminalreporter.write_line(printable(f"rageval: {reporter.failure}"), red=True)
        if self._comparison:
            _write(terminalreporter, self._comparison, verbose=verbose)
        page = self._folder / "report.html"
        word, place = ("Report", page) if page.exists() else ("Run", self._folder)
        terminalreporter.write_line(printable(f"{word}: {shown_path(Path(place))}"))

    def _compare(self) -> None:
        from pytest_rageval.reports.candidates import compare_candidates
        from pytest_rageval.reports.files import append_step_summary

        runs = {name: each.run for name, each in self.reporters.items() if each.run}
        summaries = {name: each.summary for name, each in self.reporters.items() if each.summary}
        if len(summaries) == len(self.reporters):
            try:
                self._comparison = compare_candidates(self._folder, runs, summaries)
                append_step_summary(self._comparison)
            except RagevalError as error:
                self._first.failure = self._first.failure or str(error)

    def _stop_session(self, reason: str) -> None:
        self._session.shouldfail = reason


def _write(terminal: Any, summary: Summary, *, verbose: bool) -> None:
    width = terminal_width() if os.isatty(1) else 100
    terminal.write_sep("=", summary_title(summary), bold=True)
    for text, style in summary_lines(summary, width, verbose=verbose):
        terminal.write_line(text, **({style: True} if style else {}))
