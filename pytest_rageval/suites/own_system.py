"""The suite for a user's own system. `pipeline` and `logs` are its two sources of answers."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_rageval.core.exchange import Asking, Message, Query, Reply, Request, Tokenizer
from pytest_rageval.core.metrics import Metric, matches
from pytest_rageval.core.records import Tag
from pytest_rageval.core.seeding import seeded_order
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorer import Scorer
from pytest_rageval.suites.base import Case, Dataset, Outcome, Unit
from pytest_rageval.suites.scored import Cells, ScoredSuite, metric_of, question_unit

_GROUPS = {"retrieval": "retrieval", "generation": "all"}


@dataclass(frozen=True)
class SystemOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """A role, such as `question`, to the name of the file's column."""


class OwnSystem(ScoredSuite):
    Options = SystemOptions
    options: SystemOptions
    AnswerKey = Question

    @abstractmethod
    def cases(self, row: Question) -> Iterator[Case]:
        """A row's cases. Each has the tag `stage`, and that of its answer also `task`."""

    def units(self, data: Dataset | None) -> Iterator[Unit]:
        asked = self.by_question(data.items if data else ())
        for rows in seeded_order(asked, lambda rows: rows[0].id, self.settings.seed):
            yield question_unit(rows, self.cases)

    def scorers_of(self, tags: Mapping[str, Tag]) -> list[Scorer]:
        return [
            scorer
            for scorer in self.scorers
            if scorer.stage == tags["stage"]
            and (tags.get("contexts", True) or not scorer.needs_passages)
        ]

    def metrics(self, cells: Cells) -> list[Metric]:
        metrics = (self.metric(scorer) for scorer in self.scorers_for(cells))
        return [m for m in metrics if any(matches(m.where, tags) for tags in cells)]

    def metric(self, scorer: Scorer) -> Metric:
        name = f"{self.name}.{_GROUPS[scorer.stage]}.{scorer.measure}"
        return metric_of(scorer, name, {"stage": scorer.stage})

    def declining(self, name: str, cells: Cells, *, headline: bool) -> Iterator[Metric]:
        """The share of unanswerable questions that it declines, if there are any."""
        where = {"task": "unanswerable"}
        if any(matches(where, tags) for tags in cells):
            yield Metric(name, where, "abstained", headline=headline, scorers=("abstained",))

    def requests(self, case: Case, tokenizer: Tokenizer) -> Sequence[Request]:
        query = Query(case.item.text, history=case.item.history)
        messages = (*query.history, Message("user", query.question))
        return [Request(messages, max_tokens=0, query=query)]

    def judge(self, case: Case, replies: Sequence[Reply]) -> Asking[Outcome]:
        return self.outcome(Answer.of(case.item, replies[0], replies[0].passages), case.tags)
