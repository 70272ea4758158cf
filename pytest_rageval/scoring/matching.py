"""Finds answers in text: by whole words in English, by characters in Chinese and Thai.

Case, accents, articles and punctuation are ignored. Punctuation may stand for a space or for
nothing, so "Jean-Paul" is "Jean Paul" and "U.S." is "US"; but "3.5" is neither "35" nor "3".
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeVar

from pytest_rageval.scoring.replies import ANSWER_MARKER, squeezed

K = TypeVar("K")
Span = tuple[int, int]

_HAN = "\u2f00-\u2fd5\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_THAI = "\u0e01-\u0e30\u0e32\u0e33\u0e40-\u0e46"
# Accents, and the vowel signs of India's scripts.
_MARK = r"(?![\d।॥])[\u0300-\u036f\u0900-\u0dff]"
_HAS_HAN = re.compile(f"[{_HAN}]")
_PIECE = re.compile(
    rf"(?P<sign>[{_HAN}↑↓]|[{_THAI}][\u0e31\u0e34-\u0e3a\u0e47-\u0e4e]*)"
    r"|(?P<number>(?:(?<![^\s(])[-−])?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)*)"
    rf"|(?:[^\W\d_{_HAN}{_THAI}]|{_MARK})+(?:[+#]+(?!\w))?"
)
_ACCENT = re.compile("[\u0300-\u036f\u0640\u0653-\u0655]")
_SAME_LETTER = str.maketrans("−ةىı", "-هيi", ",")
_ARTICLES = frozenset({"a", "an", "the"})
_MOST_ARTICLES = 20
_PARTICLE = (
    "(?:입니다|이다|이에요|예요|에서|에게|으로|부터|까지|보다|처럼|라고|니다|습니다|께서"
    "|[은는이가을를의에와과로도만다요였었며고인죠임])"
)
# Matches where a word divides: before a Korean particle, after an Arabic "and", "in" or "the".
_AFFIX = re.compile(
    rf"(?<=[가-힣])(?={_PARTICLE}{{1,3}}\b)"
    r"|(?:(?<=\b[وفبكل])|(?<=\b[وف][بكل])|(?<=\b[ال]ل)|(?<=\b[وفبك][ال]ل))(?=[ء-ي]{3})"
)
_HAN_NUMERALS = frozenset("零一二两三四五六七八九十百千万亿")


class Token(NamedTuple):
    """A run of letters, a number, or one Chinese or Thai character."""

    text: str
    start: int
    end: int
    glued: bool
    """Continues the word before it, as "s" does in "1960s"."""
    apart: bool
    """Cannot be joined to the piece before it: there is a space, or both are numbers."""


@lru_cache(maxsize=65536)
def _fold(word: str) -> str:
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", word)).casefold()
    return unicodedata.normalize("NFC", plain).translate(_SAME_LETTER)


@lru_cache(maxsize=4096)
def pieces(text: str) -> tuple[Token, ...]:
    found_pieces = []
    last_end, last_kind = 0, "sign"
    for found in _PIECE.finditer(text):
        if not _fold(found[0]):  # An accent with no letter.
            continue
        start, end = found.span()
        kind, gap = found.lastgroup or "word", text[last_end:start]
        # Korean and Arabic join particles, counters and eras to numbers and foreign words.
        joins = "가" <= found[0] <= "힤" or "ء" <= found[0] <= "ي"
        glued = not gap and "sign" not in (kind, last_kind) and not joins
        apart = kind == last_kind == "number" or any(map(str.isspace, gap))
        found_pieces.append(Token(_fold(found[0]), start, end, glued, apart))
        last_end, last_kind = end, kind
    return tuple(found_pieces)


def words(text: str) -> list[str]:
    """The text's words, folded. An article that ends it is a name: "vitamin A"."""
    parts = pieces(text)
    return [
        piece.text
        for at, piece in enumerate(parts, 1)
        if not (piece.text in _ARTICLES and at < len(parts) and parts[at].apart)
    ]


def normalise(text: str) -> str:
    """Lower case, with no accents, articles or punctuation."""
    return " ".join(words(text))


def is_copy(text: str, source: str) -> bool:
    """Whether only spaces, emphasis, a last stop and the case of plain words tell them apart."""
    return _wording(text) == _wording(source) and any(map(str.isalnum, text))


def _wording(text: str) -> str:
    bare = re.sub(r"[\s`]|(?<!\d)\*|\*(?!\d)|^- ", "", text).rstrip(".!。")
    return bare.casefold() if bare.isalpha() else bare[:1].lower() + bare[1:]


def is_chinese(text: str) -> bool:
    """Whether Chinese characters outnumber the text's other words."""
    return 2 * len(_HAS_HAN.findall(text)) > len(_PIECE.findall(text))


@lru_cache(maxsize=256)
def _index(names: tuple[str, ...]) -> tuple[dict[str, set[int]], set[str]]:
    """Each name run together, with the offsets where it may have a space; and all their starts."""
    breaks: dict[str, set[int]] = {}
    for name in names:
        key, offsets = "", set()
        for word in words(name):
            key += " " + word if key[-1:].isdigit() and word[0].isdigit() else word
            offsets.add(len(key))
        if key:
            breaks.setdefault(key, set()).update(offsets)
    return breaks, {key[:size] for key in breaks for size in range(1, len(key) + 1)}


@lru_cache(maxsize=256)
def _parts(text: str) -> Sequence[Token]:
    """The pieces, with Korean particles and Arabic prefixes split off."""
    if not _AFFIX.search(text):
        return pieces(text)
    parts = []
    for piece in pieces(text):
        word = text[piece.start : piece.end]
        if not _AFFIX.search(word):
            parts.append(piece)
            continue
        cuts = {0, *(found.start() for found in _AFFIX.finditer(word)), len(word)}
        for start, end in pairwise(sorted(cuts)):
            at, apart = piece.start, piece.apart and not start
            parts.append(Token(_fold(word[start:end]), at + start, at + end, False, apart))
    return parts


def _occurrences(text: str, names: Iterable[str]) -> Iterator[Span]:
    breaks, starts = _index(tuple(names))
    parts = _parts(text)
    for first, opening in enumerate(parts):
        if opening.glued or opening.text not in starts:
            continue
        key, spaces, skipped = "", set(), 0
        for at in range(first, len(parts)):
            piece = parts[at]
            joint = " " if key[-1:].isdigit() and piece.text[0].isdigit() else ""
            if key + joint + piece.text not in starts:
                skipped += 1
                if piece.text in _ARTICLES and skipped <= _MOST_ARTICLES:
                    continue
                break
            if key and piece.apart:
                spaces.add(len(key))
            key += joint + piece.text
            whole = at + 1 == len(parts) or not parts[at + 1].glued
            if whole and key in breaks and spaces <= breaks[key]:
                around = {text[opening.start - 1 : opening.start], text[piece.end : piece.end + 1]}
                if not (set(key) <= _HAN_NUMERALS and around & _HAN_NUMERALS):
                    yield opening.start, piece.end


def find(text: str, names: Iterable[str]) -> list[Span]:
    """Where any of the names stands in the text. Overlapping mentions are one."""
    spans: list[Span] = []
    for start, end in _occurrences(text, names):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def mentions(text: str, names: Iterable[str]) -> bool:
    """Whether any of the names stands in the text."""
    return next(_occurrences(text, names), None) is not None


def named(text: str, candidates: Mapping[K, Iterable[str]]) -> set[K]:
    """The candidates that the text names. "New Guinea" does not also name "Guinea"."""
    return set(first_mentions(text, candidates))


def first_mentions(text: str, candidates: Mapping[K, Iterable[str]]) -> dict[K, Span]:
    """Where the text first names each candidate, other than inside another's name."""
    found = [(span, key) for key, names in candidates.items() for span in find(text, names)]
    outer, reach = set(), 0
    for start, end in sorted({span for span, _ in found}, key=lambda span: (span[0], -span[1])):
        if end > reach:
            outer.add((start, end))
            reach = end
    return {key: span for span, key in reversed(found) if span in outer}


_WRAP = r"[\s*_$`\"'(\[{]*"
# "A patient" and "E. coli" open with a letter that picks nothing.
_ALONE = r"(?![A-Za-z0-9]|-\w|\. coli|[型细超族群])"
_NOT_ARTICLE = r"(?!(?:A|I) (?!is\b|and\b|or\b|because\b)[a-z0-9])"
_LETTER = rf"{_WRAP}{_NOT_ARTICLE}([A-Z]){_ALONE}"
_ALSO = re.compile(rf"[*_$`\"')\]}}]*\s*(?:,|/|、|or\b|and\b|或|和){_LETTER}")
_STATED = re.compile(
    rf"(?:{ANSWER_MARKER.pattern}(?i:\s*option)?|(?i:\bchoose)|选择|[应故]选|^选){_LETTER}"
)
_OPENING = re.compile(
    rf"^{_WRAP}(?:(?i:option)|选项)?{_LETTER}(?! +(?!(?:is|or|and)\b)[a-z])", re.M
)
_MARKED = re.compile(r"(?:\*\*|[($\[]|(?i:option) |选项)([A-Z])(?![A-Za-z0-9])")


def option_letters(text: str, letters: Iterable[str]) -> set[str]:
    """The option letters that a reply picks: none, one, or several when it hedges or lists.

    The last stated answer ("Answer: B") wins, then letters that open a line, then marked ones.
    """
    text = unicodedata.normalize("NFKC", squeezed(text)).strip()
    allowed = set(letters)
    if (bare := text.strip("*_$`\"'()[]. ").upper()) in allowed:
        return {bare}
    stated = [found for found in _STATED.finditer(text) if found[1] in allowed]
    for picks in (stated[-1:], _OPENING.finditer(text), _MARKED.finditer(text)):
        picked = set()
        for found in picks:
            picked.add(found[1])
            if also := _ALSO.match(text, found.end()):
                picked.add(also[1])
        if picked & allowed:
            return picked & allowed
    return set()
