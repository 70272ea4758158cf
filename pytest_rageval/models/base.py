"""What the plugin needs of any model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_rageval.core.exchange import Reply, Request, Tokenizer


@dataclass(frozen=True)
class ModelInfo:
    """Goes into the manifest, so it holds JSON values and never a secret."""

    name: str
    """Such as "SmolLM2-360M-Instruct Q8_0"."""
    kind: str
    hash: str | None = None
    """Of the model's content, where that is known."""
    placement: str = ""
    """For the summary's title, such as "29/33 layers on GPU, 4 slots"."""
    engine: Mapping[str, Any] = field(default_factory=dict)
    """What can move scores with the model unchanged: version, device, slots, KV type."""
    promise: str = "none"
    """Which promise of equal replies holds: `exact`, `batch-invariant` or `none`."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Model(ABC):
    """An opened model. Opening checks it, and loads no weights."""

    tokenizer: Tokenizer
    context_limit: int | None
    """Most tokens of prompt and reply together; None where unknown."""
    loading_seconds = 0.0
    """Spent so far on loading its weights, which is no part of a reply's time."""
    make_room: Callable[[int], bool] = staticmethod(lambda spare: False)
    """Unloads other models that hold more of the card than `spare` bytes; true if there was one."""

    @property
    def card_bytes(self) -> int:
        """The GPU memory that it holds now."""
        return 0

    @abstractmethod
    def info(self) -> ModelInfo:
        """The model as it is run now."""

    def expect(self, requests: Iterable[Request], lengths: Iterable[int]) -> None:  # noqa: B027
        """Tells what the run will ask, for the memory plan: cheap requests, and the declared
        lengths of costly ones. Both are lazy. A longer request may still come later."""

    @abstractmethod
    def stream(self, requests: Sequence[Request]) -> Generator[tuple[int, Reply], None, None]:
        """Each request's index with its reply, as they finish.

        The requests are distinct. A failure is the reply of its own request, with `finish` set;
        `RagevalError` is raised only when the model cannot work at all. One stream is open at
        a time, and it may be closed early.
        """

    def close(self) -> None:  # noqa: B027
        """Frees the weights or the connection. The next `stream` takes them up again."""
