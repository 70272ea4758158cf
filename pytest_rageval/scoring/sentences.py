"""Splits text into sentences. sentencex knows each language's abbreviations and stops."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from pytest_rageval.scoring.matching import words
from pytest_rageval.scoring.phrases import language_of

_CODE_BLOCK = re.compile(r"(```.*?```)", re.DOTALL)
_BULLET = re.compile(r"^[ \t]*(?:[-*+•]|\d\d?[.)]|\**Step \d\d?:\**) +", re.MULTILINE)
# sentencex never cuts inside quotes or brackets, and takes quadratic time where they do not close.
# It also cannot take half of a surrogate pair. So it sees spaces in their place.
_HIDDEN = re.compile(
    r"""["“”‘„‟‚‹›«»「」『』《》〈〉（）()*`\ud800-\udfff]|(?<!\w)['’]|['’](?!\w)"""
)
# Without a space after it, a stop is part of a name, such as `httpx.Client`.
_CLOSING = re.compile(r"""(?<=[。！？])[”’」』）]*|["'“”‘’«»)*`]*(?=\s)""")


def sentences(text: str) -> list[str]:
    """The sentences of a reply or passage. Each is a piece of the text, so reports can mark it.

    A line break ends a sentence, a list's bullets are left out, and a block of code is one.
    """
    language, found = language_of(text), []
    for at, part in enumerate(_CODE_BLOCK.split(text)):
        if at % 2:
            found.append(part)
            continue
        for line in _BULLET.sub("", part).split("\n"):
            found += split_prose(line, language)
    return [sentence for sentence in found if words(sentence)]


def split_prose(text: str, language: str | None = None) -> list[str]:
    """The sentences of running text, whose lines may be wrapped. Only white space is left out."""
    cuts = [0, *sentence_ends(text, language), len(text)]
    return [sentence for start, end in pairwise(cuts) if (sentence := text[start:end].strip())]


def sentence_ends(text: str, language: str | None = None) -> Iterator[int]:
    """The offset after each sentence of running text, with its closing quotes and brackets."""
    from sentencex import segment

    parts = segment(language or language_of(text), _HIDDEN.sub(" ", text))
    for part, end in zip(parts, accumulate(map(len, parts)), strict=True):
        if part.strip() and (closing := _CLOSING.match(text, end - len(part) + len(part.rstrip()))):
            yield closing.end()
