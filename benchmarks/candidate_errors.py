"""How often equal candidates are called different, and how often a worse one is found.

python benchmarks/candidate_errors.py [RUNS]
"""

import sys

import numpy as np

from pytest_rageval.core.manifest import Cell, Manifest, SuiteInfo
from pytest_rageval.core.metrics import Metric
from pytest_rageval.core.records import Record
from pytest_rageval.gates.candidates import beaten
from pytest_rageval.runs.folder import Run

METRICS = [Metric(f"s.all.{name}", value=name, headline=True) for name in ("binary", "graded")]


def candidate(rng: np.random.Generator, ease: np.ndarray) -> Run:
    """Questions differ in ease, which all candidates share."""
    binary, graded = rng.random(len(ease)) < ease, rng.beta(ease + 0.01, 1.01 - ease)
    records = [
        Record(f"s/{n}/a", "s", str(n), "", {}, "scored", None, 1, {"binary": b, "graded": g})
        for n, (b, g) in enumerate(zip(binary.astype(float), graded, strict=True))
    ]
    cells, units = [Cell({}, [r.case for r in records])], {r.unit: "" for r in records}
    info = SuiteInfo("s", "", "data", "", {}, METRICS, cells, units)
    return Run(Manifest("", "", "finished", {}, 0, {}, {}, [info]), records)


def called_different(candidates: int, units: int, handicap: float, runs: int) -> float:
    rng, called = np.random.default_rng(0), 0
    for _ in range(runs):
        ease = rng.beta(3, 1, units)
        scales = [1 - handicap, *[1] * (candidates - 1)]
        found = beaten({str(n): candidate(rng, ease * scale) for n, scale in enumerate(scales)})
        called += any(better for metric in found.values() for better in metric.values())
    return called / runs


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 500
    print("candidates  units  equal ones called different  one of half the score found")
    for candidates, units in ((2, 30), (3, 30), (5, 30), (2, 100), (3, 100)):
        false, found = (called_different(candidates, units, h, runs) for h in (0, 0.5))
        print(f"{candidates:10}  {units:5}  {false:27.3f}  {found:27.3f}", flush=True)
