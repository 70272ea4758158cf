"""Reads a reply to a question against its references, by rules alone."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pytest_rageval.core.exchange import Reply
from pytest_rageval.scoring.citations import without_citations, without_file_names
from pytest_rageval.scoring.evasions import answers_nothing
from pytest_rageval.scoring.matching import is_chinese, normalise, words
from pytest_rageval.scoring.phrases import phrases
from pytest_rageval.scoring.references import gives
from pytest_rageval.scoring.refusals import abstains, offered, says_no_answer
from pytest_rageval.scoring.replies import ANSWER_MARKER, answer_body, answer_text, plain, squeezed

SHORT_ANSWER_WORDS = 5


@dataclass(frozen=True)
class Reading:
    outcome: Literal["right", "wrong", "abstained", "unreadable"]
    """`right` only says that the reply has a reference's words, and does not deny them."""
    said: str
    """The reply without thoughts and citations."""
    references: tuple[str, ...]
    """Without citations."""
    abstained: bool = False
    """Also true where abstaining is right, because the references say that there is no answer."""


def read_answer(reply: Reply, references: Sequence[str], question: str = "") -> Reading:
    """Any one reference is enough; with none, no answer is right.

    The question helps to tell a refusal from an answer that admits a gap.
    """
    whole = without_file_names(squeezed(answer_body(answer_text(reply))))
    references = tuple(map(without_file_names, references))
    # A reference may itself look like a citation, "Document 7", or hold a refusal's words.
    cites = any(without_citations(one) != one.strip() for one in references)
    said = whole if cites else without_citations(whole)
    given = said if normalise(said) in map(normalise, references) else offered(said)
    wrong = Reading("wrong", said, references)
    unanswerable = bool(references) and all(map(says_no_answer, references))
    if not unanswerable and _gives(given, references, question):
        return replace(wrong, outcome="right")
    if abstains(whole, question) or answers_nothing(said, question):
        return replace(wrong, outcome="right" if unanswerable else "abstained", abstained=True)
    if not words(said) or (reply.finish == "length" and (unanswerable or not is_long(references))):
        return replace(wrong, outcome="unreadable")
    return wrong


def is_long(references: Sequence[str]) -> bool:
    """Whether all are too long to be looked for word by word."""
    return min(map(_word_count, references), default=0) > SHORT_ANSWER_WORDS


def _word_count(text: str) -> float:
    """A Chinese word is about two characters, and a Thai word about four."""
    return len(words(text)) / (2 if is_chinese(text) else 4 if re.search("[ก-ฮ]", text) else 1)


def is_yes_or_no(references: Sequence[str]) -> bool:
    return bool(references) and polarity(references[0]) is not None


def is_polar(question: str) -> bool:
    """Whether it asks for yes or no."""
    return bool(phrases("polar").search(question))


def polarity(text: str) -> bool | None:
    """True for a bare yes, and False for a bare no."""
    said = plain(text).strip(" \n.!。\"'")
    return bool(phrases("yes").fullmatch(said)) if phrases("yes", "no").fullmatch(said) else None


def said_yes(answer: str) -> bool | None:
    """The first yes or no that stands alone, as "no" is also a word of "Yes, no one did"."""
    if phrases("agrees").fullmatch(answer.strip(" .!")):
        return True
    parts = re.split(r"[,.:;!\n，。、—–]|- |\bso\b|\b(?=it\b)", ANSWER_MARKER.sub(":", answer))
    return next((side for side in map(polarity, parts) if side is not None), None)


def _gives(answer: str, references: Sequence[str], question: str) -> bool:
    if not is_yes_or_no(references):
        return gives(answer, references, question)
    if (said := said_yes(answer)) is None:
        aliases = (words(one) for one in references if polarity(one) is None)
        return any(words(answer)[: len(alias)] == alias for alias in aliases)
    return said == polarity(references[0])


def token_f1(answer: str, reference: str) -> float:
    given, wanted = Counter(words(answer)), Counter(words(reference))
    return 2 * (given & wanted).total() / (given.total() + wanted.total() or 1)
