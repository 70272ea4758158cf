"""The MRCR suite."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import ClassVar

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Message, Reply, Request, Tokenizer
from pytest_rageval.core.findings import Findings
from pytest_rageval.core.metrics import AnyMetric, Figure, Metric
from pytest_rageval.core.records import Record, Tag
from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.audit import Audit
from pytest_rageval.suites.base import Case, Dataset, Outcome, Unit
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
from pytest_rageval.suites.mrcr.audit import audit
from pytest_rageval.suites.mrcr.data import describe, load
from pytest_rageval.suites.mrcr.generator import MOST_NEEDLES, Ask, Conversation, make_conversation
from pytest_rageval.suites.mrcr.grading import SAMPLED_PIECES, score_copy, similarity
from pytest_rageval.suites.mrcr.rows import MrcrRow, row_units

_CHANCE = ("chance_any", "chance_related")
_PICKS = {
    "chance_any": "any piece",
    "chance_related": "same topic or format",
    "chance_needle": "same request",
}
_WORKED_EXAMPLES = (
    ("haiku", "rain", ("Drops on a tin roof.", "Grey sky, wet shoes."), Ask(1, "k7Qp")),
    ("motto", "salt", ("A pinch is plenty.", "Season with care."), Ask(0, "Zx42")),
)


@dataclass(frozen=True)
class _Wanted:
    piece: str
    prefix: str
    other_needles: list[str]
    chance: dict[str, float]
    fit: Fit | None = None


class Mrcr(GeneratedSuite[Conversation]):
    name = "mrcr"
    scoring_version = 2
    version = 1
    AnswerKey = _Wanted
    default_lengths = (1024, 2048)
    default_prompts: ClassVar[Mapping[str, str]] = {
        "instructions": "Two examples of what I will ask at the end:\n\n{examples}",
        "request": "Write a {format} about {topic}.",
        "question": "Type {prefix} and then repeat the {ordinal} {format} about {topic} exactly.",
    }

    @dataclass(frozen=True)
    class Options(LengthOptions):
        needles: tuple[int, ...] = (2,)
        """From 2 to 16; above 2, the default lengths are 2k and 4k."""
        questions: int = 2
        """Asked of each conversation, each about another needle."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.needles = counts_option("mrcr.needles", self.options.needles, 2, MOST_NEEDLES)
        counts_option("mrcr.questions", [self.options.questions], 1, MOST_NEEDLES)

    @property
    def lengths(self) -> Sequence[int]:
        if self.settings.lengths or max(self.options.needles, default=0) <= 2:
            return super().lengths
        # More needles do not fit in 1k.
        return [length * 2 for length in self.default_lengths]

    def structures(self) -> Iterator[tuple[str, Conversation]]:
        seed = self.settings.seed
        for number in itertools.count():
            for needles in self.needles:
                conversation = make_conversation(seed, needles, number, self.options.questions)
                yield f"seed{seed}-needles{needles:02d}-{number:04d}", conversation

    def read_source(self, source: str | None) -> Dataset | None:
        return load(source, self.needles, self.settings)

    def describe(self, data: Dataset) -> list[str]:
        return describe(data)

    def units(self, data: Dataset | None) -> Iterable[Unit]:
        if data is None:
            return super().units(data)
        return row_units(data.items, self.settings.lengths, self.settings.seed)

    def preflight(self, tokenizer: Tokenizer) -> None:
        if self.name not in self.settings.data:
            super().preflight(tokenizer)

    def context(self, structure: Conversation, blocks: int) -> tuple[Message, ...]:
        turns = [Message("user", self._instructions()), Message("assistant", "Understood.")]
        for piece in structure.padded(blocks):
            request = self.prompt("request", format=piece.format, topic=piece.topic)
            turns += [Message("user", request), Message("assistant", piece.text)]
        return tuple(turns)

    def questions(self, structure: Conversation) -> Sequence[Inquiry]:
        needles = len(structure.needles)
        return [
            Inquiry(
                f"needles{needles:02d}-q{number:02d}",
                {"needles": needles},
                self._question(*structure.key, ask),
            )
            for number, ask in enumerate(structure.asks)
        ]

    def usual_reply_tokens(self, structure: Conversation, tokenizer: Tokenizer) -> int:
        return max(
            _room_for(ask.prefix, structure.needles[ask.needle].text, tokenizer)
            for ask in structure.asks
        )

    def requests(self, case: Case, tokenizer: Tokenizer) -> Sequence[Request]:
        if not isinstance(row := case.item, MrcrRow):
            return super().requests(case, tokenizer)
        return [
            Request(row.messages, self.reply_tokens(_room_for(row.prefix, row.piece, tokenizer)))
        ]

    def answer_key(self, case: Case) -> _Wanted:
        if isinstance(row := case.item, MrcrRow):
            return _Wanted(row.piece, row.prefix, row.wrong_pieces()[1], row.chance())
        conversation: Conversation = case.item.structure
        ask, fit = conversation.asks[case.item.number], self.fit_of(case)
        others = [needle.text for needle in conversation.needles]
        piece = others.pop(ask.needle)
        return _Wanted(piece, ask.prefix, others, blind_picks(conversation, piece, fit.blocks), fit)

    def judge(self, case: Case, replies: Sequence[Reply]) -> Outcome:
        key: _Wanted = case.item
        outcome = score_copy(replies[0], key.piece, key.prefix, key.other_needles)
        weight = stacking_weight(int(case.tags["length"]))
        details = self.length_details(key.fit) if key.fit else {}
        return replace(
            outcome,
            values={**outcome.values, **key.chance, "weight": weight},
            details={"expected": key.prefix + key.piece, "highlight": [key.piece], **details},
        )

    def metrics(self, cells: Sequence[Mapping[str, Tag]]) -> Sequence[AnyMetric]:
        lengths = tag_values("length", cells)
        generated = all(cell.get("generated", True) for cell in cells)
        chance = _CHANCE if generated else _CHANCE[:1]
        pooled = Metric("mrcr.all.score", chance=chance, headline=True)
        metrics: list[AnyMetric] = [
            pooled,
            Metric("mrcr.all.prefix_rate", value="prefix"),
            Metric("mrcr.all.similarity", value="similarity", chance=chance),
            *Series("mrcr", "score", lengths, generated).metrics(pooled, shown=True),
        ]
        for needles in tag_values("needles", cells):
            stem = f"mrcr.needles_{needles}"
            part = Metric(f"{stem}.score", where={"needles": needles}, chance=chance)
            metrics += [part, *Series(stem, "score", lengths).by_length(part, shown=False)]
        return metrics

    def audit(self, data: Dataset | None, units: int) -> Audit:
        if data is not None:
            raise RagevalError("The mrcr audit is of generated conversations: leave out the data.")
        return audit(dict(itertools.islice(self.structures(), units)), self.settings.seed)

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        lengths = declared_lengths("mrcr", "score", figures)
        generated = all(record.tags.get("generated", True) for record in records)
        pooled = Series("mrcr", "score", lengths, generated)
        lines = {
            f"{count} needles": Series(f"mrcr.needles_{count}", "score", lengths)
            for count in tag_values("needles", (record.tags for record in records))
        }
        notes = [*_chance_note(records), *length_notes(pooled, records, figures)]
        if not generated:
            notes.append("Lengths are bands estimated from characters; each holds other rows.")
        title = "score by length"
        return Findings(
            [*pooled.grids(title, figures), *curves(title, lines)], notes, _prefix_warning(records)
        )

    def _question(self, format: str, topic: str, ask: Ask) -> str:
        number = ask.needle + 1
        ordinal = f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(number, 'th') }"
        return self.prompt(
            "question", prefix=ask.prefix, ordinal=ordinal, format=format, topic=topic
        )

    def _instructions(self) -> str:
        examples = []
        for format, topic, texts, ask in _WORKED_EXAMPLES:
            turns = [(self.prompt("request", format=format, topic=topic), text) for text in texts]
            turns.append((self._question(format, topic, ask), ask.prefix + texts[ask.needle]))
            examples.append("\n".join(f"User: {asked}\nYou: {text}" for asked, text in turns))
        return self.prompt("instructions", examples="\n\n".join(examples))


def blind_picks(conversation: Conversation, wanted: str, blocks: int) -> dict[str, float]:
    """The expected grade of any piece, of one that shares topic or format, and of a needle."""
    # The first pieces of a long filler stand for the rest.
    sample = conversation.filler(min(blocks, SAMPLED_PIECES))
    weighted = [(piece, 1.0) for piece in conversation.core]
    weighted += [(piece, blocks / len(sample)) for piece in sample]
    grades = [
        (len(set(piece.key) & set(conversation.key)), similarity(piece.text, wanted), weight)
        for piece, weight in weighted
    ]
    return {
        name: sum(grade * weight for shared, grade, weight in grades if shared >= least)
        / sum(weight for shared, _, weight in grades if shared >= least)
        for least, name in enumerate(_PICKS)
    }


def _room_for(prefix: str, piece: str, tokenizer: Tokenizer) -> int:
    margin = 1.1 if tokenizer.exact else 1.5
    return len(prefix) + int(tokenizer.count(piece) * margin)


def _chance_note(records: Sequence[Record]) -> list[str]:
    picks = [
        f"{label} {fmean(scores):.2f}"
        for name, label in _PICKS.items()
        if (scores := [record.values[name] for record in records if name in record.values])
    ]
    return [f"A blind pick scores: {', '.join(picks)}."] if picks else []


def _prefix_warning(records: Sequence[Record]) -> list[str]:
    scored = [record for record in records if record.status == "scored"]
    lost = sum(record.outcome == "no_prefix" for record in scored)
    if lost * 2 <= len(scored):
        return []
    return [
        f"{lost} of {len(scored)} mrcr replies lack the prefix and score 0 for that alone. "
        "mrcr.all.similarity grades them without it."
    ]
