"""Which gates a run has, and what the manifest alone tells about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.manifest import Manifest, SuiteInfo, functions_in
from pytest_rageval.core.metrics import AnyMetric
from pytest_rageval.core.records import UNMEASURED, unit_of
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import counted
from pytest_rageval.gates.baseline import Baseline, SuiteBaseline
from pytest_rageval.gates.companions import with_companions
from pytest_rageval.gates.items import CONSENT, ItemChanges, item_changes, matched
from pytest_rageval.gates.losses import lost_with_its_rows, own_cases
from pytest_rageval.gates.pairing import Goal, goal_of
from pytest_rageval.gates.rule import Evidence, not_gated
from pytest_rageval.gates.scored_alike import is_newer, open_scored_alike
from pytest_rageval.gates.threshold import Threshold, check_range, parse_threshold
from pytest_rageval.suites.registry import registered

NONE_SELECTED = Evidence("not_run", "All of its cases were deselected.")
PARTIAL = "Some of its cases were deselected."
_RENEW = "Save a new one with `rageval baseline`."
_UNPAIRABLE = "has no better direction, or no value per unit, so only a threshold can gate it"


@dataclass(frozen=True)
class Regression:
    """A gate against the baseline. Without an obstacle it has a goal, manifest and baseline."""

    metric: str
    obstacle: Evidence | None = None
    """What settles it without a test."""
    goal: Goal | None = None
    info: SuiteInfo | None = None
    baseline: SuiteBaseline | None = None
    gap: str | None = None
    """Why only a part of it can be tested."""
    unpaired: bool = False


@dataclass(frozen=True)
class Gates:
    settings: Settings
    thresholds: Sequence[Threshold]
    from_flags: frozenset[Threshold]
    baseline: Baseline | None
    watched: Sequence[Regression] = ()
    """The gates that can stop the run early."""
    rough: bool = False
    """Tells only whether a gate against the baseline fails, which is far quicker."""


def prepare_gates(
    settings: Settings,
    manifest: Manifest,
    open_metrics: bool,
    own_suites: Mapping[str, str] | None = None,
    baseline: Baseline | None = None,
) -> Gates:
    """Raises `RagevalError` for all that can be found wrong before the model loads.

    With `open_metrics`, plain tests may still record metrics outside the listed suites. A given
    `baseline` stands in for that of the settings.
    """
    settings = with_companions(settings, manifest)
    gates = Gates(
        settings,
        thresholds=tuple(dict.fromkeys(map(parse_threshold, settings.gate))),
        from_flags=frozenset(map(parse_threshold, settings.flag_gates)),
        baseline=baseline or _baseline(settings, manifest, own_suites),
    )
    gates = with_matched_items(gates, manifest)
    if "require_gates" in settings.from_flags and settings.require_gates and not settings.gated:
        raise RagevalError(
            "require_gates is set, and there is no gate. Set `gate` or `baseline` in "
            f"{settings.root / 'pyproject.toml'}."
        )
    declared = _declared(manifest)
    picked = settings.baseline_metrics if gates.baseline else ()
    listed = {info.name for info in manifest.suites}
    for name in (*(threshold.metric for threshold in gates.thresholds), *picked):
        may_come = open_metrics and name.partition(".")[0] not in listed
        if not (name in declared or may_come or _not_collected(name, gates, manifest)):
            raise RagevalError(f"Cannot gate on '{name}'. {_unknown(name, manifest)}")
    for threshold in gates.thresholds:
        found = declared.get(threshold.metric)
        # A suite that is not collected may have amounts, which go beyond 1.
        if found or threshold.metric.partition(".")[0] not in registered():
            check_range(threshold, found[0] if found else None)
    for name in picked:
        if name in declared and goal_of(*declared[name]) is None:
            raise RagevalError(f"{name} {_UNPAIRABLE}. Remove it from baseline_metrics.")

    whole = [gate for gate in regressions(gates, manifest) if not (gate.obstacle or gate.gap)]
    doubtful = [each.doubtful for each in data_changes(whole, manifest).values() if each.doubtful]
    if doubtful and settings.changed_data == "refuse":
        raise RagevalError(" ".join([*doubtful, CONSENT]))
    watching = settings.stop_early and not manifest.shard
    return replace(gates, watched=[g for g in whole if not g.unpaired]) if watching else gates


def with_matched_items(gates: Gates, manifest: Manifest) -> Gates:
    if gates.baseline is None:
        return gates
    infos = {info.name: info for info in manifest.suites}
    suites = {
        name: matched(old, infos[name]) if name in infos else old
        for name, old in gates.baseline.suites.items()
    }
    return replace(gates, baseline=replace(gates.baseline, suites=suites))


def regressions(gates: Gates, manifest: Manifest) -> list[Regression]:
    if gates.baseline is None:
        return []
    settings = gates.settings
    # A suite that is in neither the baseline nor the selection has no gate to leave out.
    concerned = [
        info
        for info in manifest.suites
        if info.name in gates.baseline.suites or any(cell.cases for cell in info.cells)
    ]
    newer = newer_metrics(gates, manifest)
    headlines = [
        m.name for info in concerned for m in info.metrics if m.headline and m.name not in newer
    ]
    headlines += [name for suite in gates.baseline.suites.values() for name in suite.headlines]
    names = list(dict.fromkeys(settings.baseline_metrics or headlines))
    if not names:
        why = "Neither run has a headline metric. Name the metrics to gate in baseline_metrics."
        return [Regression("(headline metrics)", Evidence("fail", why))]
    return [_regression(name, gates, manifest) for name in names]


def newer_metrics(gates: Gates, manifest: Manifest) -> list[str]:
    """Headline metrics of scorers that came after the baseline, which cannot gate them."""
    suites = gates.baseline.suites if gates.baseline else {}
    goals = (
        (goal_of(metric, info), info)
        for info in manifest.suites
        for metric in info.metrics
        if metric.headline and info.name in suites
    )
    return [goal.name for goal, info in goals if goal and is_newer(goal, info, suites[info.name])]


def absent(name: str, gates: Gates, manifest: Manifest, *, named: bool = True) -> Evidence:
    """On a metric that the run does not have. One that the user `named` may be mistyped."""
    suite = name.partition(".")[0]
    info = next((i for i in manifest.suites if i.name == suite and not i.from_tests), None)
    if info and info.units and not named:
        return _vanished(info, gates)
    if not named or _not_collected(name, gates, manifest):
        return Evidence("not_run", "Its suite or its tests did not run.")
    return Evidence("fail", _unknown(name, manifest))


def _vanished(info: SuiteInfo, gates: Gates) -> Evidence:
    """On a metric of the baseline for which a suite that ran has no cases."""
    assert gates.baseline
    old = gates.baseline.suites[info.name]
    if gates.settings.changed_data == "common" and lost_with_its_rows(info, old):
        return not_gated("this run's data or settings give it no cases.")
    return Evidence(
        "fail",
        "The baseline has it, and this run's data or settings give it no cases. Restore what it "
        "needs, such as a log's contexts, or save a new baseline.",
    )


def _regression(name: str, gates: Gates, manifest: Manifest) -> Regression:
    assert gates.baseline
    declared = _declared(manifest)
    if name not in declared:
        named = bool(gates.settings.baseline_metrics)
        return Regression(name, absent(name, gates, manifest, named=named))
    metric, info = declared[name]
    if (goal := goal_of(metric, info)) is None:
        return Regression(name, not_gated(f"it {_UNPAIRABLE}."))
    old = gates.baseline.suites.get(info.name)
    if not goal.cases(info):
        gone = old and goal.cases(old.info) and info.units and not goal.deselected(info)
        return Regression(name, _vanished(info, gates) if gone else NONE_SELECTED)
    # Plain tests have no manifest that could count the ones left out, but the baseline shows them.
    lost = functions_in(set(own_cases(name, gates.baseline)) - set(goal.cases(info)))
    partial = goal.deselected(info) or any(map(manifest.tests.left_out, lost))
    # On the very same questions the paired test holds, and sees far more.
    unpaired = gates.settings.unpaired and old is not None and old.info.units != info.units
    if old is None or not (unpaired or goal.cases(old.info) or _of_new_rows(goal, info, old)):
        why = f"The baseline has none of its cases. {_RENEW}"
    elif flaw := baseline_flaw(goal, old):
        why = f"The baseline is partial: {flaw}. {_RENEW}"
    else:
        return Regression(name, None, goal, info, old, PARTIAL if partial else None, unpaired)
    return Regression(name, Evidence("not_run", PARTIAL) if partial else Evidence("fail", why))


def _of_new_rows(goal: Goal, info: SuiteInfo, old: SuiteBaseline) -> bool:
    """The first row of a kind, such as an unanswerable question, brings its metric with it."""
    units = map(unit_of, goal.cases(info))
    return bool(info.available) and old.info.units.keys().isdisjoint(units)


def data_changes(gates: Sequence[Regression], manifest: Manifest) -> dict[str, ItemChanges]:
    """By suite, how the items behind its whole gates differ from the baseline's."""
    whole = [gate for gate in gates if not (gate.gap or gate.unpaired)]
    suites = {g.info.name: (g.info, g.baseline) for g in whole if g.info and g.baseline}
    return {
        name: item_changes(
            info, old, [g.goal for g in whole if g.goal and g.info is info], manifest
        )
        for name, (info, old) in suites.items()
    }


def baseline_flaw(goal: Goal, old: SuiteBaseline) -> str | None:
    """Why the baseline did not measure this metric whole."""
    if left_out := goal.deselected(old.info):
        return f"{counted(left_out, 'case')} deselected or skipped"
    if overflows := sum(old.records[case].status in UNMEASURED for case in goal.cases(old.info)):
        return f"{counted(overflows, 'case')} overflowed"
    return None


def _baseline(
    settings: Settings, manifest: Manifest, own_suites: Mapping[str, str] | None
) -> Baseline | None:
    if settings.baseline is None:
        for key in ("stop_early", "baseline_metrics"):
            if key in settings.from_flags and getattr(settings, key):
                raise RagevalError(f"{key} needs a baseline. Add --rageval-baseline PATH.")
        return None
    if settings.out and settings.out.resolve() == settings.baseline.resolve():
        raise RagevalError(
            f"{settings.out} is both the baseline and the folder for this run, which would "
            "replace it. Choose another folder for the run."
        )
    return open_scored_alike(settings.baseline, manifest, settings, own_suites)


def _declared(manifest: Manifest) -> dict[str, tuple[AnyMetric, SuiteInfo]]:
    return {metric.name: (metric, info) for info in manifest.suites for metric in info.metrics}


def _not_collected(name: str, gates: Gates, manifest: Manifest) -> bool:
    """Whether the name belongs to a suite that exists, but not in this run."""
    suite, dot, _ = name.partition(".")
    listed = {info.name for info in manifest.suites}
    if not dot or any(info.name == suite and not info.from_tests for info in manifest.suites):
        return False
    # Plain tests name their metrics only when they run, so one that is left out can hide any.
    filtered = manifest.selection.get("keyword") or manifest.selection.get("markers")
    hidden = bool(filtered or manifest.tests.unheard())
    if suite in listed:
        return hidden
    known = {*registered(), *gates.settings.suite_options}
    if suite in known or (gates.baseline and suite in gates.baseline.suites):
        return True
    asked_now = any(threshold.metric == name for threshold in gates.from_flags)
    mistyped = get_close_matches(suite, known | listed, cutoff=0.75) or _completions(name, manifest)
    return hidden and not asked_now and not mistyped


def _completions(name: str, manifest: Manifest) -> list[str]:
    """The metrics that the name would be with its suite in front."""
    return [other for other in _declared(manifest) if other.endswith(f".{name}")]


def _unknown(name: str, manifest: Manifest) -> str:
    candidates = _completions(name, manifest) or _declared(manifest)
    return f"This run has no such metric. {suggestion(name, candidates)}"
