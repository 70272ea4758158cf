"""The layout of a suite's tables, heat maps and line charts."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from pytest_rageval.core.findings import Curve, Grid, Scatter, Table
from pytest_rageval.core.metrics import Figure
from pytest_rageval.reports.wording import figure_cell, is_signed
from pytest_rageval.runs.results import Summary

LEFT, RIGHT, TOP, BOTTOM = 34, 366, 10, 190
"""The plot's edges in a drawing of 370 by 240."""
_INSET = 16
_MARK = 10
_TICK_GAP = 28
_LETTER = 6.5


@dataclass(frozen=True)
class Point:
    label: str
    figure: Figure
    x: float
    y: float
    top: float
    bottom: float
    sideways: tuple[float, float] | None = None
    """The ends of the interval of its x, if that is a figure too."""


@dataclass(frozen=True)
class Trace:
    label: str
    points: Sequence[Point]
    path: str
    same_as: str | None = None
    """An earlier line with the same values, which this one covers."""


@dataclass(frozen=True)
class LineChart:
    lines: Sequence[Trace]
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, str]]
    figures: Sequence[tuple[str, str, Figure]]
    """(line, x, figure), also those that have no value to draw."""
    lower_is_better: bool


@dataclass(frozen=True)
class HeatMap:
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Figure | None]]]


def percent(value: float, low: float = 0.0, high: float = 1.0) -> str:
    """A value's place on an axis, as an SVG length."""
    return f"{100 * min(1.0, max(0.0, (value - low) / (high - low))):.2f}%"


def axis_end(figures: Iterable[Figure]) -> float:
    """1 for rates; for amounts, a round number above them all."""
    most = max((each.high or each.value or 0 for each in figures if each.unit), default=0) or 1
    power = 10.0 ** math.floor(math.log10(most))
    return next(step * power for step in (1, 2, 4, 8, 10) if most <= step * power)


def wordy_columns(table: Table) -> set[int]:
    """Columns of words, which line up on the left; numbers line up on the right."""
    return {
        n
        for row in table.rows
        for n, cell in enumerate(row)
        if cell[:1].isalpha() and cell != "n/a"
    }


def count_heats(table: Table) -> dict[str, float]:
    """Each cell's share of the largest, if the table is counts by row and column; else empty."""
    cells = {cell for row in table.rows for cell in row[1:]}
    if len(table.header) < 3 or not all(re.fullmatch("[0-9][0-9,]{0,12}", cell) for cell in cells):
        return {}
    counts = {cell: int(cell.replace(",", "")) for cell in cells}
    largest = max([1, *counts.values()])
    return {cell: round(count / largest, 2) for cell, count in counts.items()}


def heat_map(grid: Grid, figures: Mapping[str, Figure]) -> HeatMap | None:
    """Without the rows and columns in which nothing was selected; None when that is all."""
    rows = [
        (label, dict(enumerate(_selected(name, figures) for name in names)))
        for label, names in grid.rows.items()
    ]
    used = [n for n in range(len(grid.columns)) if any(cells.get(n) for _, cells in rows)]
    kept = [(label, [cells.get(n) for n in used]) for label, cells in rows if any(cells.values())]
    return HeatMap([grid.columns[n] for n in used], kept) if used else None


def chart_of(block: Curve | Scatter, summary: Summary) -> LineChart | None:
    """None when no point has a value."""
    return line_chart(block, summary) if isinstance(block, Curve) else _scatter(block, summary)


def line_chart(curve: Curve, summary: Summary) -> LineChart | None:
    series = {
        label: [(x, f) for x, name in sorted(points) if (f := _selected(name, summary.figures))]
        for label, points in curve.series.items()
    }
    series = {label: points for label, points in series.items() if points}
    figures = [figure for points in series.values() for _, figure in points]
    if all(figure.value is None for figure in figures):
        return None
    xs = sorted({x for points in series.values() for x, _ in points})
    across = _across(xs, curve.log_x)
    up, y_ticks = _y_axis(figures, summary)
    labels = {x: curve.ticks.get(x) or _label(x) for x in xs}

    lines = []
    first_with: dict[tuple[tuple[str, float], ...], str] = {}
    # Lines are nudged apart, so that marks and intervals at the same x do not hide each other.
    gap = min((b - a for a, b in pairwise(across.values())), default=RIGHT - LEFT)
    nudge = min(_MARK, max(_MARK, min(2 * _INSET, gap / 2)) / max(1, len(series) - 1))
    for number, (label, pairs) in enumerate(series.items()):
        shift = (number - (len(series) - 1) / 2) * nudge
        points, path, pen = [], "", "M"
        for x, figure in pairs:
            if figure.value is None:
                pen = "M"
                continue
            point = _point(labels[x], figure, round(across[x] + shift, 1), up)
            points.append(point)
            path, pen = f"{path}{pen}{point.x} {point.y}", "L"
        values = tuple((point.label, point.figure.value or 0.0) for point in points)
        lines.append(Trace(label, points, path, first_with.get(values)))
        first_with.setdefault(values, label)

    x_ticks: list[tuple[float, str]] = []
    # The last one first, since in a history that is the latest run.
    least = max(
        _TICK_GAP, *(_LETTER * len(word) for text in labels.values() for word in text.split())
    )
    for x in reversed(xs):
        if not x_ticks or x_ticks[0][0] - across[x] >= least:
            x_ticks.insert(0, (across[x], labels[x]))
    rows = [(label, labels[x], figure) for label, pairs in series.items() for x, figure in pairs]
    return LineChart(lines, x_ticks, y_ticks, rows, lower_is_better(figures, summary))


def _scatter(scatter: Scatter, summary: Summary) -> LineChart | None:
    pairs = {name: [summary.figures[key] for key in keys] for name, keys in scatter.points.items()}
    xs, ys = zip(*pairs.values(), strict=True)
    if all(figure.value is None for figure in ys):
        return None
    (up, y_ticks), end = _y_axis(ys, summary), axis_end(xs)

    def across(value: float | None) -> float:
        share = 1.0 if value is None else min(1.0, value / end)
        return round(LEFT + share * (RIGHT - LEFT - _INSET), 1)

    lines, rows = [], []
    first_at: dict[tuple[float, float], str] = {}
    for label, (x, y) in pairs.items():
        rows.append((label, figure_cell(x), y))
        if y.value is None:
            lines.append(Trace(label, [], ""))
            continue
        point = _point(figure_cell(x), y, across(x.value), up)
        point = replace(point, sideways=(across(x.low), across(x.high)))
        lines.append(Trace(label, [point], "", first_at.get((point.x, point.y))))
        first_at.setdefault((point.x, point.y), label)
    x_ticks = [(across(step * end / 4), f"{step * end / 4:,g}") for step in range(5)]
    return LineChart(lines, x_ticks, y_ticks, rows, lower_is_better(ys, summary))


def _y_axis(
    figures: Sequence[Figure], summary: Summary
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """What gives a value's height, and the ticks."""
    signed = any(is_signed(summary, figure.name) for figure in figures)
    floor, end = -1.0 if signed else 0.0, axis_end(figures)

    def up(value: float) -> float:
        share = min(1.0, max(0.0, (value - floor) / (end - floor)))
        return round(BOTTOM - share * (BOTTOM - TOP), 1)

    levels = [floor + step * (end - floor) / 4 for step in range(5)]
    return up, [(up(level), f"{level:g}") for level in levels]


def _point(label: str, figure: Figure, x: float, up: Callable[[float], float]) -> Point:
    top = up(math.inf if figure.high is None else figure.high)
    return Point(label, figure, x, up(figure.value or 0), top, up(figure.low or 0))


def lower_is_better(figures: Iterable[Figure], summary: Summary) -> bool:
    metrics = (summary.metrics.get(figure.name) for figure in figures)
    return all(metric and metric.better == "lower" for metric in metrics)


def _selected(name: str | None, figures: Mapping[str, Figure]) -> Figure | None:
    figure = figures.get(name or "")
    return figure if figure and figure.selected else None


def _across(xs: Sequence[float], log: bool) -> dict[float, float]:
    scaled = [math.log(x) for x in xs] if log and xs[0] > 0 else xs
    span = scaled[-1] - scaled[0]
    shares = [(x - scaled[0]) / span if span else 0.5 for x in scaled]
    width = RIGHT - LEFT - 2 * _INSET
    return {x: round(LEFT + _INSET + s * width, 1) for x, s in zip(xs, shares, strict=True)}


def _label(x: float) -> str:
    for size, suffix in ((2**20, "M"), (2**10, "k")):
        if x >= size and x % size == 0:
            return f"{x / size:g}{suffix}"
    return f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.3g}"
