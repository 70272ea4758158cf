import json
import sys

import pytest

KIND = "--rageval-judge=python:scripted:kind"


def only_gate(result):
    [gate] = result.summary["gates"]
    return gate


def with_rules(monkeypatch, version):
    monkeypatch.setenv("RULES", str(version))
    sys.modules.pop("doubles", None)


def test_new_rules_score_a_stored_run_without_its_model(doubles, monkeypatch):
    run = doubles.run().folder
    doubles.calls()
    with_rules(monkeypatch, 2)
    status, summary = doubles.cli("score", run, "--out=again", "--suite=doubles:Doubles")
    assert (status, summary["metrics"][0]["value"], doubles.calls()) == (0, 1, [])
    manifest = json.loads((run.parent / "again/manifest.json").read_text())
    assert manifest["suites"][0]["scoring_version"] == 2
    assert doubles.cli("report", run)[1]["metrics"][0]["value"] == 0.5


def test_a_stored_run_imports_no_code_by_itself(doubles):
    _, summary = doubles.cli("score", doubles.run().folder)
    assert summary["metrics"][0]["value"] == 0.5
    assert "--suite" in summary["notes"][0]


def test_a_run_is_not_scored_over_itself(doubles):
    run = doubles.run().folder
    status, message = doubles.cli("score", run, "--out", run)
    assert status == 2 and "--out" in message


def test_a_folder_is_scored_again_and_a_file_cannot_pass(doubles, monkeypatch):
    before = doubles.run().folder
    doubles.cli("baseline", before, "--out=baseline.json")
    with_rules(monkeypatch, 2)
    gate = only_gate(doubles.run(f"--rageval-baseline={before}"))
    assert (gate["verdict"], gate["change"]["before"]) == ("pass", 1)

    result = doubles.run("--rageval-baseline=baseline.json")
    assert result.ret == 1 and "cannot be compared" in only_gate(result)["reason"]
    assert "`rageval baseline`" in result.flat
    monkeypatch.setenv("BROKEN", "1")
    assert only_gate(doubles.run("--rageval-baseline=baseline.json"))["verdict"] == "fail"


def test_a_baseline_judged_otherwise_is_scored_again_or_refused(doubles):
    before = doubles.run("--rageval-judge=python:scripted:harsh").folder
    doubles.cli("baseline", before, "--out=baseline.json")
    assert only_gate(doubles.run(KIND, f"--rageval-baseline={before}"))["change"]["before"] == 1
    for judge in ([KIND], []):
        result = doubles.run(*judge, "--rageval-baseline=baseline.json")
        assert result.ret == 4
        assert "python:scripted:harsh" in result.flat and "rageval baseline" in result.flat


def test_a_stored_run_names_no_judge_to_open(doubles, project):
    rows = [{"question": f"Where {n}?", "response": "Here", "reference": "There"} for n in range(9)]
    project.write("log.json", json.dumps(rows))
    project.write("grader.py", "def reply(messages):\n    open('asked', 'w')\n    return 'Yes'")
    judge, data = "python:grader:reply", "--rageval-data=logs=log.json"
    before = project.run(data, suite="logs").folder
    after = project.run(data, f"--rageval-judge={judge}").folder
    (project.path / "asked").unlink()
    status, message = doubles.cli("compare", before, after)
    assert (status, (project.path / "asked").exists()) == (2, False)
    assert "--set judge=" in message
    assert doubles.cli("compare", before, after, f"--set=judge={judge}")[0] == 0


@pytest.mark.parametrize("key", ["None", "int", "Case | Unit"])
def test_a_baseline_outlives_its_suites_options_and_keys(doubles, project, key):
    source = (project.path / "doubles.py").read_text()
    options = "__import__('dataclasses').make_dataclass('O', [('old', int, 1)])"
    project.write("doubles.py", source.replace("AnswerKey", f"Options = {options}\n    AnswerKey"))
    before = doubles.run().folder
    project.write("doubles.py", source.replace("AnswerKey = int", f"AnswerKey = {key}"))
    sys.modules.pop("doubles", None)
    assert only_gate(doubles.run(f"--rageval-baseline={before}"))["verdict"] == "pass"


def test_a_run_scored_again_names_its_new_judge_without_the_login(doubles):
    run = doubles.run().folder
    assert doubles.cli("score", run, "--out=again", "--judge=http://me:Zq81@a.invalid/v1")[0] == 0
    assert "Zq81" not in (run.parent / "again/manifest.json").read_text()
    shown = doubles.cli("show", "again", "doubles/3/twice")[1]
    assert "judge=http://***@a.invalid/v1" in shown["command"]
