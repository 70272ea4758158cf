"""Writes a run folder out of stored ones, as `merge` and `score` do."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pytest_rageval.core.manifest import Manifest
from pytest_rageval.core.records import Record
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable
from pytest_rageval.gates.decide import decide_gates
from pytest_rageval.gates.prepare import prepare_gates
from pytest_rageval.gates.recorded import recorded_gate_settings
from pytest_rageval.reports.files import append_step_summary, write_reports
from pytest_rageval.reports.terminal import summary_text, terminal_width
from pytest_rageval.runs.folder import claimed, new_run_folder, write_run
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
    settings = recorded_gate_settings(settings, manifest)
    gates = prepare_gates(settings, manifest, True, own_suites)
    folder = settings.out or new_run_folder(settings.root)
    with claimed(folder):
        run = write_run(folder, manifest, records)
        summary = summarise(run, decide_gates(gates, run), own_suites, settings.root)
        summary = replace(summary, problems=[*summary.problems, *problems])
        page = write_reports(folder, summary, settings.baseline)
    if as_json:
        print(json.dumps({**summary_json(summary), "run": str(folder)}, allow_nan=False))
    else:
        print(summary_text(summary, terminal_width()))
        print(printable(f"Report: {page}"))
    append_step_summary(summary)
    return int(summary.failed)
