"""Which model a server offers."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.text import printable
from pytest_rageval.models.endpoint.client import CallError, Client, KeyRefusedError, RefusedError
from pytest_rageval.models.endpoint.refusals import is_unfinished

_LISTING_TIMEOUT = 20.0
_NO_NAME = "no-such-model"
OLLAMA = "Ollama"
_SERVERS = {"llamacpp": "llama-server", "vllm": "vLLM"}


@dataclass(frozen=True)
class Served:
    name: str
    server: str | None = None
    """The program, where it is one that we know."""
    context: int | None = None

    @property
    def is_strict(self) -> bool:
        """It refuses a prompt that is too long, and passes our options on to the chat template."""
        return self.server in _SERVERS.values()


async def find_served(client: Client, wanted: str | None) -> Served:
    """Also proves that the server is there."""
    url = client.address.url
    try:
        listing = (await client.call("models", timeout=_LISTING_TIMEOUT)).get("data")
    except KeyRefusedError:
        # Anthropic takes the key for chats and not for its list.
        if wanted and await _answers_to(client, wanted):
            return Served(wanted)
        raise
    except CallError as error:
        if wanted and not error.passing:
            return Served(wanted)
        remedy = (
            "Check that the server is ready."
            if error.passing
            else "Check the URL, which usually ends in /v1, or name the model in endpoint_model."
        )
        raise RagevalError(f"{url} did not list its models: {error}. {remedy}") from None
    models = {
        entry["id"]: entry
        for entry in (listing if isinstance(listing, list) else ())
        if isinstance(entry, dict) and isinstance(entry.get("id"), str)
    }
    if not models and wanted:
        return Served(wanted)
    if not models:
        raise RagevalError(f"{url} lists no models. Load one, or name it in endpoint_model.")
    offered = printable(suggestion(wanted or "", models))
    if wanted is None and len(models) > 1:
        raise RagevalError(
            f"{url} has {len(models)} models. Name one with --rageval-set endpoint_model=NAME. "
            f"{offered}"
        )
    spellings = (wanted, f"{wanted}:latest", f"models/{wanted}") if wanted else tuple(models)
    name = next((spelling for spelling in spellings if spelling in models), None)
    if name is None:
        # Azure does not list deployments. But where any name is answered, as by llama-server, a
        # wrong one would label another model's results.
        if wanted and await _answers_to(client, wanted) and not await _answers_to(client, _NO_NAME):
            return Served(wanted)
        raise RagevalError(f"{url} has no model '{wanted}' (endpoint_model). {offered}")
    entry = models[name]
    meta = entry.get("meta")
    context = entry.get("max_model_len") or (meta.get("n_ctx") if isinstance(meta, dict) else None)
    known = isinstance(context, int) and context > 0
    server = _SERVERS.get(str(entry.get("owned_by")))
    # Ollama's names all have a tag, which spares other servers the question.
    if not server and ":" in name and await _ollama_says(client, "version", "version"):
        server = OLLAMA
    return Served(name, server, context if known else None)


async def _answers_to(client: Client, name: str) -> bool:
    body = {"model": name, "messages": [{"role": "user", "content": "."}], "max_tokens": 1}
    try:
        await client.call("chat/completions", body)
    except RefusedError:
        pass  # only a model that is there refuses an option
    except KeyRefusedError:
        return False  # how a gateway turns down a name that the key may not use
    except CallError as error:
        if error.passing:
            raise RagevalError(
                f"Cannot tell which models {client.address.url} has: {error}. "
                "Check that the server is ready."
            ) from None
        return is_unfinished(str(error))
    return True


async def loaded_context(client: Client, name: str) -> int | None:
    """The context that Ollama gave a model. It tells only while the model is loaded."""
    with suppress(TypeError, KeyError):
        for entry in await _ollama_says(client, "ps", "models"):
            if entry["name"] == name and entry["context_length"] > 0:
                return int(entry["context_length"])
    return None


async def _ollama_says(client: Client, route: str, key: str) -> Any:
    """None from another server, or from a proxy that passes on only /v1."""
    with suppress(CallError, RagevalError):
        return (await client.call(f"/api/{route}", timeout=_LISTING_TIMEOUT)).get(key)
    return None
