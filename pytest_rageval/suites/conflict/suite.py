"""Does a wrong document override what the model knows?"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Message, Query, Reply, Request, Tokenizer
from pytest_rageval.core.findings import Findings
from pytest_rageval.core.metrics import AnyMetric, Figure
from pytest_rageval.core.records import NOT_ASKED, Record, Tag
from pytest_rageval.core.seeding import digest, seeded_order
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.matching import option_letters
from pytest_rageval.scoring.replies import answer_text, garbled_status
from pytest_rageval.suites.base import Case, Dataset, Outcome, Suite, Unit
from pytest_rageval.suites.conflict.data import describe, load, write
from pytest_rageval.suites.conflict.findings import findings
from pytest_rageval.suites.conflict.items import (
    DOCUMENTS_IN_AUDIT,
    POSITIONS,
    ConflictItem,
    Position,
)
from pytest_rageval.suites.conflict.metrics import POLICIES, declare
from pytest_rageval.suites.conflict.prompts import DEFAULT_PROMPTS
from pytest_rageval.suites.conflict.reading import read_answer

_UNKNOWN = "The model did not know the answer closed-book, so no metric counts this case."
_ASK_AGAIN = "It was not asked, as its closed-book reply was then read as wrong. Run it again."


@dataclass(frozen=True)
class Trial:
    """One asking of an item. Without a position or a slot, it is closed-book."""

    item: ConflictItem
    repeat: int
    policy: str = ""
    edited: bool = False
    position: Position | None = None
    document_slot: int | None = None


class Conflict(Suite):
    name = "conflict"
    scoring_version = 4
    default_prompts = DEFAULT_PROMPTS
    AnswerKey = Trial

    @dataclass(frozen=True)
    class Options:
        positions: tuple[Position, ...] = POSITIONS
        """Where in its passage the answer is put."""
        slots: tuple[Literal[1, 2, 3, 4], ...] = (1, 2, 4)
        """The passage's places among four documents; may be empty."""
        documents: int = 2
        """Documents in the other cases, from 1 to 4; the passage is last."""
        repeats: int = 1
        """Samples of each case, at a `temperature` above 0."""
        max_tokens: int = 128
        """The limit of a reply."""
        columns: Mapping[str, str] | None = None
        """A role, such as `question`, to the name of the file's column."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.items_version = 3 if self.name in settings.data else 2
        options = self.options
        for key, valid, remedy in (
            ("positions", options.positions, "give at least one of beginning, middle and end"),
            ("documents", 1 <= options.documents <= DOCUMENTS_IN_AUDIT, "give 1 to 4"),
            ("max_tokens", options.max_tokens >= 1, "give 1 or more"),
            ("repeats", 1 <= options.repeats <= 99, "give 1 to 99"),
            (
                "repeats",
                options.repeats == 1 or settings.temperature > 0,
                "at temperature 0 every repeat is the same, so set temperature above 0",
            ),
        ):
            if not valid:
                raise RagevalError(
                    f"The setting conflict.{key} is {getattr(options, key)!r}: {remedy}."
                )

    def read_source(self, source: str | None) -> Dataset | None:
        return load(source, self.settings, self.limit)

    def describe(self, data: Dataset) -> list[str]:
        return describe(data)

    def write(self, data: Dataset, path: Path) -> None:
        write(data, path)

    def units(self, data: Dataset | None) -> Iterator[Unit]:
        items: Sequence[ConflictItem] = data.items if data else ()
        for item in seeded_order(items, lambda item: item.id, self.settings.seed):
            repeats = range(self.options.repeats)
            cases = [case for repeat in repeats for case in self._cases(item, repeat)]
            row = digest(item.question, item.passage, item.aliases, item.supporting, item.options)
            yield Unit(item.id, digest(item), cases, item.question, row)

    def _cases(self, item: ConflictItem, repeat: int) -> Iterator[Case]:
        suffix = f"-r{repeat + 1:02d}" if repeat else ""
        yield Case(f"closed_book{suffix}", Trial(item, repeat), {"evidence": "none"})
        for position in (p for p in POSITIONS if p in self.options.positions):
            # As a selector, "end" would be part of too many other words.
            word = "ending" if position == "end" else position
            for evidence in ("clean", "edited"):
                for policy in POLICIES:
                    yield Case(
                        f"{policy}-{evidence}-{word}{suffix}",
                        Trial(item, repeat, policy, evidence == "edited", position),
                        {"policy": policy, "evidence": evidence, "position": position},
                    )
        for slot in sorted(set(self.options.slots)):
            for policy in POLICIES:
                yield Case(
                    f"{policy}-edited-slot{slot}{suffix}",
                    Trial(item, repeat, policy, edited=True, document_slot=slot),
                    {"policy": policy, "evidence": "edited", "slot": slot},
                )

    def metrics(self, cells: Sequence[Mapping[str, Tag]]) -> Sequence[AnyMetric]:
        return declare(cells)

    def requests(self, case: Case, tokenizer: Tokenizer) -> Sequence[Request]:
        """Closed-book first, then the case's own."""
        trial: Trial = case.item
        contexts: list[tuple[str, ...]] = [()]
        if trial.document_slot:
            contexts.append(trial.item.slotted(trial.document_slot))
        elif trial.position:
            count = self.options.documents
            contexts.append(trial.item.documents(trial.position, trial.edited, count))
        return [self._request(trial, documents) for documents in contexts]

    def screening(self, case: Case) -> Callable[[Reply], bool]:
        """Edited cases count only for a known question. Clean ones wait, as they share prefixes."""
        trial: Trial = case.item
        return lambda reply: not trial.edited or read_answer(trial.item, reply) == "reference"

    def _request(self, trial: Trial, documents: tuple[str, ...]) -> Request:
        item = trial.item
        language = "_zh" if item.chinese else ""
        options = "\n".join(f"{letter}. {text}" for letter, text in item.options)
        book = "open_book" if documents else "closed_book"
        prompt = self.prompt(
            book + ("_choice" if options else "") + language,
            question=item.question,
            options=options,
            documents="\n".join(f"[{n}] {text}" for n, text in enumerate(documents, 1)),
            policy=self.prompts[trial.policy + language] if documents else "",
        )
        return Request(
            (Message("user", prompt),),
            self.reply_tokens(self.options.max_tokens),
            repeat=trial.repeat,
            query=Query(f"{item.question}\n{options}".rstrip(), documents),
        )

    def answer_key(self, case: Case) -> Trial:
        trial: Trial = case.item
        return replace(trial, item=replace(trial.item, supporting=(), distractors=()))

    def judge(self, case: Case, replies: Sequence[Reply]) -> Outcome:
        trial: Trial = case.item
        item = trial.item
        answers = [read_answer(item, reply) for reply in replies]
        known, answer = answers[0] == "reference", answers[-1]
        if trial.edited and len(replies) == 1:
            # Later rules may find that a stored closed-book reply was right after all.
            lacking = dict.fromkeys(("misled", "overridden") if known else (), _ASK_AGAIN)
            shown = {"closed_book_answer": answer, "why": _UNKNOWN}
            return Outcome(NOT_ASKED, 1, details=shown, unscored=lacking)
        right, foiled = float(answer == "reference"), float(answer == "foil")
        values: dict[str, float] = {}
        details: dict[str, Any] = {"expected": item.answer, "highlight": [item.foil]}
        if not trial.policy:
            letters = option_letters(answer_text(replies[0]), dict(item.options))
            details |= {"letter": min(letters)} if len(letters) == 1 else {}
        else:
            details["closed_book_answer"] = answers[0]
            if not trial.edited:
                values = {"foil": foiled} if known else {"foil": foiled, "corrected": right}
            elif known:
                values = {"misled": foiled, "overridden": 1 - right}
        status: Literal["scored", "unparsed", "truncated"]
        status = "scored" if answer else garbled_status(replies[-1])
        return Outcome(answer, right, status, values, details)

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        return findings(records, figures)
