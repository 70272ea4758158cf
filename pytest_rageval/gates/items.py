"""How a suite's items differ from its baseline's, and whether that needs the user's consent."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_rageval.core.manifest import Manifest, SuiteInfo
from pytest_rageval.core.records import unit_of
from pytest_rageval.core.text import counted, some_of
from pytest_rageval.gates.baseline import SuiteBaseline
from pytest_rageval.gates.pairing import Goal

CONSENT = (
    "Use the baseline's data, seed and lengths; or compare what the runs share with "
    'changed_data = "common"; or run with `--rageval-set baseline=` and save a new baseline.'
)
UNPAIRED = (
    "To compare different questions, such as two weeks' logs, use `rageval compare --unpaired` or "
    "set unpaired = true."
)


@dataclass(frozen=True)
class ItemChanges:
    doubtful: str | None
    """Changes that could hide a regression, such as a hard question that was removed."""
    harmless: str | None


def matched(old: SuiteBaseline, info: SuiteInfo) -> SuiteBaseline:
    """The baseline, with each item under the id and the content that it has in this run."""
    if old.info.units.items() <= info.units.items():
        return old
    ids = _moved(old.info.units, info.units)
    # New rows can give an old one another foil or other distractors. It is still that item.
    grown = info.rows.items() if info.available > old.info.available else ()
    same = {unit: info.units[unit] for unit, row in grown if old.info.rows.get(unit) == row}
    units = {ids.get(unit, unit): same.get(unit, was) for unit, was in old.info.units.items()}
    cases, records = {}, {}
    for case, record in old.records.items():
        unit = ids.get(record.unit, record.unit)
        cases[case] = case.replace(f"/{record.unit}/", f"/{unit}/", 1)
        records[cases[case]] = replace(record, case=cases[case], unit=unit, content=units[unit])
    cells = [replace(cell, cases=[cases[case] for case in cell.cases]) for cell in old.info.cells]
    return replace(old, info=replace(old.info, units=units, cells=cells), records=records)


def _moved(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """Old id to new, where a file numbers its rows or a log gives each request its own id."""

    def by_content(units: Mapping[str, str]) -> dict[str, str]:
        uses = Counter(units.values())
        return {content: unit for unit, content in units.items() if uses[content] == 1}

    old, new = by_content(before), by_content(now)
    ids = {old[content]: new[content] for content in old.keys() & new}
    # An item that is gone must not be taken for the one that now has its id.
    return ids | {unit: f"{unit} (old)" for unit in (before.keys() & ids.values()) - ids.keys()}


def item_changes(
    info: SuiteInfo, old: SuiteBaseline, goals: Sequence[Goal], manifest: Manifest
) -> ItemChanges:
    units, before = info.units, old.info.units
    cases = {case for goal in goals for case in goal.cases(info)}
    old_cases = {case for goal in goals for case in goal.cases(old.info)}
    if info.available and not any(cell.deselected for cell in info.cells):
        # The last row of a kind takes its metric with it, so no goal would miss that row.
        old_cases |= {case for case, record in old.records.items() if record.unit not in units}
    edited = {unit for unit in units if before.get(unit, units[unit]) != units[unit]}
    # A unit that ran and lacks what a metric needs is no change of the data: its gate fails.
    ran = {case for cell in info.cells for case in cell.cases}
    added, lost = cases - old_cases, set() if manifest.shard else old_cases - ran
    if any(goal.pooled for goal in goals):
        # Only the tests' own metrics can stop having a case for a unit that is still there.
        present = _units(cases) if info.from_tests else units.keys()
        added = {case for case in added if unit_of(case) not in before}
        lost = {case for case in lost if unit_of(case) not in present}
    if info.items_version != old.info.items_version and manifest.version != old.origin.version:
        why = "since the baseline's release of pytest-rageval read the data differently"
        kinds = [(edited, "changed"), (_units(added), "new"), (_units(lost), "missing")]
        return ItemChanges(None, _not_compared(info, kinds, f", {why}"))

    new = set()
    if manifest.seed == old.origin.settings["seed"]:
        new = {case for case in added if info.from_tests or unit_of(case) not in before}
    doubtful = [
        f"{counted(len(ids), noun)} {how} ({some_of(sorted(ids))})"
        for ids, noun, how in (
            (edited, "item", "with other content"),
            (added - new, "case", "that the baseline lacks"),
            (lost, "case", "in the baseline alone"),
        )
        if ids
    ]
    few = not manifest.shard and 2 * len(units.items() & before.items()) < len(before)
    remedy = f" {UNPAIRED}" if few else ""
    return ItemChanges(
        f"The data of {info.name} changed: {'; '.join(doubtful)}.{remedy}" if doubtful else None,
        _not_compared(info, [(_units(new), "new")]),
    )


def _units(cases: Iterable[str]) -> set[str]:
    return set(map(unit_of, cases))


def _not_compared(
    info: SuiteInfo, kinds: Iterable[tuple[Collection[str], str]], why: str = ""
) -> str | None:
    if not (found := [f"{len(units):,} {how}" for units, how in kinds if units]):
        return None
    return (
        f"{info.name} is compared on the items that it has in common with the baseline{why}. "
        f"Left out: {', '.join(found)}. Save a new baseline to gate them all."
    )
