"""A suite's sampled cases, and their part of the manifest."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import Cell, SuiteInfo, identity
from pytest_rageval.core.metrics import AnyMetric, Difference, Metric
from pytest_rageval.core.records import MUST_PASS, Record, Status, Tag
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.slices import sliced
from pytest_rageval.core.text import counted
from pytest_rageval.models.roles import Roles
from pytest_rageval.suites.base import Case, Dataset, Suite, Unit, dropped_by_reason
from pytest_rageval.suites.own_system import OwnSystem
from pytest_rageval.suites.scored import ScoredSuite

METRIC_NAME = re.compile(r"\w+(\.[\w-]+)+", re.ASCII)
_CASE_NAME = re.compile(r"[\w-]+", re.ASCII)
_FOLDERS = re.compile(r"^[^,]*[/\\]")
MOST_CHARACTERS = 360
_LEAST_SEARCHED = 10_000
"""How far to look for a unit, as a suite's units may have no end."""

_TagsKey = tuple[tuple[str, Tag], ...]


@dataclass(frozen=True, eq=False)
class Entry:
    """A case in its place."""

    id: str
    label: str
    """Its pytest id."""
    suite: Suite
    unit: Unit
    case: Case

    @property
    def asks_model(self) -> bool:
        return self.case.needs_model and self.case.reply is None

    def record(self, status: Status, **fields: Any) -> Record:
        unit, tags = self.unit, dict(self.case.tags)
        fields["question"] = unit.question[:MOST_CHARACTERS]
        return Record(self.id, self.suite.name, unit.id, unit.content, tags, status, **fields)


@dataclass(frozen=True)
class Sample:
    suite: Suite
    data: Dataset | None
    units: Sequence[Unit]
    """Of every shard."""
    entries: Sequence[Entry]
    """Of this shard."""
    at_limit: bool
    beyond_limit: int
    """How many units it has only because they were wanted."""
    required: int = 0
    """How many more it has because they must pass."""


def draw_sample(suite: Suite, wanted: Mapping[str, str] | None = None) -> Sample:
    """The first `limit` units and those `wanted`, such as a baseline's, by id or by content.

    Those that must pass are never left out.
    """
    data = suite.read_source(suite.settings.data.get(suite.name))
    free, first = list(suite.free_units(data)), list(islice(suite.units(data), suite.limit))
    at_limit = len(first) == suite.limit
    more = _wanted_units(suite, data, [*free, *first], wanted) if wanted and at_limit else []
    required = _required_units(suite, data, [*first, *more]) if at_limit else []
    groups = [free, [*first, *more, *required]]
    units = [unit for group in groups for unit in group]
    if not units:
        reasons = " ".join(_dropped(data)) if data else ""
        raise RagevalError(f"The suite {suite.name} has no usable item. Check its data. {reasons}")
    _require_distinct(
        [unit.id for unit in units], lambda id_: f"two units with the id '{id_}'", suite
    )
    share, shares = suite.settings.shard or (1, 1)
    entries = []
    for group in groups:
        digits = max(5, len(str(len(group))))
        for position, unit in islice(enumerate(group), share - 1, None, shares):
            names = [case.name for case in unit.cases]
            _require_distinct(names, lambda name: f"two cases named '{name}' in a unit", suite)
            for case in unit.cases:
                if not _CASE_NAME.fullmatch(case.name):
                    raise RagevalError(
                        f"The suite {suite.name} names a case {case.name!r}. "
                        "Use letters, digits, _ and - only, and no text from the data."
                    )
                case_id = f"{suite.name}/{unit.id}/{case.name}"
                label = f"{case.name}-{position:0{digits}d}"
                # A copy, as the fixture finds the entry by its case's identity.
                entries.append(Entry(case_id, label, suite, unit, replace(case)))
    return Sample(suite, data, units, entries, at_limit, len(more), len(required))


def _required_units(suite: Suite, data: Dataset | None, taken: Sequence[Unit]) -> list[Unit]:
    if not (isinstance(suite, OwnSystem) and data and any(row.must_pass for row in data.items)):
        return []
    own = {unit.id for unit in taken}
    others = (unit for unit in suite.units(data) if unit.id not in own)
    return [unit for unit in others if any(MUST_PASS in case.tags for case in unit.cases)]


def _wanted_units(
    suite: Suite, data: Dataset | None, taken: Sequence[Unit], wanted: Mapping[str, str]
) -> list[Unit]:
    uses = Counter(wanted.values())
    # A row is known by its content first: its id may be a number that moves as rows are added.
    ids = {content: id_ for id_, content in wanted.items() if data and uses[content] == 1}
    reach = max(_LEAST_SEARCHED, len(wanted), len(data.items) if data else 0)

    def candidates() -> Iterator[Unit]:
        yield from taken
        # A suite may stop at its limit by itself.
        yield from islice(type(suite)(replace(suite.settings, limit=reach)).units(data), reach)

    found: dict[str, Unit] = {}
    edited: dict[str, Unit] = {}
    for unit in candidates():
        if unit.content in ids:
            found.setdefault(ids[unit.content], unit)
        elif unit.id in wanted:
            (edited if wanted[unit.id] in ids else found).setdefault(unit.id, unit)
        if len(found) == len(wanted):
            break
    own = {unit.id for unit in taken}
    more = [*found.values(), *(unit for id_, unit in edited.items() if id_ not in found)]
    return [unit for unit in more if unit.id not in own]


def suite_info(
    sample: Sample, selected: Collection[Entry], skipped: Collection[Entry], notes: Sequence[str]
) -> SuiteInfo:
    suite = sample.suite
    chosen: dict[_TagsKey, list[str]] = {
        _tags_key(case): [] for unit in sample.units for case in unit.cases
    }
    left_out: dict[_TagsKey, int] = defaultdict(int)
    skips: dict[_TagsKey, int] = defaultdict(int)
    units = {}
    for entry in sample.entries:
        if entry in selected:
            chosen[_tags_key(entry.case)].append(entry.id)
            units[entry.unit.id] = entry.unit.content
        else:
            left_out[_tags_key(entry.case)] += 1
            skips[_tags_key(entry.case)] += entry in skipped
    cells = [Cell(dict(key), cases, left_out[key], skips[key]) for key, cases in chosen.items()]
    items, population = sample.data.items if sample.data else (), _population(sample)
    if sample.beyond_limit:
        more = counted(sample.beyond_limit, "unit")
        notes = [*notes, f"It ran {more} beyond the limit, to include all of the baseline's."]
    if sample.required:
        more = counted(sample.required, "must_pass question")
        notes = [*notes, f"The figures include {more} beyond the limit, not drawn at random."]
    info = SuiteInfo(
        name=suite.name,
        source=sample.data.name if sample.data else "generated",
        data_hash=digest([(unit.id, unit.content) for unit in sample.units]),
        prompt_hash=digest(suite.prompts),
        options=json.loads(json.dumps(asdict(suite.options), default=str)),
        metrics=(),
        cells=cells,
        units=units,
        notes=[*notes, *(sample.data.notes if sample.data else ())],
        warnings=_dropped(sample.data) if sample.data else (),
        items_version=suite.items_version,
        available=len(items),
        limited=sample.at_limit and population != len(sample.units),
        population=population,
        pooled=isinstance(suite, OwnSystem),
        checks=suite.checks if isinstance(suite, OwnSystem) else {},
        rows={unit.id: unit.row for unit in sample.units if unit.row and unit.id in units},
    )
    return scored_by(info, suite)


def _population(sample: Sample) -> int:
    """How many units the data has; 0 where its items need not be its units."""
    items = sample.data.items if sample.data else ()
    if isinstance(sample.suite, ScoredSuite):
        return len(set(map(sample.suite.unit_key, items)))
    ids = {str(getattr(item, "id", None)) for item in items}
    whole = len(items) == len(sample.units)
    return len(items) if whole or all(unit.id in ids for unit in sample.units) else 0


def scored_by(info: SuiteInfo, suite: Suite) -> SuiteInfo:
    """Adds the suite's metrics and the version of its rules."""
    cells = [cell.tags for cell in info.cells]
    metrics = list(suite.metrics(cells))
    _check_metrics(suite, metrics)
    if isinstance(suite, OwnSystem):
        metrics += list(sliced(metrics, cells))
    return replace(info, metrics=metrics, scoring_version=suite.scoring_version)


def judged_by(info: SuiteInfo, suite: Suite, roles: Roles) -> SuiteInfo:
    """Adds the judge and the scorers' fingerprints. Opens only the models that may be asked."""
    if not info.units:
        return replace(info, judging=None, scorers={})
    criteria = (
        [n for n, words in suite.checks.items() if words] if isinstance(suite, OwnSystem) else []
    )
    if criteria and not suite.settings.judge:
        raise RagevalError(
            f"The check {criteria[0]} of {suite.name} is a Criterion, which needs a judge. Add "
            '--rageval-judge default, or judge = "default" under [tool.rageval].'
        )
    judging = suite.judging([cell.tags for cell in info.cells]) if suite.settings.judge else None
    if judging is not None:
        judging = json.loads(json.dumps({"model": identity(roles.info("judge")), **judging}))
    selected = [cell.tags for cell in info.cells if cell.cases]
    scorers = {
        scorer.name: digest(scorer.fingerprint, [identity(roles.info(r)) for r in scorer.asks])
        for scorer in (suite.scorers_for(selected) if isinstance(suite, ScoredSuite) else ())
    }
    return replace(info, judging=judging, scorers=scorers)


def _tags_key(case: Case) -> _TagsKey:
    return tuple(sorted(case.tags.items()))


def _dropped(data: Dataset) -> list[str]:
    if not (places := dropped_by_reason(data)):
        return []
    first = {reason: _FOLDERS.sub("", wheres[0]) for reason, wheres in places.items()}
    reasons = "; ".join(
        f"{len(wheres):,} {reason} ({'first: ' if len(wheres) > 1 else ''}{first[reason]})"
        for reason, wheres in places.items()
    )
    if len(reasons) > MOST_CHARACTERS:
        reasons = "; ".join(f"{len(wheres):,} {reason}" for reason, wheres in places.items())
    return [f"{counted(len(data.dropped), 'row')} dropped: {reasons}. `rageval data` names them."]


def _require_distinct(names: Sequence[str], fault: Callable[[str], str], suite: Suite) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise RagevalError(f"The suite {suite.name} has {fault(name)}. Make them distinct.")
        seen.add(name)


def _check_metrics(suite: Suite, metrics: Sequence[AnyMetric]) -> None:
    _require_distinct([m.name for m in metrics], lambda name: f"two metrics named {name}", suite)
    means = {metric.name for metric in metrics if isinstance(metric, Metric)}
    for metric in metrics:
        if metric.suite != suite.name or not METRIC_NAME.fullmatch(metric.name):
            raise RagevalError(
                f"The suite {suite.name} declares the metric '{metric.name}'. "
                f"Name it {suite.name}.SLICE.MEASURE."
            )
        if isinstance(metric, Difference) and not {metric.first, metric.second} <= means:
            raise RagevalError(
                f"{metric.name} subtracts {metric.second} from {metric.first}. "
                "Declare both as a Metric of the same suite."
            )
