"""Turns nested files into one flat row per question."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pytest_rageval.files import labelled, promptfoo, traces
from pytest_rageval.files.cells import as_json, is_blank
from pytest_rageval.files.layouts import MEMBERS, NAMES, NESTED_ROWS
from pytest_rageval.files.paths import at
from pytest_rageval.files.roles import SIDES
from pytest_rageval.files.rows import Row, column_key

_OWN_ROLE = {
    side: {column_key(name) for name in (*NAMES[role], *MEMBERS[role])}
    for side, role in (("input", "question"), ("output", "response"), ("expected", "answer"))
}


def flattened(
    rows: Iterator[Row], path: Path, notes: list[str], mapped: Collection[str]
) -> Iterator[Row]:
    """`mapped` are the columns that the user named. A dotted path becomes a column."""
    first = list(islice(rows, 1))
    rows = chain(first, rows)
    unchecked: set[str] = set()
    whole = set(map(column_key, mapped))
    for row in traces.trace_rows(rows, notes) if any(map(traces.is_span, first)) else rows:
        if row.names == ("header",):  # MRQA's first line.
            continue
        if labelled.is_retrieval_set(row):
            yield from labelled.retrieval_set_rows(row)
            continue
        flat = _with_paths(_ungrouped(row, whole), row, mapped)
        if promptfoo.is_test(row):
            yield promptfoo.with_reference(flat, path, unchecked)
        else:
            yield from _unnested(flat)
    if unchecked:
        notes.append(f"These promptfoo assertions are not checked: {', '.join(sorted(unchecked))}.")


def _ungrouped(row: Row, whole: Collection[str]) -> Row:
    """The members of `input`, `output` and their like as columns, from objects or from JSON."""
    if SIDES.keys().isdisjoint(map(column_key, row.names)):
        return row
    cells = []
    for name, cell in row.cells():
        side = SIDES.get(key := column_key(name))
        value = as_json(cell) if side else cell
        if side and key not in whole and isinstance(value, dict):
            members = _members(value)
            # A question or an answer may itself be JSON, which a plural such as `inputs` is not.
            named = _OWN_ROLE[side] & {column_key(str(member)) for member in members}
            if named or value is cell or key.endswith("s"):
                cells += [(f"{name}.{member}", part) for member, part in members.items()]
                continue
            value = next(iter(members.values())) if len(members) == 1 else cell
        cells.append((name, value if isinstance(value, str) else cell))
    return Row.of(row.where, cells)


def _members(group: dict[Any, Any]) -> dict[Any, Any]:
    """Langfuse saves a function's call as `args` and `kwargs`."""
    args, named = group.get("args"), group.get("kwargs")
    if not (isinstance(args, list) and isinstance(named, dict)):
        return group
    first = next((arg for arg in args if isinstance(arg, str)), args[0] if args else None)
    if isinstance(first, dict):
        return {**first, **named}
    return named if first is None else {"args": first, **named}


def _with_paths(flat: Row, row: Row, mapped: Iterable[str]) -> Row:
    paths = [name for name in mapped if "." in name and name not in flat]
    found = [(name, part) for name in paths if (part := at(dict(row.cells()), name)) is not None]
    return Row.of(flat.where, [*flat.cells(), *found]) if found else flat


def _unnested(row: Row) -> Iterator[Row]:
    outer, inner = NESTED_ROWS
    parts = row.nested(outer)
    if isinstance(parts, list) and parts and isinstance(parts[0], dict) and inner in parts[0]:
        for number, part in enumerate(row.records(outer), 1):
            yield from _unnested(Row.of(f"{row.where}, paragraph {number}", part.cells()))
    elif questions := row.records(inner):
        for number, question in enumerate(questions, 1):
            where = f"{row.where}, question {number}" if len(questions) > 1 else row.where
            shared = {"context": row.get("context"), inner: None}
            yield Row.of(where, {**shared, **dict(question.cells())}.items())
    else:
        yield row


def with_passages_joined(rows: Iterable[Row]) -> Iterator[Row]:
    """One row for an answer that a log spreads over a row per `passage` and `passage_id`."""
    held: list[Row] = []
    for row in rows:
        if held and not _goes_on(held, row):
            yield _joined(held)
            held = []
        if "passage_id" in row and "passage" in row:
            held.append(row)
        else:
            yield row
    if held:
        yield _joined(held)


def _goes_on(held: list[Row], row: Row) -> bool:
    same = ("query_id", "query_run", *NAMES["question"], *NAMES["response"])
    pairs = (([other.get(name) for other in held], row.get(name)) for name in same)
    return row.get("passage_id") not in [
        None,
        *(other.get("passage_id") for other in held),
    ] and all(
        value is None or {*map(repr, earlier)} <= {repr(value), "None"} for earlier, value in pairs
    )


def _joined(rows: list[Row]) -> Row:
    cells = {name: cell for row in rows[::-1] for name, cell in row.cells() if not is_blank(cell)}
    for name in rows[0].names:
        if column_key(name) in ("passage", "passageid"):
            cells[name] = [row.get(name) for row in rows]
    return Row.of(rows[0].where, {**dict(rows[0].cells()), **cells}.items())
