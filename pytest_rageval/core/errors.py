"""The error that users see without a traceback."""

import difflib
from collections.abc import Iterable

from pytest_rageval.core.secrets import redact


class RagevalError(Exception):
    """Bad input. The message says what is wrong, where, and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists some."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(word, choices, n=1, cutoff=0.6):
        return f"Did you mean '{nearest[0]}'?"
    more = ", ..." if len(choices) > 12 else ""
    return f"Choose from: {', '.join(choices[:12]) or '(none)'}{more}."
