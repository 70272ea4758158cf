"""Writes a summary into its run folder."""

import json
import os
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.gates.stored import write_gate_report
from pytest_rageval.reports.html import render_html
from pytest_rageval.reports.markdown import render_markdown
from pytest_rageval.runs.folder import read_records, refuse_foreign, write_atomically
from pytest_rageval.runs.results import Summary
from pytest_rageval.runs.summary import summary_json


def write_reports(folder: Path, summary: Summary, baseline: Path | None = None) -> Path:
    """Writes summary.json, summary.md and report.html, and returns the last."""
    if summary.gates.results:
        write_gate_report(folder, summary.gates)
    as_json = json.dumps(summary_json(summary), indent=1, allow_nan=False)
    write_atomically(folder / "summary.json", as_json + "\n")
    write_atomically(folder / "summary.md", render_markdown(summary))
    before = read_records(baseline) if baseline and baseline.is_dir() else ()
    page = folder / "report.html"
    write_atomically(page, render_html(summary, read_records(folder), before))
    return page


def check_page_path(path: Path) -> None:
    """A page may take the place of an earlier page, and of nothing else."""
    refuse_foreign(path, "<title>rageval: ", "a page that rageval wrote")


def append_step_summary(summary: Summary) -> None:
    """Adds the Markdown summary to a GitHub Actions job's page."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.write("\n" + render_markdown(summary))
        except OSError as error:
            raise RagevalError(
                f"Cannot append to GITHUB_STEP_SUMMARY ({path}): {error.strerror}. "
                "Point it at a writable file, or unset it."
            ) from None
