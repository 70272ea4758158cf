"""Ends a run as soon as a regression is established."""

from collections import deque

from pytest_rageval.core.manifest import Manifest
from pytest_rageval.core.records import Record, unit_of
from pytest_rageval.gates.prepare import Gates, Regression
from pytest_rageval.gates.regression import EARLY_ALPHA, EarlyTest, Terms


class EarlyStop:
    """Takes records in any order. Its answer depends only on which records it has seen."""

    def __init__(self, gates: Gates, manifest: Manifest) -> None:
        alpha = EARLY_ALPHA / max(1, len(gates.watched))
        terms = Terms(alpha, gates.settings.tolerance, manifest.seed)
        self._queues = [_Queue(gate, terms) for gate in gates.watched]

    @property
    def established(self) -> list[EarlyTest]:
        return [queue.watch for queue in self._queues if queue.watch.established]

    def add(self, record: Record) -> bool:
        """True once the run can end."""
        for queue in self._queues:
            queue.add(record)
        return bool(self.established)


class _Queue:
    """Holds a gate's records back until their unit, and every unit before it, is complete.

    Quick cases finish first, and may be the ones that go wrong: only the listed order is random.
    """

    def __init__(self, gate: Regression, terms: Terms) -> None:
        assert gate.goal and gate.info and gate.baseline
        self.watch = EarlyTest(gate.goal, gate.baseline, terms)
        cases = gate.goal.cases(gate.info)
        units: dict[str, list[str]] = {unit: [] for unit in gate.info.units}
        for case in cases:
            units.setdefault(unit_of(case), []).append(case)
        self._waiting = deque(filter(None, units.values()))
        self._expected = set(cases)
        self._held: dict[str, Record] = {}

    def add(self, record: Record) -> None:
        if record.case not in self._expected:
            return
        self._expected.remove(record.case)
        self._held[record.case] = record
        while self._waiting and self._expected.isdisjoint(self._waiting[0]):
            self.watch.add([self._held.pop(case) for case in self._waiting.popleft()])
