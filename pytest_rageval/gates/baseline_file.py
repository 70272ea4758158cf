"""A baseline as a file to commit: JSON with a line per case."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import Cell, SuiteInfo
from pytest_rageval.core.metrics import Metric
from pytest_rageval.core.migrations import current_tags, with_named_values
from pytest_rageval.core.records import Record
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import Settings
from pytest_rageval.gates.baseline import Baseline, SuiteBaseline, baseline_of
from pytest_rageval.runs.folder import open_run
from pytest_rageval.runs.origin import Origin
from pytest_rageval.runs.serial import record_from_json

KIND = "pytest-rageval baseline"
FORMAT = 3

_Layout = Mapping[str, "_Layout"]
_LAYOUT: _Layout = {
    "suites": {"*": {"best": {}, "units": {}, "rows": {}, "cells": {"*": {"cases": {}}}}}
}
"""The containers that get a line per entry; `*` stands for any key or position."""
_REMEDY = "Restore it from version control, or save it again with `rageval baseline --replace`."


def open_baseline(path: Path) -> Baseline:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise RagevalError(
            f"Cannot read the baseline {path}: {error.strerror}. To make one, run the evals with "
            "`--rageval-set baseline=` and then `rageval baseline`."
        ) from None
    try:
        suites = _verified(content, path)
        return Baseline(path, {name: _suite(name, suite) for name, suite in suites.items()})
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise RagevalError(f"The baseline {path} is damaged: {_why(error)}. {_REMEDY}") from None


def baseline_units(settings: Settings) -> dict[str, dict[str, str]]:
    """By suite, the id and content of each unit that a run must include."""
    if (path := settings.baseline) is None or settings.unpaired:
        return {}
    try:
        suites = (
            baseline_of(open_run(path), path) if path.is_dir() else open_baseline(path)
        ).suites
    except RagevalError:
        return {}  # Preparing the gates reports it.
    return {
        name: dict(suite.info.units)
        for name, suite in suites.items()
        if suite.origin.settings["seed"] == settings.seed
    }


def baseline_text(suites: Mapping[str, SuiteBaseline]) -> str:
    """Holds no time, prompt or reply, so equal results give equal files."""
    body = {name: _suite_json(suites[name]) for name in sorted(suites)}
    whole = {"kind": KIND, "format": FORMAT, "checksum": _checksum(body), "suites": body}
    return _laid_out(whole, _LAYOUT) + "\n"


def _why(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        line = error.doc.split("\n")[error.lineno - 1]
        what = "a merge conflict" if line.startswith("<<<<<<<") else "not JSON, or cut off"
        return f"line {error.lineno} is {what}"
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)


def _verified(content: bytes, path: Path) -> Mapping[str, Any]:
    data = json.loads(content)
    if not isinstance(data, dict) or data.get("kind") != KIND:
        raise RagevalError(
            f"{path} is not a baseline. Name a run folder, or a file that `rageval baseline` wrote."
        )
    if data["format"] not in range(1, FORMAT + 1):
        raise RagevalError(
            f"The baseline {path} has format {data['format']!r}, and this release reads up to "
            f"{FORMAT}. Upgrade pytest-rageval."
        )
    suites: Mapping[str, Any] = data["suites"]
    if not suites or _checksum(suites) != data["checksum"]:
        raise ValueError("its content does not match its checksum, as after an edit or a merge")
    return suites


def _checksum(suites: Mapping[str, Any]) -> str:
    # Of the values, not the text: line endings, indentation and 1.0 for 1 are no damage.
    return digest(json.loads(json.dumps(suites), parse_int=float))


def _suite_json(suite: SuiteBaseline) -> dict[str, Any]:
    info = suite.info
    means = [metric for metric in info.metrics if isinstance(metric, Metric)]
    # A suite read from a file has no declarations, and only the values that it needed.
    wanted = {key for metric in means for key in (metric.value, metric.weight)} or None
    cells = [
        {
            "tags": dict(sorted(cell.tags.items())),
            "deselected": cell.deselected,
            "cases": {case: _row(suite.records[case], wanted) for case in sorted(cell.cases)},
        }
        for cell in info.cells
    ]
    return {
        **vars(suite.origin),
        "source": info.source,
        "data_hash": info.data_hash,
        "prompt_hash": info.prompt_hash,
        "options": info.options,
        "scoring_version": info.scoring_version,
        "judging": info.judging,
        "scorers": dict(sorted(info.scorers.items())),
        "from_tests": info.from_tests,
        "items_version": info.items_version,
        "available": info.available,
        "headlines": suite.headlines,
        "best": dict(sorted(suite.best.items())),
        "units": dict(sorted(info.units.items())),
        "rows": dict(sorted(info.rows.items())),
        "cells": sorted(cells, key=lambda cell: json.dumps(cell["tags"])),
    }


def _row(record: Record, wanted: set[str | None] | None) -> list[Any]:
    values = {
        key: _short(value)
        for key, value in sorted(record.values.items())
        if wanted is None or key in wanted
    }
    return [record.unit, record.status, record.outcome, _short(record.score), values]


def _short(value: float | None) -> float | None:
    return int(value) if value is not None and value == int(value) else value


def _suite(name: str, data: Mapping[str, Any]) -> SuiteBaseline:
    records = {
        case: record_from_json(
            {
                "case": case,
                "suite": name,
                "content": data["units"][row[0]],
                "tags": cell["tags"],
                **dict(zip(("unit", "status", "outcome", "score", "values"), row, strict=True)),
            }
        )
        for cell in data["cells"]
        for case, row in cell["cases"].items()
    }
    if "scorers" not in data:
        records = {case: with_named_values(record) for case, record in records.items()}
    info = SuiteInfo(
        name,
        data["source"],
        data["data_hash"],
        data["prompt_hash"],
        data["options"],
        metrics=(),
        cells=[
            Cell(current_tags(name, c["tags"]), list(c["cases"]), c["deselected"])
            for c in data["cells"]
        ],
        units=data["units"],
        # Earlier formats lack some of these.
        scoring_version=data.get("scoring_version", 1),
        judging=data.get("judging"),
        scorers=data.get("scorers", {}),
        from_tests=data.get("from_tests", not data["data_hash"]),
        items_version=data.get("items_version", 1),
        available=data.get("available", 0),
        rows=data.get("rows", {}),
    )
    origin = Origin(data["version"], data["model"], data["settings"])
    return SuiteBaseline(info, tuple(data["headlines"]), origin, records, data.get("best", {}))


def _laid_out(value: Any, layout: _Layout | None, depth: int = 0) -> str:
    if layout is None or not value:
        return json.dumps(value)
    if isinstance(value, dict):
        brackets, entries = "{}", [(f"{json.dumps(key)}: ", key, v) for key, v in value.items()]
    else:
        brackets, entries = "[]", [("", "*", part) for part in value]
    lines = [
        " " * (depth + 1) + label + _laid_out(part, layout.get(key, layout.get("*")), depth + 1)
        for label, key, part in entries
    ]
    return brackets[0] + "\n" + ",\n".join(lines) + "\n" + " " * depth + brackets[1]
