"""The gates of a run, decided from its records."""

from collections.abc import Iterable
from dataclasses import replace

from pytest_rageval.core.manifest import SuiteInfo
from pytest_rageval.core.metrics import Amount, Metric
from pytest_rageval.core.records import NOT_ASKED, UNMEASURED, Record, by_call, call_of
from pytest_rageval.core.text import counted, number, printable, some_of
from pytest_rageval.gates.baseline import SuiteBaseline
from pytest_rageval.gates.differences import what_changed
from pytest_rageval.gates.drift import own_values
from pytest_rageval.gates.early_stop import EarlyStop
from pytest_rageval.gates.items import CONSENT, UNPAIRED
from pytest_rageval.gates.losses import lost_tests, lost_units
from pytest_rageval.gates.pairing import Goal, Pairs, falls_short, goal_of, pair, partner
from pytest_rageval.gates.prepare import (
    NONE_SELECTED,
    PARTIAL,
    Gates,
    Regression,
    absent,
    data_changes,
    newer_metrics,
    prepare_gates,
    regressions,
    with_matched_items,
)
from pytest_rageval.gates.regression import (
    ALPHA,
    EARLY_ALPHA,
    Terms,
    change_evidence,
    level,
    rough_evidence,
)
from pytest_rageval.gates.rule import Evidence, conclusion, not_gated
from pytest_rageval.gates.scored_alike import other_rules
from pytest_rageval.gates.shares import Shares, more_units, share_out
from pytest_rageval.gates.threshold import (
    Threshold,
    counts_against,
    partial_evidence,
    threshold_evidence,
)
from pytest_rageval.gates.unpaired import unpaired_evidence
from pytest_rageval.runs.causes import causes_of_change
from pytest_rageval.runs.estimates import Estimator, unscored_reasons
from pytest_rageval.runs.folder import Run
from pytest_rageval.runs.results import Change, GateReport, GateResult
from pytest_rageval.runs.summary import run_problems
from pytest_rageval.stats.paired import ROUNDING, unit_changes

__all__ = ["Gates", "decide_gates", "prepare_gates"]

_LEFT_TO_MERGE = Evidence(
    "not_run",
    "A shard leaves its gates to `rageval merge`.",
    deferred=True,
)


def decide_gates(gates: Gates, run: Run) -> GateReport:
    if not gates.thresholds and gates.baseline is None:
        return GateReport()
    # The units of the tests' own metrics are known only now.
    return _Decider(with_matched_items(gates, run.manifest), run).report()


class _Decider:
    """Decides on one run, and gathers what there is to say beside the verdicts."""

    def __init__(self, gates: Gates, run: Run) -> None:
        self._gates, self._settings, self._run = gates, gates.settings, run
        self._estimator = Estimator(run)
        self._records = {record.case: record for record in run.records}
        self._regressions = regressions(gates, run.manifest)
        early = EarlyStop(gates, run.manifest)
        for record in run.records:
            early.add(record)
        self._established = {watch.goal.name: watch for watch in early.established}
        self._sharded = bool(run.manifest.shard)
        self._unfit = self._why_unfit()
        self._item_changes = data_changes(self._regressions, run.manifest)
        self._paired: dict[str, Pairs] = {}
        self._shares = self._share_out()
        self._notes: list[str] = []
        self._warnings: list[str] = []
        self._trades: list[str] = []

    def report(self) -> GateReport:
        settings, results = self._settings, []
        for threshold in self._gates.thresholds:
            asked_for = threshold in self._gates.from_flags
            evidence = self._threshold(threshold)
            end = conclusion(evidence, settings, asked_for=asked_for)
            result = GateResult(
                threshold.metric, end.verdict, "threshold", threshold.rule, end.reason
            )
            cases = self._against(threshold) if evidence.verdict == "fail" else ()
            results.append(replace(result, workings=evidence.workings, cases=cases))
        if self._gates.baseline is None:
            return GateReport(results)

        found = {gate.metric: self._regression(gate) for gate in self._regressions}
        flagged = {key for key in settings.from_flags if getattr(settings, key, None)}
        # --rageval-baseline asks for a comparison, but for no gate in particular.
        asked_for = "baseline_metrics" in flagged or (
            "baseline" in flagged and all(each.unmeasured for each in found.values())
        )
        # Gates that were deselected may be able to fail, unless the comparison was asked for now.
        selected = [e for e in found.values() if not (e.unmeasured and "baseline" in flagged)]
        powerless = all(each.ungated and not each.unmeasured for each in selected)
        for gate in self._regressions:
            name, evidence = gate.metric, found[gate.metric]
            end = conclusion(evidence, settings, asked_for=asked_for)
            if powerless and end.ungated:
                why = f"No gate can fail against this baseline. {end.reason}"
                end = Evidence("fail", why, end.change)
            result = GateResult(
                name, end.verdict, "regression", "vs baseline", end.reason, end.change
            )
            result = replace(result, workings=evidence.workings, unpaired=gate.unpaired)
            results.append(replace(result, cases=self._behind(gate, result) if end.change else ()))

        suites = self._gates.baseline.suites
        compared = [
            (info, suites[info.name])
            for info in self._run.manifest.suites
            if info.name in suites and info.units
        ]
        notes, warnings = what_changed(self._run.manifest, compared)
        newer = newer_metrics(self._gates, self._run.manifest)
        if newer and not settings.baseline_metrics:
            warnings.append(
                f"The baseline lacks {some_of(newer)}. Save a new one to gate that too."
            )
        tested = any(result.change and result.metric not in self._established for result in results)
        before = {case: record for _, old in compared for case, record in old.records.items()}
        matched = [(old, new) for new in self._run.records if (old := partner(new, before))]
        matched = [pair for pair in matched if all(r.outcome != NOT_ASKED for r in pair)]
        worse = {new.case for old, new in matched if _scores_lower(old, new)}.union(
            *(result.cases for result in results if result.paired)
        )
        if not any(result.verdict == "fail" for result in results):
            warnings += self._trades  # Nobody takes a red run for an improvement.
        return GateReport(
            results,
            notes=list(dict.fromkeys([*notes, *self._notes])),
            warnings=list(dict.fromkeys([*warnings, *self._warnings])),
            worse=sorted(worse),
            before={old.case: (old.outcome, old.score) for old, _ in matched},
            baseline=self._gates.baseline.path.name,
            causes={} if self._gates.rough else self._causes(worse, [old for old, _ in matched]),
            method=self._method_note() if tested else "",
        )

    def _against(self, threshold: Threshold) -> list[str]:
        metric = self._estimator.metrics.get(threshold.metric)
        if self._unfit or not isinstance(metric, Metric | Amount):
            return []
        records = self._estimator.records(metric)
        return [record.case for record in records if counts_against(threshold, metric, record)]

    def _behind(self, gate: Regression, result: GateResult) -> list[str]:
        assert gate.goal and gate.info and gate.baseline
        if result.paired:
            return list(self._pairs(gate.goal, gate.info, gate.baseline).worse)
        cases = gate.goal.cases(gate.info) if result.verdict == "fail" else ()
        return [case for case in cases if falls_short(gate.goal, self._records[case])]

    def _causes(self, worse: set[str], before: list[Record]) -> dict[str, list[str]]:
        now, was = by_call(self._run.records), by_call(before)
        calls = sorted({call_of(self._records[case]) for case in worse})
        return {call: causes_of_change(now[call], was.get(call, ())) for call in calls}

    def _why_unfit(self) -> Evidence | None:
        """What keeps every gate of this run from passing."""
        state = self._run.manifest.state
        if problems := run_problems(self._run, self._estimator.missing):
            return Evidence("fail", f"A broken run cannot pass. {problems[0]}")
        if state == "stopped_early" and self._established:
            return Evidence("not_run", "The run stopped early, on another gate.", deferred=True)
        if state != "finished":
            return Evidence("fail", f"A run that did not finish cannot pass: its state is {state}.")
        return None

    def _share_out(self) -> Shares:
        tested, unpaired = [], []
        for gate in () if self._unfit or self._sharded else self._regressions:
            if gate.unpaired:
                unpaired.append(gate.metric)
            elif gate.goal and gate.info and gate.baseline:
                pairs = self._pairs(gate.goal, gate.info, gate.baseline)
                tested.append((gate.goal, pairs.before, pairs.after))
        return share_out(
            tested,
            self._settings.tolerance,
            stop_early=bool(self._gates.watched),
            unpaired=unpaired,
        )

    def _threshold(self, threshold: Threshold) -> Evidence:
        if self._sharded:
            return _LEFT_TO_MERGE
        name, manifest = threshold.metric, self._run.manifest
        if lost := self._lost_tests(name):
            return lost
        if name not in self._estimator.metrics:
            return absent(name, self._gates, manifest)
        figure = self._estimator.figure(name, threshold.garbled_as)
        if not figure.selected:
            return NONE_SELECTED
        if self._unfit:
            return self._unfit
        if unscored := self._unscored(name):
            return unscored
        metric = self._estimator.metrics[name]
        if figure.unmeasured and isinstance(metric, Amount):
            why = f"{counted(figure.unmeasured, 'case')} gave it no value: {metric.empty_reason}."
            return Evidence("fail", why)
        if figure.partial:
            found = partial_evidence(threshold, metric, figure, self._estimator.cells(metric))
            return replace(found, gap=PARTIAL)
        if figure.unmeasured:
            return _overflowed(figure.unmeasured)
        found = threshold_evidence(threshold, figure, on_bound=self._settings.gate_on == "bound")
        # Only a test that runs can tell which metrics it feeds.
        unheard = manifest.tests.unheard()
        if unheard and name in manifest.tests.recorders and self._settings.require_gates:
            return replace(found, gap=f"{some_of(unheard)} did not run, and may add to it.")
        return found

    def _regression(self, gate: Regression) -> Evidence:
        if self._sharded:
            return _LEFT_TO_MERGE
        if lost := self._lost_tests(gate.metric):
            return lost
        if gate.obstacle:
            return gate.obstacle
        assert gate.goal and gate.info and gate.baseline
        goal, info, old = gate.goal, gate.info, gate.baseline
        changes = None if gate.gap or gate.unpaired else self._item_changes[info.name]
        if changes and changes.doubtful:
            if self._settings.changed_data == "refuse":
                return Evidence("fail", f"{changes.doubtful} {CONSENT}")
            self._warnings.append(f"{changes.doubtful} Only the common part is compared.")
        if changes and changes.harmless:
            self._notes.append(changes.harmless)
        if watch := self._established.get(gate.metric):
            return watch.evidence()
        if self._unfit:
            return self._unfit
        if unscored := self._unscored(gate.metric):
            return unscored
        overflows = sum(self._records[case].status in UNMEASURED for case in goal.cases(info))
        if overflows and not gate.gap:
            return _overflowed(overflows)
        if gate.unpaired and gate.gap:
            # A part, such as one kind of question, is no sample of what the baseline has.
            return Evidence("not_run", gate.gap)
        if gate.unpaired:
            self._notes.append(f"{info.name} is compared unpaired: its baseline has other items.")
            own = (self._records[case] for case in goal.cases(info))
            return unpaired_evidence(goal, info, own, old, self._terms(goal))
        pairs = self._pairs(goal, info, old)
        if why := lost_units(goal, pairs):
            return Evidence("fail", why)
        if pairs.only_before or pairs.only_after:
            self._notes.append(_condition_note(gate.metric, pairs, self._run.records))
        if len(pairs.before):
            return replace(self._tested(goal, info, old), gap=gate.gap)
        if gate.gap:
            return Evidence("not_run", gate.gap)
        if not len(own_values(goal, old)):
            return not_gated("the baseline has no data for it. Save a new one once a run has.")
        why = "It has no data: no unit counts in both this run and the baseline. Save a new one."
        return Evidence("fail", f"{why} {UNPAIRED}")

    def _lost_tests(self, name: str) -> Evidence | None:
        metric = self._estimator.metrics.get(name)
        cells = self._estimator.cells(metric) if metric else []
        why = lost_tests(name, cells, self._run.manifest, self._gates.baseline)
        return Evidence("fail", why) if why else None

    def _unscored(self, name: str) -> Evidence | None:
        metric = self._estimator.metrics[name]
        cases = (case for cell in self._estimator.cells(metric) for case in cell.cases)
        if reasons := unscored_reasons(metric, filter(None, map(self._records.get, cases))):
            why = f"{counted(len(reasons), 'case')} could not be scored. {reasons[0]}"
            return Evidence("fail", why)
        return None

    def _tested(self, goal: Goal, info: SuiteInfo, old: SuiteBaseline) -> Evidence:
        tolerance, pairs = self._settings.tolerance, self._pairs(goal, info, old)
        terms = self._terms(goal)
        if self._gates.rough:
            return rough_evidence(pairs, terms)
        found = change_evidence(goal, pairs, terms)
        change = found.change
        assert change
        if stale := other_rules(goal, info, old.info):
            # A unit that rose may show kinder rules, which would hide a drop in the others.
            if (
                unit_changes(pairs.before, pairs.after) > ROUNDING
            ).any() and found.verdict != "fail":
                return Evidence("fail", f"The two runs cannot be compared. {stale}")
            self._warnings.append(stale)
            if found.verdict == "pass":
                why = f"It cannot pass, as the scoring rules differ. {found.reason}"
                found = replace(found, verdict="inconclusive", reason=why)
        if goal.direction * change.value > tolerance + ROUNDING:
            self._warn_of_trade(goal, change, info, old)
        if goal.name in self._shares.at_the_worst:
            why = (
                f"it can detect nothing, as the baseline, {number(change.before)}, is at or "
                "within the tolerance of the worst value."
            )
            return not_gated(why, replace(change, units_needed=None))
        if needed := self._shares.too_small.get(goal.name):
            why = (
                f"with {counted(change.n, 'unit')} it is too small ever to fail. It takes about "
                f"{needed:,}: {more_units([info])}, and save a new baseline."
            )
            return not_gated(why, replace(change, units_needed=needed))
        return found

    def _warn_of_trade(
        self, goal: Goal, change: Change, info: SuiteInfo, old: SuiteBaseline
    ) -> None:
        """A suite has two headlines where one alone can be gamed, so a gain needs the other."""
        losses = []
        for other in filter(None, (goal_of(m, info) for m in info.metrics if m.headline)):
            pairs = self._pairs(other, info, old)
            loss = pairs.before.value() - pairs.after.value() if len(pairs.before) else 0.0
            if loss > self._settings.tolerance + ROUNDING:
                losses.append(f"{other.name} got worse by {number(loss)}")
        if losses:
            self._trades.append(
                f"{goal.name} moved by {number(change.value, signed=True)}, which is not an "
                f"improvement by itself: {some_of(losses)}."
            )

    def _terms(self, goal: Goal) -> Terms:
        return Terms(self._shares.alpha(goal), self._settings.tolerance, self._run.manifest.seed)

    def _pairs(self, goal: Goal, info: SuiteInfo, old: SuiteBaseline) -> Pairs:
        if goal.name not in self._paired:
            # All of the suite's, so that a case that left the metric's cells is seen to be lost.
            own = filter(None, (self._records.get(c) for cell in info.cells for c in cell.cases))
            self._paired[goal.name] = pair(goal, info, own, old.records)
        return self._paired[goal.name]

    def _method_note(self) -> str:
        alpha, sharing = self._shares.each, len(self._shares.sharing)
        early = f", of which early stopping spends {EARLY_ALPHA:.0%}" if self._gates.watched else ""
        kinds = {"unpaired" if g.unpaired else "paired" for g in self._regressions if g.goal}
        kind = " or ".join(sorted(kinds))
        return (
            f"Against the baseline: a one-sided {kind} test at {100 * alpha:.3g}% "
            f"({ALPHA:.0%} for {counted(sharing, 'gate')} that can fail{early}), so changes have "
            f"{level(alpha)} intervals. Unreadable answers count as the worst value."
        )


def _overflowed(cases: int) -> Evidence:
    return Evidence(
        "fail",
        f"{counted(cases, 'case')} overflowed, so it is not fully measured. "
        "Use shorter prompts, or a model with a longer context.",
    )


def _scores_lower(old: Record, new: Record) -> bool:
    return old.score is not None and new.score is not None and new.score < old.score - ROUNDING


def _condition_note(metric: str, pairs: Pairs, records: Iterable[Record]) -> str:
    names = {r.unit: f'"{printable(r.question, 40)}"' for r in records if r.question}
    sides = (("the baseline", pairs.only_before), ("this run", pairs.only_after))
    others = [
        f"Only in {run}: {some_of(sorted(names.get(unit, unit) for unit in units))}."
        for run, units in sides
        if units
    ]
    return (
        f"{metric} is compared on the {counted(len(pairs.before), 'unit')} that count in both "
        f"runs, such as the questions that both knew. {' '.join(others)}"
    )
