"""What a suite has to say beyond its rows of figures. Reports decide how it looks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    """Plain text cells, such as counts."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Grid:
    """Figures by row and column, each with its interval and n; a heat map in HTML.

    Three columns fit a terminal. Rows and columns with no selected metric are left out.
    """

    title: str
    columns: Sequence[str]
    rows: Mapping[str, Sequence[str | None]]
    """A row's label to a metric name per column."""


@dataclass(frozen=True)
class Curve:
    """Figures along an axis, drawn in HTML only."""

    title: str
    x_label: str
    series: Mapping[str, Sequence[tuple[float, str]]]
    """A line's label to its (x, metric name) points."""
    log_x: bool = False
    ticks: Mapping[float, str] = field(default_factory=dict)
    """What an x is called, where that is not its number."""


@dataclass(frozen=True)
class Scatter:
    """One figure against another, both with their intervals; drawn in HTML only."""

    title: str
    x_label: str
    points: Mapping[str, tuple[str, str]]
    """A point's label to the names of its x and y metrics."""


@dataclass(frozen=True)
class Excerpt:
    """Text to show line for line, such as a counterexample."""

    title: str
    text: str


Block = Table | Grid | Curve | Scatter | Excerpt


@dataclass(frozen=True)
class Findings:
    blocks: Sequence[Block] = ()
    notes: Sequence[str] = ()
    """How to read the figures."""
    warnings: Sequence[str] = ()
    """What the user should act on; also in summary.json."""
    more: Sequence[Block | str] = ()
    """Secondary tables, and notes on method: for `-v` and the report."""
