"""A user's whole RAG system, with retrieval and generation scored apart."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Asking, Reply
from pytest_rageval.core.findings import Block, Findings, Table
from pytest_rageval.core.metrics import Amount, AnyMetric, Figure, Flips
from pytest_rageval.core.records import Record, named
from pytest_rageval.core.text import counted
from pytest_rageval.files import column_key, open_questions
from pytest_rageval.scoring.checks import FAILED
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorers.retrieval import can_score, retrieval_of
from pytest_rageval.suites.base import Case, Dataset, Outcome
from pytest_rageval.suites.checked import check_excerpts
from pytest_rageval.suites.own_system import OwnSystem, SystemOptions, id_warnings
from pytest_rageval.suites.question_file import (
    QUESTION_ROLES,
    data_path,
    describe_questions,
    has_retrieved_passages,
    question_in,
    row_fields,
    usable_rows,
)
from pytest_rageval.suites.scored import Cells

_ROLES = (*QUESTION_ROLES, "reference_context_ids", "must_pass")
_ANSWERS = ("right", "unfaithful", "wrong", "abstained", "unreadable")
_SLICED = ("correct", "token_f1", "abstained")
_SLICES = {
    "with_evidence": "no such question is known to have got its evidence",
    "without_evidence": "no such question is known to have lacked its evidence",
}


_UNTIMED = "rageval.ask used the cache; add --rageval-no-cache"
_UNCOUNTED = "the pipeline returned no `usage`"


@dataclass(frozen=True)
class PipelineOptions(SystemOptions):
    """All but `repeats` also hold where a pipeline answers another suite."""

    concurrency: int = 1
    """Calls at once, in each xdist worker."""
    retries: int = 0
    """Further tries after an exception or a timeout, with pauses that double from 0.5 s."""
    timeout: float = 300.0
    """Seconds after which a call is an error, not counting time in `rageval.ask`."""
    repeats: int = 1
    """Answers per question."""
    version: str | None = None
    """Any text. Answers are cached under it, so change it whenever your system changes."""

    def __post_init__(self) -> None:
        for key, least in {"concurrency": 1, "retries": 0, "repeats": 1}.items():
            if (value := getattr(self, key)) < least:
                raise RagevalError(f"The setting pipeline.{key} is {value}: give {least} or more.")
        if self.timeout <= 0:
            raise RagevalError(
                f"The setting pipeline.timeout is {self.timeout:g}: give seconds above 0."
            )


class Pipeline(OwnSystem):
    name = "pipeline"
    Options = PipelineOptions
    options: PipelineOptions
    scoring_version = 2
    default_limit = None
    needs_pipeline = True

    def read_source(self, source: str | None) -> Dataset:
        if source is None:
            raise RagevalError(
                "The pipeline suite needs questions about your own documents. Give a file with "
                "question, answer and, if you have them, contexts: --rageval-data pipeline=FILE."
            )
        # One file often serves this suite and grounding, whose settings then say how to read it.
        shared = self.settings.suite_options.get("grounding", {})
        columns = self.options.columns or shared.get("columns", {})
        table = "grounding" if columns and not self.options.columns else self.name
        path, split = data_path(source, self.settings), shared.get("split", "dev")
        file = open_questions(
            path, table, columns, self.settings.encoding, split="test" if split == "dev" else split
        )
        labelled = "passages" in file.columns and not has_retrieved_passages(file)
        labelled = labelled or "reference_context_ids" in file.columns
        declined = "" in (columns.get("answer"), columns.get("reference"))
        # A column of unknown use may hold the references.
        unknown = {*map(column_key, file.unused(_ROLES))} - {
            *map(column_key, self.options.slice_by)
        }
        in_doubt = unknown and not (labelled or declined or self.settings.judge)
        file.require("question", *(["answer"] if in_doubt else []))
        more = row_fields(file, _ROLES)
        found = ((e.row, question_in(e, Question, **more(e))) for e in file.entries)
        data = usable_rows(file, _ROLES, found, lambda _, question: self._fault(question))
        if self.options.retrieval_only or any(question.references for question in data.items):
            return data
        note = (
            f"{path.name} has no answers, so accuracy is not scored. If a column holds them, "
            f"name it in {table}.columns.answer."
        )
        return replace(data, notes=[*data.notes, note])

    def _fault(self, question: Question) -> str | None:
        if not question.text:
            return "no question"
        return (
            "nothing to find" if self.options.retrieval_only and not can_score(question) else None
        )

    def describe(self, data: Dataset) -> list[str]:
        scored = sum(map(can_score, data.items))
        return [
            *describe_questions(data),
            f"Retrieval can be scored on {scored:,} of the questions.",
        ]

    def cases(self, row: Question) -> Iterator[Case]:
        cases = list(self._cases_of_one_call(row))
        yield from cases
        for repeat in range(1, self.options.repeats):
            for case in cases:
                name, tags = f"{case.name}-r{repeat + 1}", {**case.tags, "repeat": repeat}
                yield replace(case, name=name, tags=tags)

    def _cases_of_one_call(self, row: Question) -> Iterator[Case]:
        """Two cases from one call, so that an unreadable answer is not a failed search."""
        if can_score(row):
            yield self.retrieval_case(row)
        if not self.options.retrieval_only:
            yield Case("generation", row, {"stage": "generation", "task": row.task})

    def metrics(self, cells: Cells) -> list[AnyMetric]:
        metrics = self.rates(cells)
        if any(tags["stage"] == "retrieval" for tags in cells):
            metrics += [
                replace(
                    metric,
                    name=metric.name.replace(".all.", f".{part}."),
                    value=f"{metric.value}_{part}",
                    # Without the evidence, declining is the honest reply.
                    better="higher" if part == "without_evidence" else metric.better,
                    headline=False,
                    empty_reason=never,
                    scorers=(*metric.scorers, "hit"),
                )
                for part, never in _SLICES.items()
                for metric in metrics
                if metric.value in _SLICED
            ]
        metrics += self.declining("pipeline.unanswerable.abstention", cells, headline=True)
        return [*metrics, *self._of_calls(cells)]

    def _of_calls(self, cells: Cells) -> Iterator[AnyMetric]:
        calls = {"stage": "retrieval" if self.options.retrieval_only else "generation"}
        if any("repeat" in tags for tags in cells):
            verdicts = tuple(s.name for s in self.scorers_for(cells) if s.miss)
            yield Flips("pipeline.all.flip_rate", calls, better="lower", scorers=verdicts)
        for name, unit, quantile, lacking in (
            ("latency.median", "seconds", 0.5, _UNTIMED),
            ("latency.p95", "seconds", 0.95, _UNTIMED),
            ("tokens.mean", "tokens", None, _UNCOUNTED),
        ):
            name = f"pipeline.{name}"
            yield Amount(name, calls, unit, unit, quantile, better="lower", empty_reason=lacking)

    def judge(self, case: Case, replies: Sequence[Reply]) -> Asking[Outcome]:
        outcome = yield from super().judge(case, replies)
        costs = {"seconds": replies[0].seconds, "tokens": replies[0].tokens}
        known = {key: cost for key, cost in costs.items() if cost is not None}
        outcome = replace(outcome, values={**outcome.values, **known})
        retrieval = retrieval_of(Answer.of(case.item, replies[0], replies[0].passages))
        if retrieval is None:
            return outcome
        part = "with_evidence" if retrieval.ranks else "without_evidence"
        sliced = {f"{k}_{part}": value for k, value in outcome.values.items() if k in _SLICED}
        return replace(outcome, values={**outcome.values, **sliced})

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        tasks = ("short_answer", "long_answer")
        # A check is about something else than this table is.
        plain = (replace(r, outcome="right") if _only_fails_a_check(r) else r for r in records)
        answers = [r for r in plain if r.outcome in _ANSWERS and r.tags["task"] in tasks]
        counts = Counter(
            (part, r.outcome)
            for r in answers
            for part in _SLICES
            if f"abstained_{part}" in r.values
        )
        rows = [
            [s.replace("_", " "), *(str(counts[s, said]) for said in _ANSWERS)] for s in _SLICES
        ]
        notes, warnings = [], id_warnings(records)
        if unknown := len(answers) - counts.total():
            notes.append(
                f"Retrieval is not scored on {counted(unknown, 'question')} with no contexts and "
                "an answer that cannot be searched for. Add contexts to the file."
            )
        lacking = [r for r in answers if "abstained_without_evidence" in r.values]
        if invented := [record for record in lacking if record.outcome == "wrong"]:
            warnings.append(
                f"Without the evidence, it answered wrongly and did not decline on {len(invented)} "
                f"of {counted(len(lacking), 'question')}: {named(invented)}."
            )
        table = Table("What the generator did", ["", *_ANSWERS], rows)
        more: list[Block] = [*check_excerpts(records), *([table] if counts else [])]
        return Findings(notes=notes, warnings=warnings, more=more)


def _only_fails_a_check(record: Record) -> bool:
    return record.outcome == FAILED and bool(record.values.get("correct"))
