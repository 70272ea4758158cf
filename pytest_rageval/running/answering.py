"""The first stage: a case's requests and their replies, kept as its transcript."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

from pytest_rageval.core.exchange import Asking, Tokenizer, exchange_json, first_failure
from pytest_rageval.core.records import Record
from pytest_rageval.running.dialogue import Dialogue
from pytest_rageval.running.sample import Entry
from pytest_rageval.suites.base import Case, Suite


@dataclass(frozen=True)
class Transcript:
    """All that scoring needs."""

    suite: Suite
    case: Case | None
    """With its answer key as `item`. None when it was not answered, and `record` says why."""
    record: Record


def dialogue_of(entry: Entry, tokenizer: Tokenizer, *, screened: bool = True) -> Dialogue:
    """Its result is the case's answer key. Unless `screened`, it asks all that the case may ask."""

    def asking() -> Asking[Any]:
        requests = entry.suite.requests(entry.case, tokenizer)
        if isinstance(requests, Generator):
            yield from requests
        elif screened and (goes_on := entry.suite.screening(entry.case)):
            if goes_on((yield requests[0])):
                yield tuple(requests[1:])
        else:
            yield tuple(requests)
        return entry.suite.answer_key(entry.case)

    return Dialogue(asking())


def transcript_of(entry: Entry, dialogue: Dialogue) -> Transcript:
    exchanges = [exchange_json(*pair) for pair in dialogue.exchanges]
    if failed := first_failure(reply for _, reply in dialogue.exchanges):
        status, problem = failed
    elif dialogue.error:
        status, problem = "error", f"Its prompt could not be built: {dialogue.error!r}"
    else:
        record = entry.record("scored", exchanges=exchanges)
        return Transcript(entry.suite, replace(entry.case, item=dialogue.result), record)
    return Transcript(entry.suite, None, entry.record(status, problem=problem, exchanges=exchanges))
