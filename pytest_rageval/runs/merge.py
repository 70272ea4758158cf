"""Joins the shards of a run into the run that one machine would have made."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import Cell, Manifest, SuiteInfo, Tests, identity
from pytest_rageval.core.records import unit_of
from pytest_rageval.core.settings import GATE_KEYS
from pytest_rageval.core.text import counted, some_of
from pytest_rageval.runs.estimates import Estimator
from pytest_rageval.runs.folder import (
    Run,
    candidate_folders,
    candidate_names,
    folder_name,
    open_run,
)
from pytest_rageval.runs.origin import changed_keys, engine_of, mixed_engine_warnings, origin_of


def open_shards(folders: Sequence[Path]) -> list[Run]:
    """The shards in order. Refuses any set that is not exactly one whole run."""
    shards = sorted(map(open_run, folders), key=_number)
    for shard in shards[1:]:
        if _number(shard)[1] != _number(shards[0])[1]:
            raise _mismatch(shards[0], shard, "they split the run into different numbers of shards")
    for one, other in pairwise(shards):
        if _number(one) == _number(other):
            raise RagevalError(
                f"{one.folder} and {other.folder} are both {_name(one)}. Give each shard once."
            )
    total = _number(shards[0])[1]
    if lacking := sorted(set(range(1, total + 1)) - {_number(shard)[0] for shard in shards}):
        names = some_of([f"{number}/{total}" for number in lacking], 10)
        raise RagevalError(f"Missing shards: {names}. Give the run folder of every shard.")
    with_model = min(shards, key=lambda s: (not s.manifest.model, bool(s.manifest.unused_model)))
    for shard in shards:
        _check_whole(shard)
        if found := next(_differences(with_model.manifest, shard.manifest), None):
            raise _mismatch(with_model, shard, found)
    expected = Counter(case for shard in shards for case in _listed(shard.manifest))
    if doubled := [case for case, times in expected.items() if times > 1]:
        raise RagevalError(f"More than one shard ran {some_of(doubled)}. Run the shards again.")
    if not any(shard.records for shard in shards):
        raise RagevalError("No shard ran a case. Check the paths, -k and -m that they were given.")
    return shards


def open_candidates(folders: Sequence[Path]) -> dict[str, list[Run]]:
    """Each candidate's shards; empty where the folders are plain runs."""
    names = {folder: candidate_names(folder) for folder in folders}
    first = max(folders, key=lambda folder: len(names[folder]))
    for folder in folders:
        if candidate_folders(folder) and not names[folder]:
            raise RagevalError(f"{folder} did not finish its candidates. Run that shard again.")
        if set(names[folder]) != set(names[first]):
            raise RagevalError(
                f"{first} has the candidates {some_of(names[first], 8)}, and {folder} has "
                f"{some_of(names[folder], 8) or 'none'}. Run every shard with the same command, "
                "and use no more shards than there are questions."
            )
    return {name: open_shards([f / folder_name(name) for f in folders]) for name in names[first]}


def failed_shards(shards: Sequence[Run]) -> list[str]:
    """A test that would have failed the serial run fails the merge."""
    return [
        f"{counted(failures, 'test')} failed in {shard.folder} ({_name(shard)}): see its output."
        for shard in shards
        if (failures := shard.manifest.tests.failures)
    ]


def merged_manifest(shards: Sequence[Run]) -> Manifest:
    manifests = [shard.manifest for shard in shards]
    infos: dict[str, list[SuiteInfo]] = {}
    for manifest in manifests:
        for info in manifest.suites:
            infos.setdefault(info.name, []).append(info)
    tests = _merged_tests([manifest.tests for manifest in manifests])
    used = [m for m in manifests if m.model and not m.unused_model]
    unused = None if used else next(filter(None, (m.unused_model for m in manifests)), None)
    return replace(
        manifests[0],
        unused_model=unused,
        started=min(manifest.started for manifest in manifests),
        model=_merged_model([manifest.model for manifest in used or manifests if manifest.model]),
        judge=_merged_model([manifest.judge for manifest in manifests if manifest.judge]),
        entailment=next(filter(None, (manifest.entailment for manifest in manifests)), {}),
        settings={**manifests[0].settings, "shard": None, "stop_early": False},
        selection={**manifests[0].selection, "shard": None},
        suites=[_merged_info(parts, tests) for parts in infos.values()],
        tests=tests,
        notes=list(dict.fromkeys(note for manifest in manifests for note in manifest.notes)),
    )


def _number(shard: Run) -> tuple[int, int]:
    match shard.manifest.selection.get("shard"):
        case [int(number), int(total)] if 1 <= number <= total:
            return number, total
    raise RagevalError(f"{shard.folder} is not a shard. Give runs made with --rageval-shard I/N.")


def _name(shard: Run) -> str:
    return "shard {}/{}".format(*_number(shard))


def _listed(manifest: Manifest) -> Iterator[str]:
    return (case for info in manifest.suites for cell in info.cells for case in cell.cases)


def _check_whole(shard: Run) -> None:
    where = f"{shard.folder} ({_name(shard)})"
    if shard.manifest.state != "finished":
        raise RagevalError(f"{where} did not finish. Run that shard again.")
    if missing := Estimator(shard).missing:
        raise RagevalError(f"{where} has no record of {some_of(missing)}. Run that shard again.")


def _mismatch(one: Run, other: Run, what: str) -> RagevalError:
    return RagevalError(
        f"{one.folder} and {other.folder} are not shards of one run: {what}. "
        "Run every shard on the same commit with the same command, but for --rageval-shard."
    )


def _differences(one: Manifest, other: Manifest) -> Iterator[str]:
    # A shard that was dealt none of a suite's units opened no judge for it.
    idle = {info.name for info in (*one.suites, *other.suites) if not info.units}
    ours, theirs = ({(i.name, n) for i in m.suites for n in i.scorers} for m in (one, other))
    shared = ours & theirs

    def facts(manifest: Manifest) -> dict[str, Any]:
        found = {
            "pytest-rageval": manifest.version,
            "the commit": manifest.revision.get("commit"),
            "uncommitted changes": manifest.revision.get("edited"),
            **origin_of(manifest).settings,
            **{key: manifest.settings.get(key) for key in ("limit", "lengths", *GATE_KEYS)},
            **{key: value for key, value in manifest.selection.items() if key != "shard"},
        }
        # Each machine may keep the baseline in another place.
        found["baseline"] = found["baseline"] and Path(found["baseline"]).name
        if one.model and other.model and not (one.unused_model or other.unused_model):
            found["the model"] = identity(manifest.model)
        # Only the shards that ran plain tests list their metrics.
        infos = [info for info in manifest.suites if not info.from_tests]
        found["the suites"] = sorted(info.name for info in infos)
        for info in infos:
            found[f"the data of {info.name}"] = info.data_hash
            found[f"the prompts of {info.name}"] = info.prompt_hash
            found[f"the options of {info.name}"] = info.options
            judging = None if info.name in idle else info.judging
            for name in info.scorers:
                if (info.name, name) in shared:
                    found[f"the scorer {name} of {info.name}"] = info.scorers[name]
            found[f"the scoring of {info.name}"] = [info.scoring_version, judging]
        return found

    return (f"they differ in {text}" for text in changed_keys(facts(one), facts(other)))


def _merged_model(models: Sequence[Mapping[str, Any]]) -> Mapping[str, Any]:
    if not models:
        return {}
    merged = dict(models[0])
    for key in ("notes", "warnings"):
        merged[key] = list(dict.fromkeys(text for model in models for text in model.get(key, ())))
    merged["warnings"] += mixed_engine_warnings("shards", [engine_of(model) for model in models])
    if any(model.get("promise") != merged.get("promise") for model in models):
        merged["promise"] = "none"
    return merged


def _merged_tests(parts: Sequence[Tests]) -> Tests:
    metrics = sorted({metric for part in parts for metric in part.recorders})
    return Tests(
        sum(part.failures for part in parts),
        {m: sorted({name for p in parts for name in p.recorders.get(m, ())}) for m in metrics},
        dict(sorted(sum((Counter(part.incomplete) for part in parts), Counter[str]()).items())),
        skipped=sorted({name for part in parts for name in part.skipped}),
        elsewhere=parts[0].elsewhere,
        failed=sorted({name for part in parts for name in part.failed}),
        ran=sorted({name for part in parts for name in part.ran}),
        plain=sorted({name for part in parts for name in part.plain}),
        uncollected=sorted({name for part in parts for name in part.uncollected}),
    )


def _merged_info(parts: Sequence[SuiteInfo], tests: Tests) -> SuiteInfo:
    cells: dict[str, list[Cell]] = {}
    for part in parts:
        for cell in part.cells:
            cells.setdefault(json.dumps(cell.tags, sort_keys=True), []).append(cell)
    # Units were dealt to the shards in turn.
    turns = zip_longest(*(part.units.items() for part in parts))
    units = dict(unit for turn in turns for unit in turn if unit)
    position = {unit: number for number, unit in enumerate(units)}

    def joined(same: Sequence[Cell]) -> Cell:
        cases = [case for cell in same for case in cell.cases]
        cases.sort(key=lambda case: position.get(unit_of(case), len(position)))
        tags = same[0].tags
        # A function may record in one shard, and have its only skipped test in another.
        if (metric := f"{parts[0].name}.{tags.get('measure')}") in tests.recorders:
            return Cell(tags, cases, tests.lacking(metric))
        return Cell(tags, cases, sum(c.deselected for c in same), sum(c.skipped for c in same))

    return replace(
        parts[0],
        metrics=list({metric.name: metric for part in parts for metric in part.metrics}.values()),
        cells=[joined(same) for same in cells.values()],
        units=units,
        pooled=all(part.pooled for part in parts),
        judging=next(filter(None, (part.judging for part in parts)), None),
        scorers={name: mark for part in parts for name, mark in part.scorers.items()},
        rows={unit: row for part in parts for unit, row in part.rows.items()},
        notes=list(dict.fromkeys(text for part in parts for text in part.notes)),
        warnings=list(dict.fromkeys(text for part in parts for text in part.warnings)),
    )
