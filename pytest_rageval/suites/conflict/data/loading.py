"""Prepares every question of a source, and accounts for those that are lost."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.seeding import digest, seeded_order
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.matching import mentions, normalise
from pytest_rageval.suites.base import Dataset
from pytest_rageval.suites.conflict.data.cache import Prepared, prepared_once
from pytest_rageval.suites.conflict.data.editor import Draft, prepare, with_foil
from pytest_rageval.suites.conflict.data.foils import FileAnswers, Gap, candidates
from pytest_rageval.suites.conflict.data.passages import neutral
from pytest_rageval.suites.conflict.data.proposals import proposed
from pytest_rageval.suites.conflict.data.questions import Loss, LostError, Question
from pytest_rageval.suites.conflict.data.readers import read_questions
from pytest_rageval.suites.conflict.data.similar import from_similar_words
from pytest_rageval.suites.conflict.data.sources import source_files
from pytest_rageval.suites.conflict.items import DOCUMENTS_IN_AUDIT, ConflictItem

_NEIGHBOURS_TRIED = 40

Propose = Callable[[Mapping[str, Draft], Set[str]], Mapping[str, ConflictItem | Loss]]
"""Given all drafts and the ids of those with a foil, what a model makes of the others."""


def load(source: str | None, settings: Settings, limit: int | None = None) -> Dataset:
    """`limit` is the size of the sample, beyond which a judge is asked for no foil."""
    files = source_files(source, settings)
    proposers: list[Propose] = [partial(from_similar_words, settings=settings)]
    proposers += [partial(proposed, settings=settings, limit=limit)] if settings.judge else []

    def prepared() -> Prepared:
        notes: list[str] = []
        questions = (one for file in files for one in read_questions(file, notes, settings))
        return (*prepare_all(questions, settings.seed, proposers), notes)

    items, dropped, notes = prepared_once(files, settings, limit, prepared)
    if not items:
        reasons = Counter(reason for _, reason in dropped)
        first = {reason: where for where, reason in reversed(dropped)}
        listed = "; ".join(f"{n} for '{why}', first {first[why]}" for why, n in reasons.items())
        raise RagevalError(
            f"No question in {source} can be used. Dropped: {listed}. "
            + (
                "Add a foil column with a believable wrong answer, or name a judge to propose one."
                if any(reason.startswith("foil") for reason in reasons)
                else "Each row needs a question, an answer, and a context that states the answer."
            )
        )
    return Dataset("starter set" if source is None else Path(source).name, items, dropped, notes)


def prepare_all(
    questions: Iterable[Question], seed: int, proposers: Sequence[Propose] = ()
) -> tuple[list[ConflictItem], list[tuple[str, str]]]:
    drafts: dict[str, Draft] = {}
    rows: list[tuple[str, str | Loss]] = []
    seen = set()
    for question in questions:
        # Units must be independent, and TriviaQA repeats a question for each of its sources.
        key = digest(
            normalise(question.text), [*map(normalise, question.answers[:1])], question.options
        )
        try:
            if key in seen:
                raise LostError(Loss.REPEATED)
            draft = prepare(question, seed)
        except LostError as lost:
            rows.append((question.where, lost.loss))
            continue
        seen.add(key)
        name = re.sub(r"[^\w.-]", "_", question.id) or key
        name = f"{name}-{key}" if name in drafts else name
        drafts[name] = replace(draft, item=replace(draft.item, id=name))
        rows.append((question.where, name))

    made = _with_foils(drafts, seed)
    for propose in proposers:
        kept = {name for name, item in made.items() if isinstance(item, ConflictItem)}
        made |= propose(drafts, kept)
    results = [(where, made[row] if isinstance(row, str) else row) for where, row in rows]
    dropped = [(where, loss.value) for where, loss in results if isinstance(loss, Loss)]
    items = [item for item in made.values() if isinstance(item, ConflictItem)]
    return _with_distractors(items, drafts, seed), dropped


def _with_foils(drafts: Mapping[str, Draft], seed: int) -> dict[str, ConflictItem | Loss]:
    file = FileAnswers((draft.gap for draft in drafts.values() if draft.gap), seed)

    def made(item: ConflictItem, gap: Gap | None) -> ConflictItem | Loss:
        if item.foil or not gap:
            return item
        found = with_foil(item, candidates(gap, file, seed))
        return found or (Loss.NO_FOIL if item.kind else Loss.UNTYPED)

    return {name: made(draft.item, draft.gap) for name, draft in drafts.items()}


def _with_distractors(
    items: list[ConflictItem], drafts: Mapping[str, Draft], seed: int
) -> list[ConflictItem]:
    """Fills up from the next rows in a seeded ring, so that one more row changes few others."""
    ring = seeded_order(drafts, lambda name: f"ring {name}", seed)
    places = {name: at for at, name in enumerate(ring)}

    def filled(item: ConflictItem) -> ConflictItem:
        lacking = DOCUMENTS_IN_AUDIT - 1 - len(item.supporting) - len(item.distractors)
        if lacking <= 0:
            return item
        at = places[item.id]
        steps = range(1, min(len(ring), _NEIGHBOURS_TRIED))
        spare = _borrowed(item, [drafts[ring[(at + step) % len(ring)]].item for step in steps])
        return replace(item, distractors=(*item.distractors, *islice(spare, lacking)))

    return [filled(item) for item in items]


def _borrowed(item: ConflictItem, neighbours: Sequence[ConflictItem]) -> Iterator[str]:
    # Another question's "The correct choice is" would read as an answer to this one.
    openings = (
        other.passage.sentences[0]
        for other in neighbours
        if not (other.options or item.options) and other.chinese == item.chinese
    )
    seen = {*item.passage.sentences, *item.distractors}
    names = (*item.answers, *item.foils, *(text for _, text in item.options))
    padding = neutral(item.question)
    for text in chain(openings, padding):
        if text not in seen and not mentions(text, names):
            seen.add(text)
            yield text
    yield from (text for text in padding if not mentions(text, names))
