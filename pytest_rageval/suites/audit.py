"""What all audits share: the partial readers, and the shape in which scores are handed over.

A suite is audited by a module `suites/<suite>/audit.py` that holds a pure function
`audit(suite, data, units: int) -> Audit`.
"""

import random
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from pytest_rageval.core.seeding import seeded_random

READERS = ("prefix", "suffix", "middle", "ends", "stride", "random")
FRACTIONS = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
PARTS = 10
QUARTER = 0.25
SHUFFLES = 5

Window = tuple[float, float]
"""From and to, as shares of a document's length."""
_POSITION = attrgetter("position")


@dataclass(frozen=True)
class Oracle:
    """A reader that sees `fraction` of each unit, or a shortcut, which has no fraction."""

    task: str
    reader: str
    fraction: float | None = None


@dataclass(frozen=True)
class Audit:
    scores: Mapping[Oracle, Sequence[float]]
    """From 0 to 1, one per unit. An oracle that cannot decide earns its guess's expected score."""
    chance: Mapping[str, float]
    """What a blind guess scores, by task."""
    inherent: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """Why a (task, reader) does well by the nature of the task, in a sentence."""
    notes: Sequence[str] = ()
    documents: Sequence[Mapping[str, Any]] = ()
    """JSON about each unit, for those who want to check the truth."""


@dataclass(frozen=True)
class Event:
    """Something that a document holds, and where: 0 is its start and 1 its end."""

    position: float
    value: Any


def by_oracle(units: Iterable[Mapping[Oracle, float]]) -> dict[Oracle, list[float]]:
    """Each unit's scores, regrouped for `Audit.scores`. A unit may lack some oracles."""
    scores: defaultdict[Oracle, list[float]] = defaultdict(list)
    for unit in units:
        for oracle, score in unit.items():
            scores[oracle].append(score)
    return dict(scores)


@dataclass(frozen=True)
class Glimpse:
    """What one reader sees of one unit."""

    reader: str
    fraction: float
    windows: Sequence[Window]
    """In order and apart."""

    def sees(self, position: float) -> bool:
        """Whether a point, from 0 to 1, is visible."""
        return any(low <= position < high or position == high == 1 for low, high in self.windows)

    def visible(self, events: Sequence[Event]) -> list[Event]:
        """Those that it sees among events in order of position."""

        def before(edge: float) -> int:
            return len(events) if edge == 1 else bisect_left(events, edge, key=_POSITION)

        return [event for low, high in self.windows for event in events[before(low) : before(high)]]


def views(seed: int, unit: str) -> Iterator[Glimpse]:
    """Every reader at every fraction. The seed and the unit's id place the random windows."""
    stream = seeded_random(seed, "windows", unit)
    for reader in READERS:
        for fraction in FRACTIONS:
            yield Glimpse(reader, fraction, _windows(reader, fraction, stream))


def _windows(reader: str, fraction: float, stream: random.Random) -> list[Window]:
    if fraction == 1:
        return [(0, 1)]
    width = fraction / PARTS
    if reader == "random":
        gaps = sorted(stream.uniform(0, 1 - fraction) for _ in range(PARTS))
        return [(gap + i * width, gap + (i + 1) * width) for i, gap in enumerate(gaps)]
    fixed: dict[str, list[Window]] = {
        "prefix": [(0, fraction)],
        "suffix": [(1 - fraction, 1)],
        "middle": [((1 - fraction) / 2, (1 + fraction) / 2)],
        "ends": [(0, fraction / 2), (1 - fraction / 2, 1)],
        "stride": [(i / PARTS, i / PARTS + width) for i in range(PARTS)],
    }
    # An event at 0.3 must not fall outside a window that starts at 0.30000000000000004.
    return [(round(low, 9), round(high, 9)) for low, high in fixed[reader]]


def shuffles(events: Sequence[Event], seed: int, unit: str) -> Iterator[list[Event]]:
    """All the values, dealt anew to the positions, a few times over."""
    stream = seeded_random(seed, "shuffled", unit)
    for _ in range(SHUFFLES):
        dealt = stream.sample(events, len(events))
        yield [Event(old.position, new.value) for old, new in zip(events, dealt, strict=True)]


def leaders(totals: Mapping[Any, float]) -> set[Any]:
    """The keys that share the greatest total."""
    most = max(totals.values(), default=0)
    return {key for key, total in totals.items() if total == most}


def credit(guesses: Set[Any], right: Set[Any], chance: float) -> float:
    """The expected score of picking one of the guesses; with none, of a blind guess."""
    return len(guesses & right) / len(guesses) if guesses else chance
