"""Which columns may play each role, by their names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from pytest_rageval.files.layouts import (
    EVIDENCE,
    GROUPS,
    LOG_ROLES,
    MEMBERS,
    NAMES,
    OF_A_RUN,
    RETRIEVED,
    TRUTH,
    FileLayout,
)
from pytest_rageval.files.rows import Row, column_key

SIDES = {column_key(group): side for group, side in GROUPS.items()}
_UNDOTTED = re.compile(r"(referenceoutputs|inputs?|outputs?)(.+)")

Place = tuple[str, str]
"""A column's side, or "" outside any group, and the `column_key` of its own name."""


def places_of(names: Mapping[str, str], log: bool) -> dict[str, Place]:
    """A data set's outputs are what is expected, but never the outputs of a system."""
    places = {}
    for key, name in names.items():
        group, dot, member = name.partition(".")
        side = SIDES.get(column_key(group), "") if dot else ""
        places[name] = side, column_key(member) if side else key
    plain = not any(side for side, _ in places.values())
    asks = any(column_key(name) in names for name in NAMES["question"])
    if plain and not asks and any(key.startswith("input") for key in names):
        # LangSmith's CSV has `input_question`.
        split = ((name, _UNDOTTED.fullmatch(key)) for key, name in names.items())
        places |= {name: (SIDES[parts[1]], parts[2]) for name, parts in split if parts}
    truths = {column_key(name) for name in ("reference", *TRUTH)}
    if log or any(
        side == "expected" or (side != "output" and member in truths)
        for side, member in places.values()
    ):
        return places
    if any(re.fullmatch(OF_A_RUN, key) for key in names):
        return places
    return {
        name: ("expected" if side == "output" else side, member)
        for name, (side, member) in places.items()
    }


def candidates_for(
    places: Mapping[str, Place],
    rows: Sequence[Row],
    layout: FileLayout,
    log: bool,
    skip: Iterable[str],
) -> dict[str, list[str]]:
    """The columns that may play each role, the preferred first. `skip` are roles already filled."""
    free = {place: name for name, place in places.items()}
    asked = {member for side, member in free if side == "input"}
    found = {}

    def among(spellings: Iterable[str], *sides: str) -> list[str]:
        wanted = ((side, column_key(name)) for name in spellings for side in sides)
        return [free[place] for place in dict.fromkeys(wanted) if place in free]

    def left(side: str) -> list[str]:
        # An output may only repeat an input.
        repeats = () if side == "input" else asked
        return [name for (on, key), name in free.items() if on == side and key not in repeats]

    def only(names: Iterable[str]) -> list[str]:
        texts = [name for name in names if holds_text(name, rows)]
        return texts if len(texts) == 1 else []

    def named(role: str) -> list[str]:
        usual = NAMES[role]
        if role == "question":
            return among(usual, "", "input") + among(MEMBERS[role], "input")
        if role == "response":
            sure = [name for name in usual if name != "answer"]
            output = among((*usual, *MEMBERS[role]), "output") or only(left("output"))
            return among(sure, "") + output + among(usual, "input", "")
        if role == "answer":
            vague = [] if among(usual, "expected") else among(MEMBERS[role], "expected")[:1]
            return among(usual, "", "input", "expected") + vague + among(TRUTH, "output")
        if role == "passages" and log:
            given = [name for name in usual if name not in EVIDENCE]
            # `sources` may be mere addresses.
            sources = [name for name in among(["sources"], "output") if _holds_prose(name, rows)]
            return (
                among((*RETRIEVED, *given), "", "output", "input") + sources + among(EVIDENCE, "")
            )
        return among(usual, "", "input", "output" if role in LOG_ROLES else "expected")

    roles = [role for role in NAMES if role not in skip]
    roles = [role for role in roles if log or layout.scored or role not in LOG_ROLES]
    for role in roles:
        if columns := named(role) or among(layout.names.get(role, ()), "", "input"):
            found[role] = columns
            for name in apart(columns, rows):
                free.pop(places[name], None)
    if "question" in roles and "question" not in found:
        bare = [name for name in left("") if layout.bare_variables and name[0] != "_"]
        found["question"] = only(left("input") + bare)
    if "answer" in roles and "answer" not in found:
        found["answer"] = left("expected")
    return {role: columns for role, columns in found.items() if columns}


def apart(names: Sequence[str], rows: Collection[Row]) -> tuple[str, ...]:
    """The first column, and the others that never meet it in a row, as in joined files.

    So a blank cell never borrows another column's.
    """
    first, *rest = dict.fromkeys(names)
    return first, *(name for name in rest if not any(name in row and first in row for row in rows))


def holds_text(name: str, rows: Iterable[Row]) -> bool:
    """Whether a column has more than numbers and flags."""
    texts = (str(row.get(name) or "").lower() for row in rows)
    return any(any(map(str.isalpha, text)) and text not in ("true", "false") for text in texts)


def _holds_prose(name: str, rows: Iterable[Row]) -> bool:
    items = (item for row in rows if isinstance(row.get(name), list) for item in row.items(name))
    return any(not re.fullmatch(r"[!-~]+|.*\.\w{2,4}", str(item)) for item in items)
