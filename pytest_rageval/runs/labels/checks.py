"""What labels say of a run's verdicts: how often they agree, and the rate corrected by them."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pytest_rageval.core.findings import Findings, Grid
from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.text import counted
from pytest_rageval.runs.folder import Run
from pytest_rageval.runs.labels.sample import LEAST_LABELS, LabelItem, label_items
from pytest_rageval.runs.labels.store import Labels, project_labels, run_labels
from pytest_rageval.stats.corrected import corrected_rate, kappa
from pytest_rageval.stats.intervals import Interval, ratio_interval

_COLUMNS = {"scored": "as scored", "agreement": "agrees with labels", "corrected": "corrected"}


def label_checks(run: Run, root: Path) -> tuple[dict[str, Figure], dict[str, Findings]]:
    """The figures SUITE.scored.ASPECT, .agreement. and .corrected., and findings by suite."""
    figures: dict[str, Figure] = {}
    rows: dict[str, dict[str, list[str | None]]] = {}
    notes: dict[str, list[str]] = {}
    own, sizes = run_labels(run.folder) if run.folder else ({}, {})
    labels = own | project_labels(root) if run.folder else {}
    for name, every in label_items(run).items() if labels else ():
        suite, _, aspect = name.partition(".")
        if checked := _check(every, labels, sizes.get(name, 0), run.manifest.seed):
            intervals, note = checked
            names = {column: f"{suite}.{column}.{aspect}" for column in intervals}
            figures |= {names[c]: Figure(names[c], **vars(i)) for c, i in intervals.items() if i}
            row = [names[column] if intervals[column] else None for column in _COLUMNS]
            rows.setdefault(suite, {})[aspect] = row
            notes.setdefault(suite, []).append(f"{aspect}: {note}")
    return figures, {
        suite: Findings(
            [Grid("Checked by labels", [*_COLUMNS.values()], rows[suite])], notes[suite]
        )
        for suite in rows
    }


def _check(
    every: Sequence[LabelItem], labels: Labels, drawn: int, seed: int
) -> tuple[dict[str, Interval | None], str] | None:
    # Labels that were carried over or picked are no random set: replies that changed lack them.
    sample = every[: max(drawn, LEAST_LABELS)]
    lacking = sum(one.key not in labels for one in sample)
    random = drawn >= len(sample) and not lacking
    if not (labelled := sample if random else [one for one in every if one.key in labels]):
        return None
    verdicts, told = [one.verdict for one in labelled], [labels[one.key] for one in labelled]
    agreed = [verdict == label for verdict, label in zip(verdicts, told, strict=True)]
    scored, units = [one.verdict for one in every], [one.record.unit for one in every]
    padded = [*told, *[math.nan] * (len(every) - len(told))]
    intervals = {
        "scored": _rate(scored, units, seed),
        "agreement": _rate(agreed, [one.record.unit for one in labelled], seed),
        "corrected": corrected_rate(scored, padded, units, seed=seed) if random else None,
    }
    beyond_chance = kappa(verdicts, told)
    note = counted(len(told), "label")
    note += "." if beyond_chance is None else f", kappa {beyond_chance:.2f}."
    if random:
        return intervals, f"{note} The corrected interval includes the error of the scoring."
    return intervals, (
        f"{note} Only a sample that is drawn for this run can correct its rate: run "
        f"`rageval label` on it, which will ask for {counted(lacking, 'more label')}."
    )


def _rate(values: Sequence[float], units: Sequence[str], seed: int) -> Interval | None:
    owner = np.unique(units, return_inverse=True)[1]
    return ratio_interval(np.bincount(owner, values), np.bincount(owner), seed=seed)
