"""Runs jobs together: prompts enter free slots, then all replies advance in step."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_rageval.core.exchange import Reply
from pytest_rageval.models.cache import Replies
from pytest_rageval.models.llama.context import EngineFailure, Logits, State
from pytest_rageval.models.llama.pool import Pool
from pytest_rageval.models.llama.reader import Reader
from pytest_rageval.models.llama.replying import Job, Replying, reply_to
from pytest_rageval.models.llama.slots import Slots
from pytest_rageval.models.llama.tasks import Task, in_sharing_order
from pytest_rageval.models.llama.vocabulary import Vocabulary

_UNANSWERED_TOKENS = 8192
"""Long prompts wait for this much to be answered, or progress would stall for minutes."""

Finished = list[tuple[int, Reply]]


@dataclass
class _Running:
    index: int
    job: Job
    cost: int
    replying: Replying | None = None
    """None until its prompt is read."""
    after_prompt: State | None = None
    """Where labels start from, on a model that cannot rewind."""
    held: int = 0
    step: tuple[int, int] = (0, 0)


def _failed(failure: EngineFailure) -> Reply:
    return Reply("", "error", f"llama.cpp failed: {failure}")


class Batcher:
    def __init__(
        self, slots: Slots | Pool, reader: Reader | None, vocabulary: Vocabulary, most_rows: int
    ) -> None:
        self._slots, self._reader = slots, reader
        self._context = slots.context
        self._vocabulary = vocabulary
        self._most_rows = most_rows
        self._running: dict[int, _Running] = {}

    def run(self, jobs: Sequence[Job]) -> Replies:
        waiting, reader = in_sharing_order(jobs), self._reader
        try:
            while waiting or self._running or (reader and reader.has_tasks):
                yield from self._turn(waiting)
        finally:
            if reader:
                reader.stop()

    def _turn(self, waiting: deque[Task]) -> Finished:
        """Admits prompts if it can, and otherwise advances the replies."""
        finished: Finished = []
        try:
            if self._reader and isinstance(self._slots, Slots):
                if not (waiting or self._running):
                    self._reader.await_all()
                self._reader.trade(waiting, self._slots)
            before = len(waiting)
            self._admit(waiting, finished)
            if len(waiting) == before:
                if not waiting:
                    self._close_gaps()
                for group in self._groups():
                    finished += self._advance(group)
        except EngineFailure as failure:
            self._slots.forget()
            finished += [(lost.index, _failed(failure)) for lost in self._running.values()]
            self._running = {}
        except BaseException:
            self._slots.forget()
            raise
        return finished

    def _admit(self, waiting: deque[Task], finished: Finished) -> None:
        """Reads as many prompts as go into one batch."""
        while waiting and sum(one.cost for one in self._running.values()) < _UNANSWERED_TOKENS:
            task, before = waiting[0], self._slots.computed
            try:
                slot = self._slots.take(task, self._running)
                if slot is None:
                    break
                self._running[slot] = _Running(task.index, task.job, self._slots.computed - before)
            except EngineFailure as failure:
                finished.append((task.index, _failed(failure)))
            waiting.popleft()
        context = self._context
        for slot, logits in self._slots.read():
            running = self._running[slot]
            if running.job.longest_label > 1 and not context.rewinds:
                running.after_prompt = context.save(slot)
            running.replying = reply_to(running.job, self._vocabulary, logits, context.rewinds)
            finished += self._resume(slot, None)

    def _groups(self) -> list[list[int]]:
        """The slots that advance together. With a KV cache each, only neighbours can."""
        groups: list[list[int]] = []
        for slot in sorted(self._running):
            is_apart = self._context.layout.invariant and slot - 1 not in self._running
            if not groups or is_apart or len(groups[-1]) == self._most_rows:
                groups.append([])
            groups[-1].append(slot)
        return groups

    def _resume(self, slot: int, logits: Logits | None) -> Finished:
        running = self._running[slot]
        try:
            replying = running.replying
            assert replying
            running.step = next(replying) if logits is None else replying.send(logits)
        except StopIteration as done:
            return [(self._running.pop(slot).index, done.value)]
        except EngineFailure as failure:
            return [(self._running.pop(slot).index, _failed(failure))]
        return []

    def _advance(self, slots: Sequence[int]) -> Finished:
        rows = []
        for slot in slots:
            running = self._running[slot]
            (kept, token), start = running.step, len(running.job.prompt.tokens)
            if kept < running.held:
                if running.after_prompt is None:
                    self._context.keep(slot, start + kept)
                else:
                    self._context.restore(slot, running.after_prompt)
            running.held = kept + 1
            rows.append((slot, start + kept, token))
        logits = self._context.step(rows)
        return [done for row, slot in enumerate(slots) for done in self._resume(slot, logits[row])]

    def _close_gaps(self) -> None:
        """Each gap between groups costs a pass over the weights."""
        while self._running and isinstance(self._slots, Slots) and self._context.layout.invariant:
            first, last = min(self._running), max(self._running)
            gap = next((slot for slot in range(first, last) if slot not in self._running), None)
            if gap is None:
                return
            self._slots.move(last, gap)
            self._running[gap] = self._running.pop(last)
