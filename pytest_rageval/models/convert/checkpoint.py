"""Reads a checkpoint's description, and refuses what would not be converted faithfully."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DESCRIPTION_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
)

_LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BYTES = {"type": "ByteLevel", "add_prefix_space": False}
# llama.cpp's name for a way of cutting text: its steps, and whether whole words skip the merges.
_PRE_TOKENIZERS: dict[str, tuple[list[dict[str, Any]], bool]] = {
    "gpt-2": ([{**_BYTES, "use_regex": True}], False),
    "smollm": (
        [{"type": "Digits", "individual_digits": True}, {**_BYTES, "use_regex": True}],
        False,
    ),
    "llama-bpe": (
        [
            {
                "type": "Split",
                "pattern": {"Regex": _LLAMA3_SPLIT},
                "behavior": "Isolated",
                "invert": False,
            },
            {**_BYTES, "use_regex": False},
        ],
        True,
    ),
}
# llama.cpp's name for each architecture, and for the scalars that it adds to a Llama.
_ARCHITECTURES: dict[str, tuple[str, dict[str, str]]] = {
    "LlamaForCausalLM": ("llama", {}),
    "SmolLM3ForCausalLM": ("smollm3", {}),
    "GraniteForCausalLM": (
        "granite",
        {
            "attention_multiplier": "attention.scale",
            "embedding_multiplier": "embedding_scale",
            "residual_multiplier": "residual_scale",
            "logits_scaling": "logit_scale",
        },
    ),
}
# The only value of each that llama.cpp's Llama computes.
_REQUIRED = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_interleaved": False,
    "partial_rotary_factor": 1,
    "quantization_config": None,
    "sliding_window": None,
    "auto_map": None,
}


class UnfaithfulError(Exception):
    """Says what the converter cannot render."""


@dataclass(frozen=True)
class Dimensions:
    architecture: str
    scales: dict[str, float]
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    epsilon: float
    tied: bool
    rope_base: float
    rope_factors: tuple[float, ...] | None


@dataclass(frozen=True)
class TokenTable:
    pre_tokenizer: str
    tokens: dict[int, str]
    added: dict[int, bool]
    """Whether each added token is special."""
    merges: list[str]
    bos: int | None
    add_bos: bool
    ends: list[int]
    chat_template: str | None


@dataclass(frozen=True)
class Checkpoint:
    shape: Dimensions
    vocabulary: TokenTable
    weight_files: list[str]


def read_checkpoint(folder: Path) -> Checkpoint:
    """Needs only the DESCRIPTION_FILES, so a refusal comes before the weights are fetched."""
    try:
        config = _read_json(folder / "config.json")
        shape = _shape(config)
        vocabulary = _vocabulary(folder, config)
        shards = _read_json(folder / "model.safetensors.index.json").get("weight_map", {})
        files = sorted(set(shards.values())) or ["model.safetensors"]
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise UnfaithfulError(
            f"its description is malformed ({type(error).__name__}: {error})"
        ) from error
    if max(vocabulary.tokens) >= shape.vocabulary:
        raise UnfaithfulError("its tokenizer has more tokens than the model")
    return Checkpoint(shape, vocabulary, files)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _shape(config: dict[str, Any]) -> Dimensions:
    named = (config.get("architectures") or ["not stated"])[0]
    if named not in _ARCHITECTURES:
        raise UnfaithfulError(
            f"its architecture is {named}, and only {', '.join(_ARCHITECTURES)} convert"
        )
    architecture, scales = _ARCHITECTURES[named]
    for key, value in _REQUIRED.items():
        if config.get(key, value) != value:
            raise UnfaithfulError(f"config.json sets {key} to {str(config[key])[:60]}")
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    rope = {
        "rope_theta": config.get("rope_theta", 10000.0),
        **(config.get("rope_parameters") or {}),
        **(config.get("rope_scaling") or {}),
    }
    rope_factors = _rope_factors(rope, head_size)
    if architecture == "smollm3" and (rope_factors or not _skips_every_fourth(config)):
        raise UnfaithfulError("its rotary positions are not those of llama.cpp's SmolLM3")
    return Dimensions(
        architecture=architecture,
        scales={name: float(config.get(key, 1)) for key, name in scales.items()},
        layers=config["num_hidden_layers"],
        width=config["hidden_size"],
        feed_forward=config["intermediate_size"],
        heads=heads,
        kv_heads=config.get("num_key_value_heads") or heads,
        head_size=head_size,
        vocabulary=config["vocab_size"],
        context=config["max_position_embeddings"],
        epsilon=config.get("rms_norm_eps", 1e-6),
        tied=config.get("tie_word_embeddings", False),
        rope_base=float(rope["rope_theta"]),
        rope_factors=rope_factors,
    )


def _skips_every_fourth(config: dict[str, Any]) -> bool:
    """Whether exactly every fourth layer has no rotary positions, which a GGUF cannot state."""
    layers = range(1, config["num_hidden_layers"] + 1)
    step = config.get("no_rope_layer_interval", 4)
    rotates = config.get("no_rope_layers") or [layer % step for layer in layers]
    return list(map(bool, rotates)) == [layer % 4 > 0 for layer in layers]


def _rope_factors(rope: dict[str, Any], head_size: int) -> tuple[float, ...] | None:
    """What each rotary frequency is divided by: Llama 3 slows the long waves and blends between."""
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind not in ("default", "llama3") or rope.get("partial_rotary_factor", 1) != 1:
        raise UnfaithfulError(f"it scales or trims its rotary positions ({kind})")
    if kind == "default":
        return None
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    factors = []
    for dimension in range(0, head_size, 2):
        wavelength = 2 * math.pi * rope["rope_theta"] ** (dimension / head_size)
        turns = rope["original_max_position_embeddings"] / wavelength
        kept = min(1.0, max(0.0, (turns - low) / (high - low)))
        factors.append(1 / (kept + (1 - kept) / rope["factor"]))
    return tuple(factors)


def _pre_tokenizer(tokenizer: dict[str, Any]) -> str:
    model = tokenizer.get("model", {})
    extras = ("byte_fallback", "dropout", "continuing_subword_prefix", "end_of_word_suffix")
    if model.get("type") != "BPE" or tokenizer.get("normalizer") or any(map(model.get, extras)):
        raise UnfaithfulError("its tokenizer is not a plain byte-level BPE in tokenizer.json")
    cutter = tokenizer.get("pre_tokenizer") or {}
    steps = [
        {key: value for key, value in step.items() if key != "trim_offsets"}
        for step in cutter.get("pretokenizers", [cutter])
    ]
    for name, known in _PRE_TOKENIZERS.items():
        if (steps, model.get("ignore_merges", False)) == known:
            return name
    raise UnfaithfulError("its tokenizer cuts words in a way that the converter does not know")


def _first_token(processor: dict[str, Any] | None) -> str | None:
    """The token that the tokenizer puts before every text."""
    for step in (processor or {}).get("processors", [processor or {}]):
        if special := step.get("single", [{}])[0].get("SpecialToken"):
            return str(special["id"])
    return None


def _chat_template(folder: Path, options: dict[str, Any]) -> str | None:
    if (file := folder / "chat_template.jinja").exists():
        return file.read_text(encoding="utf-8")
    template = options.get("chat_template")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}.get("default")
    return None if template is None else str(template)


def _vocabulary(folder: Path, config: dict[str, Any]) -> TokenTable:
    tokenizer = _read_json(folder / "tokenizer.json")
    options = _read_json(folder / "tokenizer_config.json")
    pre_tokenizer = _pre_tokenizer(tokenizer)
    added = tokenizer.get("added_tokens", [])
    if any(token.get(key) for token in added for key in ("lstrip", "rstrip", "single_word")):
        raise UnfaithfulError("its added tokens swallow the spaces around them")
    ids = {**tokenizer["model"]["vocab"], **{token["content"]: token["id"] for token in added}}

    def named(key: str) -> int | None:
        token = options.get(key)
        return ids.get(token["content"] if isinstance(token, dict) else token)

    ends = [named("eos_token")]
    for source in (_read_json(folder / "generation_config.json"), config):
        listed = source.get("eos_token_id")
        ends += listed if isinstance(listed, list) else [listed]
    distinct = [token for token in dict.fromkeys(ends) if token is not None]
    if not 1 <= len(distinct) <= 3:
        raise UnfaithfulError(f"it has {len(distinct)} end tokens, and a GGUF names 1 to 3")
    first = _first_token(tokenizer.get("post_processor"))
    template = _chat_template(folder, options)
    return TokenTable(
        pre_tokenizer=pre_tokenizer,
        tokens={number: text for text, number in ids.items()},
        added={token["id"]: token["special"] for token in added},
        merges=[m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]],
        bos=named("bos_token") if first is None else ids[first],
        add_bos=first is not None,
        ends=distinct,
        chat_template=template,
    )
