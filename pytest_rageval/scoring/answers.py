"""Reads a reply to a question against its references, by rules alone."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_rageval.core.exchange import Reply
from pytest_rageval.scoring.citations import without_citations, without_file_names
from pytest_rageval.scoring.matching import is_chinese, normalise, words
from pytest_rageval.scoring.phrases import language_of, phrases
from pytest_rageval.scoring.quantities import respell
from pytest_rageval.scoring.references import gives
from pytest_rageval.scoring.refusals import abstains, offered, says_no_answer
from pytest_rageval.scoring.replies import ANSWER_MARKER, answer_text, plain, squeezed
from pytest_rageval.scoring.terms import numbers_in, terms

SHORT_ANSWER_WORDS = 5
PASSING_F1 = 0.5
_OPENING = 40


@dataclass(frozen=True)
class Reading:
    outcome: Literal["right", "wrong", "abstained", "unreadable"]
    score: float
    """0 or 1; against long references, token F1."""
    passing: float
    """The score from which the reply is right."""
    text: str
    """The reply without thoughts and citations."""
    abstained: bool = False
    """Also true where abstaining is right, because the references say that there is no answer."""


def read_answer(reply: Reply, references: Sequence[str], question: str = "") -> Reading:
    """Any one reference is enough; with none, no answer is right.

    The question helps to tell a refusal from an answer that admits a gap.
    """
    whole = without_file_names(squeezed(answer_text(reply)))
    text = without_citations(whole)
    long = is_long(references)
    references = list(map(without_file_names, references))
    passing = PASSING_F1 if long else 1.0
    if references and all(map(says_no_answer, references)):
        if abstains(whole, question):
            return Reading("right", 1.0, 1.0, text, abstained=True)
        return Reading(
            "wrong" if words(text) and reply.finish != "length" else "unreadable", 0, 1, text
        )
    # A reference may itself look like a citation, "Document 7", or hold a refusal's words.
    said = whole if any(without_citations(one) != one.strip() for one in references) else text
    given = said if normalise(said) in map(normalise, references) else offered(said)
    right = _gives(given, references, question)
    score = float(right)
    if long:
        score = max(token_f1(given, reference) for reference in references)
        right = right or any(_paraphrases(given, one, question) for one in references)
        # The overlap is reported as it is, also where it misleads.
        passing = min(score, PASSING_F1) if right else PASSING_F1 if score < PASSING_F1 else 1.0
    if right:
        return Reading("right", score, passing, text)
    if abstains(whole, question):
        return Reading("abstained", 0.0, passing, text, abstained=True)
    if not words(text) or (reply.finish == "length" and not long):
        return Reading("unreadable", 0.0, passing, text)
    return Reading("wrong", score, passing, text)


def is_long(references: Sequence[str]) -> bool:
    """Whether all are too long to be looked for word by word."""
    return min(map(_word_count, references), default=0) > SHORT_ANSWER_WORDS


def _word_count(text: str) -> float:
    """A Chinese word is about two characters, and a Thai word about four."""
    return len(words(text)) / (2 if is_chinese(text) else 4 if re.search("[ก-ฮ]", text) else 1)


def is_yes_or_no(references: Sequence[str]) -> bool:
    return bool(references) and _polarity(references[0]) is not None


def _polarity(text: str) -> bool | None:
    said = plain(text).strip(" \n.!。\"'")
    return bool(phrases("yes").fullmatch(said)) if phrases("yes", "no").fullmatch(said) else None


def _gives(answer: str, references: Sequence[str], question: str) -> bool:
    if not is_yes_or_no(references):
        return gives(answer, references, question)
    # "No" is also a word of "Yes, no one did", so it must open the reply or stand alone.
    parts = re.split(r"[,.:;!\n，。、]|\bso\b", ANSWER_MARKER.sub(":", answer))
    opening = re.findall(r"\w+", answer[:_OPENING])[:1]
    said = next((side for side in map(_polarity, opening + parts) if side is not None), None)
    if said is None:
        return any(words(answer)[: len(alias)] == alias for alias in map(words, references))
    return said == _polarity(references[0])


def _paraphrases(answer: str, reference: str, question: str) -> bool:
    """Overlap that is no echo of the question, with the same numbers and the same polarity."""
    if token_f1(answer, reference) < PASSING_F1:
        return False
    language = language_of(reference)
    said, wanted = (terms(respell(t, language, question), language) for t in (answer, reference))
    new = wanted - terms(question, language)
    negated = {bool(phrases("negates").search(plain(text))) for text in (answer, reference)}
    return len(negated) == 1 and numbers_in(new) <= said and 2 * len(new & said) >= len(new)


def token_f1(answer: str, reference: str) -> float:
    given, wanted = Counter(words(answer)), Counter(words(reference))
    return 2 * (given & wanted).total() / (given.total() + wanted.total() or 1)
