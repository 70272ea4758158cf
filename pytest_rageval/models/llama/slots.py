"""Brings prompts into slots one by one, computing only what no slot or saved state holds."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain

from pytest_rageval.models.llama.context import LlamaContext, Logits, State
from pytest_rageval.models.llama.prefixes import (
    SMALLEST_CHUNK,
    TILE,
    Tokens,
    cheapest,
    chunks,
    shared_length,
    tiled_length,
)
from pytest_rageval.models.llama.tasks import Held, SavedPrompt, Task

_SAVED_BYTES = 2**30
_PARKED_BYTES = 2**28
_WORTH_PARKING = 64


class Slots:
    def __init__(
        self, context: LlamaContext, piece: Callable[[int], bytes], parks: bool = True
    ) -> None:
        self.context = context
        self._piece = piece
        self._parks = parks and context.saves_whole
        self.computed = 0
        """Prompt tokens computed so far."""
        self._held = [Held()] * context.slots
        # Prefixes that were shared and have left every slot, such as another suite's examples.
        self._parked: list[SavedPrompt] = []
        # For models that cannot rewind: states at the forks of the latest prompt.
        self._saved: list[tuple[Tokens, State]] = []
        self._ready: tuple[int, Logits] | None = None

    def take(self, task: Task, busy: Collection[int]) -> int | None:
        """Brings the task's prompt into a slot, unless none is free."""
        idle = [slot for slot in range(len(self._held)) if slot not in busy]
        if self._ready or not idle:
            return None
        slot, logits = idle[0], task.logits
        # Neighbouring slots matter only for generating. Other jobs spare what is held.
        if task.job.request.max_tokens == 1:
            slot = cheapest(idle, [held.tokens for held in self._held], task.prompt)
        if task.saved:
            self._vacate(slot, task.prompt)
            self.context.restore(slot, task.saved.state)
            self._held[slot] = task.saved.held
        if logits is None:
            logits = (self._read_on if self.context.rewinds else self._read_by_forks)(slot, task)
        assert logits is not None
        self._ready = slot, logits
        return slot

    def read(self) -> Iterator[tuple[int, Logits]]:
        """The slot that was taken, with the logits that follow its prompt."""
        ready, self._ready = self._ready, None
        return iter([ready] if ready else [])

    def move(self, source: int, target: int) -> None:
        self._vacate(target, ())
        self.context.copy(source, target)
        self._held[target] = self._held[source]

    def forget(self) -> None:
        self._held, self._ready = [Held()] * len(self._held), None

    def known(self, prompt: Tokens) -> int:
        """How much of a prompt is held or parked."""
        others = [*self._held, *(parked.held for parked in self._parked)]
        return max(shared_length(held.tokens, prompt) for held in others)

    def lend(self, prompt: Tokens) -> SavedPrompt:
        """What is best to start this prompt from, for another context."""
        source = self._source(self._wanted(prompt), 0)[1]
        return source if isinstance(source, SavedPrompt) else self.save(source)

    def save(self, slot: int) -> SavedPrompt:
        return SavedPrompt(self._held[slot], self.context.save(slot))

    def _wanted(self, prompt: Tokens) -> Held:
        is_invariant = self.context.layout.invariant
        return Held(prompt, tiled_length(prompt, self._piece) if is_invariant else 0)

    def _reusable(self, held: Held, wanted: Held) -> int:
        """How many tokens were computed as `wanted` needs them, and leave it whole chunks."""
        layout, tiled = self.context.layout, wanted.tiled
        length = shared_length(held.tokens, wanted.tokens)
        if layout.exact:
            return min(length, len(wanted.tokens) - 1) // layout.chunk * layout.chunk
        if held.tiled != tiled:
            length = min(length, held.tiled, tiled)
        length = min(length, len(wanted.tokens) - SMALLEST_CHUNK)
        return max(0, min(length, tiled - TILE) if length < tiled else length)

    def _source(self, wanted: Held, slot: int) -> tuple[int, int | SavedPrompt]:
        """The most that can be reused, and where it is: in `slot` itself, if that is as good."""
        places: list[tuple[Held, int | SavedPrompt]] = [(self._held[slot], slot)]
        places += [(held, other) for other, held in enumerate(self._held)]
        places += [(parked.held, parked) for parked in self._parked]
        found = ((self._reusable(held, wanted), place) for held, place in places)
        return max(found, key=lambda pair: pair[0])

    def _read_on(self, slot: int, task: Task) -> Logits | None:
        prompt, wanted = task.prompt, self._wanted(task.prompt)
        start, source = self._source(wanted, slot)
        self._vacate(slot, prompt)
        if isinstance(source, SavedPrompt):
            self.context.restore(slot, source.state)
        elif source != slot:
            self.context.copy(source, slot)
        self.context.keep(slot, start)
        logits = self._read(slot, prompt, start, len(prompt), wanted.tiled)
        if len(prompt) >= SMALLEST_CHUNK:
            self._held[slot] = replace(wanted, reused=max([start, *task.forks]))
        return logits

    def _vacate(self, slot: int, coming: Tokens) -> None:
        leaving, self._held[slot] = self._held[slot], Held()
        kept = max(self.known(leaving.tokens), shared_length(leaving.tokens, coming))
        if not self._parks or leaving.reused - kept < _WORTH_PARKING:
            return
        if self.context.state_bytes(slot) <= _PARKED_BYTES:
            self._parked.append(SavedPrompt(leaving, self.context.save(slot)))
            while sum(parked.state.size for parked in self._parked) > _PARKED_BYTES:
                del self._parked[0]

    def _read_by_forks(self, slot: int, task: Task) -> Logits | None:
        prompt = task.prompt
        start = self._reuse_saved(slot, prompt)
        for fork in () if self.context.layout.exact else task.forks:
            fork = min(fork, len(prompt) - 1)
            if fork >= start + SMALLEST_CHUNK:
                self._read(slot, prompt, start, fork)
                self._save_fork(slot, prompt[:fork])
                start = fork
        return self._read(slot, prompt, start, len(prompt))

    def _reuse_saved(self, slot: int, prompt: Tokens) -> int:
        self._saved = [
            (tokens, state)
            for tokens, state in self._saved
            if len(tokens) < len(prompt) and prompt[: len(tokens)] == tokens
        ]
        if not self._saved:
            self.context.keep(slot, 0)
            return 0
        tokens, state = self._saved[-1]
        self.context.restore(slot, state)
        return len(tokens)

    def _save_fork(self, slot: int, tokens: Tokens) -> None:
        used = sum(state.size for _, state in self._saved)
        if used + self.context.state_bytes(slot) <= _SAVED_BYTES:
            self._saved.append((tokens, self.context.save(slot)))

    def _read(
        self, slot: int, prompt: Tokens, start: int, end: int, tiled: int = 0
    ) -> Logits | None:
        layout, rest, logits = self.context.layout, max(start, tiled), None
        fewest = 1 if layout.exact else SMALLEST_CHUNK
        most = TILE - 1 if layout.invariant else layout.chunk
        cuts = chain(chunks(start, rest, TILE, layout.chunk), chunks(rest, end, fewest, most))
        for first, after in cuts:
            logits = self.context.read(slot, first, prompt[first:after], after == len(prompt))
            self.computed += after - first
        return logits
