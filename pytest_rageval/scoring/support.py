"""The odds that passages support each statement of an answer, from the model and the words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pytest_rageval.core.exchange import Asking
from pytest_rageval.scoring.entailment import CERTAIN, entail
from pytest_rageval.scoring.facts import aligned, identifiers
from pytest_rageval.scoring.phrases import phrases
from pytest_rageval.scoring.quantities import amounts
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.statements import Sources, Statement
from pytest_rageval.scoring.terms import numbers_in, terms


class Features(NamedTuple):
    """Of one statement. Its terms are new if neither the passages nor the question has them."""

    base: float
    new: float
    """The logarithm of one more than their count."""
    new_share: float
    new_numbers: float
    """With identifiers, and at most 2."""
    entailment: float
    contradiction: float
    """Where it is likelier than not, and else 0."""
    part: float
    """Its part of the answer, as 1 over the count of sentences. Long ones have more filler."""


WEIGHTS = Features(3.84, -0.55, -0.52, -0.75, 0.30, -0.58, -2.44)
"""A logistic regression; `benchmarks/fit_rules.py` fits it."""
_LIKELY, _SURE = 2.0, 4.0
"""Log-odds of 0.88 and 0.98."""
_PLAIN_FAULT = -2.0
"""The odds of a statement that a rule finds fault with."""
_INVENTED_SHARE, _INVENTED_TERMS = 0.75, 3


def languages_of(answer: Answer) -> tuple[str, str]:
    """The texts that tell whether a model can read the answer."""
    return answer.question, " ".join(sorted(answer.passages or ()))


def features(answer: Answer, said: Sequence[Statement], sources: Sources) -> Asking[list[Features]]:
    """The model first sees the nearest sentence alone, as like sentences beside it mislead it."""
    language, about = sources.language, languages_of(answer)

    def spelled(premise: str, each: Statement) -> str:
        return aligned(" ".join(premise.split()), [each.text], language, answer.question)

    # A short answer stands in many a sentence that is about something else.
    whole = (each for each in said if each.kind != "short")
    first = {s: spelled(sources.sentences[sources.covering(s)[0]], s) for s in whole}
    read = yield from entail(((premise, s.text) for s, premise in first.items()), *about)
    odds = dict(zip(first, read, strict=True))
    doubtful = (s for s in said if s not in odds or odds[s].entailment <= _LIKELY)
    wider = {s: spelled(sources.premise(s), s) for s in doubtful}
    read = yield from entail(((premise, s.text) for s, premise in wider.items()), *about)
    odds |= {s: max(new, odds.get(s, new)) for s, new in zip(wider, read, strict=True)}
    known, names = sources.asked.union(*sources.terms), identifiers(" ".join(about))
    found = []
    for each in said:
        new = each.terms - known - terms((first | wider)[each], language)
        found.append(
            Features(
                base=1,
                new=math.log1p(len(new)),
                new_share=len(new) / (len(each.terms) or 1),
                new_numbers=min(len(numbers_in(new)) + len(identifiers(each.text) - names), 2),
                entailment=odds[each].entailment,
                contradiction=max(odds[each].contradiction, 0),
                part=1 / len(said),
            )
        )
    return found


def support(answer: Answer, said: Sequence[Statement], sources: Sources) -> Asking[list[float]]:
    """Each statement's log-odds of being supported."""
    found = yield from features(answer, said, sources)
    return [
        _PLAIN_FAULT if misquotes(answer, each, sources) else odds_of(each, its, WEIGHTS)
        for each, its in zip(said, found, strict=True)
    ]


def odds_of(statement: Statement, found: Features, weights: Sequence[float]) -> float:
    """People let much pass in a long answer, so a plain fault counts whatever the weights say."""
    if statement.kind == "side":  # The sentences beside it give its grounds.
        return _PLAIN_FAULT if found.contradiction > _LIKELY else CERTAIN
    odds = sum(weight * value for weight, value in zip(weights, found, strict=True))
    mostly_new = found.new_share >= _INVENTED_SHARE and found.new >= math.log1p(_INVENTED_TERMS)
    if ((found.new_numbers or mostly_new) and found.entailment < 0) or found.contradiction > _SURE:
        return min(odds, _PLAIN_FAULT)
    return odds


def at_fault(odds: Sequence[float]) -> list[int]:
    """The indices of the weakest statements, without which all are likelier supported than not."""
    order, risk = sorted(range(len(odds)), key=odds.__getitem__), 0.0
    while order and (risk := risk + math.log1p(math.exp(-odds[order[-1]]))) < math.log(2):
        order.pop()
    return sorted(order)


def misquotes(answer: Answer, statement: Statement, sources: Sources) -> bool:
    """Faults that the model overlooks, because all the words are there."""
    return _drops_condition(answer, statement, sources) or _borrows_number(statement, sources)


def _drops_condition(answer: Answer, statement: Statement, sources: Sources) -> bool:
    """Whether it is what a passage grants "only if", and nothing says a word of the condition."""
    granted, *rest = phrases("only_if").split(sources.sentences[sources.nearest(statement)[0]], 1)
    if not rest or phrases("only_if").search(answer.text):
        return False
    said = terms(f"{answer.question} {answer.text}", sources.language)
    granted_terms, condition = (terms(part, sources.language) for part in (granted, *rest))
    return statement.terms <= granted_terms and not said & (condition - granted_terms)


def _borrows_number(statement: Statement, sources: Sources) -> bool:
    """Whether its one amount stands only in sentences about something else."""
    found = amounts(statement.text, sources.language)
    if statement.kind != "sentence" or len(found) != 1 or not found[0][1]:
        return False
    topic = statement.terms - terms(" ".join(found[0]), sources.language)
    holding = [held for held in sources.terms if found[0][0] in held]
    on_topic = any(2 * len(held & topic) >= len(topic) > 1 for held in sources.terms)
    return bool(holding) and on_topic and not any(held & topic for held in holding)
