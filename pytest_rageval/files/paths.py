"""Finds a nested value by a dotted path, such as `output.choices.0.text`."""

from collections.abc import Mapping
from typing import Any

from pytest_rageval.files.cells import as_json, is_blank
from pytest_rageval.files.rows import column_key


def at(value: Any, *paths: str) -> Any:
    """The value at the first of these paths that has one, or None.

    The way may lead through JSON text, and through keys that hold dots themselves. In a list, a
    number picks one item, and a name is sought in every item.
    """
    return next((found for path in paths if not is_blank(found := _at(value, path))), None)


def _at(value: Any, path: str) -> Any:
    if not path:
        return value
    value = as_json(value)
    step, _, rest = path.partition(".")
    if isinstance(value, list | tuple):
        if not step.removeprefix("-").isdecimal():
            found = [part for item in value if not is_blank(part := _at(item, path))]
            return found if found or not value else None
        return _at(value[int(step)], rest) if -len(value) <= int(step) < len(value) else None
    if not isinstance(value, Mapping):
        return None
    key, members = column_key(step), {}
    for name, part in value.items():
        first, dot, member = str(name).partition(".")
        if column_key(first) != key or is_blank(part):
            continue
        if dot:
            members[member] = part
        elif (whole := _at(part, rest)) is not None:
            return whole
    firsts = {member.partition(".")[0] for member in members}
    if firsts and all(map(str.isdecimal, firsts)):  # A list, written as `name.0.text`.
        return _at([_at(members, number) for number in sorted(firsts, key=int)], rest)
    return _at(members, rest) if members else None
