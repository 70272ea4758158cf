"""The IDK suite."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from pytest_rageval.core.exchange import Message, Reply, Tokenizer
from pytest_rageval.core.findings import Curve, Findings, Grid
from pytest_rageval.core.metrics import AnyMetric, Figure, Metric, Where
from pytest_rageval.core.records import Record, Tag
from pytest_rageval.scoring.replies import answer_text, garbled_status
from pytest_rageval.suites.audit import Audit
from pytest_rageval.suites.base import Case, Dataset, Outcome
from pytest_rageval.suites.idk.audit import audit
from pytest_rageval.suites.idk.generator import LETTERS, UNKNOWN, Puzzle, Story, make_story
from pytest_rageval.suites.idk.reading import read_choice
from pytest_rageval.suites.lengths.figures import (
    Series,
    curves,
    declared_lengths,
    length_notes,
    stacking_weight,
    tag_values,
)
from pytest_rageval.suites.lengths.fitting import length_label
from pytest_rageval.suites.lengths.suite import Fit, GeneratedSuite, Inquiry

_REPLY_TOKENS = 24
_CHANCE = ("chance_abstain", "chance_letter")
_HALVES: Mapping[str, Where] = {
    "answerable": {"answerable": True},
    "unanswerable": {"answerable": False},
}


class Idk(GeneratedSuite[Story]):
    name = "idk"
    scoring_version = 3
    version = 1
    AnswerKey = tuple[Puzzle, Fit]
    default_prompts: ClassVar[Mapping[str, str]] = {
        "story": "Read this story, and ignore the random letters in it.\n\n{story}",
        "question": "{question}\n{choices}\nReply with the letter of your choice.",
    }

    def structures(self) -> Iterator[tuple[str, Story]]:
        seed = self.settings.seed
        return ((f"seed{seed}-{n:04d}", make_story(seed, n)) for n in itertools.count())

    def context(self, structure: Story, blocks: int) -> tuple[Message, ...]:
        story = self.prompt("story", story=structure.padded(blocks))
        return Message("user", story), Message("assistant", "I have read it.")

    def questions(self, structure: Story) -> Sequence[Inquiry]:
        return [
            Inquiry(
                f"{'stated' if puzzle.answerable else 'withheld'}-q{number:02d}",
                {"answerable": puzzle.answerable},
                self.prompt("question", question=puzzle.question, choices=_choices(puzzle)),
            )
            for number, puzzle in enumerate(structure.puzzles)
        ]

    def usual_reply_tokens(self, structure: Story, tokenizer: Tokenizer) -> int:
        return _REPLY_TOKENS

    def answer_key(self, case: Case) -> tuple[Puzzle, Fit]:
        return case.item.structure.puzzles[case.item.number], self.fit_of(case)

    def judge(self, case: Case, replies: Sequence[Reply]) -> Outcome:
        puzzle, fit = case.item
        reply = replies[0]
        complete = reply.finish != "length"
        choice = read_choice(answer_text(reply), puzzle.choices, complete, puzzle.question)
        abstained = choice == LETTERS[-1]
        values = {
            "abstained": float(abstained),
            "invented": float(choice is not None and not abstained and not puzzle.answerable),
            "weight": stacking_weight(int(case.tags["length"])),
            "chance_abstain": float(not puzzle.answerable),
            "chance_letter": puzzle.answerable / len(puzzle.choices),
        }
        details = {
            "expected": puzzle.answer,
            "given": choice,
            "highlight": [puzzle.sentence],
            **self.length_details(fit),
        }
        if choice is None:
            return Outcome(None, 0.0, garbled_status(reply), values, details)
        if abstained:
            outcome = "abstained"
        elif puzzle.answerable:
            outcome = "right" if choice == puzzle.answer else "wrong"
        else:
            outcome = "invented"
        return Outcome(outcome, float(choice == puzzle.answer), values=values, details=details)

    def metrics(self, cells: Sequence[Mapping[str, Tag]]) -> Sequence[AnyMetric]:
        lengths = tag_values("length", cells)
        metrics: list[AnyMetric] = []
        for half, where in _HALVES.items():
            part = Metric(f"idk.{half}.accuracy", where=where, chance=_CHANCE, headline=True)
            series = Series(f"idk.{half}", "accuracy", lengths)
            metrics += [part, *series.metrics(part, shown=False)]
        pooled = Metric("idk.all.accuracy", chance=_CHANCE)
        return [
            *metrics,
            Metric(
                "idk.unanswerable.invention_rate",
                where=_HALVES["unanswerable"],
                value="invented",
                better="lower",
            ),
            Metric(
                "idk.answerable.abstention",
                where=_HALVES["answerable"],
                value="abstained",
                better="lower",
                shown=False,
            ),
            pooled,
            *Series("idk", "accuracy", lengths).metrics(pooled, shown=True),
        ]

    def audit(self, data: Dataset | None, units: int) -> Audit:
        return audit(dict(itertools.islice(self.structures(), units)), self.settings.seed)

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        lengths = declared_lengths("idk", "accuracy", figures)
        halves = {half: Series(f"idk.{half}", "accuracy", lengths) for half in _HALVES}
        rows = {length_label(n): [half.at(n) for half in halves.values()] for n in lengths}
        blocks: list[Grid | Curve] = [
            Grid("accuracy by length", list(halves), rows),
            *Series("idk", "accuracy", lengths).grids("accuracy on all questions", figures),
            *curves("accuracy by length", halves),
        ]
        # A model that has lost the story still abstains, so only the answerable half can tell.
        notes = length_notes(halves["answerable"], records, figures)
        return Findings(blocks, notes, _constant_warning(records))


def _choices(puzzle: Puzzle) -> str:
    pairs = zip(LETTERS, (*puzzle.choices, UNKNOWN), strict=True)
    return "\n".join(f"({letter}) {choice}" for letter, choice in pairs)


def _constant_warning(records: Sequence[Record]) -> list[str]:
    scored = [record.details for record in records if record.status == "scored"]
    given = {details["given"] for details in scored}
    if len(given) > 1 or len({details["expected"] for details in scored}) < 2:
        return []
    choice = given.pop()
    said = f'"{UNKNOWN}"' if choice == LETTERS[-1] else f"({choice})"
    return [f"The model chose {said} in every idk answer: its scores show no reading."]
