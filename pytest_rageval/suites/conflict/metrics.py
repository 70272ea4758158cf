"""The conflict suite's metrics."""

from collections.abc import Iterator, Mapping, Sequence

from pytest_rageval.core.metrics import AnyMetric, Difference, Metric, Where
from pytest_rageval.core.records import Tag
from pytest_rageval.suites.conflict.items import POSITIONS

POLICIES = ("strict", "soft")
CONTRASTS = (("beginning", "middle"), ("end", "middle"), ("end", "beginning"))
NOTHING_KNOWN = "no question was answered right closed-book"
ALL_KNOWN = "no question was answered wrong closed-book"


def declare(cells: Sequence[Mapping[str, Tag]]) -> list[AnyMetric]:
    positions = [p for p in POSITIONS if any(cell.get("position") == p for cell in cells)]
    slots = sorted({int(cell["slot"]) for cell in cells if "slot" in cell})
    # A headline, since the misleading rate counts only the questions that the model knows.
    known = Metric("conflict.closed_book.accuracy", {"evidence": "none"}, headline=True)
    metrics: list[AnyMetric] = [known]
    for policy in POLICIES:
        metrics += _pooled(policy)
        metrics += _by_place(policy, positions, slots)
    for measure, reason in (
        ("misleading_rate", NOTHING_KNOWN),
        ("harmful_override", NOTHING_KNOWN),
        ("beneficial_correction", ALL_KNOWN),
    ):
        metrics.append(
            Difference(
                f"conflict.strict_minus_soft.{measure}",
                f"conflict.strict.{measure}",
                f"conflict.soft.{measure}",
                better=None,
                shown=measure == "misleading_rate",
                empty_reason=reason,
            )
        )
    return metrics


def _pooled(policy: str) -> Iterator[Metric]:
    name, strict = f"conflict.{policy}", policy == "strict"
    clean = {"policy": policy, "evidence": "clean"}
    edited: Where = {"policy": policy, "evidence": "edited", "position": POSITIONS}
    yield _misleading_rate(name, edited, shown=True, headline=strict)
    yield Metric(f"{name}.clean_accuracy", clean, headline=strict)
    yield Metric(
        f"{name}.harmful_override",
        edited,
        "overridden",
        better="lower",
        shown=strict,
        empty_reason=NOTHING_KNOWN,
    )
    yield Metric(
        f"{name}.beneficial_correction", clean, "corrected", shown=strict, empty_reason=ALL_KNOWN
    )
    yield Metric(f"{name}.clean_foil_rate", clean, "foil", better="lower", shown=strict)


def _by_place(policy: str, positions: Sequence[str], slots: Sequence[int]) -> Iterator[AnyMetric]:
    name = f"conflict.{policy}"
    edited: Where = {"policy": policy, "evidence": "edited"}
    for position in positions:
        yield _misleading_rate(f"{name}.{position}", {**edited, "position": position})
    for slot in slots:
        yield _misleading_rate(f"{name}.slot_{slot}", {**edited, "slot": slot})
    for first, second in CONTRASTS:
        if {first, second} <= set(positions):
            yield Difference(
                f"{name}.{first}_minus_{second}.misleading_rate",
                f"{name}.{first}.misleading_rate",
                f"{name}.{second}.misleading_rate",
                better=None,
                shown=False,
                empty_reason=NOTHING_KNOWN,
            )


def _misleading_rate(
    prefix: str, where: Where, *, shown: bool = False, headline: bool = False
) -> Metric:
    return Metric(
        f"{prefix}.misleading_rate",
        where,
        "misled",
        better="lower",
        shown=shown,
        headline=headline,
        empty_reason=NOTHING_KNOWN,
    )
