"""A document as its reader sees it: headings, paragraphs and listings, without markup."""

import os
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

from bs4 import BeautifulSoup, ParserRejectedMarkup
from bs4.element import CData, NavigableString, Tag
from click import unstyle

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.files.text import MAX_BYTES, read_text, too_large

Kind = Literal["heading", "prose", "listing"]
"""A listing is code or a table row: it is searched, but says too little alone to be asked about."""

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["title", "h1", "h2", "h3", "h4", "h5", "h6"], "heading"),
    **dict.fromkeys(["pre", "tr"], "listing"),
    **dict.fromkeys(["p", "li", "dt", "dd", "div", "blockquote", "section", "article"], "prose"),
}
_NOT_CONTENT = "script, style, template, nav, footer, [role=navigation], [hidden], .headerlink"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_DAMAGED = "{} is damaged or has a password ({}). Save it again."
# Front matter, and the directives of site generators.
_NOT_SHOWN = re.compile(r"\A---\n\w(?s:.*?)\n---\n|^:::.*\n(?: +:.*\n)*", re.M)
# MkDocs indents a note's text, which plain Markdown would take for code.
_NOTE = re.compile(r"^(?:!!!|\?\?\?|===).*\w.*\n((?: {4}.*\n|\n)*)", re.M)


@dataclass(frozen=True)
class Block:
    kind: Kind
    text: str


def find_files(docs: Path) -> list[Path]:
    """The file itself, or all in a folder but for hidden ones and installed packages."""
    if not docs.exists():
        raise RagevalError(f"{docs} does not exist. Name a folder of documents, or one document.")
    found = [docs] if docs.is_file() else []
    for folder, inner, names in os.walk(docs):
        inner[:] = [n for n in inner if n[0] != "." and n not in ("node_modules", "site-packages")]
        found += (Path(folder, name) for name in names if name[0] != ".")
    return sorted(found)


def _html(markup: str) -> Iterator[Block]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Advice to programmers, on XHTML and very short pages.
        page = BeautifulSoup(markup, "html.parser")
    for tag in page.select(_NOT_CONTENT):
        tag.extract()
    for tag in page.select("td p, th p"):
        tag.insert_after(" ")
        tag.unwrap()  # Word puts a paragraph in every cell.
    for tag in page.select("br, td, th"):
        tag.insert_after(" ")

    def holder(text: NavigableString) -> Tag:
        return next((tag for tag in text.parents if tag.name in _KINDS), page)

    texts = [node for node in page.descendants if isinstance(node, NavigableString)]
    shown = (text for text in texts if type(text) in (NavigableString, CData))
    for _, group in groupby(shown, lambda text: id(holder(text))):
        parts = list(group)
        yield Block(_KINDS.get(holder(parts[0]).name, "prose"), "".join(parts))


def _markdown(text: str) -> Iterator[Block]:
    from markdown_it import MarkdownIt

    text = _NOT_SHOWN.sub("\n", text + "\n")
    text = _NOTE.sub(lambda note: "\n" + re.sub(r"(?m)^ {4}", "", note[1]), text)
    return _html(MarkdownIt().enable("table").render(text))


def _restructured(text: str) -> Iterator[Block]:
    from docutils.core import publish_parts

    # Docutils does not know Sphinx's roles, such as :class:`Client` and :ref:`text <target>`.
    text = re.sub(r"(?::[\w.-]+)+:`[~!]?([^`<]+?)(?:\s*<[^`]*>)?`", r"``\1``", text)
    quiet = {"report_level": 5, "halt_level": 5, "_disable_config": True}
    no_other_files = {"file_insertion_enabled": False, "raw_enabled": False}
    parts = publish_parts(text, writer="html5", settings_overrides=quiet | no_other_files)
    return _html(parts["html_body"])


def _plain(text: str) -> Iterator[Block]:
    return (Block("prose", paragraph) for paragraph in re.split(r"\n\s*\n", text))


def _pdf_text(path: Path) -> str:
    try:
        import pypdf
    except ImportError:
        raise RagevalError(f"{path} needs: pip install 'pytest-rageval[pdf]'") from None
    try:
        return "\n\n".join(page.extract_text() for page in pypdf.PdfReader(path).pages)
    except Exception as error:  # Damage shows as errors of many types.
        raise RagevalError(_DAMAGED.format(path, error)) from None


def _docx_html(path: Path) -> str:
    try:
        import mammoth
    except ImportError:
        raise RagevalError(f"{path} needs: pip install 'pytest-rageval[docx]'") from None
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_BYTES:
            with path.open("rb") as file:
                return str(mammoth.convert_to_html(file, convert_image=lambda image: []).value)
    except Exception as error:  # Damage shows as errors of many types.
        raise RagevalError(_DAMAGED.format(path, error)) from None
    raise too_large(path, MAX_BYTES)


_UNPACKERS = {".pdf": _pdf_text, ".docx": _docx_html}
READERS: dict[str, Callable[[str], Iterator[Block]]] = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], _markdown),
    ".rst": _restructured,
    **dict.fromkeys([".html", ".htm", ".docx"], _html),
    **dict.fromkeys([".txt", ".pdf"], _plain),
}


def read_blocks(path: Path, notes: list[str], encoding: str | None) -> list[Block]:
    suffix = path.suffix.lower()
    whole = _UNPACKERS[suffix](path) if suffix in _UNPACKERS else read_text(path, notes, encoding)
    try:
        blocks = list(READERS[suffix](unstyle(whole)))
    except (ParserRejectedMarkup, RecursionError):
        raise RagevalError(f"{path} has markup that cannot be read. Save it as text.") from None
    texts = ((each.kind, " ".join(_CONTROL.sub(" ", each.text).split())) for each in blocks)
    return [Block(kind, text) for kind, text in texts if text]
