"""Fills the page's template."""

import base64
import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.records import Record
from pytest_rageval.core.text import counted
from pytest_rageval.reports import layout, wording
from pytest_rageval.reports.html import charts
from pytest_rageval.reports.html.cases import pack_cases
from pytest_rageval.runs.results import GateResult, Section, Summary
from pytest_rageval.runs.together import figure_name

_VERDICT_ORDER = ("fail", "inconclusive", "not_run", "pass")
_SCRIPTS = ("page.js", "search.js", "case.js", "report.js")


@dataclass(frozen=True)
class FigureRow:
    label: str
    figure: Figure
    gates: Sequence[GateResult]


def render_html(
    summary: Summary, records: Iterable[Record], baseline_records: Iterable[Record] = ()
) -> str:
    """The whole page. Each stream of records is read once."""
    environment = Environment(
        loader=PackageLoader("pytest_rageval.reports.html", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    assets = files("pytest_rageval.reports.html") / "assets"
    script = "\n".join((assets / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    cases = pack_cases(summary, records, baseline_records)
    environment.globals.update(
        summary=summary,
        cases=cases,
        charts=charts,
        wording=wording,
        counted=counted,
        layout=layout,
        links=_links(summary),
        cases_link=lambda **view: f"#cases?{urlencode(view)}",
        forests=lambda section: _forests(section, summary),
        signed=lambda name: wording.is_signed(summary, name),
    )
    gates = sorted(summary.gates.results, key=lambda gate: _VERDICT_ORDER.index(gate.verdict))
    page = environment.get_template("report.html.j2").render(
        gates=gates,
        headline=wording.standing(summary),
        started=_date(summary.started),
        reach=_reach(gates),
        style=(assets / "report.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # Half a surrogate pair, which JSON and file names can hold, cannot be written as UTF-8.
    return page.encode("utf-8", "backslashreplace").decode("utf-8")


def _date(started: str) -> str:
    try:
        return f"{datetime.fromisoformat(started):%Y-%m-%d %H:%M %Z}".strip()
    except ValueError:
        return started


def _links(summary: Summary) -> dict[str, str]:
    """To the report of each of several runs, by the run's name and by those of its figures."""
    links = {}
    for name, run in summary.every_run.items():
        if summary.folder and run.folder and (page := run.folder / "report.html").is_file():
            path = Path(os.path.relpath(page, summary.folder)).as_posix()
            links[name] = link = f"./{quote(os.fsencode(path))}"
            for metric in run.figures:
                links[figure_name(metric, name)] = f"{link}#cases?{urlencode({'metric': metric})}"
    return links


def _forests(section: Section, summary: Summary) -> list[tuple[str, list[FigureRow]]]:
    """The rows that share an axis, by their heading: rates, differences, then each unit's."""
    groups: dict[str, list[FigureRow]] = {"Metric": [], "Difference": []}
    for name in wording.rows_of(summary, section):
        gates = [gate for gate in summary.gates.results if gate.metric == name]
        figure = summary.figures[name]
        kind = "Difference" if wording.is_signed(summary, name) else "Metric"
        row = FigureRow(wording.label(name), figure, gates)
        groups.setdefault(figure.unit.capitalize() or kind, []).append(row)
    return [(heading, rows) for heading, rows in groups.items() if rows]


def _reach(gates: Iterable[GateResult]) -> float:
    """Half the width of the narrowest round axis that holds every change's interval."""
    ends = [abs(end) for g in gates if g.change for end in (g.change.low, g.change.high)]
    return next((reach for reach in (0.1, 0.2, 0.5, 1.0) if max(ends, default=0) <= reach), 2.0)
