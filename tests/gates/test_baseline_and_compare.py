import json
import os
from dataclasses import replace

import pytest

from pytest_rageval.runs.folder import Run


@pytest.fixture
def file(lab):
    return lab.path / "rageval-baseline.json"


def test_a_file_judges_as_its_folder_does_and_holds_no_text(lab, file):
    before = lab.run(clean=[1, 1 / 3, 0.25, "unparsed"] * 5, misled=[None, 0, 1, 0] * 5)
    after = lab.run(clean=[0, 1 / 3, 0.1, 1] * 5, misled=[0, None, 1, 1] * 5)
    folder = lab.save(before)
    assert lab.cli("baseline", folder)[0] == 0
    assert lab.report(after, file) == replace(lab.report(after, folder), baseline=file.name)
    assert not any(word in file.read_text() for word in ("PROMPT", "REPLY", "unused"))


def test_one_changed_case_is_one_changed_line_and_the_checksum(lab, file):
    run = lab.run(clean=[1] * 9)
    lab.cli("baseline", lab.save(run))
    first = file.read_text().splitlines()
    again = Run(replace(run.manifest, started="later"), run.records[::-1])
    assert "No change" in lab.cli("baseline", lab.save(again))[1]
    lab.cli("baseline", lab.save(lab.run(clean=[1] * 8 + [0])))
    changed = [b for a, b in zip(first, file.read_text().splitlines(), strict=True) if a != b]
    assert [line.split('"')[1] for line in changed] == ["checksum", "s/u8/clean"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), indent=4, sort_keys=True).encode(),
        lambda text: text.replace('"x": 1}', '"x": 1.0}').encode(),
    ],
)
def test_an_editor_or_a_formatter_does_no_damage(lab, file, saved):
    run = lab.run(clean=[1, 0.5] * 5)
    lab.cli("baseline", lab.save(run))
    file.write_bytes(saved(file.read_text()))
    assert lab.verdicts(run, file) == ["pass"]


def test_an_update_keeps_the_other_suites_with_their_own_model(lab, file):
    one, two = (
        lab.run("one", clean=[1] * 5),
        lab.run("two", clean=[1] * 6, manifest={"model": {"name": "m"}}),
    )
    lab.cli("baseline", lab.save(one))
    assert "Kept as they were: one" in lab.cli("baseline", lab.save(two))[1]
    report = lab.report(one, file)
    assert [result.verdict for result in report.results] == ["pass", "not_run"]
    assert "are the same" in report.notes[0]
    lab.cli("baseline", lab.save(two), "--replace")
    assert list(json.loads(file.read_text())["suites"]) == ["two"]


def test_a_narrower_run_does_not_silently_shrink_the_baseline(lab, file):
    lab.cli("baseline", lab.save(lab.run(clean=[1] * 6, other=[1])))
    whole = file.read_text()
    part = lab.save(lab.run(clean=[1] * 6, other=[], deselected={"other": 1}))
    status, text = lab.cli("baseline", part)
    assert (status, file.read_text()) == (2, whole)
    assert "left out 1 case" in text
    assert "s.other.rate cannot pass" in lab.cli("baseline", part, "--replace")[1]


def test_fewer_cases_in_each_unit_do_not_silently_shrink_the_baseline(lab):
    lab.cli("baseline", lab.save(lab.run(clean=[1] * 6, other=[1] * 6)))
    status, text = lab.cli("baseline", lab.save(lab.run(clean=[1] * 7)))
    assert (status, "6 cases" in text, "--replace" in text) == (2, True, True)


@pytest.mark.parametrize(("units", "detectable", "warned"), [(30, 0.22, True), (70, 0.1, False)])
def test_saving_warns_when_the_gate_would_be_blind(lab, units, detectable, warned):
    _, saved = lab.cli("baseline", lab.save(lab.run(clean=[1] * units)), "--json")
    assert saved["metrics"][0]["detectable"] == detectable
    assert ["It takes 66 units" in text for text in saved["warnings"]] == [True] * warned


def test_the_defaults_are_the_latest_run_and_the_projects_baseline(lab):
    assert lab.cli("baseline")[0] == 2
    (lab.path / "pyproject.toml").write_text('[tool.rageval]\nbaseline = "evals/base.json"')
    (runs := lab.path / ".rageval/runs").mkdir(parents=True)
    for name, time in (("a", 2), ("b", 1)):
        folder = lab.save(lab.run(name, clean=[1] * 5)).rename(runs / name)
        os.utime(folder / "manifest.json", (time, time))
    assert lab.cli("baseline")[0] == 0
    assert list(json.loads((lab.path / "evals/base.json").read_text())["suites"]) == ["a"]


@pytest.fixture
def stored(lab):
    return [
        lab.save(
            lab.run(clean=[1] * right + [0] * (20 - right), manifest={"model": {"name": name}})
        )
        for name, right in (("big", 20), ("medium", 19), ("small", 10))
    ]


def test_compare_exits_like_the_gate(lab, stored):
    big, medium, small = stored
    assert lab.cli("compare", big, big)[0] == 0
    assert lab.cli("compare", big, medium)[0] == 0
    assert lab.cli("compare", big, medium, "--set", "fail_inconclusive=true")[0] == 1
    assert lab.cli("compare", big, big, "--set", "gate=s.clean.rate<=0.5")[0] == 1
    assert lab.cli("compare", big, small, "--set", "tolerance=0.9")[0] == 0
    status, text = lab.cli("compare", big, small)
    assert status == 1
    assert "gate FAILED: 1 of 1. 10 cases got worse." in text


def test_compare_gives_json_and_a_report(lab, stored):
    status, found = lab.cli("compare", stored[0], stored[2], "--json", "--html", "page.html")
    assert (status, found["failed"], len(found["worse"])) == (1, True, 10)
    assert found["gates"][0]["change"]["value"] == -0.5
    assert "10 cases got worse" in (lab.path / "page.html").read_text(encoding="utf-8")


def test_more_runs_stand_side_by_side(lab, stored, file):
    lab.cli("baseline", stored[0])
    status, text = lab.cli("compare", file, *stored[1:])
    assert status == 1
    assert "(baseline)" in text and "model big medium small" in text
    assert "s.clean.rate 1.00 [0.83, 1.00] n=20 0.95 " in text
    _, found = lab.cli("compare", *stored, "--json")
    assert [run["gates"][0]["verdict"] for run in found["runs"]] == ["inconclusive", "fail"]
    assert "baseline first" in lab.cli("compare", stored[0], file)[1]
