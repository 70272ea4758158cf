"""How well the scorers agree with people's labels, and what they cost.

    python benchmarks/agreement.py FOLDER [--sets NAME ...] [--judge default] [--no-cache]

FOLDER holds the labelled sets that docs/explanation/scoring.md names, as JSONL. Rows are {question,
references, answer, system, correct} or {question, passages, answer, faithful}.
"""

import argparse
import resource
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from labelled import (
    REPORTING,
    TUNING,
    Row,
    balanced_accuracy,
    estimate,
    kappa,
    read,
    show,
    verdicts,
)

from pytest_rageval.core.settings import Settings
from pytest_rageval.models.roles import Roles

SETS = {
    "financebench": ("correctness-financebench", None),
    "truthfulqa": ("correctness-truthfulqa", None),
    "nq": ("correctness-evouna-nq", None),
    "tq": ("correctness-evouna-tq", 150),
    "ragtruth-qa": ("faithfulness-ragtruth-qa", None),
    "ragtruth-summary": ("faithfulness-ragtruth-summary", None),
    "begin": ("faithfulness-begin-wow", 300),
}
"""Each set's file, and how many of its questions are scored, if not all."""


def scored(scorers: dict[str, Roles], name: str, rows: Sequence[Row]) -> dict[str, np.ndarray]:
    said = {}
    for scorer, roles in scorers.items():
        start = time.monotonic()
        said[scorer] = verdicts(roles, name, rows)
        seconds, usage = time.monotonic() - start, resource.getrusage(resource.RUSAGE_SELF)
        print(f"  {scorer}: {seconds:.1f} s; peak memory so far {usage.ru_maxrss / 2**20:.2f} GiB")
    return said


def correctness(scorers: dict[str, Roles], rows: Sequence[Row]) -> None:
    rows = [row for row in rows if not row.get("refusal")]
    found = scored(scorers, "correct", rows)
    show(rows, "correct", kappa, found)
    truth = np.array([row["correct"] for row in rows])
    for name, said in found.items():
        errors = said.astype(float) - truth
        error = estimate(rows, lambda at, errors=errors: errors[at].mean())
        print(f"  accuracy, {name}: {said.mean():.3f}; people: {truth.mean():.3f}; error {error}")


def faithfulness(scorers: dict[str, Roles], rows: Sequence[Row]) -> None:
    found = scored(scorers, "faithful", rows)
    show(rows, "faithful", balanced_accuracy, found)
    truth = np.array([row["faithful"] for row in rows])
    for name, said in found.items():
        flagged = estimate(rows, lambda at, said=said: 1 - said[at][truth[at]].mean())
        print(f"  faithful answers flagged, {name}: {flagged}")
        print(f"  faithfulness, {name}: {said.mean():.3f}; people: {truth.mean():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judge", metavar="SPEC", help="also measure with this judge")
    parser.add_argument("--entailment", default=Settings.entailment, metavar="MODEL")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--questions", type=int, help="of each set")
    parser.add_argument("--tuning", action="store_true", help="measure on the tuning half")
    parser.add_argument("--no-cache", action="store_true", help="so that the times mean something")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    settings = Settings(entailment=args.entailment, threads=args.threads, no_cache=args.no_cache)
    scorers = {"default": Roles(settings)}
    if args.judge:
        scorers["judge"] = Roles(replace(settings, judge=args.judge))
    for file, questions in (SETS[name] for name in args.sets):
        print(file)
        half = TUNING if args.tuning else REPORTING
        rows = read(args.folder, file, half, args.questions or questions)
        (faithfulness if "passages" in rows[0] else correctness)(scorers, rows)


if __name__ == "__main__":
    main()
