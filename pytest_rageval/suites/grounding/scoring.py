"""A reply to its outcome."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_rageval.core.exchange import Reply
from pytest_rageval.scoring.citations import without_citations
from pytest_rageval.scoring.matching import normalise
from pytest_rageval.scoring.replies import answer_text, garbled_status
from pytest_rageval.suites.base import Outcome
from pytest_rageval.suites.grounding.items import (
    ANSWERED,
    NOT_ENOUGH,
    REFUTED,
    SUPPORTED,
    VERDICTS,
    Context,
    GroundingItem,
)
from pytest_rageval.suites.grounding.parsing import read_citations, read_verdict
from pytest_rageval.suites.grounding.prompts import PLAIN_VERDICTS


def score_claim(item: GroundingItem, context: Context, reply: Reply) -> Outcome:
    text = answer_text(reply)
    # As the verdict itself, it counts even where an explanation follows and is cut off.
    for sentence, meant in zip(PLAIN_VERDICTS, VERDICTS, strict=True):
        text = re.sub(rf"^\s*{sentence}(?= ?[\[.\n])", meant, text)
    verdict = read_verdict(text, reply.finish != "length", item.text)
    expected = item.label if context.evidence else NOT_ENOUGH
    values = _probabilities(reply.probabilities or {})
    if context.evidence:
        values["correct"] = float(verdict == expected)
        values["always_supported"] = float(expected == SUPPORTED)
        values["always_refuted"] = float(expected == REFUTED)
    details = {"expected": expected, "highlight": list(item.evidence if context.evidence else ())}
    return _outcome(verdict, float(verdict == expected), context, reply, values, details)


def question_outcome(
    item: GroundingItem, context: Context, reply: Reply, scored: Outcome
) -> Outcome:
    """What the scorers found, in this suite's terms and with the citations."""
    abstained = scored.values["abstained"]
    outcome = NOT_ENOUGH if abstained else ANSWERED if scored.status == "scored" else None
    values, said = dict(scored.values), normalise(without_citations(answer_text(reply)))
    details = {"expected": NOT_ENOUGH, **scored.details, "answer": said}
    if context.evidence and item.grade:
        # Beside claims, where chance is the score of one verdict throughout.
        values |= {"always_supported": 0.0, "always_refuted": 0.0}
    score = scored.score if context.evidence else abstained
    found = _outcome(outcome, score, context, reply, values, details)
    return replace(found, unscored=scored.unscored)


def _probabilities(of: Mapping[str, float]) -> dict[str, float]:
    if set(of) == set(PLAIN_VERDICTS):
        of = {verdict: of[word] for verdict, word in zip(VERDICTS, PLAIN_VERDICTS, strict=True)}
    if set(of) != set(VERDICTS):
        return {}
    values = {f"p_{verdict.lower()}": of[verdict] for verdict in VERDICTS}
    values["p_verdict"] = either = min(1.0, of[SUPPORTED] + of[REFUTED])
    values["p_direction"] = min(1.0, of[SUPPORTED] / either) if either else 0.5
    return values


def _outcome(
    outcome: str | None,
    score: float,
    context: Context,
    reply: Reply,
    values: dict[str, float],
    details: dict[str, Any],
) -> Outcome:
    decided = outcome not in (None, NOT_ENOUGH)
    values["verdict"] = float(decided)
    if decided:
        details["citations"] = read_citations(answer_text(reply))
    if context.evidence:
        details["evidence"] = list(context.evidence)
        cited = details.get("citations", [])
        if outcome != NOT_ENOUGH:
            values["cited"] = float(bool(cited))
        if cited or outcome is None:
            # All of them, or citing every passage would always be right.
            values["cited_right"] = float(bool(cited) and set(cited) <= set(context.evidence))
            values["always_first"] = float(1 in context.evidence)
    if outcome is None:
        return Outcome(None, 0.0, garbled_status(reply), values, details)
    return Outcome(outcome, score, "scored", values, details)
