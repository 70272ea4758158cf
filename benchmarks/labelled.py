"""What the measurements against people's labels share: the sets, the scoring and the intervals.

A hash of the question splits each set in two. Rules are fitted on the tuning half, and figures come
from the reporting half. Intervals are 95% bootstrap intervals over questions.
"""

import hashlib
import json
import random
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pytest_rageval.core.exchange import Asking
from pytest_rageval.models.roles import Roles
from pytest_rageval.running.dialogue import Batch, Dialogue
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorer import Scores, score_answer
from pytest_rageval.scoring.scorers import built_in_scorers

Row = dict[str, Any]
TUNING, REPORTING = 0, 1


def read(folder: Path, name: str, half: int, questions: int | None = None) -> list[Row]:
    """A half of the set, or a sample of its questions. A smaller sample starts a larger one."""
    lines = (folder / f"{name}.jsonl").read_text("utf-8").split("\n")
    groups: dict[str, list[Row]] = {}
    for row in (json.loads(line) for line in lines if line):
        groups.setdefault(unit_of(row), []).append(row)
    order = sorted(unit for unit in groups if hashlib.sha256(unit.encode()).digest()[0] % 2 == half)
    random.Random(0).shuffle(order)
    return [row for unit in order[:questions] for row in groups[unit]]


def unit_of(row: Row) -> str:
    """What was sampled: the question, or for a summary its article."""
    return row["passages"][0] if row["question"] == "Summarise the article." else row["question"]


def answer_of(row: Row) -> Answer:
    asked = Question("", row["question"], answers=tuple(row.get("references", ())))
    return Answer(asked, row["answer"], tuple(row["passages"]) if "passages" in row else None)


def finish(roles: Roles, askings: Iterable[Asking[Any]]) -> list[Any]:
    """What each generator returns, once the scoring models have answered it."""
    dialogues = [Dialogue(asking) for asking in askings]
    batch = Batch(roles.scoring, dialogues)
    for dialogue in dialogues:
        batch.finish(dialogue)
        if dialogue.error or dialogue.result is None:
            raise SystemExit(f"Scoring failed: {dialogue.error or dialogue.exchanges[-1][1]!r}")
    return [dialogue.result for dialogue in dialogues]


def verdicts(roles: Roles, name: str, rows: Sequence[Row]) -> np.ndarray:
    """The verdicts of the built-in scorer of that name. An answer that it cannot read fails."""
    scorers = [scorer for scorer in built_in_scorers(roles.settings) if scorer.name == name]
    scores: list[Scores] = finish(roles, (score_answer(answer_of(row), scorers) for row in rows))
    if unread := sum(name not in one.values for one in scores):
        print(f"  {unread} answers could not be read, and count as failed")
    return np.array([bool(one.values.get(name)) for one in scores])


def kappa(said: np.ndarray, truth: np.ndarray) -> float:
    chance = said.mean() * truth.mean() + (1 - said.mean()) * (1 - truth.mean())
    return float(((said == truth).mean() - chance) / (1 - chance))


def balanced_accuracy(said: np.ndarray, truth: np.ndarray) -> float:
    return float(said[truth].mean() + (~said[~truth]).mean()) / 2


def estimate(rows: Sequence[Row], figure: Callable[[np.ndarray], float]) -> str:
    """The figure with its interval. `figure` takes the indices of rows."""
    groups: dict[str, list[int]] = {}
    for at, row in enumerate(rows):
        groups.setdefault(unit_of(row), []).append(at)
    units = list(groups.values())
    draws = np.random.default_rng(0).integers(len(units), size=(2000, len(units)))
    resampled = [figure(np.array([at for unit in draw for at in units[unit]])) for draw in draws]
    low, high = np.percentile(resampled, [2.5, 97.5])
    return f"{figure(np.arange(len(rows))):.3f} [{low:.3f}, {high:.3f}]"


def show(
    rows: Sequence[Row],
    label: str,
    statistic: Callable[[np.ndarray, np.ndarray], float],
    scorers: dict[str, np.ndarray],
) -> None:
    """Each scorer's figure, and the last one's paired difference from the others."""
    truth, last = np.array([row[label] for row in rows]), list(scorers)[-1]
    questions = len(set(map(unit_of, rows)))
    print(f"  {statistic.__name__} on {len(rows):,} answers to {questions} questions")

    def of(name: str) -> Callable[[np.ndarray], float]:
        return lambda at: statistic(scorers[name][at], truth[at])

    def gain(name: str) -> Callable[[np.ndarray], float]:
        return lambda at: of(last)(at) - of(name)(at)

    for name in scorers:
        ahead = "" if name == last else f"   {last} minus this: {estimate(rows, gain(name))}"
        print(f"    {name:14}{estimate(rows, of(name))}{ahead}")
