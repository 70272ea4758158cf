"""From records and metric declarations to figures."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import Cell
from pytest_rageval.core.metrics import (
    Amount,
    AnyMetric,
    Auroc,
    Difference,
    Figure,
    Flips,
    Metric,
    Where,
    matches,
)
from pytest_rageval.core.records import GARBLED, UNMEASURED, Record, Tag
from pytest_rageval.core.text import counted
from pytest_rageval.runs.folder import Run
from pytest_rageval.stats.intervals import (
    Interval,
    auroc_interval,
    difference_interval,
    mean_interval,
    quantile_interval,
    ratio_interval,
)

Totals = dict[str, tuple[float, float]]
"""Unit id to (numerator, denominator)."""


@dataclass
class _Group:
    """A cell of the manifest, with the records that arrived for it."""

    tags: Mapping[str, Tag]
    measured: list[Record] = field(default_factory=list)
    unmeasured: Counter[str] = field(default_factory=Counter)
    missing: int = 0
    deselected: int = 0


def contribution(
    metric: Metric, record: Record, garbled_as: float | None = None
) -> tuple[float, float] | None:
    """A matching record's (numerator, denominator); None when it is outside the denominator."""
    value = record.value(metric.value)
    if value is None:
        return None
    weight = 1.0 if metric.weight is None else record.value(metric.weight)
    if weight is None or not (0 <= value <= 1 and 0 <= weight < math.inf):
        raise RagevalError(
            f"The case {record.case} gives {metric.name} the value {value!r} with the weight "
            f"{weight!r}. Its suite must give a value from 0 to 1 and a weight of 0 or more."
        )
    if garbled_as is not None and record.status in GARBLED:
        value = garbled_as
    return (value * weight, weight) if weight else None


def unit_totals(
    metric: Metric, records: Iterable[Record], garbled_as: float | None = None
) -> Totals:
    """Sums matching records by unit; `garbled_as` replaces unparsed and truncated values."""
    totals: Totals = {}
    for record in records:
        if part := contribution(metric, record, garbled_as):
            numerator, denominator = totals.get(record.unit, (0.0, 0.0))
            totals[record.unit] = (numerator + part[0], denominator + part[1])
    return totals


def unscored_reasons(metric: AnyMetric, records: Iterable[Record]) -> list[str]:
    """Why, for each record that one of the metric's scorers could not read."""
    found = ([r.unscored[name] for name in metric.scorers if name in r.unscored] for r in records)
    return [reasons[0] for reasons in found if reasons]


class Estimator:
    """A run's records, indexed so that each metric reads only its own."""

    def __init__(self, run: Run) -> None:
        self._seed = run.manifest.seed
        self._infos = {info.name: info for info in run.manifest.suites}
        self._spared = run.manifest.state == "stopped_early"
        self.metrics: dict[str, AnyMetric] = {
            metric.name: metric for info in run.manifest.suites for metric in info.metrics
        }
        self.missing: list[str] = []
        """Ids of the selected cases that left no record."""
        self._groups: dict[str, list[_Group]] = defaultdict(list)
        by_case = {record.case: record for record in run.records}
        for info in run.manifest.suites:
            for cell in info.cells:
                group = _Group(cell.tags, deselected=cell.deselected)
                # In the manifest's order, so that sums do not depend on which worker was first.
                for case in cell.cases:
                    record = by_case.get(case)
                    if record is None:
                        group.missing += 1
                        self.missing.append(case)
                    elif record.status in UNMEASURED:
                        group.unmeasured[record.status] += 1
                    else:
                        group.measured.append(record)
                self._groups[info.name].append(group)

    def records(self, metric: Metric | Amount) -> list[Record]:
        """The measured records that match, whether or not they have the metric's value."""
        return self._measured(metric.suite, metric.where)

    def cells(self, metric: AnyMetric) -> list[Cell]:
        """The cells whose cases the metric reads."""
        if isinstance(metric, Difference):
            return [cell for part in self.parts(metric) for cell in self.cells(part)]
        sides = [metric.positive, metric.negative] if isinstance(metric, Auroc) else [metric.where]
        cells = self._infos[metric.suite].cells
        return [cell for cell in cells if any(matches(side, cell.tags) for side in sides)]

    def parts(self, difference: Difference) -> tuple[Metric, Metric]:
        first, second = self.metrics[difference.first], self.metrics[difference.second]
        assert isinstance(first, Metric) and isinstance(second, Metric)
        return first, second

    def figures(self) -> dict[str, Figure]:
        return {name: self.figure(name) for name in self.metrics}

    def figure(self, name: str, garbled_as: float | None = None) -> Figure:
        """With `garbled_as` (0 or 1), garbled replies pull the figure toward that end."""
        metric = self.metrics[name]
        if isinstance(metric, Metric):
            return self._mean(metric, garbled_as)
        if isinstance(metric, Difference):
            return self._difference(metric, garbled_as)
        if isinstance(metric, Amount):
            return self._amount(metric)
        if isinstance(metric, Flips):
            return self._flips(metric)
        return self._auroc(metric, garbled_as)

    def _mean(self, metric: Metric, garbled_as: float | None) -> Figure:
        used = self._used(metric)
        totals = np.array(list(unit_totals(metric, used, garbled_as).values()))
        interval = ratio_interval(totals[:, 0], totals[:, 1], seed=self._seed) if used else None
        figure = self._figure(metric, [metric.where], interval, used)
        if unscored := unscored_reasons(metric, self.records(metric)):
            unmeasured = figure.unmeasured + len(unscored)
            figure = replace(figure, unmeasured=unmeasured, reason=None if used else "not scored")
        return replace(figure, chance=_chance(metric, used))

    def _difference(self, metric: Difference, garbled_as: float | None) -> Figure:
        first, second = self.parts(metric)
        used_first, used_second = self._used(first), self._used(second)
        a = unit_totals(first, used_first, garbled_as)
        b = unit_totals(second, used_second, None if garbled_as is None else 1 - garbled_as)
        pairs = np.array([(*a[unit], *b[unit]) for unit in a if unit in b])
        interval = difference_interval(*pairs.T, seed=self._seed) if len(pairs) else None
        used = {r.case: r for r in used_first + used_second if r.unit in a and r.unit in b}
        return self._figure(metric, [first.where, second.where], interval, list(used.values()))

    def _auroc(self, metric: Auroc, garbled_as: float | None) -> Figure:
        used, scores, positive = [], [], []
        for where, is_positive in ((metric.positive, True), (metric.negative, False)):
            for record in self._measured(metric.suite, where):
                if (score := record.value(metric.value)) is not None:
                    if garbled_as is not None and record.status in GARBLED:
                        score = garbled_as if is_positive else 1 - garbled_as
                    used.append(record)
                    scores.append(score)
                    positive.append(is_positive)
        interval = None
        if any(positive) and not all(positive):
            units = np.unique([record.unit for record in used], return_inverse=True)[1]
            interval = auroc_interval(np.array(scores), np.array(positive), units, seed=self._seed)
        return self._figure(metric, [metric.positive, metric.negative], interval, used)

    def _amount(self, metric: Amount) -> Figure:
        records = self._measured(metric.suite, metric.where)
        used = [record for record in records if metric.value in record.values]
        values, units = [r.values[metric.value] for r in used], [r.unit for r in used]
        interval = None
        if used and metric.quantile is None:
            interval = mean_interval(values, units, seed=self._seed)
        elif used and metric.quantile:
            interval = quantile_interval(values, units, metric.quantile, seed=self._seed)
        figure = self._figure(metric, [metric.where], interval, used)
        return replace(
            figure,
            high=None if figure.high == math.inf else figure.high,
            garbled=0,
            unmeasured=figure.unmeasured + len(records) - len(used),
            unit=metric.unit,
        )

    def _flips(self, metric: Flips) -> Figure:
        records = self._measured(metric.suite, metric.where)
        used = [record for record in records if not unscored_reasons(metric, [record])]
        repeats: dict[tuple[str, str], Counter[float | None]] = defaultdict(Counter)
        for record in used:
            name = re.sub(r"-r\d+", "", record.case.rpartition("/")[2])
            repeats[record.unit, name][record.value(metric.value)] += 1
        pairs, alike = Counter[str](), Counter[str]()
        for (unit, _), counts in repeats.items():
            pairs[unit] += math.comb(counts.total(), 2)
            alike[unit] += sum(math.comb(count, 2) for count in counts.values())
        flips = [pairs[unit] - alike[unit] for unit in pairs]
        interval = ratio_interval(flips, list(pairs.values()), seed=self._seed) if used else None
        figure = self._figure(metric, [metric.where], interval, used)
        return replace(figure, garbled=0, unmeasured=figure.unmeasured + len(records) - len(used))

    def _used(self, metric: Metric) -> list[Record]:
        return [record for record in self.records(metric) if contribution(metric, record)]

    def _matching(self, suite: str, *wheres: Where) -> list[_Group]:
        return [g for g in self._groups[suite] if any(matches(w, g.tags) for w in wheres)]

    def _measured(self, suite: str, where: Where) -> list[Record]:
        return [record for group in self._matching(suite, where) for record in group.measured]

    def _figure(
        self,
        metric: AnyMetric,
        sides: Sequence[Where],
        interval: Interval | None,
        used: Sequence[Record],
    ) -> Figure:
        groups = self._matching(metric.suite, *sides)
        unmeasured = sum((group.unmeasured for group in groups), Counter[str]())
        missing = sum(group.missing for group in groups)
        selected = all(
            any(g.measured or g.unmeasured or g.missing for g in self._matching(metric.suite, side))
            for side in sides
        )
        figure = Figure(
            metric.name,
            value=None,
            low=None,
            high=None,
            n=0,
            method="none",
            unmeasured=unmeasured.total() + (0 if self._spared else missing),
            selected=selected,
            partial=bool(missing) or any(group.deselected for group in groups),
        )
        if interval is None:
            if not selected:
                reason = "its cases were not selected"
            elif all(self._measured(metric.suite, side) for side in sides):
                reason = metric.empty_reason or "no case falls in its denominator"
            elif unmeasured:
                reason = ", ".join(counted(n, status) for status, n in sorted(unmeasured.items()))
            else:
                reason = "its cases were not reached"
            return replace(figure, reason=reason)
        return replace(
            figure,
            value=float(interval.value),
            low=float(interval.low),
            high=float(interval.high),
            n=int(interval.n),
            method=interval.method,
            cases=len(used),
            garbled=sum(record.status in GARBLED for record in used),
        )


def _chance(metric: Metric, used: Sequence[Record]) -> float | None:
    if not isinstance(metric.chance, tuple):
        return metric.chance
    means = []
    for key in metric.chance:
        if totals := unit_totals(replace(metric, value=key), used).values():
            means.append(math.fsum(t[0] for t in totals) / math.fsum(t[1] for t in totals))
    return max(means, default=None)
