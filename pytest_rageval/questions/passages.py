"""Cuts documents into short passages, and orders them so that questions are spread."""

import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.seeding import digest, seeded_order
from pytest_rageval.core.text import counted, some_of
from pytest_rageval.questions.documents import READERS, Block, find_files, read_blocks
from pytest_rageval.scoring.sentences import split_prose

# In UTF-8 bytes, which follow a text's tokens in any script better than its characters do.
_LONGEST = 400
_THIN = 80
_SHORTEST = 20


@dataclass(frozen=True)
class Chunk:
    source: str
    """The document's path inside the folder."""
    heading: str
    text: str
    stated: int
    """The size of the sentences that can be asked about."""
    document: str = field(default="", compare=False, repr=False)
    """The path and the whole text of the document that it is from."""

    @property
    def askable(self) -> bool:
        return self.stated >= _SHORTEST

    @property
    def thin(self) -> bool:
        return self.stated < _THIN

    def row_id(self, answerable: bool) -> str:
        return digest(self.source, self.text, answerable)


def read_passages(docs: Path, notes: list[str], encoding: str | None = None) -> list[Chunk]:
    """Documents that are left out are told in `notes`."""
    passages: dict[str, Chunk] = {}
    foreign, empty = [], []
    for path in find_files(docs):
        source = path.name if path == docs else path.relative_to(docs).as_posix()
        if path.suffix.lower() not in READERS:
            foreign.append(source)
            continue
        try:
            found = list(cut(source, read_blocks(path, notes, encoding)))
        except RagevalError as error:
            notes.append(f"Left out: {error}")
            continue
        if not any(passage.askable for passage in found):
            empty.append(source)
        for passage in found:
            passages.setdefault(passage.text, passage)
    for names, why in ((foreign, "of other formats"), (empty, "with no paragraph of text")):
        if names:
            notes.append(f"Left out {counted(len(names), 'file')} {why}: {some_of(names)}.")
    if not any(passage.askable for passage in passages.values()):
        remedy = f"Give documents that end in {', '.join(READERS)}."
        raise RagevalError("\n".join([f"{docs} has no text to ask about. {remedy}", *notes]))
    return list(passages.values())


def cut(source: str, blocks: Sequence[Block]) -> Iterator[Chunk]:
    """A passage is a run of whole sentences that no heading or listing interrupts."""
    heading, document = "", "\n".join([source, *(block.text for block in blocks)])
    for kind, group in groupby(blocks, lambda block: block.kind):
        texts = [block.text for block in group]
        if kind == "heading":
            heading = texts[-1][:_LONGEST]
            continue
        for text in _packed(texts):
            # A sentence that leads in to a listing states nothing without it.
            stated = "".join(each for each in split_prose(text) if not each.endswith((":", "...")))
            yield Chunk(source, heading, text, _size(stated) if kind == "prose" else 0, document)


def _packed(paragraphs: Sequence[str]) -> Iterator[str]:
    text = ""
    for paragraph in paragraphs:
        joint = "\n"
        # A paragraph stays whole if it can, since its sentences lean on each other.
        for sentence in [paragraph] if _size(paragraph) <= _LONGEST else split_prose(paragraph):
            for piece in textwrap.wrap(sentence, 2 * _LONGEST, break_on_hyphens=False):
                if text and _size(text + piece) > _LONGEST:
                    yield text
                    text = ""
                text += joint + piece if text else piece
                joint = "" if piece[-1] in "。！？" else " "
    yield text


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def in_turn(
    passages: Sequence[Chunk], answerable: bool, seed: int, used: Collection[str]
) -> list[Chunk]:
    """One passage of each document, then a second of each, and so on. Thin ones come last.

    A document goes on after its last passage in `used`, so that a deleted row stays deleted.
    """
    askable = (passage for passage in passages if passage.askable)
    documents: dict[str, list[Chunk]] = {}
    for passage in seeded_order(askable, lambda each: each.row_id(answerable), seed):
        documents.setdefault(passage.source, []).append(passage)
    turns: list[tuple[int, Chunk]] = []
    for source in seeded_order(documents, lambda name: f"{answerable} {name}", seed):
        own = list(enumerate(sorted(documents[source], key=lambda each: each.thin)))
        last = max((at for at, each in own if each.row_id(answerable) in used), default=-1)
        turns += own[last + 1 :]
    return [passage for _, passage in sorted(turns, key=lambda turn: (turn[1].thin, turn[0]))]
