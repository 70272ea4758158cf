"""A row, whose columns are found however their names are spelt."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.files.cells import as_list, as_nested, as_text, is_blank

T = TypeVar("T")

_CLASH = object()


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """The same for `expected_output`, ` Expected Output` and `expectedOutput`."""
    name = name.strip().casefold()
    # `_id` is not `id`: exports hold both.
    return ("_" if name.startswith("_") else "") + re.sub(r"[\W_]+", "", name)


@dataclass(frozen=True)
class Row:
    """Each getter takes a column's possible names, and reads the first that is not blank."""

    where: str
    """Such as "claims.csv, line 7"."""
    names: tuple[str, ...]
    """The columns as they were written."""
    _cells: Mapping[str, Any]

    @classmethod
    def of(cls, where: str, cells: Iterable[tuple[Any, Any]]) -> "Row":
        names: list[str] = []
        keyed: dict[str, Any] = {}
        for name, value in cells:
            # The keys of an object in Python's spelling may be numbers.
            names.append(str(name).strip())
            key = column_key(names[-1])
            if is_blank(keyed.get(key)):
                keyed[key] = value
            elif not is_blank(value) and value != keyed[key]:
                keyed[key] = _CLASH
        return cls(where, tuple(names), keyed)

    def __contains__(self, name: str) -> bool:
        """Whether the column exists, blank or not."""
        return column_key(name) in self._cells

    def cells(self) -> list[tuple[str, Any]]:
        return [(name, self._cells[column_key(name)]) for name in self.names]

    def as_json(self) -> dict[str, Any]:
        """The cells as JSON values. A date is text, and NaN is None."""
        cells = {name: value for name, value in self.cells() if value is not _CLASH}
        text = json.dumps(cells, default=as_text, skipkeys=True)
        return dict(json.loads(text, parse_constant=lambda _: None))

    def get(self, *names: str) -> Any:
        """The value as the file holds it, or None."""
        return self.read(names, lambda value: value)

    def text(self, *names: str) -> str:
        """A single value as stripped text, or ""."""
        return self.read(names, as_text)

    def nested(self, *names: str) -> Any:
        """Like `get`, but a list or object saved as JSON or Python text is parsed."""
        return self.read(names, as_nested)

    def items(self, *names: str) -> list[Any]:
        """A list in any spelling."""
        return self.read(names, as_list)

    def texts(self, *names: str, pipes: bool = False) -> tuple[str, ...]:
        """Like `items`, each as stripped text. With `pipes`, "a|b" is two items."""
        return self.read(names, lambda value: tuple(map(as_text, as_list(value, pipes))))

    def records(self, name: str, fields: tuple[str, ...] = ()) -> list["Row"]:
        """A list of objects, a list of lists of `fields`, or an object of parallel lists."""
        value = self.nested(name) or []
        if isinstance(value, dict) and all(isinstance(part, list) for part in value.values()):
            fields, value = tuple(value), list(map(list, zip(*value.values(), strict=False)))
        records = []
        for part in value if isinstance(value, list) else [None]:
            if isinstance(part, list) and len(part) == len(fields):
                part = dict(zip(fields, part, strict=True))
            if not isinstance(part, dict):
                raise self.error(
                    f"the column '{name}' is not laid out as its data set has it. Correct the row."
                )
            records.append(Row.of(self.where, part.items()))
        return records

    def error(self, problem: str) -> RagevalError:
        return RagevalError(f"{self.where}: {problem}")

    def read(self, names: Iterable[str], convert: Callable[[Any], T]) -> T:
        """The value converted. The text of a ValueError follows "the column X"."""
        for name in names:
            value = self._cells.get(column_key(name))
            if value is _CLASH:
                raise self.error(f"two columns are named '{name}', and differ. Rename one.")
            if not is_blank(value):
                try:
                    return convert(value)
                except ValueError as problem:
                    raise self.error(f"the column '{name}' {problem}.") from None
        return convert(None)
