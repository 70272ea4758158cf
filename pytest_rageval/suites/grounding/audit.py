"""Can the verdict be had without reading? Shortcuts and partial readers, with no model."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from statistics import fmean

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.scoring.matching import words
from pytest_rageval.scoring.phrases import language_of, phrases
from pytest_rageval.scoring.sentences import split_prose
from pytest_rageval.scoring.terms import terms
from pytest_rageval.suites.audit import Audit, Glimpse, Oracle, by_oracle, views
from pytest_rageval.suites.base import Dataset, Suite, Unit
from pytest_rageval.suites.grounding.items import GRADES, SUPPORTED, Context, GroundingItem


def _share(wanted: Collection[object], present: Collection[object]) -> float:
    return len(set(wanted) & set(present)) / len(set(wanted)) if wanted else 0.0


def _overlap(claim: str, text: str) -> float:
    language = language_of(claim)
    return _share(terms(claim, language), terms(text, language))


def _negations(text: str) -> int:
    return len(phrases("negates").findall(text))


def _closest_sentence(claim: str, passages: Sequence[str]) -> str:
    sentences = [sentence for passage in passages for sentence in split_prose(passage)]
    return max(sentences, key=lambda sentence: _overlap(claim, sentence))


SIGNS: dict[str, Callable[[str, Sequence[str]], float]] = {
    "word_overlap": lambda claim, passages: _overlap(claim, " ".join(passages)),
    "passage_overlap": lambda claim, passages: max(_overlap(claim, text) for text in passages),
    "sentence_overlap": lambda claim, passages: _overlap(claim, _closest_sentence(claim, passages)),
    "phrase_overlap": lambda claim, passages: max(
        _share(list(pairwise(words(claim))), list(pairwise(words(text)))) for text in passages
    ),
    "claim_negation": lambda claim, _: _negations(claim),
    "negation_mismatch": lambda claim, passages: (
        (_negations(claim) + _negations(_closest_sentence(claim, passages))) % 2
    ),
    "claim_length": lambda claim, _: len(claim),
    "context_length": lambda _, passages: sum(map(len, passages)),
    "position": lambda claim, passages: max(
        range(len(passages)), key=lambda index: _overlap(claim, passages[index])
    ),
}
"""Numbers that can be had from a claim and its context without understanding either."""

_SHORT_EVIDENCE = "The evidence is one passage of a few, so a reader that happens on it knows all."


@dataclass(frozen=True)
class Example:
    """A context, and which of a task's two answers is right for it."""

    unit: int
    item: GroundingItem
    context: Context
    positive: bool


def audit(suite: Suite, data: Dataset | None, units: int) -> Audit:
    sample = list(islice(suite.units(data), units))
    scores: dict[Oracle, list[float]] = {}
    for grade in (None, *GRADES):
        of_grade = [unit for unit in sample if unit.cases[0].tags.get("grade") == grade]
        for oracle, values in _scores(of_grade, suite.settings.seed).items():
            scores[replace(oracle, task=f"{grade}.{oracle.task}") if grade else oracle] = values
    if not scores:
        raise RagevalError("The audit needs at least two items of each kind. Give it more data.")
    inherent = {(each.task, each.reader): _SHORT_EVIDENCE for each in scores if each.fraction}
    notes = [
        "Each task is a choice of two, sampled to be equally common: `label` is supported or "
        "refuted on gold; the others ask which condition a context is from.",
        "A shortcut is one number and a threshold, fitted on half of the units and scored on the "
        "other half, both ways round.",
    ]
    if any(oracle.task.startswith("plain.") for oracle in scores):
        notes.append("The plain grade is meant to be easy: its items use their evidence's words.")
    return Audit(scores, {oracle.task: 0.5 for oracle in scores}, inherent, notes)


def _scores(sample: Sequence[Unit], seed: int) -> dict[Oracle, list[float]]:
    examples: dict[str, list[Example]] = {
        "label": [],
        "gold_or_distractor": [],
        "gold_or_unsettled": [],
    }
    readings = []
    for number, unit in enumerate(sample):
        item: GroundingItem = unit.cases[0].item[0]
        found: dict[str, Context] = {str(c.tags["condition"]): c.item[1] for c in unit.cases}
        for condition in ("distractor", "unsettled"):
            examples[f"gold_or_{condition}"] += [
                Example(number, item, found[name], name == "gold")
                for name in ("gold", condition)
                if name in found
            ]
        if "gold" in found and item.label:
            examples["label"].append(Example(number, item, found["gold"], item.label == SUPPORTED))
            readings.append(
                {
                    Oracle("label", view.reader, view.fraction): _reading(view, found["gold"])
                    for view in views(seed, unit.id)
                }
            )
    scores = {
        Oracle(task, name): values
        for task, of_task in examples.items()
        for name, values in shortcut_scores(of_task).items()
    }
    return scores | by_oracle(readings) if Oracle("label", "constant") in scores else scores


def _reading(view: Glimpse, context: Context) -> float:
    """Right when the middle of every evidence passage is visible, and otherwise a coin."""
    ends = [0, *accumulate(map(len, context.passages))]
    middles = [(ends[number - 1] + ends[number]) / 2 / ends[-1] for number in context.evidence]
    return 1.0 if all(map(view.sees, middles)) else 0.5


def shortcut_scores(examples: Sequence[Example]) -> dict[str, list[float]]:
    """Each shortcut's held-out score per unit. Empty when a class has under two examples."""
    examples = _balanced(examples)
    if len(examples) < 4:
        return {}
    signs = {"constant": lambda claim, passages: 0.0, **SIGNS}
    scores = {}
    for name, sign in signs.items():
        values = [sign(example.item.text, example.context.passages) for example in examples]
        by_unit: dict[int, list[float]] = {}
        for example, right in _held_out(examples, values):
            by_unit.setdefault(example.unit, []).append(right)
        scores[name] = [fmean(rights) for rights in by_unit.values()]
    return scores


def _balanced(examples: Sequence[Example]) -> list[Example]:
    """As many of each class, in pairs, so that chance is one half whatever the data's mix."""
    positives = [example for example in examples if example.positive]
    negatives = [example for example in examples if not example.positive]
    return [example for pair in zip(positives, negatives, strict=False) for example in pair]


def _held_out(
    examples: Sequence[Example], values: Sequence[float]
) -> Iterator[tuple[Example, float]]:
    middle = len(examples) // 4 * 2
    halves = range(middle), range(middle, len(examples))
    for fitted, scored in (halves, halves[::-1]):
        threshold, above = _best_split([(values[i], examples[i].positive) for i in fitted])
        for i in scored:
            yield examples[i], float(((values[i] > threshold) == above) == examples[i].positive)


def _best_split(points: Sequence[tuple[float, bool]]) -> tuple[float, bool]:
    """The threshold that separates best, and whether the positives lie above it."""
    surplus: Counter[float] = Counter()
    for value, positive in points:
        surplus[value] += 1 if positive else -1
    ordered = sorted(surplus)
    below = list(accumulate(surplus[value] for value in ordered))
    best = max(range(len(ordered)), key=lambda index: abs(below[index]))
    return fmean(ordered[best : best + 2]), below[best] < 0
