"""Brings what formats 1 and 2 stored about questions into today's shape."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_rageval.core.records import Record

_TASKS = {"short": "short_answer", "long": "long_answer", "none": "no_reference"}
_SLICES = ("with_evidence", "without_evidence")


def current_tags(suite: str, tags: Mapping[str, Any]) -> Mapping[str, Any]:
    """A log had tags of its own. They stay, for the metrics that its run declared."""
    if suite != "logs" or tags.keys() != {"reference", "contexts"}:
        return tags
    return {**tags, "stage": "generation", "task": _TASKS.get(tags["reference"], "unanswerable")}


def current_key(suite: str, key: Any) -> Any:
    """A log's answer key was no `Question`."""
    if suite == "logs" and "question" in key:
        return {"id": "", "text": key["question"], "answers": key["references"]}
    return key


def with_named_values(record: Record) -> Record:
    """Without a judge, accuracy, token F1, declining and the hit rate were read from `score`."""
    tags, values = record.tags, dict(record.values)
    if record.score is None or not (record.suite == "pipeline" or tags.get("condition") == "gold"):
        return record
    if tags.get("stage") == "retrieval":
        name = "hit"
    elif tags.get("task") == "long_answer" and "token_f1" not in values:
        name = "token_f1"
    else:
        name = "correct"
    if tags.get("task") != "no_reference":
        values.setdefault(name, record.score)
    if tags.get("task") == "unanswerable":
        values.setdefault("abstained", values["correct"])
    values |= {f"{name}_{part}": values[part] for part in _SLICES if part in values}
    return replace(record, values=values)
