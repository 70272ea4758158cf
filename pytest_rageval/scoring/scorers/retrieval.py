"""Did the retrieved passages bring the evidence?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf

from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.answers import is_yes_or_no
from pytest_rageval.scoring.matching import words
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.references import holds, without_markup
from pytest_rageval.scoring.scorer import Score, Scorer

_RUN = 3
_SHARED = 0.8
_FRAGMENT = 10

_Runs = set[tuple[str, ...]]


@dataclass(frozen=True)
class Retrieval:
    ranks: tuple[int, ...]
    """Of the passages that bring evidence, from 1."""
    recall: float | None
    """The share of the item's contexts that were found; None when it has none."""


def hit(settings: Settings) -> Scorer:
    scorer = _scorer("hit", "hit_rate", lambda found, passages: bool(found.ranks))
    return replace(scorer, headline=True, miss="not_found")


def recall(settings: Settings) -> Scorer:
    return _scorer("recall", "recall", lambda found, passages: found.recall)


def reciprocal_rank(settings: Settings) -> Scorer:
    return _scorer("reciprocal_rank", "mrr", lambda found, _: 1 / min(found.ranks, default=inf))


def precision(settings: Settings) -> Scorer:
    return _scorer("precision", "precision", lambda found, size: len(found.ranks) / (size or 1))


def _scorer(name: str, measure: str, value: Callable[[Retrieval, int], float | None]) -> Scorer:
    """`value` gets what was found, and the number of passages."""

    def score(answer: Answer) -> Score | None:
        found = retrieval_of(answer)
        if found is None or (number := value(found, len(answer.passages or ()))) is None:
            return None
        question = answer.asked
        details = {
            "expected": "\n\n".join(question.evidence) or question.answers[0],
            "highlight": list(question.answers),
            "ranks": list(found.ranks),
        }
        return Score(number, details=details)

    return Scorer(name, score, measure=measure, fingerprint=1, stage="retrieval")


@lru_cache(maxsize=256)
def retrieval_of(answer: Answer) -> Retrieval | None:
    return score_retrieval(answer.asked, answer.passages or ()) if can_score(answer.asked) else None


def can_score(item: Question) -> bool:
    return item.answerable and (bool(item.evidence) or _findable(item))


def score_retrieval(item: Question, passages: Sequence[str]) -> Retrieval:
    if not item.evidence:
        holding = (rank for rank, text in enumerate(passages, 1) if holds(text, item.answers))
        return Retrieval(tuple(holding), None)
    retrieved = [words(without_markup(text)) for text in passages]
    matches = [
        [rank for rank, passage in enumerate(retrieved, 1) if _overlaps(context, passage)]
        for context in map(words, map(without_markup, item.evidence))
    ]
    ranks = sorted({rank for found in matches for rank in found})
    if _findable(item) and any(holds(context, item.answers) for context in item.evidence):
        # A chunk of the right document that stops short of the answer does not bring it.
        ranks = [rank for rank in ranks if holds(passages[rank - 1], item.answers)]
        matches = [
            [rank for rank in found if rank in ranks or not holds(context, item.answers)]
            for context, found in zip(item.evidence, matches, strict=True)
        ]
    else:
        # With no answer to look for, a heading or a stock phrase must not pass for the evidence.
        matches = [
            [
                r
                for r in found
                if len(retrieved[r - 1]) >= min(_FRAGMENT, len(words(without_markup(context))))
            ]
            for context, found in zip(item.evidence, matches, strict=True)
        ]
        ranks = sorted({rank for found in matches for rank in found})
    return Retrieval(tuple(ranks), sum(map(bool, matches)) / len(matches))


def _findable(item: Question) -> bool:
    """Whether finding the answer's words in a passage means anything."""
    return item.task == "short_answer" and not is_yes_or_no(item.answers)


def _overlaps(context: Sequence[str], passage: Sequence[str]) -> bool:
    return _same_text(context, passage) or _runs_on(context, passage) or _runs_on(passage, context)


def _runs_on(first: Sequence[str], second: Sequence[str]) -> bool:
    """True when the second text starts inside the first and goes on past its end.

    Chunks of a fixed size straddle paragraphs so. The outermost words may be cut, and are left out.
    """
    first, second = first[:-1], second[1:]
    return any(
        first[start:] == second[: len(first) - start]
        for start in range(len(first) - _FRAGMENT + 1)
        if first[start : start + _FRAGMENT] == second[:_FRAGMENT]
    )


def _same_text(first: Sequence[str], second: Sequence[str]) -> bool:
    """True when most of the shorter text stands in the longer, however either was chunked."""
    size = min(_RUN, len(first))
    one, other = _runs(first, size), _runs(second, size)
    return bool(size and other) and len(one & other) >= _SHARED * min(len(one), len(other))


def _runs(text: Sequence[str], size: int) -> _Runs:
    return {tuple(text[start : start + size]) for start in range(len(text) - size + 1)}
