"""Slots that share one KV cache: a prefix is stored once, and many prompts go into one batch."""

from collections.abc import Collection, Iterator, Sequence

from pytest_rageval.models.llama.context import BatchRow, LlamaContext, Logits
from pytest_rageval.models.llama.prefixes import Tokens, cheapest, shared_length, tree_size
from pytest_rageval.models.llama.tasks import Task


class Pool:
    def __init__(self, context: LlamaContext) -> None:
        self.context = context
        self.computed = 0
        """Prompt tokens computed or queued so far."""
        self._held: list[Tokens] = [()] * context.slots
        self._reserved: dict[int, int] = {}
        """The room for its reply, of each slot that may hold more than its prompt."""
        self._rows: list[BatchRow] = []
        """The next batch: a tree in which each token lists the slots that it belongs to."""
        self._queued: dict[int, list[BatchRow]] = {}

    def take(self, task: Task, busy: Collection[int]) -> int | None:
        """Queues the task's prompt in a slot, unless the batch or the cache is full."""
        self._release(busy)
        prompt, room = task.prompt, task.job.length - len(task.prompt)
        idle = [slot for slot in range(len(self._held)) if slot not in busy]
        if not idle or self._overflows([prompt, *(self._held[slot] for slot in busy)], room):
            return None
        shared = [shared_length(held, prompt) for held in self._held]
        start = min(max(shared), len(prompt) - 1)
        if self._rows and len(self._rows) + len(prompt) - start > self.context.layout.chunk:
            return None
        slot = cheapest(idle, self._held, prompt)
        source = slot if shared[slot] == max(shared) else shared.index(max(shared))
        joined = [row for row in self._queued.get(source, ()) if row.position < start]
        self._held[slot], self._reserved[slot] = (), room
        self.context.keep(slot, start if source == slot else 0)
        self.context.share(source, slot, start - len(joined))
        while self._overflows([prompt, *self._held], 0):
            self._evict(cheapest([one for one in idle if self._held[one]], self._held, prompt))
        for row in joined:
            row.slots.append(slot)
        own = [BatchRow([slot], at, prompt[at]) for at in range(start, len(prompt))]
        self._held[slot], self._queued[slot] = prompt, joined + own
        self._rows += own
        self.computed += len(own)
        return slot

    def read(self) -> Iterator[tuple[int, Logits]]:
        """Computes the queued prompts. Each one's logits are valid until the next is asked for."""
        rows, queued, size = self._rows, self._queued, self.context.layout.chunk
        self._rows, self._queued = [], {}
        # If this is interrupted, the slots must not seem to hold their prompts.
        prompts = {slot: self._held[slot] for slot in queued}
        for slot in queued:
            self._held[slot] = ()
        for first in range(0, len(rows), size):
            batch = rows[first : first + size]
            ends = [at for at, row in enumerate(batch) if row is queued[row.slots[0]][-1]]
            for at, logits in zip(ends, self.context.decode(batch, ends), strict=True):
                slot = batch[at].slots[0]
                self._held[slot] = prompts[slot]
                yield slot, logits

    def forget(self) -> None:
        self._held = [()] * len(self._held)
        self._reserved = dict.fromkeys(range(len(self._held)), 0)
        self._rows, self._queued = [], {}

    def _release(self, busy: Collection[int]) -> None:
        """Frees the cells of replies that have ended."""
        for slot in [slot for slot in self._reserved if slot not in busy]:
            self.context.keep(slot, len(self._held[slot]))
            del self._reserved[slot]

    def _evict(self, slot: int) -> None:
        self._held[slot] = ()
        self.context.keep(slot, 0)

    def _overflows(self, prompts: Sequence[Tokens], room: int) -> bool:
        # A prompt's last token is computed even if another has it, so each fork may hold one twice.
        twice = sum(map(bool, prompts)) - 1
        needed = tree_size(prompts) + twice + sum(self._reserved.values()) + room
        return needed > self.context.layout.slots * self.context.layout.context
