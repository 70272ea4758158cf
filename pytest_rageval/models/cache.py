"""The reply cache: a sealed file per reply, so that it needs no lock and damage stays local."""

import hashlib
import json
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from pytest_rageval.core.exchange import Claim, Reply, Request
from pytest_rageval.core.paths import cache_folder
from pytest_rageval.core.secrets import hide_known_in_json
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.files import DamagedFileError, read_sealed, write_sealed

Replies = Generator[tuple[int, Reply], None, None]
Asked = TypeVar("Asked", Request, Claim)


def cache_key(*parts: object) -> str:
    """Identifies JSON values and dataclasses: pass everything that can change the reply."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=vars)
    return hashlib.sha256(text.encode()).hexdigest()[:40]


def reply_to_store(reply: Reply) -> dict[str, Any] | None:
    """As JSON, or None for a reply that must be asked for again."""
    if reply.finish in ("error", "overflow"):
        return None
    # Without the fields that it does not use, which other releases on this machine may not know.
    used = {
        key: part for key, part in vars(reply).items() if part is not None and part is not False
    }
    stored = {"passages": None, **used}
    stored.pop("cached", None)
    # Without its secret it might score differently.
    return stored if hide_known_in_json(stored) == stored else None


def stored_reply(stored: dict[str, Any]) -> Reply:
    lists: dict[str, Any] = {k: tuple(v) for k, v in stored.items() if isinstance(v, list)}
    return Reply(**stored | lists, cached=True)


class ReplyCache:
    """Never fails a run: a reply that cannot be read is computed again, with a warning."""

    def __init__(self, settings: Settings, enabled: bool = True) -> None:
        self.enabled = enabled and not settings.no_cache
        self._folder = cache_folder(settings) / "replies" if self.enabled else Path()
        self._warnings: dict[str, str] = {}

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings.values())

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key

    def get(self, key: str) -> Reply | None:
        if not self.enabled:
            return None
        try:
            stored = read_sealed(self._path(key))
        except DamagedFileError:
            self._warnings["read"] = (
                f"The reply cache in {self._folder} had damaged or unreadable entries. They were "
                "not used: those replies were computed again. The folder is safe to delete."
            )
            return None
        return None if stored is None else stored_reply(stored)

    def put(self, key: str, reply: Reply) -> None:
        if not self.enabled or (stored := reply_to_store(reply)) is None:
            return
        try:
            write_sealed(self._path(key), stored)
        except OSError as error:
            self._warnings["write"] = (
                f"Replies could not be saved in {self._folder} ({error.strerror}). The results "
                "are right, but a rerun will compute them again. Free some space, or set "
                "cache_dir to a folder that can be written."
            )

    def stream(
        self,
        requests: Sequence[Asked],
        key: Callable[[Asked], str],
        compute: Callable[[Sequence[Asked]], Replies],
    ) -> Replies:
        """The cached replies, then those of `compute`, each saved before it is handed on."""
        if not self.enabled:
            yield from compute(requests)
            return
        missing = []
        for index, request in enumerate(requests):
            if (reply := self.get(key(request))) is None:
                missing.append(index)
            else:
                yield index, reply
        if not missing:
            return
        with closing(compute([requests[index] for index in missing])) as replies:
            for position, fresh in replies:
                index = missing[position]
                # The key is taken again, as loading a model can change how it runs.
                self.put(key(requests[index]), fresh)
                yield index, fresh
