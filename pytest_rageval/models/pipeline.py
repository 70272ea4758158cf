"""Calls a user's RAG pipeline: a question in, an answer and its retrieved passages out."""

import inspect
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Query, Reply
from pytest_rageval.models.function import Awaiter
from pytest_rageval.models.results import reply_from


def check_pipeline(function: Callable[..., Any], *, injected: bool, history: bool = False) -> None:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    try:
        signature.bind("question", **({"passages": []} if injected else {}))
    except TypeError:
        form = "(question, passages=None), and use the passages when given" if injected else ""
        raise RagevalError(
            f"The pipeline {getattr(function, '__name__', 'object')}{signature} does not suit "
            f"this suite. Make it take {form or '(question)'}."
        ) from None
    try:
        signature.bind_partial(**({"history": []} if history else {}))
    except TypeError:
        raise RagevalError(
            "This question follows earlier turns, and the pipeline takes no `history`. Add the "
            'argument history=None: it gets a list of {"role": ..., "content": ...}.'
        ) from None


class PipelineCaller:
    def __init__(self) -> None:
        self._awaiter = Awaiter()

    def call(self, function: Callable[..., Any], query: Query | None) -> Reply:
        """Any failure is the reply's own."""
        try:
            if query is None:
                raise RagevalError("This suite cannot run through a pipeline. Remove pipeline=.")
            given: dict[str, list[Any]] = {}
            if query.passages is not None:
                given["passages"] = list(query.passages)
            if query.history:
                given["history"] = [asdict(turn) for turn in query.history]
            check_pipeline(function, injected="passages" in given, history="history" in given)
            result = function(query.question, **given)
            if inspect.isawaitable(result):
                result = self._awaiter.wait(result)
            return reply_from(result, query)
        except RagevalError as error:
            return Reply("", "error", str(error))
        except (Exception, SystemExit) as error:
            return Reply("", "error", f"The pipeline raised {type(error).__name__}: {error}")

    def close(self) -> None:
        self._awaiter.close()
