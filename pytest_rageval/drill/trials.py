"""Finds how much of each fault a run's gates need before they fail."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import SuiteInfo
from pytest_rageval.core.metrics import Metric
from pytest_rageval.core.records import Record
from pytest_rageval.core.seeding import seeded_random
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import counted, number
from pytest_rageval.drill.damage import Damage, stored_answers
from pytest_rageval.drill.faults import FAULTS, HARMLESS, Change
from pytest_rageval.gates.baseline import baseline_of
from pytest_rageval.gates.decide import decide_gates, prepare_gates
from pytest_rageval.gates.recorded import recorded_gate_settings
from pytest_rageval.runs.estimates import Estimator
from pytest_rageval.runs.folder import Run, read_records
from pytest_rageval.runs.rescoring import Rescoring
from pytest_rageval.suites.own_system import OwnSystem

_TRIALS, _MOST_MISSED = 20, 4
"""A share counts as caught if the run is red four times in five."""
_LEAST_POOL = 40
"""Trials draw from at least this many damaged units, and from three times as many as they take."""


@dataclass(frozen=True)
class Finding:
    suite: str
    change: str
    harmless: bool
    applies_to: int
    """How many units it could be made to."""
    units: int
    """Of the whole suite."""
    red_at: int | None = None
    """The fewest changed units that turn the run red; None if all of them do not."""
    gate: str | None = None
    """The metric whose gate failed most often."""
    remedy: str | None = None

    @property
    def failed(self) -> bool:
        return bool(self.applies_to) and self.harmless == (self.red_at is not None)


@dataclass(frozen=True)
class Drill:
    gates: Sequence[str]
    findings: Sequence[Finding]
    notes: Sequence[str]


def drill(stored: Run, settings: Settings, on_progress: Callable[[str], None]) -> Drill:
    assert stored.folder
    baseline_of(stored, stored.folder)  # Refuses a run that is not whole.
    if stored.manifest.judge and not settings.judge:
        raise RagevalError(f"{stored.folder} was graded by a judge. Name it with --judge SPEC.")
    settings = _as_scored(settings, stored)
    with closing(
        Rescoring(stored, settings, wanted=lambda _, s: issubclass(s, OwnSystem))
    ) as again:
        if not (infos := [info for info in again.manifest.suites if info.name in again.suites]):
            raise RagevalError(
                f"{stored.folder} has no answers of a pipeline or a log that can be scored again. "
                "Run the `pipeline` or `logs` suite, and name that run's folder."
            )
        run = Run(again.manifest, list(again.scored(read_records(stored.folder))), stored.folder)
        trials = _Trials(run, recorded_gate_settings(settings, stored.manifest))
        findings = [f for info in infos for f in _findings(info, run, again, trials, on_progress)]
    notes = [*trials.notes, *(f"{note} So no damage moves them." for note in again.notes)]
    return Drill(trials.gates, findings, notes)


def _as_scored(settings: Settings, stored: Run) -> Settings:
    """Without the models that the run did without: they would catch faults that its gates miss."""
    manifest, named = stored.manifest, settings.from_flags
    if not manifest.judge and "judge" not in named:
        settings = replace(settings, judge=None)
    if manifest.settings.get("entailment") == "none" and "entailment" not in named:
        settings = replace(settings, entailment="none")
    return settings


class _Trials:
    """Decides the run's gates on changed records, with the unchanged run as their baseline."""

    def __init__(self, run: Run, settings: Settings) -> None:
        assert run.folder
        self._run = run
        self.has_entailment = settings.entailment != "none"
        self.notes = []
        if not settings.baseline:
            self.notes.append(
                "No baseline is set, so CI lacks the gates against one. Save this run with "
                "`rageval baseline`, and set `baseline` in pyproject.toml."
            )
        unset = replace(settings, baseline=None, stop_early=False, from_flags=frozenset())
        gates = prepare_gates(unset, run.manifest, True, baseline=baseline_of(run, run.folder))
        self._gates = replace(gates, rough=not settings.fail_inconclusive)
        results = decide_gates(gates, run).results
        if red := next((gate for gate in results if gate.verdict == "fail"), None):
            raise RagevalError(
                f"{run.folder} is red before any damage, on {red.metric}: {red.reason} "
                "Drill a run that passes."
            )
        self.gates = [f"{gate.metric} {gate.rule}" for gate in results if gate.verdict != "not_run"]

    def changed(self, records: Sequence[Record]) -> Run:
        by_case = {record.case: record for record in (*self._run.records, *records)}
        return replace(self._run, records=list(by_case.values()))

    def failing(self, records: Sequence[Record]) -> list[str]:
        results = decide_gates(self._gates, self.changed(records)).results
        return [gate.metric for gate in results if gate.verdict == "fail"]


def _findings(
    info: SuiteInfo, run: Run, again: Rescoring, trials: _Trials, on_progress: Callable[[str], None]
) -> Iterator[Finding]:
    own = {record.case: record for record in run.records if record.suite == info.name}
    answers = stored_answers(own, again, run.manifest.seed)

    def progress(change: Change, scored: int) -> None:
        on_progress(f"{info.name}, {change.name}: {counted(scored, 'question')} scored")

    for change in (*FAULTS, *HARMLESS):
        damage = Damage(change, answers, again, partial(progress, change))
        harmless, size = change.spoils is None, len(damage.units)
        found = Finding(info.name, change.name, harmless, size, len(info.units))
        if not size:
            yield found
        elif harmless and (failing := trials.failing(damage.records(damage.units))):
            remedy = "Its scorer minds a change of style. Try a judge, or gate other metrics."
            yield replace(found, red_at=size, gate=failing[0], remedy=remedy)
        elif harmless:
            yield found
        elif least := _least_caught(damage, trials, run.manifest.seed):
            yield replace(found, red_at=least[0], gate=least[1])
        else:
            yield replace(found, remedy=_remedy(change, info, damage, trials))


def _least_caught(damage: Damage, trials: _Trials, seed: int) -> tuple[int, str] | None:
    """The fewest damaged units that are caught, and by which gate. Doubles, then halves."""

    def caught(size: int) -> str | None:
        pool = damage.units[: max(_LEAST_POOL, 3 * size)]
        damage.records(pool)
        gates, missed = Counter[str](), 0
        for trial in range(_TRIALS if size < len(pool) else 1):
            failing = trials.failing(damage.records(seeded_random(seed, trial).sample(pool, size)))
            gates.update(failing)
            missed += not failing
            if missed > _MOST_MISSED:
                return None
        return gates.most_common(1)[0][0] if gates else None

    low, high = 0, min(8, len(damage.units))
    while not (gate := caught(high)):
        if high == len(damage.units):
            return None
        low, high = high, min(2 * high, len(damage.units))
    while high - low > 1:
        if nearer := caught(middle := (low + high) // 2):
            high, gate = middle, nearer
        else:
            low = middle
    return high, gate


def _remedy(change: Change, info: SuiteInfo, damage: Damage, trials: _Trials) -> str:
    """Names the metric that the fault moves most, among those that a team would gate."""
    before, after = (Estimator(trials.changed(r)) for r in ([], damage.records(damage.units)))
    moves = []
    for metric in info.metrics:
        was, now = (side.figure(metric.name).value for side in (before, after))
        if isinstance(metric, Metric) and metric.headline and was is not None and now is not None:
            moves.append(
                (was - now if metric.better == "higher" else now - was, metric.name, was, now)
            )
    worse, name, was, now = max(moves, default=(0, "", 0, 0))
    if worse <= 0:
        lacks = change.lacks if trials.has_entailment else 'Run without entailment = "none"'
        return f"No metric notices it. {lacks}, or name a judge."
    move = f"It moves {name} from {number(was)} to {number(now)}"
    if f"{name} vs baseline" not in trials.gates:
        return f"{move}. Add that to baseline_metrics."
    return (
        f"{move}, which could be chance: it applies to only "
        f"{counted(len(damage.units), 'question')}. Add questions, or gate fewer metrics."
    )
