"""Loads the settings: defaults, then pyproject.toml, then the command line."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_type_hints

from pytest_rageval.core.coerce import coerce
from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.project import find_table, read_toml, tomllib
from pytest_rageval.core.quantities import parse_bytes, parse_length
from pytest_rageval.core.secrets import note_endpoint, note_key_variable, redact_json
from pytest_rageval.core.settings import Settings

Override = tuple[str, Any, str]
"""A key (dotted for a table's), its value, and the flag that gave it."""

_DERIVED = ("suite_options", "prompt_texts", "from_flags", "flag_gates", "root")
KEYS = tuple(field.name for field in dataclasses.fields(Settings) if field.name not in _DERIVED)
_KINDS = get_type_hints(Settings)
_LEAST = dict.fromkeys(
    ("limit", "long_context_limit", "slots", "threads", "context"), 1
) | dict.fromkeys(
    ("seed", "gpu_layers", "temperature", "tolerance", "extra_reply_tokens", "retries"), 0
)
_GATING = (
    "gate",
    "gate_on",
    "baseline",
    "baseline_metrics",
    "fail_inconclusive",
    "require_gates",
    "unpaired",
)
_PAIRS = {
    "data": "SUITE=SOURCE, such as grounding=claims.jsonl",
    "candidate": "NAME=SPEC with a name of letters, digits, _ and -, such as q4=model-Q4_0.gguf",
}
_SCHEME = re.compile(r"[a-z]{2,}:", re.IGNORECASE)


def load_settings(
    folders: Sequence[Path], overrides: Iterable[Override] = (), root: Path | None = None
) -> Settings:
    """Reads the first of the folders' pyproject.toml files that has `[tool.rageval]`.

    Its folder is the project's; where there is none, `root` or the working folder is.
    """
    file, table = find_table(folders)
    root = file.parent if file else root or Path.cwd()
    values: dict[str, Any] = {"data": {}, "candidate": {}, "suite_options": {}}
    for key, value in _flattened(table):
        _assign(values, key, value, f"{file}, [tool.rageval]")
    for name, inner in table.items():
        if isinstance(inner, dict) and name not in KEYS:
            _refuse_stray_gates(name, inner, f"{file}, [tool.rageval.{name}]")
        # An empty table declares a group of a user's own metrics, for gates in narrowed runs.
        if inner == {} and name not in KEYS:
            values["suite_options"][name] = {}
    _anchor_paths(values, root)
    file_gates = values.pop("gate", ())
    from_flags = set()
    flag_gates: tuple[str, ...] = ()
    for key, value, flag in overrides:
        from_flags.add(_assign(values, key, value, flag))
        flag_gates += values.pop("gate", ())
        if (key, value) == ("gate", "") and flag.endswith("set"):
            file_gates = ()
    if "model" in from_flags and "candidate" not in from_flags:
        values["candidate"] = {}
    return Settings(
        **values,
        gate=tuple(dict.fromkeys((*file_gates, *flag_gates))),
        flag_gates=flag_gates,
        from_flags=frozenset(from_flags),
        prompt_texts=_read_prompts(values["prompts"]) if "prompts" in values else {},
        root=root,
    )


def parse_override(text: str, flag: str) -> Override:
    """KEY=VALUE. A list or a table is written as in TOML; anything else needs no quotes."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise RagevalError(f"{flag} got '{text}': write KEY=VALUE, such as temperature=0.7.")
    if not value.startswith(("[", "{", '"')):
        return key, value, flag
    try:
        return key, tomllib.loads(f"value = {value}")["value"], flag
    except tomllib.TOMLDecodeError:
        raise RagevalError(f'{flag} {key}: cannot read {value}. Write ["a", "b"] or a,b.') from None


def settings_json(settings: Settings) -> dict[str, Any]:
    """Every key as JSON, without secrets."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(part) for key, part in value.items()}
        if isinstance(value, tuple | list):
            return [plain(part) for part in value]
        return str(value) if isinstance(value, Path) else value

    return redact_json({key: plain(getattr(settings, key)) for key in KEYS})


def stored_settings(stored: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Those of the keys that a run's `settings_json` sets, as `Settings` holds them."""
    return {key: coerce(stored[key], _KINDS[key]) for key in keys if stored.get(key) is not None}


def _refuse_stray_gates(name: str, table: Mapping[str, Any], where: str) -> None:
    """An unknown table may be a suite that is not collected, so a gate in it would vanish."""
    if stray := [key for key in table if key.replace("-", "_") in _GATING]:
        raise RagevalError(
            f"{where}: {stray[0]} has no effect here. Move it up, under [tool.rageval]."
        )
    if name in ("gates", "threshold", "thresholds"):
        raise RagevalError(
            f'{where}: unknown table. Write gate = ["METRIC>=0.8"] under [tool.rageval].'
        )


def _flattened(table: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", part) for inner, part in value.items())
        else:
            yield key, value


def _assign(values: dict[str, Any], key: str, value: Any, where: str) -> str:
    """Stores one checked value, and returns its key as `Settings` spells it."""
    name, dot, inner = key.partition(".")
    name = name.replace("-", "_")
    _note_secrets(name, value)
    if dot and name not in KEYS:
        option, nested, entry = inner.partition(".")
        options = values["suite_options"].setdefault(name, {})
        option = option.replace("-", "_")
        if nested:
            earlier = options.get(option)
            value = {**(earlier if isinstance(earlier, dict) else {}), entry: value}
        options[option] = value
        return f"{name}.{option}"
    if name not in KEYS or (dot and name not in _PAIRS):
        raise RagevalError(f"{where}: unknown setting '{key}'. {suggestion(name, KEYS)}")
    if value == "" and where.endswith("set") and name not in _PAIRS:
        # KEY= puts the default back. After a flag of its own, an empty value is more likely
        # an unset shell variable, which must not switch a gate off.
        values.pop(name, None)
        return name
    try:
        if name in _PAIRS:
            values[name] |= _pairs({inner: value} if dot else value, _PAIRS[name])
        else:
            values[name] = _checked(name, value)
    except ValueError as expected:
        raise RagevalError(f"{where}: {key} is {value!r}. Give {expected}.") from None
    return name


def _note_secrets(key: str, value: Any) -> None:
    """Also of a value that is refused or overridden, since messages and arguments repeat it."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _note_secrets(key, part)
    elif key in ("model", "judge", "candidate"):
        note_endpoint(str(value))
    elif key in ("api_key_env", "judge_api_key_env"):
        note_key_variable(str(value))


def _pairs(value: Any, expected: str) -> dict[str, str]:
    if isinstance(value, str):
        name, _, text = value.partition("=")
        value = {name.strip(): text.strip()}
    if not isinstance(value, dict) or not all(
        re.fullmatch(r"[\w.+-]+", name) and text and isinstance(text, str)
        for name, text in value.items()
    ):
        raise ValueError(expected)
    return value


def _lengths(value: Any) -> tuple[int, ...]:
    texts = coerce(value, tuple[str, ...]) or ("",)
    return tuple(sorted({parse_length(text) for text in texts}))


def _shard(value: Any) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", str(value).strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ValueError("I/N with I from 1 to N, such as 1/4")
    return int(found[1]), int(found[2])


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "lengths": _lengths,
    "shard": _shard,
    "vram": lambda value: parse_bytes(str(value)),
    # A comma in a threshold is a mistake to report, not a separator.
    "gate": lambda value: coerce([value] if isinstance(value, str) else value, _KINDS["gate"]),
}


def _checked(key: str, value: Any) -> Any:
    value = _PARSERS[key](value) if key in _PARSERS else coerce(value, _KINDS[key])
    if key in _LEAST and value != "all" and value < _LEAST[key]:
        raise ValueError(f"{_LEAST[key]} or more")
    if key == "tolerance" and value >= 1:
        raise ValueError("a share below 1, such as 0.02 for two points")
    if key == "timeout" and value <= 0:
        raise ValueError("seconds above 0")
    if key in ("model", "judge") and not value.strip():
        raise ValueError("a .gguf path, hf:OWNER/REPO, ollama:NAME, a URL or python:MODULE:NAME")
    if key == "entailment" and not value.strip():
        raise ValueError("OWNER/REPO on Hugging Face, a folder or none")
    return value


def _anchor_paths(values: dict[str, Any], root: Path) -> None:
    """Paths in pyproject.toml are relative to it, wherever the command runs."""
    if root.resolve() == Path.cwd().resolve():
        return
    for key, value in values.items():
        if isinstance(value, Path):
            values[key] = root / value
        elif key in ("model", "judge") and value != "default" and not _SCHEME.match(value):
            values[key] = str(root / Path(value).expanduser())
    # These may also be names, which stay as they are.
    named = ["chat_template", "entailment"]
    for table, keys in ((values, named), *((values[k], [*values[k]]) for k in _PAIRS)):
        for key in keys:
            if key in table and (root / table[key]).exists():
                table[key] = str(root / table[key])


def _read_prompts(path: Path) -> Mapping[str, Mapping[str, str]]:
    tables = read_toml(path)
    for suite, prompts in tables.items():
        if not isinstance(prompts, dict) or not all(isinstance(t, str) for t in prompts.values()):
            raise RagevalError(
                f"{path}: '{suite}' is not a table of prompts. "
                'Write [SUITE] and under it NAME = """text""".'
            )
    return tables
