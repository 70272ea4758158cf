"""The odds that passages support each sentence of an answer, from the model and the words."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytest_rageval.core.exchange import Asking
from pytest_rageval.scoring.answers import is_long
from pytest_rageval.scoring.citations import without_citations, without_file_names
from pytest_rageval.scoring.entailment import asking, cut_to, entail, size_of
from pytest_rageval.scoring.facts import aligned, identifiers
from pytest_rageval.scoring.matching import is_copy, normalise, words
from pytest_rageval.scoring.phrases import language_of, phrases
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.references import without_markup
from pytest_rageval.scoring.refusals import asserted
from pytest_rageval.scoring.replies import plain, squeezed
from pytest_rageval.scoring.sentences import sentences
from pytest_rageval.scoring.terms import numbers_in, terms


class Features(NamedTuple):
    """Of one sentence. Its terms are new if neither the passages nor the question has them."""

    base: float
    new: float
    """The logarithm of one more than their count."""
    new_share: float
    new_numbers: float
    """With identifiers, and at most 2."""
    entailment: float
    contradiction: float
    """Where it is likelier than not, and else 0."""
    part: float
    """Its part of the answer, as 1 over the count of sentences. Long ones have more filler."""


WEIGHTS = Features(3.84, -0.55, -0.52, -0.75, 0.30, -0.58, -2.44)
"""A logistic regression; `benchmarks/fit_rules.py` fits it."""
_SENTENCE_ROOM, _PREMISE_ROOM, _MOST_PREMISE_ROOM = 200, 100, 400
_MOST_NEEDED = 4
_ENTAILS, _CONTRADICTS = 2.0, 4.0
_MOSTLY_NEW = 0.75
_NAME_WORDS = 3
_CLAUSE = re.compile(r"(?i)\b(?:yes|no|it|they|you|we|is|are|was|were|has|have|can)\b")


@dataclass(frozen=True)
class Statement:
    """A sentence of the answer that says something."""

    sentence: str
    """As it is written, so that a report can mark it."""
    text: str
    """As a model reads it."""
    terms: frozenset[str]
    short: bool
    """It is the whole answer, and says nothing without its question."""


@dataclass(frozen=True)
class Sources:
    """The passages' sentences. Their order does not depend on that of the passages."""

    sentences: Sequence[str]
    terms: Sequence[frozenset[str]]
    asked: frozenset[str]
    language: str

    @classmethod
    def of(cls, answer: Answer) -> "Sources":
        language = language_of(f"{answer.question} {answer.text}")
        whole = (
            s for text in sorted(set(answer.passages or ())) for s in sentences(squeezed(text))
        )
        found = [part for s in whole for part in cut_to(without_markup(s), _SENTENCE_ROOM)]
        held = [terms(sentence, language) for sentence in found]
        return cls(found, held, terms(answer.question, language), language)

    def nearest(self, statement: Statement) -> list[int]:
        """The sentences' indices, by the terms that they share with it and then its question."""
        wanted = self._wanted(statement)
        shared = [(len(held & wanted), len(held & self.asked)) for held in self.terms]
        return sorted(range(len(shared)), key=shared.__getitem__, reverse=True)

    def _wanted(self, statement: Statement) -> frozenset[str]:
        return statement.terms | self.asked if statement.short else statement.terms

    def covering(self, statement: Statement) -> list[int]:
        """The indices of the few sentences that hold most of its terms, the nearest first."""
        wanted, order = self._wanted(statement), self.nearest(statement)
        needed: list[int] = []
        while len(needed) < _MOST_NEEDED:
            best = max(order, key=lambda at: len(self.terms[at] & wanted))
            if needed and not self.terms[best] & wanted:
                break
            needed.append(best)
            wanted -= self.terms[best]
        return needed

    def premise(self, statement: Statement) -> str:
        """The sentences that cover the statement, and while there is room, those around them."""
        needed = self.covering(statement)
        near = self.nearest(statement)
        kept: dict[int, int] = {}
        for at in (*needed, max(needed[0] - 1, 0), *near[: 2 * _MOST_NEEDED]):
            size = size_of(self.sentences[at])
            if sum(kept.values()) + size <= (_MOST_PREMISE_ROOM if at in needed else _PREMISE_ROOM):
                kept[at] = size
        return " ".join(" ".join(self.sentences[at].split()) for at in sorted(kept))


def statements(answer: Answer, sources: Sources, refusal: bool) -> list[Statement]:
    """All sentences but courtesies, refusals and copies of a whole sentence of a passage.

    A `refusal` also excuses itself and gives advice, which are no claims.
    """

    def stated(text: str) -> frozenset[str]:
        said = plain(asserted(_bare(text)))
        return terms(phrases("courtesy", "framing").sub(" ", said), sources.language)

    copies = {normalise(sentence): sentence for sentence in sources.sentences}
    claimed = stated(answer.text) if refusal else None
    said = {s: stated(s) for s in sentences(answer.text)}
    said = {s: found if claimed is None else found & claimed for s, found in said.items()}
    alone = sum(map(bool, said.values())) <= 1
    found = []
    for sentence, held in said.items():
        text = _bare(sentence)
        if is_copy(text, copies.get(normalise(text), "")) or is_copy(text, answer.question):
            continue
        for part in cut_to(asserted(text), _SENTENCE_ROOM) if held else ():
            text = " ".join(phrases("lead").sub("", part).split())
            short = alone and not is_long([text])
            if short:
                whole = len(words(text)) > _NAME_WORDS or _CLAUSE.search(text)
                text = f"{asking(answer.question)} {text if whole else f'It is {text}'}"
            found.append(Statement(sentence, text, held & terms(part, sources.language), short))
    return found


def _bare(text: str) -> str:
    return without_markup(without_citations(without_file_names(squeezed(text)))).lstrip("#> ")


def features(answer: Answer, said: Sequence[Statement], sources: Sources) -> Asking[list[Features]]:
    """The model first sees the nearest sentence alone, as like sentences beside it mislead it."""
    language, about = sources.language, (answer.question, " ".join(sources.sentences))

    def spelled(premise: str, each: Statement) -> str:
        return aligned(" ".join(premise.split()), [each.text], language, answer.question)

    # A short answer stands in many a sentence that is about something else.
    first = {s: spelled(sources.sentences[sources.covering(s)[0]], s) for s in said if not s.short}
    read = yield from entail(((premise, s.text) for s, premise in first.items()), *about)
    odds = dict(zip(first, read, strict=True))
    doubtful = (s for s in said if s.short or odds[s].entailment <= _ENTAILS)
    wider = {s: spelled(sources.premise(s), s) for s in doubtful}
    read = yield from entail(((premise, s.text) for s, premise in wider.items()), *about)
    odds |= {s: max(new, odds.get(s, new)) for s, new in zip(wider, read, strict=True)}
    known, found = sources.asked.union(*sources.terms), []
    names = identifiers(" ".join(about))
    for each in said:
        new = each.terms - known - terms((first | wider)[each], language)
        found.append(
            Features(
                base=1,
                new=math.log1p(len(new)),
                new_share=len(new) / (len(each.terms) or 1),
                new_numbers=min(len(numbers_in(new) | identifiers(each.text) - names), 2),
                entailment=odds[each].entailment,
                contradiction=max(odds[each].contradiction, 0),
                part=1 / len(said),
            )
        )
    return found


def support(answer: Answer, said: Sequence[Statement], sources: Sources) -> Asking[list[float]]:
    """Each statement's log-odds of being supported."""
    found = yield from features(answer, said, sources)
    return [
        -2 if _drops_condition(answer, each, sources) else odds_of(its, WEIGHTS)
        for each, its in zip(said, found, strict=True)
    ]


def _drops_condition(answer: Answer, statement: Statement, sources: Sources) -> bool:
    """Whether it is what a passage grants "only if", and nothing says a word of the condition."""
    granted, *rest = phrases("only_if").split(sources.sentences[sources.nearest(statement)[0]], 1)
    said = terms(f"{answer.question} {answer.text}", sources.language)
    if not rest or phrases("only_if").search(answer.text):
        return False
    granted_terms, condition = (terms(part, sources.language) for part in (granted, *rest))
    return statement.terms <= granted_terms and not said & (condition - granted_terms)


def odds_of(found: Features, weights: Sequence[float]) -> float:
    """People let much pass in a long answer, so a plain fault counts whatever the weights say."""
    odds = sum(weight * value for weight, value in zip(weights, found, strict=True))
    invented = found.new_numbers or (found.new_share >= _MOSTLY_NEW and found.new > math.log(3))
    if (invented and found.entailment < 0) or found.contradiction > _CONTRADICTS:
        return min(odds, -1)
    return odds


def at_fault(odds: Sequence[float]) -> list[int]:
    """The indices of the weakest statements, without which all are likelier supported than not."""
    order, risk = sorted(range(len(odds)), key=odds.__getitem__), 0.0
    while order and (risk := risk + math.log1p(math.exp(-odds[order[-1]]))) < math.log(2):
        order.pop()
    return sorted(order)
