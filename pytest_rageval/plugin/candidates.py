"""Tells which candidate a test belongs to: a named model, a pipeline's parameters, or both."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.running.sample import Entry
from pytest_rageval.runs.folder import folder_name

_VARIANT = pytest.StashKey[str]()


class Candidate(NamedTuple):
    model: str = ""
    variant: str = ""
    """The ids of a marked test's other parameters."""

    @property
    def name(self) -> str:
        return "-".join(filter(None, self))


def model_of(item: pytest.Item) -> str:
    callspec = getattr(item, "callspec", None)
    return callspec.params.get("rageval", "") if callspec else ""


def without(ids: str, part: str) -> str:
    """pytest's joined parameter ids, less one of them."""
    return re.sub(rf"-{re.escape(part)}(?=-|$)", "", f"-{ids}", count=1)[1:] if part else ids


def function_of(item: pytest.Item) -> str:
    return name_of(item).partition("[")[0]


def name_of(item: pytest.Item) -> str:
    """The node id without its folders, which depend on where pytest starts, or its candidate."""
    name = f"{item.path.name}::{item.nodeid.partition('::')[2]}"
    for part in filter(None, candidate_of(item, None)):
        function, _, ids = name.removesuffix("]").partition("[")
        name = f"{function}[{without(ids, part)}]".removesuffix("[]")
    return name


def tag_plain_tests(evals: Mapping[pytest.Item, Entry | None]) -> None:
    """A plain test belongs to the variant whose parameters it has."""
    calls = {item: call for item in evals if (call := getattr(item, "callspec", None))}
    variants = {candidate_of(i, evals[i]).variant: c.params for i, c in calls.items() if evals[i]}
    variants.pop("", None)
    for variant, params in variants.items() if len(variants) > 1 else ():
        names = params.keys() - {"case", "rageval"}
        for item, call in calls.items():
            same = all(call.params.get(name, call) is params[name] for name in names)
            if same and not evals[item] and without(call.id, variant) != call.id:
                item.stash[_VARIANT] = variant


def candidate_of(item: pytest.Item, entry: Entry | None) -> Candidate:
    callspec, model = getattr(item, "callspec", None), model_of(item)
    if callspec is None or entry is None or len(callspec.params) == 1:
        return Candidate(model, item.stash.get(_VARIANT, ""))
    return Candidate(model, without(without(callspec.id, entry.label), model))


def by_candidate(
    evals: Mapping[pytest.Item, Entry | None], order: Sequence[Candidate]
) -> dict[Candidate, list[pytest.Item]]:
    """Evals without a variant go with their model's first. Variants are candidates only where
    they run the same case."""
    own = {item: candidate_of(item, entry) for item, entry in evals.items()}
    cases = [
        (own[item].model, entry or (item.path, name_of(item))) for item, entry in evals.items()
    ]
    present = set(own.values())
    varied = [candidate for candidate in order if candidate.variant and candidate in present]
    if len(varied) > 1 and len(set(cases)) == len(cases):
        varied = []
    groups: dict[Candidate, list[pytest.Item]] = {}
    for item, candidate in own.items():
        if candidate not in varied:
            same_model = (other for other in varied if other.model == candidate.model)
            candidate = next(same_model, Candidate(candidate.model))
        groups.setdefault(candidate, []).append(item)
    if len({folder_name(candidate.name) for candidate in groups}) < len(groups):
        names = ", ".join(candidate.name for candidate in groups)
        raise RagevalError(f"The candidates {names} are named too much alike. Give them `ids`.")
    return groups or {Candidate(): []}
