"""Every setting, with its default. A field's name is its key in `[tool.rageval]`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

STARTER_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0"
DEFAULT_JUDGE = "hf:ibm-granite/granite-3.3-2b-instruct:Q4_0"
DEFAULT_ENTAILMENT = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
JUDGING_TABLE = "judging"
"""The one table of settings that belongs to no suite."""
REPLY_KEYS = (
    "temperature",
    "chat_template",
    "enable_thinking",
    "extra_reply_tokens",
    "context",
    "model_version",
)
"""Beside the model and the seed, these shape its replies."""
GATE_KEYS = (
    "gate",
    "gate_on",
    "baseline",
    "baseline_metrics",
    "tolerance",
    "fail_inconclusive",
    "require_gates",
    "changed_data",
    "unpaired",
)


@dataclass(frozen=True)
class Settings:
    # What runs
    model: str = STARTER_MODEL
    candidate: Mapping[str, str] = field(default_factory=dict)
    """Named models that take the place of `model`, each in a run of its own."""
    data: Mapping[str, str] = field(default_factory=dict)
    limit: int | Literal["all"] | None = None
    long_context_limit: int | None = None
    """The limit of the long-context suites, where `limit` is not set."""
    lengths: tuple[int, ...] | None = None
    seed: int = 0
    shard: tuple[int, int] | None = None
    """(I, N), I counted from 1."""
    case: str | None = None
    """The id of the one case to run."""
    prompts: Path | None = None
    encoding: str | None = None
    """Of the data's text files, in place of a guess."""

    # How the model replies
    temperature: float = 0.0
    chat_template: str | None = None
    """A Jinja file, or the name of a built-in template."""
    enable_thinking: bool = False
    extra_reply_tokens: int = 0
    """Added to each suite's reply limit, for models that think aloud."""
    context: int | None = None
    """Caps the model's context, or states it for a model that cannot tell."""

    # The GGUF engine
    vram: int | None = None
    """None is 6 GiB, or on a Mac what Metal offers."""
    gpu_layers: int | None = None
    slots: int | None = None
    threads: int | None = None
    exact: bool = False
    kv_type: Literal["f16", "q8_0", "q4_0"] = "f16"

    # Endpoints
    endpoint_model: str | None = None
    api_key_env: str = "RAGEVAL_API_KEY"
    timeout: float = 300.0
    retries: int = 4

    # The entailment model
    entailment: str = DEFAULT_ENTAILMENT
    """A name on Hugging Face, a folder, python:MODULE:NAME or `none`."""

    # The judge
    judge: str | None = None
    """A model spec, or `default`."""
    judge_endpoint_model: str | None = None
    judge_api_key_env: str = "RAGEVAL_JUDGE_API_KEY"
    judge_version: str | None = None

    # The reply cache
    no_cache: bool = False
    resume: bool = False
    """Keeps the answers of the last unfinished run."""
    cache_dir: Path | None = None
    model_version: str | None = None
    """Makes a function's or an endpoint's replies cacheable; change it when they change."""

    # Results and gates
    out: Path | None = None
    label: str | None = None
    """Names the run in `rageval history` and `rageval compare`."""
    fail_misses: bool = False
    gate: tuple[str, ...] = ()
    gate_on: Literal["estimate", "bound"] = "estimate"
    baseline: Path | None = None
    baseline_metrics: tuple[str, ...] = ()
    """Gated against the baseline in place of the headline metrics."""
    tolerance: float = 0.02
    stop_early: bool = False
    fail_inconclusive: bool = False
    require_gates: bool = False
    changed_data: Literal["refuse", "common"] = "refuse"
    unpaired: bool = False
    """A suite whose questions differ from the baseline's is compared as another sample."""

    # Not keys: filled in while loading
    suite_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The `[tool.rageval.SUITE]` tables, which each suite checks against its `Options`."""
    prompt_texts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The content of the `prompts` file: suite, then prompt name."""
    from_flags: frozenset[str] = frozenset()
    """The keys that the command line set."""
    flag_gates: tuple[str, ...] = ()
    """The thresholds in `gate` that came from the command line."""
    root: Path = field(default_factory=Path)
    """The project's folder."""

    @property
    def gated(self) -> bool:
        return bool(self.gate or self.baseline)
