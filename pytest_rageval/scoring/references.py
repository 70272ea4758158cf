"""Whether a text gives a reference answer, in the reference's own words or nearly so."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby

from pytest_rageval.scoring.matching import (
    K,
    Span,
    Token,
    find,
    first_mentions,
    mentions,
    normalise,
    pieces,
)
from pytest_rageval.scoring.phrases import is_function_word, language_of, phrases
from pytest_rageval.scoring.quantities import NUMBER_WORD_LANGUAGES, has_number, respell
from pytest_rageval.scoring.terms import stem

_NEAR = 60
"""How many characters before or after an answer can deny it."""
_KANA, _KANJI, _KATAKANA = "[\u3040-\u30ff]", "[\u3400-\u9fff]", "[\u30a1-\u30fa\u30fc]"
_INSIDE_JAPANESE_WORD = re.compile(f"{_KANJI}(?![一二三四五六七八九十]){_KANJI}|{_KATAKANA}{{2}}")
_MARKUP = re.compile(
    r"""(?<!\d)\*|\*(?!\d)|`|\\(?=[$%_])|\{(?=,\})|(?<=\{,)\}"""
    r"""|(?<=\])\((?:[^()\s]|\([^()\s]{0,99}\)){1,500}(?: "[^"]{0,200}")?\)"""
)
# Text copied from a web page loses spaces, and its footnote marks become digits.
_RUN_TOGETHER = re.compile(
    r"\b[a-z]{2,20}(?=[A-Z][a-z])|[¹²³⁴-⁹](?<=\w{4})"
    r"|(?:(?<=[a-z]{3})|(?<=\d, (?:19|20)\d\d))\d{1,3}(?=[.,](?!\d))"
)
_EASTERN_DATE = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_LIST_NUMBER = re.compile(r"^ {0,8}\d\d?[.)] ", re.MULTILINE)


def gives(text: str, references: Sequence[str], question: str = "") -> bool:
    """Whether the text states one of the references, and does not deny it."""
    language = language_of(f"{question} {text}")
    text = without_markup(text)
    if len(_LIST_NUMBER.findall(text)) > 1:
        text = _LIST_NUMBER.sub("", text)
    repaired = _RUN_TOGETHER.sub(lambda found: found[0] + " " if found[0].isalpha() else "", text)
    # One word does not show its language.
    languages = NUMBER_WORD_LANGUAGES if normalise(text).isalpha() else (language,)
    for reference in {*references, *(phrases("article").sub("", one) for one in references)}:
        texts, names = {text, repaired}, {reference}
        if has_number(reference, language):
            texts.add(_EASTERN_DATE.sub(r" \1-\2-\3 ", text))
            texts = {respell(said, code, question) for said in texts for code in languages}
            names = {respell(name, language, question) for name in _spellings(reference)}
        if any(_states(said, name, language, question) for said in texts for name in names):
            return True
    return False


def holds(passage: str, references: Sequence[str]) -> bool:
    """Whether a passage has a reference's own words, or its number or date in any spelling."""
    passage = without_markup(passage)
    if mentions(passage, references):
        return True
    language = language_of(passage)
    values = [respell(one, language) for one in references if has_number(one, language)]
    return bool(values) and mentions(respell(passage, language), values)


def without_markup(text: str) -> str:
    """Without Markdown's emphasis, the targets of its links, and LaTeX's braces in `1{,}250`."""
    return _MARKUP.sub("", text)


def affirmed(text: str, candidates: Mapping[K, Sequence[str]], question: str = "") -> set[K]:
    """The candidates that the text names and does not deny: "Not Paris, but Lyon" gives Lyon."""
    first = first_mentions(text, candidates)
    return {key for key, span in first.items() if not _denied(text, span, question)}


def _spellings(text: str) -> set[str]:
    """ "0,1" is a pair or a fraction, and "1976年7月4日" is a date that also gives "7月4日"."""
    if pair := re.fullmatch(r"\W?(\d+), ?(\d\d?)\W?", text):
        return {f"{pair[1]},{pair[2]}", f"{pair[1]}, {pair[2]}"}
    return {text, _EASTERN_DATE.sub(r" \1-\2-\3 ", text)}


def _states(text: str, name: str, language: str, question: str) -> bool:
    if normalise(text) == normalise(name):
        return bool(normalise(name))
    spans = find(text, [name])
    if is_function_word(normalise(name), "en"):
        # "A" and "WHO" are answers only as written, and "A grade of C" is not "A".
        spans = [(start, end) for start, end in spans if text[start:end] == name.strip(" .")]
        spans = [
            span for span in spans if not re.match(r"A (?!is)[a-z]", text[span[0] : span[0] + 5])
        ]
    elif not spans:
        spans = _reworded(text, name, language, question) or _surname(text, name, question)
    if re.search(_KANA, text):
        # 東京都 does not say 京都.
        spans = [s for s in spans if not (s[0] and _INSIDE_JAPANESE_WORD.match(text, s[0] - 1))]
    first = next((span for span in spans if not _in_fraction_or_time(text, span)), None)
    return first is not None and not _denied(text, first, question)


def _in_fraction_or_time(text: str, span: Span) -> bool:
    start, end = span
    around = f"{text[max(0, start - 2) : start]}#{text[end : end + 3]}"
    return end - start <= 2 and bool(re.search(r"\d[/:]#|#[/:](?!00)\d", around))


def _denied(text: str, span: Span, question: str) -> bool:
    """The one rule for denial. Ask it about an answer's first mention, as a reply may go on about
    what it has rejected: "The Severn does not flow through London. The Severn is in Wales."
    """
    # "Pluto is not a planet" does answer "Which is not a planet?".
    if phrases("negates").search(question):
        return False
    before, after = text[max(0, span[0] - _NEAR) : span[0]], text[span[1] : span[1] + _NEAR]
    negated = phrases("denies").search(before) or phrases("denied").match(after.lstrip())
    return bool(negated) and not phrases("qualifies").search(before)


def _reworded(text: str, name: str, language: str, question: str) -> list[Span]:
    """The name's phrases in any order and inflection, less the words that the question gave."""
    asked = {stem(piece.text, language) for piece in pieces(question)}
    wanted = [
        [word for word in phrase if not word.islower() or stem(word.lower(), language) not in asked]
        for phrase in _phrases(name, language)
    ]
    wanted = [phrase for phrase in wanted if phrase]
    said = pieces(text)
    numbers = [piece for piece in said if piece.text[-1].isdigit()]
    # "12." gives "12 weeks", where "12 days" does not.
    bare = len(numbers) == 1 and not re.match(r" ?\w", text[numbers[0].end :])
    if bare and (counted := re.fullmatch(r"([-\d.]+)(?: +[a-z]+| ?[^ -~]{1,2})", name.strip())):
        wanted = [[counted[1]]]
    found = [_phrase_spans(text, phrase, language) for phrase in wanted]
    if not found or not all(found):
        return []
    own = {stem(word.lower(), language) for phrase in _phrases(name, language) for word in phrase}
    shared = (piece for piece in said if stem(piece.text, language) in own)
    if any(_denied(text, (piece.start, piece.end), f"{question} {name}") for piece in shared):
        return []
    in_order = [spans[-1] for spans, p in zip(found, wanted, strict=True) if p[0][-1].isdigit()]
    return found[0] if in_order == sorted(in_order) else []


def _phrases(name: str, language: str) -> list[list[str]]:
    """The name's runs of words between function words."""

    def links(piece: Token) -> bool:
        written = name[piece.start : piece.end]
        plain = written.islower() or (piece.start == 0 and written.istitle() and piece.end > 1)
        return plain and not piece.glued and is_function_word(piece.text, language)

    runs = (run for linking, run in groupby(pieces(name), links) if not linking)
    return [[name[piece.start : piece.end] for piece in run] for run in runs]


@lru_cache(maxsize=64)
def _stems(text: str, language: str) -> tuple[str, ...]:
    return tuple(stem(piece.text, language) for piece in pieces(text))


def _phrase_spans(text: str, phrase: Sequence[str], language: str) -> list[Span]:
    said, stems = pieces(text), _stems(text, language)
    # In English a name does not inflect: Adams is not Adam.
    named = language == "en" and any(word[0].isupper() for word in phrase)
    if named or not all(word.isalpha() for word in phrase):
        return find(text, [" ".join(phrase)])
    wanted = tuple(stem(pieces(word)[0].text, language) for word in phrase)
    return [
        (said[at].start, said[at + len(wanted) - 1].end)
        for at in range(len(said))
        if stems[at : at + len(wanted)] == wanted
    ]


def _surname(text: str, name: str, question: str) -> list[Span]:
    """Asked who, "Austen" and "J. Austen" give "Jane Austen". "Cassandra Austen" does not."""
    *given, last = name.split() or [""]
    if not (
        given and phrases("who").search(question) and all(w[0].isupper() for w in name.split())
    ):
        return []
    if find(question, [last]):
        return []
    given = [normalise(word) for word in given]

    def fits(span: Span) -> bool:
        before = re.search(
            r"(?:\b[A-Z][\w'-]*(?:(?<=\b\w)\.)? )+$", text[max(0, span[0] - _NEAR) : span[0]]
        )
        names = normalise(before[0]).split() if before else []
        same = any(one.startswith(it) or it.startswith(one) for one in given for it in names)
        whole = text[span[0]].isupper() and not re.match(" [A-Z][a-z]", text[span[1] : span[1] + 3])
        return whole and (same or not names)

    return list(filter(fits, find(text, [last])))
