"""Keeps count of the records that a run expects, and of those that have arrived."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from pytest_rageval.core.manifest import Cell, Manifest, State, SuiteInfo, Tests
from pytest_rageval.core.metrics import AnyMetric, Metric
from pytest_rageval.core.records import Record
from pytest_rageval.running.plan import RunPlan
from pytest_rageval.runs.origin import engine_of, mixed_engine_warnings

_PLAIN_TESTS = "your tests"

Ending = Literal["skipped", "expected_failure", "failed", "crashed", "missed"]
"""`missed` fails only because of `fail_misses`; `crashed` took its worker with it."""


class RunTracker:
    def __init__(self, plan: RunPlan) -> None:
        self._plan = plan
        self._models = {"model": plan.manifest.model, "judge": plan.manifest.judge}
        self._first_builds = {role: _build(model) for role, model in self._models.items()}
        self._recorded: set[str] = set()
        self._skipped: set[str] = set()
        self._unreached = {*plan.expected, *plan.plain}
        self._own_metrics: dict[str, Metric] = {}
        self._recorders: dict[str, set[str]] = defaultdict(set)
        self._incomplete: set[str] = set()
        self._ran: set[str] = set()
        self._model_asked = False
        self._failed: set[str] = set()
        self._skipping = set(plan.manifest.tests.skipped)
        self._functions = {
            **plan.plain,
            **{id_: expected.function for id_, expected in plan.expected.items()},
        }
        self.records: list[Record] = []
        self.problems: list[str] = []
        self.notes = list(plan.manifest.notes)

    @property
    def all_reached(self) -> bool:
        return not self._unreached

    def has(self, case: str) -> bool:
        return case in self._recorded

    def add(self, record: Record) -> None:
        self._recorded.add(record.case)
        self.records.append(record)

    def note_model(self, role: str, model: Mapping[str, Any]) -> None:
        """Placement is known only once weights load, and any worker may have a warning."""
        self._model_asked |= role == "model"
        first = self._first_builds[role] = self._first_builds.get(role) or _build(model)
        warnings = [*self._models[role].get("warnings", ()), *model["warnings"]]
        warnings += mixed_engine_warnings("workers", [first, _build(model)])
        self._models[role] = {
            **self._models[role],
            **model,
            "warnings": list(dict.fromkeys(warnings)),
        }

    def note_metric(self, metric: AnyMetric, nodeid: str) -> None:
        assert isinstance(metric, Metric)
        self._recorders[metric.name].add(self._functions.get(nodeid, nodeid))
        problem = f"{metric.name} is recorded with better='higher' and 'lower'. Choose one."
        first = self._own_metrics.setdefault(metric.name, metric)
        if first.better != metric.better and problem not in self.problems:
            self.problems.append(problem)

    def note_passed(self, nodeid: str) -> None:
        if nodeid in self._unreached:
            self._unreached.remove(nodeid)
            self._ran.add(self._functions[nodeid])

    def note_not_passed(self, nodeid: str, ending: Ending, problem: str) -> Record | None:
        """Returns an error record for a case whose test ended before it had one."""
        self._unreached.discard(nodeid)
        if nodeid in self._functions and ending != "missed":
            self._incomplete.add(nodeid)
            functions = self._failed if ending in ("failed", "crashed") else self._skipping
            functions.add(self._functions[nodeid])
        if nodeid in self._plan.plain and ending == "crashed":
            case = f"{_PLAIN_TESTS}/{nodeid}/worker"
            return Record(case, _PLAIN_TESTS, nodeid, "", {}, "error", problem=problem)
        expected = self._plan.expected.get(nodeid)
        if expected is None or expected.case in self._recorded:
            return None
        if ending == "skipped":
            self._skipped.add(expected.case)
            return None
        return Record(
            expected.case,
            expected.suite,
            expected.unit,
            expected.content,
            expected.tags,
            "error",
            problem=problem,
        )

    def manifest(self, state: State, failures: int) -> Manifest:
        """The manifest as the run turned out: skips known, and tests' own metrics added."""
        suites = [self._without_skipped(info) for info in self._plan.manifest.suites]
        groups = sorted({metric.suite for metric in self._own_metrics.values()})
        begun = replace(self._plan.manifest, notes=list(dict.fromkeys(self.notes)))
        incomplete = Counter(self._functions[id_] for id_ in self._incomplete | self._unreached)
        tests = replace(
            begun.tests,
            failures=failures,
            recorders={metric: sorted(names) for metric, names in sorted(self._recorders.items())},
            incomplete=dict(sorted((incomplete + Counter(begun.tests.incomplete)).items())),
            skipped=sorted(self._skipping),
            failed=sorted(self._failed),
            ran=sorted(self._ran),
        )
        suites += [self._own_info(group, tests) for group in groups]
        model, judge = self._models["model"], self._models["judge"]
        if self._plan.without_model is not None and not self._model_asked:
            begun, model = (
                replace(begun, unused_model=model["name"]),
                self._plan.without_model,
            )
        return replace(begun, state=state, model=model, judge=judge, suites=suites, tests=tests)

    def _without_skipped(self, info: SuiteInfo) -> SuiteInfo:
        cells = []
        for cell in info.cells:
            kept = [case for case in cell.cases if case not in self._skipped]
            skips = len(cell.cases) - len(kept)
            cells.append(Cell(cell.tags, kept, cell.deselected + skips, cell.skipped + skips))
        return replace(info, cells=cells)

    def _own_info(self, group: str, tests: Tests) -> SuiteInfo:
        records = sorted((r for r in self.records if r.suite == group), key=lambda r: r.case)
        metrics = [m for _, m in sorted(self._own_metrics.items()) if m.suite == group]
        cells = []
        for metric in metrics:
            cases = [record.case for record in records if record.tags == metric.where]
            tags = {"measure": metric.name.partition(".")[2]}
            cells.append(Cell(tags, cases, tests.lacking(metric.name)))
        units = {record.unit: record.content for record in records}
        info = SuiteInfo(group, _PLAIN_TESTS, "", "", {}, metrics, cells, units, from_tests=True)
        # The tests of a suite follow its data, where a question may be asked more or less often.
        recorders = {name for metric in metrics for name in tests.recorders[metric.name]}
        return replace(info, pooled=recorders.isdisjoint(tests.plain))


def _build(model: Mapping[str, Any]) -> dict[str, Any]:
    """The engine's facts that are fixed for a machine; placement changes as weights load."""
    engine = engine_of(model)
    return {key: engine[key] for key in ("version", "kernels") if key in engine}
