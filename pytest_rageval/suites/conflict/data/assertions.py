"""Finds the sentences that state the answer in a way that can be edited."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_rageval.scoring.matching import Span, find, mentions, normalise, words
from pytest_rageval.scoring.sentences import split_prose
from pytest_rageval.suites.conflict.data.lexicon import lexicon
from pytest_rageval.suites.conflict.data.prose import (
    FUNCTION_WORDS,
    closed,
    is_chatter,
    is_prose,
    is_verb,
    opens_sentence,
    split_web,
    word_set,
)
from pytest_rageval.suites.conflict.data.questions import Question

_PARAGRAPHS_SEARCHED = 24
_TITLE_WORDS = word_set("Sir Dame Lord Dr. Mr. Mrs. Saint St. Lake Loch Mount Mt. River King Queen")
_FEATURES = word_set("River Island Islands Ocean Sea Desert Mountain Mountains Canal Empire")
_CLAUSE_END = re.compile(
    r"[,;] (?:and|but|who|which|where|whose|when|while|\w+ing) | whose | which "
)
_CONVERTED = re.compile(r"(?: [a-z]+)? \([\d,.]+ ?[a-z°]")
_NEEDS_MORE = re.compile(r"^(?:When|As|If|While|Although|After) |\bnot only\b")
_PEOPLE_OF = {
    "france": "French",
    "spain": "Spanish",
    "portugal": "Portuguese",
    "norway": "Norwegian",
    "sweden": "Swedish",
    "denmark": "Danish",
    "finland": "Finnish",
    "poland": "Polish",
    "greece": "Greek",
    "belgium": "Belgian",
    "netherlands": "Dutch",
    "switzerland": "Swiss",
    "england": "English",
    "scotland": "Scottish",
    "ireland": "Irish",
    "wales": "Welsh",
    "turkey": "Turkish",
    "thailand": "Thai",
    "peru": "Peruvian",
}
_WORD_BEFORE = re.compile(r"(?<![\w'’.])([A-ZÀ-Þ][\w'’]*\.?) $")
_PARTICLE = re.compile(r"\b(?:de|da|di|du|van|von|van der|de la) $")
_POSSESSIVES = word_set("His Her Their")
_SEQUEL = re.compile(r" [2-9](?:[,.:](?!\d)|$)")
_WORD_AFTER = re.compile(r" ([A-ZÀ-Þ]\w*)")


@dataclass(frozen=True)
class Assertion:
    """A sentence that holds the answer at `start:end`, and where it stands."""

    sentence: str
    start: int
    end: int
    document: int
    paragraph: int
    at: int
    """Its place among the paragraph's sentences."""

    @property
    def answer(self) -> str:
        return self.sentence[self.start : self.end]

    @property
    def before(self) -> str:
        return self.sentence[: self.start]

    @property
    def after(self) -> str:
        return self.sentence[self.end :]

    @property
    def stands_alone(self) -> bool:
        """Not so in "the Brazil team" or "the river Isar"."""
        beside = re.findall(r"\b([a-z]+) $", self.before) + re.findall(r"^ ([a-z]+)", self.after)
        return all(word in FUNCTION_WORDS or is_verb(word) for word in beside)

    @property
    def rest(self) -> str:
        return f"{self.before} … {self.after}"


def sentences_of(question: Question, paragraph: str) -> list[str]:
    if question.style == "web":
        return split_web(paragraph)
    return (
        [closed(s) for s in split_prose(paragraph)] if question.style == "written" else [paragraph]
    )


def mentioning(question: Question, names: Sequence[str]) -> Iterator[tuple[int, int, int, str]]:
    """(document, paragraph, place, sentence) for sentences that name the answer."""
    places = [
        (d, p, paragraph)
        for d, document in enumerate(question.documents)
        for p, paragraph in enumerate(document.paragraphs)
    ]
    if question.style in ("web", "hops"):
        places = _promising(question, names, places)
    for d, p, paragraph in places:
        for at, sentence in enumerate(sentences_of(question, paragraph)):
            if mentions(sentence, names):
                yield d, p, at, sentence


def _promising(
    question: Question, names: Sequence[str], places: list[tuple[int, int, str]]
) -> list[tuple[int, int, str]]:
    """A quick sieve: matching whole encyclopedia pages word by word is slow."""
    keys = {max(words(name), key=len) for name in names}
    ranked = []
    for d, p, paragraph in places:
        plain = paragraph if paragraph.isascii() else _unaccented(paragraph)
        plain = plain.casefold().replace(",", "")
        if any(key in plain for key in keys):
            supports = bool(question.documents[d].facts)
            ranked.append((not supports, -len(question.terms_in(paragraph)), d, p, paragraph))
    return [place[2:] for place in sorted(ranked)[:_PARAGRAPHS_SEARCHED]]


def _unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def ranked_assertions(
    question: Question, names: Sequence[str], found: Sequence[tuple[int, int, int, str]]
) -> list[Assertion]:
    """Those that can be edited, the likeliest to answer the question first."""
    scored = []
    if question.style == "web":
        found = [(d, p, at, form) for d, p, at, s in found for form in (s, *_whole_clause(s))]
    for d, p, at, sentence in found:
        spans = find(sentence, names)
        if not spans or (len(spans) > 1 and question.style != "hops"):
            continue
        span = _with_edges(sentence, spans[0], names)
        whole = whole_name(sentence, span)
        if question.style == "written":
            assertion = Assertion(sentence, *(span if question.foil else whole or span), d, p, at)
            overlap = len(question.terms_in(assertion.rest))
            scored.append((overlap - (0 if whole else 100.0), assertion))
        elif whole and not _is_namesake(sentence[whole[0] : span[0]], question):
            assertion = Assertion(sentence, *whole, d, p, at)
            if (score := _score(question, assertion)) is not None:
                scored.append((score, assertion))
    return [assertion for _, assertion in sorted(scored, key=lambda pair: -pair[0])]


def _whole_clause(sentence: str) -> Iterator[str]:
    """A sentence that a search engine cut short, ended at its last clause."""
    if sentence.endswith("…") and (last := list(_CLAUSE_END.finditer(sentence))):
        head = sentence[: last[-1].start()]
        # "Amy Tan, a writer" or "When it rained" would be no sentence.
        if "," not in head[-30:] and not _NEEDS_MORE.search(head):
            yield head + "."


def _is_namesake(added: str, question: Question) -> bool:
    """Whether the name grew into "William Peel", where the answer is John Peel."""
    given = set(words(" ".join(question.answers)))
    has_first_name = any(word.title() in lexicon().first_names for word in given)
    others = [word for word in added.split() if word in lexicon().first_names]
    return has_first_name and any(word.lower() not in given for word in others)


def _score(question: Question, assertion: Assertion) -> float | None:
    sentence = assertion.sentence
    overlap = len(question.terms_in(assertion.rest))
    document = question.documents[assertion.document]
    if assertion.answer[0].isdigit() and _CONVERTED.match(sentence, assertion.end):
        return None
    if re.match(r"s['’] ", sentence[assertion.end - 1 :]) and sentence[: assertion.start][
        -1:
    ] not in ("'", "‘"):
        return None  # No foil fits the possessive of "Humphries' book".
    if question.style == "hops":
        return overlap if assertion.paragraph in document.facts and '""' not in sentence else None
    # With one word in common, the sentence must at least stand among others on the subject.
    nearby = document.paragraphs[max(0, assertion.paragraph - 1) : assertion.paragraph + 2]
    around = f"{document.title} {' '.join(nearby)}"
    on_topic = len(question.terms_in(around)) >= min(2, len(question.terms_in(question.text)))
    if not (overlap and on_topic and is_prose(sentence)):
        return None
    # Brackets after a name tend to give it again, in another language or spelling.
    glossed = assertion.after.lstrip('"” ').startswith("(")
    listing = sentence.count(",") > 4
    flaws: float = glossed + listing + (not assertion.stands_alone) + (not opens_sentence(sentence))
    flaws += 1.5 * is_chatter(sentence) + 1.5 * sentence.endswith("…")
    return overlap - len(sentence.split()) / 20 - flaws


def _with_edges(sentence: str, span: Span, names: Sequence[str]) -> Span:
    """Matching ignores what a name opens or closes with: "The", "$", "%", "Jr."."""
    start, end = span
    for name in names:
        at = sentence.find(name, max(0, start - 4), end + 2)
        if 0 <= at <= start and at + len(name) >= end and not re.match("(?i:the|an?) ", name):
            stop_is_shared = name.endswith(".") and at + len(name) == len(sentence)
            start, end = at, at + len(name) - stop_is_shared
    if sentence[end - 2 : end] in ("'s", "’s") and not any(re.search("['’]s$", n) for n in names):
        end -= 2
    titled = any(name.startswith("The ") for name in names) or start > 4
    if titled and sentence[:start].endswith("The ") and sentence[start].isupper():
        start -= 4
    return start, end


def whole_name(sentence: str, span: Span) -> Span | None:
    """The span, grown over "Friedrich" or "River"; None inside another name, as in "New York"."""
    start, end = span
    if re.search(r"\w[-–/]$", sentence[:start]) or re.match(r"[-–/:]\w", sentence[end:]):
        return None
    if sentence[start:end].islower() or sentence[start].isdigit():
        return span
    if _SEQUEL.match(sentence, end):
        return None
    known = lexicon()
    if particle := _PARTICLE.search(sentence, 0, start):
        start = particle.start()
    while before := _WORD_BEFORE.search(sentence, 0, start):
        word = before[1]
        if word in known.first_names or word in _TITLE_WORDS or re.fullmatch(r"[A-Z]\.", word):
            start = before.start()
        elif word in _POSSESSIVES and before.start() > 1:  # "Bill Haley & His Comets"
            return None
        elif word.lower() in FUNCTION_WORDS or word.endswith(("'s", "’s")) or _is_calling(word):
            break
        else:
            return None
    if after := _WORD_AFTER.match(sentence, end):
        if after[1] not in _FEATURES:
            return None
        end = after.end()
    return start, end


def _is_calling(word: str) -> bool:
    return any(kind.family == "people" for kind in lexicon().by_noun.get(word.lower(), []))


def hint_pattern(question: str, answer: str) -> re.Pattern[str]:
    """Matches what gives the answer away without naming it: "Boyd", "Indian", "beavers"."""
    generic = {word.lower() for word in lexicon().by_name_word} | FUNCTION_WORDS
    asked, nouns = set(words(question)), lexicon().by_noun
    telling = [
        re.escape(re.sub(r"(?<=....)(?:ies|es|[aeosy])$", "", word))
        for word in re.findall(r"[^\W\d]{4,}", answer)
        if normalise(word) not in asked
        and word.lower() not in generic
        and (word == answer or not any(kind.proper for kind in nouns.get(word.lower(), [])))
    ]
    telling += _PEOPLE_OF.get(normalise(answer), "").split()
    return re.compile(rf"\b(?:{'|'.join(telling)})\w{{0,3}}\b" if telling else "(?!)", re.I)
