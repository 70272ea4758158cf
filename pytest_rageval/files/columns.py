"""The one mapper: which column of a file of questions or claims plays which role."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.text import some_of
from pytest_rageval.files import labelled, traces
from pytest_rageval.files.cells import is_blank
from pytest_rageval.files.entries import Columns, MappedRow
from pytest_rageval.files.flatten import flattened, with_passages_joined
from pytest_rageval.files.formats import is_parquet, iter_rows
from pytest_rageval.files.layouts import (
    GROUPS,
    LAYOUTS,
    LOOKS_LIKE,
    MAYBE_REPLY,
    MAYBE_TRUTH,
    NAMES,
    NESTED_ROWS,
    TRUTH,
    UNANSWERABLE,
    FileLayout,
)
from pytest_rageval.files.roles import Place, apart, candidates_for, holds_text, places_of
from pytest_rageval.files.rows import Row, column_key

_USUAL = {"answer": ("answer", "reference"), "passages": ("passages", "contexts")}
_SAME_ROLE = {"reference": "answer", "contexts": "passages"}
_KNOWN = [
    *(group + name for group in ("", *GROUPS) for names in NAMES.values() for name in names),
    *(*NESTED_ROWS, *GROUPS, "assert", "__expected", *traces.COLUMNS),
]
_READ_ANYWAY = re.compile(
    "|".join([r"_.*|assert|attributes.*|qas|supportingfacts", *map(column_key, UNANSWERABLE)])
)


@dataclass(frozen=True)
class QuestionFile:
    path: Path
    suite: str
    names: Mapping[str, str]
    """Every column as it was written, by its `column_key`."""
    columns: Columns
    entries: Iterator[MappedRow]
    notes: list[str]
    filled: Collection[str]
    """The columns that hold anything."""

    def unused(self, roles: Iterable[str]) -> list[str]:
        """The columns that play none of these roles."""
        used = {column_key(name) for role in roles for name in self.columns.get(role, ())}
        return [
            name
            for key, name in self.names.items()
            if name in self.filled and key not in used and not _READ_ANYWAY.fullmatch(key)
        ]

    def notes_for(self, roles: Iterable[str]) -> list[str]:
        """All that a user should know, once the rows are read for these roles."""
        names = [repr(name[:40]) for name in self.unused(roles)]
        unused = [f"No built-in score uses these columns: {some_of(names, 12)}."] if names else []
        return [*self.notes, *unused]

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
            + "".join(f" {note}" for note in self.notes)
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
    """A file's rows by role. `mapped` is the setting SUITE.columns, which overrules the names:
    it gives a role a column, a dotted path, or none at all with "".

    In a `log` one column is the system's `response`, and the passages are those that it retrieved.
    `split` is the part of a BEIR folder.
    """
    if unknown := [role for role in mapped if role not in NAMES and role not in _SAME_ROLE]:
        raise RagevalError(
            f"Unknown setting '{suite}.columns.{unknown[0]}'. {suggestion(unknown[0], NAMES)}"
        )
    notes: list[str] = []
    if labelled.beir_folder(path):
        stream, held = labelled.beir_rows(path, split, notes), None
    else:
        written = iter_rows(path, [*mapped.values(), *_KNOWN], notes, encoding)
        # Parquet has the same columns throughout, and may be too large to hold.
        held = 999 if is_parquet(path) else None
        stream = flattened(written, path, notes, mapped.values())
        stream = with_passages_joined(stream) if log else stream
    rows, fault = list(islice(stream, 1)), None
    try:
        rows.extend(islice(stream, held))
    except RagevalError as error:
        fault = error  # Correcting a line is wasted work on a file that lacks a column.
    shapes = {row.names: row for row in rows}.values()
    names = {column_key(name): name for row in shapes for name in row.names}
    for role, name in mapped.items():
        if name and column_key(name) not in names:
            raise fault or RagevalError(
                f"{path} has no column '{name}' (the setting {suite}.columns.{role}). "
                + suggestion(name, names.values())
            )
    layout = next(layout for layout in LAYOUTS if _fits(layout, names))
    stated = {_SAME_ROLE.get(role, role): name for role, name in mapped.items()}
    places = places_of(names, log)
    taken = set(map(column_key, stated.values()))
    free = {name: place for name, place in places.items() if column_key(name) not in taken}
    candidates = candidates_for(free, rows, layout, log, stated)
    candidates |= {role: [name] for role, name in stated.items() if name}
    if len(rivals := candidates.get("answer", [])) > 1 and "question" in candidates:
        candidates["answer"] = _references(rivals, places, rows, layout, suite, notes)
    outputs = [name for name, (side, _) in free.items() if side == "output"]
    if not (log or rivals) and (replies := candidates.get("response", outputs)):
        notes.append(
            f"'{replies[0]}' holds what a system gave, so it is no reference. To score it, use the "
            f"logs suite. If it is right, name it in {suite}.columns.answer."
        )
    if len(passages := candidates.get("passages", [])) > 1:
        # Exports write all their columns, filled or not.
        filled = [name for name in passages if any(row.items(name) for row in rows)]
        candidates["passages"] = filled or passages
    columns = {role: apart(found, shapes) for role, found in candidates.items()}

    def entries() -> Iterator[MappedRow]:
        if fault:
            raise fault
        yield from (MappedRow(row, columns, layout) for row in chain(rows, stream))

    in_use = {name for row in rows for name, cell in row.cells() if not is_blank(cell)}
    file = QuestionFile(path, suite, names, columns, entries(), notes, in_use)
    for role in ("answer", "passages") if log else ("answer",):
        if role not in stated and "question" in columns:
            _refuse_lookalikes(file, role, rows)
    return file


def _refuse_lookalikes(file: QuestionFile, role: str, rows: Sequence[Row]) -> None:
    """A run that passed over the references or the contexts would look better than it is."""
    if role in file.columns and column_key(file.columns[role][0]) not in MAYBE_REPLY:
        return
    for name in file.unused(file.columns):
        unknown = column_key(name) not in map(column_key, _KNOWN)
        if unknown and re.fullmatch(LOOKS_LIKE[role], column_key(name)) and holds_text(name, rows):
            setting = f"--rageval-set {file.suite}.columns.{_USUAL[role][1]}="
            raise RagevalError(
                f"{file.path}: the column '{name}' is not used, but may hold the "
                f"{_USUAL[role][1]}. Say which: {setting}{name} if it does, or else "
                f"{setting}{file.columns.get(role, ('',))[0]}"
            )


def _fits(layout: FileLayout, names: Mapping[str, str]) -> bool:
    marked = all(any(re.fullmatch(mark, key) for key in names) for mark in layout.marks)
    return marked and not any(column_key(name) in names for name in layout.unless)


def _references(
    names: Sequence[str],
    places: Mapping[str, Place],
    rows: Sequence[Row],
    layout: FileLayout,
    suite: str,
    notes: list[str],
) -> list[str]:
    """Of several columns that could hold the right answer, those that do."""

    def among(spellings: Iterable[str]) -> list[str]:
        return [name for name in names if places[name][1] in map(column_key, spellings)]

    def answers(row: Row, name: str) -> set[str]:
        return {
            text.casefold() for text in MappedRow(row, {"answer": (name,)}, layout).answers()[0]
        }

    truth = among((*TRUTH, *layout.truth)) or [n for n in names if places[n][0] == "expected"]
    replies = [name for name in among(MAYBE_REPLY) if name not in truth]
    if truth:
        if ignored := [n for n in replies if any(n in row and truth[0] in row for row in rows)]:
            notes.append(
                f"The column '{ignored[0]}' is ignored as a system's replies, beside '{truth[0]}'."
            )
        names = [n for n in names if n in truth or n not in (*ignored, *among(MAYBE_TRUTH))]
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
