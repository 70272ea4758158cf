"""The Latent List suite."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from pytest_rageval.core.exchange import Message, Reply, Tokenizer
from pytest_rageval.core.findings import Findings
from pytest_rageval.core.metrics import AnyMetric, Figure, Metric
from pytest_rageval.core.records import Record, Tag
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.replies import garbled_status
from pytest_rageval.suites.audit import Audit
from pytest_rageval.suites.base import Case, Dataset, Outcome
from pytest_rageval.suites.latent_list.audit import audit
from pytest_rageval.suites.latent_list.generator import MOST_OPERATIONS, Structure, make_structure
from pytest_rageval.suites.latent_list.program import VIEWS, Filler, Operation, Program, View
from pytest_rageval.suites.latent_list.scoring import blind_scores, read_answer, score
from pytest_rageval.suites.lengths.figures import (
    Series,
    curves,
    declared_lengths,
    length_notes,
    stacking_weight,
    tag_values,
)
from pytest_rageval.suites.lengths.suite import (
    Fit,
    GeneratedSuite,
    Inquiry,
    LengthOptions,
    counts_option,
)

REPLY_TOKENS = 40
_CHANCE = ("chance_untouched", "chance_guess", "chance_constant")
_WORKED_EXAMPLES = (
    Program((Operation("insert", (1, 70)), Filler()), View("print", 0, 3)),
    Program((Operation("pop", (0,)), Operation("reverse")), View("sum", 3, 5)),
)


class LatentList(GeneratedSuite[Structure]):
    name = "latent_list"
    scoring_version = 3
    version = 1
    AnswerKey = tuple[tuple[Operation, ...], View, Fit]
    default_prompts: ClassVar[Mapping[str, str]] = {
        "instructions": "Run each Python program. Reply with only the result of its last line.",
        "program": "{program}",
    }

    @dataclass(frozen=True)
    class Options(LengthOptions):
        complexities: tuple[int, ...] = (1, 5, 20)
        """Relevant operations, from 1 to 40."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.complexities = counts_option(
            "latent_list.complexities", self.options.complexities, 1, MOST_OPERATIONS
        )

    def structures(self) -> Iterator[tuple[str, Structure]]:
        seed = self.settings.seed
        for number in itertools.count():
            for complexity in self.complexities:
                # Views take turns. Each complexity starts at another, so six units show all five.
                view = VIEWS[(seed + number + complexity.bit_length()) % len(VIEWS)]
                unit = f"seed{seed}-ops{complexity:02d}-{number:04d}"
                yield unit, make_structure(seed, complexity, view, number)

    def messages(self, program: Program) -> tuple[Message, ...]:
        """The worked examples, then the program."""
        turns = []
        opening = self.prompt("instructions") + "\n\n"
        for example in _WORKED_EXAMPLES:
            turns.append(Message("user", opening + self.prompt("program", program=str(example))))
            turns.append(Message("assistant", str(example.answer)))
            opening = ""
        return (*turns, Message("user", self.prompt("program", program=str(program))))

    def context(self, structure: Structure, blocks: int) -> tuple[Message, ...]:
        return self.messages(structure.padded(blocks))

    def questions(self, structure: Structure) -> Sequence[Inquiry]:
        complexity = len(structure.program.operations)
        tags: dict[str, Tag] = {"complexity": complexity, "view": structure.program.view.name}
        return [Inquiry(f"ops{complexity:02d}", tags)]

    def usual_reply_tokens(self, structure: Structure, tokenizer: Tokenizer) -> int:
        return REPLY_TOKENS

    def answer_key(self, case: Case) -> tuple[tuple[Operation, ...], View, Fit]:
        program: Program = case.item.structure.program
        return program.operations, program.view, self.fit_of(case)

    def judge(self, case: Case, replies: Sequence[Reply]) -> Outcome:
        operations, view, fit = case.item
        program = Program(operations, view)
        given, truth = read_answer(replies[0], program.view), program.answer
        values = {
            "exact": float(given == truth),
            "weight": stacking_weight(int(case.tags["length"])),
            **blind_scores(program),
        }
        details = {
            "expected": str(truth),
            "given": given,
            "without_filler": str(program),
            **self.length_details(fit),
        }
        if given is None:
            return Outcome(None, 0.0, garbled_status(replies[0]), values, details)
        earned = score(given, truth)
        outcome = "exact" if given == truth else "near" if earned else "wrong"
        return Outcome(outcome, earned, values=values, details=details)

    def metrics(self, cells: Sequence[Mapping[str, Tag]]) -> Sequence[AnyMetric]:
        lengths = tag_values("length", cells)
        pooled = Metric("latent_list.all.score", chance=_CHANCE, headline=True)
        metrics: list[AnyMetric] = [
            pooled,
            Metric("latent_list.all.exact_rate", value="exact"),
            *Series("latent_list", "score", lengths).metrics(pooled, shown=True),
        ]
        for complexity in tag_values("complexity", cells):
            stem = f"latent_list.complexity_{complexity}"
            part = Metric(f"{stem}.score", where={"complexity": complexity}, chance=_CHANCE)
            metrics += [part, *Series(stem, "score", lengths).by_length(part, shown=False)]
        metrics += [
            Metric(f"latent_list.{view}.score", where={"view": view}, chance=_CHANCE, shown=False)
            for view in VIEWS
            if any(cell["view"] == view for cell in cells)
        ]
        return metrics

    def audit(self, data: Dataset | None, units: int) -> Audit:
        return audit(dict(itertools.islice(self.structures(), units)), self.settings.seed)

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        lengths = declared_lengths("latent_list", "score", figures)
        pooled = Series("latent_list", "score", lengths)
        lines = {
            f"complexity {count}": Series(f"latent_list.complexity_{count}", "score", lengths)
            for count in tag_values("complexity", (record.tags for record in records))
        }
        title = "score by length"
        return Findings(
            [*pooled.grids(title, figures), *curves(title, {"all": pooled} | lines)],
            length_notes(pooled, records, figures),
        )
