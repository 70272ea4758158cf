"""Lines up two runs' records for one metric, case by case."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_rageval.core.manifest import Cell, SuiteInfo
from pytest_rageval.core.metrics import AnyMetric, Difference, Metric, matches
from pytest_rageval.core.records import UNMEASURED, Record
from pytest_rageval.runs.estimates import contribution
from pytest_rageval.stats.bootstrap import Contrast
from pytest_rageval.stats.paired import ROUNDING

Totals = tuple[list[float], list[float]]
"""One unit's numerators and denominators, an entry per term."""


@dataclass(frozen=True)
class Goal:
    """A metric as a signed sum of ratios, turned so that more is better."""

    name: str
    direction: int
    """1 where the metric's own value is better higher, otherwise -1."""
    terms: tuple[tuple[Metric, int], ...]
    pooled: bool = False
    """A unit's cases need not be the same ones in both runs."""

    @property
    def suite(self) -> str:
        return self.name.partition(".")[0]

    @property
    def scorers(self) -> set[str]:
        return {name for metric, _ in self.terms for name in metric.scorers}

    @property
    def is_conditional(self) -> bool:
        """Whether a case may have no value by design. A scorer's own metric counts them all."""
        return any(metric.empty_reason or not metric.scorers for metric, _ in self.terms)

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
    if not isinstance(metric, Metric | Difference) or metric.better is None:
        return None
    direction = 1 if metric.better == "higher" else -1
    pooled = info.pooled and not any(cell.deselected for cell in info.cells)
    if not isinstance(metric, Difference):
        return Goal(metric.name, direction, ((metric, direction),), pooled)
    ratios = {other.name: other for other in info.metrics if isinstance(other, Metric)}
    if metric.first not in ratios or metric.second not in ratios:
        return None
    terms = ((ratios[metric.first], direction), (ratios[metric.second], -direction))
    return Goal(metric.name, direction, terms, pooled)


@dataclass(frozen=True)
class Pairs:
    """The units that count in both runs, in running order."""

    before: Contrast
    after: Contrast
    only_before: Sequence[str]
    only_after: Sequence[str]
    """Units that both runs measured, but that meet the metric's condition in one alone."""
    worse: Sequence[str] = ()
    """Ids of the cases that pull the units down which got worse."""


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
    goal: Goal, records: Sequence[Record], earlier: Sequence[Record]
) -> tuple[Totals, Totals] | None:
    """A unit's totals before and after, from its records in this run and in the baseline."""
    before: Totals = ([], [])
    after: Totals = ([], [])
    old, new = _comparable(goal, records, earlier)
    for term in goal.terms:
        was, now = ({r.case: s for r in side if (s := _share(*term, r))} for side in (old, new))
        if not goal.pooled:
            was, now = ({case: side[case] for case in was.keys() & now} for side in (was, now))
        if not (was and now):
            return None
        # Summed exactly, so that rounding does not depend on the order in which records came.
        (old_sum, old_size), (new_sum, new_size) = (
            map(math.fsum, zip(*side.values(), strict=True)) for side in (was, now)
        )
        # A question that is asked more or less often keeps the weight that it had.
        scale = old_size / new_size if goal.pooled else 1.0
        before[0].append(old_sum)
        before[1].append(old_size)
        after[0].append(new_sum * scale)
        after[1].append(new_size * scale)
    return before, after


def pair(
    goal: Goal, info: SuiteInfo, records: Iterable[Record], baseline: Mapping[str, Record]
) -> Pairs:
    now = by_unit(record for record in records if record.suite == info.name)
    was = by_unit(record for record in baseline.values() if record.suite == info.name)
    before, after, only_before, only_after = [], [], [], []
    worse: list[str] = []
    for unit in info.units:
        own, earlier = now.get(unit, []), was.get(unit, [])
        if totals := pair_unit(goal, own, earlier):
            before.append(totals[0])
            after.append(totals[1])
            if _value(goal, totals[1]) < _value(goal, totals[0]) - ROUNDING:
                worse += dict.fromkeys(_fallen(goal, own, baseline, totals[0]))
            continue
        old, new = _comparable(goal, own, earlier)
        if _counts(goal, old):
            only_before.append(unit)
        elif _counts(goal, new):
            only_after.append(unit)
    return Pairs(goal.contrast(before), goal.contrast(after), only_before, only_after, worse)


def falls_short(goal: Goal, record: Record) -> bool:
    """Whether it counts in the metric with less than the best value."""
    shares = ((sign, _share(metric, sign, record)) for metric, sign in goal.terms)
    return any(part and abs(part[0] / part[1] - (sign > 0)) > ROUNDING for sign, part in shares)


def _value(goal: Goal, totals: Totals) -> float:
    parts = zip(goal.terms, *totals, strict=True)
    return sum(sign * numerator / denominator for (_, sign), numerator, denominator in parts)


def _fallen(
    goal: Goal, records: Sequence[Record], baseline: Mapping[str, Record], before: Totals
) -> Iterator[str]:
    """A unit's cases that are below their counterparts; if pooled, below the unit's old mean."""
    for (metric, sign), *mean in zip(goal.terms, *before, strict=True):
        for record in records:
            old = partner(record, baseline)
            was = mean if goal.pooled else old and _share(metric, sign, old)
            now = _share(metric, sign, record)
            if was and now and sign * (was[0] / was[1] - now[0] / now[1]) > ROUNDING:
                yield record.case


def _comparable(
    goal: Goal, records: Sequence[Record], earlier: Sequence[Record]
) -> tuple[Sequence[Record], Sequence[Record]]:
    """Those of one unit's records, before and after, that have a counterpart."""
    if not (records and earlier) or records[0].content != earlier[0].content:
        return (), ()
    if goal.pooled:
        return earlier, records
    both = {record.case for record in records} & {record.case for record in earlier}
    return [r for r in earlier if r.case in both], [r for r in records if r.case in both]


def _counts(goal: Goal, records: Sequence[Record]) -> bool:
    return all(any(_share(*term, record) for record in records) for term in goal.terms)


def _share(metric: Metric, sign: int, record: Record) -> tuple[float, float] | None:
    """A record's numerator and denominator, with a garbled reply at the worst value."""
    if record.status in UNMEASURED or not matches(metric.where, record.tags):
        return None
    return contribution(metric, record, garbled_as=float(sign < 0))
