"""The summary as lines of terminal text."""

import re
import shutil
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_rageval.core.findings import Table
from pytest_rageval.core.text import printable, shown_path
from pytest_rageval.reports import layout, wording
from pytest_rageval.reports.layout import Part, Text
from pytest_rageval.runs.results import Summary

Style = Literal["bold", "red", "yellow", "green"] | None

_TABLE_WIDTH = 100
_NUMERIC = re.compile(r"[-+]?[\d.,]+%?|n/a|")
_VERDICT_STYLES: dict[str, Style] = {"pass": "green", "fail": "red", "": None}
_PREFIXES = {"warning": "! ", "gate": "- ", "cause": "  ", "case": "    * "}


class Line(NamedTuple):
    text: str
    style: Style = None


def terminal_width() -> int:
    # Logs have no width of their own, and the tables are laid out for 100 columns.
    return min(shutil.get_terminal_size((_TABLE_WIDTH, 24)).columns, 120)


def summary_title(summary: Summary) -> str:
    partial = " (partial)" if summary.partial else ""
    return printable(f"rageval{partial}: {wording.heading(summary)}")


def summary_lines(summary: Summary, width: int = 100, *, verbose: bool = False) -> Iterator[Line]:
    for number, text in enumerate(summary.conclusion):
        yield from _wrapped(text, "", width, None if number else "bold")
    for section in summary.sections:
        main, more = layout.section_parts(summary, section)
        if (parts := main + more if verbose else main) or section.statuses:
            heading = layout.section_heading(summary, section, verbose=verbose)
            yield from _wrapped(f"{section.suite}: {heading}", "", width, "bold")
            yield from _lines(parts, width, "  ")
    main, more = layout.run_parts(summary)
    yield from _lines(main + more if verbose else main, width)
    folder = shown_path(summary.folder or Path("RUN"))
    yield from _lines(layout.verdict_parts(summary, folder, verbose=verbose), width)


def summary_text(summary: Summary, width: int = 100, *, verbose: bool = False) -> str:
    """The whole summary without colour."""
    title = f" {summary_title(summary)} ".center(width, "=")
    return "\n".join(
        [title, *(line.text for line in summary_lines(summary, width, verbose=verbose))]
    )


def table_lines(table: Table, indent: str = "  ") -> Iterator[Line]:
    """Aligned columns, numbers to the right."""
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    columns = max(map(len, rows))
    rows = [row + [""] * (columns - len(row)) for row in rows]
    widths = [max(_width(row[i]) for row in rows) for i in range(columns)]
    right = [i > 0 and all(_NUMERIC.fullmatch(r[i]) for r in rows[1:]) for i in range(columns)]
    for row in rows if any(rows[0]) else rows[1:]:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [g + c if r else c + g for c, g, r in zip(row, gaps, right, strict=True)]
        # A remark has no heading, so it can move into empty cells to keep its line short.
        while not rows[0][-1] and len(cells) > 2 and cells[-2].isspace():
            if len((indent + "  ".join(cells)).rstrip()) <= _TABLE_WIDTH:
                break
            del cells[-2]
        failed = any(cell.endswith("FAIL") for cell in row)
        yield Line((indent + "  ".join(cells)).rstrip(), "red" if failed else None)


def _lines(parts: Iterable[Part], width: int, indent: str = "") -> Iterator[Line]:
    for part in parts:
        if isinstance(part, Text) and part.kind == "command":
            yield Line(f"To read the first: {printable(part.text)}")
        elif isinstance(part, Text):
            style = (
                "yellow" if part.kind == "warning" else _VERDICT_STYLES.get(part.verdict, "yellow")
            )
            yield from _wrapped(part.text, _PREFIXES.get(part.kind, indent), width, style)
        else:
            yield from _wrapped(part.title, indent, width)
            if isinstance(part, Table):
                yield from table_lines(part, f"{indent}  " if part.title else "  ")
            else:
                yield from (Line(f"    | {printable(line, 200)}") for line in part.text.split("\n"))


def _wrapped(text: str, prefix: str, width: int, style: Style = None) -> Iterator[Line]:
    # Continuations are indented, so foreign text never starts a line as a CI command would.
    for line in textwrap.wrap(
        printable(text, 2000),
        max(width, 40),
        initial_indent=prefix,
        subsequent_indent=" " * max(2, len(prefix)) + ("  " if prefix.isspace() else ""),
        break_long_words=False,
        break_on_hyphens=False,
    ):
        yield Line(line, style)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
