"""What a run's answers cost in time and context. A call that failed is no part of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.records import NOT_ASKED, UNMEASURED
from pytest_rageval.models.estimate import EstimatingTokenizer
from pytest_rageval.runs.folder import Run, read_records
from pytest_rageval.stats.intervals import Interval, mean_interval, quantile_interval


@dataclass(frozen=True)
class Costs:
    timed: int
    latency: Figure | None
    """The median."""
    p95_seconds: float | None
    context: Figure | None
    """The mean over distinct requests: of a pipeline's passages, or of a model's prompt."""
    tokens_estimated: bool

    def as_json(self) -> dict[str, object]:
        return {
            "timed": self.timed,
            "median_seconds": self.latency and self.latency.value,
            "p95_seconds": self.p95_seconds,
            "context_tokens": self.context and self.context.value,
            "tokens_estimated": self.tokens_estimated,
        }


def costs_of(runs: Mapping[str, Run]) -> dict[str, Costs]:
    """By candidate. A case that one was not asked counts for none, or ignorance would be cheap."""
    unasked = {r.case for run in runs.values() for r in run.records if r.outcome == NOT_ASKED}
    return {name: _costs(run, unasked) for name, run in runs.items()}


def _costs(run: Run, unasked: set[str]) -> Costs:
    assert run.folder
    seconds, tokens, estimated = [], {}, False
    for record in read_records(run.folder):
        if record.status in UNMEASURED or record.case in unasked:
            continue
        if record.seconds is not None:
            seconds.append((record.seconds, record.unit))
        for exchange in record.exchanges[-1:]:
            prompt = [message["content"] for message in exchange["messages"]]
            if "passages" in exchange or not (count := exchange.get("prompt_tokens")):
                count = sum(map(EstimatingTokenizer().count, exchange.get("passages", prompt)))
                estimated = True
            tokens[hash(tuple(prompt))] = count, record.unit
    latency = p95 = context = None
    if seconds:
        times, units = zip(*seconds, strict=True)
        latency = _figure(quantile_interval(times, units, 0.5, seed=run.manifest.seed), "seconds")
        p95 = float(np.percentile(times, 95))
    if tokens:
        counts, units = zip(*tokens.values(), strict=True)
        context = _figure(mean_interval(counts, units, seed=run.manifest.seed), "tokens")
    return Costs(len(seconds), latency, p95, context, estimated)


def _figure(interval: Interval, unit: str) -> Figure:
    figure = Figure(unit, **vars(interval), unit=unit)
    return replace(figure, high=None) if figure.high == math.inf else figure
