"""The odds that an answer is right, from the entailment model and the words it shares."""

from dataclasses import dataclass
from typing import NamedTuple

from pytest_rageval.core.exchange import Asking
from pytest_rageval.scoring.answers import is_long, is_polar, is_yes_or_no, polarity, said_yes
from pytest_rageval.scoring.entailment import CERTAIN, asking, entail, windows
from pytest_rageval.scoring.facts import aligned, changed_identifier, changed_number, ends_elsewhere
from pytest_rageval.scoring.matching import mentions
from pytest_rageval.scoring.phrases import language_of
from pytest_rageval.scoring.quantities import has_number, respell
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.references import gives, without_markup
from pytest_rageval.scoring.refusals import offered
from pytest_rageval.scoring.scorer import reading_of
from pytest_rageval.scoring.terms import terms


class Features(NamedTuple):
    """Of one answer against one reference."""

    base: float
    sentence: float
    """1 where the reference is a sentence."""
    shared: float
    """How many of the reference's terms the answer has, beyond the question's, as a share."""
    entailment: float
    contradiction: float


WEIGHTS = Features(0.91, -1.27, 3.05, 0.39, -0.07)
"""A logistic regression; `benchmarks/fit_rules.py` fits it."""
_CONTRADICTS = 3.0
"""Log-odds of 0.95. From there, no shared words make an answer right."""
_ONLY_MENTIONS = -4.6
"""Log-odds of 0.01. Below that entailment, the reply names a short reference in passing."""
_LEANS, _SURE = -1.4, 4.0
"""Log-odds of 0.2 and 0.98."""
_BY_RULE = 2.0
"""The odds of what a rule decides, one way or the other."""
_REFERENCES_TRIED = 2
_REPLY_ROOM, _REFERENCE_ROOM = 450, 200


@dataclass(frozen=True)
class Verdict:
    odds: float
    """Log-odds: the answer is right above 0."""
    reason: str = ""
    """Why it is wrong, if it is."""
    features: Features | None = None
    """What the odds came from, for fitting the weights."""


@dataclass(frozen=True)
class _Candidate:
    reference: str
    text: str
    """The reply, with its numbers spelled as the reference's."""
    shared: float
    least: float
    """The least entailment at which it can be right."""
    fault: str


def languages_of(answer: Answer) -> tuple[str, ...]:
    """The texts that tell whether a model can read the answer. A name does not."""
    return answer.question, *(one for one in answer.references[:1] if is_long([one]))


def correctness(answer: Answer) -> Asking[Verdict]:
    """The best verdict over the references that are nearest to the reply."""
    if is_yes_or_no(answer.references):
        return (yield from _yes_or_no(answer))
    candidates = sorted(_candidates(answer), key=lambda each: (bool(each.fault), -each.shared))
    if fault := candidates[0].fault:
        return Verdict(-CERTAIN, fault)
    tried = [each for each in candidates[:_REFERENCES_TRIED] if not each.fault]
    question = asking(answer.question)
    pairs = {
        each: [
            [(f"{question} {window}", part) for window in windows(each.text, _REPLY_ROOM)]
            for part in _hypotheses(each.reference, question)
        ]
        for each in tried
    }
    asked = [pair for parts in pairs.values() for part in parts for pair in part]
    odds = dict(zip(asked, (yield from entail(asked, *languages_of(answer))), strict=True))
    verdicts = []
    for each, parts in pairs.items():
        # Each part of the reference may be anywhere in the reply, and so may a denial.
        entailment = sum(max(odds[pair].entailment for pair in part) for part in parts) / len(parts)
        denial = max(odds[pair].contradiction for part in parts for pair in part)
        found = Features(1, is_long([each.reference]), each.shared, entailment, denial)
        verdicts.append(_verdict(found, each.least))
    return max(verdicts, key=lambda verdict: verdict.odds)


def right_by_rules(answer: Answer) -> bool:
    """For a short reference, where no model can read the reply."""
    if is_yes_or_no(answer.references):
        return reading_of(answer).outcome == "right"
    return any(
        not each.fault and gives(offered(each.text), [each.reference], answer.question)
        for each in _candidates(answer)
    )


def _verdict(found: Features, least: float) -> Verdict:
    odds = sum(weight * value for weight, value in zip(WEIGHTS, found, strict=True))
    if found.contradiction > _CONTRADICTS:
        return Verdict(min(odds, -_BY_RULE), "It contradicts the reference.", found)
    if found.entailment < least:
        odds = min(odds, -_BY_RULE)
    return Verdict(odds, "" if odds > 0 else "It does not say what the reference says.", found)


def _candidates(answer: Answer) -> list[_Candidate]:
    reading = reading_of(answer)
    language = language_of(f"{answer.question} {reading.said}")
    return [
        _candidate(reading.said, reference, answer.question, language)
        for reference in dict.fromkeys(reading.references)
    ]


def _candidate(said: str, reference: str, question: str, language: str) -> _Candidate:
    # A link's target may be the answer.
    said = said if "](" in said and reference in said else without_markup(said)
    text, short = aligned(said, [reference], language, question), not is_long([reference])
    whole, given = terms(reference, language), terms(offered(text), language)
    wanted = whole - terms(question, language) or whole
    shared, fault = len(wanted & given) / (len(wanted) or 1), ""
    # A list with one item changed shares most of its words.
    least = (_LEANS if " and " in reference else _ONLY_MENTIONS) if short else -CERTAIN
    if short and gives(offered(text), [reference], question):
        shared, least = 1, -CERTAIN if given <= whole else _ONLY_MENTIONS
        if has_number(reference, language) and not mentions(text, [reference]):
            text, reference = (respell(one, language, question) for one in (text, reference))
    elif changed_number(text, reference, language, question, short):
        fault = "It gives another number or unit than the reference."
    if is_polar(question) and None not in (sides := {said_yes(reference), said_yes(text)}):
        shared, least = 1, -CERTAIN
        fault = "It gives the opposite of the reference." if len(sides) > 1 else fault
    if changed_identifier(text, reference, question, short):
        fault = "It does not give the reference's identifier."
    if short and ends_elsewhere(text, reference, language, question):
        fault = "Its sum ends on another number."
    return _Candidate(reference, text, shared, least, fault)


def _hypotheses(reference: str, question: str) -> list[str]:
    """A few words say nothing without their question."""
    parts = windows(without_markup(reference), _REFERENCE_ROOM)
    return parts if is_long([reference]) else [f"{question} It is {p.rstrip('.')}." for p in parts]


def _yes_or_no(answer: Answer) -> Asking[Verdict]:
    """The model tells the side of a reply that says neither. It overrules one only if sure."""
    text, question = reading_of(answer).said, asking(answer.question)
    parts = [f"{question} {part}" for part in windows(text, _REPLY_ROOM)]
    pairs = ((part, f"{question} {word}") for word in ("Yes.", "No.") for part in parts)
    found = [odds.entailment for odds in (yield from entail(pairs, answer.question))]
    yes, no, side = max(found[: len(parts)]), max(found[len(parts) :]), said_yes(text)
    if max(yes, no) > (_LEANS if side is None else _SURE):
        side = yes > no
    if side == polarity(answer.references[0]):
        return Verdict(_BY_RULE)
    return Verdict(-_BY_RULE, f"It does not say {answer.references[0]}.")
