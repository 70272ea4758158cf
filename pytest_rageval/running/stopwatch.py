"""Times the replies that were really computed."""

from collections.abc import Sequence
from contextlib import closing
from time import perf_counter

from pytest_rageval.core.exchange import Request
from pytest_rageval.models.cache import Replies
from pytest_rageval.running.dialogue import Answerer


class Stopwatch:
    """Leaves out cached replies and the first computed one, which waits for weights to load."""

    def __init__(self) -> None:
        self._seconds: dict[Request, float] = {}
        self._warm = False

    def timed(self, answerer: Answerer) -> Answerer:
        def stream(requests: Sequence[Request]) -> Replies:
            began = perf_counter()
            with closing(answerer(requests)) as replies:
                for index, reply in replies:
                    if self._warm and not reply.cached:
                        self._seconds[requests[index]] = perf_counter() - began
                    self._warm |= not reply.cached
                    yield index, reply
                    began = perf_counter()

        return stream

    def take(self, request: Request) -> float | None:
        """A request that several cases share counts once."""
        return self._seconds.pop(request, None)
