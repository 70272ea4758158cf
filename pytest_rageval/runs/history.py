"""The figures of many runs, oldest first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import Manifest
from pytest_rageval.core.seeding import digest
from pytest_rageval.runs.estimates import Estimator
from pytest_rageval.runs.folder import MANIFEST, candidate_folders, open_run
from pytest_rageval.runs.results import GateReport, Summary
from pytest_rageval.runs.summary import outline


@dataclass(frozen=True)
class PastRun:
    folder: Path
    manifest: Manifest
    summary: Summary
    """With only the figures that were asked for, and no gates."""

    @property
    def place(self) -> Path:
        """The folder of its pytest run, which candidates share."""
        parent = self.folder.parent
        shared = (parent / "summary.json").is_file() and self.folder in candidate_folders(parent)
        return parent if shared else self.folder

    @property
    def candidate(self) -> str:
        """Format 2 names a candidate only by its folder."""
        by_folder = "" if self.place == self.folder else self.folder.name
        return str(self.manifest.selection.get("candidate", by_folder))

    def basis(self, metric: str) -> str:
        """Differs between two runs whose figures rest on other items, rules or judges."""
        info = next(r for r in self.manifest.suites if metric.startswith(f"{r.name}."))
        named = (name for each in info.metrics if each.name == metric for name in each.scorers)
        scorers = [info.scorers.get(name) for name in named]
        return digest(info.data_hash, info.scoring_version, info.judging, scorers)


def run_folders(places: Iterable[Path]) -> list[Path]:
    """Those that are runs or hold runs or candidates, by the time when each was last written."""
    inner = (path for place in places for path in (place, *place.glob("*/")))
    found = {path for folder in inner for path in (folder, *candidate_folders(folder))}
    manifests = filter(Path.is_file, (folder / MANIFEST for folder in found))
    return [path.parent for path in sorted(manifests, key=lambda path: path.stat().st_mtime_ns)]


def past_runs(folders: Sequence[Path], metrics: Sequence[str]) -> tuple[list[PastRun], list[str]]:
    """With these metrics or else the headline ones; and why each other run is left out."""
    runs, left_out = [], []
    for folder in folders:
        try:
            run = open_run(folder)
        except RagevalError as error:
            left_out.append(str(error))
            continue
        if run.manifest.state != "finished" or run.manifest.shard:
            left_out.append(f"{folder} is a shard, or did not finish.")
            continue
        if run.manifest.settings.get("case"):
            continue
        estimator = Estimator(run)
        wanted = [
            n for n, m in estimator.metrics.items() if (n in metrics if metrics else m.headline)
        ]
        figures = {f.name: f for f in map(estimator.figure, wanted) if f.selected}
        if figures:
            runs.append(
                PastRun(folder, run.manifest, outline(run, estimator, figures, GateReport()))
            )
    return sorted(runs, key=lambda run: run.manifest.started), left_out
