"""Everything that the reports say about a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from pytest_rageval.core.findings import Block, Findings, Grid
from pytest_rageval.core.manifest import SuiteInfo, identity
from pytest_rageval.core.metrics import Figure, Metric
from pytest_rageval.core.records import (
    GARBLED,
    MUST_PASS,
    Record,
    how_many,
    named,
    noun_for,
    question_of,
)
from pytest_rageval.core.settings import THOUGHT_TOKENS
from pytest_rageval.core.slices import slice_grids
from pytest_rageval.core.text import counted, some_of
from pytest_rageval.runs.causes import missed_cases, worse_cases
from pytest_rageval.runs.estimates import Estimator, unit_totals
from pytest_rageval.runs.folder import Run
from pytest_rageval.runs.labels.checks import label_checks
from pytest_rageval.runs.results import GateReport, GateResult, Section, Summary
from pytest_rageval.suites import registry
from pytest_rageval.suites.base import Evaluation

_Part = TypeVar("_Part", bound=Block | str)
_ENDINGS = {
    "running": "the run was killed or is still going",
    "interrupted": "the run was interrupted",
    "stopped_early": "the run stopped early, on a confirmed regression",
}


def summarise(
    run: Run,
    gates: GateReport | None = None,
    own_suites: Mapping[str, str] | None = None,
    root: Path = Path(),
) -> Summary:
    """`own_suites` gives MODULE:CLASS by name; a stored run never names code to import."""
    estimator = Estimator(run)
    figures = estimator.figures()
    by_suite: dict[str, list[Record]] = defaultdict(list)
    for record in sorted(run.records, key=lambda record: record.case):
        by_suite[record.suite].append(record)
    infos = {info.name: info for info in run.manifest.suites}
    foreign = {name for name, info in infos.items() if info.from_tests or info.own_suite}
    specs = {name: name for name in registry.registered().keys() - foreign} | dict(own_suites or {})
    sections = [
        _section(
            name,
            infos.get(name),
            by_suite[name],
            figures,
            registry.find(specs[name], root) if name in specs else None,
        )
        for name in dict.fromkeys([*infos, *sorted(by_suite)])
        if by_suite[name]
    ]
    label_figures, checked = label_checks(run, root)
    figures |= label_figures
    sections = [_with(section, checked.get(section.suite), figures) for section in sections]
    return replace(outline(run, estimator, figures, gates or GateReport()), sections=sections)


def outline(
    run: Run, estimator: Estimator, figures: Mapping[str, Figure], gates: GateReport
) -> Summary:
    """A run's summary without its sections, on these figures."""
    model = run.manifest.model
    judged = (
        [f"The judge is {run.manifest.judge['name']}. Intervals leave out its own error."]
        if run.manifest.judge
        else []
    )
    return Summary(
        title=", ".join(filter(None, [model.get("name"), model.get("placement")])) or "no model",
        sections=(),
        metrics=estimator.metrics,
        figures=figures,
        gates=gates,
        partial=_partial(run, estimator.missing, figures, gates),
        problems=[*run_problems(run, estimator.missing), *_must_pass_problems(run)],
        advice=model.get("notes", ()),
        notes=[*run.manifest.notes, *judged],
        warnings=[
            *model.get("warnings", ()),
            *_unused_warnings(run),
            *_judge_warnings(model, run.manifest.judge),
            *_uneven_warnings(estimator),
        ],
        started=run.manifest.started,
        baseline=gates.baseline,
        worse=worse_cases(run.records, gates),
        missed=missed_cases(run.records, gates, estimator.metrics),
        folder=run.folder,
        noun=noun_for(run.records),
        label=run.manifest.settings.get("label") or "",
        revision=run.manifest.revision,
    )


def _unused_warnings(run: Run) -> list[str]:
    if unused := run.manifest.unused_model:
        return [
            f"The model {unused} went unused: no test asked it, so these figures say nothing "
            "about it. A pipeline reaches it through `rageval.ask`."
        ]
    return []


def _uneven_warnings(estimator: Estimator) -> list[str]:
    uneven = []
    for metric in estimator.metrics.values():
        if isinstance(metric, Metric) and metric.shown:
            sizes = [size for _, size in unit_totals(metric, estimator.records(metric)).values()]
            # Kish's effective number of units is under half of the real one.
            if 2 * sum(sizes) ** 2 < len(sizes) * sum(size**2 for size in sizes):
                uneven.append(metric.name)
    if not uneven:
        return []
    return [
        f"A few units are far larger than the rest in {some_of(uneven)}. The interval does not "
        "allow for still larger ones that were not sampled: use units of like size, or more."
    ]


def _judge_warnings(model: Mapping[str, Any], judge: Mapping[str, Any]) -> list[str]:
    warnings = [f"The judge: {text}" for text in judge.get("warnings", ())]
    if model and judge and identity(model) == identity(judge):
        warnings.append(
            f"{judge['name']} judges its own answers, and models tend to favour their own. "
            "Name another judge."
        )
    return warnings


def run_problems(run: Run, missing: Sequence[str]) -> list[str]:
    """What makes a run broken, whatever its scores. `missing` is `Estimator.missing`."""
    problems = []
    if uncollected := run.manifest.tests.uncollected:
        problems.append(
            f"{some_of(list(uncollected))} could not be collected: see pytest's errors."
        )
    state = run.manifest.state
    if state in ("running", "interrupted"):
        left = counted(len(missing), "case") if missing else "some of its tests were"
        problems.append(f"The run did not finish: {left} not reached.")
    elif missing and state == "finished":
        problems.append(
            f"{counted(len(missing), 'record')} missing: {some_of(list(missing))}. "
            "Each case's test must call rageval.run(case)."
        )
    if errors := sorted((r for r in run.records if r.status == "error"), key=lambda r: r.case):
        problems.append(
            f"{how_many(errors)} had an error: {named(errors)}. The first: {errors[0].problem}"
        )
    if doubled := [case for case, n in Counter(r.case for r in run.records).items() if n > 1]:
        problems.append(f"{counted(len(doubled), 'case')} recorded twice: {some_of(doubled)}.")
    asked = [record for record in run.records if record.asked_model]
    if asked and all(record.status == "overflow" for record in asked):
        problems.append(f"Every case overflowed. The first: {asked[0].problem}")
    return problems


def _must_pass_problems(run: Run) -> list[str]:
    """They fail the run, and leave it whole: its gates are decided, and it can be a baseline."""
    problems = []
    records = sorted(run.records, key=lambda record: record.case)
    if failed := {(r.suite, r.unit): r for r in records if r.fails_must_pass}:
        listed = [
            f"{question_of(r)[:80]!r} ({r.outcome if r.score == 0 else 'not scored'})"
            for r in failed.values()
        ]
        problems.append(f"{counted(len(listed), 'must_pass question')} failed: {some_of(listed)}.")
    cells = (cell for info in run.manifest.suites for cell in info.cells)
    if skipped := sum(cell.skipped for cell in cells if MUST_PASS in cell.tags):
        problems.append(
            f"Tests skipped {counted(skipped, 'must_pass case')}. To leave them out on purpose, "
            "deselect them with -k, -m or --ignore."
        )
    return problems


def all_warnings(summary: Summary) -> list[str]:
    of_suites = [text for section in summary.sections for text in section.findings.warnings]
    return [*summary.warnings, *of_suites, *summary.gates.warnings]


def summary_json(summary: Summary) -> dict[str, Any]:
    of_suites = [
        text
        for section in summary.sections
        for text in (*section.findings.notes, *section.findings.more)
        if isinstance(text, str)
    ]
    notes = [*summary.advice, *summary.notes, *of_suites, *summary.gates.notes]
    return {
        "format": 1,
        "model": summary.title,
        "failed": summary.failed,
        "partial": list(summary.partial),
        "problems": list(summary.problems),
        "metrics": [
            {key: value for key, value in vars(figure).items() if key != "selected"}
            for figure in summary.figures.values()
            if figure.selected
        ],
        "gates": [_gate_json(gate) for gate in summary.gates.results],
        "statuses": {
            section.suite: dict(section.statuses)
            for section in summary.sections
            if section.statuses
        },
        "warnings": all_warnings(summary),
        "notes": list(filter(None, [*notes, summary.gates.method])),
    }


def _gate_json(gate: GateResult) -> dict[str, Any]:
    for_reports = ("workings", "cases", "unpaired")
    return {key: value for key, value in asdict(gate).items() if key not in for_reports}


def _partial(
    run: Run, missing: Sequence[str], figures: Mapping[str, Figure], gates: GateReport
) -> list[str]:
    reasons = []
    if ending := _ENDINGS.get(run.manifest.state):
        reasons.append(ending)
    elif missing:
        reasons.append(f"{counted(len(missing), 'record')} missing")
    left_out = sum(cell.deselected for info in run.manifest.suites for cell in info.cells)
    # Selecting whole cells, as `-k distractor` does, leaves every printed figure whole.
    if left_out and any(figure.selected and figure.partial for figure in figures.values()):
        reasons.append(f"{counted(left_out, 'case')} deselected or skipped")
    if not_run := sum(gate.verdict == "not_run" for gate in gates.results):
        reasons.append(f"{counted(not_run, 'gate')} not run")
    if shard := run.manifest.shard:
        reasons.append(f"{shard}; `rageval merge` joins them")
    return reasons


def _section(
    name: str,
    info: SuiteInfo | None,
    records: Sequence[Record],
    figures: Mapping[str, Figure],
    suite: type[Evaluation] | None,
) -> Section:
    own = {key: figure for key, figure in figures.items() if key.startswith(f"{name}.")}
    found = suite.findings(records, own) if suite else Findings()
    slices = slice_grids(info.metrics, [cell.tags for cell in info.cells]) if info else ()
    statuses = Counter(record.status for record in records)
    warnings = [*(info.warnings if info else ()), *found.warnings]
    if overflows := [record for record in records if record.status == "overflow"]:
        warnings.append(
            f"{how_many(overflows)} of {name} overflowed and left the figures: "
            f"{named(overflows)}. The first: {overflows[0].problem}"
        )
    for reason in sorted({why for record in records for why in record.unscored.values()}):
        unscored = [record for record in records if reason in record.unscored.values()]
        warnings.append(
            f"{how_many(unscored)} of {name} could not be scored: {named(unscored)}. {reason}"
        )
    if (garbled := sum(statuses[status] for status in GARBLED)) > len(records) / 5:
        text = f"No answer could be read from {garbled} of {len(records)} {name} cases; "
        text += f"they count as misses: {named(r for r in records if r.status in GARBLED)}."
        if statuses["truncated"] > garbled / 2:
            text += (
                f" Raise extra_reply_tokens (with enable_thinking, above {THOUGHT_TOKENS}), or the "
                "limit in your own call of the model."
            )
        warnings.append(text)
    asked = {record.unit for record in records if record.asked_model}
    free = {record.unit for record in records} - asked
    units = counted(len(asked or free), "unit")
    if info and info.limited and info.population:
        units = f"{len(asked or free):,} of {counted(info.population, 'unit')}"
    elif info and info.limited and info.available:
        units = f"a sample of {units}"
    if asked and free:
        units += f" and {len(free):,} that need no model"
    return Section(
        suite=name,
        source=", ".join(filter(None, [info.source if info else "", units])),
        rows=[
            m.name for m in (info.metrics if info else ()) if m.shown and figures[m.name].selected
        ],
        statuses=dict(sorted(statuses.items())),
        findings=Findings(
            blocks=_with_figures([*slices, *found.blocks], figures),
            notes=[*(info.notes if info else ()), *found.notes],
            warnings=warnings,
            more=_with_figures(found.more, figures),
        ),
    )


def _with(section: Section, more: Findings | None, figures: Mapping[str, Figure]) -> Section:
    if more is None:
        return section
    own = section.findings
    grids = [_selected(block, figures) for block in more.blocks if isinstance(block, Grid)]
    both = replace(own, blocks=[*grids, *own.blocks], notes=[*own.notes, *more.notes])
    return replace(section, findings=both)


def _with_figures(blocks: Iterable[_Part], figures: Mapping[str, Figure]) -> list[_Part | Grid]:
    """Without the parts of grids in which nothing was selected."""
    cut = (_selected(block, figures) if isinstance(block, Grid) else block for block in blocks)
    return [block for block in cut if not isinstance(block, Grid) or block.rows]


def _selected(grid: Grid, figures: Mapping[str, Figure]) -> Grid:
    """The grid without the rows and columns in which nothing was selected."""
    selected = {name for name, figure in figures.items() if figure.selected}
    rows = {
        label: [name if name in selected else None for name in names]
        for label, names in grid.rows.items()
    }
    kept = [i for i in range(len(grid.columns)) if any(names[i] for names in rows.values())]
    return replace(
        grid,
        columns=[grid.columns[i] for i in kept],
        rows={label: [names[i] for i in kept] for label, names in rows.items() if any(names)},
    )
