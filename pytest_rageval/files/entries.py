"""A row read by role: its question, its answers, its passages."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from pytest_rageval.core.exchange import Message
from pytest_rageval.files.cells import as_json, as_list, as_nested, as_text
from pytest_rageval.files.layouts import (
    EXCERPT_FIELDS,
    PASSAGE_FIELDS,
    PASSAGE_HOLDERS,
    PASSAGE_IDS,
    PIPE,
    UNANSWERABLE,
    FileLayout,
)
from pytest_rageval.files.paths import at
from pytest_rageval.files.rows import Row, column_key
from pytest_rageval.files.turns import as_turns, is_conversation, last_reply, message_of

_MARKER = re.compile(r"\A(?:<\d+-hop>|deepeval_source=.*?,deepeval_context=)\s*", re.DOTALL)
"""What RAGAS and DeepEval put before a passage."""
_YES = ("yes", "y", "true", "1", "x")

Columns = Mapping[str, tuple[str, ...]]
"""The columns that play each role; nearly always one."""


@dataclass(frozen=True)
class MappedRow:
    """A role that has no column reads as blank."""

    row: Row
    columns: Columns
    layout: FileLayout

    def get(self, role: str) -> Any:
        return self.row.get(*self.columns.get(role, ()))

    def text(self, role: str) -> str:
        return self.row.text(*self.columns.get(role, ()))

    def conversation(self) -> tuple[tuple[Message, ...], str]:
        """The earlier turns and the question, which may be the last of a list of messages."""
        history: tuple[Message, ...] = ()
        if "history" in self.columns:
            history = self.row.read(self.columns["history"], as_turns)
        turns, question = self.row.read(self.columns.get("question", ()), _asked)
        if history and history[-1] == Message("user", question):
            history = history[:-1]
        return history + turns, question

    def response(self) -> str:
        return self.row.read(self.columns.get("response", ()), _response)

    def context_ids(self) -> tuple[tuple[str, float], ...]:
        """The relevant documents' ids, sorted, each with its grade."""
        return self.row.read(self.columns.get("reference_context_ids", ()), _graded)

    def retrieved_ids(self) -> tuple[str, ...] | None:
        """From their column, or else from the passages. None where there are none."""
        ids = self.row.read(self.columns.get("retrieved_context_ids", ()), _ids)
        if not ids and isinstance(passages := as_json(self.get("passages")), list):
            found = (at(_unwrapped(part), *PASSAGE_IDS) for part in as_list(passages))
            ids = [as_text(name) if isinstance(name, str | int) else "" for name in found]
        return tuple(ids) if any(ids) else None

    def answers(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The answers and their aliases, from a text, a list, or SQuAD's and TriviaQA's objects."""
        answers, aliases = self.row.read(self.columns.get("answer", ()), self._answers)
        if "aliases" in self.columns:
            aliases += self.row.texts(*self.columns["aliases"], pipes=True)
        return answers, aliases

    def _answers(self, cell: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
        value = as_nested(cell)
        parts = value if isinstance(value, list | tuple) else [value]
        if self.layout.answer_parts:
            spellings = [[as_text(text) for text in as_list(part)] for part in parts]
            if len(spellings := [part for part in spellings if part]) == 1:
                return tuple(spellings[0]), ()
            parts = [" and ".join(part[0] for part in spellings)]
        elif isinstance(cell, str) and not all(map(_is_answer, parts)):
            parts = [cell]  # The answer looks like a list, such as [0, 1].
        answers: tuple[str, ...] = ()
        aliases: tuple[str, ...] = ()
        for part in parts:
            if isinstance(part, dict):
                fields = Row.of(self.row.where, message_of(part).items())
                answers += fields.texts("text", "value", "content", "answer")
                aliases += fields.texts("aliases")
            elif text := as_text(part):
                answers += (text,)
        return answers, aliases

    def must_pass(self) -> bool:
        return self.row.read(self.columns.get("must_pass", ()), _is_yes)

    def foil(self) -> str:
        """A wrong answer, written as the layout writes its answers."""
        if self.layout.answer_parts:
            return "".join(self.row.read(self.columns.get("foil", ()), self._answers)[0][:1])
        return self.text("foil")

    def is_answerable(self) -> bool:
        """False where a column says so, or SQuAD's list of answers is empty."""
        for name, values in UNANSWERABLE.items():
            if name in self.row and str(self.row.get(name)).lower().removesuffix(".0") in values:
                return False
        value = self.row.nested(*self.columns.get("answer", ()))
        if isinstance(value, dict) and "answer_start" in value:  # As the hub writes it.
            return value.get("text") != []
        return value != [] or "qas" not in self.row

    def passages(self, role: str = "passages") -> tuple[str, ...]:
        if self.layout.cited and (pages := self._pages(self.layout.cited)) and role in pages:
            return pages[role]
        if role not in self.columns:
            return ()
        return self.row.read(self.columns[role], lambda cell: tuple(self._passages(cell)))

    def _passages(self, cell: Any) -> Iterator[str]:
        parts = as_list(cell, pipes=self.layout.separator == PIPE)
        if isinstance(cell, str) and isinstance(as_nested(cell), dict):
            parts = [cell]  # The passage itself is JSON.
        elif self.layout.separator not in (None, PIPE) and parts == [cell]:
            parts = as_list(re.split(self.layout.separator or "", as_text(cell)))
        elif self.layout.answer_parts:  # Each part has passages of its own.
            parts = [text for part in parts for text in (part if type(part) is list else [part])]
        for part in parts:
            text = self._object_text(part) if isinstance(part, dict) else as_text(part)
            if text.startswith("file://") and "\n" not in text:
                raise ValueError(
                    f"links to {text[:80]}, which is not a .txt or .md file in this file's folder. "
                    "Put the passage there, or in the cell"
                )
            yield _MARKER.sub("", text)

    def _object_text(self, passage: dict[Any, Any]) -> str:
        fields = Row.of(self.row.where, _unwrapped(passage).items())
        if body := fields.text(*PASSAGE_FIELDS):
            return f"{title}: {body}" if (title := fields.text("title")) else body
        if excerpt := fields.text(*EXCERPT_FIELDS):
            return excerpt
        raise ValueError("holds an object with no 'text'. Give each passage as text")

    def _pages(self, cited: str) -> dict[str, tuple[str, ...]]:
        """Titled lists of sentences, as evidence and distractors."""
        name = self.columns["passages"][0]
        if all(isinstance(part, str) for part in self.row.items(name)):
            return {}
        titles = {fact.text("title") for fact in self.row.records(cited, ("title", "sent_id"))}
        pages: dict[str, tuple[str, ...]] = {"passages": (), "distractors": ()}
        for page in self.row.records(name, ("title", "sentences")):
            title, body = page.text("title"), " ".join(page.texts("sentences"))
            pages["passages" if title in titles else "distractors"] += (f"{title}: {body}",)
        return pages


def _unwrapped(passage: Any) -> dict[Any, Any]:
    if not isinstance(passage, dict):
        return {}
    inner = None if passage.keys() & {*PASSAGE_FIELDS} else at(passage, *PASSAGE_HOLDERS)
    return inner if isinstance(inner, dict) else passage


def _response(cell: Any) -> str:
    if (text := last_reply(as_json(cell))) is not None:
        return text
    # The reply itself is JSON.
    return as_text(cell) if isinstance(cell, str) else json.dumps(cell, default=str)


def _is_yes(cell: Any) -> bool:
    word = as_text(cell).casefold().removesuffix(".0")
    if word not in (*_YES, "", "no", "n", "false", "0"):
        raise ValueError(f"holds {word[:40]!r}. Write yes or no, or leave it blank")
    return word in _YES


def _ids(cell: Any) -> list[str]:
    if isinstance(value := as_nested(cell), str):
        if value.startswith("{"):
            raise ValueError('is not JSON. Write ["a", "b"], or with grades {"a": 2, "b": 1}')
        value = re.split(r"[|,;\n]", value.strip("[]"))
    return [as_text(name) for name in as_list(value)]


def _graded(cell: Any) -> tuple[tuple[str, float], ...]:
    value = as_nested(cell)
    written = value if isinstance(value, dict) else dict.fromkeys(_ids(value), 1)
    try:
        grades = {as_text(name): float(grade or 0) for name, grade in written.items()}
    except (TypeError, ValueError):
        raise ValueError('has a grade that is no number. Write it as {"a": 2, "b": 1}') from None
    return tuple(sorted((name, grade) for name, grade in grades.items() if 0 < grade < inf))


def _asked(cell: Any) -> tuple[tuple[Message, ...], str]:
    value = as_json(cell) if isinstance(cell, str) and cell.startswith("[{") else cell
    if isinstance(value, list) and len(value) == 1 and is_conversation(value[0]):
        value = value[0]  # LangChain's batch of one.
    pairs = isinstance(value, list) and all(isinstance(turn, list) for turn in value)
    if not (pairs or is_conversation(value)):
        return (), as_text(cell)
    turns = as_turns(value)
    if not turns or turns[-1].role != "user":
        raise ValueError("holds messages that do not end with the user's question. Cut them there")
    return turns[:-1], turns[-1].content


def _is_answer(part: Any) -> bool:
    if isinstance(part, dict):
        return any(column_key(str(key)) in ("text", "value") for key in part)
    return isinstance(part, str)
