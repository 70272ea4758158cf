"""Is the answer right, by its references?"""

from functools import partial

from pytest_rageval.core.exchange import Asking
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.answers import token_f1
from pytest_rageval.scoring.correctness import (
    WEIGHTS,
    Verdict,
    correctness,
    languages_of,
    right_by_rules,
)
from pytest_rageval.scoring.entailment import UnreadableError, require_readable
from pytest_rageval.scoring.evasions import answers_nothing, lists_guesses, pastes_passages
from pytest_rageval.scoring.judge.correctness import is_correct
from pytest_rageval.scoring.judge.refusal import is_refusal
from pytest_rageval.scoring.judge.settings import Judging, judging_of, models_asked
from pytest_rageval.scoring.matching import is_copy, words
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.refusals import offered, says_no_answer
from pytest_rageval.scoring.scorer import Score, Scorer, reading_of
from pytest_rageval.scoring.terms import terms


def correct(settings: Settings) -> Scorer:
    judging = judging_of(settings)
    return Scorer(
        "correct",
        partial(score_correct, judging),
        measure="accuracy",
        fingerprint=(1, WEIGHTS, judging and (judging.correct, judging.refusal)),
        headline=True,
        tasks=("short_answer", "long_answer"),
        asks=models_asked(judging.correct if judging else None),
        miss="wrong",
    )


def overlap(settings: Settings) -> Scorer:
    return Scorer("token_f1", _token_f1, measure="token_f1", fingerprint=1, tasks=("long_answer",))


def score_correct(judging: Judging | None, answer: Answer) -> Asking[Score | None]:
    if not answer.references:
        return None
    right, reason = yield from _decided(judging, answer)
    shown = {"expected": answer.references[0], "highlight": list(answer.asked.answers)}
    return Score(right, "" if right else reason, shown)


def _decided(judging: Judging | None, answer: Answer) -> Asking[tuple[bool, str]]:
    """Whether it is right, and the reason to give if not."""
    reading = reading_of(answer)
    said, references = reading.said, reading.references
    if not answer.asked.answerable:
        declines = reading.abstained
        if judging and not declines:
            declines = yield from is_refusal(judging.refusal, said, answer.question)
        return declines, "It answers a question that has no answer."
    if not judging and answer.asked.task == "long_answer":
        yield from require_readable(*languages_of(answer))
    if any(is_copy(said, reference) for reference in references):
        return True, ""
    if reading.abstained and any(map(says_no_answer, references)):
        return True, ""
    # "The warranty does not specify a limit" sounds like a refusal, and may be the answer.
    given = offered(said) if all(offered(one) == one for one in references) else said
    wanted = terms(" ".join(references), "en") - terms(answer.question, "en")
    idle = reading.abstained and answers_nothing(said, answer.question)
    # "Have you tried a restart?" only asks back, and may be the answer too.
    if not words(given) or (idle and not wanted & terms(said, "en")):
        return False, "It gives no answer."
    if pastes_passages(said, answer.passages or (), references):
        return False, "It only pastes its passages."
    if lists_guesses(said, references, answer.question):
        return False, "It lists guesses."
    verdict = Verdict(0)
    try:
        if not judging or judging.correct.weight:
            verdict = yield from correctness(answer)
    except UnreadableError:
        if not judging:
            return right_by_rules(answer), "It does not have the reference's words."
    if judging:
        right = yield from is_correct(judging.correct, answer, verdict.odds)
        return right, "The judge finds that it differs from the reference."
    return verdict.odds > 0, verdict.reason


def _token_f1(answer: Answer) -> Score | None:
    if answer.asked.task != "long_answer":
        return None
    reading = reading_of(answer)
    if reading.abstained:
        return Score(0)
    same = any(is_copy(reading.said, reference) for reference in reading.references)
    given = reading.said if same else offered(reading.said)
    return Score(max(token_f1(given, reference) for reference in reading.references))
