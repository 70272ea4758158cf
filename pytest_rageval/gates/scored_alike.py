"""A baseline says something only if it is scored as the run is."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import Manifest, SuiteInfo
from pytest_rageval.core.settings import Settings
from pytest_rageval.gates.baseline import Baseline, baseline_of
from pytest_rageval.gates.baseline_file import open_baseline
from pytest_rageval.runs.folder import Run, open_run
from pytest_rageval.runs.origin import changed_keys
from pytest_rageval.runs.rescoring import Rescoring
from pytest_rageval.suites.base import Suite

_RENEW = (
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
        # What the same judge has scored by the same rules is not worth loading it for.
        return not new.judging or (bool(settings.judge) and _scoring(new) != _scoring(old))

    if path.is_dir():
        # Never the judge that a stored run names: that could be any code, or any server.
        judge = settings.judge if manifest.judge else None
        again = Rescoring(open_run(path), replace(settings, judge=judge), own_suites, wanted)
        records = [replace(record, exchanges=(), answer_key=None) for record in again.records()]
        baseline = baseline_of(Run(again.manifest, records, path), path)
    else:
        baseline = open_baseline(path)
    for name, old in baseline.suites.items():
        if name in now and old.info.judging != now[name].judging:
            changes = changed_keys(
                old.info.judging or {}, now[name].judging or {}, "the judge's "
            )
            remedy = f"Use the same judge. {_RENEW}"
            if path.is_dir() and manifest.judge and not settings.judge:
                remedy = "To score it again, name the run's judge: --set judge=SPEC."
            raise RagevalError(
                f"The baseline {path} was not graded by the same judge as this run's {name}: "
                f"{'; '.join(change[:160] for change in changes)}. {remedy}"
            )
    return baseline


def other_rules(new: SuiteInfo, old: SuiteInfo) -> str | None:
    """Why a gate can fail but not pass: kinder rules would hide a regression."""
    if new.scoring_version == old.scoring_version:
        return None
    if new.scoring_version < old.scoring_version:
        return "The run was scored by older rules than the baseline. Use `rageval score` on it."
    return f"The baseline was scored by older rules, which could hide a drop. {_RENEW}"


def _scoring(info: SuiteInfo) -> object:
    return info.scoring_version, info.judging
