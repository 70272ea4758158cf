"""What a cell holds: text, or a list or object that was saved as text.

Functions raise ValueError with a phrase that follows "the column X".
"""

import ast
import datetime
import json
import re
import warnings
from contextlib import suppress
from typing import Any

_STRING = r"""'[^'\\\n]*(?:\\.[^'\\\n]*)*'|"[^"\\\n]*(?:\\.[^"\\\n]*)*\""""
_ITEM = re.compile(rf"\s*(?:np\.str_\(({_STRING})\)|({_STRING}))\s*,?")
_NUMPY_ARRAY = re.compile(r"array\((\[.*\])(?:,\s*dtype=[^()]*)?\)", re.DOTALL)
_INNER_ARRAY = re.compile(r"(?<=': )array\((\[.*?\])(?:,\s*dtype=[^()]*)?\)", re.DOTALL)
_OPENS_A_LIST = re.compile(rf"""\[\s*(?:["'\[{{]|np\.str_|\]$)|\(\s*(?:{_STRING})\s*,""")
_PRINTED_OBJECTS = re.compile(r"\[\s*([A-Z]\w*)\(\w+=.*\)\s*\]", re.DOTALL)
_LIST_OF_NUMBERS = re.compile(r"\[[-\d.,\s]*\]")
_TABLE_LINE = re.compile(r"^ *\|.*\| *$|-{3}:?\s*\||\|\s*:?-{3}", re.MULTILINE)


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        # pandas turns a missing value into "nan".
        return not value or value.isspace() or value == "nan"
    return value is None or (isinstance(value, float) and value != value)


def as_text(value: Any) -> str:
    """A single value as a person would read it; blank is ""."""
    if is_blank(value):
        return ""
    if isinstance(value, list | tuple | set | dict):
        raise ValueError(f"holds {'an object' if isinstance(value, dict) else 'a list'}, not text")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace").strip()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return _well_formed(str(value)).replace("\0", "").strip()


def _well_formed(text: str) -> str:
    """An escape may spell half an emoji, which no file or tokenizer takes."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_nested(value: Any) -> Any:
    """A list or object from its JSON or Python text. Any other value is returned as it is."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if not text.startswith(("[", "(", "{", "array(")):
        return value
    if array := _NUMPY_ARRAY.fullmatch(text):
        text = array[1]
    is_list = _OPENS_A_LIST.match(text) or _LIST_OF_NUMBERS.fullmatch(text)
    if not (is_list or re.match(r"""\{\s*["'}]""", text)):
        return value
    try:
        parsed = _parse(text)
    except (RecursionError, MemoryError):
        raise ValueError("is nested too deeply") from None
    except (ValueError, SyntaxError, TypeError):
        if not is_list or text.startswith("(") or re.match(r"\[\[?[^\]\"']*\]", text):
            return value  # Prose, such as "[[Wiki link]] text".
        raise ValueError(
            'starts like a list but is not one: it may be cut off. Write it as ["first", "second"]'
        ) from None
    # A set has no order, so its text would differ from run to run.
    return value if isinstance(parsed, set) else parsed


def as_json(value: Any) -> Any:
    """Like `as_nested`, but a JSON string is read too, and text that is not JSON stays text."""
    with suppress(ValueError):
        if isinstance(value, str) and value.startswith('"'):
            value = json.loads(value, strict=False)
        return as_nested(value)
    return value


def _parse(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError:
        pass
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Unknown escapes, such as in 'C:\docs'.
        # NumPy prints no commas, and Python would join such strings into one.
        items, position = [], 1
        while item := _ITEM.match(text, position):
            items.append(ast.literal_eval(item[1] or item[2]))
            position = item.end()
        if text[position:].strip() in ("]", ")"):
            return items
        # pandas prints the arrays inside an object so.
        return ast.literal_eval(_INNER_ARRAY.sub(r"\1", text))


def as_list(value: Any, pipes: bool = False) -> list[Any]:
    """The non-blank items of a list in any spelling; a single value is a list of one.

    With `pipes`, "a|b" is two items, unless the pipes draw a Markdown table.
    """
    value = as_nested(value)
    if isinstance(value, str) and (printed := _PRINTED_OBJECTS.fullmatch(value.strip())):
        raise ValueError(f"holds printed {printed[1]} objects: export a list of their texts")
    if pipes and isinstance(value, str) and not _TABLE_LINE.search(value):
        value = value.split("|")
    items = value if isinstance(value, list | tuple) else [value]
    if any(item is Ellipsis for item in items):
        raise ValueError("holds a list shortened with '...': export it in full")
    return [item for item in items if not is_blank(item)]
