"""The summary as Markdown for a pull request: verdict first, detail folded away."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from pytest_rageval.core.findings import Table
from pytest_rageval.core.text import printable
from pytest_rageval.reports import layout, wording
from pytest_rageval.reports.layout import Part, Text
from pytest_rageval.runs.results import Summary

_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
# GitHub links mentions and bare addresses even when they are escaped; a word joiner stops it.
_AUTOLINK = re.compile(r"(@(?=\w)|:(?=//)|www(?=\.))", re.IGNORECASE)
_LIST_ITEMS = {"gate": "- {}", "cause": "- {}", "case": "  - {}"}
_FORMS = {"note": "{}", "warning": "> **Warning:** {}", "verdict": "**{}**", **_LIST_ITEMS}


def render_markdown(summary: Summary) -> str:
    return "\n\n".join(_paragraphs(summary)) + "\n"


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(text, 2000))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _AUTOLINK.sub(r"\1&#8288;", text)


def _paragraphs(summary: Summary) -> Iterator[str]:
    yield f"## rageval: {_escaped(wording.heading(summary))}"
    yield from _written(Text(text, "verdict") for text in summary.conclusion[:1])
    yield from _written(map(Text, summary.conclusion[1:]))
    yield from _written(layout.verdict_parts(summary, "RUN"))
    main, more = layout.run_parts(summary)
    yield from _written(main)
    for section in summary.sections:
        first, rest = layout.section_parts(summary, section)
        if first or rest or section.statuses:
            yield f"### {_escaped(section.suite)}"
            yield _escaped(layout.section_heading(summary, section, verbose=True))
            yield from _written(first)
            yield from _folded("More", rest)
    yield from _folded("Gates and method" if summary.gates.results else "Method", more)


def _folded(title: str, parts: Sequence[Part]) -> Iterator[str]:
    if parts:
        yield f"<details><summary>{title}</summary>"
        yield from _written(parts)
        yield "</details>"


def _written(parts: Iterable[Part]) -> Iterator[str]:
    for listed, group in groupby(parts, lambda p: isinstance(p, Text) and p.kind in _LIST_ITEMS):
        yield ("\n" if listed else "\n\n").join(map(_part, group))


def _part(part: Part) -> str:
    if isinstance(part, Text) and part.kind == "command":
        return f"To read the first, open report.html or run:\n\n{_fenced([part.text])}"
    if isinstance(part, Text):
        return _FORMS[part.kind].format(_escaped(part.text))
    body = _table(part) if isinstance(part, Table) else _fenced(part.text.split("\n"))
    return f"{_escaped(part.title)}\n\n{body}" if part.title else body


def _fenced(lines: Iterable[str]) -> str:
    text = "\n".join(printable(line, 200) for line in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _table(table: Table) -> str:
    rows = [[_escaped(cell) for cell in row] for row in (table.header, *table.rows)]
    rows.insert(1, ["---"] * len(table.header))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
