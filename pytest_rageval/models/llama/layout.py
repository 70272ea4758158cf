"""How a model is laid out in memory."""

from dataclasses import dataclass, replace

CELL_BLOCK = 256
"""llama.cpp rounds each sequence's context up to a multiple of this."""
MOST_SLOTS = 16
MOST_SEQUENCES = 24
"""From 32 on, llama.cpp turns flash attention off for a model with layers on the CPU."""


@dataclass(frozen=True)
class Layout:
    gpu_layers: int
    slots: int
    context: int
    """Tokens that each slot holds."""
    kv_type: str = "f16"
    exact: bool = False
    invariant: bool = False
    """Each slot has a KV cache of its own with every token in order. Otherwise they share one."""
    host_experts: int = 0
    """The experts of this many first blocks stay on the host, wherever the rest of them is."""
    fixed_slots: bool = False
    gathers: bool = False
    """The device reserves a copy of one layer's whole KV cache for each sequence, as Metal does."""
    most_sequences: int = MOST_SEQUENCES

    @property
    def flash_attention(self) -> bool:
        # A quantised V needs it.
        return self.kv_type != "f16" or not (self.exact and self.gpu_layers)

    @property
    def chunk(self) -> int:
        """Prompt tokens computed at once. Exact mode can share only whole chunks."""
        return 128 if self.exact else 512

    @property
    def sequences(self) -> int:
        """How many short prompts may take the room of the slots, where they share a KV cache."""
        if self.fixed_slots:
            return self.slots
        return max(self.slots, self.most_sequences) if self.gpu_layers else MOST_SLOTS

    def within(self, tokens: int) -> "Layout":
        """Cut down until no sequence could grow past this many tokens."""
        context = min(self.context, tokens)
        slots = self.slots if self.invariant else min(self.slots, tokens // context)
        return replace(self, context=context, slots=slots)


def whole_blocks(tokens: int) -> int:
    return max(1, -(-tokens // CELL_BLOCK)) * CELL_BLOCK
