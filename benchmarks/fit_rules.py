"""Fits the weights of the default rules for correctness and support, on the tuning half.

    python benchmarks/fit_rules.py FOLDER correctness|support

FOLDER holds the labelled sets of agreement.py. People mostly marked additions, so faults that only
reading can find are planted too: a denial, a number or name from the wrong sentence, and another
answer's sentence.
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from labelled import TUNING, Row, answer_of, finish, read
from scipy.optimize import minimize

from pytest_rageval.core.settings import Settings
from pytest_rageval.models.roles import Roles
from pytest_rageval.scoring import correctness, support
from pytest_rageval.scoring.answers import is_yes_or_no
from pytest_rageval.scoring.entailment import UnreadableError
from pytest_rageval.scoring.matching import mentions
from pytest_rageval.scoring.refusals import abstains
from pytest_rageval.scoring.statements import Sources, statements

STARTER = Path(__file__).parents[1] / "fixtures" / "grounding" / "graded.jsonl"
FLAGGED = 0.13
"""Of the faithful answers to RAGTruth's questions. It sets the support rule's first weight."""
PLANTED = 240
_VERB = re.compile(r"\b(?:is|are|was|were|can|will|should)\b(?! not)")
_KINDS = (r"(?<![\w.,])\d[\d,.]*\d(?!\w)", r"(?<=[a-z] )[A-Z][a-z]{3,}\b")

Examples = list[tuple[tuple[float, ...], bool]]


def fit(examples: Examples) -> np.ndarray:
    """A logistic regression, with a small penalty on all weights but the first."""
    x = np.array([features for features, _ in examples], float)
    sign = np.array([2 * label - 1 for _, label in examples])

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, -sign * (x @ weights)).sum() + (weights[1:] ** 2).sum() / 2

    return minimize(loss, np.zeros(x.shape[1])).x


def readable(asking):
    try:
        return [(yield from asking)]
    except UnreadableError:
        return []


def fit_correctness(roles: Roles, folder: Path) -> np.ndarray:
    examples = []
    for name, questions in (("evouna-nq", 250), ("evouna-tq", 80), ("truthfulqa", None)):
        rows = read(folder, f"correctness-{name}", TUNING, questions)
        rows = [r for r in rows if not (abstains(r["answer"]) or is_yes_or_no(r["references"]))]
        verdicts = finish(roles, (readable(correctness.correctness(answer_of(r))) for r in rows))
        examples += [
            (verdict.features, row["correct"])
            for row, found in zip(rows, verdicts, strict=True)
            for verdict in found
            if verdict.features
        ]
    return fit(examples)


def sentence_features(row: Row):
    """Each statement of the row's answer, with its features."""
    answer = answer_of(row)
    sources = Sources.of(answer)
    said = statements(answer, sources, abstains(answer.text, answer.question))
    found = yield from readable(support.features(answer, said, sources))
    return list(zip(said, found[0], strict=True)) if found else []


def is_marked(sentence: str, row: Row) -> bool:
    start = row["answer"].find(sentence)
    places = ((row["answer"].find(span), len(span)) for span in row["unsupported"])
    return any(at >= 0 and at < start + len(sentence) and start < at + size for at, size in places)


def planted(row: Row, sentence: str, elsewhere: str, rng: random.Random) -> Iterator[Row]:
    """The sentence denied, with another number, with another name, and another answer's."""
    changed = [_VERB.sub(r"\g<0> not", sentence, count=1)]
    for kind in _KINDS:
        others = sorted(set(re.findall(kind, " ".join(row["passages"]))))
        if others := [other for other in others if other not in sentence]:
            changed.append(re.sub(kind, rng.choice(others), sentence, count=1))
    changed += [elsewhere] if rng.random() < 0.3 else []
    for text in (text for text in changed if text != sentence):
        yield {**row, "answer": text, "faithful": False, "unsupported": [text]}


def short_answers() -> Iterator[Row]:
    """The starter set's questions, with the right value and with another from the passages."""
    items = [json.loads(line) for line in STARTER.read_text("utf-8").splitlines()]
    values = sorted({item["answers"][0] for item in items if "question" in item})
    for item in (item for item in items if "question" in item and item["half"] != "held_out"):
        passages, right = item["evidence"] + item["distractors"], item["answers"][0]
        held = (value for value in values if mentions(" ".join(passages), [value]))
        others = [value for value in held if not mentions(" ".join(item["answers"]), [value])]
        for text in (right, *others[-1:]):
            row = {"question": item["question"], "passages": passages}
            yield {**row, "answer": text, "faithful": text == right}


def support_sets(roles: Roles, folder: Path) -> dict[str, list[tuple[Row, list]]]:
    def with_features(rows: list[Row]) -> list[tuple[Row, list]]:
        return list(zip(rows, finish(roles, map(sentence_features, rows)), strict=True))

    sets = {
        name: with_features(read(folder, f"faithfulness-{name}", TUNING, questions))
        for name, questions in (
            ("ragtruth-qa", None),
            ("ragtruth-summary", None),
            ("begin-wow", 400),
        )
    }
    rng = random.Random(0)
    sound = [
        (row, statement.sentence, features)
        for row, found in sets["ragtruth-qa"] + sets["ragtruth-summary"]
        for statement, features in found
        if row["faithful"] and features.new_share < 0.2 and statement.sentence.endswith(".")
    ]
    faults = [
        (fault, features.part)
        for (row, sentence, features), (other, elsewhere, _) in zip(
            sound, rng.sample(sound, len(sound)), strict=True
        )
        if other["passages"] != row["passages"]
        for fault in planted(row, sentence, elsewhere, rng)
    ]
    faults = rng.sample(faults, PLANTED)
    # Each counts as a sentence of the answer that it came from.
    sets["planted"] = [
        (row, [(statement, features._replace(part=part)) for statement, features in found])
        for (row, found), (_, part) in zip(
            with_features([f for f, _ in faults]), faults, strict=True
        )
    ]
    sets["short"] = with_features(list(short_answers()))
    return sets


def labelled_sentences(rows: list[tuple[Row, list]]) -> Examples:
    """Without marks, only a faithful answer or one of a single sentence says which is sound."""
    return [
        (features, not is_marked(s.sentence, row) if "unsupported" in row else row["faithful"])
        for row, found in rows
        for s, features in found
        if s.kind != "side" and ("unsupported" in row or row["faithful"] or len(found) == 1)
    ]


def fit_support(roles: Roles, folder: Path) -> np.ndarray:
    sets = support_sets(roles, folder)
    weights = fit([example for rows in sets.values() for example in labelled_sentences(rows)])
    faithful = [found for row, found in sets["ragtruth-qa"] if row["faithful"]]

    def flagged(found: list) -> bool:
        return bool(support.at_fault([support.odds_of(*each, weights) for each in found]))

    while np.mean(list(map(flagged, faithful))) > FLAGGED:
        weights[0] += 0.01
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rule", choices=("correctness", "support"))
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    fit_rule = fit_correctness if args.rule == "correctness" else fit_support
    weights = fit_rule(Roles(Settings(threads=args.threads)), args.folder)
    print(f"WEIGHTS = Features({', '.join(f'{weight:.2f}' for weight in weights)})")


if __name__ == "__main__":
    main()
