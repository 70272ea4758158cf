"""A sample as a table to fill in, and labels from a table."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.text import counted, spreadsheet_text
from pytest_rageval.files import iter_rows
from pytest_rageval.runs.labels.sample import ASPECTS, LabelItem
from pytest_rageval.runs.labels.store import Labels

_COLUMNS = ("key", "case", "check", "question", "reference", "passages", "answer", "label")
_WORDS = dict.fromkeys(("y", "yes", "true", "1", "1.0"), True) | dict.fromkeys(
    ("n", "no", "false", "0", "0.0"), False
)


def write_sheet(path: Path, sample: Iterable[LabelItem]) -> None:
    try:
        # With the mark, spreadsheets know the encoding.
        with path.open("x", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            writer = csv.DictWriter(file, _COLUMNS)
            writer.writeheader()
            for one in sample:
                row = {"key": one.key, "case": one.record.case, "check": one.check, **one.shown}
                row["check"] = f"{one.check} {row.pop('criterion', '')}".strip()
                writer.writerow({name: spreadsheet_text(text) for name, text in row.items()})
    except OSError as error:
        raise RagevalError(f"Cannot write {path}: {error.strerror}. Name a new file.") from None


def read_sheet(
    path: Path, label_items: Mapping[str, Sequence[LabelItem]], encoding: str | None
) -> tuple[Labels, list[str]]:
    """Rows have `key` and `label`, or else `case` or `id` and a column for each aspect. Also
    gives the place of each label that fits no verdict of the run."""
    named: dict[tuple[str, str], set[str]] = {}
    for one in (one for each in label_items.values() for one in each):
        key, record = one.key, one.record
        for name in ((key, "label"), (record.case, one.aspect), (record.unit, one.aspect)):
            named.setdefault(name, set()).add(key)
    labels: Labels = {}
    strays = []
    aspects = list(dict.fromkeys([*ASPECTS, *(name.partition(".")[2] for name in label_items)]))
    for row in iter_rows(path, (*_COLUMNS, "id", *aspects), encoding=encoding):
        given = row.text("key", "case", "id")
        for column in ["label"] if row.text("key") else aspects:
            if not (word := row.text(column).lower()):
                continue
            if word not in _WORDS:
                raise row.error(f"the column '{column}' holds '{word}'. Write yes or no.")
            if not (keys := named.get((given, column))):
                strays.append(row.where)
            elif len(keys) > 1:
                raise row.error(
                    f"'{given}' names {len(keys)} replies that have a `{column}` value. "
                    "Give the `case` as in the run's records, or start from --export."
                )
            elif labels.setdefault(min(keys), _WORDS[word]) != _WORDS[word]:
                raise row.error("an earlier row gives the same reply the other label. Keep one.")
    if not labels:
        why = left_out(strays) if strays else f"{path} holds no label."
        raise RagevalError(
            f"{why} Fill in the `label` column of a file from --export, or give the columns `id` "
            f"and any of {', '.join(aspects)}."
        )
    return labels, strays


def left_out(strays: Sequence[str]) -> str:
    return f"This run has no verdict for {counted(len(strays), 'label')} (first: {strays[0]})."
