"""Items to cases and requests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_rageval.core.exchange import Asking, Message, Query, Reply, Request, Tokenizer
from pytest_rageval.core.findings import Findings
from pytest_rageval.core.metrics import AnyMetric, Figure
from pytest_rageval.core.records import Record, Tag
from pytest_rageval.core.seeding import digest, seeded_order
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.turns import alternating
from pytest_rageval.scoring.matching import words
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorer import Scorer
from pytest_rageval.suites.audit import Audit
from pytest_rageval.suites.base import Case, Dataset, Outcome, Unit
from pytest_rageval.suites.grounding.audit import audit
from pytest_rageval.suites.grounding.data import describe, load, write
from pytest_rageval.suites.grounding.data.retrieval import filled
from pytest_rageval.suites.grounding.findings import findings
from pytest_rageval.suites.grounding.items import (
    VERDICTS,
    Context,
    GroundingItem,
    contexts,
)
from pytest_rageval.suites.grounding.metrics import declare
from pytest_rageval.suites.grounding.options import GroundingOptions
from pytest_rageval.suites.grounding.prompts import (
    CLAIM_TURN,
    PLAIN_VERDICTS,
    PROMPTS,
    WORKED_EXAMPLES,
)
from pytest_rageval.suites.grounding.scoring import question_outcome, score_claim
from pytest_rageval.suites.scored import Cells, ScoredSuite, question_unit

# A citation is optional and may be out of range, so that the grammar cannot earn either metric.
# SentencePiece models start a reply with a space.
GRAMMAR = 'root ::= " "? (("{}" | "{}") (" [" [1-9] [0-9]? "]")? | "{}")'
VERDICT_TOKENS = 24
ANSWER_TOKENS = 128


class Grounding(ScoredSuite):
    name = "grounding"
    scoring_version = 2
    default_prompts = PROMPTS
    Options = GroundingOptions
    options: GroundingOptions
    AnswerKey = tuple[GroundingItem, Context]

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # A prompt of the user's own is sent as it is.
        own = settings.prompt_texts.get(self.name, {})
        # A model that sees verdicts given without a thought stops thinking too.
        shown = self.options.worked_examples and not settings.enable_thinking
        chosen = WORKED_EXAMPLES if shown else {}
        self._openings = {name: turns for name, turns in chosen.items() if name not in own}
        for name, turns in self._openings.items():
            # The digest brings the examples into the hash of the prompts.
            self.prompts |= {name: CLAIM_TURN, f"{name}_examples": digest(turns)}

    def read_source(self, source: str | None) -> Dataset | None:
        return load(source, self.settings)

    def describe(self, data: Dataset) -> list[str]:
        return describe(data)

    def write(self, data: Dataset, path: Path) -> None:
        write(data, path)

    def unit_key(self, row: Question) -> object:
        # A claim stands or falls with its evidence, and the starter set's items are all distinct.
        if isinstance(row, GroundingItem) and (row.label or row.grade):
            return row.id
        return row.text, row.history, row.references

    def units(self, data: Dataset | None) -> Iterator[Unit]:
        items: Sequence[GroundingItem] = data.items if data else ()
        asked = self.by_question(items)
        # Graded items come shuffled already, in a way that keeps any sample balanced.
        if not any(item.grade for item in items):
            asked = seeded_order(asked, lambda rows: rows[0].id, self.settings.seed)
        for rows in asked:
            yield question_unit(rows, lambda item: self._cases(filled(data, item)))

    def _cases(self, item: GroundingItem) -> Iterator[Case]:
        task = item.task
        for condition, context in contexts(item, self.options.passages, self.settings.seed).items():
            for prompt in ("cautious", "relaxed") if self.options.relaxed else ("cautious",):
                tags: dict[str, Tag] = {"condition": condition, "prompt": prompt, "task": task}
                if condition == "gold" and item.label:
                    tags["label"] = item.label
                name = f"{condition}-{prompt}"
                if item.grade:
                    tags["grade"], name = item.grade, f"{name}-{item.grade}"
                yield Case(name, (item, context), tags)

    def metrics(self, cells: Cells) -> Sequence[AnyMetric]:
        return declare(cells, [scorer for scorer in self.scorers if scorer.stage == "generation"])

    def scorers_of(self, tags: Mapping[str, Tag]) -> list[Scorer]:
        """A claim's verdict needs no scorer. Without evidence, only declining counts."""
        if tags["task"] == "claim":
            return []
        if tags["condition"] != "gold":
            return [scorer for scorer in self.scorers if scorer.name == "abstained"]
        return [scorer for scorer in self.scorers if scorer.stage == "generation"]

    def requests(self, case: Case, tokenizer: Tokenizer) -> Sequence[Request]:
        item, context = case.item
        prompt = str(case.tags["prompt"])
        numbered = (f"[{number}] {text}" for number, text in enumerate(context.passages, 1))
        passages = "\n".join(numbered) or "(none)"
        if not item.label:
            text = self.prompt(f"{prompt}_question", passages=passages, question=item.text)
            # From words, not this model's tokens, so that every model has the same allowance.
            tokens = self.reply_tokens(ANSWER_TOKENS + min(2 * len(words(item.references[0])), 512))
            query = Query(item.text, context.passages, item.history)
            # Many chat templates demand that speakers take turns.
            chat = alternating([*item.history, Message("user", text)])
            return [Request(tuple(chat), tokens, query=query)]
        thinks = self.settings.thought_tokens > 0
        constrained = not thinks if self.options.grammar == "auto" else self.options.grammar
        verdicts = PLAIN_VERDICTS if prompt in self._openings else VERDICTS
        asked = Message("user", self.prompt(prompt, passages=passages, claim=item.text))
        return [
            Request(
                (*self._openings.get(prompt, ()), asked),
                self.reply_tokens(VERDICT_TOKENS),
                grammar=GRAMMAR.format(*verdicts) if constrained else None,
                # Where a thought opens the reply, its first tokens say nothing of the verdict.
                labels=verdicts if constrained or not thinks else (),
                query=Query(self.prompt("claim_as_question", claim=item.text), context.passages),
            )
        ]

    def answer_key(self, case: Case) -> tuple[GroundingItem, Context]:
        item, context = case.item
        return replace(item, unsettled=(), distractors=(), retrieved=()), context

    def judge(self, case: Case, replies: Sequence[Reply]) -> Asking[Outcome]:
        (item, context), reply = case.item, replies[0]
        if item.label:
            return score_claim(item, context, reply)
        asked = item if context.evidence else Question(item.id, item.text)
        answer = Answer.of(asked, reply, context.passages)
        return question_outcome(item, context, reply, (yield from self.outcome(answer, case.tags)))

    def audit(self, data: Dataset | None, units: int) -> Audit:
        return audit(self, data, units)

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        return findings(records, figures)
