"""Keeps a model loaded as its plan says, and steps down when memory runs out."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.paths import cache_folder
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import counted
from pytest_rageval.models.cache import cache_key
from pytest_rageval.models.files import DamagedFileError, read_sealed, write_sealed
from pytest_rageval.models.header import Header
from pytest_rageval.models.llama import invariance, library, machine
from pytest_rageval.models.llama.context import EngineFailure, LlamaContext, Weights
from pytest_rageval.models.llama.footprint import Sizer
from pytest_rageval.models.llama.layout import CELL_BLOCK, MOST_SLOTS, Layout, whole_blocks
from pytest_rageval.models.llama.planner import (
    MARGIN,
    MemoryPlan,
    make_plan,
    may_part_experts,
    most_slots,
    share_of,
    tokens_ahead,
)
from pytest_rageval.models.llama.pool import Pool
from pytest_rageval.models.llama.reader import Reader
from pytest_rageval.models.llama.replying import Job
from pytest_rageval.models.llama.slots import Slots
from pytest_rageval.models.llama.threads import FreeCores
from pytest_rageval.models.llama.vocabulary import Vocabulary, unloadable
from pytest_rageval.models.sources import content_hash, file_marks

_REVISION = 2
"""Raise it with any change that can alter a reply: it empties users' caches."""
_MOST_SPARE_TOKENS = 512
_CHEAP_CELLS = 16384
_PROBED_ROWS = 9


def _in_words(layout: Layout) -> str:
    experts = f" (the experts of {layout.host_experts} on the CPU)" if layout.host_experts else ""
    return f"{layout.gpu_layers} GPU layers{experts} and {layout.slots} slot(s)"


def _short_limit(header: Header) -> int | None:
    """For a LongRoPE model, the largest context in which llama.cpp uses its short factors."""
    names = {tensor.name for tensor in header.tensors}
    if "rope_factors_long.weight" not in names or "rope_freqs.weight" in names:
        return None
    original = header.value("rope.scaling.original_context_length", header.value("context_length"))
    return int(original) // CELL_BLOCK * CELL_BLOCK


class Engine:
    def __init__(
        self, header: Header, vocabulary: Vocabulary, settings: Settings, workers: int
    ) -> None:
        self._header, self._vocabulary = header, vocabulary
        self._marks = file_marks(header.parts)
        self.model_hash = content_hash(header.parts, settings)
        self._settings = settings
        self._most_slots = most_slots(settings)
        gpu = machine.find_gpu() if settings.gpu_layers != 0 else None
        # Taken now, before any worker has loaded its weights.
        self._room = share_of(gpu, machine.free_host_memory(), settings, workers)
        self._threads = settings.threads or max(1, machine.cores() // workers)
        self._free_cores = FreeCores(self._threads)
        self._identity = [_REVISION, self.model_hash, library.version(), library.kernels()]
        self._proof = cache_folder(settings) / "models" / "invariance" / cache_key(self._identity)
        self._proven: bool | None = None
        with suppress(DamagedFileError):
            self._proven = read_sealed(self._proof)
        self._suits_batching = invariance.should_be_invariant(header)
        self._plan: MemoryPlan | None = None
        self._planned_jobs = 0
        self._weights: Weights | None = None
        self._slots: Slots | Pool | None = None
        self.reader: Reader | None = None
        self._stepped_down: list[str] = []
        self.short_limit = _short_limit(header)
        self.make_room: Callable[[int], bool] = lambda spare: False

    @cached_property
    def _sizer(self) -> Sizer:
        return Sizer(self._header, self._room.gpu.handle if self._room.gpu else None)

    @property
    def has_gpu(self) -> bool:
        return self._room.gpu is not None

    @property
    def card_bytes(self) -> int:
        if not (self._weights and self._plan and self._gpu_layers):
            return 0
        return self._sizer.footprint(self._plan.layout).device.total

    @property
    def _gpu_layers(self) -> int:
        return self._plan.layout.gpu_layers if self._plan else 0

    @property
    def _host_experts(self) -> int:
        return self._plan.layout.host_experts if self._plan else 0

    @property
    def _threads_matter(self) -> bool:
        """Beside some GPUs, flash attention splits the sums of the CPU's layers among them."""
        return self.promise == "none" and self._gpu_layers > 0 and self._is_split

    @property
    def _is_split(self) -> bool:
        return self.has_gpu and self._gpu_layers < self._sizer.layers

    def _threads_now(self) -> int:
        is_fixed = self._settings.threads or self._threads_matter
        return self._threads if is_fixed else self._free_cores()

    @property
    def _can_be_invariant(self) -> bool:
        plain = not self._settings.exact and self._settings.kv_type == "f16"
        return plain and self._suits_batching and self._proven is not False

    @property
    def promise(self) -> str:
        if self._settings.exact:
            return "exact"
        return "batch-invariant" if self._can_be_invariant and not self._gpu_layers else "none"

    def facts(self) -> dict[str, Any]:
        """What can move scores with the model unchanged."""
        gpu = self._room.gpu if self._gpu_layers else None
        return {
            "version": f"{library.version()}, engine {_REVISION}",
            "kernels": library.kernels(),
            "device": gpu.name if gpu else "CPU",
            "gpu_layers": self._gpu_layers,
            **({"host_experts": self._host_experts} if self._host_experts else {}),
            "slots": self._plan.layout.slots if self._plan and gpu else self._most_slots,
            "kv_type": self._settings.kv_type,
            "exact": self._settings.exact,
        }

    def numerics(self) -> list[object]:
        """Everything outside a request that can change its reply, and nothing else."""
        facts = self.facts()
        if self.promise != "none":
            del facts["slots"]
        if self._threads_matter:
            facts["threads"] = self._threads
        return [*self._identity, self.promise, facts]

    def placement(self) -> str:
        slots = self.facts()["slots"]
        pace = "exact" if self._settings.exact else counted(slots, "slot")
        if self._host_experts:
            pace = f"experts of {self._host_experts} on CPU, {pace}"
        if self._gpu_layers:
            return f"{self._gpu_layers}/{self._sizer.layers} layers on GPU, {pace}"
        return f"CPU, {'' if self._settings.exact or self._settings.slots else 'up to '}{pace}"

    def notes(self) -> list[str]:
        notes = list(self._plan.notes) if self._plan else []
        if self._settings.exact and self._is_split and self._settings.gpu_layers is None:
            notes.append(
                "Exact replies hold for one split between GPU and CPU, and the plan follows free "
                "memory and the longest prompt. Pin it with "
                f"--rageval-gpu-layers {self._gpu_layers}."
            )
        return notes

    def warnings(self) -> list[str]:
        warnings = [*(self._plan.warnings if self._plan else ()), *self._stepped_down]
        if not self.has_gpu and self._settings.gpu_layers != 0:
            if advice := machine.unused_gpu_advice():
                warnings.append(advice)
            elif self._settings.gpu_layers is not None:
                warnings.append("GPU layers were asked for, but llama-cpp-python finds no GPU.")
        return warnings

    def place(self, tokens: int) -> None:
        """Settles the split between GPU and CPU, which a reply's cache key depends on."""
        if self.has_gpu and (self._plan is None or self._plan.layout.context < tokens):
            self._plan = self._make_plan(tokens)

    def load(self, jobs: Sequence[Job]) -> Slots | Pool:
        """Slots for these jobs; those of the last call where they still serve.

        Their lengths all lie on one side of `short_limit`.
        """
        if self._weights is None:
            self._check_files()
        longest = max(job.length for job in jobs)
        if not self.has_gpu:
            self._fit_cpu(longest, jobs)
        self.place(longest)
        assert self._plan is not None
        planned = self._plan.layout
        while True:
            layout = self._plan.layout
            # llama.cpp picks the factors by the room that a sequence has, not by its length.
            if self.short_limit and longest <= self.short_limit:
                layout = layout.within(self.short_limit)
            if self._slots and self._slots.context.layout == layout:
                break
            try:
                self._open(layout)
            except EngineFailure as failure:
                if not (failure.is_out_of_memory and self.make_room(0)):
                    smaller = self._smaller(self._plan.layout, failure)
                    self._plan = replace(self._plan, layout=smaller)
        if (used := self._plan.layout) != planned:
            self._stepped_down.append(
                f"Memory ran out with {_in_words(planned)}, so the run stepped down to "
                f"{_in_words(used)}."
            )
        return self._slots

    def close(self) -> None:
        self._close_context()
        if self._weights:
            self._weights.close()
            self._weights = None

    def _check_files(self) -> None:
        """Other weights than those hashed would leave their replies under this model's name."""
        with suppress(OSError):
            marks = file_marks(self._header.parts)
            if marks == self._marks:
                return
            if content_hash(self._header.parts, self._settings) == self.model_hash:
                return
        raise RagevalError(f"{self._header.parts[0]} changed during the run. Start it again.")

    def _close_context(self) -> None:
        if self.reader:
            self.reader.close()
            self.reader = None
        if self._slots:
            self._slots.context.close()
            self._slots = None

    def _make_plan(self, tokens: int, jobs: int = MOST_SLOTS) -> MemoryPlan:
        invariant = self._can_be_invariant
        return make_plan(self._sizer, self._settings, self._room, tokens, invariant, jobs)

    def _fit_cpu(self, tokens: int, work: Sequence[Job]) -> None:
        """Short prompts do not pay for the run's longest, nor a few long ones for idle slots."""
        roomy = whole_blocks(tokens + min(tokens // 4, _MOST_SPARE_TOKENS))
        jobs = min(self._most_slots, max(len(work), _CHEAP_CELLS // roomy))
        if self.promise == "batch-invariant" and not any(job.takes_steps for job in work):
            jobs = min(jobs, 2)  # Prompts are then read one by one, and a verdict holds no slot.
        if self._plan and self._plan.layout.context >= tokens:
            layout = self._plan.layout
            could_grow = jobs > self._planned_jobs or layout.context >= 2 * roomy
            if layout.slots >= jobs or not could_grow:
                return
        self._plan, self._planned_jobs = self._make_plan(roomy, jobs), jobs

    def _open(self, layout: Layout) -> None:
        self._close_context()
        if layout.gpu_layers:
            # A second model has a memory pool of its own, and so a margin.
            self.make_room(self._room.usable - self._sizer.footprint(layout).device.total - MARGIN)
        if self._weights is None or self._weights.split != (layout.gpu_layers, layout.host_experts):
            self.close()
            device = self._room.gpu.handle if self._room.gpu else None
            self._weights = Weights(self._header.parts[0], layout, device)
        if self.promise == "batch-invariant" and self._proven is None:
            rows = invariance.most_rows(self._header, _PROBED_ROWS)
            self._proven = invariance.proves_invariant(self._weights, rows, self._threads_now)
            with suppress(OSError):
                write_sealed(self._proof, self._proven)
        self.reader = self._open_reader(self._weights, layout)
        threads = self.reader.threads_left if self.reader else self._threads_now
        context = LlamaContext(self._weights, layout, threads)
        self._slots = Pool(context) if context.pools else Slots(context, self._vocabulary.piece)

    def _open_reader(self, weights: Weights, layout: Layout) -> Reader | None:
        # Only a plain KV cache moves between contexts whole.
        is_plain = not (weights.has_window or weights.is_recurrent)
        if self.promise != "batch-invariant" or self._threads == 1 or not is_plain:
            return None
        with suppress(EngineFailure):
            if ahead := tokens_ahead(self._sizer, self._room, layout):
                return Reader(weights, layout, self._vocabulary.piece, self._threads_now, ahead)
        return None

    def _smaller(self, layout: Layout, failure: EngineFailure) -> Layout:
        if not failure.is_out_of_memory:
            raise unloadable(self._header.parts[0], str(failure)) from None
        weights_fit = self._weights is not None
        if weights_fit and layout.slots > 1 and self._settings.slots is None:
            return replace(layout, slots=layout.slots // 2)
        if layout.gpu_layers and self._settings.gpu_layers is None:
            blocks = self._sizer.expert_blocks
            if may_part_experts(self._sizer, self._settings) and layout.host_experts < blocks:
                more = layout.host_experts + max(1, blocks // 8)
                return replace(layout, host_experts=min(more, blocks))
            if layers := layout.gpu_layers - max(1, layout.gpu_layers // 8):
                return replace(layout, gpu_layers=layers)
            return replace(layout, gpu_layers=0, host_experts=0, invariant=self._can_be_invariant)
        raise RagevalError(
            f"{self._header.name} does not fit in memory with {_in_words(layout)} "
            f"of {layout.context} tokens ({failure}). Lower "
            "--rageval-gpu-layers or --rageval-slots, or use shorter lengths or a smaller model."
        ) from None
