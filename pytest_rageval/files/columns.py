"""The one mapper: which column of a file of questions or claims plays which role."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.files import labelled
from pytest_rageval.files.entries import Columns, MappedRow
from pytest_rageval.files.flatten import flattened
from pytest_rageval.files.formats import is_parquet, iter_rows
from pytest_rageval.files.layouts import (
    GROUPS,
    LAYOUTS,
    MAYBE_REPLY,
    MAYBE_TRUTH,
    NAMES,
    NESTED_ROWS,
    RETRIEVED,
    TRUTH,
    FileLayout,
)
from pytest_rageval.files.rows import Row, column_key

_USUAL = {"answer": ("answer", "reference"), "passages": ("passages", "contexts")}
_SAME_ROLE = {"reference": "answer", "contexts": "passages"}
_KNOWN = [
    *(group + name for group in ("", *GROUPS) for names in NAMES.values() for name in names),
    *(*NESTED_ROWS, *GROUPS, "assert", "__expected"),
]


@dataclass(frozen=True)
class QuestionFile:
    path: Path
    suite: str
    names: Mapping[str, str]
    """Every column as it was written, by its `column_key`."""
    columns: Columns
    entries: Iterator[MappedRow]
    notes: list[str]

    def has_any(self, *names: str) -> bool:
        return any(column_key(name) in self.names for name in names)

    def require(self, *roles: str) -> None:
        if not (lacking := [role for role in roles if role not in self.columns]):
            return
        found = ", ".join(repr(name[:40]) for name in list(self.names.values())[:12])
        wanted = "; ".join(
            f"{role} (such as {' or '.join(map(repr, _USUAL.get(role, NAMES[role][:2])))})"
            for role in lacking
        )
        serves = "question" in self.columns and "passages" in roles and len(lacking) == 1
        raise RagevalError(
            f"{self.path} lacks a column of {wanted}. It has {found}. "
            f"Add it, or name its column in [tool.rageval.{self.suite}.columns]."
            + (" As it is, the file serves the pipeline suite." if serves else "")
        )


def open_questions(
    path: Path,
    suite: str,
    mapped: Mapping[str, str],
    encoding: str | None,
    *,
    log: bool = False,
    split: str = "test",
) -> QuestionFile:
    """A file's rows by role. `mapped` is the setting SUITE.columns, which overrules the names.

    In a `log` one column is the system's `response`, and the passages are those that it retrieved.
    `split` is the part of a BEIR folder.
    """
    if unknown := [role for role in mapped if role not in NAMES and role not in _SAME_ROLE]:
        raise RagevalError(
            f"Unknown setting '{suite}.columns.{unknown[0]}'. {suggestion(unknown[0], NAMES)}"
        )
    notes: list[str] = []
    if folder := labelled.beir_folder(path):
        stream, held = labelled.beir_rows(folder, split, notes), None
    else:
        written = iter_rows(path, [*mapped.values(), *_KNOWN], notes, encoding)
        # Parquet has the same columns throughout, and may be too large to hold.
        stream, held = flattened(written, path, notes), 999 if is_parquet(path) else None
    rows, fault = list(islice(stream, 1)), None
    try:
        rows.extend(islice(stream, held))
    except RagevalError as error:
        fault = error  # Correcting a line is wasted work on a file that lacks a column.
    shapes = {row.names: row for row in rows}.values()
    names = {column_key(name): name for row in shapes for name in row.names}
    for role, name in mapped.items():
        if column_key(name) not in names:
            raise fault or RagevalError(
                f"{path} has no column '{name}' (the setting {suite}.columns.{role}). "
                + suggestion(name, names.values())
            )
    layout = next(layout for layout in LAYOUTS if _fits(layout, names))
    stated = {_SAME_ROLE.get(role, role): name for role, name in mapped.items()}
    candidates = _candidates(layout, names, stated, log)
    if len(rivals := candidates.get("answer", [])) > 1 and "question" in candidates:
        candidates["answer"] = _references(rivals, rows, layout, suite, notes)
    if layout.scored and not log and "answer" not in stated and rivals == ["answer"]:
        notes.append(
            f"{path.name} holds a tool's scores, so its 'answer' may be a system's replies. They "
            "are taken for the right answers; to score them instead, use the logs suite."
        )
    if len(passages := candidates.get("passages", [])) > 1:
        # Exports write all their columns, filled or not.
        filled = [name for name in passages if any(row.items(name) for row in rows)]
        candidates["passages"] = filled or passages
    # The same column for every row, so that a blank cell never borrows another's. Only joined
    # files spell one column in two ways, which then never meet in a row.
    columns = {
        role: (first, *(n for n in rest if not any(n in row and first in row for row in shapes)))
        for role, (first, *rest) in candidates.items()
    }

    def entries() -> Iterator[MappedRow]:
        if fault:
            raise fault
        yield from (MappedRow(row, columns, layout) for row in chain(rows, stream))

    return QuestionFile(path, suite, names, columns, entries(), notes)


def _fits(layout: FileLayout, names: Mapping[str, str]) -> bool:
    marked = all(any(re.fullmatch(mark, key) for key in names) for mark in layout.marks)
    return marked and not any(column_key(name) in names for name in layout.unless)


def _candidates(
    layout: FileLayout, names: Mapping[str, str], stated: Mapping[str, str], log: bool
) -> dict[str, list[str]]:
    """The columns that may play each role, the preferred first."""
    taken = set(map(column_key, stated.values()))
    free = {key: name for key, name in names.items() if key not in taken}
    found = {role: [name] for role, name in stated.items()}

    def among(spellings: Iterable[str], prefixes: Sequence[str]) -> list[str]:
        keys = (column_key(prefix + name) for name in spellings for prefix in ("", *prefixes))
        return [free[key] for key in dict.fromkeys(keys) if key in free]

    roles = [role for role in NAMES if role not in stated and (log or role != "response")]
    for role in roles:
        usual = (*RETRIEVED, *NAMES[role]) if log and role == "passages" else NAMES[role]
        prefixes = layout.prefixes
        if role == "response":
            # With no ground truth beside them, a data set's outputs are the right answers.
            prefixes = ("outputs", "inputs") if among(TRUTH, prefixes) else ("inputs",)
        if columns := among(usual, prefixes) or among(layout.names.get(role, ()), prefixes):
            found[role] = columns
            del free[column_key(columns[0])]
    for role, pattern in layout.only.items():
        fitting = [name for key, name in free.items() if re.fullmatch(pattern, key)]
        if role in roles and role not in found and (len(fitting) == 1 or role == "answer"):
            found[role] = fitting
    return {role: columns for role, columns in found.items() if columns}


def _references(
    names: Sequence[str], rows: Sequence[Row], layout: FileLayout, suite: str, notes: list[str]
) -> list[str]:
    """Of several columns that could hold the right answer, those that do."""

    def among(spellings: Iterable[str]) -> list[str]:
        keys = {column_key(p + name) for name in spellings for p in ("", *layout.prefixes)}
        return [name for name in names if column_key(name) in keys]

    def answers(row: Row, name: str) -> set[str]:
        return {
            text.casefold() for text in MappedRow(row, {"answer": (name,)}, layout).answers()[0]
        }

    replies = among(MAYBE_REPLY)
    if truth := among((*TRUTH, *layout.truth)):
        if ignored := [n for n in replies if any(n in row and truth[0] in row for row in rows)]:
            notes.append(
                f"The column '{ignored[0]}' is ignored as a system's replies, beside '{truth[0]}'."
            )
        names = [name for name in names if name not in (*ignored, *among(MAYBE_TRUTH))]
    blank = [name for name in names if not any(row.get(name) is not None for row in rows)]
    if {*names} - {*blank, *replies}:
        names = [name for name in names if name not in blank]
    for other in names[1:]:
        for row in rows:
            if (one := answers(row, names[0])) and (two := answers(row, other)) and not one & two:
                setting = f"--rageval-set {suite}.columns.answer"
                raise row.error(
                    f"both '{names[0]}' and '{other}' could hold the right answer, and they "
                    f"differ. Say which: {setting}={names[0]} or {setting}={other}."
                )
    return list(names)
