"""Calls a pipeline, several times at once if it may, and answers the calls' `rageval.ask`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, islice
from queue import Empty, SimpleQueue
from threading import RLock
from time import perf_counter
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply, Request
from pytest_rageval.models.awaiter import Awaiter
from pytest_rageval.models.pipeline import call_pipeline
from pytest_rageval.running.dialogue import sampled
from pytest_rageval.running.limits import (
    TimedOut,
    in_thread,
    interrupted_if_late,
    left_behind_if_late,
)
from pytest_rageval.suites.pipeline import PipelineOptions

_SECONDS_FOR_OTHERS = 0.1
"""How long a `rageval.ask` waits for those of other calls, which would share its batch."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0

AskModel = Callable[[Sequence[Request]], tuple[list[Reply], float]]
"""Gives the replies, and the seconds that went on getting the model ready."""


@dataclass(frozen=True)
class Job:
    function: Callable[..., Any]
    request: Request
    done: Callable[[Reply | BaseException], None]
    """Gets the reply, or what must end the test, such as a skip. Any thread may call it."""


@dataclass(eq=False)
class _Call:
    request: Request
    over: Future[None] = field(default_factory=Future)
    asked: Counter[Request] = field(default_factory=Counter)
    replies: list[Reply] = field(default_factory=list)
    """The model's, to `rageval.ask`."""
    overhead: float = 0.0
    """Seconds that it waited for us, and would not in production."""
    answered: bool = False


@dataclass(frozen=True)
class _Ask:
    calls: Sequence[_Call]
    """Several, if it came from a thread of the pipeline's own and may be any call's."""
    request: Request
    since: float
    reply: Future[Reply]


_CALL: ContextVar[_Call] = ContextVar("call")


class Caller:
    def __init__(self, options: PipelineOptions, ask_model: AskModel, *, sampling: bool) -> None:
        self._options, self._ask_model, self._sampling = options, ask_model, sampling
        self._awaiter = Awaiter()
        self._calls: set[_Call] = set()
        self._events: SimpleQueue[_Ask | Future[None]] | None = None
        self._stop: Future[None] = Future()
        self._lock = RLock()
        self._free_since = 0.0
        self._model_time: tuple[float, float | None] = 0.0, None
        """The seconds spent on the model, and since when it is at work now."""

    @property
    def calling(self) -> bool:
        return bool(self._askers())

    def run(self, jobs: Iterator[Job], at_once: int, on_done: Callable[[], None]) -> None:
        """Takes each job when there is room for it. The model works in this thread."""
        stop = self._stop = Future()
        if at_once == 1:
            for job in jobs:
                self._do(job, interrupted_if_late, stop)
                on_done()
            return
        events = self._events = SimpleQueue()
        asks: list[_Ask] = []
        running = 0
        with self._awaiter.shared():
            try:
                while True:
                    for job in islice(jobs, at_once - running):
                        work = partial(self._do, job, left_behind_if_late, stop)
                        in_thread(work).add_done_callback(events.put)
                        running += 1
                    if not running:
                        return
                    everyone = len({call for ask in asks for call in ask.calls}) >= running
                    patience = 0 if everyone else _SECONDS_FOR_OTHERS if asks else None
                    try:
                        event = events.get(timeout=patience)
                    except Empty:
                        self._answer(asks)
                        asks = []
                        continue
                    if isinstance(event, _Ask):
                        asks.append(event)
                    else:
                        event.result()
                        running -= 1
                        on_done()
            finally:
                stop.set_result(None)
                self._events = None

    def ask(self, request: Request) -> Reply:
        """The model's reply to a pipeline that is being called."""
        calls = self._askers()
        if all(call.over.done() for call in calls):
            raise RagevalError("rageval.ask was called after the pipeline's call had ended.")
        if self._sampling:
            asker = calls[0].request
            request = sampled(request, calls[0].asked, asker.query, asker.repeat)
        ask = _Ask(calls, request, perf_counter(), Future())
        if events := self._events:
            events.put(ask)
            ends: list[Future[Any]] = [ask.reply, self._stop]
            wait(ends, return_when=FIRST_COMPLETED)
        else:
            self._answer([ask])
        if not ask.reply.done():
            raise TimedOut
        return ask.reply.result()

    def close(self) -> None:
        self._awaiter.close()

    def _askers(self) -> list[_Call]:
        """The calls that this thread may work for. A task can outlive the call that made it."""
        own = _CALL.get(None)
        return [own] if own and not own.answered else list(self._calls)

    def _do(self, job: Job, limited: Callable[..., Reply], stop: Future[None]) -> None:
        for tries in count(1):
            try:
                reply = self._call(job, limited, stop)
            except RagevalError as error:
                reply = Reply("", "error", str(error))
            except (Exception, SystemExit, TimedOut) as error:
                pause = min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(tries - 1, 10))
                if tries <= self._options.retries and not wait([stop], pause).done:
                    continue
                reply = Reply("", "error", self._problem(error, tries))
            except KeyboardInterrupt:
                raise
            except BaseException as ending:
                return job.done(ending)
            return job.done(reply)

    def _problem(self, error: BaseException, tries: int) -> str:
        problem = f"The pipeline raised {type(error).__name__}: {error}"
        if isinstance(error, TimedOut):
            problem = (
                f"The pipeline gave no answer in {self._options.timeout:g} s (pipeline.timeout)."
            )
        return f"{problem} ({tries} tries)" if tries > 1 else problem

    def _call(self, job: Job, limited: Callable[..., Reply], stop: Future[None]) -> Reply:
        call, deadline = _Call(job.request), self._clock() + self._options.timeout

        def work() -> Reply:
            _CALL.set(call)
            began = perf_counter()
            awaited = partial(self._awaiter.wait, stop=call.over)
            reply = call_pipeline(job.function, job.request.query, awaited)
            call.answered = True
            return _with_costs(reply, call.replies, perf_counter() - began - call.overhead)

        def is_late(over: Future[Any]) -> bool:
            while (left := deadline - self._clock()) > 0:
                if wait([over, stop], min(max(left, 0.01), 3600), FIRST_COMPLETED).done:
                    break
            return not over.done()

        self._calls.add(call)
        try:
            return limited(partial(copy_context().run, work), is_late)
        finally:
            self._calls.discard(call)
            call.over.set_result(None)

    def _clock(self) -> float:
        """It stands still while the model works, which may take a download or a long queue."""
        spent, since = self._model_time
        return (since or perf_counter()) - spent

    def _answer(self, asks: Sequence[_Ask]) -> None:
        with self._lock:
            began, spent = perf_counter(), self._model_time[0]
            self._model_time = spent, began
            try:
                replies, getting_ready = self._ask_model([ask.request for ask in asks])
            except RagevalError as error:
                replies, getting_ready = [Reply("", "error", str(error))] * len(asks), 0.0
            finally:
                self._model_time = spent + perf_counter() - began, None
            since = {call: ask.since for ask in reversed(asks) for call in ask.calls}
            for call, asked in since.items():
                call.overhead += began - max(asked, self._free_since) + getting_ready
            self._free_since = perf_counter()
            for ask, reply in zip(asks, replies, strict=True):
                for call in ask.calls:
                    sure = len(ask.calls) == 1
                    call.replies.append(reply if sure else replace(reply, reply_tokens=None))
                ask.reply.set_result(reply)


def _with_costs(reply: Reply, asked: Sequence[Reply], seconds: float) -> Reply:
    counts = [count for each in asked for count in (each.prompt_tokens, each.reply_tokens)]
    spent = sum(filter(None, counts)) if counts and None not in counts else None
    return replace(
        reply,
        seconds=None if any(each.cached for each in asked) else round(max(0, seconds), 6),
        tokens=spent if reply.tokens is None else reply.tokens,
        asked_model=bool(asked),
    )
