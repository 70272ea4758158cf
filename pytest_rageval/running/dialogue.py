"""Runs generators that yield requests and are sent replies, many in one batch."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Asking, Claim, Reply, Request
from pytest_rageval.core.records import UNMEASURED
from pytest_rageval.core.seeding import digest

Answerer = Callable[[Sequence[Any]], Generator[tuple[int, Reply], None, None]]
"""A model's `stream`, or a pipeline or a log in its place."""


def sampled(request: Request, earlier: Counter[Request], *asker: object) -> Request:
    """Makes it a sample of its own, by who asks and how often they have asked it before."""
    earlier[request] += 1
    number = int(digest(asker, earlier[request]), 16) % 2**31
    return request if request.repeat else replace(request, repeat=number)


class Dialogue:
    """It ends when its generator returns or raises, or at a reply that overflowed or erred."""

    def __init__(self, asking: Asking[Any]) -> None:
        self._asking = asking
        self._single = False
        self.waiting: Sequence[Any] = ()
        """Requests; from a scorer, also claims."""
        self.exchanges: list[tuple[Request, Reply]] = []
        self.result: Any = None
        self.error: Exception | None = None
        self._send(None)

    def catch_up(self, replies: Mapping[Request, Reply]) -> None:
        while self.waiting and all(request in replies for request in self.waiting):
            given = [replies[request] for request in self.waiting]
            self.exchanges += zip(self.waiting, given, strict=True)
            self.waiting = ()
            if not any(reply.finish in UNMEASURED for reply in given):
                self._send(given[0] if self._single else given)

    def _send(self, replies: Reply | list[Reply] | None) -> None:
        try:
            asked = self._asking.send(replies)
            while not asked:
                asked = self._asking.send([])
            self._single = isinstance(asked, Request | Claim)
            self.waiting = (asked,) if isinstance(asked, Request | Claim) else tuple(asked)
        except StopIteration as end:
            self.result = end.value
        except Exception as error:
            self.error = error


class Batch:
    """Answers dialogues in rounds, as far as is needed. Equal requests run once."""

    def __init__(
        self,
        answerer: Answerer,
        dialogues: Iterable[Dialogue],
        on_reply: Callable[[float], None] = lambda share: None,
    ) -> None:
        self._answerer, self._on_reply = answerer, on_reply
        self._dialogues = list(dialogues)
        self._round: list[Request] = []
        self._stream: Generator[tuple[int, Reply], None, None] | None = None
        self._unanswered = 0
        self.replies: dict[Request, Reply] = {}
        self.fatal: str | None = None
        """Why the answerer cannot work at all."""

    def finish(self, dialogue: Dialogue) -> None:
        dialogue.catch_up(self.replies)
        try:
            while dialogue.waiting:
                self._advance()
                dialogue.catch_up(self.replies)
        except BaseException:
            # Such as a test's timeout. It ended the stream, so the others start a new round.
            self._dialogues.remove(dialogue)
            self.close()
            raise

    def finish_round(self) -> None:
        """Frees the answerer, which serves one stream at a time."""
        while self._unanswered:
            self._advance()
        self.close()

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._unanswered = 0

    def _advance(self) -> None:
        try:
            if not self._unanswered:
                self._begin_round()
            assert self._stream
            index, reply = next(self._stream)
            self.replies[self._round[index]] = reply
            self._unanswered -= 1
        except Exception as error:
            if isinstance(error, RagevalError):
                self.fatal = str(error)
            failed = Reply("", "error", self.fatal or f"Model fault: {error!r}")
            self.replies = dict.fromkeys(self._round, failed) | self.replies
            self._unanswered = 0
        self._on_reply(len(self.replies) / (len(self.replies) + self._unanswered))

    def _begin_round(self) -> None:
        self.close()
        for dialogue in self._dialogues:
            dialogue.catch_up(self.replies)
        asked = dict.fromkeys(request for each in self._dialogues for request in each.waiting)
        self._round = [request for request in asked if request not in self.replies]
        self._unanswered = len(self._round)
        self._stream = self._answerer(self._round)
