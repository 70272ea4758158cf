import sys
import zipfile

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.questions.passages import read_passages

FACT = "The café's ferry leaves pier 4 at noon, and takes bikes & prams."
FORMS = {
    "a.md": """\
---
title: Not shown to the reader at all
---
# Ferry

The café's **ferry** leaves [pier 4](piers.md "Piers") at `noon`,
and takes bikes &amp; prams.

<!-- A comment that the reader never sees. -->
```
book_a_ferry(pier=4, time="noon")
```
""",
    "note.MD": f'Ferry\n=====\n\n!!! note "Times"\n    {FACT}\n\n::: ferry.Api\n    :members:\n',
    "a.rst": """\
Ferry
=====

The café's *ferry* leaves :ref:`pier 4 <piers>` at :term:`noon`,
and takes `bikes <bikes.html>`_ & prams.

.. toctree::

   piers

.. code-block:: python

   book_a_ferry(pier=4, time="noon")
""",
    "a.html": """\
<!doctype html><style>p { color: red; background: blue }</style>
<nav>Home, timetables, tickets and contact</nav><h1>Ferry</h1>
<div><p>The caf&eacute;'s <b>fer</b>ry leaves<br>pier 4 at noon,
and takes bikes &amp; prams.</div><script>document.title = "A long title"</script>
<table><tr><td>Return ticket for adults</td><td>9 euros</td></tr></table>""",
    "a.txt": FACT.replace("noon, ", "\x1b[32mnoon\x1b[0m,\n").replace(" pier", "\x01pier"),
}


def asked(folder, notes=None):
    return [each for each in read_passages(folder, [] if notes is None else notes) if each.askable]


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_format_gives_the_text_that_a_reader_sees(tmp_path, name, encoding):
    (tmp_path / name).write_text(FORMS[name], encoding=encoding, newline="\r\n")
    [passage] = asked(tmp_path)
    assert (passage.source, passage.text) == (name, FACT)
    assert passage.heading == ("" if name == "a.txt" else "Ferry")
    assert asked(tmp_path / name) == [passage]


def test_listings_are_kept_for_search(tmp_path):
    (tmp_path / "a.html").write_text(FORMS["a.html"], encoding="utf-8")
    assert read_passages(tmp_path, [])[-1].text == "Return ticket for adults 9 euros"


def test_a_document_brings_in_no_other_file(tmp_path):
    (tmp_path / "private").write_text("This sentence is in a file that is no document.")
    (tmp_path / "a.rst").write_text(f"{FACT}\n\n.. include:: {tmp_path / 'private'}\n", "utf-8")
    assert [each.text for each in read_passages(tmp_path, [])] == [FACT]


def write_pdf(path, text):
    pypdf = pytest.importorskip("pypdf")
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def entries(**named):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in named.items()})

    writer = pypdf.PdfWriter()
    page = writer.add_blank_page(600, 800)
    font = entries(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page.update(entries(Resources=entries(Font=entries(F1=font))))
    content = ContentStream(None, writer)
    content.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(path)


def test_pdf_is_read_with_its_extra_and_names_it_without(tmp_path, monkeypatch):
    write_pdf(tmp_path / "a.pdf", "The ferry leaves pier 4 at noon.")
    assert asked(tmp_path)[0].text == "The ferry leaves pier 4 at noon."
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(RagevalError, match=r"a\.pdf.*\[pdf\]"):
        asked(tmp_path)


def test_word_gives_headings_prose_and_tables(tmp_path):
    def paragraph(text, style="Normal"):
        run = f"<w:r><w:t>{text.replace('&', '&amp;')}</w:t></w:r>"
        return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{run}</w:p>'

    cells = "".join(f"<w:tc>{paragraph(text)}</w:tc>" for text in ("Adults", "9 euros"))
    body = paragraph("Ferry", "Heading1") + paragraph(FACT) + f"<w:tbl><w:tr>{cells}</w:tr></w:tbl>"
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as file:
        xml = f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'
        file.writestr("word/document.xml", xml)
    found = [(each.heading, each.text, each.askable) for each in read_passages(tmp_path, [])]
    assert found == [("Ferry", FACT, True), ("Ferry", "Adults 9 euros", False)]


def test_markup_that_its_parser_gives_up_on_does_not_stop_the_rest(tmp_path):
    (tmp_path / "good.md").write_text(FACT, encoding="utf-8")
    (tmp_path / "odd.html").write_text("<p>Saved from a mail.</p><![foo bar]>")
    (tmp_path / "deep.rst").write_text("- " * 300 + "x")
    notes = []
    assert FACT in [passage.text for passage in read_passages(tmp_path, notes)]
    assert "deep.rst" in notes[0]


def test_files_that_are_left_out_are_named(tmp_path):
    write_pdf(tmp_path / "scan.pdf", "")
    (tmp_path / "cut.pdf").write_bytes((tmp_path / "scan.pdf").read_bytes()[:100])
    (tmp_path / "memo.docx").write_bytes(b"PK")
    (tmp_path / "a.md").write_text(FACT, encoding="utf-8")
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "b.md").write_text("A hidden folder holds no documents.")
    notes = []
    assert [each.source for each in asked(tmp_path, notes)] == ["a.md"]
    assert all(name in " ".join(notes) for name in ("scan.pdf", "cut.pdf", "memo.docx"))


@pytest.mark.parametrize("sentence", ["Bus {} stops at the old mill. ", "第{}路车停在磨坊。"])
def test_a_long_paragraph_is_cut_between_sentences_and_loses_nothing(tmp_path, sentence):
    text = "".join(map(sentence.format, range(100))).strip()
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    texts = [each.text for each in read_passages(tmp_path, [])]
    assert all(len(each.encode()) < 420 and each[-1] in ".。" for each in texts)
    assert (" " if text.isascii() else "").join(texts) == text
