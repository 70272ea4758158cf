"""Which of several candidates are worse than another, on the same questions."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations

from pytest_rageval.core.manifest import Manifest
from pytest_rageval.gates.pairing import goal_of, pair
from pytest_rageval.gates.prepare import Gates
from pytest_rageval.gates.regression import ALPHA
from pytest_rageval.runs.folder import Run
from pytest_rageval.stats.paired import drop_p_value

Beaten = dict[str, dict[str, list[str]]]
"""By headline metric and candidate: the candidates that are established as better. A candidate
that shares no measured unit with another is left out."""


def beaten(runs: Mapping[str, Run]) -> Beaten:
    """Every ordered pair on every metric is one test, and all of them share the 5%."""
    records = {name: {record.case: record for record in run.records} for name, run in runs.items()}
    p_values: dict[tuple[str, str, str], float] = {}
    for name, other in permutations(runs, 2):
        for info in runs[name].manifest.suites:
            goals = (goal_of(metric, info) for metric in info.metrics if metric.headline)
            for goal in filter(None, goals):
                own = filter(None, map(records[name].get, goal.cases(info)))
                pairs = pair(goal, info, own, records[other])
                if len(pairs.before):
                    p_values[goal.name, name, other] = drop_p_value(pairs.before, pairs.after)
    found: Beaten = {}
    for (metric, name, other), p_value in p_values.items():
        better = found.setdefault(metric, {}).setdefault(name, [])
        if p_value <= ALPHA / len(p_values):
            better.append(other)
    return found


def own_gates(gates: Gates, manifest: Manifest) -> Gates:
    """Those on what a later variant ran. The first variant answers for all the others."""
    own = {metric.name for info in manifest.suites if info.units for metric in info.metrics}
    picked = tuple(name for name in gates.settings.baseline_metrics if name in own)
    baseline = None
    if gates.baseline and (picked or not gates.settings.baseline_metrics):
        suites = {
            info.name: replace(old, headlines=tuple(n for n in old.headlines if n in own))
            for info in manifest.suites
            if info.units and (old := gates.baseline.suites.get(info.name))
        }
        baseline = replace(gates.baseline, suites=suites)
    thresholds = [threshold for threshold in gates.thresholds if threshold.metric in own]
    settings = replace(gates.settings, baseline_metrics=picked)
    return replace(gates, settings=settings, thresholds=thresholds, baseline=baseline)
