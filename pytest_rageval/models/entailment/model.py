"""Opens the model that `entailment` names, and answers claims from the cache where it can."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import VERDICTS, Claim, Reply
from pytest_rageval.core.importing import import_object
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.base import ModelInfo
from pytest_rageval.models.cache import Replies, ReplyCache, cache_key
from pytest_rageval.models.cores import cores
from pytest_rageval.models.entailment.checkpoint import (
    FILES,
    find_checkpoint,
    models_folder,
    unusable,
)
from pytest_rageval.models.entailment.words import Words
from pytest_rageval.models.sources import content_hash

if TYPE_CHECKING:
    from pytest_rageval.models.entailment.network import Network

_MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
_METHOD = 2
"""Raise it when the same files can give other probabilities."""
_MULTILINGUAL_WORDS = 200_000
"""DeBERTa-v3 knows 128,000 pieces of words, and mDeBERTa 250,000."""


class EntailmentModel:
    """Opening it fetches and checks the files, and loads no weights."""

    multilingual: bool
    """False for a model that was trained on English alone."""

    def __init__(self, settings: Settings, workers: int = 1) -> None:
        """`workers` is the number of processes that share this machine's cores."""
        self._settings = settings
        self._workers = workers
        self._name = settings.entailment
        self._network: Network | None = None
        self._words: Words | None = None
        self._function: Callable[[str, str], Mapping[str, float]] | None = None
        self._hash: str | None = None
        if self._name == "none":
            self.multilingual = False
        elif self._name.startswith("python:"):
            self._function = import_object(self._name.removeprefix("python:"), settings.root)
            if not callable(self._function):
                raise RagevalError(f"{self._name} is not a function of a premise and a hypothesis.")
            self.multilingual = getattr(self._function, "multilingual", True)
        else:
            self._checkpoint = found = find_checkpoint(settings)
            content = content_hash([found.folder / file for file in FILES], settings)
            self._hash = cache_key(content, _METHOD)
            self.multilingual = found.config["vocab_size"] > _MULTILINGUAL_WORDS
        self._cache = ReplyCache(settings, enabled=self._function is None)

    def info(self) -> ModelInfo:
        name = self._name if self._function else Path(self._name).name
        return ModelInfo(name, "entailment", self._hash, warnings=self._cache.warnings)

    def stream(self, claims: Sequence[Claim]) -> Replies:
        """Each claim's index with the probabilities of the three verdicts, as they finish."""
        readable = []
        for index, claim in enumerate(claims):
            problem = self._why_unreadable(claim)
            if problem or not (claim.premise or claim.hypothesis):
                yield index, Reply("", problem=problem)
            elif self._function:
                yield index, self._scripted(claim)
            else:
                readable.append(index)
        asked = [claims[index] for index in readable]
        with closing(self._cache.stream(asked, self._key, self._compute)) as replies:
            yield from ((readable[position], reply) for position, reply in replies)

    def words_like(self, word: str, topic: str) -> list[str]:
        """Empty for a word that it does not know, and without a model's files."""
        if self._hash is None:
            return []
        self._words = self._words or Words(self._checkpoint)
        return self._words.like(word, topic)

    def close(self) -> None:
        """Frees the weights. The next `stream` takes them up again."""
        self._network = self._words = None

    def _key(self, claim: Claim) -> str:
        return cache_key(self._hash, claim.premise, claim.hypothesis)

    def _why_unreadable(self, claim: Claim) -> str | None:
        if self._name == "none":
            return 'That takes a model: remove entailment = "none", or name a judge.'
        if claim.language != "en" and not self.multilingual:
            return (
                "The entailment model reads only English. Name a judge that reads the language, or "
                f'a multilingual model: entailment = "{_MULTILINGUAL}".'
            )
        return None

    def _scripted(self, claim: Claim) -> Reply:
        assert self._function
        try:
            given = self._function(claim.premise, claim.hypothesis)
            return Reply("", probabilities={name: float(given[name]) for name in VERDICTS})
        except Exception as error:
            problem = f"{self._name} gave no probabilities of {', '.join(VERDICTS)} ({error!r})"
            return Reply("", "error", problem)

    def _compute(self, claims: Sequence[Claim]) -> Replies:
        if not claims:
            return
        read = self._loaded().read
        pool = ThreadPoolExecutor(self._settings.threads or max(1, cores() // self._workers))
        try:
            indexes = {pool.submit(read, claim): index for index, claim in enumerate(claims)}
            for done in as_completed(indexes):
                yield indexes[done], done.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _loaded(self) -> "Network":
        from pytest_rageval.models.entailment.network import Network

        if self._network is None:
            folder = models_folder(self._settings) / str(self._hash)
            try:
                self._network = Network(self._checkpoint, folder)
            except Exception as error:  # the libraries' errors have no common base
                reason = f"converting it to {folder}, or loading it from there, failed ({error})"
                raise unusable(self._name, f"{reason}; that folder is safe to delete") from error
        return self._network
