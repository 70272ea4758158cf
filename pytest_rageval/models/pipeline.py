"""Calls a user's RAG pipeline: a question in, an answer and its retrieved passages out."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Query, Reply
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


def call_pipeline(
    function: Callable[..., Any], query: Query | None, wait: Callable[[Awaitable[Any]], Any]
) -> Reply:
    """Raises `RagevalError` where the pipeline does not suit, and whatever the pipeline raises."""
    if query is None:
        raise RagevalError("This suite cannot run through a pipeline. Remove pipeline=.")
    given: dict[str, list[Any]] = {}
    if query.passages is not None:
        given["passages"] = list(query.passages)
    if query.history:
        given["history"] = [asdict(turn) for turn in query.history]
    check_pipeline(function, injected="passages" in given, history="history" in given)
    result = function(query.question, **given)
    return reply_from(wait(result) if inspect.isawaitable(result) else result, query)
