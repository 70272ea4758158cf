"""Did the retrieved passages bring the evidence?"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf, log2

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.scoring.evidence import by_text, is_findable
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorer import Score, Scorer

_BARE_ID = re.compile(r"[!-~]+")
_SHOWN_IDS = 10


@dataclass(frozen=True)
class Retrieval:
    ranks: tuple[int, ...]
    """Of the passages that bring evidence, from 1."""
    recall: float | None
    """The share of the item's contexts that were found; None when it has none."""
    size: int
    """How many passages were looked at."""
    ndcg: float | None = None
    """None unless it was scored by id."""


def retrieval_scorers(k: int | None) -> list[Scorer]:
    """They look at the first `k` passages, or at all."""
    hit = _scorer("hit", "hit_rate", k, lambda found: bool(found.ranks))
    return [
        replace(hit, headline=True, miss="not_found"),
        _scorer("recall", "recall", k, lambda found: found.recall),
        _scorer("reciprocal_rank", "mrr", k, lambda found: 1 / min(found.ranks, default=inf)),
        _scorer("precision", "precision", k, lambda found: len(found.ranks) / (found.size or 1)),
        _scorer("ndcg", "ndcg", k, lambda found: found.ndcg),
    ]


def _scorer(
    name: str, measure: str, k: int | None, value: Callable[[Retrieval], float | None]
) -> Scorer:
    def score(answer: Answer) -> Score | None:
        if (found := retrieval_of(answer, k)) is None:
            raise RagevalError(
                "The question names its documents by id, and the passages have no ids. "
                'Give each passage as {"id": ..., "text": ...}.'
            )
        if (number := value(found)) is None:
            return None
        question = answer.asked
        expected = question.evidence or question.answers[:1]
        details = {"highlight": list(question.answers), "ranks": list(found.ranks)}
        if found.ndcg is not None:
            expected = (", ".join(name for name, _ in question.context_ids[:_SHOWN_IDS]),)
            details["retrieved_ids"] = list(_ids(answer) or ())[:_SHOWN_IDS]
        return Score(number, details={"expected": "\n\n".join(expected), **details})

    return Scorer(name, score, measure=measure, fingerprint=(2, k), stage="retrieval")


def can_score(item: Question) -> bool:
    return item.answerable and bool(item.context_ids or item.evidence or is_findable(item))


@lru_cache(maxsize=256)
def retrieval_of(answer: Answer, k: int | None = None) -> Retrieval | None:
    """By id where both sides have ids, else by text."""
    item, passages = answer.asked, (answer.passages or ())[:k]
    if not can_score(item):
        return None
    if item.context_ids and (ids := _ids(answer)) is not None:
        return _by_id(dict(item.context_ids), ids[:k], k)
    if item.context_ids and not item.evidence:
        return None
    return Retrieval(*by_text(item, passages), len(passages))


def _ids(answer: Answer) -> tuple[str, ...] | None:
    if answer.passage_ids is not None:
        return answer.passage_ids
    # A retriever may give nothing but the ids.
    passages = answer.passages or ()
    return passages if all(map(_BARE_ID.fullmatch, passages)) else None


def _by_id(grades: dict[str, float], ids: Sequence[str], k: int | None) -> Retrieval:
    ranks = tuple(rank for rank, name in enumerate(ids, 1) if name in grades)
    # A second chunk of one document keeps its place, and gains nothing.
    unseen = dict(grades)
    gained = _discounted(unseen.pop(name, 0) for name in ids)
    best = _discounted(sorted(grades.values(), reverse=True)[:k])
    return Retrieval(ranks, 1 - len(unseen) / len(grades), len(ids), gained / best)


def _discounted(grades: Iterable[float]) -> float:
    return sum(grade / log2(rank + 1) for rank, grade in enumerate(grades, 1))
