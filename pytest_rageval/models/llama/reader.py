"""Reads prompts on half of the cores, while the other half reads or generates beside it.

The threads of one context wait for each other hundreds of times in every pass, and all wait for
Python between passes. Two contexts on the same weights do not. This is only for batch-invariant
models, whose replies cannot depend on which of the two read a prompt.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from pytest_rageval.models.llama.context import EngineFailure, LlamaContext, Weights, for_slots
from pytest_rageval.models.llama.layout import Layout
from pytest_rageval.models.llama.prefixes import SMALLEST_CHUNK, Tokens, shared_length
from pytest_rageval.models.llama.slots import Slots
from pytest_rageval.models.llama.tasks import Task

_READ_TWICE = 1 / 8
"""The share of a branch's tokens that may be read in both contexts. Splitting gains more."""
_OVERHANG = 9 / 8
"""Its work may be this many times what is left beside it, so that two long prompts are split."""


class _Claim(NamedTuple):
    task: Task
    tokens: int


class Reader:
    """Takes branches of the prefix tree from the end of the queue, and returns them at its front.

    Its thread runs `_read` and nothing else. `most_ahead` bounds the saved prompts in memory.
    """

    def __init__(
        self,
        weights: Weights,
        layout: Layout,
        piece: Callable[[int], bytes],
        cores: Callable[[], int],
        most_ahead: int,
    ) -> None:
        self._cores, self._most_ahead, self._beside = cores, most_ahead, layout.slots
        context = LlamaContext(weights, replace(layout, slots=1), self._own_threads)
        self._slots = Slots(context, piece, parks=False)
        self._claimed: deque[_Claim] = deque()
        self._sent: deque[tuple[_Claim, Future[Task]]] = deque()
        self._latest: Tokens = ()
        self._executor: ThreadPoolExecutor | None = None
        self._threads = 0
        self._failed = False

    @property
    def computed(self) -> int:
        return self._slots.computed

    @property
    def has_tasks(self) -> bool:
        return bool(self._claimed or self._sent)

    def threads_left(self) -> int:
        """For the other context."""
        if all(future.done() for _, future in self._sent):
            self._end_thread()
        return max(1, self._cores() - self._threads)

    def trade(self, waiting: deque[Task], slots: Slots) -> None:
        """Returns what it has read, and takes more. `slots` are those of the other context."""
        try:
            while self._sent and self._sent[0][1].done():
                waiting.appendleft(self._sent[0][1].result())
                self._sent.popleft()
            if not self._failed:
                self._send_more(waiting, slots)
        except (EngineFailure, CancelledError):
            self._failed = True
        if self._failed:
            # The other context answers them, or says what is wrong.
            waiting.extend(claim.task for claim in [*(c for c, _ in self._sent), *self._claimed])
            self.stop()

    def await_one(self) -> None:
        wait([self._sent[0][1]] if self._sent else [])

    def stop(self) -> None:
        """Drops its tasks, once the chunk that is being read is done."""
        self._end_thread()
        self._claimed.clear()
        self._sent.clear()
        self._latest = ()

    def close(self) -> None:
        self._end_thread()
        self._failed = True
        self._slots.context.close()

    def _send_more(self, waiting: deque[Task], slots: Slots) -> None:
        unused = sum(task.logits is not None for task in waiting)
        while unused + len(self._sent) < self._most_ahead:
            if not self._claimed and self._cores() > 1:
                self._claim_branch(waiting, slots)
            if not self._claimed:
                return
            self._send(self._claimed[0], slots)
            self._claimed.popleft()

    def _claim_branch(self, waiting: deque[Task], slots: Slots) -> None:
        """The shortest end of the queue that does not depend on the prompts before it."""
        unread = [task.prompt for task in waiting if task.logits is None]
        shared = [shared_length(*pair) for pair in pairwise([(), *unread])]
        if shared:
            shared[0] = slots.known(unread[0])
        new = [len(prompt) - length for prompt, length in zip(unread, shared, strict=True)]
        own = sum(claim.tokens for claim, future in self._sent if not future.done())
        branch, left = 0, sum(new)
        for at in reversed(range(1, len(unread))):
            branch, left = branch + new[at], left - new[at]
            if own + branch > _OVERHANG * left:
                return
            if shared[at] - slots.known(unread[at]) <= _READ_TWICE * branch:
                self._claimed.extendleft(_Claim(waiting.pop(), n) for n in reversed(new[at:]))
                return

    def _send(self, claim: _Claim, slots: Slots) -> None:
        task = claim.task
        if slots.known(task.prompt) > shared_length(self._latest, task.prompt) + SMALLEST_CHUNK:
            task = replace(task, saved=slots.lend(task.prompt))
        self._latest, self._threads = task.prompt, max(1, self._cores() // 2)
        self._executor = self._executor or ThreadPoolExecutor(1, "rageval-reader")
        self._sent.append((claim, self._executor.submit(self._read, task)))

    def _read(self, task: Task) -> Task:
        if task.saved:
            task = replace(task, saved=replace(task.saved, state=for_slots(task.saved.state, 1)))
        self._slots.take(task, ())
        ((_, logits),) = self._slots.read()
        saved = self._slots.save(0)
        saved = replace(saved, state=for_slots(saved.state, self._beside))
        return replace(task, saved=saved, logits=logits.copy())

    def _own_threads(self) -> int:
        if not (threads := self._threads):
            raise CancelledError
        return threads

    def _end_thread(self) -> None:
        """While it lives, OpenMP counts its idle workers, and makes the others sleep, not spin."""
        self._threads = 0
        if self._executor:
            self._executor.shutdown(cancel_futures=True)
            self._executor = None
