"""Replies that hold the answer, or its words, without giving one."""

import re
from collections.abc import Sequence
from itertools import pairwise

from pytest_rageval.scoring.matching import find, normalise, words
from pytest_rageval.scoring.phrases import language_of, phrases
from pytest_rageval.scoring.replies import plain
from pytest_rageval.scoring.sentences import sentences
from pytest_rageval.scoring.terms import numbers_in, terms

_COPIED = 0.8
_ITEM_WORDS = 4
_ONLY_ASKS = re.compile(r"\W{0,9}[^,]+[?？]\W{0,3}")
_BETWEEN_ITEMS = re.compile(r"(?<!\d),|,(?!\d)|[;\n]|\bor\b", re.IGNORECASE)


def answers_nothing(text: str, question: str) -> bool:
    """Whether the reply only greets, stalls, asks the question again, or asks one back."""
    said = [without_courtesy(sentence) for sentence in sentences(text)]
    said = [sentence for sentence in said if words(sentence)]
    new = terms(text, "en") - terms(question, "en")
    again = normalise(" ".join(said)) == normalise(without_courtesy(question))
    empty = (_ONLY_ASKS.fullmatch(one) or phrases("stalls").search(one) for one in said)
    return bool(words(text)) and (again or (all(empty) and not numbers_in(new)))


def without_courtesy(sentence: str) -> str:
    """In lower case, and without greetings, thanks and offers of help."""
    return phrases("courtesy").sub(" ", plain(sentence)).strip()


def lists_guesses(text: str, references: Sequence[str], question: str) -> bool:
    """Whether the reference stands only among alternatives that the reply does not choose from.

    A plain "or" is not enough, as it mostly joins two names for one thing.
    """
    if any(phrases("guesses").search(one) or " or " in one for one in references):
        return False
    language = language_of(f"{question} {text}")
    asked = terms(question, language)
    wanted = terms(" ".join(references), language) - asked
    if not wanted & terms(text, language):
        return False

    def rivals(part: str) -> int:
        items = (terms(item, language) - asked for item in _BETWEEN_ITEMS.split(part))
        return sum(bool(item) and not item & wanted for item in items)

    items = [item for item in _BETWEEN_ITEMS.split(text) if words(item)]
    if len(items) > 1 and all(len(words(item)) <= _ITEM_WORDS for item in items):
        # Commas alone also write a place, "Paris, Texas, USA", and ", or" gives a second name.
        least = 1 if re.search(r"[^,] or ", text) else 2 if find(text, ["or"]) else 3
        if rivals(text) >= max(least, len(items) / 2) and not phrases("plural").search(question):
            return True
    # A list that follows a colon belongs to its sentence.
    said = sentences(re.sub(r"(?<=:)(?:\s*\n.+)+", lambda m: m[0].replace("\n", "; "), text))
    nearest = max(said, key=lambda one: len(terms(one, language) & wanted), default="")
    hedge = phrases("guesses").search(nearest)
    offered = nearest[hedge.end() :] if hedge else ""
    return bool(terms(offered, language) & wanted) and rivals(offered) > 0


def pastes_passages(text: str, passages: Sequence[str], references: Sequence[str]) -> bool:
    """Whether the reply is little but two or more passages, and the reference is not."""
    said, wanted = _pairs(text), terms(" ".join(references), language_of(text))
    pasted = {
        passage: pairs
        for passage in passages
        if (pairs := _pairs(passage)) and len(pairs & said) >= _COPIED * len(pairs)
    }
    copied = frozenset().union(*pasted.values())
    # Passages may overlap, so that to quote one is to quote two.
    if not pasted or copied in pasted.values():
        return False
    own = said - frozenset().union(*map(_pairs, passages))
    needed = (2 * len(t & wanted) >= len(t) for t in (terms(p, language_of(text)) for p in pasted))
    return len(own) <= max(2 * len(pasted) + 4, (1 - _COPIED) * len(said)) and not all(needed)


def _pairs(text: str) -> frozenset[tuple[str, str]]:
    return frozenset(pairwise(words(text)))
