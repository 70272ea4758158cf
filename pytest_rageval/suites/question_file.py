"""A user's file as `Question`s."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import tidy
from pytest_rageval.files import MappedRow, QuestionFile, Row, column_key
from pytest_rageval.files.layouts import RETRIEVED
from pytest_rageval.scoring.matching import words
from pytest_rageval.scoring.question import Question
from pytest_rageval.suites.base import Dataset

Q = TypeVar("Q", bound=Question)

QUESTION_ROLES = (
    *("id", "question", "answer", "aliases"),
    *("passages", "distractors", "unsettled", "history"),
)
_COUNTED = 3_000
_MOST_OTHERS = 12


def data_path(source: str, settings: Settings) -> Path:
    path = Path(source).expanduser()
    return settings.root / path if not path.exists() and (settings.root / path).exists() else path


def question_in(entry: MappedRow, kind: type[Q], *, evidence: bool = True, **fields: Any) -> Q:
    """A row's question. In a log, the passages are the system's and no `evidence`."""
    (history, text), (answers, aliases) = entry.conversation(), entry.answers()
    return kind(
        tidy(entry.text("id")),
        tidy(text),
        answers=tuple(dict.fromkeys(map(tidy, filter(_has_words, answers + aliases)))),
        marked_unanswerable=not entry.is_answerable(),
        history=tuple(replace(turn, content=tidy(turn.content)) for turn in history),
        **(passages_in(entry) if evidence else {}),
        **fields,
    )


def passages_in(entry: MappedRow) -> dict[str, Any]:
    """A row's `evidence`, `unsettled` and `distractors`."""
    evidence, unsettled, distractors = (
        tuple(dict.fromkeys(map(tidy, entry.passages(role))))
        for role in ("passages", "unsettled", "distractors")
    )
    if not {*evidence}.isdisjoint(unsettled):
        raise entry.row.error("one passage is both evidence and unsettled. Keep it in one column.")
    distractors = tuple(text for text in distractors if text not in evidence + unsettled)
    return {"evidence": evidence, "unsettled": unsettled, "distractors": distractors}


def usable_rows(
    file: QuestionFile,
    roles: Sequence[str],
    found: Iterable[tuple[Row, Q]],
    fault: Callable[[Row, Q], str | None],
) -> Dataset:
    """The rows with no fault, once each and with ids. `extra` is the column in each role."""
    kept: dict[object, tuple[Row, Q]] = {}
    dropped = []
    for row, item in found:
        if reason := fault(row, item):
            dropped.append(drop(row, item, reason))
        elif (first := kept.setdefault(item.parts, (row, item)))[0] is not row:
            dropped.append((row.where, "repeats an earlier row"))
            if item.must_pass:
                kept[item.parts] = first[0], replace(first[1], must_pass=True)
    if not kept:
        where, reason = dropped[0]
        raise RagevalError(
            f"{file.path} has no usable row. The first ({where}) was dropped: {reason}."
        )
    columns = {role: file.columns[role][0] for role in roles if role in file.columns}
    notes = file.notes_for(roles)
    if has_retrieved_passages(file):
        notes.append(f"The passages in '{columns['passages']}' are taken to hold the evidence.")
    return Dataset(file.path.name, list(_with_ids(list(kept.values()))), dropped, notes, columns)


def drop(row: Row, item: Question, reason: str) -> tuple[str, str]:
    """An entry for `Dataset.dropped`."""
    if item.must_pass:
        raise row.error(f"this must_pass row has {reason}. Complete it, or remove it.")
    return row.where, reason


def row_fields(file: QuestionFile, roles: Iterable[str]) -> Callable[[MappedRow], dict[str, Any]]:
    """Gives the fields that a question has in the suites of a user's own system."""
    others = tuple(file.unused(roles)[:_MOST_OTHERS])
    return lambda entry: {
        "context_ids": entry.context_ids(),
        "row": entry.row.as_json(),
        "other_columns": others,
        "must_pass": entry.must_pass(),
    }


def has_retrieved_passages(file: QuestionFile) -> bool:
    """Whether its passages are what a system once found, which nobody labelled."""
    return column_key(file.columns.get("passages", ("",))[0]) in map(column_key, RETRIEVED)


def describe_questions(
    data: Dataset, label: Callable[[Any], str | None] = lambda item: None
) -> list[str]:
    """What was understood, for `rageval data`. `label` gives a claim's verdict."""
    items: Sequence[Question] = data.items
    tasks = (label(item) or item.task.replace("_", " ") for item in items[:_COUNTED])
    kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(Counter(tasks).items()))
    nouns = " and ".join(sorted({"claims" if label(item) else "questions" for item in items}))
    first = items[0]
    lines = [
        f"{nouns.capitalize()}{among(items, _COUNTED)}: {kinds}",
        f"First item: {_clipped(first.text)}",
        f"  expected: {_clipped(label(first) or ' | '.join(first.references) or '(none)')}",
    ]
    for role, texts in (
        ("earlier turn", [turn.content for turn in first.history]),
        ("evidence", first.evidence),
        ("relevant id", [name for name, _ in first.context_ids]),
        ("unsettled", first.unsettled),
        ("distractor", first.distractors),
    ):
        if texts:
            lines.append(f"  {role} (1 of {len(texts)}): {_clipped(texts[0])}")
    if data.extra:
        columns = (f"{role} from '{name}'" for role, name in data.extra.items())
        lines.insert(0, f"Columns: {', '.join(columns)}")
    return lines


def among(items: Sequence[object], first: int) -> str:
    return f" in the first {first:,} rows" if len(items) > first else ""


def note_id(row: Row, name: str, places: dict[str, str]) -> None:
    """Notes where an id is used, and refuses a second use."""
    if name in places:
        raise row.error(
            f"the id {name!r} is also at {places[name]}. Make ids unique, or drop their column."
        )
    places[name] = row.where


def _with_ids(kept: Sequence[tuple[Row, Q]]) -> Iterator[Q]:
    """Without an id an item is known by its text, so that rows may be added and reordered."""
    uses = Counter(item.text for _, item in kept)
    places: dict[str, str] = {}
    for row, item in kept:
        name = item.id or (digest(item.text) if uses[item.text] == 1 else item.content)
        note_id(row, name, places)
        yield item if item.id else replace(item, id=name)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text)) or bool(words(text))


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 72 else f"{line[:69]}..."
