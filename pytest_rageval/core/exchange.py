"""What is asked of a model, and what comes back."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True)
class Query:
    """A request without our wording, for a pipeline that writes its own prompt."""

    question: str
    passages: tuple[str, ...] | None = None
    """None leaves retrieval to the pipeline; () is an empty context."""
    history: tuple[Message, ...] = ()
    """The turns of the conversation before the question."""
    wants_answer: bool = True
    """False for a retriever that is tested alone."""


@dataclass(frozen=True)
class Request:
    """One chat completion. Equal requests run once; temperature and seed are the run's."""

    messages: tuple[Message, ...]
    max_tokens: int
    stop: tuple[str, ...] = ()
    grammar: str | None = None
    """GBNF that the reply must match. Only the GGUF engine can enforce it."""
    labels: tuple[str, ...] = ()
    """Possible starts of the reply, whose probabilities are wanted."""
    repeat: int = 0
    """Tells repeated samples apart at a temperature above 0."""
    query: Query | None = None

    def __post_init__(self) -> None:
        # Requests are keys, so the lists that users naturally pass must become tuples.
        for name in ("messages", "stop", "labels"):
            if not isinstance(given := getattr(self, name), tuple):
                object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))


@dataclass(frozen=True)
class Claim:
    """Asks the entailment model whether the hypothesis follows from the premise.

    An empty one asks only whether it can read the language.
    """

    premise: str
    hypothesis: str
    language: str = "en"
    """A model that cannot read it gives a `problem`, and no probabilities."""


VERDICTS = ("entailment", "neutral", "contradiction")
"""The keys of the probabilities in the reply to a claim."""

Finish = Literal["stop", "length", "overflow", "error"]


@dataclass(frozen=True)
class Reply:
    text: str
    finish: Finish = "stop"
    problem: str | None = None
    """Why the request overflowed or erred."""
    probabilities: Mapping[str, float] | None = None
    """Of the request's labels, summing to 1. None where the model cannot tell."""
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    cached: bool = False
    passages: tuple[str, ...] | None = None
    """What a pipeline retrieved."""
    passage_ids: tuple[str, ...] | None = None
    """Their ids, with "" for one that has none. None where none has."""
    seconds: float | None = None
    """How long a pipeline took. None where a cached reply of the model saved it time."""
    tokens: int | None = None
    """All that a pipeline spent, on prompts and replies."""
    asked_model: bool = False
    """A pipeline made it with `rageval.ask`."""


Asking = Generator[Request | Claim | Sequence[Request] | Sequence[Claim], Any, T]
"""Yields a request, a claim or a list of either, and is sent the reply or the list of replies."""


def first_failure(replies: Iterable[Reply]) -> tuple[Literal["error", "overflow"], str] | None:
    """The first error, else the first overflow, with its problem."""
    problems = {reply.finish: reply.problem or reply.finish for reply in reversed(list(replies))}
    if "error" in problems:
        return "error", problems["error"]
    return ("overflow", problems["overflow"]) if "overflow" in problems else None


# Whether a reply was cached is left out, so that a rerun gives equal records.
_STORED = (
    *("probabilities", "prompt_tokens", "reply_tokens"),
    *("passages", "passage_ids", "seconds", "tokens"),
)


def exchange_json(request: Request, reply: Reply) -> dict[str, Any]:
    optional = {key: getattr(reply, key) for key in _STORED} | {"repeat": request.repeat or None}
    return {
        "messages": [vars(message) for message in request.messages],
        "max_tokens": request.max_tokens,
        "reply": reply.text,
        "finish": reply.finish,
        **{key: value for key, value in optional.items() if value is not None},
    }


def reply_from_json(exchange: Mapping[str, Any]) -> Reply:
    known = {key: exchange[key] for key in _STORED if key in exchange}
    known |= {key: tuple(known[key]) for key in ("passages", "passage_ids") if key in known}
    return Reply(exchange["reply"], exchange.get("finish", "stop"), **known)


class Tokenizer(Protocol):
    """Measures text in the evaluated model's tokens."""

    @property
    def exact(self) -> bool:
        """False where the model has no tokenizer and the counts are estimates."""

    def count(self, text: str) -> int:
        """Tokens of bare text."""

    def count_chat(self, messages: Sequence[Message]) -> int:
        """Tokens of a whole prompt, with the chat template."""
