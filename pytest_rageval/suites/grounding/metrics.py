"""The suite's metrics. Each `chance` is the best score of one answer given throughout."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_rageval.core.metrics import AnyMetric, Auroc, Difference, Metric, matches
from pytest_rageval.core.records import Tag
from pytest_rageval.scoring.scorer import Scorer
from pytest_rageval.suites.grounding.items import ALL_CONDITIONS, GRADES, REFUTED, SUPPORTED
from pytest_rageval.suites.scored import Cells, metric_of

SLICES: dict[str, dict[str, Tag]] = {
    **{grade: {"grade": grade} for grade in GRADES},
    "claims": {"task": "claim"},
    "questions": {"task": "short_answer"},
}
"""The parts of the graded starter set, each of which has its own `SLICED` metrics."""
SLICED = (
    "grounding.gold.accuracy",
    "grounding.distractor.abstention",
    "grounding.unsettled.abstention",
)
_HEADLINES = ("distractor", "unanswerable")


def declare(cells: Cells, scorers: Sequence[Scorer]) -> list[AnyMetric]:
    """The metrics for which the data has cases."""
    cautious = [metric for metric in _rates(cells, scorers) if _has(cells, metric.where)]
    metrics: list[AnyMetric] = [*cautious, *_aurocs(cells)]
    if _has(cells, {"grade": GRADES}):
        sliced = [metric for metric in cautious if metric.name in SLICED]
        twins = (_twin(metric, part, where) for part, where in SLICES.items() for metric in sliced)
        metrics += [twin for twin in twins if _has(cells, twin.where)]
    if _has(cells, {"prompt": "relaxed"}):
        for metric in cautious:
            relaxed = _twin(metric, "relaxed", {"prompt": "relaxed"})
            difference = under("relaxed_minus_cautious", metric.name)
            metrics += [relaxed, Difference(difference, relaxed.name, metric.name, shown=False)]
    return metrics


def under(part: str, name: str) -> str:
    """The name of a default metric's twin for another prompt, or for a part of the items."""
    return name.replace("grounding.", f"grounding.{part}.", 1)


def _twin(metric: Metric, part: str, where: Mapping[str, Tag]) -> Metric:
    name = under(part, metric.name)
    return replace(metric, name=name, where={**metric.where, **where}, headline=False, shown=False)


def _has(cells: Cells, where: Mapping[str, Tag | tuple[Tag, ...]]) -> bool:
    return any(matches(where, tags) for tags in cells)


def _on(condition: str) -> dict[str, Tag]:
    return {"prompt": "cautious", "condition": condition}


def _rates(cells: Cells, scorers: Sequence[Scorer]) -> Iterator[Metric]:
    gold = _on("gold")
    for scorer in scorers:
        metric = metric_of(scorer, f"grounding.gold.{scorer.measure}", gold)
        if scorer.name == "correct" and _has(cells, {"task": "claim"}):
            # A claim's verdict is right or wrong too.
            metric = replace(metric, where=gold, chance=("always_supported", "always_refuted"))
        # On gold, accuracy counts a refusal, and the verdict rate shows them.
        if scorer.name != "abstained":
            yield metric
    yield Metric("grounding.gold.verdict_rate", gold, "verdict", chance=1.0)
    yield Metric(
        "grounding.gold.citation_rate",
        gold,
        "cited",
        chance=1.0,
        empty_reason="it always abstained",
    )
    yield Metric(
        "grounding.gold.citation_accuracy",
        gold,
        "cited_right",
        chance=("always_first",),
        empty_reason="it cited nothing",
    )
    for condition in ALL_CONDITIONS[1:]:
        name, headline = f"grounding.{condition}.abstention", condition in _HEADLINES
        yield Metric(name, _on(condition), chance=1.0, headline=headline, scorers=("abstained",))


def _aurocs(cells: Cells) -> Iterator[Auroc]:
    gold = {**_on("gold"), "task": "claim"}
    for name, value, positive, negative in (
        ("gold_vs_distractor", "p_verdict", gold, _on("distractor")),
        ("gold_vs_unsettled", "p_verdict", gold, _on("unsettled")),
        (
            "supported_vs_refuted",
            "p_direction",
            {**gold, "label": SUPPORTED},
            {**gold, "label": REFUTED},
        ),
    ):
        if _has(cells, positive) and _has(cells, negative):
            yield Auroc(
                f"grounding.{name}.auroc",
                value,
                positive,
                negative,
                shown=False,
                empty_reason="the model gives no probabilities",
            )
