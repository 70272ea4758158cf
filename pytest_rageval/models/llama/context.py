"""Loaded weights, and the slots that compute on them."""

import ctypes
import os
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_rageval.models.llama.layout import CELL_BLOCK, Layout
from pytest_rageval.models.llama.library import (
    api,
    c_function,
    free_model,
    last_error,
    listening,
    quiet,
)

Logits = NDArray[np.float32]
State = NDArray[np.uint8]

EXPERTS = r"ffn_\w+exps\."
"""How the names of a block's expert tensors go on after its number."""
_KV_TYPES = {"f16": api.GGML_TYPE_F16, "q8_0": api.GGML_TYPE_Q8_0, "q4_0": api.GGML_TYPE_Q4_0}


class EngineFailure(Exception):
    """llama.cpp refused a step. The message is its own."""

    @property
    def is_out_of_memory(self) -> bool:
        return any(sign in str(self).lower() for sign in ("alloc", "out of memory", "mmap failed"))


class BatchRow(NamedTuple):
    """A token of a batch."""

    slots: list[int]
    position: int
    token: int


class _Override(ctypes.Structure):
    _fields_ = (("pattern", ctypes.c_char_p), ("buffer_type", ctypes.c_void_p))


def _on_host(blocks: int) -> Any:
    """Tells llama.cpp to leave the experts of the first blocks on the host."""
    pattern = rf"blk\.({'|'.join(map(str, range(blocks)))})\.{EXPERTS}"
    host = c_function("ggml_backend_cpu_buffer_type", ctypes.c_void_p)()
    return (_Override * 2)(_Override(pattern.encode(), host))


class Weights:
    """`device` is a ggml device, or None for the CPU alone. A dry run allocates nothing."""

    def __init__(self, path: Path, layout: Layout, device: int | None, dry: bool = False) -> None:
        self.split = gpu_layers, host_experts = layout.gpu_layers, layout.host_experts
        # With no device listed, llama.cpp does not borrow the GPU for large batches either.
        self._devices = (ctypes.c_void_p * 2)(device if gpu_layers else None)
        options = api.llama_model_default_params()
        options.devices = ctypes.addressof(self._devices)
        options.n_gpu_layers = gpu_layers
        if host_experts:
            self._overrides = _on_host(host_experts)
            options.tensor_buft_overrides = ctypes.addressof(self._overrides)
        if dry:
            options.no_alloc, options.use_extra_bufts = True, False
            options.load_mode = api.LLAMA_LOAD_MODE_NONE
        with listening():
            self.handle = api.llama_model_load_from_file(os.fsencode(path), options)
        if not self.handle:
            raise EngineFailure(last_error())
        self.close = weakref.finalize(self, free_model, self.handle)
        self.is_recurrent = bool(
            api.llama_model_is_recurrent(self.handle) or api.llama_model_is_hybrid(self.handle)
        )
        self.has_window: bool = api.llama_model_n_swa(self.handle) > 0
        self.vocabulary_size: int = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self.handle))


def _options(layout: Layout, slots: int) -> Any:
    options = api.llama_context_default_params()
    options.n_ctx = layout.context * layout.slots
    options.n_seq_max = options.n_outputs_max = slots
    options.n_batch = options.n_ubatch = max(layout.chunk, slots)
    options.type_k = options.type_v = _KV_TYPES[layout.kv_type]
    options.flash_attn_type = (
        api.LLAMA_FLASH_ATTN_TYPE_AUTO
        if layout.flash_attention
        else api.LLAMA_FLASH_ATTN_TYPE_DISABLED
    )
    options.kv_unified = not layout.invariant
    options.swa_full = layout.invariant
    return options


@quiet()
def _free(context: int, batch: Any, weights: Weights) -> None:
    """Takes the weights only to keep them alive until now."""
    api.llama_free(context)
    api.llama_batch_free(batch)


class LlamaContext:
    def __init__(self, weights: Weights, layout: Layout, threads: Callable[[], int]) -> None:
        self.layout = layout
        self._weights, self._threads = weights, threads
        # A recurrent state cannot go back, and a window has lost what it would need.
        self.rewinds = not weights.is_recurrent and (layout.invariant or not weights.has_window)
        self.saves_whole = not weights.has_window
        """Saving drops the tokens behind a window."""
        self.pools = self.rewinds and not (layout.invariant or layout.exact)
        self.slots = layout.sequences if self.pools else layout.slots
        options = _options(layout, self.slots)
        with listening() as lines:
            self._handle = api.llama_init_from_model(weights.handle, options)
        self.log = "".join(lines)
        if not self._handle:
            raise EngineFailure(last_error())
        self._batch = api.llama_batch_init(options.n_batch, 0, self.slots)
        self.close = weakref.finalize(self, _free, self._handle, self._batch, weights)

    @property
    def handle(self) -> int:
        if not self.close.alive:
            raise EngineFailure("the model was closed")
        return int(self._handle)

    @property
    def _memory(self) -> int:
        return int(api.llama_get_memory(self.handle))

    def read(self, slot: int, start: int, tokens: Sequence[int], last: bool) -> Logits | None:
        """Computes a chunk of a prompt; the last chunk gives the logits that follow it."""
        rows = [BatchRow([slot], start + offset, token) for offset, token in enumerate(tokens)]
        logits = self.decode(rows, [len(rows) - 1] if last else [])
        return logits[0] if last else None

    def step(self, steps: Sequence[tuple[int, int, int]]) -> Logits:
        """Adds one (slot, position, token) to each of some slots: neighbours, if invariant."""
        rows = [BatchRow([slot], position, token) for slot, position, token in steps]
        slot, position, token = steps[0]
        threads = self._threads()
        if not (
            self.layout.invariant and len(rows) == 1 and position >= CELL_BLOCK and threads > 1
        ):
            return self.decode(rows, range(len(rows)), threads)
        # Flash attention would split a lone token's sums among the threads, so it gets company.
        logits = self.decode([*rows, BatchRow([slot], position + 1, token)], [0], threads)
        self.keep(slot, position + 1)
        return logits

    @quiet()
    def decode(self, rows: Sequence[BatchRow], outputs: Sequence[int], threads: int = 0) -> Logits:
        """The logits after some of the rows, valid until the next call."""
        handle, batch = self.handle, self._batch
        threads = threads or self._threads()
        api.llama_set_n_threads(handle, threads, threads)
        batch.n_tokens = len(rows)
        for index, (slots, position, token) in enumerate(rows):
            batch.token[index], batch.pos[index] = token, position
            batch.n_seq_id[index], batch.logits[index] = len(slots), False
            owners = batch.seq_id[index]
            for number, slot in enumerate(slots):
                owners[number] = slot
        for index in outputs:
            batch.logits[index] = True
        if status := api.llama_decode(handle, batch):
            raise EngineFailure(f"llama_decode returned {status}")
        shape = (len(outputs), self._weights.vocabulary_size)
        if not outputs:
            return np.empty(shape, np.float32)
        return np.ctypeslib.as_array(api.llama_get_logits(handle), shape)

    @quiet()
    def keep(self, slot: int, length: int) -> None:
        """Forgets all but a slot's first tokens. Only 0 works unless the context `rewinds`."""
        if self.slots == 1 and not length:
            # A window then starts in its first cell again, and so sums in the same order.
            api.llama_memory_clear(self._memory, False)
        elif not api.llama_memory_seq_rm(self._memory, slot, length, -1):
            raise EngineFailure("a sequence could not be rewound")

    @quiet()
    def share(self, source: int, target: int, length: int) -> None:
        """In a pool, lets an empty slot see another's first tokens. Nothing is copied."""
        api.llama_memory_seq_cp(self._memory, source, target, -1, -1)
        self.keep(target, length)

    @quiet()
    def save(self, slot: int) -> State:
        state = np.empty(self.state_bytes(slot), np.uint8)
        if not api.llama_state_seq_get_data(self.handle, _pointer(state), state.size, slot):
            raise EngineFailure("a sequence could not be saved")
        return state

    @quiet()
    def state_bytes(self, slot: int) -> int:
        return int(api.llama_state_seq_get_size(self.handle, slot))

    @quiet()
    def restore(self, slot: int, state: State) -> None:
        self.keep(slot, 0)
        if not api.llama_state_seq_set_data(self.handle, _pointer(state), state.size, slot):
            raise EngineFailure("a sequence could not be restored")

    @quiet()
    def copy(self, source: int, target: int) -> None:
        """Between the slots of an invariant layout."""
        if self.saves_whole:
            # Moves only the cells in use, not the whole stream.
            self.restore(target, self.save(source))
        else:
            self.keep(target, 0)
            api.llama_memory_seq_cp(self._memory, source, target, -1, -1)


def for_slots(state: State, slots: int) -> State:
    """A saved slot of an invariant layout, as one with another number of slots restores it.

    After two words comes the number of slots, and then each slot: a zero word if it is left out.
    """
    count = int(state[8:12].view(np.uint32)[0])
    before = int(state[12 : 12 + 4 * count].view(np.uint32).astype(bool).argmax())
    saved = state[12 + 4 * before : state.size - 4 * (count - 1 - before)]
    words = np.array([slots, *[0] * (slots - 1)], np.uint32).view(np.uint8)
    return np.concatenate([state[:8], words[:4], saved, words[4:]])


def _pointer(state: State) -> Any:
    return state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
