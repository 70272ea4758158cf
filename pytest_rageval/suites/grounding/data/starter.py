"""The graded starter set: claims and questions on help pages, from plain to tricky."""

import json
from collections import defaultdict
from typing import Any

from pytest_rageval.core.paths import bundled
from pytest_rageval.core.seeding import seeded_order
from pytest_rageval.suites.base import Dataset
from pytest_rageval.suites.grounding.data.checks import barrier
from pytest_rageval.suites.grounding.data.retrieval import add_distractors
from pytest_rageval.suites.grounding.items import GroundingItem


def load_graded(passages: int, seed: int, *, claims_only: bool) -> Dataset:
    """The items in the order in which a run takes them."""
    lines = (bundled("fixtures") / "grounding" / "graded.jsonl").read_text("utf-8").splitlines()
    items = [_item(row) for row in _dealt([json.loads(line) for line in lines], seed)]
    corpus = (text for item in items for text in (*item.evidence, *item.distractors))
    items = add_distractors(items, corpus, passages, barrier(items))
    if claims_only:
        return Dataset("claims of the graded starter set", [item for item in items if item.label])
    return Dataset("graded starter set", items)


def _dealt(rows: list[dict[str, Any]], seed: int) -> list[dict[str, Any]]:
    """Shuffles each row among the places of its own half, grade and label.

    In the file these take turns, and the half on which prompts were chosen comes last. So at
    any seed a sample is balanced, and holds none of that half until the other is used up.
    """

    def group(row: dict[str, Any]) -> tuple[str, str, str | None]:
        return row["half"], row["grade"], row.get("label")

    groups = defaultdict(list)
    for row in seeded_order(rows, lambda row: row["id"], seed):
        groups[group(row)].append(row)
    return [groups[group(row)].pop() for row in rows]


def _item(row: dict[str, Any]) -> GroundingItem:
    return GroundingItem(
        row["id"],
        row.get("claim") or row["question"],
        row.get("label"),
        answers=tuple(row.get("answers", ())),
        evidence=tuple(row["evidence"]),
        unsettled=tuple(row["unsettled"]),
        distractors=tuple(row["distractors"]),
        grade=row["grade"],
    )
