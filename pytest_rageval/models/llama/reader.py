"""Reads prompts on half of the cores, while the other half reads or generates beside it.

The threads of one context wait for each other hundreds of times in every pass, and all wait for
Python between passes. Two contexts on the same weights do not. This is only for batch-invariant
models, whose replies cannot depend on which of the two read a prompt.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from threading import Lock, Thread
from typing import NamedTuple

from pytest_rageval.models.llama.context import EngineFailure, LlamaContext, Weights, for_slots
from pytest_rageval.models.llama.layout import MOST_SLOTS, Layout
from pytest_rageval.models.llama.prefixes import SMALLEST_CHUNK, Tokens, shared_length
from pytest_rageval.models.llama.slots import Slots
from pytest_rageval.models.llama.tasks import Task

_READ_TWICE = 1 / 8
"""The share of a branch's tokens that may be read in both contexts. Splitting gains more."""
_OVERHANG = 9 / 8
"""Its work may take this many times what is left beside it, so that two long prompts are split."""


class _Claimed(NamedTuple):
    task: Task
    tokens: int


class Reader:
    """Takes branches of the prefix tree from the end of the queue, and returns them at its front.

    Each task gets a thread, and they take turns. A lasting one would keep its idle OpenMP workers,
    and with more workers than cores, those of the other context sleep where they should spin.
    The threads share only deques and a plain lock, which a Ctrl-C cannot leave half-way.
    `most_ahead` bounds the tokens of the saved prompts in memory.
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
        # With enough Ctrl-Cs, Python exits while a thread is still reading.
        context.close.atexit = weights.close.atexit = False
        self._slots, self._in_use = Slots(context, piece, parks=False), Lock()
        self._waiting: deque[Task] = deque()
        """The queue that its tasks came from."""
        self._claimed: deque[_Claimed] = deque()
        self._sent: deque[tuple[_Claimed, Thread]] = deque()
        self._inbox: deque[Task] = deque()
        self._outbox: deque[Task | Exception] = deque()
        self._latest: Tokens = ()
        self._share = 0.0
        """Of the cores."""
        self._failed = False

    @property
    def computed(self) -> int:
        return self._slots.computed

    @property
    def has_tasks(self) -> bool:
        return bool(self._claimed or self._sent)

    def threads_left(self) -> int:
        """For the other context."""
        cores = self._cores()
        return cores - cores // 2 if len(self._outbox) < len(self._sent) else cores

    def trade(self, waiting: deque[Task], slots: Slots) -> None:
        """Returns what it has read, and takes more. `slots` are those of the other context."""
        if waiting is not self._waiting:
            self._give_back()
            self._waiting = waiting
        try:
            while self._outbox:
                if isinstance(found := self._outbox.popleft(), Exception):
                    raise found
                waiting.appendleft(found)
                self._sent.popleft()
            self._send_more(slots)
        except EngineFailure:
            # The other context answers them, or says what is wrong.
            self._failed = True
            self._give_back()

    def await_all(self) -> None:
        """Reads with every core, as the other context has nothing to do."""
        self._share = 1
        for _, thread in self._sent:
            thread.join()

    def stop(self) -> None:
        """Reads no further chunk."""
        self._share = 0

    def close(self) -> None:
        self._failed = True
        self._give_back()
        self._slots.context.close()

    def _give_back(self) -> None:
        self.stop()
        with self._in_use:
            self._inbox.clear()
            self._outbox.clear()
        self._claimed.extendleft(claim for claim, _ in reversed(self._sent))
        self._sent.clear()
        self._latest = ()
        self._unclaim()

    def _unclaim(self) -> None:
        self._waiting.extend(claim.task for claim in self._claimed)
        self._claimed.clear()

    def _send_more(self, slots: Slots) -> None:
        ready = [task for task in self._waiting if task.logits is not None]
        if len(ready) == len(self._waiting):
            self._unclaim()  # the other context has nothing left to read
        ahead = [len(task.prompt) for task in [*ready, *(claim.task for claim, _ in self._sent)]]
        while len(ahead) < MOST_SLOTS:
            if not (self._claimed or self._failed) and (cores := self._cores()) > 1:
                self._claim_branch(slots, pace=(cores // 2) / (cores - cores // 2))
            if not self._claimed:
                return
            ahead.append(len(self._claimed[0].task.prompt))
            if sum(ahead) > self._most_ahead:
                return
            self._send(self._claimed[0], slots)
            self._claimed.popleft()

    def _claim_branch(self, slots: Slots, pace: float) -> None:
        """The shortest end of the queue that does not depend on the prompts before it."""
        waiting = self._waiting
        unread = [task for task in waiting if task.logits is None]
        new = [len(task.prompt) - slots.known(task.prompt) for task in unread[:1]]
        new += [len(task.prompt) - task.shared for task in unread[1:]]
        own = sum(claim.tokens for claim, _ in list(self._sent)[len(self._outbox) :])
        branch, left = 0, sum(new)
        for at in reversed(range(1, len(unread))):
            branch, left = branch + new[at], left - new[at]
            if own + branch > _OVERHANG * pace * left:
                return
            if unread[at].shared - slots.known(unread[at].prompt) <= _READ_TWICE * branch:
                self._claimed.extendleft(_Claimed(waiting.pop(), n) for n in reversed(new[at:]))
                return

    def _send(self, claim: _Claimed, slots: Slots) -> None:
        task = claim.task
        if slots.known(task.prompt) > shared_length(self._latest, task.prompt) + SMALLEST_CHUNK:
            task = replace(task, saved=slots.lend(task.prompt))
        self._latest, self._share = task.prompt, 1 / 2
        thread = Thread(target=self._take_turn, name="rageval-reader")
        self._inbox.append(task)
        thread.start()
        self._sent.append((claim, thread))

    def _take_turn(self) -> None:
        with self._in_use:
            try:
                if self._inbox:
                    self._outbox.append(self._read(self._inbox.popleft()))
            except Exception as failure:
                self._outbox.append(failure)

    def _read(self, task: Task) -> Task:
        if task.saved:
            task = replace(task, saved=replace(task.saved, state=for_slots(task.saved.state, 1)))
        self._slots.take(task, ())
        ((_, logits),) = self._slots.read()
        if not task.job.takes_steps:
            return replace(task, saved=None, logits=logits.copy())
        saved = self._slots.save(0)
        saved = replace(saved, state=for_slots(saved.state, self._beside))
        return replace(task, saved=saved, logits=logits.copy())

    def _own_threads(self) -> int:
        if not (share := self._share):
            raise EngineFailure("the reader was stopped")
        return max(1, int(share * self._cores()))
