"""Takes secrets out of what is stored or printed.

`redact` is for messages and settings. `hide_known` is its part that also suits text which is
scored, where a URL is data: `?id=5` may be the very answer.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote

T = TypeVar("T")
MASK = "***"

_SECRET_NAME = re.compile(
    r"SECRET|PASSWORD|(KEY|TOKEN|PASSWD|PASSPHRASE|CREDENTIAL|_PASS|_PWD|_PAT|_AUTH)S?(_?\d+)?$",
    re.IGNORECASE,
)
# Placeholders such as "EMPTY" and "postgres", which any text may hold by chance.
_ORDINARY = re.compile(r"[a-z_-]{,10}|[\d.]{,10}|.{,5}", re.IGNORECASE)
_ROUTE = re.compile(r"[a-z]{,12}|v\d[a-z]*\d?")
_VARIABLE = re.compile(r"[A-Z]{1,15}\d?(_[A-Z0-9]{1,15})*")
# After a colon, a careless password may hold any character, so the last @ ends it.
_LOGIN = re.compile(r"(?<=://)(?:[^\s/:]{,500}:\S{,2000}|[^\s/]{1,2000})(?=@)")
# With no need of a scheme, as some clients quote only the path.
_QUERY_VALUE = re.compile(r"""([?&#;][\w.%\[\]-]+=)[^&\s]*[^&\s"')>\].,:;]""")

_given: set[str] = set()
"""Patterns of the secrets that the settings hold or name."""


def redact(text: str, also: Iterable[str] = ()) -> str:
    """Without known secrets, nor any URL's login and query values. `also` names more words."""
    for word in filter(None, also):
        text = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", MASK, text)
    return _redacted(_known(), text)


def hide_known(text: str) -> str:
    """Without the secrets that the environment and the settings hold."""
    return _known().sub(MASK, text)


def redact_json(value: T) -> T:
    return cast(T, _each_text(value, partial(_redacted, _known())))


def hide_known_in_json(value: T) -> T:
    return cast(T, _each_text(value, partial(_known().sub, MASK)))


def redact_fields(frozen: object, *names: str) -> None:
    """For a dataclass to call as it is made, so that no copy of it holds a secret."""
    if held := {name: value for name in names if (value := getattr(frozen, name))}:
        vars(frozen).update(redact_json(held))


def note_secret(value: str) -> None:
    _given.update(_spellings(value))


def note_key_variable(name: str) -> None:
    """Anything but a variable's name is the key itself, given by mistake."""
    if name in os.environ:
        note_secret(os.environ[name])
    elif not _VARIABLE.fullmatch(name):
        note_secret(name)


def note_endpoint(url: str) -> None:
    """Its login, and each part of its path that is not a plain word, may be a token."""
    login, _, place = url.strip().partition("://")[2].rpartition("@")
    if login:
        _given.add(rf"(?<=://){re.escape(login)}(?=@)")
        note_secret(unquote(login.partition(":")[2] or login))
    path, *rest = re.split("[?#]", place, maxsplit=1)
    bare = [part for part in re.split("[&#]", "".join(rest)) if "=" not in part]
    for part in [*path.split("/")[1:], *bare]:
        if not _ROUTE.fullmatch(part):
            # Only in its place: it may as well be a model's name, as in Azure's paths.
            _given.update(f"(?<=[/?&#]){spelling}" for spelling in _spellings(part))


def _redacted(known: re.Pattern[str], text: str) -> str:
    return _QUERY_VALUE.sub(rf"\1{MASK}", _LOGIN.sub(MASK, known.sub(MASK, text)))


def _known() -> re.Pattern[str]:
    # Read each time, since a project may load its .env file at any point.
    return _pattern(tuple(os.environ.items()), frozenset(_given))


@lru_cache(maxsize=4)
def _pattern(environment: tuple[tuple[str, str], ...], given: frozenset[str]) -> re.Pattern[str]:
    patterns = set(given)
    for name, value in environment:
        if _SECRET_NAME.search(name) and not (os.path.isabs(value) and os.path.exists(value)):
            patterns |= _spellings(value)
        for login in _LOGIN.findall(value):  # as in DATABASE_URL
            patterns |= _spellings(unquote(login.partition(":")[2]))
    return re.compile("|".join(sorted(patterns, key=len, reverse=True)) or r"\A(?!)")


def _spellings(secret: str) -> set[str]:
    """Patterns for it as it stands, in a URL, in JSON and in Python's quotes."""
    if _ORDINARY.fullmatch(secret := secret.strip()):
        return set()
    raw, escaped = secret.encode(errors="replace"), json.dumps(secret)[1:-1]
    in_urls = quote(raw), quote(raw, safe=""), quote_plus(raw)
    quoted = escaped, escaped.replace("/", r"\/"), repr(secret)[1:-1]
    return set(map(re.escape, (secret, *in_urls, *quoted)))


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {key: _each_text(part, change) for key, part in value.items()}
    if isinstance(value, list | tuple):
        parts = [_each_text(part, change) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    return value
