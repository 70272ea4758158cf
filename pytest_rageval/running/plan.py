"""What the process that collects tells the process that reports, before any case runs."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pytest_rageval.core.manifest import Manifest, manifest_from_json, manifest_to_json
from pytest_rageval.core.records import Tag
from pytest_rageval.running.sample import Entry

# A batch ends at the first unit boundary past one of these. Large enough to fill the engine's
# slots, small enough to spread over workers and to bound the prompts held in memory.
_BATCH_CASES = 48
_BATCH_UNITS = 16
_BATCH_TOKENS = 12_000
_USUAL_TOKENS = 200
_CALLS_IN_A_ROW = 8
"""So many that little time is lost on waiting for the last call of a pipeline's batch."""


class ExpectedRecord(NamedTuple):
    """The record that a test must leave: enough to write it if its worker dies."""

    case: str
    suite: str
    unit: str
    content: str
    tags: Mapping[str, Tag]
    batch: int
    cost: int
    """A guess at its tokens, for the time left."""
    function: str


@dataclass(frozen=True)
class RunPlan:
    manifest: Manifest
    expected: Mapping[str, ExpectedRecord]
    """By node id."""
    batches: Sequence[Sequence[int]]
    """Indices into the collection."""
    plain: Mapping[str, str]
    """Node id to test function, for tests that use `rageval` without a suite."""
    open_metrics: bool
    """Whether plain tests, here or in another shard, may record metrics."""
    own_suites: Mapping[str, str]
    """Name to MODULE:CLASS."""
    follows: bool = False
    """It is a later variant of a pipeline: the first has the evals that run once."""
    workers: int = 1
    """How many of this machine's workers may load the model."""
    without_model: Mapping[str, Any] | None = None
    """What answers in its place, if the manifest's model may turn out never to be asked."""


def expected_record(entry: Entry, batch: int, function: str) -> ExpectedRecord:
    case, unit = entry.case, entry.unit
    cost = (case.length or _USUAL_TOKENS) if case.needs_model else 0
    return ExpectedRecord(
        entry.id, entry.suite.name, unit.id, unit.content, case.tags, batch, cost, function
    )


def in_batches(
    entries: Iterable[Entry], at_once: Callable[[Entry], int] = lambda entry: 1
) -> list[list[Entry]]:
    """`at_once` tells how many calls a case's pipeline takes at once. Batches grow with that."""
    batches: list[list[Entry]] = []
    units = tokens = 0
    for entry in entries:
        last = batches[-1][-1] if batches else None
        if last is None or entry.unit is not last.unit:
            size = max(1, at_once(entry) * _CALLS_IN_A_ROW / _BATCH_UNITS)
            if (
                last is None
                or entry.suite is not last.suite
                or entry.case.needs_model != last.case.needs_model
                or len(batches[-1]) >= _BATCH_CASES * size
                or units >= _BATCH_UNITS * size
                or tokens >= _BATCH_TOKENS
            ):
                batches.append([])
                units = tokens = 0
            units += 1
        batches[-1].append(entry)
        tokens += entry.case.length or 0
    return batches


def joined(plans: Mapping[str, RunPlan]) -> RunPlan:
    """The work of all candidates, for scheduling and progress."""
    every = list(plans.values())
    return replace(
        every[0],
        expected={nodeid: expected for plan in every for nodeid, expected in plan.expected.items()},
        batches=[batch for plan in every for batch in plan.batches],
        plain={nodeid: name for plan in every for nodeid, name in plan.plain.items()},
        workers=min(plan.workers for plan in every),
    )


def plans_to_text(plans: Mapping[str, RunPlan]) -> str:
    return json.dumps(
        {n: {**vars(a), "manifest": manifest_to_json(a.manifest)} for n, a in plans.items()}
    )


def plans_from_text(text: str) -> dict[str, RunPlan]:
    plans = json.loads(text)
    for data in plans.values():
        data["manifest"] = manifest_from_json(data["manifest"])
        data["expected"] = {
            nodeid: ExpectedRecord(*fields) for nodeid, fields in data["expected"].items()
        }
    return {name: RunPlan(**data) for name, data in plans.items()}
