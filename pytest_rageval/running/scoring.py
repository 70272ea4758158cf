"""The second stage: transcripts to records, by a suite's rules and by the judge."""

import math
import traceback
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace

import msgspec

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Asking, Claim, first_failure, reply_from_json
from pytest_rageval.core.records import UNMEASURED, Record
from pytest_rageval.running.answering import Transcript
from pytest_rageval.running.dialogue import Answerer, Batch, Dialogue
from pytest_rageval.suites.base import Outcome

_SHOWN = ("counterexample", "expected", "actual", "unsupported", "reasons")


@dataclass(frozen=True)
class Scored:
    record: Record
    missed: bool = False

    def why(self) -> str:
        """Why the case fails, in pytest's output."""
        record = self.record
        if record.status in UNMEASURED:
            return f"{record.status}: {record.problem}"
        parts = [f"missed: {record.outcome or record.status} (score {record.score:g})"]
        if record.unscored and not self.missed:
            parts = [f"not scored: {' '.join(dict.fromkeys(record.unscored.values()))}"]
        if record.fails_must_pass:
            parts[0] = f"must_pass, and {parts[0]}"
        if record.question:
            parts.append(f"the question was {record.question!r}")
        shown = (key for key in _SHOWN if key in record.details)
        parts += [f"{key} {record.details[key]!r}" for key in shown]
        if record.exchanges:
            parts.append(f"the reply was {record.exchanges[-1]['reply']!r}")
        return "; ".join(parts)


def score(
    transcripts: Sequence[Transcript],
    judge: Answerer,
    on_reply: Callable[[float], None] = lambda share: None,
) -> list[Scored]:
    """What the transcripts' suites ask of the judge goes to it in one batch."""
    dialogues = [Dialogue(_scoring(transcript)) for transcript in transcripts]
    batch = Batch(judge, dialogues, on_reply)
    try:
        for dialogue in dialogues:
            batch.finish(dialogue)
    finally:
        batch.close()
    return [d.result or _failed(t, d) for t, d in zip(transcripts, dialogues, strict=True)]


def _scoring(transcript: Transcript) -> Asking[Scored]:
    suite, case, record = transcript.suite, transcript.case, transcript.record
    if case is None:
        return Scored(record)
    outcome = suite.judge(case, [reply_from_json(exchange) for exchange in record.exchanges])
    if isinstance(outcome, Generator):
        outcome = yield from outcome
    _check(outcome)
    record = replace(
        record,
        status=outcome.status,
        outcome=outcome.outcome,
        score=float(outcome.score),
        values={key: float(value) for key, value in outcome.values.items()},
        details=dict(outcome.details),
        unscored=dict(outcome.unscored),
        problem=None,
        answer_key=_stored_key(transcript),
    )
    return Scored(record, outcome.score < outcome.passing or outcome.status != "scored")


def _failed(transcript: Transcript, dialogue: Dialogue) -> Scored:
    """An error that keeps its transcript, so that it can be scored again."""
    if failed := first_failure(reply for _, reply in dialogue.exchanges):
        asked = "entailment model" if isinstance(dialogue.exchanges[-1][0], Claim) else "judge"
        problem = f"The {asked} failed: {failed[1]}"
    elif isinstance(dialogue.error, RagevalError):
        problem = str(dialogue.error)
    else:
        assert dialogue.error
        place = traceback.extract_tb(dialogue.error.__traceback__)[-1]
        problem = f"It could not be scored: {dialogue.error!r} in {place.name}, line {place.lineno}"
    try:
        key = _stored_key(transcript)
    except TypeError:
        key = None
    return Scored(replace(transcript.record.as_error(problem), answer_key=key))


def _stored_key(transcript: Transcript) -> object:
    if transcript.case and transcript.suite.AnswerKey and transcript.record.exchanges:
        return msgspec.to_builtins(transcript.case.item)
    return None


def _check(outcome: Outcome) -> None:
    if not 0 <= outcome.score <= 1:
        raise ValueError(f"the score {outcome.score!r} is not from 0 to 1")
    if outcome.status not in ("scored", "unparsed", "truncated"):
        raise ValueError(f"the status {outcome.status!r} is not scored, unparsed or truncated")
    for key, value in outcome.values.items():
        if not math.isfinite(value):
            raise ValueError(f"the value {key} is {value!r}; leave it out instead")
