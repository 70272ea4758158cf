"""Where the server is, kept apart from the secrets that open it."""

import base64
import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.secrets import note_endpoint, note_key_variable, note_secret
from pytest_rageval.core.settings import Settings

_SECRET_NAME = re.compile("key|token|secret|sig|pass|auth|code", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    """Without its login and query."""
    key_variable: str
    query: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    def of(self, path: str) -> str:
        """A path that starts with a slash lies beside /v1, as Ollama's own API does."""
        url = self.url.removesuffix("/v1") + path if path[:1] == "/" else f"{self.url}/{path}"
        return url + (f"?{self.query}" if self.query else "")


def read_address(settings: Settings) -> Address:
    """No error here repeats the URL or the key."""
    note_endpoint(settings.model)
    note_key_variable(settings.api_key_env)
    try:
        parts = urlsplit(settings.model.strip())
        sound = bool(parts.hostname) and parts.port != 0
    except ValueError:
        sound = False
    if not sound or "@" in parts.path + parts.query + parts.fragment:
        raise RagevalError(
            "The model's URL cannot be read. Write it like http://localhost:8080/v1, and "
            "percent-encode any password in it."
        )
    key = _key(settings.api_key_env)
    if any(_SECRET_NAME.search(name) for name, _ in parse_qsl(parts.query)):
        raise RagevalError(
            "The model's URL seems to hold a key in its query, where logs would keep it. "
            f"Remove it, and put the key in the environment variable {settings.api_key_env}."
        )
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    secrets = [key]
    if parts.username or parts.password:
        if key:
            raise RagevalError(
                f"The model's URL has a login and {settings.api_key_env} has a key, but a "
                "request can carry only one of them. Remove the other."
            )
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        login = base64.b64encode(f"{user}:{password}".encode()).decode()
        headers = {"Authorization": f"Basic {login}"}
        secrets = [login, password or user]
        note_secret(login)
    path = (
        parts.path.rstrip("/").removesuffix("/chat/completions") if parts.path.strip("/") else "/v1"
    )
    return Address(
        f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}",
        settings.api_key_env,
        parts.query,
        headers,
        tuple(secrets),
    )


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key and variable not in (Settings.api_key_env, Settings.judge_api_key_env):
        raise RagevalError(
            f"The environment variable {variable} is not set. Put the server's key in it; "
            "api_key_env takes the variable's name, never the key."
        )
    if not (key.isascii() and key.isprintable()):
        raise RagevalError(
            f"The key in {variable} has a line break or a character beyond ASCII. Copy it again."
        )
    return key
