"""Lines up two runs' records for one metric, case by case."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_rageval.core.manifest import Cell, SuiteInfo
from pytest_rageval.core.metrics import AnyMetric, Auroc, Difference, Metric, matches
from pytest_rageval.core.records import UNMEASURED, Record
from pytest_rageval.runs.estimates import contribution
from pytest_rageval.stats.bootstrap import Contrast

Totals = tuple[list[float], list[float]]
"""One unit's numerators and denominators, an entry per term."""


@dataclass(frozen=True)
class Goal:
    """A metric as a signed sum of ratios, turned so that more is better."""

    name: str
    direction: int
    """1 where the metric's own value is better higher, otherwise -1."""
    terms: tuple[tuple[Metric, int], ...]

    @property
    def suite(self) -> str:
        return self.name.partition(".")[0]

    @property
    def scorers(self) -> set[str]:
        return {name for metric, _ in self.terms for name in metric.scorers}

    @property
    def worst(self) -> float:
        return -sum(sign < 0 for _, sign in self.terms)

    def cells(self, info: SuiteInfo) -> list[Cell]:
        return [
            cell
            for cell in info.cells
            if any(matches(metric.where, cell.tags) for metric, _ in self.terms)
        ]

    def cases(self, info: SuiteInfo) -> list[str]:
        return [case for cell in self.cells(info) for case in cell.cases]

    def deselected(self, info: SuiteInfo) -> int:
        return sum(cell.deselected for cell in self.cells(info))

    def contrast(self, units: Sequence[Totals]) -> Contrast:
        table = np.array(units, dtype=float).reshape(len(units), 2, len(self.terms))
        return Contrast(table[:, 0], table[:, 1], np.array([float(s) for _, s in self.terms]))


def goal_of(metric: AnyMetric, info: SuiteInfo) -> Goal | None:
    """None for a metric that has no value per unit, or no better direction."""
    if isinstance(metric, Auroc) or metric.better is None:
        return None
    direction = 1 if metric.better == "higher" else -1
    if not isinstance(metric, Difference):
        return Goal(metric.name, direction, ((metric, direction),))
    ratios = {other.name: other for other in info.metrics if isinstance(other, Metric)}
    if metric.first not in ratios or metric.second not in ratios:
        return None
    terms = ((ratios[metric.first], direction), (ratios[metric.second], -direction))
    return Goal(metric.name, direction, terms)


@dataclass(frozen=True)
class Pairs:
    """The units that count in both runs, in running order."""

    before: Contrast
    after: Contrast
    only_before: Sequence[str]
    only_after: Sequence[str]
    """Units that both runs measured, but that meet the metric's condition in one alone."""


def by_unit(records: Iterable[Record]) -> dict[str, list[Record]]:
    grouped: dict[str, list[Record]] = {}
    for record in records:
        grouped.setdefault(record.unit, []).append(record)
    return grouped


def partner(record: Record, baseline: Mapping[str, Record]) -> Record | None:
    """The baseline's record of the same case on the same content."""
    other = baseline.get(record.case)
    return other if other is not None and other.content == record.content else None


def pair_unit(
    goal: Goal, records: Iterable[Record], baseline: Mapping[str, Record]
) -> tuple[Totals, Totals] | None:
    """A unit's totals before and after, over the cases that count in both runs."""
    width = len(goal.terms)
    before: Totals = ([0.0] * width, [0.0] * width)
    after: Totals = ([0.0] * width, [0.0] * width)
    # Sorted, so that rounding does not depend on the order in which the records came.
    for record in sorted(records, key=lambda record: record.case):
        if (other := partner(record, baseline)) is None:
            continue
        for term, (metric, sign) in enumerate(goal.terms):
            old, new = _share(metric, sign, other), _share(metric, sign, record)
            if old and new:
                for totals, (numerator, denominator) in ((before, old), (after, new)):
                    totals[0][term] += numerator
                    totals[1][term] += denominator
    return (before, after) if all(before[1]) else None


def pair(
    goal: Goal, info: SuiteInfo, records: Iterable[Record], baseline: Mapping[str, Record]
) -> Pairs:
    grouped = by_unit(records)
    before, after, only_before, only_after = [], [], [], []
    for unit in info.units:
        own = grouped.get(unit, [])
        if totals := pair_unit(goal, own, baseline):
            before.append(totals[0])
            after.append(totals[1])
            continue
        matched = [(other, record) for record in own if (other := partner(record, baseline))]
        if _counts(goal, [other for other, _ in matched]):
            only_before.append(unit)
        elif _counts(goal, [record for _, record in matched]):
            only_after.append(unit)
    return Pairs(goal.contrast(before), goal.contrast(after), only_before, only_after)


def _counts(goal: Goal, records: Sequence[Record]) -> bool:
    return all(any(_share(*term, record) for record in records) for term in goal.terms)


def _share(metric: Metric, sign: int, record: Record) -> tuple[float, float] | None:
    """A record's numerator and denominator, with a garbled reply at the worst value."""
    if record.status in UNMEASURED or not matches(metric.where, record.tags):
        return None
    return contribution(metric, record, garbled_as=float(sign < 0))
