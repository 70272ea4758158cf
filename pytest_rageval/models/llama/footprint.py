"""The memory that a layout takes: weights from the header, the rest from a dry run."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.models.header import Header
from pytest_rageval.models.llama.context import EXPERTS, EngineFailure, LlamaContext, Weights
from pytest_rageval.models.llama.layout import Layout
from pytest_rageval.models.llama.vocabulary import unloadable

MIB = 2**20

_INPUTS = ("token_embd.", "per_layer_token_embd.", "position_embd.", "token_types.")
_AS_F16 = {"f16": 1, "q8_0": 16 / 8.5, "q4_0": 16 / 4.5}
_BLOCK = re.compile(r"blk\.(\d+)\.")
_CACHE_LINE = re.compile(r"layer +(\d+): dev = |: size = +([\d.]+) MiB \( *\d+ cells")
_SHARED_LINE = re.compile(r"layer +(\d+): reuse layer (\d+)")
_COMPUTE_LINE = re.compile(r"(\S+) compute buffer size = +([\d.]+) MiB")


@dataclass(frozen=True)
class Usage:
    weights: int = 0
    kv: int = 0
    """Recurrent states too."""
    compute: int = 0

    @property
    def total(self) -> int:
        return self.weights + self.kv + self.compute


@dataclass(frozen=True)
class Footprint:
    device: Usage
    host: Usage


@dataclass(frozen=True)
class _DryRun:
    kv: Counter[int]
    shared: list[tuple[int, int]]
    """Each layer that has no KV of its own, with the layer whose KV it reads."""
    compute: int


class Sizer:
    """Measures layouts of one model, on a ggml `device` where there is one."""

    def __init__(self, header: Header, device: int | None) -> None:
        self._header = header
        self._device = device
        self._runs: dict[Layout, _DryRun] = {}
        self._on_device: dict[Layout, int] = {}
        blocks: int = header.value("block_count")
        self.layers = blocks + 1
        """The blocks, and the output layer as the last."""
        self._weights = [0] * self.layers
        self._experts = [0] * self.layers
        self._inputs = 0
        self._largest = 0
        unused = range(blocks - header.value("nextn_predict_layers", 0), blocks)
        for tensor in header.tensors:
            block = _BLOCK.match(tensor.name)
            if tensor.name.startswith(_INPUTS):
                self._inputs += tensor.bytes
            elif not block:
                self._weights[0 if tensor.name.startswith("per_layer_") else blocks] += tensor.bytes
            elif int(block[1]) not in unused:
                layer = min(int(block[1]), blocks)
                self._weights[layer] += tensor.bytes
                self._experts[layer] += tensor.bytes if re.search(EXPERTS, tensor.name) else 0
                self._largest = max(self._largest, tensor.bytes)
        self.expert_blocks = blocks if any(self._experts) else 0
        sizes = {tensor.name: tensor.bytes for tensor in header.tensors}
        self._tied = 0 if "output.weight" in sizes else sizes.get("token_embd.weight", 0)

    def estimate(self, layout: Layout) -> Footprint:
        """Needs no GPU, and is quick for any number of layers."""
        first = max(0, self.layers - layout.gpu_layers)
        # The caches and graphs of a GPU layout do not depend on how many layers are on it.
        run = self._on_cpu(replace(layout, gpu_layers=min(layout.gpu_layers, 1), host_experts=0))
        kv = sum(size for layer, size in run.kv.items() if layer >= first)
        left = sum(self._weights[:first]) + sum(self._experts[first : layout.host_experts])
        host = Usage(self._inputs + left, run.kv.total() - kv, run.compute)
        if not layout.gpu_layers:
            return Footprint(Usage(), host)
        # Prompts borrow the device for the host's layers too, a matrix at a time.
        borrowed = self._largest if left else 0
        # A layer that shares the KV of one on the host gets a copy of it.
        copies = sum(run.kv[source] for layer, source in run.shared if source < first <= layer)
        compute = run.compute + max(borrowed, copies)
        if layout.gathers and layout.flash_attention:
            layer = max(run.kv.values(), default=0) * _AS_F16[layout.kv_type]
            compute += round(layer * layout.sequences)
        return Footprint(Usage(sum(self._weights) - left + self._tied, kv, compute), host)

    def footprint(self, layout: Layout) -> Footprint:
        """With a real device, its own kernels say what they need."""
        estimate = self.estimate(layout)
        if self._device is None or not layout.gpu_layers:
            return estimate
        if layout not in self._on_device:
            log = self._dry_run(self._hollow(layout), layout)
            self._on_device[layout] = _compute_bytes(log, on_host=False)
        return replace(estimate, device=replace(estimate.device, compute=self._on_device[layout]))

    def _on_cpu(self, layout: Layout) -> _DryRun:
        if layout not in self._runs:
            log = self._dry_run(self._hollow_on_cpu, layout)
            shared = [(int(layer), int(source)) for layer, source in _SHARED_LINE.findall(log)]
            compute = _compute_bytes(log, on_host=True)
            self._runs[layout] = _DryRun(self._kv_by_layer(log), shared, compute)
        return self._runs[layout]

    @cached_property
    def _hollow_on_cpu(self) -> Weights:
        return self._hollow(Layout(0, 1, 0))

    def _hollow(self, layout: Layout) -> Weights:
        try:
            return Weights(self._header.parts[0], layout, self._device, dry=True)
        except EngineFailure as failure:
            raise unloadable(self._header.parts[0], str(failure)) from None

    def _dry_run(self, weights: Weights, layout: Layout) -> str:
        try:
            context = LlamaContext(weights, layout, threads=lambda: 1)
        except EngineFailure as failure:
            if layout.kv_type == "f16":
                raise unloadable(self._header.parts[0], str(failure)) from None
            raise RagevalError(
                f"{self._header.name} cannot use kv_type={layout.kv_type} ({failure}). "
                "Leave it at f16."
            ) from None
        context.close()
        return context.log

    def _kv_by_layer(self, log: str) -> Counter[int]:
        """The log lists each cache's layers and then its size: full, window or recurrent."""
        heads = self._header.value("attention.head_count_kv")
        sizes: Counter[int] = Counter()
        shares: dict[int, int] = {}
        for layer, mebibytes in _CACHE_LINE.findall(log):
            if layer:
                listed = isinstance(heads, list) and int(layer) < len(heads)
                shares[int(layer)] = max(1, heads[int(layer)]) if listed else 1
                continue
            for number, share in shares.items():
                sizes[number] += round(float(mebibytes) * MIB * share / sum(shares.values()))
            shares = {}
        return sizes


def _compute_bytes(log: str, on_host: bool) -> int:
    sizes = dict(_COMPUTE_LINE.findall(log))
    return sum(
        round(float(size) * MIB)
        for name, size in sizes.items()
        if (name.startswith("CPU") or name.endswith("_Host")) == on_host
    )
