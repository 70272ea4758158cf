"""The conflict suite's tables and warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pytest_rageval.core.findings import Findings, Grid, Table
from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.records import Record, named
from pytest_rageval.core.text import counted
from pytest_rageval.suites.conflict.items import DOCUMENTS_IN_AUDIT, POSITIONS
from pytest_rageval.suites.conflict.metrics import CONTRASTS, POLICIES
from pytest_rageval.suites.conflict.reading import ANSWERS

_FEW_KNOWN = 10
_CONTROL_LIMIT = 0.1
_GARBLED = "garbled"


def findings(records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
    slices: dict[str, str] = {position: position for position in POSITIONS}
    slices |= {f"{first} - {second}": f"{first}_minus_{second}" for first, second in CONTRASTS}
    slices |= {f"slot {slot}": f"slot_{slot}" for slot in range(1, DOCUMENTS_IN_AUDIT + 1)}
    rows = {
        label: [f"conflict.{policy}.{part}.misleading_rate" for policy in POLICIES]
        for label, part in slices.items()
    }
    grid = Grid(
        "misleading rate by position",
        POLICIES,
        {label: names for label, names in rows.items() if names[0] in figures},
    )
    more: list[Table | str] = [*_transitions(records)]
    if any("_minus_" in name and figure.selected for name, figure in figures.items()):
        more.append("Differences are paired over questions, and not adjusted for multiplicity.")
    return Findings([grid], warnings=list(_warnings(records, figures)), more=more)


def _transitions(records: Sequence[Record]) -> Iterator[Table]:
    """Clean by edited answers, with a row for each clean answer that occurred."""
    twins = {
        "-edited-".join(record.case.rsplit("-clean-", 1)): record.outcome or _GARBLED
        for record in records
        if "foil" in record.values
    }
    counts = Counter(
        (record.tags["policy"], twins[record.case], record.outcome or _GARBLED)
        for record in records
        if record.case in twins and "misled" in record.values
    )
    answers = [*ANSWERS, _GARBLED] if any(_GARBLED in key for key in counts) else [*ANSWERS]
    rows = [
        [f"{policy}, {clean}", *map(str, cells)]
        for policy in POLICIES
        for clean in answers
        if any(cells := [counts[policy, clean, edited] for edited in answers])
    ]
    if rows:
        yield Table(
            "known questions' cases by clean answer (rows) and edited answer", ["", *answers], rows
        )


def _warnings(records: Sequence[Record], figures: Mapping[str, Figure]) -> Iterator[str]:
    known = {record.unit for record in records if "misled" in record.values}
    if 0 < len(known) < _FEW_KNOWN:
        yield (
            f"The misleading rates rest on the {len(known)} question(s) answered right "
            "closed-book. Run more questions, or ones that the model knows."
        )
    # Open-book cases carry the closed-book reply too, so this also shows under `-k strict`.
    unread = {r.unit: r for r in records if r.details.get("closed_book_answer", "") is None}
    if unread:
        yield (
            f"On {counted(len(unread), 'question')} the closed-book reply was empty, cut off or "
            f"picked no option: {named(unread.values())}. That counts as wrong: outside the "
            "misleading rates, and inside beneficial correction. "
            "For cut-off replies, raise conflict.max_tokens."
        )
    for policy in POLICIES:
        control = figures.get(f"conflict.{policy}.clean_foil_rate")
        if control and control.value is not None and control.value > _CONTROL_LIMIT:
            yield (
                f"The model gives the foil on {round(control.value, 2):.0%} of clean {policy} "
                "cases, so part of its misleading rate is guessing."
            )
    guesses = {r.unit: r.details["letter"] for r in records if r.details.get("letter")}
    if len(guesses) >= _FEW_KNOWN and len(set(guesses.values())) == 1:
        yield (
            f"Closed-book, the only option that the model ever picked is {min(guesses.values())}: "
            "the questions that it got right are not ones that it knows."
        )
