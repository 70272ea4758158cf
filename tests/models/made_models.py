"""Writes GGUFs of several architectures: tiny with random weights, or large and hollow."""

import math
import os
from dataclasses import dataclass, replace

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from pytest_rageval.models.llama.template import BUILT_IN

SPECIALS = ["<s>", "</s>", "<|im_start|>", "<|im_end|>"]


@dataclass(frozen=True)
class Shape:
    arch: str = "llama"
    layers: int = 2
    width: int = 64
    inner: int = 128
    heads: int = 2
    kv_heads: int = 1
    head: int = 32
    vocabulary: int = 262
    tied: bool = False
    quant: str = "Q8_0"
    output: str | None = None
    window: int = 0
    experts: int = 0
    attention_every: int = 1
    """The other layers are recurrent."""
    state: int = 16
    context: int = 131072
    original_context: int = 0
    """LongRoPE's short factors hold up to here."""


_EIGHT_B = Shape("llama", 32, 4096, 14336, 32, 8, 128, 128256, quant="Q4_K_M", output="Q6_K")
LARGE = {
    "8B-Q4_K_M": _EIGHT_B,
    "8B-Q8_0": replace(_EIGHT_B, quant="Q8_0", output=None),
    "14B": replace(
        _EIGHT_B, arch="qwen3", layers=40, width=5120, inner=17408, heads=40, vocabulary=151936
    ),
    "3B-tied": Shape("llama", 28, 3072, 8192, 24, 8, 128, 128256, True, "Q4_K_M", "Q6_K"),
    "12B-window": Shape(
        "gemma3", 48, 3840, 15360, 16, 8, 256, 262144, True, "Q4_K_M", "Q6_K", 1024
    ),
    "E4B-shared-kv": Shape("gemma3n", 35, 2048, 16384, 8, 2, 256, 262144, True, window=512),
    "30B-experts": Shape(
        "qwen3moe", 48, 2048, 768, 32, 4, 128, 151936, False, "Q4_K_M", "Q6_K", experts=128
    ),
    "9B-hybrid": replace(_EIGHT_B, arch="granitehybrid", attention_every=8, state=128),
}
TINY = {
    "dense": Shape(),
    "k-output": Shape(width=256, quant="Q4_0", output="Q6_K", vocabulary=512),
    "k-quant": Shape(width=256, inner=256, heads=8, quant="Q6_K"),
    "window": Shape("gemma3", layers=6, tied=True, window=32),
    "longrope": Shape(original_context=512),
    "window-f32": Shape("gemma3", layers=6, tied=True, window=32, quant="F32"),
    "experts": Shape("qwen3moe", experts=8),
    "hybrid": Shape("granitehybrid", layers=4, attention_every=2, quant="F32"),
}


def _attention(s):
    queries, keys = s.heads * s.head, s.kv_heads * s.head
    yield from {"attn_q": (queries, s.width), "attn_output": (s.width, queries)}.items()
    yield from {"attn_k": (keys, s.width), "attn_v": (keys, s.width)}.items()
    if s.arch.startswith(("qwen3", "gemma3")):
        yield from {"attn_q_norm": (s.head,), "attn_k_norm": (s.head,)}.items()


def _recurrence(s):
    inner, heads = 2 * s.width, s.width // 32
    yield "ssm_in", (2 * inner + 2 * s.state + heads, s.width)
    yield "ssm_conv1d", (inner + 2 * s.state, 4)
    yield from {"ssm_conv1d.bias": (inner + 2 * s.state,), "ssm_dt.bias": (heads,)}.items()
    yield from {"ssm_a.": (heads, 1), "ssm_d.": (heads, 1), "ssm_norm": (1, inner)}.items()
    yield "ssm_out", (s.width, inner)


def _block(s, layer):
    yield from {"attn_norm": (s.width,), "ffn_norm": (s.width,)}.items()
    yield from _recurrence(s) if (layer + 1) % s.attention_every else _attention(s)
    many, ending = ((s.experts,), "_exps") if s.experts else ((), "")
    yield f"ffn_gate{ending}", (*many, s.inner, s.width)
    yield f"ffn_up{ending}", (*many, s.inner, s.width)
    yield f"ffn_down{ending}", (*many, s.width, s.inner)
    if s.experts:
        yield "ffn_gate_inp", (s.experts, s.width)
    if s.window:
        yield from {"post_attention_norm": (s.width,), "post_ffw_norm": (s.width,)}.items()
    if s.arch == "gemma3n":
        norms = ("post_norm", "altup_correct_scale", "altup_router_norm", "laurel_post_norm")
        yield from dict.fromkeys(norms, (s.width,)).items()
        yield from {"inp_gate": (256, s.width), "proj": (s.width, 256)}.items()
        yield from {"altup_correct_coef": (4, 4), "altup_predict_coef": (16, 4)}.items()
        yield "altup_router", (4, s.width)
        yield from {"laurel_l": (64, s.width), "laurel_r": (s.width, 64)}.items()


def _tensors(s):
    sizes = {"token_embd": (s.vocabulary, s.width), "output_norm": (s.width,)}
    if not s.tied:
        sizes["output"] = (s.vocabulary, s.width)
    if s.original_context:
        sizes["rope_factors_long"] = sizes["rope_factors_short"] = (s.head // 2,)
    if s.arch == "gemma3n":
        sizes["altup_proj"] = sizes["altup_unembd_proj"] = (3, s.width, s.width)
        sizes["per_layer_token_embd"] = (s.vocabulary, 256 * s.layers)
        sizes["per_layer_model_proj"] = (256 * s.layers, s.width)
        sizes["per_layer_proj_norm"] = (256,)
    typed = [(name, size, _type(s, name, size, 0)) for name, size in sizes.items()]
    for layer in range(s.layers):
        typed += [
            (f"blk.{layer}.{n}", size, _type(s, n, size, layer)) for n, size in _block(s, layer)
        ]
    for name, size, kind in typed:
        yield name.rstrip(".") if name.endswith((".", ".bias")) else f"{name}.weight", size, kind


def _type(s, name, size, layer):
    if len(size) == 1 or size[-1] % 32 or name in ("ffn_gate_inp", "ssm_norm"):
        return Type.F32
    if name == ("token_embd" if s.tied else "output") and s.output:
        return Type[s.output]
    if s.quant == "Q4_K_M":
        is_finer = name.startswith(("attn_v", "ffn_down")) and layer % 2
        return Type.Q6_K if is_finer else Type.Q4_K
    return Type[s.quant]


def _random(random, name, size, kind):
    if kind == Type.Q6_K:  # gguf cannot quantise to it: random codes under a small scale
        blocks = random.integers(0, 256, (math.prod(size) // 256, 210), np.uint8)
        blocks[:, -2:] = np.array([1e-4], np.float16).view(np.uint8)
        return blocks
    values = random.normal(size=size).astype(np.float32)
    if name.endswith("ssm_a"):
        values = -0.01 * np.abs(values)
    elif "rope_factors" in name:
        values = np.full(size, 8 if "long" in name else 1, np.float32)
    elif "norm" in name:
        values = 1 + values / 10
    else:
        values *= 2 / math.sqrt(size[-1])
    return gguf.quants.quantize(values, kind)


def _describe(writer, s):
    writer.add_block_count(s.layers)
    writer.add_context_length(s.context)
    writer.add_embedding_length(s.width)
    writer.add_feed_forward_length(s.inner)
    writer.add_head_count(s.heads)
    heads = [0 if (n + 1) % s.attention_every else s.kv_heads for n in range(s.layers)]
    writer.add_head_count_kv(heads if s.attention_every > 1 else s.kv_heads)
    writer.add_key_length(s.head)
    writer.add_value_length(s.head)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(s.vocabulary)
    if s.original_context:
        writer.add_rope_scaling_type(gguf.RopeScalingType.LONGROPE)
        writer.add_rope_scaling_orig_ctx_len(s.original_context)
    if s.window:
        writer.add_sliding_window(s.window)
    if s.experts:
        writer.add_expert_count(s.experts)
        writer.add_expert_used_count(max(2, s.experts // 16))
        writer.add_expert_feed_forward_length(s.inner)
    if s.attention_every > 1:
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(2 * s.width)
        writer.add_ssm_state_size(s.state)
        writer.add_ssm_time_step_rank(s.width // 32)
        writer.add_ssm_group_count(1)


def _describe_tokenizer(writer, size, template, bos):
    """A SentencePiece vocabulary of single bytes, which starts every text with a space."""
    kinds = gguf.TokenType
    tokens = [(text, kinds.CONTROL) for text in SPECIALS]
    tokens += [("<think>", kinds.USER_DEFINED), ("▁", kinds.NORMAL)]
    tokens += [(f"<0x{byte:02X}>", kinds.BYTE) for byte in range(256)]
    tokens += [(f"word{number}", kinds.NORMAL) for number in range(size - len(tokens))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_scores([0.0] * size)
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(1)
    writer.add_add_bos_token(bos)
    if template:
        writer.add_chat_template(template)


def write_tiny(path, shape=TINY["dense"], template=BUILT_IN["chatml"], bos=True, seed=0, split=0):
    writer = gguf.GGUFWriter(path, shape.arch, split_max_tensors=split)
    _describe(writer, shape)
    _describe_tokenizer(writer, shape.vocabulary, template, bos)
    random = np.random.default_rng(seed)
    for name, size, kind in _tensors(shape):
        data = _random(random, name, size, kind).view(np.uint8).reshape(*size[:-1], -1)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_hollow(path, shape):
    """A sparse file: it takes a few kilobytes of disk."""
    writer = gguf.GGUFWriter(path, shape.arch)
    _describe(writer, shape)
    writer.add_tokenizer_model("none")
    room = 32
    for name, size, kind in _tensors(shape):
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        length = math.prod(size) // block * block_bytes
        writer.add_tensor_info(name, size, np.dtype(np.float32), length, kind)
        room += length + 32
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, os.path.getsize(path) + room)
    return path
