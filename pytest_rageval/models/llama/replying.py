"""One request's reply, as a coroutine that asks for one token to be computed at a time."""

import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_rageval.core.exchange import Finish, Reply, Request
from pytest_rageval.models.llama.context import EngineFailure, Logits
from pytest_rageval.models.llama.next_token import Sampler
from pytest_rageval.models.llama.prefixes import shared_length
from pytest_rageval.models.llama.tokenizer import Prompt
from pytest_rageval.models.llama.vocabulary import Vocabulary

Path = tuple[int, ...]
"""Tokens after the prompt."""
Step = tuple[int, int]
"""How many tokens after the prompt to keep, and the token to add to them."""
Replying = Generator[Step, Logits, Reply]


@dataclass(frozen=True)
class Job:
    request: Request
    prompt: Prompt
    spellings: Sequence[Mapping[str, Path]]
    """Each way to write the labels in tokens."""
    temperature: float
    seed: int

    @property
    def longest_label(self) -> int:
        return max((len(path) for one in self.spellings for path in one.values()), default=0)

    @property
    def takes_steps(self) -> bool:
        """False for a verdict, which the logits after its prompt give whole."""
        return max(self.request.max_tokens, self.longest_label) > 1

    @property
    def length(self) -> int:
        """The most tokens that its slot will hold."""
        return len(self.prompt.tokens) + max(self.request.max_tokens, self.longest_label)


class _LabelOdds:
    """Collects the log-probability of each token of each label, from wherever it is seen."""

    def __init__(self, labels: Mapping[str, Path]) -> None:
        self._labels = labels
        self._odds: dict[Path, float] = {}

    def see(self, path: Path, logits: Logits) -> None:
        depth = len(path)
        onward = [
            p[: depth + 1] for p in self._labels.values() if len(p) > depth and p[:depth] == path
        ]
        if not onward:
            return
        top = float(logits.max())
        total = top + math.log(np.exp(logits - top).sum(dtype=np.float64))
        if not math.isfinite(total):
            raise EngineFailure("the model's output is not a number; its file may be damaged")
        self._odds.update({step: float(logits[step[-1]]) - total for step in onward})

    def complete(self, held: Path, rewinds: bool) -> Generator[Step, Logits, None]:
        """Computes the labels that the reply did not pass through."""
        for path in sorted(self._labels.values(), key=lambda p: (-shared_length(p, held), p)):
            if path and path not in self._odds:
                for depth in range(shared_length(held, path) if rewinds else 0, len(path) - 1):
                    self.see(path[: depth + 1], (yield depth, path[depth]))
                held = path[:-1]

    def probabilities(self) -> dict[str, float] | None:
        if not self._labels:
            return None
        logs = {
            path: sum(self._odds[path[: depth + 1]] for depth in range(len(path)))
            for path in self._labels.values()
        }
        top = max(logs.values())
        own: dict[Path, float] = {}
        # A reply that starts with "NO WAY" is not counted for "NO" as well.
        for path in sorted(logs, key=len, reverse=True):
            longer = sum(share for other, share in own.items() if other[: len(path)] == path)
            own[path] = max(0.0, math.exp(logs[path] - top) - longer)
        total = sum(own[path] for path in self._labels.values())
        return {label: own[path] / total for label, path in self._labels.items()}


def _spelling(job: Job, sampler: Sampler, logits: Logits) -> Mapping[str, Path]:
    """The one that a greedy reply takes under the grammar, if it starts with a label."""

    def best_start(spelling: Mapping[str, Path]) -> tuple[bool, float]:
        starts = [path[0] for path in spelling.values() if path]
        return max(((sampler.allows(t), float(logits[t])) for t in starts), default=(False, 0))

    return max(job.spellings, key=best_start)


def reply_to(job: Job, vocabulary: Vocabulary, logits: Logits, rewinds: bool) -> Replying:
    """Starts from the logits that follow the prompt."""
    request = job.request
    sampler = Sampler(vocabulary, request.grammar, job.temperature, job.seed)
    stops = [stop.encode(errors="replace") for stop in request.stop if stop]
    odds = _LabelOdds(_spelling(job, sampler, logits))
    odds.see((), logits)
    held: Path = ()
    text, written = b"", 0
    finish: Finish = "length"
    while written < request.max_tokens:
        token = sampler.choose(logits)
        if vocabulary.ends_reply(token):
            finish = "stop"
            break
        text += vocabulary.piece(token)
        written += 1
        if cuts := [text.index(stop) for stop in stops if stop in text]:
            text, finish = text[: min(cuts)], "stop"
            break
        if written < request.max_tokens:
            logits = yield len(held), token
            held += (token,)
            odds.see(held, logits)
    yield from odds.complete(held, rewinds)
    return Reply(
        job.prompt.opening + text.decode(errors="replace"),
        finish,
        probabilities=odds.probabilities(),
        prompt_tokens=len(job.prompt.tokens),
        reply_tokens=written,
    )
