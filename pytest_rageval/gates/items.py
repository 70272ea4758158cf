"""How a suite's items differ from its baseline's, and whether that needs the user's consent."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_rageval.core.manifest import Manifest, SuiteInfo
from pytest_rageval.core.records import unit_of
from pytest_rageval.core.text import counted, some_of
from pytest_rageval.gates.baseline import SuiteBaseline
from pytest_rageval.gates.pairing import Goal

CONSENT = (
    "Use the baseline's data, limit, seed and lengths; or compare what the runs share with "
    'changed_data = "common"; or run with `--rageval-set baseline=` and save a new baseline.'
)


@dataclass(frozen=True)
class ItemChanges:
    doubtful: str | None
    """Changes that could hide a regression, such as a hard question that was removed."""
    harmless: str | None


def matched_by_row(old: SuiteBaseline, info: SuiteInfo) -> SuiteBaseline:
    """New rows can give an old one another foil or other distractors. It is still that item."""
    if info.available <= old.info.available:
        return old
    same = {u: info.units[u] for u, row in info.rows.items() if old.info.rows.get(u) == row}
    return replace(
        old,
        info=replace(old.info, units={**old.info.units, **same}),
        records={
            case: replace(record, content=same.get(record.unit, record.content))
            for case, record in old.records.items()
        },
    )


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
    added, lost = cases - old_cases, set() if manifest.shard else old_cases - cases
    if info.items_version != old.info.items_version and manifest.version != old.origin.version:
        why = "since the baseline's release of pytest-rageval read the data differently"
        kinds = [(edited, "changed"), (_units(added), "new"), (_units(lost), "missing")]
        return ItemChanges(None, _not_compared(info, kinds, f", {why}"))

    new, displaced = set(), set()
    if manifest.seed == old.origin.settings["seed"]:
        new = {case for case in added if info.from_tests or unit_of(case) not in before}
        if len(units) >= len(before):
            spare = set(info.spare)
            displaced = {case for case in lost if unit_of(case) in spare}
    doubtful = [
        f"{counted(len(ids), noun)} {how} ({some_of(sorted(ids))})"
        for ids, noun, how in (
            (edited, "item", "with other content"),
            (added - new, "case", "that the baseline lacks"),
            (lost - displaced, "case", "in the baseline alone"),
        )
        if ids
    ]
    kinds = [(_units(new), "new"), (_units(displaced), "pushed out of the sample by new rows")]
    return ItemChanges(
        f"The data of {info.name} changed: {'; '.join(doubtful)}." if doubtful else None,
        _not_compared(info, kinds),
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
