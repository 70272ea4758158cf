"""An endpoint as a `Model`."""

from collections.abc import Sequence
from concurrent.futures import as_completed
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

from anyio.from_thread import BlockingPortal, start_blocking_portal

from pytest_rageval.core.exchange import Request
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import counted
from pytest_rageval.models.base import Model, ModelInfo
from pytest_rageval.models.cache import Replies, ReplyCache, cache_key
from pytest_rageval.models.endpoint.address import read_address
from pytest_rageval.models.endpoint.chat import Chat
from pytest_rageval.models.endpoint.client import Client
from pytest_rageval.models.endpoint.served import find_served
from pytest_rageval.models.estimate import EstimatingTokenizer

DEFAULT_SLOTS = 4
_ENGINE_SETTINGS = ("chat_template", "exact", "gpu_layers", "kv_type", "threads")


def open_endpoint(settings: Settings, workers: int = 1) -> Model:
    """Checks that the server answers and has the model. `workers` share the `slots`."""
    return EndpointModel(settings, max(1, (settings.slots or DEFAULT_SLOTS) // workers))


class EndpointModel(Model):
    def __init__(self, settings: Settings, slots: int) -> None:
        self._settings = settings
        self._slots = slots
        self._address = read_address(settings)
        self._client = Client(self._address, settings.timeout, settings.retries, slots)
        self._open = ExitStack()
        self._portal: BlockingPortal | None = None
        try:
            self._served = self._loop().call(find_served, self._client, settings.endpoint_model)
        except BaseException:
            self.close()
            raise
        self._chat = Chat(self._client, self._served, settings)
        # A server may swap its weights under the same name, so the user must vouch for them.
        self._cache = ReplyCache(settings, enabled=settings.model_version is not None)
        self._project = str(settings.root.resolve())  # Another may use the same port and version.
        self._labels_read: dict[str, str] = {}
        self.tokenizer = EstimatingTokenizer()
        self.context_limit = self._chat.context

    def info(self) -> ModelInfo:
        settings, served = self._settings, self._served
        unused = [
            f"The setting {key} has no effect on an endpoint: configure the server instead."
            for key in _ENGINE_SETTINGS
            if getattr(settings, key) != getattr(Settings, key)
        ]
        place = f"{served.server or 'server'} at {urlsplit(self._address.url).netloc}"
        return ModelInfo(
            name=" ".join(filter(None, (served.name, settings.model_version))),
            kind="endpoint",
            placement=f"{place}, {counted(self._slots, 'slot')}",
            engine={"server": served.server, "context": self.context_limit, **self._labels_read},
            notes=self._chat.notes,
            warnings=[*unused, *self._chat.warnings, *self._cache.warnings],
        )

    def stream(self, requests: Sequence[Request]) -> Replies:
        with closing(self._cache.stream(requests, self._key, self._compute)) as replies:
            for index, reply in replies:
                if requests[index].labels and reply.text and reply.probabilities is None:
                    self._labels_read = {"labels": "read from the text"}
                yield index, reply

    def close(self) -> None:
        self._portal = None
        self._open.close()

    def _loop(self) -> BlockingPortal:
        """An event loop in a thread of its own: requests go on while pytest reports cases."""
        if self._portal is None:
            portal = self._open.enter_context(start_blocking_portal())
            self._open.callback(portal.call, portal.stop, True)
            self._open.enter_context(portal.wrap_async_context_manager(self._client.connect()))
            self._portal = portal
        return self._portal

    def _key(self, request: Request) -> str:
        run = self._settings
        model = (self._address.of(""), self._served, run.model_version, self.context_limit)
        return cache_key(
            self._project, model, run.temperature, run.seed, run.enable_thinking, request
        )

    def _compute(self, requests: Sequence[Request]) -> Replies:
        start = self._loop().start_task_soon
        pending = {start(self._chat.reply, request): n for n, request in enumerate(requests)}
        try:
            for done in as_completed(pending):
                yield pending[done], done.result()
        finally:
            # The waiting ones first, or they would take the slots that the others give up.
            for future in reversed(pending):
                future.cancel()
