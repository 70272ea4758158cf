"""Metrics and findings along the length of the context."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_rageval.core.findings import Curve, Grid
from pytest_rageval.core.metrics import AnyMetric, Difference, Figure, Metric
from pytest_rageval.core.quantities import parse_length
from pytest_rageval.core.records import Record, Tag
from pytest_rageval.suites.lengths.fitting import length_label

_SUBSETS = (32 * 2**10, 128 * 2**10, 2**20)


def stacking_weight(length: int) -> float:
    """One over the number of Michelangelo's subsets (to 32k, 128k and 1M) that cover a length."""
    return 1 / max(1, sum(length <= top for top in _SUBSETS))


def tag_values(tag: str, cells: Iterable[Mapping[str, Tag]]) -> list[int]:
    """The distinct values of a whole-number tag, in order."""
    return sorted({int(cell[tag]) for cell in cells if tag in cell})


@dataclass(frozen=True)
class Series:
    """One measure at each length. Its metrics are named `stem.LENGTH.measure`."""

    stem: str
    measure: str
    lengths: Sequence[int]
    paired: bool = True
    """Every length shows the same units."""

    def at(self, length: int) -> str:
        return f"{self.stem}.{length_label(length)}.{self.measure}"

    def up_to(self, length: int) -> str:
        return f"{self.stem}.upto_{length_label(length)}.{self.measure}"

    def change(self, length: int) -> str:
        pair = f"{length_label(length)}_minus_{length_label(self.lengths[0])}"
        return f"{self.stem}.{pair}.{self.measure}"

    def by_length(self, pooled: Metric, *, shown: bool) -> list[Metric]:
        """The pooled metric, narrowed to each length."""
        return [
            replace(
                pooled,
                name=self.at(length),
                where={**pooled.where, "length": length},
                headline=False,
                shown=shown,
            )
            for length in self.lengths
        ]

    def metrics(self, pooled: Metric, *, shown: bool) -> list[AnyMetric]:
        """At each length, up to each length, and minus the shortest."""
        metrics: list[AnyMetric] = [*self.by_length(pooled, shown=shown)]
        for count, length in enumerate(self.lengths, 1):
            where = {**pooled.where, "length": tuple(self.lengths[:count])}
            cumulative = Metric(
                self.up_to(length),
                where=where,
                value=pooled.value,
                weight="weight",
                chance=pooled.chance,
                shown=False,
            )
            metrics.append(cumulative)
            if self.paired and count > 1:
                shortest = self.at(self.lengths[0])
                metrics.append(
                    Difference(self.change(length), self.at(length), shortest, shown=False)
                )
        return metrics

    def grids(self, title: str, figures: Mapping[str, Figure]) -> list[Grid]:
        """The cumulative score and the paired change, where there are several lengths."""
        if len(self.lengths) < 2:
            return []
        columns = ["lengths up to it"]
        if self.paired:
            columns.append(f"change from {length_label(self.lengths[0])}")
        rows = {}
        for length in self.lengths[1:]:
            # With nothing measured at a length, the shorter ones' score must not stand beside it.
            own = figures.get(self.at(length))
            cumulative = self.up_to(length) if own and own.value is not None else self.at(length)
            rows[length_label(length)] = [cumulative, self.change(length)][: len(columns)]
        return [Grid(title, columns, rows)]


def declared_lengths(stem: str, measure: str, figures: Mapping[str, Figure]) -> list[int]:
    """The lengths of a series as the run declared them, whichever were selected."""
    labels = (name.removeprefix(f"{stem}.").removesuffix(f".{measure}") for name in figures)
    return sorted(parse_length(label) for label in labels if label.rstrip("kM").isdecimal())


def curves(title: str, lines: Mapping[str, Series]) -> list[Curve]:
    points = {
        label: [(length, series.at(length)) for length in series.lengths]
        for label, series in lines.items()
    }
    several = any(len(line) > 1 for line in points.values())
    return [Curve(title, "tokens", points, log_x=True)] if several else []


def length_notes(
    series: Series, records: Sequence[Record], figures: Mapping[str, Figure]
) -> list[str]:
    """The effective length, whether lengths are estimates, and how to get more."""
    scored = [record.details for record in records if "keep" in record.details]
    if not scored:
        return []
    notes = [effective_length(series, figures, scored[0]["keep"])]
    if any(details["tokens_estimated"] for details in scored):
        notes.append("Lengths are estimated: this model has no tokenizer to measure them with.")
    if len({record.unit for record in records}) < 30:
        notes.append("For more: --rageval-limit 30 --rageval-lengths 1k,4k,16k (up to 1M).")
    return [note for note in notes if note]


def effective_length(series: Series, figures: Mapping[str, Figure], keep: float) -> str:
    """Up to which length the model keeps a share of its score at the shortest length."""
    base = figures.get(series.at(series.lengths[0])) if series.lengths else None
    if base is None or base.value is None or len(series.lengths) < 2:
        return ""
    if base.low is None or base.low <= (base.chance or 0):
        return f"No effective length: {base.name} is not clearly above chance."
    allowed = -(1 - keep) * base.value
    longest, certain, ending = series.lengths[0], True, "the longest tried"
    for length in series.lengths[1:]:
        figure = figures.get(series.change(length))
        if figure is None or figure.value is None:
            ending = f"{length_label(length)} was not measured"
            break
        if figure.value < allowed - 1e-9:
            ending = f"at {length_label(length)} it does not"
            certain &= figure.high is not None and figure.high < allowed
            break
        longest = length
        certain &= figure.low is not None and figure.low >= allowed
    doubt = "" if certain else " Too few units to be sure."
    return (
        f"Effective length {length_label(longest)}: keeps {keep:.0%} of {base.name} "
        f"({ending}).{doubt}"
    )
