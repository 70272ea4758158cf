"""The plugin's own cost: cases on an instant model against bare parametrized pytest.

python benchmarks/overhead.py [CASES ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

BARE = """
import pytest

@pytest.mark.parametrize("number", range({cases}))
def test_bare(number):
    pass
"""
EVAL = """
import pytest

@pytest.mark.rageval("grounding")
def test_grounding(case, rageval):
    rageval.run(case)
"""
CASES_PER_CLAIM = 4
ROUNDS = 3


def write_claims(path: Path, claims: int) -> None:
    rows = ["claim,label,evidence,distractors,unsettled"]
    for n in range(claims):
        others = [f"Shed {n} has {part} at the back." for part in ("a tap", "a backend", "a vent")]
        rows.append(
            f'Shed {n} is green.,SUPPORTED,Shed {n} was painted green.,"{others}",Shed {n} is old.'
        )
    path.write_text("\n".join(rows))


def measure(folder: Path, *arguments: str) -> tuple[float, float]:
    """Seconds and peak MiB of the whole process."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    per_mib = 2**20 if sys.platform == "darwin" else 2**10
    return time.perf_counter() - began, usage.ru_maxrss / per_mib


def one_round(cases: int) -> tuple[float, float, float, float]:
    """Seconds and peak MiB of bare pytest, then of the eval."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test_bare.py").write_text(BARE.format(cases=cases))
        (folder / "test_eval.py").write_text(EVAL)
        (folder / "instant.py").write_text("def reply(messages): return 'NOT_ENOUGH'")
        write_claims(folder / "claims.csv", cases // CASES_PER_CLAIM)
        bare = measure(folder, "test_bare.py")
        ours = measure(
            folder,
            "test_eval.py",
            "--rageval-model=python:instant:reply",
            "--rageval-data=grounding=claims.csv",
            "--rageval-limit=all",
            "--rageval-out=run",
        )
        with (folder / "run" / "records.jsonl").open() as records:
            if (recorded := sum(1 for _ in records)) != cases:
                sys.exit(f"{recorded} records for {cases} cases: give a multiple of 4")
    return *bare, *ours


def main() -> None:
    print("  cases   bare s  rageval s  ratio  ms a case  bare MiB  rageval MiB  ratio by round")
    for cases in map(int, sys.argv[1:] or (5_000, 50_000)):
        # The two take turns, since a shared machine's pace drifts.
        rounds = [one_round(cases) for _ in range(ROUNDS)]
        bare, bare_memory, ours, our_memory = map(median, zip(*rounds, strict=True))
        ratios = ", ".join(f"{ours_s / bare_s:.2f}" for bare_s, _, ours_s, _ in rounds)
        print(
            f"{cases:7,}  {bare:7.1f}  {ours:9.1f}  {ours / bare:5.2f}  {1000 * ours / cases:9.2f}"
            f"  {bare_memory:8.0f}  {our_memory:11.0f}  {ratios}"
        )


if __name__ == "__main__":
    main()
