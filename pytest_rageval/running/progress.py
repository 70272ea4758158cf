"""A line now and then on how far a long run is."""

from collections import Counter
from collections.abc import Callable
from time import monotonic

from pytest_rageval.running.plan import RunPlan

_SECONDS_BETWEEN_LINES = 30
_REPLIES_FOR_A_PACE = 24
"""The engine reads this many prompts before it may finish one, so the first ones seem slow."""


class Progress:
    """Counts work by batch, since a batch's first case waits for much of the batch."""

    def __init__(self, plan: RunPlan, write: Callable[[str], None]) -> None:
        self._write = write
        self._batch_of = {nodeid: expected.batch for nodeid, expected in plan.expected.items()}
        self._unreported = Counter(self._batch_of.values())
        self._cost: Counter[int] = Counter()
        for expected in plan.expected.values():
            self._cost[expected.batch] += expected.cost
        self._cases = len(self._batch_of)
        self._shares: dict[int, float] = {}
        self._left = float(self._cost.total())
        self._paid = 0.0
        self._replies = 0
        self._began = self._paid_at = self._last_line = monotonic()

    def answered(self, batch: int, share: float) -> None:
        """The model has answered this share of a batch's requests."""
        now = monotonic()
        # Replies come in bursts, so the pace is that up to the end of the previous one.
        if now - self._last_line >= _SECONDS_BETWEEN_LINES and self._left > 0:
            self._last_line = now
            self._print(now)
        if (cost := (share - self._shares.get(batch, 0)) * self._cost[batch]) > 0:
            self._shares[batch] = share
            self._left -= cost
            # Cached replies come at once, and say nothing of the pace of the rest.
            if now - self._began > 1:
                self._paid += cost
                self._replies += 1
                self._paid_at = now

    def reported(self, nodeid: str) -> None:
        if (batch := self._batch_of.pop(nodeid, None)) is not None:
            self._unreported[batch] -= 1
            self.answered(batch, 0 if self._unreported[batch] else 1)

    def _print(self, now: float) -> None:
        text = f"rageval: {self._cases - len(self._batch_of):,} of {self._cases:,} cases done"
        if self._replies >= _REPLIES_FOR_A_PACE or self._paid >= self._left:
            end = self._paid_at + (self._paid_at - self._began) * self._left / self._paid
            text += f", about {_duration(end - now)} left" if end > now else ""
        self._write(text)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, round(seconds / 5) * 5)} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} h"
