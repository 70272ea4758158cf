"""Turns one request into one reply from the server."""

import re
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Message, Reply, Request
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.endpoint.client import CallError, Client, RefusedError
from pytest_rageval.models.endpoint.completions import read_completion, usage
from pytest_rageval.models.endpoint.refusals import FEW_LOGPROBS, is_overflow, is_unfinished
from pytest_rageval.models.endpoint.served import OLLAMA, Served, loaded_context
from pytest_rageval.models.endpoint.truncation import TruncationWatch
from pytest_rageval.models.estimate import EstimatingTokenizer
from pytest_rageval.models.overflow import overflow_reply
from pytest_rageval.models.turns import JOINED_NOTE, NO_SYSTEM_NOTE, alternating, without_system

MOST_FAILURES_IN_A_ROW = 8
_TOP_LOGPROBS = 20
"""The most that OpenAI's API allows."""
_CONTROL_TOKEN = re.compile(
    r"<[|｜][\w▁]+[|｜]?>|<\w+\|>|<seed:\w+>|</s>|<(?:start|end)_of_turn>"
    r"|\[/?(?:INST|SYSTEM_PROMPT)\]"
)
_MORE_CONTEXT = "give it a larger context (Ollama: OLLAMA_CONTEXT_LENGTH)"
_NOTES = {"system_role": NO_SYSTEM_NOTE, "repeated_role": JOINED_NOTE}
_WARNINGS = {
    "usage": "The server does not count prompts' tokens, so a prompt that it cut would go "
    "unnoticed. Set context to the server's context size.",
    "probabilities": "The server gave no usable probabilities for some replies, which the figures "
    "that need them leave out. A GGUF model gives them for all.",
    "grammar": "This server cannot enforce a grammar, so replies were not held to one.",
    "control": "Some prompts hold text that looks like a control token, such as <|im_end|>, and a "
    "server may obey it. A GGUF model run in-process keeps it as text.",
    "crowded": "Requests together filled the context that the server's slots share, so the rest "
    "went one at a time. For speed, give llama-server a larger --ctx-size.",
    "seed": "The server takes no seed, so sampled replies cannot be repeated.",
    "temperature": "The server takes no temperature for this model, so its replies are sampled "
    "and vary from run to run.",
    "unchecked": "The server refused the requests that check for cut prompts, so a prompt that it "
    "cut would go unnoticed. Set context to the server's context size.",
    "thought": "The model thinks although enable_thinking is off, which uses up its reply limit. "
    "Allow for that with extra_reply_tokens.",
}


class Chat:
    def __init__(self, client: Client, served: Served, settings: Settings) -> None:
        self._client = client
        self._served = served
        self._settings = settings
        self._watch = TruncationWatch(self._count)
        self._refused: set[str] = set()
        self._noticed: set[str] = set()
        self._loaded_context: int | None = None
        self._failures_in_a_row = 0
        self._broken = ""
        """Why no request can work; those that were waiting are then not sent."""
        self.context = min(filter(None, (settings.context, served.context)), default=None)

    @property
    def warnings(self) -> list[str]:
        return [text for name, text in _WARNINGS.items() if name in self._noticed]

    @property
    def notes(self) -> list[str]:
        return [text for part, text in _NOTES.items() if part in self._refused]

    async def reply(self, request: Request) -> Reply:
        # A server that states its context is more reliable than our estimate.
        if self.context and self.context != self._served.context:
            length = EstimatingTokenizer().count_chat(request.messages)
            if length + request.max_tokens > self.context:
                return overflow_reply(length, request.max_tokens, self.context, exact=False)
        async with self._client.slots:
            if self._broken:
                raise RagevalError(self._broken)
            try:
                return await self._ask(request)
            except RagevalError as error:
                self._broken = str(error)
                raise

    async def _ask(self, request: Request) -> Reply:
        try:
            reply = read_completion(await self._complete(request), request)
            self._failures_in_a_row = 0
            return await self._checked(request, reply)
        except CallError as error:
            return self._failed(error)

    async def _checked(self, request: Request, reply: Reply) -> Reply:
        """An overflow in place of a reply to a prompt that did not fit after all."""
        if reply.finish not in ("stop", "length"):
            return reply
        counted = reply.prompt_tokens
        if counted and self.context and counted + request.max_tokens > self.context:
            return overflow_reply(counted, request.max_tokens, self.context)
        if counted and (problem := await self._silent_cut(request, counted)):
            return Reply("", "overflow", f"{problem}; {_MORE_CONTEXT}")
        thinks = reply.text.startswith("<think>") and not self._settings.enable_thinking
        noticed = {
            "usage": not counted and not self.context,
            "probabilities": request.labels and reply.probabilities is None,
            "grammar": request.grammar and self._served.server != "llama-server",
            "control": any(_CONTROL_TOKEN.search(m.content) for m in request.messages),
            "seed": "seed" in self._refused,
            "temperature": "temperature" in self._refused,
            # A judge's verdict is asked for again, with room to think.
            "thought": thinks and reply.finish == "length" and request.max_tokens > 1,
            "crowded": self._client.crowded,
        }
        self._noticed.update(name for name, seen in noticed.items() if seen)
        return reply

    async def _silent_cut(self, request: Request, counted: int) -> str | None:
        """How the server lost a part of the prompt, of which it `counted` this many tokens."""
        if self._served.server == OLLAMA and not self._loaded_context:
            self._loaded_context = await loaded_context(self._client, self._served.name)
        # Where its context fills during a reply, Ollama drops early tokens and goes on.
        if self._loaded_context and counted + request.max_tokens > self._loaded_context:
            return (
                f"a prompt of at least {counted} tokens and a reply of up to {request.max_tokens} "
                f"do not fit the server's context of {self._loaded_context} tokens"
            )
        if self._served.is_strict or "unchecked" in self._noticed:
            return None
        try:
            if least := await self._watch.true_length(request.messages, counted):
                return (
                    f"the server cut a prompt of at least {least} tokens to {counted} without "
                    "saying so"
                )
        except CallError as error:
            if error.passing:
                raise
            self._noticed.add("unchecked")
        return None

    def _failed(self, error: CallError) -> Reply:
        url = self._client.address.url
        if is_overflow(error.status, str(error)):
            return Reply("", "overflow", f"the server refused the prompt's length: {error}")
        if is_unfinished(str(error)):
            return Reply("", "length")
        if error.status in (404, 405):
            raise RagevalError(
                f"{url} has no chat completions for '{self._served.name}' ({error}). "
                "Check the URL, which usually ends in /v1, and endpoint_model."
            ) from None
        self._failures_in_a_row += error.passing
        if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            raise RagevalError(
                f"{url} failed {MOST_FAILURES_IN_A_ROW} requests in a row, the last with: {error}. "
                "See the server's log. If it is overloaded, lower slots."
            ) from None
        return Reply("", "error", f"{url}: {error}")

    async def _count(self, text: str) -> int | None:
        return usage(await self._complete(Request((Message("user", text),), 1)), "prompt")

    async def _complete(self, request: Request) -> Any:
        while True:
            try:
                return await self._client.call("chat/completions", self._body(request))
            except RefusedError as refusal:
                self._refused |= refusal.parts

    def _body(self, request: Request) -> dict[str, Any]:
        settings, server, refused = self._settings, self._served.server, self._refused
        messages = list(request.messages)
        if "system_role" in refused:
            messages = without_system(messages)
        if "repeated_role" in refused:
            messages = alternating(messages)
        limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        body: dict[str, Any] = {
            "model": self._served.name,
            "messages": [{"role": m.role, "content": m.content} for m in messages],
            limit: request.max_tokens,
            "temperature": settings.temperature,
        }
        if request.stop:
            body["stop"] = list(request.stop)
        if settings.temperature:
            body["seed"] = int(digest(settings.seed, request), 16) % 2**31
        if request.labels and "logprobs" not in refused:
            top = 5 * _TOP_LOGPROBS if server == "llama-server" else _TOP_LOGPROBS
            top = FEW_LOGPROBS if "many_logprobs" in refused else top
            body |= {"logprobs": True, "top_logprobs": top}
        if self._served.is_strict:
            body["chat_template_kwargs"] = {"enable_thinking": settings.enable_thinking}
        if server == OLLAMA and not settings.enable_thinking:
            body["reasoning_effort"] = "none"
        if request.grammar and server == "llama-server":
            body["grammar"] = request.grammar
        return {field: value for field, value in body.items() if field not in refused}
