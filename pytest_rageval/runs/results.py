"""What gates and summaries hand to the reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pytest_rageval.core.findings import Findings
from pytest_rageval.core.metrics import AnyMetric, Figure
from pytest_rageval.core.records import Record, Status

Verdict = Literal["pass", "fail", "inconclusive", "not_run"]


@dataclass(frozen=True)
class Change:
    """This run minus the baseline, on the units that both measured."""

    before: float
    after: float
    value: float
    low: float
    high: float
    n: int
    method: str
    p_value: float | None = None
    detectable: float | None = None
    """The smallest drop that this gate would catch; None when it could catch none."""
    units_needed: int | None = None
    """How many units would settle an inconclusive gate."""


@dataclass(frozen=True)
class GateResult:
    metric: str
    verdict: Verdict
    kind: Literal["threshold", "regression"]
    rule: str
    """Such as ">=0.8" or "vs baseline"."""
    reason: str
    """The verdict's grounds, in a sentence that stands alone."""
    change: Change | None = None
    workings: str = ""
    """The part of `reason` that only gives the statistics behind the gate's row."""
    cases: Sequence[str] = ()
    """Ids of the cases that got worse on its metric; if not `paired`, that made it fail."""
    unpaired: bool = False
    """Its baseline has other questions."""

    @property
    def paired(self) -> bool:
        """Whether it compared each case with the baseline's."""
        return bool(self.change) and not self.unpaired


@dataclass(frozen=True)
class GateReport:
    results: Sequence[GateResult] = ()
    notes: Sequence[str] = ()
    """Such as what differs from the baseline: model, prompts."""
    warnings: Sequence[str] = ()
    worse: Sequence[str] = ()
    """Ids of the cases that score lower than in the baseline, or are worse on a gated metric."""
    before: Mapping[str, tuple[str | None, float | None]] = field(default_factory=dict)
    """The baseline's outcome and score by case id."""
    baseline: str | None = None
    causes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Why, for each call that got worse."""
    method: str = ""


@dataclass(frozen=True)
class Miss:
    """A case that got worse, or that counts against a threshold."""

    record: Record
    """Of the answer, where a call left two."""
    causes: Sequence[str]


@dataclass(frozen=True)
class Section:
    """One suite's part of a summary."""

    suite: str
    source: str
    """Its data and size, such as "starter set, 30 units"."""
    rows: Sequence[str]
    """Names of the metrics that get a row."""
    statuses: Mapping[Status, int]
    findings: Findings


@dataclass(frozen=True)
class Summary:
    """Of a run, or of several: then `runs` holds their verdicts, errors and gates."""

    title: str
    """The model and its placement."""
    sections: Sequence[Section]
    metrics: Mapping[str, AnyMetric]
    figures: Mapping[str, Figure]
    gates: GateReport
    partial: Sequence[str]
    """Why this is not the whole run; empty when it is."""
    problems: Sequence[str]
    """What fails the run apart from gates: errors, missing records, nothing but overflows."""
    notes: Sequence[str]
    warnings: Sequence[str]
    """About the run as a whole. Suites' and gates' own are in `sections` and `gates`."""
    started: str = ""
    """In ISO 8601."""
    baseline: str | None = None
    """The name of what the run was compared with."""
    worse: Sequence[Miss] = ()
    missed: Sequence[Miss] = ()
    """Those that count against a failed threshold, or a failed unpaired gate."""
    folder: Path | None = None
    noun: str = "case"
    """What its cases are counted as."""
    label: str = ""
    revision: Mapping[str, str | bool] = field(default_factory=dict)
    advice: Sequence[str] = ()
    """Notes that bear on no figure, which a red run leaves to `-v`."""
    kind: Literal["run", "candidates", "history"] = "run"
    runs: Mapping[str, "Summary"] = field(default_factory=dict)
    """By name: the candidates, or a history's latest run or candidates."""
    earlier: Mapping[str, "Summary"] = field(default_factory=dict)
    """The rest of a history."""
    conclusion: Sequence[str] = ()
    """Which candidate to choose, and then why."""

    @property
    def failed(self) -> bool:
        failed = any(gate.verdict == "fail" for gate in self.gates.results)
        return failed or bool(self.problems) or any(run.failed for run in self.runs.values())

    @property
    def every_run(self) -> dict[str, "Summary"]:
        return {**self.earlier, **self.runs}
