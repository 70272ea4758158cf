"""Metric declarations and their figures.

Declarations are plain data and are stored with a run, so its figures need no suite code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pytest_rageval.core.records import Tag

Where = Mapping[str, Tag | tuple[Tag, ...]]
"""Tags that a record must have; a tuple allows any of its values."""


def matches(where: Where, tags: Mapping[str, Tag]) -> bool:
    return all(
        tags.get(tag) in wanted if isinstance(wanted, tuple) else tags.get(tag) == wanted
        for tag, wanted in where.items()
    )


@dataclass(frozen=True)
class Declaration:
    name: str
    """`suite.slice.measure`; the first part names the suite whose records count."""
    better: Literal["higher", "lower"] | None = field(default="higher", kw_only=True)
    headline: bool = field(default=False, kw_only=True)
    """Gated against a baseline unless the user picks other metrics."""
    shown: bool = field(default=True, kw_only=True)
    """Has a row of its own in the summary. Every metric is in summary.json and can be gated."""
    empty_reason: str | None = field(default=None, kw_only=True)
    """Why there is no figure when its cases ran and none counted."""
    scorers: tuple[str, ...] = field(default=(), kw_only=True)
    """The names of those whose values it rests on."""

    @property
    def suite(self) -> str:
        return self.name.partition(".")[0]


@dataclass(frozen=True)
class Metric(Declaration):
    """The weighted mean of one value, from 0 to 1, over the matching records that have it.

    A record without the value is outside the denominator: that is how a rate is made
    conditional, such as on "right closed-book".
    """

    where: Where = field(default_factory=dict)
    value: str = "score"
    weight: str | None = None
    """Names the value that weighs a record; otherwise each weighs 1."""
    chance: float | tuple[str, ...] | None = None
    """A constant, or values that hold blind strategies' scores: the best mean is printed."""


@dataclass(frozen=True)
class Difference(Declaration):
    """One `Metric` minus another, named here, paired over the units that have both."""

    first: str
    second: str


@dataclass(frozen=True)
class Auroc(Declaration):
    """How often a value ranks a `positive` record above a `negative` one."""

    value: str
    positive: Where
    negative: Where


@dataclass(frozen=True)
class Amount(Declaration):
    """The mean or a quantile of a value that has no upper limit. Every matching record needs it."""

    where: Where
    value: str
    unit: str
    quantile: float | None = None


@dataclass(frozen=True)
class Flips(Declaration):
    """How often two of a case's repeats, named NAME and NAME-r2 and so on, differ in a value."""

    where: Where
    value: str = "score"


AnyMetric = Metric | Difference | Auroc | Amount | Flips
_KINDS: dict[str, type[AnyMetric]] = {
    "mean": Metric,
    "difference": Difference,
    "auroc": Auroc,
    "amount": Amount,
    "flips": Flips,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(part) for key, part in value.items()}
    return tuple(value) if isinstance(value, list) else value


def metric_to_json(metric: AnyMetric) -> dict[str, Any]:
    return {"kind": _KIND_NAMES[type(metric)], **vars(metric)}


def metric_from_json(data: Mapping[str, Any]) -> AnyMetric:
    fields = _tuples(dict(data))
    return _KINDS[fields.pop("kind")](**fields)


@dataclass(frozen=True)
class Figure:
    """A metric's estimate with its 95% interval. With no data, `value` is None."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    n: int
    """Units in the denominator."""
    method: str
    reason: str | None = None
    """Why there is no value."""
    chance: float | None = None
    cases: int = 0
    """Records in the denominator."""
    garbled: int = 0
    """Those among them that were unparsed or truncated."""
    unmeasured: int = 0
    """Selected cases that overflowed, erred, could not be scored or left no record."""
    selected: bool = True
    """False when none of its cases was selected."""
    partial: bool = False
    """Some of its cases were deselected, skipped or never reached."""
    unit: str = ""
    """Of an amount, such as "seconds". Too few units leave an amount without `high`."""
