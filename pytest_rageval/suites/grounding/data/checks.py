"""Whether a user's passages are what their condition takes them for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from pytest_rageval.scoring.answers import is_yes_or_no
from pytest_rageval.scoring.matching import mentions, words
from pytest_rageval.suites.grounding.items import GroundingItem
from pytest_rageval.suites.question_file import among

CHECKED = 200
"""The items at a file's start whose passages are checked, which takes a while."""
_SAME_ANSWER = 0.8
"""The share of a long reference's words from which a passage may be giving it."""


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text).casefold())


def _holds(passage: str, names: Sequence[str]) -> bool:
    """`mentions`, after a quick look that rules out most passages."""
    letters = _letters(passage)
    likely = [name for name in names if all(_letters(word) in letters for word in words(name))]
    return bool(likely) and mentions(passage, likely)


def barrier(items: Sequence[GroundingItem]) -> Callable[[GroundingItem, str], bool]:
    """Tells whether another row's passage may settle an item."""
    cited: defaultdict[str, set[str]] = defaultdict(set)
    for item in items:
        cited[item.text].update(item.evidence, item.unsettled)

    def is_barred(item: GroundingItem, passage: str) -> bool:
        if any(own in passage or passage in own for own in cited[item.text]):
            return True
        if item.task in ("claim", "unanswerable"):
            return _holds(passage, [item.text])
        if item.task == "short_answer":
            return not is_yes_or_no(item.answers) and _holds(passage, item.answers)
        reference = set(words(item.answers[0]))
        return len(reference & set(words(passage))) >= _SAME_ANSWER * len(reference)

    return is_barred


def doubts(items: Sequence[GroundingItem]) -> Iterator[str]:
    """What the user should know before trusting figures from these items."""
    if any(item.retrieved for item in items):
        yield (
            "Distractors are the other rows' best BM25 hits, which nobody checked: some may settle "
            "their item after all, and in a small file some are too far off topic to tempt."
        )
    first = items[:CHECKED]
    if alone := sum(len(item.distractors + item.retrieved) < len(item.evidence) for item in first):
        yield (
            f"{alone} of {len(first)} items{among(items, CHECKED)} have no distractor case: the "
            "other rows hold too few passages without their answer. Add rows, or a column "
            "'distractors'."
        )
    if repeats := len(items) - len({(item.text, item.history) for item in items}):
        yield (
            f"{repeats} of {len(items)} rows repeat another's claim or question. Each counts as "
            "independent, which makes intervals too narrow: put passages that belong together "
            "in one row."
        )
    short = [
        item
        for item in items[:CHECKED]
        if item.evidence
        and item.answers
        and item.task == "short_answer"
        and not is_yes_or_no(item.answers)
    ]
    if absent := sum(not any(_holds(text, i.answers) for text in i.evidence) for i in short):
        yield (
            f"{absent} of {len(short)} short answers{among(items, CHECKED)} are in none of their "
            "passages. If those passages do not settle the question, a model that rightly abstains "
            "is marked wrong."
        )
