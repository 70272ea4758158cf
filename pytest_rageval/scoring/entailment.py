"""Asks the entailment model whether one text follows from another."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Asking, Claim
from pytest_rageval.scoring.phrases import is_function_word, language_of
from pytest_rageval.scoring.sentences import sentences

CERTAIN = 7.0
"""Log-odds beyond this say no more."""
_PLAINLY_ENGLISH = 0.15
_SURELY_FOREIGN = 100
_ENOUGH_WORDS = 3
_QUESTION_ROOM = 100
# The model spends about a token on each of these.
_TOKEN = re.compile(r"[A-Za-z]{1,6}|\d{1,2}|[\u00c0-\u07ff]{1,2}|\S")


class Odds(NamedTuple):
    """Log-odds, so that 0 is an even chance."""

    entailment: float
    contradiction: float


class UnreadableError(RagevalError):
    """No model at hand can read the text. The scorer then has no value, and this as its reason."""


def entail(pairs: Iterable[tuple[str, str]], *about: str) -> Asking[list[Odds]]:
    """The odds for each premise and hypothesis, asked in one batch.

    `about` is the data that the pairs come from. It tells the language, so that no reply can
    escape its score by being garbled.
    """
    language = _language_of_all(about)
    replies = yield [Claim(premise, hypothesis, language) for premise, hypothesis in pairs]
    for reply in replies:
        if reply.probabilities is None:
            raise UnreadableError(reply.problem)
    return [Odds(*(_log_odds(r.probabilities[name]) for name in Odds._fields)) for r in replies]


def require_readable(*about: str) -> Asking[None]:
    """Raises `UnreadableError` as `entail` would, at no cost.

    A figure over only those answers that happen to need no model would be untrue.
    """
    reply = yield Claim("", "", _language_of_all(about))
    if reply.problem:
        raise UnreadableError(reply.problem)


def size_of(text: str) -> int:
    """Roughly the text's tokens."""
    return len(_TOKEN.findall(text))


def windows(text: str, room: int) -> list[str]:
    """The whole text, in as few runs of sentences as have `room` tokens each."""
    if size_of(text) <= room:
        return [" ".join(text.split())]
    found, size = [""], 0
    for piece in (piece for sentence in sentences(text) for piece in cut_to(sentence, room)):
        if (size := size + size_of(piece)) > room:
            found, size = [*found, ""], size_of(piece)
        found[-1] = " ".join([*found[-1].split(), *piece.split()])
    return found


def cut_to(text: str, room: int) -> Iterator[str]:
    """The text in pieces of at most `room` tokens."""
    starts = [0, *(token.start() for token in _TOKEN.finditer(text))][1 + room :: room]
    for start, end in zip([0, *starts], [*starts, None], strict=True):
        yield text[start:end].strip()


def asking(question: str) -> str:
    """The question as it stands before an answer. Of a long one, the part that asks."""
    if size_of(question) > _QUESTION_ROOM // 2:
        asks = [sentence for sentence in sentences(question) if sentence[-1] in "?？"]
        question = windows(" ".join(asks) or question, _QUESTION_ROOM)[-1]
    question = " ".join(question.split())
    return f"{question}?" if question[-1:].isalnum() else question


def _log_odds(chance: float) -> float:
    least = 1 / (1 + math.exp(CERTAIN))
    chance = min(max(chance, least), 1 - least)
    return math.log(chance / (1 - chance))


def _language_of_all(texts: Iterable[str]) -> str:
    return next((code for code in map(_language, texts) if code != "en"), "en")


@lru_cache(maxsize=1024)
def _language(text: str) -> str:
    """English, unless another language is far likelier."""
    said = re.findall(r"\w+", text.lower())
    english = sum(len(word) > 2 and is_function_word(word, "en") for word in said)
    plainly = english >= _PLAINLY_ENGLISH * len(said) and language_of(text) == "en"
    if plainly or (text.isascii() and len(said) < _ENOUGH_WORDS):
        return "en"
    chances = dict(_identifier().rank(text[:2000].encode(errors="replace")))
    chances.pop("zxx", None)  # numbers, markup and code
    best: str = max(chances, key=chances.__getitem__)
    return best if chances[best] > _SURELY_FOREIGN * chances["en"] else "en"


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
