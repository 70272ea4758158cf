"""A record as a line of JSON."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from pytest_rageval.core.migrations import current_tags
from pytest_rageval.core.records import UNMEASURED, Record, Status
from pytest_rageval.core.secrets import hide_known_in_json

_FIELDS = frozenset(field.name for field in dataclasses.fields(Record))
_TRANSCRIPT = ("exchanges", "answer_key")
_TEXT_FIELDS = (*_TRANSCRIPT, "details", "outcome", "question")
_LIGHT_FIELDS = _FIELDS.difference(_TRANSCRIPT)
_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"))


class _Sound(msgspec.Struct):
    """What figures rest on. A user's suite may have put any JSON in the other fields."""

    case: str
    suite: str
    unit: str
    status: Status
    tags: dict[str, Any]
    score: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    values: dict[str, float] = msgspec.field(default_factory=dict)
    details: dict[str, Any] = msgspec.field(default_factory=dict)
    unscored: dict[str, str] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.score is None and self.status not in UNMEASURED:
            raise ValueError("it has no score")


def record_line(record: Record) -> str:
    """One line of ASCII, whatever the text holds, without secrets. Raises ValueError for NaN."""
    fields = vars(record)
    hidden = hide_known_in_json({key: fields[key] for key in _TEXT_FIELDS})
    redacted = record.redacted or any(hidden[key] != fields[key] for key in _TRANSCRIPT)
    return _ENCODER.encode({**fields, **hidden, "redacted": redacted})


def record_from_json(data: Mapping[str, Any], *, exchanges: bool = True) -> Record:
    """Raises TypeError or ValueError for anything that is not a sound record."""
    msgspec.convert(data, _Sound)
    kept = _FIELDS if exchanges else _LIGHT_FIELDS
    fields = {key: data[key] for key in kept & data.keys()}
    fields["tags"] = current_tags(data["suite"], data["tags"])
    return Record(**fields)
