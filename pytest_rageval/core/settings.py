"""Every setting, with its default. A field's name is its key in `[tool.rageval]`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

STARTER_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0"
DEFAULT_JUDGE = "hf:ibm-granite/granite-3.3-2b-instruct:Q4_0"
DEFAULT_ENTAILMENT = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
THOUGHT_TOKENS = 2048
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
    """Units per long-context suite where `limit` is not set; else 16."""
    lengths: tuple[int, ...] | None = None
    seed: int = 0
    shard: tuple[int, int] | None = None
    """(I, N), I counted from 1."""
    case: str | None = None
    """The id of the one case to run."""
    prompts: Path | None = None
    """A file that replaces prompts."""
    encoding: str | None = None
    """Of your data files, such as `cp1250`; else it is guessed."""

    # How the model replies
    temperature: float = 0.0
    """Above 0, replies are sampled."""
    chat_template: str | None = None
    """A Jinja file or a built-in template's name, in place of the model's."""
    enable_thinking: bool = False
    """Lets the model think before it answers."""
    extra_reply_tokens: int = 0
    """Added to every suite's reply limit. With `enable_thinking`, 0 stands for 2,048."""
    context: int | None = None
    """Caps the model's context, or states it for a function or an endpoint."""

    # The GGUF engine
    vram: int | None = None
    """None is 6 GiB, or on a Mac what Metal offers."""
    gpu_layers: int | None = None
    slots: int | None = None
    threads: int | None = None
    """CPU threads of the engine and the entailment model; else the free cores."""
    exact: bool = False
    kv_type: Literal["f16", "q8_0", "q4_0"] = "f16"
    """`q8_0` or `q4_0` shrink the KV cache, and can change replies."""

    # Endpoints
    endpoint_model: str | None = None
    """The model's name on a server that has several; on Azure, its deployment's."""
    api_key_env: str = "RAGEVAL_API_KEY"
    """The environment variable that holds an endpoint's API key."""
    timeout: float = 300.0
    """Seconds for one attempt at an endpoint, its queue included."""
    retries: int = 4
    """Further attempts after an endpoint's temporary fault; one after a timeout."""

    # The entailment model
    entailment: str = DEFAULT_ENTAILMENT
    """Reads the answers: a DeBERTa-v3 or mDeBERTa model's hub name or folder, or `none`."""

    # The judge
    judge: str | None = None
    """A model spec, or `default`."""
    judge_endpoint_model: str | None = None
    """The judge's `endpoint_model`."""
    judge_api_key_env: str = "RAGEVAL_JUDGE_API_KEY"
    """The judge's `api_key_env`."""
    judge_version: str | None = None
    """The judge's `model_version`."""

    # The reply cache
    no_cache: bool = False
    resume: bool = False
    """Keeps the answers of the last unfinished run."""
    cache_dir: Path | None = None
    """The cache folder; else `RAGEVAL_CACHE_DIR`, else your user cache."""
    model_version: str | None = None
    """Makes a function's or an endpoint's replies cacheable; change it when they change."""

    # Results and gates
    out: Path | None = None
    label: str | None = None
    """Names the run in `rageval history` and `rageval compare`."""
    fail_misses: bool = False
    gate: tuple[str, ...] = ()
    gate_on: Literal["estimate", "bound"] = "estimate"
    """With `bound`, the whole interval must meet a threshold."""
    baseline: Path | None = None
    baseline_metrics: tuple[str, ...] = ()
    """Compared with the baseline in place of the headline metrics; not AUROC."""
    tolerance: float = 0.02
    stop_early: bool = False
    fail_inconclusive: bool = False
    """Fails an inconclusive gate."""
    require_gates: bool = False
    """Also fails a gate that the command line left out."""
    changed_data: Literal["refuse", "common"] = "refuse"
    """`common` accepts items removed or edited since the baseline."""
    unpaired: bool = False
    """Compares with a baseline of different questions."""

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
    def thought_tokens(self) -> int:
        """The room that a reply gets beyond its usual limit."""
        return self.extra_reply_tokens or (THOUGHT_TOKENS if self.enable_thinking else 0)

    @property
    def gated(self) -> bool:
        return bool(self.gate or self.baseline)
