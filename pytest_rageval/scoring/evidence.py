"""Which retrieved passages bring a question's evidence, judged by their text."""

import re
from collections.abc import Sequence

from pytest_rageval.scoring.answers import is_yes_or_no
from pytest_rageval.scoring.matching import words
from pytest_rageval.scoring.phrases import language_of
from pytest_rageval.scoring.question import Question
from pytest_rageval.scoring.references import holds, without_markup
from pytest_rageval.scoring.sentences import split_prose
from pytest_rageval.scoring.terms import stems

_RUN = 3
_SHARED = 0.8
_FRAGMENT = 10
_ADDRESS = re.compile(r"\w+://\S+|[!-~]*(?:/[!-~]+|\.[a-z]{2,4})")

_Runs = set[tuple[str, ...]]


def is_findable(item: Question) -> bool:
    """Whether finding the answer's words in a passage means anything."""
    return item.task == "short_answer" and not is_yes_or_no(item.answers)


def by_text(item: Question, passages: Sequence[str]) -> tuple[tuple[int, ...], float | None]:
    """The ranks of the hits, from 1, and the share of the item's contexts that were found."""
    ranked = list(enumerate(passages, 1))
    if not item.evidence:
        return tuple(rank for rank, text in ranked if holds(text, item.answers)), None
    matches = {
        context: [rank for rank, text in ranked if _brings(text, context, item)]
        for context in item.evidence
    }
    ranks = sorted({rank for found in matches.values() for rank in found})
    if any(_has_answer(context, item) for context in matches):
        ranks = [rank for rank in ranks if _has_answer(passages[rank - 1], item)]
    return tuple(ranks), sum(map(bool, matches.values())) / len(matches)


def _brings(passage: str, context: str, item: Question) -> bool:
    if _ADDRESS.fullmatch(context):
        # Two addresses of one site share most of their words.
        whole = rf"(?<![\w-]){re.escape(context.rstrip('/'))}/?(?![\w/-]|[.?]\w)"
        return bool(re.search(whole, passage))
    wanted, found = words(without_markup(context)), words(without_markup(passage))
    if not (_same_text(wanted, found) or _runs_on(wanted, found) or _runs_on(found, wanted)):
        return False
    if _has_answer(context, item):
        # A chunk of the right document that stops short of the answer does not bring it.
        return _has_answer(passage, item)
    # With no answer to look for, a heading or a stock phrase must not pass for the evidence.
    return len(found) >= min(_FRAGMENT, len(wanted)) and _on_topic(passage, context, item)


def _has_answer(text: str, item: Question) -> bool:
    return is_findable(item) and holds(text, item.answers)


def _on_topic(passage: str, context: str, item: Question) -> bool:
    """Whether it shares half as much with question and reference as the context's best sentence."""
    language = language_of(context)
    topic = stems(" ".join((item.text, *item.answers)), language)

    def shared(text: str) -> int:
        return len(topic & stems(without_markup(text), language))

    return 2 * shared(passage) >= max(map(shared, split_prose(context)), default=0)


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
