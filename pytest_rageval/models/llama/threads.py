"""How many threads to compute with, on a machine that may have other work."""

import os
import time

import psutil

_SAMPLE_SECONDS = 0.25
_SPARE = 0.3
"""A core counts as free while others use less of it than this."""


def _sample() -> tuple[float, float, int]:
    """The time, the seconds that other processes have computed on our cores, and those cores."""
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity"):
        allowed = os.sched_getaffinity(0)
        cores = [core for number, core in enumerate(cores) if number in allowed] or cores
    busy = sum(core.user + core.system for core in cores)
    # Work at a lowered priority gives way, unless ours is lowered too.
    if hasattr(os, "nice") and os.nice(0) > 0:
        busy += sum(core.nice for core in cores)
    return time.monotonic(), busy - time.process_time(), len(cores)


class FreeCores:
    """Threads spin until the slowest has finished a step, so one without a core stalls all."""

    def __init__(self, most: int) -> None:
        self._most = self._free = most
        self._last = _sample()

    def __call__(self) -> int:
        then, before, _ = self._last  # at once, since the reader's thread calls this too
        if time.monotonic() - then >= _SAMPLE_SECONDS:
            now, others, cores = self._last = _sample()
            taken = (others - before) / (now - then)
            self._free = max(1, min(self._most, int(cores - taken + _SPARE)))
        return self._free
