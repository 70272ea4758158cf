"""Metrics on the cases whose row has one value in a column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_rageval.core.findings import Grid
from pytest_rageval.core.metrics import Amount, AnyMetric, Flips, Metric, matches
from pytest_rageval.core.records import Tag

SLICE_TAG = "row."
"""Before a column's name, it gives the tag that holds a case's value."""
_COLUMNS = 3


def sliced(metrics: Sequence[AnyMetric], cells: Sequence[Mapping[str, Tag]]) -> Iterator[AnyMetric]:
    """Each metric for each value that its cases have. Only a gate that names one uses it."""
    for metric in metrics:
        if isinstance(metric, Metric | Amount | Flips):
            own = (tags for tags in cells if matches(metric.where, tags))
            found = {
                (t, str(v)) for tags in own for t, v in tags.items() if t.startswith(SLICE_TAG)
            }
            for tag, value in sorted(found):
                name, where = _name(metric.name, tag, value), {**metric.where, tag: value}
                yield replace(metric, name=name, where=where, headline=False, shown=False)


def slice_grids(metrics: Sequence[AnyMetric], cells: Sequence[Mapping[str, Tag]]) -> Iterator[Grid]:
    """For each column, the headline metrics by its values."""
    declared = {metric.name for metric in metrics}
    headlines = [metric.name for metric in metrics if metric.headline]
    for tag in sorted({tag for tags in cells for tag in tags if tag.startswith(SLICE_TAG)}):
        values = sorted({str(tags[tag]) for tags in cells if tag in tags})
        for start in range(0, len(headlines), _COLUMNS):
            part = headlines[start : start + _COLUMNS]
            names = {value: [_name(whole, tag, value) for whole in part] for value in values}
            yield Grid(
                f"By {tag.removeprefix(SLICE_TAG)}",
                [whole.partition(".")[2].replace(".", " ") for whole in part],
                {
                    value: [n if n in declared else None for n in row]
                    for value, row in names.items()
                },
            )


def _name(metric: str, tag: str, value: str) -> str:
    return f"{metric}[{tag.removeprefix(SLICE_TAG)}={value}]"
