"""Who speaks in the most parts of a document: oracles without a model, and four arms."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Message, Reply, Request, Tokenizer
from pytest_rageval.core.findings import Findings
from pytest_rageval.core.metrics import AnyMetric, Figure
from pytest_rageval.core.records import Record, Tag
from pytest_rageval.core.seeding import digest, seeded_order
from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.audit import Audit
from pytest_rageval.suites.base import Case, Dataset, Outcome, Suite, Unit
from pytest_rageval.suites.coverage import arms, generator, metrics, oracles
from pytest_rageval.suites.coverage.audit import audit
from pytest_rageval.suites.coverage.data import describe, load
from pytest_rageval.suites.coverage.document import Document
from pytest_rageval.suites.coverage.findings import findings
from pytest_rageval.suites.coverage.scoring import (
    Truth,
    score_names,
    score_oracles,
    score_sweep,
    score_window,
    truth_of,
)

_AUDIT_SPEAKERS = 12
_DEFAULT_PROSE = 0.5
_NARROWEST_WINDOW, _WIDEST_DEFAULT_WINDOW = 100, 4000
_EXAMPLE = (
    'Otto: Ask Edith about the key.\nThen Mina said, "It is lost."\nRalph: I will look.',
    "Otto, Mina, Ralph",
)


@dataclass(frozen=True)
class _Reading:
    """A document as the arms meet it."""

    document: Document
    prose: float


class Coverage(Suite):
    name = "coverage"
    scoring_version = 2
    default_limit = 8
    AnswerKey = Truth
    default_prompts: ClassVar[Mapping[str, str]] = {
        "sweep": (
            "List everyone who speaks in this text, separated by commas. Leave out people who "
            "are only mentioned. If nobody is introduced as speaking, write: none\n\n{text}"
        ),
        "window": (
            "This is the {side} of a longer conversation between {cast}.\n\n{text}\n\n"
            "If the whole conversation is cut into ten equal parts, who speaks in the most "
            "parts? Reply with one name and nothing else."
        ),
    }

    @dataclass(frozen=True)
    class Options:
        speakers: int | None = None
        """Of a generated document, from 6 to 26; else 12 in the audit and 6 for the arms."""
        length: int = 0
        """The fewest characters of speech. It makes speeches longer, not more numerous."""
        prose: float | None = None
        """The share of speakers introduced in prose; else 0.5, or 0 for your own files."""
        window: int | None = None
        """In characters; else a quarter of the document, from 100 to 4,000."""
        audit_documents: int = 200
        """Generated documents in the audit."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        for key, low, high in (
            ("speakers", generator.FEWEST_SPEAKERS, len(generator.NAMES)),
            ("length", 0, None),
            ("prose", 0, 1),
            ("window", _NARROWEST_WINDOW, None),
            ("audit_documents", 0, None),
        ):
            value = getattr(self.options, key)
            if value is not None and (value < low or (high is not None and value > high)):
                allowed = f"{low} or more" if high is None else f"from {low} to {high}"
                raise RagevalError(f"The setting coverage.{key} is {value}: give {allowed}.")
        self.items_version = 2 if self.name in settings.data else 1
        usual = 0.0 if self.name in settings.data else _DEFAULT_PROSE
        self._prose: float = usual if self.options.prose is None else self.options.prose

    def corpus(self, data: Dataset | None, count: int) -> oracles.Corpus:
        """The first `count` documents to audit."""

        def make() -> list[Document]:
            return list(itertools.islice(self._documents(data, _AUDIT_SPEAKERS), count))

        return oracles.Corpus(make, self.settings.seed)

    def read_source(self, source: str | None) -> Dataset | None:
        return load(source, self.settings)

    def describe(self, data: Dataset) -> list[str]:
        return describe(data)

    def units(self, data: Dataset | None) -> Iterable[Unit]:
        documents = self._documents(data, generator.FEWEST_SPEAKERS)
        if data is None and self.limit is None:
            documents = itertools.islice(documents, self.default_limit)
        cells = [(arm, arm, self._prose) for arm in metrics.ARMS]
        if self._prose:
            cells += [(f"{arm}-no_prose", arm, 0.0) for arm in metrics.NO_PROSE_ARMS]
        for document in documents:
            cases = [
                Case(
                    name,
                    _Reading(document, prose),
                    {"arm": arm, "prose": prose},
                    needs_model=arm != "regex",
                )
                for name, arm, prose in cells
            ]
            yield Unit(document.name, digest(document.speeches, self._prose), cases)

    def free_units(self, data: Dataset | None) -> Iterable[Unit]:
        if data is None:
            origin = (generator.VERSION, self._shape(_AUDIT_SPEAKERS), self.settings.seed)
            numbers = range(self.options.audit_documents)
            listed = [(generator.generated_name(i), digest(origin, i)) for i in numbers]
        else:
            given = self._documents(data, _AUDIT_SPEAKERS)
            listed = [(document.name, digest(document.speeches)) for document in given]
        corpus = self.corpus(data, len(listed))
        for index, (name, content) in enumerate(listed):
            case = Case(metrics.AUDIT, (corpus, index), {"arm": metrics.AUDIT}, needs_model=False)
            yield Unit(f"oracles-{name}", content, [case])

    def metrics(self, cells: Sequence[Mapping[str, Tag]]) -> Sequence[AnyMetric]:
        return list(metrics.declare(self._prose))

    def requests(self, case: Case, tokenizer: Tokenizer) -> Sequence[Request]:
        if not case.needs_model:
            return []
        lines, window = self._shown(case.item)
        cast = case.item.document.cast
        longest_name = max(len(name.encode()) for name in cast)
        if case.tags["arm"] == "sweep":
            example = (
                Message("user", self.prompt("sweep", text=_EXAMPLE[0])),
                Message("assistant", _EXAMPLE[1]),
            )
            return [
                Request(
                    (*example, Message("user", self.prompt("sweep", text=fragment.text))),
                    # Room for a name on every line, at two bytes a token.
                    self.reply_tokens(
                        8 + min(len(cast), fragment.text.count("\n") + 1) * (2 + longest_name // 2)
                    ),
                )
                for fragment in arms.fragments(lines, window)
            ]
        side, cut = ("start", arms.head) if case.tags["arm"] == "head" else ("end", arms.tail)
        question = self.prompt("window", side=side, cast=", ".join(cast), text=cut(lines, window))
        return [Request((Message("user", question),), self.reply_tokens(16 + longest_name))]

    def answer_key(self, case: Case) -> Truth:
        lines, window = self._shown(case.item)
        pieces = arms.fragments(lines, window) if case.tags["arm"] == "sweep" else ()
        return truth_of(case.item.document, pieces)

    def judge(self, case: Case, replies: Sequence[Reply]) -> Outcome:
        if case.tags["arm"] == metrics.AUDIT:
            return score_oracles(*case.item)
        if case.tags["arm"] == "regex":
            document = case.item.document
            found = oracles.broadest(arms.labelled(self._shown(case.item)[0], document.cast))
            return score_names(truth_of(document), found or set(document.cast))
        if case.tags["arm"] == "sweep":
            return score_sweep(case.item, replies)
        return score_window(case.item, replies[0])

    def audit(self, data: Dataset | None, units: int) -> Audit:
        return audit(self.corpus(data, units))

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        return findings(records, figures)

    def _shape(self, usual_speakers: int) -> generator.Shape:
        return generator.Shape(self.options.speakers or usual_speakers, self.options.length)

    def _documents(self, data: Dataset | None, usual_speakers: int) -> Iterator[Document]:
        seed = self.settings.seed
        if data is not None:
            return iter(seeded_order(data.items, lambda document: document.name, seed))
        shape = self._shape(usual_speakers)
        return (generator.generate(shape, seed, number) for number in itertools.count())

    def _shown(self, reading: _Reading) -> tuple[list[arms.Fragment], int]:
        """The document's lines, and the window in characters that every arm has."""
        lines = arms.written(reading.document, reading.prose, self.settings.seed)
        quarter = sum(len(line.text) + 1 for line in lines) // 4
        usual = max(_NARROWEST_WINDOW, min(quarter, _WIDEST_DEFAULT_WINDOW))
        return lines, self.options.window or usual
