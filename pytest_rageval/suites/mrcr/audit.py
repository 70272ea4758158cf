"""What readers of part of a conversation, and shortcuts, score on MRCR."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean

from pytest_rageval.suites.audit import READERS, Audit, Glimpse, Oracle, by_oracle, views
from pytest_rageval.suites.mrcr.generator import Conversation
from pytest_rageval.suites.mrcr.grading import similarity

_FILLER_PIECES = 36
_BLIND = "any_piece"
_ONE_PIECE = "The answer is one piece, which lies in any quarter one time in four."
_ONE_NEEDLE = "One of the matching pieces is right, so a fixed pick is right once in so many."


def audit(conversations: Mapping[str, Conversation], seed: int) -> Audit:
    """Each needle count is a task. Oracles see the question, and copy without a fault."""
    scores = by_oracle(_scores(each, unit, seed) for unit, each in conversations.items())
    chance = {oracle.task: fmean(scores[oracle]) for oracle in scores if oracle.reader == _BLIND}
    reasons = dict.fromkeys(READERS, _ONE_PIECE)
    reasons |= dict.fromkeys(("first_match", "last_match"), _ONE_NEEDLE)
    return Audit(
        {oracle: each for oracle, each in scores.items() if oracle.reader != _BLIND},
        chance,
        {(task, reader): reason for task in chance for reader, reason in reasons.items()},
        [f"Conversations hold {_FILLER_PIECES} filler pieces, about 4k tokens."],
    )


def _scores(conversation: Conversation, unit: str, seed: int) -> dict[Oracle, float]:
    pieces = conversation.padded(_FILLER_PIECES)
    needles = [at for at, piece in enumerate(pieces) if piece.key == conversation.key]
    places = [(at + 0.5) / len(pieces) for at in needles]
    task, asked = f"needles_{len(needles)}", [ask.needle for ask in conversation.asks]

    @cache
    def grade(at: int, needle: int) -> float:
        wanted = needles[needle]
        return 1.0 if at == wanted else similarity(pieces[at].text, pieces[wanted].text)

    shortcuts = {
        "first_match": needles[0],
        "last_match": needles[-1],
        "last_on_topic": max(at for at, p in enumerate(pieces) if p.topic == conversation.key[1]),
        "last_piece": len(pieces) - 1,
        _BLIND: conversation.filler_seed % len(pieces),
    }
    scores = {
        Oracle(task, name): fmean(grade(at, needle) for needle in asked)
        for name, at in shortcuts.items()
    }
    for view in views(seed, unit):
        # With no needle in sight, it copies a piece that it can see.
        fallback = int(sum(view.windows[0]) / 2 * len(pieces))
        picks = [_likeliest(view, places, needle) for needle in asked]
        scores[Oracle(task, view.reader, view.fraction)] = fmean(
            grade(fallback if pick is None else needles[pick], needle)
            for pick, needle in zip(picks, asked, strict=True)
        )
    return scores


def _likeliest(view: Glimpse, places: Sequence[float], wanted: int) -> int | None:
    """The visible needle that is most likely the wanted one, given where unseen ones can lie."""
    seen = [needle for needle, place in enumerate(places) if view.sees(place)]
    unseen = len(places) - len(seen)
    if not unseen:
        return wanted

    def likelihood(needle: int) -> float:
        place, earlier = places[needle], wanted - seen.index(needle)
        if not 0 <= earlier <= unseen:
            return 0.0
        read = sum(min(high, place) - low for low, high in view.windows if low < place)
        before = (place - read) / (1 - view.fraction)
        return math.comb(unseen, earlier) * before**earlier * (1 - before) ** (unseen - earlier)

    return max(seen, key=likelihood, default=None)
