"""The memory plan: how many layers go on the GPU, and how many slots of what length."""

from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from operator import add

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.llama.footprint import MIB, Footprint, Sizer, Usage
from pytest_rageval.models.llama.layout import MOST_SEQUENCES, MOST_SLOTS, Layout, whole_blocks
from pytest_rageval.models.llama.machine import Gpu

MARGIN = 512 * MIB
"""Left for the driver and its memory pool, which llama.cpp does not count."""
USUAL_BUDGET = 6 * 2**30
_ENGINE_SLOT_LIMIT = 256
_SLOT_CHOICES = (MOST_SLOTS, 12, 8, 6, 4, 3, 2, 1)
_HOST_KV = 2048 * MIB
_FREE_STEP = 32 * MIB
_READ_AHEAD = 256 * MIB
_READER_ROOM = 2048 * MIB


@dataclass(frozen=True)
class Room:
    """One worker's share of the machine."""

    gpu: Gpu | None
    budget: int
    host: int

    @property
    def usable(self) -> int:
        return max(0, self.budget - MARGIN)

    def taken_from_host(self, footprint: Footprint) -> Usage:
        if not (self.gpu and self.gpu.shares_memory):
            return footprint.host
        return Usage(*map(add, astuple(footprint.host), astuple(footprint.device)))


@dataclass(frozen=True)
class MemoryPlan:
    layout: Layout
    footprint: Footprint
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def wanted_budget(gpu: Gpu | None, settings: Settings) -> int:
    if settings.vram is not None:
        return settings.vram
    return gpu.free // _FREE_STEP * _FREE_STEP if gpu and gpu.shares_memory else USUAL_BUDGET


def share_of(gpu: Gpu | None, host: int, settings: Settings, workers: int) -> Room:
    # Rounded, so that a flicker in free memory seldom changes the plan and so the replies.
    budget = min(wanted_budget(gpu, settings), gpu.free // _FREE_STEP * _FREE_STEP) if gpu else 0
    return Room(gpu, budget // workers, host // workers)


def most_slots(settings: Settings) -> int:
    if settings.slots is not None and settings.slots > _ENGINE_SLOT_LIMIT:
        raise RagevalError(
            f"llama.cpp runs at most {_ENGINE_SLOT_LIMIT} slots. Lower --rageval-slots."
        )
    return 1 if settings.exact else settings.slots or MOST_SLOTS


def gibibytes(size: int) -> str:
    return f"{size / 2**30:.2f} GiB"


def make_plan(
    sizer: Sizer,
    settings: Settings,
    room: Room,
    tokens: int,
    invariant: bool = False,
    jobs: int = MOST_SLOTS,
) -> MemoryPlan:
    """`tokens` is the longest prompt with its reply. `invariant` applies on the CPU."""
    base = Layout(0, most_slots(settings), whole_blocks(tokens), settings.kv_type, settings.exact)
    base = replace(base, fixed_slots=bool(settings.exact or settings.slots))
    counts = (
        [base.slots] if base.fixed_slots else sorted({min(jobs, n) for n in _SLOT_CHOICES})[::-1]
    )
    if room.gpu and room.gpu.shares_memory:
        base = replace(base, gathers=True, most_sequences=1)
    layout = _on_gpu(sizer, settings, room, base, counts) if room.gpu else base
    if not layout.gpu_layers:
        layout = replace(base, invariant=invariant)
    layout = _within_host(sizer, room, layout, [n for n in counts if n <= layout.slots])
    if layout.gathers:
        # Layers and slots come first. Further sequences get the room that they leave.
        wider = (replace(layout, most_sequences=n) for n in (MOST_SEQUENCES, *_SLOT_CHOICES))
        layout = next((w for w in wider if sizer.footprint(w).device.total <= room.usable), layout)
    footprint = sizer.footprint(layout)
    warnings = []
    if (needed := room.taken_from_host(footprint).total) > room.host:
        warnings.append(
            f"The model needs {gibibytes(needed)} of host memory and "
            f"{gibibytes(room.host)} is free for it, so it may be very slow or be killed. Use a "
            "smaller quantisation or fewer workers."
        )
    if footprint.device.total > room.usable:
        warnings.append(
            f"The {layout.gpu_layers} GPU layers that you set need "
            f"{gibibytes(footprint.device.total)}, more than the {gibibytes(room.usable)} that the "
            "budget leaves after its margin."
        )
    notes = _offer(sizer, settings, room, layout, counts[-1]) if room.gpu else ()
    return MemoryPlan(layout, footprint, notes, tuple(warnings))


def tokens_ahead(sizer: Sizer, room: Room, layout: Layout) -> int:
    """How much of prompts a second context may hold ready. 0 where its copies are too large."""
    host = sizer.estimate(layout).host
    fitting = _READ_AHEAD * layout.slots * layout.context // max(1, host.kv)
    if layout.slots == 1 or fitting < layout.context or room.host - host.total < _READER_ROOM:
        return 0
    return max(2 * layout.context, fitting)


def _fitting_layers(sizer: Sizer, room: Room, layout: Layout) -> int:
    """Counts down, since more layers can need less: the fewer are borrowed or copied."""
    for layers in range(sizer.layers, 0, -1):
        if sizer.estimate(replace(layout, gpu_layers=layers)).device.total <= room.usable:
            return layers
    return 0


def _settled(sizer: Sizer, room: Room, layout: Layout) -> Layout:
    """Corrects an estimated number of layers by what the device itself says."""

    def fits(layers: int) -> bool:
        return sizer.footprint(replace(layout, gpu_layers=layers)).device.total <= room.usable

    layers = layout.gpu_layers
    while not fits(layers):
        layers -= 1
    while layers < sizer.layers and fits(layers + 1):
        layers += 1
    return replace(layout, gpu_layers=layers)


def may_part_experts(sizer: Sizer, settings: Settings) -> bool:
    """Not where whole layers were asked for, nor in exact mode, whose split must be pinnable."""
    return sizer.expert_blocks > 0 and settings.gpu_layers is None and not settings.exact


def _beside_experts(sizer: Sizer, room: Room, base: Layout, counts: list[int]) -> Layout | None:
    """Every layer on the GPU, with the experts of as few blocks on the host as it takes."""

    def fewest(slots: int) -> Layout | None:
        layouts = (replace(base, slots=slots, host_experts=n) for n in range(base.host_experts + 1))
        likely = (one for one in layouts if sizer.estimate(one).device.total <= room.usable)
        return next(
            (one for one in likely if sizer.footprint(one).device.total <= room.usable), None
        )

    if not (best := fewest(counts[-1])):
        return None
    allowed = best.host_experts + sizer.expert_blocks // 12
    return next(one for one in map(fewest, counts) if one and one.host_experts <= allowed)


def _on_gpu(
    sizer: Sizer, settings: Settings, room: Room, base: Layout, counts: list[int]
) -> Layout:
    if settings.gpu_layers is not None:
        layers = min(settings.gpu_layers, sizer.layers)
        layouts = [replace(base, gpu_layers=layers, slots=slots) for slots in counts]
        fitting = (one for one in layouts if sizer.estimate(one).device.total <= room.usable)
        return next(fitting, layouts[-1])
    most = _fitting_layers(sizer, room, replace(base, slots=counts[-1]))
    if most < sizer.layers and may_part_experts(sizer, settings):
        base = replace(base, host_experts=sizer.expert_blocks)
        if parted := _beside_experts(sizer, room, replace(base, gpu_layers=sizer.layers), counts):
            return parted
        most = _fitting_layers(sizer, room, replace(base, slots=counts[-1]))
    # The whole model on the GPU beats any number of slots. Once it is split, the CPU's layers
    # set the pace, and more slots are worth a few layers.
    least = most if most == sizer.layers else most - most // 12
    for slots in counts:
        layout = replace(base, slots=slots)
        if (layers := _fitting_layers(sizer, room, layout)) >= least:
            layout = _settled(sizer, room, replace(layout, gpu_layers=layers))
            if layout.gpu_layers >= least:
                break
    return layout


def _within_host(sizer: Sizer, room: Room, layout: Layout, counts: list[int]) -> Layout:
    for slots in counts:
        layout = replace(layout, slots=slots)
        estimate = sizer.estimate(layout)
        host = room.taken_from_host(estimate)
        if estimate.host.kv <= _HOST_KV and 2 * host.kv <= room.host - host.weights - host.compute:
            break
    # Weights are mapped from the file, so they alone can be paged out.
    if host.kv + host.compute > room.host:
        raise RagevalError(
            f"{layout.slots} slot(s) of {layout.context} tokens need "
            f"{gibibytes(host.kv + host.compute)} of host memory beside the weights, and "
            f"{gibibytes(room.host)} is free. Use shorter lengths, fewer slots or workers, or "
            "--rageval-set kv_type=q8_0."
        )
    return layout


def _offer(
    sizer: Sizer, settings: Settings, room: Room, layout: Layout, slots: int
) -> tuple[str, ...]:
    """A quantised KV cache changes replies, so it is only ever suggested."""
    if layout.kv_type != "f16" or layout.gpu_layers == sizer.layers:
        return ()
    with suppress(RagevalError):  # some head sizes cannot be quantised
        layers = _fitting_layers(sizer, room, replace(layout, kv_type="q8_0", slots=slots))
        now = _fitting_layers(sizer, room, replace(layout, slots=slots))
        if settings.gpu_layers is None and (layers > now + 1 or layers == sizer.layers):
            return (
                f"With --rageval-set kv_type=q8_0, {layers} of {sizer.layers} layers would fit "
                f"on the GPU instead of {layout.gpu_layers}. It changes replies slightly, so it "
                "is not switched on for you.",
            )
    return ()
