"""`python:MODULE:FUNCTION`: any function from chat messages to text."""

import inspect
import sys
from collections.abc import Sequence

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply, Request
from pytest_rageval.core.importing import import_object
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.awaiter import Awaiter
from pytest_rageval.models.base import Model, ModelInfo
from pytest_rageval.models.cache import Replies, ReplyCache, cache_key
from pytest_rageval.models.estimate import EstimatingTokenizer
from pytest_rageval.models.overflow import overflow_reply


class FunctionModel(Model):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._name = settings.model.removeprefix("python:")
        self._function = import_object(self._name, settings.root)
        if not callable(self._function):
            raise RagevalError(
                f"{settings.model} is a {type(self._function).__name__}, not a function. Name a "
                "function that takes the list of chat messages and returns the reply text."
            )
        # All projects share the cache, and any of them may have an app:reply of version 1.
        module = sys.modules[self._name.partition(":")[0]]
        self._project = str(settings.root.resolve()), getattr(module, "__file__", None)
        self._awaiter = Awaiter()
        # Nothing shows when a function's replies change, so the user must vouch for them.
        self._cache = ReplyCache(settings, enabled=settings.model_version is not None)
        self.tokenizer = EstimatingTokenizer()
        self.context_limit = settings.context

    def info(self) -> ModelInfo:
        version = self._settings.model_version
        name = self._settings.model if version is None else f"{self._settings.model} {version}"
        return ModelInfo(name=name, kind="python", warnings=self._cache.warnings)

    def stream(self, requests: Sequence[Request]) -> Replies:
        return self._cache.stream(requests, self._key, self._compute)

    def close(self) -> None:
        self._awaiter.close()

    def _key(self, request: Request) -> str:
        run = self._settings
        model = (self._project, run.model, run.model_version, run.context)
        return cache_key(model, run.temperature, run.seed, request)

    def _compute(self, requests: Sequence[Request]) -> Replies:
        for index, request in enumerate(requests):
            yield index, self._reply(request)

    def _reply(self, request: Request) -> Reply:
        if self.context_limit is not None:
            length = self.tokenizer.count_chat(request.messages)
            if length + request.max_tokens > self.context_limit:
                return overflow_reply(length, request.max_tokens, self.context_limit, exact=False)
        try:
            text = self._function(
                [{"role": m.role, "content": m.content} for m in request.messages]
            )
            if not isinstance(text, str) and inspect.isawaitable(text):
                text = self._awaiter.wait(text)
        except (Exception, SystemExit) as error:
            return Reply("", "error", f"{self._name} raised {type(error).__name__}: {error}")
        if not isinstance(text, str):
            kind = type(text).__name__
            return Reply(
                "", "error", f"{self._name} returned {kind}; it must return the reply text"
            )
        return Reply(str(text))
