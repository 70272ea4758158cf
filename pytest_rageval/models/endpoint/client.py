"""HTTP calls with time-outs and retries."""

import asyncio
import json
import math
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx
import tenacity

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.secrets import redact
from pytest_rageval.core.text import counted, printable
from pytest_rageval.models.endpoint.address import Address
from pytest_rageval.models.endpoint.refusals import is_crowded, is_overflow, refused_parts

FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 30.0
LONGEST_PAUSE = 300.0
"""A server that asks for more is out of quota, not busy."""
CONNECT_TIMEOUT = 10.0
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504, 529)
_LONGEST_MESSAGE = 400


class CallError(Exception):
    """One call failed. Its text is safe to print."""

    def __init__(self, text: str, status: int | None = None, passing: bool = False) -> None:
        super().__init__(text)
        self.status = status
        self.passing = passing
        """Trying again might help."""


class RefusedError(Exception):
    """The call can work without these parts."""

    def __init__(self, parts: set[str]) -> None:
        self.parts = parts


class KeyRefusedError(RagevalError):
    """The server does not take the key, or wants one."""


class _UnreachableError(CallError):
    pass


class _TimedOutError(CallError):
    pass


class Client:
    """`RagevalError` means that no other call would work either."""

    def __init__(self, address: Address, timeout: float, retries: int, slots: int) -> None:
        self.address = address
        self._slot_count = slots
        self._timeout = timeout
        self._retries = retries
        self._paused_until = 0.0
        self._reached = False
        self.crowded = False
        """Calls once filled the server's context together, so they now go one at a time."""

    def connect(self) -> httpx.AsyncClient:
        """What a new event loop needs. Calls work while the result is entered."""
        self.slots = asyncio.Semaphore(self._slot_count)
        self._one_at_a_time = asyncio.Lock()
        address, limits = self.address, httpx.Limits(max_connections=None)
        try:
            self._http = httpx.AsyncClient(
                headers={**address.headers, "Content-Type": "application/json"},
                timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT),
                limits=limits,
                # With a transport of its own, it ignores proxies, which cannot see our loopback.
                transport=httpx.AsyncHTTPTransport(limits=limits) if address.is_local else None,
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise RagevalError(
                f"Cannot prepare a connection to {address.url} ({type(error).__name__}). Check "
                "the variables HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from None
        return self._http

    async def call(
        self, path: str, body: Mapping[str, Any] | None = None, timeout: float = math.inf
    ) -> Any:
        """The JSON answer to a POST of `body`, or to a GET without one."""
        failures: list[CallError] = []

        def may_pass(error: BaseException) -> bool:
            if not isinstance(error, CallError) or not error.passing:
                return False
            failures.append(error)
            # What was too slow twice stays too slow, and a server never reached is not running.
            timeouts = sum(isinstance(failure, _TimedOutError) for failure in failures)
            return timeouts < 2 and self._reached

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(may_pass),
            stop=tenacity.stop_after_attempt(1 + self._retries),
            wait=tenacity.wait_exponential(FIRST_BACKOFF, LONGEST_BACKOFF)
            + tenacity.wait_random(0, FIRST_BACKOFF),
            reraise=True,
        )
        try:
            return await retrying(self._in_turn, path, body, min(timeout, self._timeout))
        except _UnreachableError as error:
            raise RagevalError(
                f"Cannot reach {self.address.url}: {error}. "
                "Start the server, or correct the model's URL."
            ) from None
        except CallError as error:
            tries = f" ({counted(len(failures), 'attempt')})" if error.passing else ""
            raise CallError(f"{error}{tries}", error.status, error.passing) from None

    async def _in_turn(self, path: str, body: Mapping[str, Any] | None, timeout: float) -> Any:
        if not self.crowded:
            try:
                return await self._attempt(path, body, timeout)
            except CallError as error:
                if not is_crowded(str(error)):
                    raise
                self.crowded = True
        async with self._one_at_a_time:
            return await self._attempt(path, body, timeout)

    async def _attempt(self, path: str, body: Mapping[str, Any] | None, timeout: float) -> Any:
        while (pause := self._paused_until - time.monotonic()) > 0:
            await asyncio.sleep(pause)
        method, content = ("GET", None) if body is None else ("POST", _encoded(body))
        try:
            # The whole call is timed: a server that trickles bytes would pass a read time-out.
            response = await asyncio.wait_for(
                self._http.request(method, self.address.of(path), content=content), timeout
            )
        except asyncio.TimeoutError:
            text = f"no answer within {timeout:g} s; raise timeout, or lower slots"
            raise _TimedOutError(text, passing=True) from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL) as error:
            raise _UnreachableError(self._safe(_cause(error)), passing=True) from None
        except httpx.HTTPError as error:
            text = f"the connection broke: {self._safe(_cause(error))}"
            raise CallError(text, passing=True) from None
        self._reached = True
        try:
            answer = response.json()
        except (ValueError, RecursionError):
            answer = None
        if response.is_success and isinstance(answer, dict) and not answer.get("error"):
            return answer
        status, complaint = response.status_code, _complaint(answer) or response.text or "no body"
        if parts := refused_parts(body or {}, status, complaint):
            raise RefusedError(parts)
        if status in (401, 403):
            # The body is left out: servers quote parts of the key, which no redaction would find.
            sent = "refused the key" if self.address.headers else "wants a key"
            raise KeyRefusedError(
                f"{self.address.url} {sent} (HTTP {status}). "
                f"Put a valid one in the environment variable {self.address.key_variable}."
            )
        if response.is_redirect:
            raise RagevalError(
                f"{self.address.url} redirects (HTTP {status}), which is not followed with prompts "
                "or a key. Give the final URL; it may need https."
            )
        text = f"HTTP {status}: {self._safe(complaint)}"
        passing = status in _PASSING_STATUSES and not is_overflow(status, text)
        if passing:
            self._pause(response.headers.get("Retry-After"), text)
        raise CallError(text, status, passing)

    def _pause(self, retry_after: str | None, text: str) -> None:
        """Holds back every call, since the limit is the server's and not one request's."""
        seconds = _seconds(retry_after)
        if seconds > LONGEST_PAUSE:
            raise RagevalError(
                f"{self.address.url} asks for a pause of {seconds:,.0f} s ({text}). "
                "Run again after it."
            )
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _safe(self, text: str) -> str:
        """For whatever the server said: some echo the request."""
        return printable(" ".join(redact(text, self.address.secrets).split()), _LONGEST_MESSAGE)


def _encoded(body: Mapping[str, Any]) -> bytes:
    # Half a surrogate pair becomes "?": servers refuse it, also when it is escaped.
    return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def _cause(error: BaseException) -> str:
    if isinstance(error, httpx.ConnectTimeout):
        return f"no connection within {CONNECT_TIMEOUT:g} s"
    return str(error) or type(error).__name__


def _complaint(answer: object) -> str:
    """The message of an error body, with its code."""
    if not isinstance(answer, dict):
        return ""
    error = answer.get("error") or answer
    if not isinstance(error, dict):
        return str(error)
    message = str(error.get("message") or error.get("detail") or "")
    code = next((c for c in (error.get("code"), error.get("type")) if isinstance(c, str)), None)
    return f"{message} [{code}]" if message and code else message


def _seconds(retry_after: str | None) -> float:
    """Retry-After is a number of seconds or a date; anything else counts as none."""
    try:
        date = parsedate_tz(retry_after)
        seconds = mktime_tz(date) - time.time() if date else float(retry_after or 0)
    except (ValueError, OverflowError):
        return 0.0
    return seconds if math.isfinite(seconds) else 0.0
