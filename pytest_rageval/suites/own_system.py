"""The suite for a user's own system. `pipeline` and `logs` are its two sources of answers."""

import unicodedata
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.exchange import Asking, Message, Query, Reply, Request, Tokenizer
from pytest_rageval.core.metrics import AnyMetric, Metric, matches
from pytest_rageval.core.records import MUST_PASS, Record, Tag, named
from pytest_rageval.core.secrets import hide_known
from pytest_rageval.core.seeding import seeded_order
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.slices import SLICE_TAG
from pytest_rageval.core.text import counted, printable, tidy
from pytest_rageval.files.cells import as_text
from pytest_rageval.files.paths import at
from pytest_rageval.scoring.checks import PREFIX, Check, Criterion, check_scorers, kept_scorer
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorer import Scorer
from pytest_rageval.scoring.scorers.retrieval import retrieval_scorers
from pytest_rageval.suites.base import Case, Dataset, Outcome, Unit
from pytest_rageval.suites.checked import failed_checks, reply_start
from pytest_rageval.suites.scored import Cells, ScoredSuite, metric_of, question_unit

_GROUPS = {"retrieval": "retrieval", "generation": "all"}
_MOST_SLICES = 50
_CELL = 120


@dataclass(frozen=True)
class SystemOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """A role, such as `question`, to the name of the file's column."""
    k: int | None = None
    """Retrieval is scored on this many passages from the top; else on all."""
    retrieval_only: bool = False
    """The system is a retriever, and gives no answer."""
    slice_by: tuple[str, ...] = ()
    """Columns, or dotted paths, by whose values every metric is also given."""


class OwnSystem(ScoredSuite):
    Options = SystemOptions
    options: SystemOptions
    AnswerKey = Question

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if (k := self.options.k) is not None and k < 1:
            raise RagevalError(f"The setting {self.name}.k is {k}: give 1 or more.")
        self.scorers = [*retrieval_scorers(k), *self.scorers]
        self.checks: dict[str, str | None] = {}
        """As in `SuiteInfo`."""

    @property
    def checked_stage(self) -> Literal["generation", "retrieval"]:
        return "retrieval" if self.options.retrieval_only else "generation"

    def add_checks(self, checks: Mapping[str, Check], kept: Collection[str] = ()) -> None:
        """`kept` names more checks, whose values a stored run supplies."""
        scorers = [*check_scorers(checks, self.settings), *map(kept_scorer, kept)]
        self.checks = {n: c.text if isinstance(c, Criterion) else None for n, c in checks.items()}
        if self.options.retrieval_only and any(self.checks.values()):
            raise RagevalError(
                f"A Criterion is about an answer, and {self.name}.retrieval_only gives none. "
                "Check the passages with a function."
            )
        self.scorers += [replace(scorer, stage=self.checked_stage) for scorer in scorers]

    @abstractmethod
    def cases(self, row: Question) -> Iterator[Case]:
        """A row's cases. Each has the tag `stage`, and that of its answer also `task`."""

    def retrieval_case(self, row: Question, reply: Reply | None = None) -> Case:
        by_id = {"ids": True} if row.context_ids else {}
        return Case("retrieval", row, {"stage": "retrieval", **by_id}, reply=reply)

    def units(self, data: Dataset | None) -> Iterator[Unit]:
        if data:
            self._check_slices(data)
        asked = self.by_question(data.items if data else ())
        for rows in seeded_order(asked, lambda rows: rows[0].id, self.settings.seed):
            yield question_unit(rows, self._tagged_cases)

    def _tagged_cases(self, row: Question) -> Iterator[Case]:
        tags: dict[str, Tag] = {
            SLICE_TAG + c: self._slice(row, c) or "(blank)" for c in self.options.slice_by
        }
        if row.must_pass:
            tags[MUST_PASS] = True
        return (replace(case, tags={**case.tags, **tags}) for case in self.cases(row))

    def _slice(self, row: Question, column: str) -> str:
        try:
            return " ".join(hide_known(tidy(as_text(at(row.row, column)))).split())
        except ValueError as problem:
            raise RagevalError(
                f"{self.name}.slice_by: '{column}' {problem}, for the question {row.text[:60]!r}. "
                f"Name one value in it, as in {column}.0 or {column}.KEY."
            ) from None

    def _check_slices(self, data: Dataset) -> None:
        for column in self.options.slice_by:
            values = {self._slice(row, column) for row in data.items}
            if not any(values):
                names = {name for row in data.items for name in row.row} - {column}
                raise RagevalError(
                    f"{self.name}.slice_by names '{column}', and no row of {data.name} has a value "
                    f"there. {suggestion(column, names)}"
                )
            if len(values) > _MOST_SLICES:
                raise RagevalError(
                    f"{self.name}.slice_by names '{column}', which has {len(values):,} values in "
                    f"{data.name}. Name a column with at most {_MOST_SLICES}."
                )
            # A gate on one spelling would pass over the other's rows.
            spelt: dict[str, str] = {}
            for value in sorted(values):
                key = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
                if spelt.setdefault(key, value) != value:
                    raise RagevalError(
                        f"{self.name}.slice_by names '{column}', which has both "
                        f"{spelt[key][:60]!r} and {value[:60]!r} in {data.name}. Spell them alike."
                    )

    def scorers_of(self, tags: Mapping[str, Tag]) -> list[Scorer]:
        return [
            scorer
            for scorer in self.scorers
            if scorer.stage == tags["stage"]
            and (tags.get("contexts", True) or not scorer.needs_passages)
            and (tags.get("ids") or scorer.name != "ndcg")
        ]

    def metrics(self, cells: Cells) -> Sequence[AnyMetric]:
        return self.rates(cells)

    def rates(self, cells: Cells) -> list[Metric]:
        metrics = (self.metric(scorer) for scorer in self.scorers_for(cells))
        return [m for m in metrics if any(matches(m.where, tags) for tags in cells)]

    def metric(self, scorer: Scorer) -> Metric:
        group = PREFIX if scorer.name.startswith(PREFIX) else f"{_GROUPS[scorer.stage]}."
        return metric_of(scorer, f"{self.name}.{group}{scorer.measure}", {"stage": scorer.stage})

    def declining(self, name: str, cells: Cells, *, headline: bool) -> Iterator[Metric]:
        """The share of unanswerable questions that it declines, if there are any."""
        where = {"task": "unanswerable"}
        if any(matches(where, tags) for tags in cells):
            yield Metric(name, where, "abstained", headline=headline, scorers=("abstained",))

    def requests(self, case: Case, tokenizer: Tokenizer) -> Sequence[Request]:
        wants_answer = not self.options.retrieval_only
        query = Query(case.item.text, history=case.item.history, wants_answer=wants_answer)
        messages = (*query.history, Message("user", query.question))
        return [
            Request(messages, max_tokens=0, query=query, repeat=int(case.tags.get("repeat", 0)))
        ]

    def judge(self, case: Case, replies: Sequence[Reply]) -> Asking[Outcome]:
        answer = Answer.of(case.item, replies[0], replies[0].passages)
        outcome = yield from self.outcome(answer, case.tags)
        details: dict[str, Any] = dict(outcome.details)
        if failed_checks(outcome.values):
            details["reply"] = reply_start(answer.text)
        cells = ((name, answer.asked.row.get(name)) for name in answer.asked.other_columns)
        if others := {
            n: printable(str(cell), _CELL) for n, cell in cells if cell not in (None, "")
        }:
            details["row"] = others
        return replace(outcome, details=details)


def id_warnings(records: Sequence[Record]) -> list[str]:
    """Where the file's ids and the system's do not meet."""
    by_id = [record for record in records if record.tags.get("ids") and "hit" in record.values]
    warnings = []
    if by_text := [record for record in by_id if "ndcg" not in record.values]:
        warnings.append(
            f"The passages have no ids, so retrieval is scored by text on "
            f"{counted(len(by_text), 'question')}: {named(by_text)}. Give each passage an `id`."
        )
    tried = [record for record in by_id if record.details.get("retrieved_ids")]
    if tried and not any(record.values["hit"] for record in tried):
        wanted, found = tried[0].details["expected"], tried[0].details["retrieved_ids"][0]
        warnings.append(
            f"No retrieved id is a relevant one: a question wants {wanted[:80]!r} and got "
            f"{found[:80]!r}. If these are ids of two kinds, give each passage the file's."
        )
    return warnings
