"""Finds the pipeline that a marker names, and puts cases' queries to it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

from pytest_rageval.core.coerce import build_options
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Query, Reply, Request
from pytest_rageval.core.importing import import_object
from pytest_rageval.core.settings import REPLY_KEYS, Settings
from pytest_rageval.models.cache import ReplyCache, cache_key
from pytest_rageval.models.estimate import EstimatingTokenizer
from pytest_rageval.models.pipeline import check_pipeline
from pytest_rageval.running.answering import Transcript, dialogue_of, transcript_of
from pytest_rageval.running.calls import AskModel, Caller, Job
from pytest_rageval.running.journal import Journal
from pytest_rageval.running.sample import Entry
from pytest_rageval.suites.base import Suite
from pytest_rageval.suites.pipeline import PipelineOptions

_SLOW_SECONDS = 30

_Key = tuple[str, str, Query | None, int]
"""Equal queries of one unit run once, as equal requests do."""


@dataclass(frozen=True)
class Source:
    """The pipeline, as one test offers it."""

    name: Sequence[str]
    """Tells it from the project's other pipelines."""
    function: Callable[[Entry], Callable[..., Any] | None]
    """For one call on behalf of this case; None leaves the case to its own test."""
    later: Sequence[Entry] = ()
    """The cases of later tests, which may be answered now."""
    at_once: int = 1


def pipeline_options(settings: Settings) -> PipelineOptions:
    return build_options(PipelineOptions, settings.suite_options.get("pipeline", {}), "pipeline")


class Pipelines:
    def __init__(self, settings: Settings, journal: Journal, ask_model: AskModel) -> None:
        self._settings, self._journal = settings, journal
        self.options = pipeline_options(settings)
        self.caller = Caller(self.options, ask_model, sampling=bool(settings.temperature))
        self.cache = ReplyCache(settings, enabled=self.options.version is not None)
        self.model: str | None = None
        """Identifies the model that `rageval.ask` would reach."""
        self.asked_model = False
        self.notes: list[str] = []
        self._replies: dict[_Key, Reply | BaseException] = {}
        self._answered: set[Entry] = set()
        self._seconds = 0.0

    def check(self, pipeline: Any, suite: Suite) -> str:
        """Checks what can be checked before fixtures exist, and names the pipeline."""
        if not is_fixture(pipeline):
            check_pipeline(self.function(pipeline), injected=not suite.needs_pipeline)
        name = pipeline if isinstance(pipeline, str) else getattr(pipeline, "__name__", "")
        return f"pipeline {name}".strip()

    def function(self, pipeline: Any) -> Any:
        function = (
            import_object(pipeline, self._settings.root) if isinstance(pipeline, str) else pipeline
        )
        if not callable(function):
            raise RagevalError(
                f"The pipeline {pipeline!r} cannot be called. "
                "Give a function, MODULE:FUNCTION or a fixture's name."
            )
        return function

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def answer(
        self, entries: Sequence[Entry], source: Source, on_reply: Callable[[float], None]
    ) -> dict[Entry, Transcript | BaseException]:
        """The first case's transcript, or what ends its test, and the same for the others that
        the source could answer."""
        self._forget(entries[0])
        dialogues = {entry: dialogue_of(entry, EstimatingTokenizer()) for entry in entries}
        tried: set[_Key] = set()
        while True:
            wanted: dict[_Key, tuple[Entry, Request]] = {}
            for entry, dialogue in dialogues.items():
                while dialogue.waiting and (known := self._known(entry, dialogue.waiting)):
                    dialogue.catch_up(known)
                for request in dialogue.waiting:
                    if (key := _key(entry, request)) not in self._replies and key not in tried:
                        wanted.setdefault(key, (entry, request))
            if not wanted:
                break
            tried |= wanted.keys()
            self._call(wanted, source, on_reply)
        results: dict[Entry, Transcript | BaseException] = {}
        for entry, dialogue in dialogues.items():
            replies = (self._replies.get(_key(entry, request)) for request in dialogue.waiting)
            if ending := next((r for r in replies if isinstance(r, BaseException)), None):
                results[entry] = ending
            elif not dialogue.waiting:
                results[entry] = transcript_of(entry, dialogue)
        self._answered |= results.keys()
        return results

    def _forget(self, entry: Entry) -> None:
        """Drops the replies of earlier units; and the failures, for a test that is run again."""
        unit, again = (entry.suite.name, entry.unit.id), entry in self._answered
        self._replies = {
            key: reply
            for key, reply in self._replies.items()
            if key[:2] == unit
            and not (again and (isinstance(reply, BaseException) or reply.finish == "error"))
        }

    def _known(self, entry: Entry, requests: Sequence[Request]) -> dict[Request, Reply]:
        """The replies to all of these, or none."""
        found = {request: self._replies.get(_key(entry, request)) for request in requests}
        replies = {request: reply for request, reply in found.items() if isinstance(reply, Reply)}
        return replies if len(replies) == len(found) else {}

    def _call(
        self,
        wanted: Mapping[_Key, tuple[Entry, Request]],
        source: Source,
        on_reply: Callable[[float], None],
    ) -> None:
        replies, before = self._replies, len(self._replies)

        def done(key: _Key, stored_as: str, reply: Reply | BaseException) -> None:
            if isinstance(reply, Reply):
                self.asked_model |= reply.asked_model
                if not reply.cached:
                    self._journal.put(stored_as, reply)
                    self.cache.put(stored_as, reply)
            replies[key] = reply

        def jobs() -> Iterator[Job]:
            for key, (entry, request) in wanted.items():
                stored_as = self._stored_as(source, request)
                if kept := self._journal.get(stored_as) or self.cache.get(stored_as):
                    done(key, stored_as, kept)
                elif (function := source.function(entry)) is not None:
                    yield Job(function, request, partial(done, key, stored_as))

        began = perf_counter()
        self.caller.run(
            jobs(), source.at_once, lambda: on_reply((len(replies) - before) / len(wanted))
        )
        self._seconds += perf_counter() - began
        if self._seconds > _SLOW_SECONDS and self.options.concurrency == 1:
            self.note(
                "The pipeline was slow, and got one question at a time. If it can take several, "
                "this is faster: --rageval-set pipeline.concurrency=8."
            )

    def _stored_as(self, source: Source, request: Request) -> str:
        run = self._settings
        # All projects share the cache, and any of them may have an `answer` of version 1.
        pipeline = str(run.root.resolve()), source.name, self.options.version
        model = self.model, run.seed, [getattr(run, key) for key in REPLY_KEYS]
        return cache_key(pipeline, model, request.query, request.repeat)


def _key(entry: Entry, request: Request) -> _Key:
    return entry.suite.name, entry.unit.id, request.query, request.repeat


def is_fixture(pipeline: Any) -> bool:
    return isinstance(pipeline, str) and ":" not in pipeline
