"""Two ways to stop waiting for a function that hangs.

Each takes `is_late(over)`, which waits until `over` is done or the time is up, and tells which.
"""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")
IsLate = Callable[[Future[Any]], bool]


class TimedOut(BaseException):
    """No `Exception`, so that it passes the pipeline's own handlers."""


def in_thread(work: Callable[[], T]) -> Future[T]:
    """The thread has this one's context variables, and cannot keep the process from ending."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return result


def left_behind_if_late(work: Callable[[], T], is_late: IsLate) -> T:
    if is_late(result := in_thread(work)):
        raise TimedOut
    return result.result()


def interrupted_if_late(work: Callable[[], T], is_late: IsLate) -> T:
    """Runs it in this thread, since some objects, such as SQLite's, work in no other."""
    main = threading.main_thread()
    if threading.current_thread() is not main or not hasattr(signal, "pthread_kill"):
        return work()
    over: Future[None] = Future()

    def interrupt(*_: object) -> None:
        if not over.done():
            raise TimedOut

    def watch() -> bool:
        late = is_late(over)
        while not over.done():  # Again and again, as a bare `except` swallows it.
            signal.pthread_kill(main.ident or 0, signal.SIGVTALRM)
            wait([over], 1)
        return late

    # SIGALRM is pytest-timeout's.
    earlier = signal.signal(signal.SIGVTALRM, interrupt)
    watcher = in_thread(watch)
    try:
        result = work()
    finally:
        over.set_result(None)
        was_late = watcher.result()
        signal.signal(signal.SIGVTALRM, earlier or signal.SIG_DFL)
    if was_late:
        raise TimedOut
    return result
