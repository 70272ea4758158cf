"""A GGUF as a `Model`."""

import heapq
from collections.abc import Iterable, Sequence
from contextlib import closing
from time import perf_counter

from pytest_rageval.core.exchange import Reply, Request
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import DEFAULT_JUDGE, STARTER_MODEL, Settings
from pytest_rageval.models.base import Model, ModelInfo
from pytest_rageval.models.cache import Replies, ReplyCache, cache_key
from pytest_rageval.models.header import Header
from pytest_rageval.models.llama.batcher import Batcher
from pytest_rageval.models.llama.engine import Engine
from pytest_rageval.models.llama.invariance import most_rows
from pytest_rageval.models.llama.replying import Job
from pytest_rageval.models.llama.template import ChatTemplate, TemplateFailure, template_source
from pytest_rageval.models.llama.tokenizer import ChatTokenizer
from pytest_rageval.models.llama.vocabulary import open_vocabulary
from pytest_rageval.models.overflow import overflow_reply

_STARTER_NOTE = (
    "This is the starter model. It is there to try the tool, and is too small to do well. Name "
    f"your own, or try a model worth testing (a 5 GB download): --rageval-model={DEFAULT_JUDGE}"
)
_MEASURED_REQUESTS = 32


def context_limit(header: Header, settings: Settings) -> int | None:
    limits = [header.value("context_length"), settings.context]
    return min((int(limit) for limit in limits if limit), default=None)


def _rough_length(request: Request) -> int:
    return sum(len(message.content) for message in request.messages) // 4 + request.max_tokens


class GgufModel(Model):
    tokenizer: ChatTokenizer

    def __init__(self, header: Header, settings: Settings, workers: int) -> None:
        self._header = header
        self._settings = settings
        source, origin = template_source(header, settings)
        vocabulary, self._warnings = open_vocabulary(header)
        self._vocabulary = vocabulary
        bos, eos = vocabulary.text(vocabulary.bos), vocabulary.text(vocabulary.eos)
        self._template = ChatTemplate(source, origin, bos, eos, settings.enable_thinking)
        self.tokenizer = ChatTokenizer(vocabulary, self._template)
        self.context_limit = context_limit(header, settings)
        self._engine = Engine(header, vocabulary, settings, workers)
        self._engine.make_room = lambda spare: self.make_room(spare)
        self._cache = ReplyCache(settings)
        self.prompt_tokens_computed = 0

    @property
    def card_bytes(self) -> int:
        return self._engine.card_bytes

    def info(self) -> ModelInfo:
        self._engine.place(0)
        notes = [_STARTER_NOTE] if self._settings.model == STARTER_MODEL else []
        return ModelInfo(
            name=self._header.name,
            kind="gguf",
            hash=self._engine.model_hash,
            placement=self._engine.placement(),
            engine=self._engine.facts(),
            promise=self._engine.promise,
            notes=[*notes, *self._template.notes, *self._engine.notes()],
            warnings=[*self._warnings, *self._engine.warnings(), *self._cache.warnings],
        )

    def expect(self, requests: Iterable[Request], lengths: Iterable[int]) -> None:
        if not self._engine.has_gpu:
            return  # on the CPU, each call gets the context that it needs
        jobs = map(self._job, heapq.nlargest(_MEASURED_REQUESTS, requests, key=_rough_length))
        measured = [job.length for job in jobs if isinstance(job, Job)]
        limit = self.context_limit
        declared = [min(length, limit or length) for length in lengths]
        # A little more, since the longest in characters may not be the longest in tokens.
        self._engine.place(max([0, *declared, *(length + length // 16 for length in measured)]))

    def stream(self, requests: Sequence[Request]) -> Replies:
        jobs: dict[Request, Job] = {}
        groups: dict[bool, list[int]] = {}
        for index, request in enumerate(requests):
            if isinstance(job := self._job(request), Reply):
                yield index, job
            else:
                jobs[request] = job
                groups.setdefault(self._is_long(job), []).append(index)
        self._engine.place(max((job.length for job in jobs.values()), default=0))

        def key(request: Request) -> str:
            return self._key(jobs[request])

        def run(missing: Sequence[Request]) -> Replies:
            return self._run([jobs[request] for request in missing])

        def load_and_run(missing: Sequence[Request]) -> Replies:
            planned = self._engine.numerics()
            if missing:
                began = perf_counter()
                self._engine.load([jobs[request] for request in missing])
                self.loading_seconds += perf_counter() - began
            if self._engine.numerics() == planned:
                return run(missing)
            # An earlier run may have stepped down the same way.
            return self._cache.stream(missing, key, run)

        for indexes in groups.values():
            asked = [requests[index] for index in indexes]
            for position, reply in self._cache.stream(asked, key, load_and_run):
                yield indexes[position], reply

    def close(self) -> None:
        self._engine.close()

    def _job(self, request: Request) -> Job | Reply:
        """The work for a request, or the reply that says why there is none."""
        try:
            prompt = self.tokenizer.prompt(request.messages)
        except TemplateFailure as failure:
            return Reply("", "error", str(failure))
        if not prompt.tokens:
            return Reply("", "error", "the prompt is empty")
        # A reply that opens by thinking does not start with a label.
        spellings = self.tokenizer.spellings(prompt, () if prompt.opening else request.labels)
        temperature = self._settings.temperature
        parts = (self._settings.seed, request.repeat, prompt.tokens)
        job = Job(
            request, prompt, spellings, temperature, int(digest(parts), 16) if temperature else 0
        )
        if self.context_limit is not None and job.length > self.context_limit:
            length = len(prompt.tokens)
            return overflow_reply(length, job.length - length, self.context_limit)
        return job

    def _is_long(self, job: Job) -> bool:
        """Whether a LongRoPE model reads it with its long factors."""
        return self._engine.short_limit is not None and job.length > self._engine.short_limit

    def _key(self, job: Job) -> str:
        request = job.request
        factors = [] if self._engine.short_limit is None else [self._is_long(job)]
        return cache_key(
            self._engine.numerics(),
            [job.prompt.tokens, job.prompt.opening, self._settings.enable_thinking],
            [request.max_tokens, request.stop, request.grammar, *job.spellings],
            [float(job.temperature), job.seed, *factors],
        )

    def _run(self, jobs: Sequence[Job]) -> Replies:
        if not jobs:
            return
        slots = self._engine.load(jobs)
        rows = slots.context.slots
        if self._engine.promise == "batch-invariant":
            rows = most_rows(self._header, rows)
        reader = self._engine.reader

        def computed() -> int:
            return slots.computed + (reader.computed if reader else 0)

        earlier = self.prompt_tokens_computed - computed()
        with closing(Batcher(slots, reader, self._vocabulary, rows).run(jobs)) as replies:
            for finished in replies:
                self.prompt_tokens_computed = earlier + computed()
                yield finished
