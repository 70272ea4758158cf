"""Waits for what a user's async function returns."""

import asyncio
from collections.abc import Awaitable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from threading import Thread
from typing import Any

_SECONDS_TO_STOP = 5


class Awaiter:
    """Runs awaitables on one loop, since async clients are bound to the loop they first used."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._shared = False

    def wait(self, result: Awaitable[Any], stop: Future[None] | None = None) -> Any:
        """On a shared loop, a `stop` that is done cancels it."""
        loop = self._loop = self._loop or asyncio.new_event_loop()
        if self._shared:
            done = asyncio.run_coroutine_threadsafe(_awaited(result), loop)
            ends: list[Future[Any]] = [done, stop or done]
            try:
                wait(ends, return_when=FIRST_COMPLETED)
            finally:
                done.cancel()
            value, exit_ = done.result()
            if exit_:
                raise exit_
            return value
        if _in_a_loop():
            # An async test is calling, and a thread runs one loop at a time.
            with self.shared():
                return self.wait(result, stop)
        task = asyncio.ensure_future(result, loop=loop)
        try:
            return loop.run_until_complete(task)
        finally:
            task.cancel()

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Runs the loop in a thread of its own, so that many threads can wait at once."""
        loop = self._loop = self._loop or asyncio.new_event_loop()
        thread = Thread(target=loop.run_forever, daemon=True)
        thread.start()
        self._shared = True
        try:
            yield
        finally:
            self._shared = False
            loop.call_soon_threadsafe(loop.stop)
            thread.join(_SECONDS_TO_STOP)
            if thread.is_alive():  # A call that hangs is blocking it.
                self._loop = None

    def close(self) -> None:
        if self._loop is None:
            return
        if (left := asyncio.all_tasks(self._loop)) and not _in_a_loop():
            for task in left:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(left, timeout=_SECONDS_TO_STOP))
        self._loop.close()
        self._loop = None


async def _awaited(result: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """The value, or else an exit that would end the loop for everyone."""
    try:
        return await result, None
    except (SystemExit, KeyboardInterrupt) as exit_:
        return None, exit_


def _in_a_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
