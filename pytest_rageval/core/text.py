"""Foreign text made safe to print."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from pytest_rageval.core.secrets import hide_known

# Control codes, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# The first character of what CI systems obey in a log: ::error::, ##[error], ##vso[...].
_CI_COMMAND = re.compile(r"(?<![\w\]]):(?=:[a-zA-Z])|:(?=:[a-z-]+::)|#(?=#\w*\[)")
_PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")


def printable(text: str, limit: int | None = None) -> str:
    """One line in which nothing can act on a terminal or a CI system, cut to `limit` characters."""
    text = hide_known(text)
    if limit is not None and len(text) > limit:
        text = text[:limit] + "..."
    text = _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return without_ci_commands(text)


def without_ci_commands(text: str) -> str:
    return _CI_COMMAND.sub(r"\g<0>\\", text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def number(value: float | None, *, signed: bool = False) -> str:
    """Two decimals, or three where two would pass a near miss off as 0 or 1."""
    if value is None:
        return "n/a"
    value = round(value, 9) + 0.0
    digits = 3 if round(abs(value), 2) in (0, 1) and round(abs(value), 3) not in (0, 1) else 2
    return f"{value:+.{digits}f}" if signed else f"{value:.{digits}f}"


def some_of(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def shown_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def spreadsheet_text(text: str) -> str:
    """A cell that no spreadsheet runs as a formula."""
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") else text


def tidy(text: str) -> str:
    """Text that looks the same is the same item, whichever program saved it."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def placeholders(template: str) -> set[str]:
    return set(_PLACEHOLDER.findall(template))


def filled(template: str, fields: Mapping[str, str]) -> str:
    """Filled in one pass, so that braces in the fields stay text."""
    return _PLACEHOLDER.sub(lambda found: fields.get(found[1], found[0]), template)
