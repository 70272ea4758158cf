import json
from dataclasses import replace

import pytest

from pytest_rageval.runs.folder import Run, open_run, read_records


def shard(lab, number, total=2, values=(1, 1), info=None, **manifest):
    """A shard with units of its own."""
    manifest = {"selection": {"shard": [number, total]}, **manifest}
    run = lab.run(clean=list(values) * total, info=info, manifest=manifest)
    records, (whole,) = run.records[number - 1 :: total], run.manifest.suites
    part = replace(
        whole,
        cells=[replace(whole.cells[0], cases=[record.case for record in records])],
        units={record.unit: record.content for record in records},
    )
    return Run(replace(run.manifest, suites=[part]), records)


def merge(lab, *shards, flags=()):
    return lab.cli("merge", *map(lab.save, shards), "--out", "joined", *flags)


def test_shards_in_any_order_join_into_the_serial_plan(lab):
    assert merge(lab, *(shard(lab, number, 3) for number in (3, 1, 2)))[0] == 0
    serial, joined = open_run(lab.save(lab.run(clean=[1] * 6))), open_run(lab.path / "joined")
    assert joined.manifest.suites == serial.manifest.suites
    assert list(joined.manifest.suites[0].units) == [f"u{unit}" for unit in range(6)]
    assert all(record.exchanges for record in read_records(joined.folder))
    assert lab.cli("baseline", "joined")[0] == 0


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"number": 1}, "both shard 1/2"),
        ({"total": 3}, "different numbers of shards"),
        ({"selection": {}}, "not a shard"),
        ({"state": "running"}, "did not finish"),
        ({"seed": 1}, "seed from 0 to 1"),
        ({"model": {"name": "big", "hash": "bb"}}, "the model"),
        ({"settings": {"temperature": 0.5}}, "temperature"),
        ({"settings": {"gate": ["s.clean.rate>=1"]}}, "gate"),
        ({"selection": {"shard": [2, 2], "keyword": "gold"}}, "keyword"),
        ({"info": {"data_hash": "other"}}, "the data of s"),
        ({"info": {"prompt_hash": "other"}}, "the prompts of s"),
        ({"info": {"options": {"passages": 5}}}, "the options of s"),
        ({"revision": {"commit": "c0ffee"}}, "c0ffee"),
        ({"version": "2"}, "pytest-rageval"),
    ],
)
def test_mismatched_shards_are_refused(lab, second, words):
    status, text = merge(lab, shard(lab, 1), shard(lab, **{"number": 2, **second}))
    assert status == 2
    assert words in text
    assert not (lab.path / "joined").exists()


def test_missing_shards_and_records_are_named(lab):
    assert "Missing shards: 1/4, 3/4." in merge(lab, shard(lab, 2, 4), shard(lab, 4, 4))[1]
    second = shard(lab, 2)
    status, text = merge(lab, shard(lab, 1), Run(second.manifest, second.records[:1]))
    assert status == 2
    assert "no record of s/u3/clean" in text


def test_a_copy_that_claims_to_be_another_shard_is_refused(lab):
    copy = shard(lab, 1, selection={"shard": [2, 2]})
    assert "More than one shard ran" in merge(lab, shard(lab, 1), copy)[1]


def test_the_result_never_replaces_a_shard(lab):
    folders = [lab.save(shard(lab, number)) for number in (1, 2)]
    assert lab.cli("merge", *folders, "--out", folders[0].name)[0] == 2
    assert len(open_run(folders[0]).records) == 2


def test_an_error_in_a_shard_fails_the_merge(lab):
    assert merge(lab, shard(lab, 1), shard(lab, 2, values=(1, "error")))[0] == 1


def test_shards_on_different_devices_join_with_a_warning(lab):
    model = {"name": "big", "kind": "gguf", "hash": "aa", "engine": {"slots": 4, "device": "gpu"}}
    status, text = merge(lab, shard(lab, 1), shard(lab, 2, model=model))
    assert status == 0
    assert "device from cpu to gpu" in text


def test_gates_given_to_the_shards_apply_unless_the_merge_overrides_them(lab):
    settings = {"baseline": str(lab.save(lab.run(clean=[1] * 20))), "tolerance": 0.9}
    shards = [shard(lab, number, values=[0, 1] * 5, settings=settings) for number in (1, 2)]
    _, found = merge(lab, *shards, flags=["--json"])
    assert [gate["verdict"] for gate in found["gates"]] == ["pass"]
    assert merge(lab, *shards, flags=["--set", "tolerance=0.02"])[0] == 1


SCRIPTED = """
import zlib

def reply(messages):
    lot = zlib.crc32(messages[-1]["content"].encode()) % 4
    return ["SUPPORTED [1]", "REFUTED [2]", "NOT_ENOUGH", "(D) 3"][lot]
"""


@pytest.mark.parametrize(
    ("limit", "selection", "suites"),
    [(7, [], ["grounding", "conflict"]), (2, ["-k", "gold"], ["grounding"])],
    ids=["whole", "a shard with no unit"],
)
def test_real_shards_give_the_serial_summary(project, lab, limit, selection, suites):
    flags = [
        f"--rageval-limit={limit}",
        "--rageval-gate=grounding.gold.verdict_rate<=0",
        *selection,
    ]
    serial = project.run(*flags, project.path, suite=suites, model=SCRIPTED)
    shards = [
        project.run(*flags, project.path, f"--rageval-shard={number}/3", model=SCRIPTED)
        for number in (1, 2, 3)
    ]
    assert [part.ret for part in shards] == [0, 0, 0], shards
    status, _ = lab.cli("merge", *(part.folder for part in shards), "--out", lab.path / "joined")
    assert (status, serial.ret) == (1, 1)
    assert json.loads((lab.path / "joined/summary.json").read_text()) == serial.summary
