"""A suite whose items are hidden structures, each shown at every length."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Message, Request, Tokenizer
from pytest_rageval.core.records import Tag
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.base import Case, Dataset, Suite, Unit
from pytest_rageval.suites.lengths.fitting import fit_blocks

S = TypeVar("S")

ALL_UNITS = 120
"""What a limit of `all` means, since a generator never runs out."""


@dataclass(frozen=True)
class LengthOptions:
    keep: float = 0.85
    """The share that defines the effective length."""


@dataclass(frozen=True)
class Inquiry:
    name: str
    tags: Mapping[str, Tag]
    message: str | None = None
    """The turn that follows the context; None where the context asks its own question."""


@dataclass(frozen=True)
class Probe(Generic[S]):
    unit: str
    structure: S = field(repr=False)
    length: int
    number: int
    """Of the question, from 0."""


@dataclass(frozen=True)
class Fit:
    blocks: int
    tokens: int
    """Of the context, its longest question and the reply limit."""
    reply_tokens: int
    exact: bool


class GeneratedSuite(Suite, Generic[S]):
    default_limit = 16
    default_lengths: ClassVar[tuple[int, ...]] = (512, 1024)
    version: ClassVar[int]
    """Of the generator. Raise it when filler changes, so that old runs are not paired."""
    Options: ClassVar[type[Any]] = LengthOptions

    def __init__(self, settings: Settings) -> None:
        super().__init__(replace(settings, limit=settings.limit or settings.long_context_limit))
        if not 0 < self.options.keep <= 1:
            raise RagevalError(
                f"The setting {self.name}.keep is {self.options.keep}: "
                "give a share above 0 and at most 1, such as 0.85."
            )
        self._fits: dict[tuple[str, int], Fit] = {}
        self._latest: dict[tuple[str, int], tuple[Message, ...]] = {}

    @abstractmethod
    def structures(self) -> Iterator[tuple[str, S]]:
        """Ids and hidden structures, without end."""

    @abstractmethod
    def context(self, structure: S, blocks: int) -> tuple[Message, ...]:
        """The structure among the first `blocks` blocks of its filler."""

    @abstractmethod
    def questions(self, structure: S) -> Sequence[Inquiry]:
        """Each becomes a case at every length, and sees no other."""

    @abstractmethod
    def usual_reply_tokens(self, structure: S, tokenizer: Tokenizer) -> int:
        """Room for the longest right answer."""

    @property
    def lengths(self) -> Sequence[int]:
        return sorted(set(self.settings.lengths or self.default_lengths))

    def read_source(self, source: str | None) -> Dataset | None:
        if source is not None:
            raise RagevalError(
                f"The suite {self.name} makes its own items and reads no data: "
                f"remove {self.name}={source}."
            )
        return None

    def units(self, data: Dataset | None) -> Iterable[Unit]:
        for unit, structure in itertools.islice(self.structures(), self.limit or ALL_UNITS):
            questions = self.questions(structure)
            cases = [
                Case(
                    f"tokens{length:07d}-{question.name}",
                    Probe(unit, structure, length, number),
                    {"length": length, **question.tags},
                    # Room to think comes on top, so that the prompt is the same with and without.
                    length=self.reply_tokens(length),
                )
                for length in self.lengths
                for number, question in enumerate(questions)
            ]
            yield Unit(unit, digest(self.name, self.version, structure), cases)

    def preflight(self, tokenizer: Tokenizer) -> None:
        structures = itertools.islice(self.structures(), self.limit or ALL_UNITS)
        least = max(self._least_tokens(structure, tokenizer) for _, structure in structures)
        self._check_room(self.lengths[0], least)

    def requests(self, case: Case, tokenizer: Tokenizer) -> Sequence[Request]:
        item: Probe[S] = case.item
        key = (item.unit, item.length)
        if key not in self._fits:
            self._fits[key] = self._fit(item.structure, item.length, tokenizer)
        fit = self._fits[key]
        if key not in self._latest:
            # Cases come context by context, so the questions of one share its strings.
            self._latest = {key: self.context(item.structure, fit.blocks)}
        asked = _turn(self.questions(item.structure)[item.number])
        return [Request(self._latest[key] + asked, self.reply_tokens(fit.reply_tokens))]

    def fit_of(self, case: Case) -> Fit:
        """How the case's context was padded when its request was built."""
        return self._fits[case.item.unit, case.item.length]

    def length_details(self, fit: Fit) -> dict[str, Any]:
        """What the findings on length read from each record."""
        return {"tokens": fit.tokens, "tokens_estimated": not fit.exact, "keep": self.options.keep}

    def _longest_turn(self, structure: S, tokenizer: Tokenizer) -> tuple[Message, ...]:
        bare = self.context(structure, 0)
        turns = map(_turn, self.questions(structure))
        return max(turns, key=lambda turn: tokenizer.count_chat(bare + turn))

    def _least_tokens(self, structure: S, tokenizer: Tokenizer) -> int:
        prompt = self.context(structure, 0) + self._longest_turn(structure, tokenizer)
        return tokenizer.count_chat(prompt) + self.usual_reply_tokens(structure, tokenizer)

    def _check_room(self, length: int, least: int) -> None:
        if length < least:
            raise RagevalError(
                f"{self.name} does not fit in {length} tokens: with no filler, its prompt and "
                f"reply need a minimum of {least}. Give --rageval-lengths of at least {least}."
            )

    def _fit(self, structure: S, length: int, tokenizer: Tokenizer) -> Fit:
        self._check_room(length, self._least_tokens(structure, tokenizer))
        turn = self._longest_turn(structure, tokenizer)
        reply = self.usual_reply_tokens(structure, tokenizer)
        blocks, tokens = fit_blocks(
            lambda blocks: tokenizer.count_chat(self.context(structure, blocks) + turn) + reply,
            most=length,
            slack=length // 200,
        )
        return Fit(blocks, tokens, reply, tokenizer.exact)


def _turn(question: Inquiry) -> tuple[Message, ...]:
    return () if question.message is None else (Message("user", question.message),)


def counts_option(name: str, counts: Sequence[int], least: int, most: int) -> list[int]:
    """The distinct counts of a setting such as `mrcr.needles`, checked and in order."""
    if not counts or not all(least <= count <= most for count in counts):
        raise RagevalError(
            f"The setting {name} is {list(counts)}: give whole numbers from {least} to {most}."
        )
    return sorted(set(counts))
