"""What produced a run's scores, and how two such origins differ."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_rageval.core.manifest import Manifest
from pytest_rageval.core.settings import REPLY_KEYS

MOVES_SCORES = "That alone can move scores."
_MODEL_KEYS = ("name", "kind", "hash", "engine", "promise")


@dataclass(frozen=True)
class Origin:
    """What produced a suite's scores, apart from its data and prompts."""

    version: str
    model: Mapping[str, Any]
    settings: Mapping[str, Any]


def origin_of(manifest: Manifest) -> Origin:
    settings = {key: manifest.settings.get(key) for key in REPLY_KEYS}
    # Each machine may keep the template in another place.
    settings["chat_template"] = settings["chat_template"] and Path(settings["chat_template"]).name
    model = {key: manifest.model[key] for key in _MODEL_KEYS if key in manifest.model}
    return Origin(manifest.version, model, {"seed": manifest.seed, **settings})


def changed_keys(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Such as "slots from 1 to 4"."""
    shown = {key: (_shown(old.get(key)), _shown(new.get(key))) for key in {**old, **new}}
    return [
        f"{prefix}{key} from {was} to {now}"
        for key, (was, now) in shown.items()
        if was != now and old.get(key) != new.get(key)
    ]


def _shown(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)


def engine_of(model: Mapping[str, Any]) -> dict[str, Any]:
    return {"kind": model.get("kind"), **model.get("engine", {})}


def mixed_engine_warnings(parts: str, engines: Sequence[Mapping[str, Any]]) -> list[str]:
    """A warning, if the parts of one run, such as its shards, differ from the first."""
    changes = dict.fromkeys(text for one in engines[1:] for text in changed_keys(engines[0], one))
    if not changes:
        return []
    return [f"The engine differs between {parts}: {'; '.join(changes)}. {MOVES_SCORES}"]
