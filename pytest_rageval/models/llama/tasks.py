"""A job on its way into a slot, and what is known of its prompt already."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from pytest_rageval.models.llama.context import Logits, State
from pytest_rageval.models.llama.prefixes import Tokens, forks, shared_length, sharing_order
from pytest_rageval.models.llama.replying import Job


@dataclass(frozen=True)
class Held:
    """A prompt. Generated tokens may have gone through other kernels, so they are never shared."""

    tokens: Tokens = ()
    tiled: int = 0
    reused: int = 0
    """How much of it another prompt has too."""


@dataclass(frozen=True)
class SavedPrompt:
    """A prompt outside any slot."""

    held: Held
    state: State


@dataclass(frozen=True)
class Task:
    index: int
    job: Job
    forks: Sequence[int]
    """The lengths at which later prompts part from it."""
    shared: int = 0
    """How much it has in common with the prompt before it."""
    saved: SavedPrompt | None = None
    """From another context: a prompt that starts like its own, or with `logits` its own."""
    logits: Logits | None = None

    @property
    def prompt(self) -> Tokens:
        return self.job.prompt.tokens


def in_sharing_order(jobs: Sequence[Job]) -> deque[Task]:
    order = sharing_order([job.prompt.tokens for job in jobs])
    prompts = [jobs[index].prompt.tokens for index in order]
    shared = [shared_length(*pair) for pair in pairwise([(), *prompts])]
    return deque(map(Task, order, [jobs[index] for index in order], forks(prompts), shared))
