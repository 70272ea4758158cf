"""JSON, JSONL and YAML."""

import json
import re
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.files.cells import is_blank
from pytest_rageval.files.promptfoo import tests_of
from pytest_rageval.files.rows import Row, column_key
from pytest_rageval.files.traces import is_span

_GAP = re.compile(r"(?:[\s,\[\]]+|(?://|#).*)*")
"""What may stand between rows: an array's brackets and commas, and comment lines."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if result[key] != value:
                raise ValueError(f"the key {key!r} appears twice in one object, with two values")
    return result


# pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=lambda _: None, strict=False)


def json_rows(text: str, path: Path, known: Set[str]) -> Iterator[Row]:
    """Rows from an array, from objects one after another, or from one object that holds them."""
    start = line_start = number = depth = 0
    line = 1
    while gap := _GAP.match(text, start):
        marks = re.sub(r"(?://|#).*", "", gap[0])
        depth += marks.count("[") - marks.count("]")
        line += text.count("\n", line_start, gap.end())
        line_start, number = gap.end(), number + 1
        if line_start == len(text):
            break
        # Minified JSON is all one line.
        where = f"{path}, line {line}" + (f", item {number}" if depth and line == 1 else "")
        value, start = _value(text, line_start, where)
        if number == 1 and not depth and isinstance(value, dict) and not text[start:].strip():
            yield from _whole_file(value, where, path, known)
        else:
            yield from _row(value, where)
    if depth:
        raise RagevalError(f"{path}, line {line}: the array never ends; the file is cut off.")


def _value(text: str, start: int, where: str) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise RagevalError(
            f"{where}: the JSON that starts here is malformed or cut off "
            f"({error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}). "
            "Correct or remove it."
        ) from None
    except RecursionError:
        raise RagevalError(f"{where}: the JSON is nested too deeply. Flatten it.") from None
    except ValueError as error:
        raise RagevalError(f"{where}: {error}. Correct it.") from None


def yaml_rows(text: str, path: Path, known: Set[str]) -> Iterator[Row]:
    import yaml

    class Loader(yaml.SafeLoader):  # type: ignore[misc]
        """Leaves `no` and `007` as the text that they are."""

        yaml_implicit_resolvers = {  # noqa: RUF012
            start: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
            for start, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
        }

    try:
        documents = [value for value in yaml.load_all(text, Loader) if value is not None]
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        cause = getattr(error, "problem", error)
        raise RagevalError(f"{where}: the YAML is malformed ({cause}). Correct it.") from None
    if len(documents) == 1 and isinstance(documents[0], dict):
        yield from _whole_file(documents[0], str(path), path, known)
        return
    rows = (row for value in documents for row in (value if isinstance(value, list) else [value]))
    for number, row in enumerate(rows, 1):
        yield from _row(row, f"{path}, item {number}")


def _row(value: Any, where: str) -> Iterator[Row]:
    if not (isinstance(value, dict) or value is None):
        raise RagevalError(f'{where}: a row must be an object, like {{"column": "value"}}.')
    if value and not all(map(is_blank, value.values())):
        yield Row.of(where, value.items())


def _whole_file(value: dict[str, Any], where: str, path: Path, known: Set[str]) -> Iterator[Row]:
    if isinstance(run := value.get("testRunData"), dict):  # DeepEval's latest run.
        value = run
    if "tests" in value and value.keys() & {"prompts", "providers", "defaultTest"}:
        rows: list[Any] | None = tests_of(value, path)
    elif is_span(Row.of(where, value.items())):
        rows = None
    elif (rows := _from_columns(value, path, known)) is None:
        rows = _wrapped(value, path, known)
    if rows is None:
        yield from _row(value, where)
        return
    for number, row in enumerate(rows, 1):
        yield from _row(row, f"{path}, item {number}")


def _from_columns(value: dict[str, Any], path: Path, known: Set[str]) -> list[Any] | None:
    """Rows of {"question": [...], "answer": [...]}, or of pandas' {"question": {"0": ...}}."""
    if sum(column_key(name) in known for name in value) < 2:
        return None
    columns = list(value.values())
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return [{name: value[name][index] for name in value} for index in columns[0]]
    if not all(isinstance(column, list) for column in columns):
        return None
    if len({len(column) for column in columns}) > 1:
        sizes = ", ".join(f"{name!r} has {len(column)}" for name, column in value.items())
        raise RagevalError(f"{path}: its columns differ in length ({sizes}). Make them equal.")
    return [dict(zip(value, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _wrapped(value: dict[str, Any], path: Path, known: Set[str]) -> list[Any] | None:
    """Rows of {"version": 1, "data": [...]}."""

    def matches(row: dict[str, Any]) -> int:
        return sum(column_key(name) in known for name in row)

    lists = [
        name
        for name, rows in value.items()
        if isinstance(rows, list)
        and rows
        and isinstance(rows[0], dict)
        and (matches(rows[0]) > matches(value) or not matches(value))
    ]
    lists = [name for name in lists if matches(value[name][0])] or lists
    if len(lists) > 1:
        raise RagevalError(
            f"{path}: both {lists[0]!r} and {lists[1]!r} hold rows. Save the one you mean alone."
        )
    return list(value[lists[0]]) if lists else None
