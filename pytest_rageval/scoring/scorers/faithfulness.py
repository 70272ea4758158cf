"""Do the passages support all that the answer says?"""

from contextlib import suppress
from functools import partial

from pytest_rageval.core.exchange import Asking
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.entailment import UnreadableError, require_readable
from pytest_rageval.scoring.judge.faithfulness import supported
from pytest_rageval.scoring.judge.settings import Judging, judging_of, models_asked
from pytest_rageval.scoring.matching import words
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.scorer import Score, Scorer, reading_of
from pytest_rageval.scoring.scorers.abstention import abstained, declines
from pytest_rageval.scoring.statements import Sources, Statement, statements
from pytest_rageval.scoring.support import WEIGHTS, at_fault, languages_of, support
from pytest_rageval.scoring.terms import numbers_in


def faithful(settings: Settings) -> Scorer:
    judging, abstention = judging_of(settings), abstained(settings)
    asks = models_asked(judging.faithful if judging else None)
    return Scorer(
        "faithful",
        partial(_score, judging),
        measure="faithfulness",
        fingerprint=(1, WEIGHTS, judging and judging.faithful, abstention.fingerprint),
        # Whoever switches the model off has given this figure up.
        headline=bool(judging) or settings.entailment != "none",
        needs_passages=True,
        asks=tuple(sorted({*asks, *abstention.asks})),
        miss="unfaithful",
    )


def _score(judging: Judging | None, answer: Answer) -> Asking[Score | None]:
    if answer.passages is None:
        return None
    if not judging:
        yield from require_readable(*languages_of(answer))
    if not words(reading_of(answer).said):
        # Or a system that broke and says nothing would be perfectly faithful.
        return Score(0, "It says nothing.")
    sources = Sources.of(answer)
    said = statements(answer, sources, reading_of(answer).abstained)
    if judging and not reading_of(answer).abstained and (yield from declines(judging, answer)):
        # The rules cannot tell this refusal's own words from claims, so only numbers count.
        said = [each for each in said if numbers_in(each.terms)]
    faults = (yield from _unsupported(judging, answer, said, sources)) if sources.terms else said
    if not (found := list(dict.fromkeys(each.sentence for each in faults))):
        return Score(1)
    reason = "Its passages do not support it." if sources.terms else "It had no passages."
    return Score(0, reason, {"unsupported": found})


def _unsupported(
    judging: Judging | None, answer: Answer, said: list[Statement], sources: Sources
) -> Asking[list[Statement]]:
    if not judging:
        return [said[at] for at in at_fault((yield from support(answer, said, sources)))]
    odds = [0.0] * len(said)
    with suppress(UnreadableError):
        if judging.faithful.weight:
            odds = yield from support(answer, said, sources)
    verdicts = yield from supported(judging.faithful, said, sources, odds)
    return [each for each, yes in zip(said, verdicts, strict=True) if not yes]
