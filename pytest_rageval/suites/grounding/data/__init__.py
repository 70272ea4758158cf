"""The grounding suite's data: the starter set, SciFact, or a user's claims or questions."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pytest_rageval.core.coerce import build_options
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.files.text import write_text
from pytest_rageval.suites.base import Dataset
from pytest_rageval.suites.grounding.data import own, scifact
from pytest_rageval.suites.grounding.data.checks import CHECKED
from pytest_rageval.suites.grounding.data.retrieval import SearchedDataset, filled
from pytest_rageval.suites.grounding.data.starter import load_graded
from pytest_rageval.suites.grounding.items import ALL_CONDITIONS, GroundingItem, contexts
from pytest_rageval.suites.grounding.options import GroundingOptions
from pytest_rageval.suites.question_file import among, data_path, describe_questions


def load(source: str | None, settings: Settings) -> Dataset:
    table = settings.suite_options.get("grounding", {})
    options = build_options(GroundingOptions, table, "grounding")
    if source is None:
        return load_graded(options.passages, settings.seed, claims_only=options.starter == "claims")
    path = data_path(source, settings)
    if source.lower() == "scifact" and not scifact.find_layout(path):
        return scifact.load(scifact.fetch(settings), options)
    if scifact.is_other_beir_set(path):
        return own.load(path, options, settings.encoding)
    if path.is_dir():
        return scifact.load(path, options)
    if not path.exists():
        raise RagevalError(
            f"The grounding data {source} does not exist. Give a file of claims or questions, "
            "a SciFact folder, or the name scifact."
        )
    if scifact.find_layout(path.parent) and path.stem in scifact.FILES:
        raise RagevalError(f"{path} is one part of SciFact. Give its folder, {path.parent}.")
    return own.load(path, options, settings.encoding)


def describe(dataset: Dataset) -> list[str]:
    items: Sequence[GroundingItem] = dataset.items
    checked = items[:CHECKED] if isinstance(dataset, SearchedDataset) else items
    cases = Counter(name for item in checked for name in contexts(item, 1_000, 0))
    counts = ", ".join(f"{cases[name]} {name}" for name in ALL_CONDITIONS if cases[name])
    first = replace(items[0], distractors=items[0].distractors + items[0].retrieved)
    shown = replace(dataset, items=[first, *items[1:]])
    lines = describe_questions(shown, lambda item: item.label)
    lines.insert(2 if dataset.extra else 1, f"Cases{among(items, len(checked))}: {counts}")
    return lines


def write(dataset: Dataset, path: Path) -> None:
    """The items as JSONL that loads again, with the retrieved distractors written out."""
    lines = []
    for item in (filled(dataset, item) for item in dataset.items):
        asked: dict[str, object] = (
            {"claim": item.text, "label": item.label}
            if item.label
            else {"question": item.text, "answer": item.references[0], "aliases": item.answers[1:]}
        )
        if item.history:
            asked["history"] = [asdict(turn) for turn in item.history]
        if not item.answerable:
            asked["answerable"] = False
        passages = {
            "evidence": item.evidence,
            "distractors": item.distractors + item.retrieved,
            "unsettled": item.unsettled,
        }
        lines.append(json.dumps({"id": item.id, **asked, **passages}, ensure_ascii=False) + "\n")
    write_text(path, "".join(lines))
