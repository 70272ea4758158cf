"""Writes a run folder out of stored ones, as `merge` and `score` do."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_rageval.core.manifest import Manifest
from pytest_rageval.core.records import Record
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable
from pytest_rageval.gates.candidates import own_gates
from pytest_rageval.gates.decide import decide_gates
from pytest_rageval.gates.prepare import prepare_gates
from pytest_rageval.gates.recorded import recorded_gate_settings
from pytest_rageval.reports.files import append_step_summary, write_reports
from pytest_rageval.reports.terminal import summary_text, terminal_width
from pytest_rageval.runs.folder import Run, claimed, new_run_folder, write_run
from pytest_rageval.runs.results import Summary
from pytest_rageval.runs.summary import summarise, summary_json


def finish_run(
    manifest: Manifest,
    records: Iterable[Record],
    settings: Settings,
    own_suites: Mapping[str, str] | None = None,
    problems: Sequence[str] = (),
    *,
    as_json: bool,
) -> int:
    """Writes the run and its reports, applies its gates, and gives the exit status."""
    _, summary = written_run(manifest, records, settings, own_suites, problems)
    assert summary.folder
    if as_json:
        print(json.dumps({**summary_json(summary), "run": str(summary.folder)}, allow_nan=False))
    else:
        print_summaries([summary], summary.folder)
    append_step_summary(summary)
    return int(summary.failed)


def print_summaries(summaries: Iterable[Summary], folder: Path) -> None:
    for summary in summaries:
        print(summary_text(summary, terminal_width()))
    print(printable(f"Report: {folder / 'report.html'}"))


def written_run(
    manifest: Manifest,
    records: Iterable[Record],
    settings: Settings,
    own_suites: Mapping[str, str] | None = None,
    problems: Sequence[str] = (),
) -> tuple[Run, Summary]:
    settings = recorded_gate_settings(settings, manifest)
    gates = prepare_gates(settings, manifest, True, own_suites)
    if manifest.selection.get("follows"):
        gates = own_gates(gates, manifest)
    folder = settings.out or new_run_folder(settings.root)
    with claimed(folder):
        run = write_run(folder, manifest, records)
        summary = summarise(run, decide_gates(gates, run), own_suites, settings.root)
        summary = replace(summary, problems=[*summary.problems, *problems])
        write_reports(folder, summary, settings.baseline)
    return run, summary
