"""Holds stored runs against a baseline, with no model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.settings import Settings
from pytest_rageval.gates.baseline import Baseline
from pytest_rageval.gates.decide import decide_gates, prepare_gates
from pytest_rageval.runs.estimates import Estimator
from pytest_rageval.runs.folder import Run, open_run
from pytest_rageval.runs.results import Summary
from pytest_rageval.runs.summary import summarise


@dataclass(frozen=True)
class Comparison:
    baseline: Baseline
    run: Run
    summary: Summary

    def baseline_figures(self, names: Sequence[str]) -> dict[str, Figure]:
        """The baseline's own figures, on all of its units, for the metrics that it has."""
        suites = self.baseline.suites
        infos = [
            replace(suites[info.name].info, metrics=info.metrics)
            for info in self.run.manifest.suites
            if info.name in suites
        ]
        figures: dict[str, Figure] = {}
        for info in infos:
            old = suites[info.name]
            manifest = replace(
                self.run.manifest,
                state="finished",
                seed=old.origin.settings["seed"],
                suites=[info],
            )
            estimator = Estimator(Run(manifest, list(old.records.values())))
            figures |= {name: estimator.figure(name) for name in names if name in estimator.metrics}
        return figures


def compare(baseline: Path, folder: Path, settings: Settings) -> Comparison:
    """Decides on the run as if it had been started with this baseline and today's gates."""
    if folder.is_file():
        raise RagevalError(
            f"{folder} is a file. Give the baseline first, and then run folders: only the first "
            "can be a baseline file."
        )
    run = open_run(folder)
    if shard := run.manifest.shard:
        raise RagevalError(f"{folder} is {shard}. Join the shards with `rageval merge`.")
    settings = replace(
        settings,
        baseline=baseline,
        out=None,
        from_flags=settings.from_flags - {"stop_early"} | {"baseline"},
        # A run that could have stopped early has spent that part of the 5%.
        stop_early=bool(run.manifest.settings.get("stop_early")),
    )
    gates = prepare_gates(settings, run.manifest, True)
    assert gates.baseline
    return Comparison(
        gates.baseline, run, summarise(run, decide_gates(gates, run), root=settings.root)
    )
