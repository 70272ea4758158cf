"""Gates that hold a metric to a fixed bar."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import Cell
from pytest_rageval.core.metrics import Amount, AnyMetric, Difference, Figure, Metric
from pytest_rageval.core.records import Record
from pytest_rageval.core.text import counted, number
from pytest_rageval.gates.rule import Evidence
from pytest_rageval.runs.estimates import contribution
from pytest_rageval.stats.paired import ROUNDING

_NAME = r"[^<>=\s\[]+(?:\[.*\])?"  # A slice's value may hold anything.
_FORM = re.compile(rf"\s*({_NAME})\s*(>=|<=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


@dataclass(frozen=True)
class Threshold:
    metric: str
    at_least: bool
    bar: float

    @property
    def rule(self) -> str:
        return f"{'>=' if self.at_least else '<='}{self.bar:g}"

    @property
    def garbled_as(self) -> float:
        """The value that brings a garbled reply furthest from passing."""
        return 0.0 if self.at_least else 1.0

    def met_by(self, value: float) -> bool:
        return (value - self.bar if self.at_least else self.bar - value) >= -ROUNDING


def parse_threshold(text: str) -> Threshold:
    if found := _FORM.fullmatch(text):
        return Threshold(found[1], found[2] == ">=", float(found[3]))
    shell = "" if re.search("[<>=]", text) else " In a shell, quote it: > and < redirect."
    raise RagevalError(
        f"Cannot read the gate '{text}'. Write METRIC>=NUMBER or METRIC<=NUMBER, such as "
        f"'grounding.gold.accuracy>=0.8', one to a gate.{shell}"
    )


def check_range(threshold: Threshold, metric: AnyMetric | None) -> None:
    """A bar outside the metric's range would always pass, or never."""
    least = -1 if metric is None or isinstance(metric, Difference) else 0
    fits, wanted = least <= threshold.bar <= 1, f"from {least} to 1, such as 0.8 for 80%"
    if isinstance(metric, Amount):
        fits, wanted = threshold.bar > 0, f"of {metric.unit} above 0"
    if not fits:
        raise RagevalError(
            f"The gate '{threshold.metric}{threshold.rule}' is outside the metric's range. "
            f"Give a number {wanted}."
        )


def threshold_evidence(threshold: Threshold, figure: Figure, *, on_bound: bool) -> Evidence:
    """`figure` counts garbled replies as `threshold.garbled_as`."""
    value, what = figure.value, "The estimate"
    if on_bound:
        value = figure.low if threshold.at_least else figure.high
        what = f"The 95% interval's {'lower' if threshold.at_least else 'upper'} bound"
    if figure.value is None:
        return Evidence("fail", f"It has no data: {figure.reason}.")
    if value is None:
        return Evidence("fail", f"Its interval has no upper bound on {counted(figure.n, 'unit')}.")
    met = threshold.met_by(value)
    relation = "meets" if met else "is below" if threshold.at_least else "is above"
    reason = (
        f"{what}, {beside(value, threshold.bar)} on {counted(figure.n, 'unit')}, "
        f"{relation} {threshold.bar:g}."
    )
    # The figure's row tells the same, unless it shows another number or too few digits.
    in_row = not on_bound and len(beside(value, threshold.bar)) <= len(number(value))
    workings = reason if in_row else ""
    if figure.garbled:
        reason += f" {counted(figure.garbled, 'unreadable answer')} counted as the worst value."
    return Evidence("pass" if met else "fail", reason, workings=workings)


def counts_against(threshold: Threshold, metric: Metric | Amount, record: Record) -> bool:
    """Whether a matching record is short of the best value; for an amount, beyond the bar."""
    if isinstance(metric, Amount):
        return metric.value in record.values and not threshold.met_by(record.values[metric.value])
    part = contribution(metric, record, threshold.garbled_as)
    return part is not None and abs(part[0] / part[1] - threshold.garbled_as) < 1 - ROUNDING


def partial_evidence(
    threshold: Threshold, metric: AnyMetric, figure: Figure, cells: Sequence[Cell]
) -> Evidence:
    """A part of the cases fails only where the whole could not be expected to pass."""
    hopes = []
    # Where a whole kind of case is left out, the rest is no sample of the metric.
    if all(cell.cases or not cell.deselected for cell in cells):
        hopes.append(figure.high if threshold.at_least else figure.low)
    if isinstance(metric, Metric) and metric.weight is None and figure.value is not None:
        left_out, best = sum(cell.deselected for cell in cells), 1 - threshold.garbled_as
        hopes.append((figure.value * figure.cases + best * left_out) / (figure.cases + left_out))
    if any(hope is not None and not threshold.met_by(hope) for hope in hopes):
        return threshold_evidence(threshold, figure, on_bound=False)
    return Evidence("inconclusive", "")


def beside(value: float, bar: float) -> str:
    """The value with enough decimals to show which side of the bar it is on."""

    def side(one: float) -> int:
        return (one > bar + ROUNDING) - (one < bar - ROUNDING)

    digits = next((d for d in range(2, 9) if side(round(value, d)) == side(value)), 9)
    return f"{round(value, 9) + 0.0:.{digits}f}"
