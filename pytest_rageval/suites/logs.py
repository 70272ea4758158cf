"""Answers that exist already, such as a production log or another tool's results."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply
from pytest_rageval.core.findings import Block, Findings, Table
from pytest_rageval.core.metrics import Figure, Metric
from pytest_rageval.core.records import Record, Tag
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.text import printable, tidy
from pytest_rageval.files import open_questions
from pytest_rageval.scoring.question import Question
from pytest_rageval.scoring.scorer import Scorer
from pytest_rageval.suites.base import Case, Dataset
from pytest_rageval.suites.checked import check_excerpts
from pytest_rageval.suites.own_system import OwnSystem, id_warnings
from pytest_rageval.suites.question_file import data_path, drop, note_id, question_in, row_fields
from pytest_rageval.suites.scored import Cells

_ROLES = {
    **{role: role for role in ("id", "question", "response")},
    "answer": "reference",
    "aliases": "aliases",
    "passages": "contexts",
    **{role: role for role in ("history", "reference_context_ids", "retrieved_context_ids")},
    "must_pass": "must_pass",
}
"""The mapper's roles, and what a log calls them."""
_NO_IDS = (
    "Retrieval is not scored, as the retrieved documents have no ids. Add a column "
    "retrieved_context_ids, or give each context an `id`."
)


@dataclass(frozen=True)
class Logged(Question):
    reply: Reply = field(kw_only=True)

    @property
    def parts(self) -> tuple[object, ...]:
        """Replies and contexts are what two versions of a system differ in, so they stay out."""
        references = self.references if self.marked_unanswerable else self.answers
        return self.text, references, *self.context_ids


class Logs(OwnSystem):
    name = "logs"
    default_limit = 1000

    def read_source(self, source: str | None) -> Dataset:
        if source is None:
            raise RagevalError(
                "The logs suite needs a file with question and response and, if you have them, "
                "contexts and reference: --rageval-data logs=FILE."
            )
        path = data_path(source, self.settings)
        file = open_questions(path, "logs", self.options.columns, self.settings.encoding, log=True)
        file.require(
            "question", "reference_context_ids" if self.options.retrieval_only else "response"
        )
        rows, dropped, with_contexts = [], [], False
        more = row_fields(file, _ROLES)
        places: dict[str, str] = {}
        histories: defaultdict[object, dict[object, int]] = defaultdict(dict)
        for entry in file.entries:
            text, passages = tidy(entry.response()), tuple(map(tidy, entry.passages()))
            reply = Reply(text, passages=passages, passage_ids=entry.retrieved_ids())
            row = question_in(entry, Logged, evidence=False, reply=reply, **more(entry))
            if not row.text:
                dropped.append(drop(entry.row, row, "no question"))
                continue
            with_contexts = with_contexts or entry.get("passages") is not None
            if row.id:
                note_id(entry.row, row.id, places)
            seen = histories[row.parts]
            number = seen.setdefault(row.history, len(seen) + 1)
            rows.append(row if row.id else replace(row, id=digest(*row.parts, number)))
        # Where a log has contexts at all, a row without them retrieved nothing.
        if not with_contexts:
            rows = [replace(row, reply=replace(row.reply, passages=None)) for row in rows]
        if any(row.reply.passage_ids for row in rows):
            replies = (replace(row.reply, passage_ids=row.reply.passage_ids or ()) for row in rows)
            rows = [replace(row, reply=reply) for row, reply in zip(rows, replies, strict=True)]
        elif any(row.context_ids for row in rows):
            file.notes.append(_NO_IDS)
            if self.options.retrieval_only:
                raise RagevalError(f"{path}: {_NO_IDS}")
        columns = {name: file.columns[r][0] for r, name in _ROLES.items() if r in file.columns}
        if rows and not (self.options.retrieval_only or any(row.reply.text for row in rows)):
            raise RagevalError(
                f"{path} has no answers: its column '{columns['response']}' is empty. Name the "
                "column that holds them: --rageval-set logs.columns.response=NAME."
            )
        if taken := [f"'{name}' as the {role}" for role, name in columns.items() if role != name]:
            file.notes.append(f"Columns taken: {', '.join(taken)}.")
        return Dataset(path.name, rows, dropped, file.notes_for(_ROLES))

    def describe(self, data: Dataset) -> list[str]:
        rows: Sequence[Logged] = data.items
        referenced = sum(bool(row.references) for row in rows)
        grounded = sum(bool(row.reply.passages) for row in rows)
        lines = [
            f"Answers: {len(rows):,}; {referenced:,} with a reference, {grounded:,} with contexts"
        ]
        for row in rows[:1]:
            lines.append(f"First question: {printable(row.text, 80)}")
            lines.append(f"  response: {printable(row.reply.text, 80)}")
        return lines

    def unit_key(self, row: Question) -> object:
        # "Summarise this." is another question where it has another reference.
        return row.parts, row.history

    def cases(self, row: Question) -> Iterator[Case]:
        assert isinstance(row, Logged)
        if row.context_ids and row.answerable and row.reply.passage_ids is not None:
            yield self.retrieval_case(row, row.reply)
        if not self.options.retrieval_only:
            known = row.reply.passages is not None
            tags: dict[str, Tag] = {"stage": "generation", "task": row.task, "contexts": known}
            yield Case("answer", row, tags, reply=row.reply)

    def answer_key(self, case: Case) -> Question:
        return Question(**{each.name: getattr(case.item, each.name) for each in fields(Question)})

    def metric(self, scorer: Scorer) -> Metric:
        if scorer.name == "correct":
            # A log has one accuracy, in which declining an unanswerable question is right.
            scorer = replace(scorer, tasks=(*scorer.tasks, "unanswerable"))
        return super().metric(scorer)

    def metrics(self, cells: Cells) -> list[Metric]:
        declining = self.declining("logs.all.right_abstention", cells, headline=False)
        return [*self.rates(cells), *declining]

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        answers = (record for record in records if record.tags.get("stage") != "retrieval")
        counts = Counter(record.outcome for record in answers if record.outcome).most_common()
        row = ["answers", *(f"{count:,}" for _, count in counts)]
        table = Table("Outcomes", ["", *(outcome for outcome, _ in counts)], [row])
        more: list[Block] = [*check_excerpts(records), *([table] if counts else [])]
        return Findings(warnings=id_warnings(records), more=more)
