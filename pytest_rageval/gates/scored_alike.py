"""A baseline says something only if it is scored as the run is."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import Manifest, SuiteInfo
from pytest_rageval.core.settings import Settings
from pytest_rageval.gates.baseline import Baseline, SuiteBaseline, baseline_of
from pytest_rageval.gates.baseline_file import open_baseline
from pytest_rageval.gates.pairing import Goal
from pytest_rageval.runs.folder import Run, open_run
from pytest_rageval.runs.origin import changed_keys
from pytest_rageval.runs.rescoring import Rescoring
from pytest_rageval.scoring.checks import PREFIX
from pytest_rageval.suites.base import Suite
from pytest_rageval.suites.scored import ScoredSuite

RENEW = (
    "To renew it, run the evals on the code that you trust with `--rageval-set baseline=`, "
    "and then `rageval baseline`."
)


def open_scored_alike(
    path: Path, manifest: Manifest, settings: Settings, own_suites: Mapping[str, str] | None
) -> Baseline:
    """A run folder is scored again. Refuses a baseline that is left judged otherwise."""
    now = {info.name: info for info in manifest.suites if info.units}

    def wanted(old: SuiteInfo, suite: type[Suite]) -> bool:
        new = now.get(old.name)
        if new is None or new.scoring_version != suite.scoring_version:
            return False  # A stored run may have older rules than today's.
        # What the same models have scored by the same rules is not worth loading them for.
        if new.judging and not settings.judge:
            return False
        asks_models = new.judging or issubclass(suite, ScoredSuite)
        return not asks_models or _scoring(new) != _scoring(old)

    if path.is_dir():
        # Never the judge that a stored run names: that could be any code, or any server.
        judge = settings.judge if manifest.judge else None
        again = Rescoring(open_run(path), replace(settings, judge=judge), own_suites, wanted)
        records = [replace(record, exchanges=(), answer_key=None) for record in again.records()]
        baseline = baseline_of(Run(again.manifest, records, path), path)
    else:
        baseline = open_baseline(path)
    for name, old in baseline.suites.items():
        judging = now[name].judging if name in now else old.info.judging
        # A key that the run lacks is now part of a scorer's fingerprint.
        was = {k: v for k, v in (old.info.judging or {}).items() if not judging or k in judging}
        if changes := changed_keys(was, judging or {}, "the judge's "):
            remedy = f"Use the same judge. {RENEW}"
            if path.is_dir() and manifest.judge and not settings.judge:
                remedy = "To score it again, name the run's judge: --set judge=SPEC."
            raise RagevalError(
                f"The baseline {path} was not graded by the same judge as this run's {name}: "
                f"{'; '.join(change[:160] for change in changes)}. {remedy}"
            )
    return baseline


def other_rules(goal: Goal, new: SuiteInfo, old: SuiteInfo) -> str | None:
    """Why the two runs' values of a metric may differ with no change in the answers."""
    if new.scoring_version < old.scoring_version or (old.scorers and not new.scorers):
        return "The run was scored by older rules than the baseline. Use `rageval score` on it."
    changed = any(new.scorers.get(name) != old.scorers.get(name) for name in goal.scorers)
    if changed and any(name.startswith(PREFIX) for name in goal.scorers):
        return f"The check behind {goal.name}, or its judge, changed since the baseline. {RENEW}"
    if changed or new.scoring_version != old.scoring_version:
        return f"The baseline was scored by older rules, or by another model. {RENEW}"
    return None


def is_newer(goal: Goal, new: SuiteInfo, old: SuiteBaseline) -> bool:
    """Whether the metric rests on a scorer that the baseline's run did not have."""
    added = {name for name in goal.scorers if name in new.scorers} - old.info.scorers.keys()
    return any(all(name not in record.values for record in old.records.values()) for name in added)


def _scoring(info: SuiteInfo) -> object:
    return info.scoring_version, info.judging, info.scorers
