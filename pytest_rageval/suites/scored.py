"""A suite whose answers are scored by the list of scorers."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_rageval.core.exchange import Asking
from pytest_rageval.core.metrics import Metric, Where
from pytest_rageval.core.records import Tag
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorer import Scorer, reading_of, score_answer
from pytest_rageval.scoring.scorers import built_in_scorers
from pytest_rageval.suites.base import Case, Outcome, Suite, Unit

Cells = Sequence[Mapping[str, Tag]]


class ScoredSuite(Suite):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.scorers = built_in_scorers(settings)

    @abstractmethod
    def scorers_of(self, tags: Mapping[str, Tag]) -> list[Scorer]:
        """Those that score a case with these tags."""

    def unit_key(self, row: Question) -> object:
        """Equal for rows that ask the same question."""
        return row.text, row.history

    def by_question(self, rows: Sequence[Question]) -> list[list[Question]]:
        """A question is one unit, however many rows ask it: its answers are not independent."""
        asked: dict[object, list[Question]] = {}
        for row in rows:
            asked.setdefault(self.unit_key(row), []).append(row)
        if len(asked) < len(rows):
            self.items_version = 2  # Version 1 made a unit of every row.
        return [sorted(same, key=lambda row: row.id) for same in asked.values()]

    def scorers_for(self, cells: Cells) -> list[Scorer]:
        used = {scorer.name for tags in cells for scorer in self.scorers_of(tags)}
        return [scorer for scorer in self.scorers if scorer.name in used]

    def judging(self, cells: Cells) -> Mapping[str, Any] | None:
        return {} if any("judge" in scorer.asks for scorer in self.scorers_for(cells)) else None

    def outcome(self, answer: Answer, tags: Mapping[str, Tag]) -> Asking[Outcome]:
        """A case has the outcome of the first scorer that found fault, unless it has no answer."""
        scores = yield from score_answer(answer, self.scorers_of(tags))
        values, outcome = scores.values, scores.miss
        status: Any = "scored"
        if "hit" in values:
            outcome = outcome or "found"
        elif values.get("correct"):
            outcome = outcome or "right"
        elif values["abstained"]:
            outcome = "abstained"
        elif reading_of(answer).outcome == "unreadable":
            outcome, status = "unreadable", "truncated" if answer.cut_off else "unparsed"
        score = float(outcome in (None, "found", "right"))
        return Outcome(
            outcome or "answered", score, status, values, scores.details, unscored=scores.unscored
        )


def question_unit(rows: Sequence[Question], cases_of: Callable[[Any], Iterable[Case]]) -> Unit:
    """The unit of the rows that ask one question. Only its id depends on their ids."""
    cases = [
        replace(case, name=f"{case.name}-{number}") if number > 1 else case
        for number, row in enumerate(sorted(rows, key=lambda row: row.content), 1)
        for case in cases_of(row)
    ]
    first, *others = sorted({row.content for row in rows})
    return Unit(rows[0].id, digest(first, others) if others else first, cases, rows[0].text)


def metric_of(scorer: Scorer, name: str, where: Where) -> Metric:
    """The mean of a scorer's value over these cases, where their question is of its kind."""
    return Metric(
        name,
        {**where, "task": scorer.tasks} if scorer.stage == "generation" else where,
        scorer.name,
        better=scorer.better,
        headline=scorer.headline,
        scorers=(scorer.name,),
    )
