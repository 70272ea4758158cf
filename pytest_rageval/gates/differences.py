"""What differs between a run and its baseline, apart from the scores."""

from collections.abc import Iterator, Sequence

from pytest_rageval.core.manifest import Manifest, SuiteInfo
from pytest_rageval.gates.baseline import SuiteBaseline
from pytest_rageval.runs.origin import MOVES_SCORES, Origin, changed_keys, engine_of, origin_of

_SAME_OVER_SLOTS = ("batch-invariant", "exact")


def what_changed(
    manifest: Manifest, compared: Sequence[tuple[SuiteInfo, SuiteBaseline]]
) -> tuple[list[str], list[str]]:
    """Notes on what was changed on purpose, and warnings on what moves scores by itself."""
    now = origin_of(manifest)
    changes: list[str] = []
    engine: list[str] = []
    harmless = now.model.get("promise") in _SAME_OVER_SLOTS
    for info, old in compared:
        changes += _origin_changes(old.origin, now)
        if info.prompt_hash != old.info.prompt_hash:
            changes.append(f"the prompts of {info.name}")
        # A key that is newer than the baseline was not changed by anyone.
        known = {key: value for key, value in info.options.items() if key in old.info.options}
        changes += changed_keys(old.info.options, known, f"{info.name}.")
        if old.origin.model and now.model:
            engine += changed_keys(engine_of(old.origin.model), engine_of(now.model))
            harmless &= old.origin.model.get("promise") in _SAME_OVER_SLOTS
    notes, warnings = [], []
    if changes:
        notes.append(f"Changed since the baseline: {'; '.join(dict.fromkeys(changes))}.")
    elif compared and now.model.get("hash"):
        notes.append("The model, prompts and settings are the same as in the baseline.")
    if engine and not (harmless and all(text.startswith("slots ") for text in engine)):
        listed = "; ".join(dict.fromkeys(engine))
        warnings.append(f"The engine ran differently from the baseline: {listed}. {MOVES_SCORES}")
    return notes, warnings


def _origin_changes(old: Origin, new: Origin) -> Iterator[str]:
    was, now = old.model.get("name", "none"), new.model.get("name", "none")
    if was != now:
        yield f"the model, from {was} to {now}"
    elif old.model.get("hash") != new.model.get("hash"):
        yield f"the content of the model {now}"
    yield from changed_keys(old.settings, new.settings)
    if old.version != new.version:
        yield f"pytest-rageval from {old.version} to {new.version}"
