"""A user's file of claims or of questions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.text import tidy
from pytest_rageval.files import MappedRow, QuestionFile, Row, column_key, open_questions
from pytest_rageval.files.layouts import FROM_ASSERTIONS
from pytest_rageval.suites.base import Dataset
from pytest_rageval.suites.grounding.data.checks import CHECKED, barrier, doubts
from pytest_rageval.suites.grounding.data.retrieval import DistractorSearch, SearchedDataset
from pytest_rageval.suites.grounding.items import NOT_ENOUGH, REFUTED, SUPPORTED, GroundingItem
from pytest_rageval.suites.grounding.options import GroundingOptions
from pytest_rageval.suites.question_file import (
    QUESTION_ROLES,
    passages_in,
    question_in,
    usable_rows,
)

_CLAIM_ROLES = ("id", "claim", "label", "passages", "distractors", "unsettled")
_LABELS = {
    column_key(spelling): verdict
    for verdict, spellings in {
        SUPPORTED: "supported support supports entailment entailed true",
        REFUTED: "refuted refute refutes contradict contradicts contradicted contradiction false",
        NOT_ENOUGH: "not_enough not_enough_info not_enough_information not_enough_evidence nei "
        "noinfo neutral",
    }.items()
    for spelling in spellings.split()
}


def load(path: Path, options: GroundingOptions, encoding: str | None = None) -> Dataset:
    """The file's items, with distractors from its other rows."""
    file = open_questions(path, "grounding", options.columns, encoding, split=options.beir_split)
    claims = _holds_claims(file, options.columns)
    roles = _CLAIM_ROLES if claims else QUESTION_ROLES
    file.require(*roles[1:3], "passages")
    labels = _LABELS | {_label_key(name): verdict for name, verdict in options.labels.items()}
    found = (
        (e.row, _claim(e, labels) if claims else question_in(e, GroundingItem))
        for e in file.entries
    )
    data = usable_rows(file, roles, found, partial(_fault, claims=claims))
    corpus = (text for i in data.items for text in (*i.evidence, *i.unsettled, *i.distractors))
    search = DistractorSearch(corpus, options.passages, barrier(data.items))
    items = [*map(search.fill, data.items[:CHECKED]), *data.items[CHECKED:]]
    notes = [*data.notes, *doubts(items)]
    return SearchedDataset(**{**vars(data), "items": items, "notes": notes}, search=search)


def _holds_claims(file: QuestionFile, mapped: Mapping[str, str]) -> bool:
    for roles in (set(mapped), set(file.columns)):
        if lead := len(roles & {"claim", "label"}) - len(roles & {"question", "answer"}):
            return lead > 0
    if "claim" in file.columns and "question" in file.columns:
        raise RagevalError(
            f"{file.path} has both claims ('{file.columns['claim'][0]}') and questions "
            f"('{file.columns['question'][0]}'). Say which to use: set grounding.columns.claim or "
            "grounding.columns.question."
        )
    return "claim" in file.columns


def _claim(entry: MappedRow, labels: Mapping[str, str]) -> GroundingItem:
    item = GroundingItem(tidy(entry.text("id")), tidy(entry.text("claim")), **passages_in(entry))
    written = tidy(entry.text("label"))
    label = labels.get(_label_key(written))
    if written and not label:
        raise entry.row.error(
            f"the label {written[:40]!r} is not SUPPORTED, REFUTED or NOT_ENOUGH. Write one "
            "of those, or say what it means in [tool.rageval.grounding.labels]."
        )
    if label == NOT_ENOUGH:
        item = replace(item, evidence=(), unsettled=item.evidence + item.unsettled)
    return replace(item, label=label)


def _label_key(label: str) -> str:
    """Keeps -1 apart from 1."""
    return column_key(label) if any(map(str.isalpha, label)) else label.strip()


def _fault(row: Row, item: GroundingItem, *, claims: bool) -> str | None:
    if not item.text:
        return "no claim" if claims else "no question"
    if claims and not item.label:
        return "no label"
    if item.task == "no_reference":
        return "no assertion names an answer" if FROM_ASSERTIONS in row else "no answer"
    return None if item.evidence or item.unsettled or not item.answerable else "no passages"
