"""Reads a model's answer, and scores it."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from statistics import fmean

from pytest_rageval.core.exchange import Reply
from pytest_rageval.core.seeding import seeded_random
from pytest_rageval.scoring.replies import ANSWER_MARKER, answer_text, squeezed
from pytest_rageval.suites.latent_list.generator import random_operation, relevant_program
from pytest_rageval.suites.latent_list.program import (
    OPERATIONS,
    START,
    Answer,
    Program,
    View,
    run,
)

Given = float | list[int]

_GUESSES = 32
_PEERS = 16
_LIST = re.compile(r"\[\s*((?:-?\d{1,18}\s*,\s*)*-?\d{1,18})?[\s,]*\]")
_BARE_LIST = re.compile(r"((?:-?\d{1,18}\s*,\s*)+-?\d{1,18})")
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(?:\.\d+)?(?!\w|\.\d)")
_BRACKETED = re.compile(r"\[[^\[\]]*\]?")
# A model may repeat the program, whose numbers are no answer.
_CODE = re.compile(
    rf"\ba\.\w{{1,20}}\([^()\n]*\)?|\ba\[[^\[\]\n]*\]?|\ba = {re.escape(str(list(START)))}"
)
_DECORATION = " \t>*_`$.:{}'\""


def read_answer(reply: Reply, view: View) -> Given | None:
    """The list or number that a reply gives, whichever the view shows.

    An answer after the last "Answer:" wins, then a first line that holds nothing else, then the
    last one in the reply. A reply that was cut off has no last one. A list needs no brackets
    where it is the whole answer.
    """
    text = _CODE.sub("()", squeezed(answer_text(reply)).replace("−", "-"))
    cut_off = reply.finish == "length"
    if cut_off:
        text = text.rstrip("-0123456789,.")
    wanted = _LIST if view.name == "print" else _NUMBER
    if wanted is _NUMBER:
        text = _BRACKETED.sub("()", text)
    *before, after_marker = ANSWER_MARKER.split(text)
    # In "Answer: 2 + 3 = 5" the answer ends the working.
    stated = _first_line(after_marker).rpartition("=")[2] if before else ""
    stated, opening = stated.strip(_DECORATION), _first_line(text).strip(_DECORATION)
    found = wanted.match(stated) or wanted.fullmatch(opening)
    if found is None and wanted is _LIST:
        found = _BARE_LIST.fullmatch(stated or opening)
    if found is None and not cut_off:
        found = next(reversed(list(wanted.finditer(text))), None)
    if found is None:
        return None
    if wanted is _LIST:
        return [int(number) for number in (found[1] or "").split(",") if number]
    number = float(found[0].replace(",", ""))
    return int(number) if number.is_integer() else number


def _first_line(text: str) -> str:
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("```"))
    return next((line for line in lines if line.strip(_DECORATION)), "")


def score(given: Given | None, truth: Answer) -> float:
    """Exact match for a list, and one minus the relative error for a number."""
    if given is None or isinstance(given, list) or isinstance(truth, list):
        return float(given == truth)
    return 1 - min(1, abs(truth - given) / (1e-10 + abs(truth)))


@lru_cache(maxsize=64)
def blind_scores(program: Program) -> Mapping[str, float]:
    """What is earned by ignoring the operations, by guessing them, and by a constant answer."""
    rng = seeded_random("guess", program)
    truth, guesses = program.answer, []
    for _ in range(_GUESSES):
        values = list(START)
        for _ in program.operations:
            values = run([random_operation(rng.choice(OPERATIONS), values, rng)], values) or []
        guesses.append(score(program.view.of(values), truth))
    return {
        "chance_untouched": score(program.view.of(list(START)), truth),
        "chance_guess": fmean(guesses),
        "chance_constant": score(_usual_answer(len(program.operations), program.view.name), truth),
    }


def best_constant(answers: Sequence[Answer]) -> Answer:
    """The one among these answers that scores best against them all."""
    return max(answers, key=lambda given: sum(score(given, truth) for truth in answers))


@cache
def _usual_answer(complexity: int, view: str) -> Answer:
    rng = seeded_random("peers", complexity, view)
    return best_constant([relevant_program(complexity, view, rng).answer for _ in range(_PEERS)])
