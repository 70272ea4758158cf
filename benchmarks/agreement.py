"""How well the scorers agree with people's labels.

    python benchmarks/agreement.py FOLDER [--sets NAME ...] [--judge default]

FOLDER holds the labelled sets that docs/explanation/scoring.md names, as JSONL. Rows are {question,
references, answer, system, correct} or {question, passages, answer, faithful}.
"""

import argparse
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

SETS = {
    "financebench": ("correctness-financebench", None),
    "truthfulqa": ("correctness-truthfulqa", None),
    "nq": ("correctness-evouna-nq", 120),
    "tq": ("correctness-evouna-tq", 60),
    "ragtruth": ("faithfulness-ragtruth-qa", None),
}
"""Each set's file, and how many of its questions are scored, if not all."""


def scored(settings: Settings, name: str, rows: Sequence[Row]) -> dict[str, np.ndarray]:
    """The verdicts with default settings, and with the judge if one is named."""
    said = {"default": verdicts(replace(settings, judge=None), name, rows)}
    return said | ({"judge": verdicts(settings, name, rows)} if settings.judge else {})


def correctness(settings: Settings, rows: Sequence[Row]) -> None:
    rows = [row for row in rows if not row.get("refusal")]
    scorers = scored(settings, "correct", rows)
    show(rows, "correct", kappa, scorers)
    truth = np.array([row["correct"] for row in rows])
    for name, said in scorers.items():
        errors = said.astype(float) - truth
        error = estimate(rows, lambda at, errors=errors: errors[at].mean())
        print(f"  accuracy, {name}: {said.mean():.3f}; people: {truth.mean():.3f}; error {error}")


def faithfulness(settings: Settings, rows: Sequence[Row]) -> None:
    show(rows, "faithful", balanced_accuracy, scored(settings, "faithful", rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judge", metavar="SPEC", help="also measure with this judge")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--questions", type=int, help="of each set")
    parser.add_argument("--tuning", action="store_true", help="measure on the tuning half")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    settings = Settings(judge=args.judge, threads=args.threads)
    for file, questions in (SETS[name] for name in args.sets):
        print(file)
        half = TUNING if args.tuning else REPORTING
        rows = read(args.folder, file, half, args.questions or questions)
        (faithfulness if "passages" in rows[0] else correctness)(settings, rows)


if __name__ == "__main__":
    main()
