"""What a suite is."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from pytest_rageval.core.coerce import build_options
from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.exchange import Asking, Reply, Request, Tokenizer
from pytest_rageval.core.findings import Findings
from pytest_rageval.core.metrics import AnyMetric, Figure
from pytest_rageval.core.records import Record, Tag
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import filled, placeholders
from pytest_rageval.files import iter_rows
from pytest_rageval.suites.audit import Audit


@dataclass(frozen=True)
class Case:
    """One pytest case. It is made at collection, so it must be cheap."""

    name: str
    """Unique in its unit, and the start of the pytest id: fixed words joined by `-`, no data."""
    item: Any = field(repr=False)
    """Whatever `Suite.requests` and `Suite.answer_key` need."""
    tags: Mapping[str, Tag] = field(default_factory=dict)
    """What metrics select on. Few distinct values: per-item facts belong in the outcome."""
    length: int | None = None
    """Tokens of prompt and reply, declared for a prompt that is costly to build. A length
    beyond the model's context is an overflow, and the prompt is never built."""
    needs_model: bool = True
    reply: Reply | None = None
    """The reply that exists already, as in a log. The model under test is then not asked."""


@dataclass(frozen=True)
class Unit:
    """What was sampled independently. Its cases are run and resampled together."""

    id: str
    """Unique in the suite, and the same for this item in every run."""
    content: str
    """A `digest` of what makes the item itself; never of prompts, models or selection."""
    cases: Sequence[Case]
    question: str = ""
    """Names it to people, in reports."""
    row: str = ""
    """A digest of its own row alone, where `content` also draws on the file's other rows."""


@dataclass(frozen=True)
class Outcome:
    """What a suite makes of a case's replies."""

    outcome: str | None
    score: float
    """From 0 to 1. Anything below `passing` is reported as a miss."""
    status: Literal["scored", "unparsed", "truncated"] = "scored"
    values: Mapping[str, float] = field(default_factory=dict)
    """Numbers that metrics name. A garbled reply has them too, as the miss that it is."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON for people. Reports show `expected`, and mark the strings in `highlight`."""
    passing: float = 1.0
    unscored: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """The values that could not be measured, each with the reason."""


@dataclass(frozen=True)
class Dataset:
    """What a reader made of a source."""

    name: str
    items: Sequence[Any]
    dropped: Sequence[tuple[str, str]] = ()
    """(where, reason) for each row that cannot be used; reasons are fixed phrases."""
    notes: Sequence[str] = ()
    extra: Any = None
    """What the items share, such as a corpus."""


def dropped_by_reason(data: Dataset) -> dict[str, list[str]]:
    places: dict[str, list[str]] = {}
    for where, reason in data.dropped:
        places.setdefault(reason, []).append(where)
    return places


class Evaluation:
    """Has a name, a table of settings and a section in the summary."""

    name: ClassVar[str]

    @dataclass(frozen=True)
    class NoOptions:
        pass

    Options: ClassVar[type[Any]] = NoOptions
    """A dataclass of the keys in `[tool.rageval.NAME]`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.options: Any = build_options(
            self.Options, settings.suite_options.get(self.name, {}), self.name
        )

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        """Tables, notes and warnings from its records, which may be any subset."""
        return Findings()


class Suite(Evaluation, ABC):
    """Turns items into cases, and replies into outcomes."""

    default_limit: ClassVar[int | None] = 30
    """None takes every unit."""
    default_prompts: ClassVar[Mapping[str, str]] = {}
    """Templates with `{placeholders}`, which the `prompts` file can replace."""
    scoring_version: ClassVar[int] = 1
    """Raised whenever an unchanged reply may score differently."""
    items_version: int = 1
    """Raised whenever unchanged data may give other items, which older baselines then leave out."""
    AnswerKey: ClassVar[Any] = None
    """The type of `answer_key`: JSON values, tuples and dataclasses. With it, records keep their
    keys, and a run can be scored again."""
    needs_pipeline: ClassVar[bool] = False
    """Its questions come without passages, so only a user's pipeline can answer them."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.prompts = {**self.default_prompts, **self._replaced_prompts()}

    @property
    def limit(self) -> int | None:
        """How many units will be taken; None for all."""
        limit = self.settings.limit
        return None if limit == "all" else limit or self.default_limit

    def read_source(self, source: str | None) -> Dataset | None:
        """The data that `--rageval-data` names. By default, a table's rows as dicts."""
        if source is None:
            return None
        path = Path(source).expanduser()
        rows = iter_rows(path, encoding=self.settings.encoding)
        return Dataset(path.name, [{name: row.get(name) for name in row.names} for row in rows])

    def describe(self, data: Dataset) -> list[str]:
        """What was understood of the data, for `rageval data`."""
        return []

    def write(self, data: Dataset, path: Path) -> None:
        """Saves the prepared items for review, in a form that `read_source` takes."""
        raise RagevalError(f"The suite {self.name} runs its data as it is. Leave --write out.")

    @abstractmethod
    def units(self, data: Dataset | None) -> Iterable[Unit]:
        """Units in seeded random order, lazily: a run takes the first `limit`."""

    def free_units(self, data: Dataset | None) -> Iterable[Unit]:
        """Units that need no model, which the limit does not cut."""
        return ()

    @abstractmethod
    def metrics(self, cells: Sequence[Mapping[str, Tag]]) -> Sequence[AnyMetric]:
        """The metrics, given the distinct tags of all cases, selected or not."""

    def preflight(self, tokenizer: Tokenizer) -> None:
        """Raises `RagevalError`, before any slow work, if the settings cannot suit this model."""

    @abstractmethod
    def requests(self, case: Case, tokenizer: Tokenizer) -> Sequence[Request] | Asking[None]:
        """All that the case asks, or a generator that asks again after a reply. Called when the
        case's batch is about to run."""

    def screening(self, case: Case) -> Callable[[Reply], bool] | None:
        """For a list of requests: tells from the first reply whether the others are needed."""
        return None

    def answer_key(self, case: Case) -> Any:
        """All that scoring needs beside the replies and tags. `judge` gets it as `case.item`."""
        return case.item

    @abstractmethod
    def judge(self, case: Case, replies: Sequence[Reply]) -> Outcome | Asking[Outcome]:
        """Scores a reply per request; not called when one overflowed or erred. As a generator,
        it can put requests to the judge."""

    def judging(self, cells: Sequence[Mapping[str, Tag]]) -> Mapping[str, Any] | None:
        """What shapes a judge's verdicts on such cases, as JSON; None if none is asked."""
        return {} if inspect.isgeneratorfunction(self.judge) else None

    def audit(self, data: Dataset | None, units: int) -> Audit:
        """What partial readers and shortcuts score, for `rageval audit`."""
        raise RagevalError(f"There is no audit of '{self.name}'. See docs/how-to/audit.md.")

    def prompt(self, name: str, /, **fields: str) -> str:
        """A template filled in one pass, so that braces in the fields stay text."""
        return filled(self.prompts[name], fields)

    def reply_tokens(self, usual: int) -> int:
        """A reply limit with the user's allowance for thinking."""
        return usual + self.settings.thought_tokens

    def _replaced_prompts(self) -> Mapping[str, str]:
        replaced = self.settings.prompt_texts.get(self.name, {})
        for name, text in replaced.items():
            where = f"{self.settings.prompts}: the prompt {self.name}.{name}"
            if name not in self.default_prompts:
                raise RagevalError(f"{where} is unknown. {suggestion(name, self.default_prompts)}")
            needed = placeholders(self.default_prompts[name])
            if lacking := sorted(needed - placeholders(text)):
                raise RagevalError(f"{where} lacks {{{lacking[0]}}}. Add that placeholder.")
        return replaced
