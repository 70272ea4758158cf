"""Writes or updates a baseline file, and tells what its gates will be able to see."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.records import GARBLED
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import counted
from pytest_rageval.gates.baseline import SuiteBaseline, baseline_of
from pytest_rageval.gates.baseline_file import baseline_text, open_baseline
from pytest_rageval.gates.companions import with_companions
from pytest_rageval.gates.drift import own_values, with_best
from pytest_rageval.gates.items import matched
from pytest_rageval.gates.pairing import Goal, goal_of
from pytest_rageval.gates.prepare import baseline_flaw
from pytest_rageval.gates.shares import Shares, more_units, share_out
from pytest_rageval.runs.folder import open_run, write_atomically
from pytest_rageval.stats.bootstrap import Contrast
from pytest_rageval.stats.power import detectable_from, gate_units

BLIND_ABOVE = 0.10


@dataclass(frozen=True)
class GatePower:
    """What the gate on one metric can see, if nothing else moves."""

    metric: str
    value: float | None
    n: int
    detectable: float | None
    flaw: str | None = None
    """Why the gate will fail whatever the scores."""


@dataclass(frozen=True)
class Saved:
    written: tuple[str, ...]
    kept: tuple[str, ...]
    """The file's suites that the run did not have."""
    changed: bool
    metrics: tuple[GatePower, ...]
    warnings: tuple[str, ...]


def save_baseline(folder: Path, file: Path, settings: Settings, *, replace: bool) -> Saved:
    if file.is_dir():
        raise RagevalError(f"{file} is a folder. Name a file with --out.")
    run = open_run(folder)
    new, settings = dict(baseline_of(run, folder).suites), with_companions(settings, run.manifest)
    old = open_baseline(file).suites if file.exists() and not replace else {}
    for name in new.keys() & old.keys():
        if lost := _lost(matched(old[name], new[name].info), new[name]):
            raise RagevalError(
                f"{folder} left out {counted(lost, 'case')} of {name} that {file} has. "
                "Use a run that has them, or drop them with --replace."
            )
    gated = {name: list(_gated(name, suite, settings)) for name, suite in new.items()}
    drift = []
    for name, goals in gated.items():
        new[name], warnings = with_best(new[name], old.get(name), goals, settings.tolerance)
        drift += warnings
    suites = {**old, **new}
    kept = sorted(old.keys() - new.keys())
    own = [(goal, own_values(goal, new[name])) for name, goals in gated.items() for goal in goals]
    shares = share_out(
        [(goal, values, values) for goal, values in own],
        settings.tolerance,
        stop_early=settings.stop_early,
    )
    # The file holds no declarations, so the gates of the suites that it keeps all take a share.
    picked = settings.baseline_metrics or [name for suite in kept for name in old[suite].headlines]
    others = [name for name in picked if name.partition(".")[0] in kept]
    shares = dataclasses.replace(shares, sharing=[*shares.sharing, *others])
    powers = tuple(_power(goal, values, new[goal.suite], shares, settings) for goal, values in own)
    able = {power.metric for power in powers if not power.flaw}.intersection(shares.sharing)
    if not others and able <= shares.too_small.keys():
        raise RagevalError(
            f"{folder} cannot be a baseline: no gate could ever fail against it. "
            + " ".join(_ungated(powers, shares, new))
        )

    text = baseline_text(suites)
    changed = not (file.is_file() and file.read_bytes() == text.encode())
    if changed:
        _write(file, text)
    warned = (
        *drift,
        *_ungated(powers, shares, new),
        *_blind(powers, shares, new, settings.tolerance),
    )
    if garbled := sum(record.status in GARBLED for record in run.records):
        warned += (f"These values count {counted(garbled, 'unreadable answer')} as the worst.",)
    return Saved(tuple(new), tuple(kept), changed, powers, warned)


def _lost(old: SuiteBaseline, new: SuiteBaseline) -> int:
    """Cases that an update would drop, where the run is narrower and not just on other items."""
    lost = [record for case, record in old.records.items() if case not in new.records]
    if len(new.info.units) < len(old.info.units) or any(c.deselected for c in new.info.cells):
        return len(lost)
    # As with fewer lengths. A pooled unit may just have been asked less often.
    return 0 if new.info.pooled else sum(record.unit in new.info.units for record in lost)


def _write(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RagevalError(f"Cannot write {file}: {error.strerror}. Choose another path.") from None
    write_atomically(file.resolve(), text)


def _gated(name: str, suite: SuiteBaseline, settings: Settings) -> Iterator[Goal]:
    declared = {metric.name: metric for metric in suite.info.metrics}
    for metric in settings.baseline_metrics or suite.headlines:
        if metric.partition(".")[0] != name:
            continue
        if metric not in declared:
            raise RagevalError(f"Cannot gate on '{metric}'. {suggestion(metric, declared)}")
        if goal := goal_of(declared[metric], suite.info):
            yield goal


def _power(
    goal: Goal, values: Contrast, suite: SuiteBaseline, shares: Shares, settings: Settings
) -> GatePower:
    flaw = baseline_flaw(goal, suite)
    if flaw or not len(values):
        return GatePower(goal.name, None, len(values), None, flaw)
    alpha = shares.alpha(goal)
    detectable = detectable_from(values, goal.worst, alpha=alpha, tolerance=settings.tolerance)
    return GatePower(goal.name, goal.direction * values.value() + 0.0, len(values), detectable)


def _ungated(
    powers: tuple[GatePower, ...], shares: Shares, suites: Mapping[str, SuiteBaseline]
) -> Iterator[str]:
    for power in powers:
        if power.flaw:
            yield f"The gate on {power.metric} cannot pass against this baseline: {power.flaw}."
        elif not power.n:
            yield f"{power.metric} is not gated: it has no data."
        elif power.metric in shares.at_the_worst:
            yield f"{power.metric} is not gated: it cannot get much worse."
        elif needed := shares.too_small.get(power.metric):
            remedy = more_units([suites[power.metric.partition(".")[0]].info])
            yield (
                f"{power.metric} is not gated: with {counted(power.n, 'unit')} it is too small "
                f"ever to fail. It takes about {needed:,}: {remedy}."
            )


def _blind(
    powers: tuple[GatePower, ...],
    shares: Shares,
    suites: Mapping[str, SuiteBaseline],
    tolerance: float,
) -> Iterator[str]:
    gated = set(shares.sharing) - shares.too_small.keys()
    blind = [
        power
        for power in powers
        if power.metric in gated and not power.flaw and (power.detectable or 1) > BLIND_ABOVE
    ]
    if blind:
        needed = gate_units(BLIND_ABOVE, alpha=shares.each, tolerance=tolerance) or 0
        short = [suites[s.metric.partition(".")[0]].info for s in blind if s.n < needed]
        remedy = f" It takes {needed:,} units or more: {more_units(short)}." if short else ""
        yield (
            f"A drop of {BLIND_ABOVE:.2f} would often go unseen in "
            f"{', '.join(power.metric for power in blind)}.{remedy}"
        )
