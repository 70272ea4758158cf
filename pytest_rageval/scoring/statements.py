"""What an answer states, and the sentences of its passages that bear on each statement."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_rageval.scoring.answers import is_long, is_polar, said_yes
from pytest_rageval.scoring.citations import without_citations, without_file_names
from pytest_rageval.scoring.entailment import asking, cut_to, size_of
from pytest_rageval.scoring.matching import is_copy, normalise, words
from pytest_rageval.scoring.phrases import language_of, phrases
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.references import without_markup
from pytest_rageval.scoring.refusals import asserted
from pytest_rageval.scoring.replies import answer_body, plain, squeezed
from pytest_rageval.scoring.sentences import sentences
from pytest_rageval.scoring.terms import numbers_in, terms

# In tokens.
_SENTENCE_ROOM, _PREMISE_ROOM, _MOST_PREMISE_ROOM = 200, 100, 400
_MOST_NEEDED = 4
_NAME_WORDS = 3
_CLAUSE = re.compile(r"(?i)\b(?:yes|no|it|they|you|we|is|are|was|were|has|have|can)\b")


@dataclass(frozen=True)
class Statement:
    sentence: str
    """As the answer has it, so that a report can mark it."""
    text: str
    """As a model reads it."""
    terms: frozenset[str]
    kind: Literal["sentence", "short", "side"] = "sentence"
    """A `short` one is the whole answer, and says nothing without its question. Nor does a
    `side`: the yes or no beside other sentences."""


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
        texts = (squeezed(text) for text in sorted(set(answer.passages or ())))
        whole = (without_markup(sentence) for text in texts for sentence in sentences(text))
        found = [part for sentence in whole for part in cut_to(sentence, _SENTENCE_ROOM)]
        held = [terms(sentence, language) for sentence in found]
        return cls(found, held, terms(answer.question, language), language)

    def nearest(self, statement: Statement) -> list[int]:
        """The sentences' indices, by the terms that they share with it and then its question."""
        wanted = self._wanted(statement)
        shared = [(len(held & wanted), len(held & self.asked)) for held in self.terms]
        return sorted(range(len(shared)), key=shared.__getitem__, reverse=True)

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
        kept: dict[int, int] = {}
        for at in (*needed, max(needed[0] - 1, 0), *self.nearest(statement)[: 2 * _MOST_NEEDED]):
            size = size_of(self.sentences[at])
            if sum(kept.values()) + size <= (_MOST_PREMISE_ROOM if at in needed else _PREMISE_ROOM):
                kept[at] = size
        return " ".join(self.sentences[at] for at in sorted(kept))

    def _wanted(self, statement: Statement) -> frozenset[str]:
        return statement.terms if statement.kind == "sentence" else statement.terms | self.asked


def statements(answer: Answer, sources: Sources, refusal: bool) -> list[Statement]:
    """All sentences but courtesies, refusals and copies of a whole sentence of a passage.

    A `refusal` also excuses itself and gives advice, which are no claims unless they give a number.
    """

    def stated(text: str) -> frozenset[str]:
        said = plain(asserted(_bare(text)))
        return terms(phrases("courtesy", "framing").sub(" ", said), sources.language)

    body, question = answer_body(answer.text), asking(answer.question)
    said = {sentence: stated(sentence) for sentence in sentences(body)}
    if refusal:
        claimed = stated(body)
        said = {s: found if numbers_in(found) else found & claimed for s, found in said.items()}
    claims = sum(map(bool, said.values()))
    if not (claims or refusal):  # "Certainly, you can."
        return [Statement(body, f"{question} {_bare(body)}", frozenset(), "short")]
    side = said_yes(body) if is_polar(answer.question) else None
    found = list(_of_sentences(said, claims == 1, answer, sources))
    if side is not None and not any(each.kind == "short" for each in found):
        text = f"{question} {'Yes' if side else 'No'}."
        found = [each for each in found if each.terms - {"yes", "no"}]
        return [Statement(next(iter(said)), text, frozenset(), "side"), *found]
    return found


def _of_sentences(
    said: dict[str, frozenset[str]], alone: bool, answer: Answer, sources: Sources
) -> Iterator[Statement]:
    copies = {normalise(sentence): sentence for sentence in (*sources.sentences, answer.question)}
    for sentence, held in said.items():
        text = _bare(sentence)
        if not held or is_copy(text, copies.get(normalise(text), "")):
            continue
        for part in cut_to(asserted(text), _SENTENCE_ROOM):
            text = " ".join(phrases("lead").sub("", part).split())
            its_terms = held & terms(part, sources.language)
            if alone and not is_long([text]):
                whole = len(words(text)) > _NAME_WORDS or _CLAUSE.search(text)
                text = f"{asking(answer.question)} {text if whole else f'It is {text}'}"
                yield Statement(sentence, text, its_terms, "short")
            else:
                yield Statement(sentence, text, its_terms)


def _bare(text: str) -> str:
    return without_markup(without_citations(without_file_names(squeezed(text)))).lstrip("#> ")
