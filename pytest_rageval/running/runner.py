"""Takes cases through both stages, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply, Request
from pytest_rageval.core.records import Record
from pytest_rageval.models.cache import Replies
from pytest_rageval.models.estimate import EstimatingTokenizer
from pytest_rageval.models.roles import Role, Roles
from pytest_rageval.running.answering import Transcript, dialogue_of, transcript_of
from pytest_rageval.running.dialogue import Answerer, Batch, Dialogue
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
        self._judged: set[str] = set()
        self._batch: Batch | None = None
        self._dialogues: dict[Entry, Dialogue] = {}
        self._scored: dict[Entry, Scored] = {}

    @property
    def batch_done(self) -> bool:
        return not (self._dialogues or self._scored)

    def expect(self, batches: Mapping[int, Sequence[Entry]], judged: set[str]) -> None:
        """Learns the batches and the suites that a model scores; checks that the model suits."""
        self._batch_of = {entry: each for each in batches.items() for entry in each[1]}
        self._judged = judged
        if not (asking := [entry for entry in self._batch_of if entry.asks_model]):
            return
        model = self.roles["model"]
        for suite in dict.fromkeys(entry.suite for entry in asking):
            suite.preflight(model.tokenizer)
        cheap = (dialogue_of(e, model.tokenizer) for e in asking if e.case.length is None)
        lengths = (entry.case.length for entry in asking if not self._overflow(entry))
        model.expect((r for dialogue in cheap for r in dialogue.waiting), filter(None, lengths))

    def run(self, entry: Entry, pipeline: Answerer | None = None) -> Scored:
        if pipeline or not entry.case.needs_model:
            return self._score([self._alone(entry, pipeline)])[0]
        number, batch = self._batch_of.get(entry, (-1, [entry]))
        # The judge needs the card, and the entailment model many answers: both wait for the batch.
        judged = entry.suite.name in self._judged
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

    def ask(self, role: Asked, requests: Sequence[Any]) -> list[Reply]:
        """Replies outside any case. Raises `RagevalError` when the model cannot work at all."""
        dialogue = Dialogue(asked for asked in [requests])
        answerer = partial(self._stream, role)
        batch = Batch(self._timed(answerer) if role == "model" else answerer, [dialogue])
        batch.finish(dialogue)
        batch.close()
        if batch.fatal:
            raise RagevalError(batch.fatal)
        return [reply for _, reply in dialogue.exchanges]

    def finished_but_unreported(self) -> Iterator[Record]:
        """Records of the batch's cases that need no more replies, for an interrupted run."""
        yield from (scored.record for scored in self._scored.values())
        for entry, dialogue in self._dialogues.items():
            dialogue.catch_up(self._batch.replies if self._batch else {})
            if not dialogue.waiting and entry.suite.name not in self._judged:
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
        answerer = partial(self.roles.stream, "model")
        self._batch = Batch(
            # Replies that are made together have no time of their own.
            self._timed(answerer) if self.roles.settings.slots == 1 else answerer,
            [dialogue for entry, dialogue in self._dialogues.items() if entry.asks_model],
            lambda share: self.on_reply(number, share * part),
        )

    def _transcript(self, entry: Entry) -> Transcript:
        if not entry.asks_model:
            return self._alone(entry, None)
        assert self._batch
        try:
            self._batch.finish(self._dialogues[entry])
        except BaseException:
            del self._dialogues[entry]  # It has left the batch, so a rerun must begin anew.
            raise
        self.fatal = self.fatal or self._batch.fatal
        return self._transcribed(entry, self._dialogues[entry])

    def _alone(self, entry: Entry, pipeline: Answerer | None) -> Transcript:
        """A case that a pipeline answers, that has its reply already, or that needs none."""
        if not (pipeline or entry.case.needs_model):
            return Transcript(entry.suite, entry.case, entry.record("scored", asked_model=False))

        def logged(requests: Sequence[Request]) -> Replies:
            assert entry.case.reply
            yield from enumerate([entry.case.reply] * len(requests))

        dialogue = dialogue_of(entry, EstimatingTokenizer())
        Batch(self._timed(pipeline) if pipeline else logged, [dialogue]).finish(dialogue)
        return self._transcribed(entry, dialogue)

    def _timed(self, answerer: Answerer) -> Answerer:
        return self._stopwatch.timed(answerer) if self._stopwatch else answerer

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
                return (
                    f"It needs {length} tokens and the model's context holds {limit}. "
                    "Choose shorter --rageval-lengths, or another model."
                )
        return None
