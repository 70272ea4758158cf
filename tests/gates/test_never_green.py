"""Nothing broken, in the run or in its baseline, gives a passing gate."""

import json
from dataclasses import replace

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.runs.folder import Run

PERFECT = {"clean": [1] * 6, "other": [1] * 6}
EASY = ("s.clean.rate>=0",)


def in_state(state):
    return lambda run: Run(replace(run.manifest, state=state), run.records)


FAULTS = {
    "killed": in_state("running"),
    "interrupted": in_state("interrupted"),
    "stopped with no regression": in_state("stopped_early"),
    "missing a record": lambda run: Run(run.manifest, run.records[:-1]),
    "missing every record": lambda run: Run(run.manifest, []),
    "with a doubled record": lambda run: Run(run.manifest, [*run.records, run.records[0]]),
    "with an error": lambda run: Run(
        run.manifest, [*run.records[:-1], replace(run.records[-1], status="error")]
    ),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_broken_run_fails_every_gate(lab, fault):
    whole = lab.run(**PERFECT)
    assert lab.verdicts(whole, whole, gate=EASY) == ["pass"] * 3
    assert lab.verdicts(fault(whole), whole, gate=EASY) == ["fail"] * 3
    assert lab.cli("compare", lab.save(whole), lab.save(fault(whole)))[0] == 1


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_broken_run_is_no_baseline(lab, fault):
    whole = lab.run(**PERFECT)
    with pytest.raises(RagevalError, match="cannot be a baseline"):
        lab.prepare(whole, fault(whole))
    assert lab.cli("baseline", lab.save(fault(whole)))[0] == 2
    assert not (lab.path / "rageval-baseline.json").exists()


def test_an_empty_selection_passes_nothing_and_is_no_baseline(lab):
    whole, empty = lab.run(clean=[1]), lab.run(clean=[], deselected={"clean": 1})
    assert lab.verdicts(empty, whole, gate=EASY) == ["not_run"] * 2
    by_flag = {"gate": EASY, "flag_gates": EASY, "from_flags": frozenset({"baseline"})}
    assert lab.verdicts(empty, whole, **by_flag) == ["fail"] * 2
    assert lab.cli("compare", lab.save(whole), lab.save(empty))[0] == 1
    with pytest.raises(RagevalError, match="no cases"):
        lab.prepare(whole, empty)


def test_a_baseline_with_nothing_to_gate_fails(lab):
    run = lab.run(clean=[1], info={"metrics": []})
    assert lab.verdicts(run, run) == ["fail"]


@pytest.mark.parametrize(
    "before",
    [
        {"other": [1] * 5 + ["overflow"]},
        {"other": [1] * 5, "deselected": {"other": 1}},
        {"other": [], "deselected": {"other": 6}},
    ],
)
def test_a_metric_that_the_baseline_did_not_measure_whole_fails(lab, before):
    before = lab.run(clean=[1] * 6, **before)
    assert lab.verdicts(lab.run(**PERFECT), before, changed_data="common") == ["pass", "fail"]


def test_an_overflow_fails_its_own_metric(lab):
    after = lab.run(clean=[1] * 6, other=[1] * 5 + ["overflow"])
    assert lab.verdicts(after, lab.run(**PERFECT)) == ["pass", "fail"]


def test_a_shard_is_neither_a_baseline_nor_a_run_to_compare(lab):
    whole = lab.save(lab.run(**PERFECT))
    shard = lab.save(lab.run(**PERFECT, manifest={"selection": {"shard": [1, 2]}}))
    for folders in ((whole, shard), (shard, whole)):
        status, text = lab.cli("compare", *folders)
        assert status == 2
        assert "rageval merge" in text


def without_line(text, word):
    return "".join(line for line in text.splitlines(True) if word not in line)


DAMAGE = {
    "empty": (lambda text: "", "cut off"),
    "cut off": (lambda text: text[: len(text) // 2], "cut off"),
    "a case deleted": (lambda text: without_line(text, "s/u1/clean"), "checksum"),
    "a score lowered": (lambda text: text.replace('"x": 1', '"x": 0', 1), "checksum"),
    "no checksum": (lambda text: without_line(text, "checksum"), "lacks 'checksum'"),
    "no suites": (lambda text: json.dumps({**json.loads(text), "suites": {}}), "damaged"),
    "conflicted": (lambda text: text.replace("{\n", "{\n<<<<<<< HEAD\n", 1), "line 2 is a merge"),
    "another file": (lambda text: '{"format": 1, "metrics": []}', "not a baseline"),
    "a list": (lambda text: "[]", "not a baseline"),
    "from the future": (lambda text: text.replace('"format": 3', '"format": 99'), "Upgrade"),
}


@pytest.mark.parametrize(("damage", "words"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_baseline_file_is_refused_and_not_overwritten(lab, damage, words):
    run, file = lab.run(**PERFECT), lab.path / "rageval-baseline.json"
    folder = lab.save(run)
    lab.cli("baseline", folder)
    file.write_text(damaged := damage(file.read_text()))
    with pytest.raises(RagevalError, match=words):
        lab.prepare(run, file)
    assert (lab.cli("baseline", folder)[0], file.read_text()) == (2, damaged)
    if words == "not a baseline":  # It may be someone's data.
        assert (lab.cli("baseline", folder, "--replace")[0], file.read_text()) == (2, damaged)
        file.unlink()
    assert lab.cli("baseline", folder, "--replace")[0] == 0
    assert lab.verdicts(run, file) == ["pass"] * 2


@pytest.mark.parametrize("name", ["manifest.json", "records.jsonl"])
@pytest.mark.parametrize("kept", [None, 0, 0.5, 0.99])
def test_a_damaged_baseline_folder_is_refused(lab, name, kept):
    run = lab.run(**PERFECT)
    path = lab.save(run) / name
    content = path.read_bytes()
    path.unlink()
    if kept is not None:
        path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(RagevalError):
        lab.prepare(run, path.parent)


def test_a_baseline_with_another_runs_records_is_refused(lab):
    run = lab.run(**PERFECT)
    mixed = Run(run.manifest, [replace(run.records[0], content="other"), *run.records[1:]])
    with pytest.raises(RagevalError, match="from another run"):
        lab.prepare(run, mixed)


def test_a_baseline_that_is_not_there_says_how_to_make_one(lab):
    with pytest.raises(RagevalError, match="rageval baseline"):
        lab.prepare(lab.run(**PERFECT), lab.path / "nowhere.json")
