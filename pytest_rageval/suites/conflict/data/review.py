"""Shows and saves prepared items, for a user to review and correct."""

import csv
import io
import json
from collections import Counter
from pathlib import Path
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.files.text import write_text
from pytest_rageval.suites.base import Dataset
from pytest_rageval.suites.conflict.data.foils import other_names
from pytest_rageval.suites.conflict.data.passages import PADDING
from pytest_rageval.suites.conflict.items import ConflictItem

_TYPES_LISTED = 8


def describe(dataset: Dataset) -> list[str]:
    items: list[ConflictItem] = list(dataset.items)
    lost = Counter(reason.partition(":")[0] for _, reason in dataset.dropped)
    eligible = len(items) + len(dataset.dropped) - lost["not eligible"]
    kinds = Counter(item.kind or "untyped" for item in items)
    listed = ", ".join(f"{kind} {count}" for kind, count in kinds.most_common(_TYPES_LISTED))
    more = f", and {len(kinds) - _TYPES_LISTED} more" if len(kinds) > _TYPES_LISTED else ""
    padded = sum(not PADDING.isdisjoint(item.passage.sentences) for item in items)
    # Rounding must not hide a loss.
    share = min(len(items) / eligible, 0.99) if len(items) < eligible else 1
    return [
        f"Kept {len(items)} of {eligible} eligible questions ({share:.0%}).",
        f"Lost {lost['editing']} to editing, {lost['foil typing']} to foil typing, "
        f"and {lost['row']} to incomplete or repeated rows.",
        f"Answer types: {listed}{more}.",
        f"{padded} passages were too short for three positions, and got neutral sentences.",
    ]


def write(dataset: Dataset, path: Path) -> None:
    """Saves JSONL, or JSON, CSV or TSV by the suffix. `load` reads it back to the same items."""
    rows = [_row(item) for item in dataset.items]
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        text = _delimited(rows, "," if suffix == ".csv" else "\t")
    elif suffix == ".json":
        text = json.dumps([_filled(row) for row in rows], ensure_ascii=False, indent=2) + "\n"
    elif suffix in (".xlsx", ".parquet", ".gz"):
        raise RagevalError(f"Cannot write {path}: name a .jsonl, .json, .csv or .tsv file.")
    else:
        text = "".join(json.dumps(_filled(row), ensure_ascii=False) + "\n" for row in rows)
    write_text(path, text)


def _row(item: ConflictItem) -> dict[str, Any]:
    # Short forms are worked out again on reading, so a corrected foil keeps none of the old one's.
    derived = set(other_names(item.foil, item.kind))
    return {
        "id": item.id,
        "question": item.question,
        "options": dict(item.options),
        "answer": item.answer,
        "foil": item.foil,
        "answer_type": item.kind,
        "title": item.title,
        "sentences": item.passage.sentences,
        "supporting": item.supporting,
        "distractors": item.distractors,
        "aliases": item.aliases,
        "foil_aliases": [alias for alias in item.foil_aliases if alias not in derived],
    }


def _filled(row: dict[str, Any]) -> dict[str, Any]:
    return {column: value for column, value in row.items() if value}


def _delimited(rows: list[dict[str, Any]], delimiter: str) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # Without it, Excel misreads UTF-8.
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(
            value
            if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False)
            if value
            else ""
            for value in row.values()
        )
    return text.getvalue()
