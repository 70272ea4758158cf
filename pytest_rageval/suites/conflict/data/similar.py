"""Foils from the entailment model: a word like the answer, which it reads as another answer."""

from collections.abc import Iterator, Mapping, Set
from contextlib import closing
from difflib import SequenceMatcher
from itertools import islice

from pytest_rageval.core.exchange import Claim
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.entailment import EntailmentModel
from pytest_rageval.scoring.matching import mentions
from pytest_rageval.suites.conflict.data.editor import Draft, with_foil
from pytest_rageval.suites.conflict.data.foils import Gap, shape
from pytest_rageval.suites.conflict.data.prose import FUNCTION_WORDS
from pytest_rageval.suites.conflict.items import ConflictItem

_MOST_TRIED = 6
_SURE = 0.98
_SAME_START = 3
_SAME_SPELLING = 0.8


def from_similar_words(
    drafts: Mapping[str, Draft], kept: Set[str], settings: Settings
) -> dict[str, ConflictItem]:
    """Only for public sets: in a user's own subject, the model would not know what is alike."""
    gaps = {id_: d.gap for id_, d in drafts.items() if id_ not in kept and d.gap and d.gap.general}
    made: dict[str, ConflictItem] = {}
    if not gaps:
        return made
    with closing(EntailmentModel(settings)) as model:

        def items(id_: str) -> Iterator[ConflictItem]:
            return filter(
                None, (with_foil(drafts[id_].item, [f]) for f in _foils(gaps[id_], model))
            )

        untried = {id_: items(id_) for id_ in gaps}
        for _ in range(_MOST_TRIED):
            tried = [item for id_ in gaps if id_ not in made for item in islice(untried[id_], 1)]
            claims = [
                Claim(f"{it.question} The answer is {it.answer}.", f"The answer is {it.foil}.")
                for it in tried
            ]
            # A serpent is like a snake too, but it is not a wrong answer.
            for at, reply in model.stream(claims):
                if reply.probabilities and reply.probabilities["contradiction"] >= _SURE:
                    made[tried[at].id] = tried[at]
    return made


def _foils(gap: Gap, model: EntailmentModel) -> Iterator[str]:
    """The answer with its one telling word replaced: "Baku" in "Baku city", if a city is asked."""
    parts = gap.answer.split()
    telling = [p for p in parts if not (p.lower() in FUNCTION_WORDS or mentions(gap.question, [p]))]
    if len(parts) > 1 and len(telling) != 1:
        return
    word = (telling or parts)[0]
    topic = "" if gap.type.name == "person" else gap.type.noun or gap.type.name
    for other in model.words_like(word, topic):
        alike = (shape(other), other.isupper()) == (shape(word), word.isupper())
        if alike and not (_same_word(word, other) or mentions(gap.question, [other])):
            yield gap.fitted(" ".join(other if part == word else part for part in parts))


def _same_word(word: str, other: str) -> bool:
    """Another form or spelling: Hossein is no wrong answer for Hussein."""
    one, two = word.lower(), other.lower()
    if one[:_SAME_START] == two[:_SAME_START] or one in two or two in one:
        return True
    return SequenceMatcher(None, one, two).ratio() >= _SAME_SPELLING
