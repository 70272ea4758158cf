"""Takes cases through both stages, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from threading import RLock
from time import perf_counter
from typing import Any, Literal

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply, Request
from pytest_rageval.core.records import Record
from pytest_rageval.models.cache import Replies, cache_key
from pytest_rageval.models.estimate import EstimatingTokenizer
from pytest_rageval.models.roles import Role, Roles
from pytest_rageval.running.answering import Transcript, dialogue_of, transcript_of
from pytest_rageval.running.dialogue import Answerer, Batch, Dialogue
from pytest_rageval.running.journal import Journal
from pytest_rageval.running.pipelines import Pipelines, Source
from pytest_rageval.running.sample import Entry
from pytest_rageval.running.scoring import Scored, score
from pytest_rageval.running.stopwatch import Stopwatch

Asked = Role | Literal["scoring"]
"""`scoring` stands for the judge and the entailment model together."""


class Runner:
    def __init__(self, roles: Roles, stopwatch: Stopwatch | None = None) -> None:
        self.roles, self._stopwatch = roles, stopwatch
        self.on_reply: Callable[[int, float], None] = lambda batch, share: None
        self.fatal: str | None = None
        """Why a model cannot work at all."""
        self._batch_of: dict[Entry, tuple[int, Sequence[Entry]]] = {}
        self.judged: set[str] = set()
        """The suites that a model scores."""
        self.journal = Journal(roles.settings)
        self.pipelines = Pipelines(roles.settings, self.journal, self._ask_for_pipeline)
        self._ahead: dict[Entry, Scored | BaseException] = {}
        self._timed_calls: set[tuple[str, str, float | None]] = set()
        self._asking = RLock()
        self._batch: Batch | None = None
        self._dialogues: dict[Entry, Dialogue] = {}
        self._scored: dict[Entry, Scored] = {}

    @property
    def batch_done(self) -> bool:
        return not (self._dialogues or self._scored)

    def expect(
        self,
        batches: Mapping[int, Sequence[Entry]],
        piped: Mapping[int, Sequence[Entry]],
        judged: set[str],
    ) -> None:
        """Learns the batches and the suites that a model scores; checks that the model suits."""
        every = (*batches.items(), *piped.items())
        self._batch_of = {entry: each for each in every for entry in each[1]}
        self.judged = judged
        if not (asking := [e for batch in batches.values() for e in batch if e.asks_model]):
            return
        model = self.roles["model"]
        for suite in dict.fromkeys(entry.suite for entry in asking):
            suite.preflight(model.tokenizer)
        short = (entry for entry in asking if entry.case.length is None)
        cheap = (dialogue_of(entry, model.tokenizer, screened=False) for entry in short)
        lengths = (entry.case.length for entry in asking if not self._overflow(entry))
        model.expect((r for dialogue in cheap for r in dialogue.waiting), filter(None, lengths))

    def run(self, entry: Entry) -> Scored:
        if not entry.case.needs_model:
            return self._score([self._alone(entry)])[0]
        number, batch = self._batch_of.get(entry, (-1, [entry]))
        # The judge needs the card, and the entailment model many answers: both wait for the batch.
        judged = entry.suite.name in self.judged
        if entry not in self._dialogues and entry not in self._scored:
            # Earlier cases are another worker's, if this batch was handed on after a crash.
            self._begin(batch[batch.index(entry) :], number, 0.5 if judged else 1)
        if entry not in self._scored:
            entries = list(self._dialogues) if judged else [entry]
            transcripts = [self._transcript(each) for each in entries]
            scored = self._score(transcripts, lambda share: self.on_reply(number, (1 + share) / 2))
            self._scored |= zip(entries, scored, strict=True)
            for each in entries:
                del self._dialogues[each]
        return self._scored.pop(entry)

    def run_pipeline(
        self, entry: Entry, source: Callable[[], AbstractContextManager[Source]]
    ) -> Scored:
        """Answers and scores the later cases that the source offers, too, and keeps them."""
        if entry not in self._ahead:
            number, batch = self._batch_of.get(entry, (-1, [entry]))
            part = 0.5 if entry.suite.name in self.judged else 1

            def tell(cases: int, start: float, span: float, share: float) -> None:
                done = batch.index(entry) + cases * (start + span * share)
                self.on_reply(number, done / len(batch))

            with source() as offered:
                entries = [entry, *(each for each in offered.later if each not in self._ahead)]
                answers = self.pipelines.answer(
                    entries, offered, partial(tell, len(entries), 0, part)
                )
            if self.pipelines.asked_model:
                self.roles.used("model")
            found = {}
            for each, answer in answers.items():
                if isinstance(answer, BaseException):
                    self._ahead[each] = answer
                else:
                    found[each] = self._with_seconds(answer)
            scored = self._score(list(found.values()), partial(tell, len(found), part, 1 - part))
            self._ahead |= zip(found, scored, strict=True)
        if isinstance(result := self._ahead.pop(entry), BaseException):
            raise result
        return result

    def ask(self, role: Asked, requests: Sequence[Any], *, resumable: bool = True) -> list[Reply]:
        """Replies outside any case. Raises `RagevalError` when the model cannot work at all."""
        dialogue = Dialogue(asked for asked in [requests])
        answerer = partial(self._stream, role)
        batch = Batch(
            self._resumed(answerer) if role == "model" and resumable else answerer, [dialogue]
        )
        with self._asking:  # A pipeline may ask from any thread.
            batch.finish(dialogue)
            batch.close()
        if batch.fatal:
            raise RagevalError(batch.fatal)
        return [reply for _, reply in dialogue.exchanges]

    def finished_but_unreported(self) -> Iterator[Record]:
        """Records of the batch's cases that need no more replies, for an interrupted run."""
        yield from (scored.record for scored in self._scored.values())
        yield from (each.record for each in self._ahead.values() if isinstance(each, Scored))
        for entry, dialogue in self._dialogues.items():
            dialogue.catch_up(self._batch.replies if self._batch else {})
            if not dialogue.waiting and entry.suite.name not in self.judged:
                yield self._score([transcript_of(entry, dialogue)])[0].record

    def close(self) -> None:
        if self._batch:
            self._batch.close()
        self.roles.close()

    def _begin(self, entries: Sequence[Entry], number: int, part: float) -> None:
        if self._batch:
            self._batch.close()
        self._dialogues, self._scored = {}, {}
        for entry in entries:
            if problem := self._overflow(entry):
                self._scored[entry] = Scored(entry.record("overflow", problem=problem))
            else:
                tokenizer = self.roles["model"].tokenizer if entry.asks_model else None
                self._dialogues[entry] = dialogue_of(entry, tokenizer or EstimatingTokenizer())
        answerer = self._resumed(partial(self.roles.stream, "model"))
        # Replies that are made together have no time of their own.
        if self._stopwatch and self.roles.settings.slots == 1:
            answerer = self._stopwatch.timed(answerer)
        self._batch = Batch(
            answerer,
            [dialogue for entry, dialogue in self._dialogues.items() if entry.asks_model],
            lambda share: self.on_reply(number, share * part),
        )

    def _transcript(self, entry: Entry) -> Transcript:
        if not entry.asks_model:
            return self._alone(entry)
        assert self._batch
        try:
            self._batch.finish(self._dialogues[entry])
        except BaseException:
            del self._dialogues[entry]  # It has left the batch, so a rerun must begin anew.
            raise
        self.fatal = self.fatal or self._batch.fatal
        return self._transcribed(entry, self._dialogues[entry])

    def _alone(self, entry: Entry) -> Transcript:
        """A case that has its reply already, or that needs none."""
        if not entry.case.needs_model:
            return Transcript(entry.suite, entry.case, entry.record("scored", asked_model=False))

        def logged(requests: Sequence[Request]) -> Replies:
            assert entry.case.reply
            yield from enumerate([entry.case.reply] * len(requests))

        dialogue = dialogue_of(entry, EstimatingTokenizer())
        Batch(logged, [dialogue]).finish(dialogue)
        return transcript_of(entry, dialogue)

    def _resumed(self, model: Answerer) -> Answerer:
        def stream(requests: Sequence[Request]) -> Replies:
            self.roles.used("model")
            return self.journal.stream(requests, cache_key, model)

        return stream

    def _ask_for_pipeline(self, requests: Sequence[Request]) -> tuple[list[Reply], float]:
        began = perf_counter()
        try:
            model = self.roles["model"]
        except RagevalError as error:
            self.fatal = str(error)
            raise
        ready = perf_counter() - began - model.loading_seconds
        # The pipeline's whole answer is what is kept, with its time.
        replies = self.ask("model", requests, resumable=False)
        return replies, ready + model.loading_seconds

    def _with_seconds(self, transcript: Transcript) -> Transcript:
        """For candidates. A call that several cases share counts once."""
        record = transcript.record
        if self._stopwatch and record.exchanges:
            last = record.exchanges[-1]
            if (call := (record.suite, record.unit, last.get("seconds"))) not in self._timed_calls:
                self._timed_calls.add(call)
                return replace(transcript, record=replace(record, seconds=last.get("seconds")))
        return transcript

    def _transcribed(self, entry: Entry, dialogue: Dialogue) -> Transcript:
        transcript = transcript_of(entry, dialogue)
        if self._stopwatch and dialogue.exchanges:
            seconds = self._stopwatch.take(dialogue.exchanges[-1][0])
            return replace(transcript, record=replace(transcript.record, seconds=seconds))
        return transcript

    def _score(
        self,
        transcripts: Sequence[Transcript],
        on_reply: Callable[[float], None] = lambda share: None,
    ) -> list[Scored]:
        return score(transcripts, partial(self._stream, "scoring"), on_reply)

    def _stream(self, role: Asked, requests: Sequence[Any]) -> Replies:
        if self._batch:
            self._batch.finish_round()
        try:
            if role == "scoring":
                yield from self.roles.scoring(requests)
            else:
                yield from self.roles.stream(role, requests)
        except RagevalError as error:
            self.fatal = str(error)
            raise

    def _overflow(self, entry: Entry) -> str | None:
        """Why a prompt of declared length is not even built."""
        if entry.asks_model and (length := entry.case.length):
            limit = self.roles["model"].context_limit
            if limit is not None and length > limit:
                room = self.roles.settings.thought_tokens
                thinking = f"extra_reply_tokens below {room}, " if room else ""
                return (
                    f"It needs {length} tokens and the model's context holds {limit}. "
                    f"Choose shorter --rageval-lengths, {thinking}or another model."
                )
        return None
