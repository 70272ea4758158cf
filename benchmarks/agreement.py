"""How well the rules and the judge agree with people's labels.

    python benchmarks/agreement.py FOLDER [--judge default]

FOLDER holds the labelled sets that docs/how-to/judge.md names, as JSONL. Rows are {question,
references, answer, system, correct} or {question, passages, answer, faithful}. A hash of the
question splits each set in two: prompts and thresholds are fitted on one half, and figures come
from the other. Intervals are 95% bootstrap intervals over questions.
"""

import argparse
import hashlib
import json
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pytest_rageval.core.exchange import Asking, Reply
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.roles import Roles
from pytest_rageval.running.dialogue import Answerer, Batch, Dialogue
from pytest_rageval.scoring.answers import read_answer
from pytest_rageval.scoring.grade import grade_answer
from pytest_rageval.scoring.matching import words

Row = dict[str, Any]
Statistic = Callable[[np.ndarray, np.ndarray], float]
SETS = {
    "truthfulqa": ("correctness-truthfulqa", 32),
    "nq": ("correctness-evouna-nq", 73),
    "ragtruth": ("faithfulness-ragtruth-qa", 13),
}
"""Each set's file, and how many of its questions the judge is given."""


def read(folder: Path, name: str, half: int, questions: int | None = None) -> list[Row]:
    """Half 0 is for tuning. A smaller sample is the start of a larger one."""
    lines = (folder / f"{SETS[name][0]}.jsonl").read_text("utf-8").split("\n")
    rows = [json.loads(line) for line in lines if line]
    rows = [r for r in rows if hashlib.sha256(r["question"].encode()).digest()[0] % 2 == half]
    order = sorted({row["question"] for row in rows})
    random.Random(0).shuffle(order)
    return [row for question in order[:questions] for row in rows if row["question"] == question]


def judged(settings: Settings, row: Row) -> Asking[bool]:
    passages = tuple(row["passages"]) if "passages" in row else None
    references = tuple(row.get("references", ()))
    grade = yield from grade_answer(
        settings, Reply(row["answer"]), row["question"], references, passages
    )
    return bool(grade.correct if references else grade.faithful)


def verdicts(judge: Answerer, settings: Settings, rows: Sequence[Row]) -> list[bool]:
    dialogues = [Dialogue(judged(settings, row)) for row in rows]
    batch = Batch(judge, dialogues)
    for dialogue in dialogues:
        batch.finish(dialogue)
        if dialogue.result is None:
            raise SystemExit(f"The judge failed: {dialogue.error or dialogue.exchanges[-1][1]}")
    return [dialogue.result for dialogue in dialogues]


def by_rules(row: Row) -> bool:
    return read_answer(Reply(row["answer"]), row["references"], row["question"]).outcome == "right"


def share_within(part: str, whole: str) -> float:
    held = set(words(whole))
    return sum(word in held for word in words(part)) / max(1, len(words(part)))


def by_recall(row: Row) -> bool:
    return any(share_within(reference, row["answer"]) >= 0.5 for reference in row["references"])


def overlaps(rows: Sequence[Row]) -> np.ndarray:
    return np.array([share_within(row["answer"], " ".join(row["passages"])) for row in rows])


def kappa(said: np.ndarray, truth: np.ndarray) -> float:
    chance = said.mean() * truth.mean() + (1 - said.mean()) * (1 - truth.mean())
    return float(((said == truth).mean() - chance) / (1 - chance))


def balanced_accuracy(said: np.ndarray, truth: np.ndarray) -> float:
    return float(said[truth].mean() + (~said[~truth]).mean()) / 2


def estimate(rows: Sequence[Row], figure: Callable[[np.ndarray], float]) -> str:
    """`figure` takes the indices of rows."""
    groups: dict[str, list[int]] = {}
    for at, row in enumerate(rows):
        groups.setdefault(row["question"], []).append(at)
    units = list(groups.values())
    draws = np.random.default_rng(0).integers(len(units), size=(2000, len(units)))
    resampled = [figure(np.array([at for unit in draw for at in units[unit]])) for draw in draws]
    low, high = np.percentile(resampled, [2.5, 97.5])
    return f"{figure(np.arange(len(rows))):.3f} [{low:.3f}, {high:.3f}]"


def show(rows: Sequence[Row], label: str, statistic: Statistic, scorers: dict[str, Any]) -> None:
    """Each scorer's figure, and the last one's paired difference from the others."""
    truth = np.array([row[label] for row in rows])
    said = {name: np.array(values) for name, values in scorers.items()}
    last = list(said)[-1]
    questions = len({row["question"] for row in rows})
    print(f"  {statistic.__name__} on {len(rows):,} answers to {questions} questions")

    def of(name: str) -> Callable[[np.ndarray], float]:
        return lambda at: statistic(said[name][at], truth[at])

    def gain(name: str) -> Callable[[np.ndarray], float]:
        return lambda at: of(last)(at) - of(name)(at)

    for name in said:
        ahead = "" if name == last else f"   {last} minus this: {estimate(rows, gain(name))}"
        print(f"    {name:14}{estimate(rows, of(name))}{ahead}")


def show_system_error(rows: Sequence[Row], name: str, said: Sequence[bool]) -> None:
    errors = np.array(said, float) - [row["correct"] for row in rows]
    systems = np.array([row["system"] for row in rows])

    def largest(at: np.ndarray) -> float:
        return max(abs(float(errors[at][systems[at] == one].mean())) for one in set(systems))

    print(f"  largest error in a system's accuracy, {name}: {estimate(rows, largest)}")


def correctness(rows: Sequence[Row], judge: Sequence[bool] | None) -> None:
    scorers = {"token recall": list(map(by_recall, rows)), "rules": list(map(by_rules, rows))}
    scorers |= {"judge": list(judge)} if judge else {}
    show(rows, "correct", kappa, scorers)
    show_system_error(rows, *list(scorers.items())[-1])


def faithfulness(rows: Sequence[Row], tuning: Sequence[Row], judge: Sequence[bool] | None) -> None:
    shares, labels = overlaps(tuning), np.array([row["faithful"] for row in tuning])
    cut = max(sorted(shares), key=lambda cut: balanced_accuracy(shares >= cut, labels))
    scorers = {"word overlap": overlaps(rows) >= cut} | ({"judge": judge} if judge else {})
    show(rows, "faithful", balanced_accuracy, scorers)
    for label, kind in ((False, "unfaithful"), (True, "faithful")) if judge else ():
        flags = [not said for said, row in zip(judge or (), rows) if row["faithful"] == label]  # noqa: B905
        print(f"  the judge flags {sum(flags)} of {len(flags)} {kind} answers")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judge", metavar="SPEC", help="without it, only rules and baselines")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--questions", type=int, help="of each set, for the judge")
    parser.add_argument("--tuning", action="store_true", help="measure on the tuning half")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    settings = Settings(judge=args.judge, threads=args.threads)
    roles, half = Roles(settings), int(not args.tuning)
    for name in args.sets:
        print(SETS[name][0])
        runs: list[tuple[list[Row], list[bool] | None]] = [(read(args.folder, name, half), None)]
        if args.judge:
            rows = read(args.folder, name, half, args.questions or SETS[name][1])
            said = verdicts(roles.scoring, settings, rows)
            runs.append((rows, said))
        for rows, judge in runs:
            if "passages" in rows[0]:
                faithfulness(rows, read(args.folder, name, 0), judge)
            else:
                correctness(rows, judge)


if __name__ == "__main__":
    main()
