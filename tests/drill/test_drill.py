"""`rageval drill` on scripted runs. The texts are model-written."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_rageval.cli import main
from pytest_rageval.drill.faults import FAULTS, HARMLESS
from pytest_rageval.runs.folder import locked

CHECKOUT = Path(__file__).parents[2]
READER = """
    import csv

    def reply(messages):
        rows = csv.DictReader(open("evals/questions.csv").read().splitlines())
        [row] = [r for r in rows if messages[0]["content"].endswith(r["question"])]
        return f"It is {row['answer']}."
"""


@pytest.fixture
def drill(capsys):
    def findings(folder, *flags):
        capsys.readouterr()
        status = main(["drill", str(folder), "--json", *flags])
        output = capsys.readouterr()
        if status == 2:
            return status, output.err
        return status, {each["change"]: each for each in json.loads(output.out)["findings"]}

    return findings


@pytest.fixture
def app(project):
    shutil.copytree(CHECKOUT / "examples" / "rag_app", project.path, dirs_exist_ok=True)
    return lambda *flags: project.run(
        "-k", "test_pipeline", "-o", "pythonpath=.", *flags, model=READER
    )


def logged(project, size=30, *flags, contexts=True):
    rows = [
        {
            "question": f"What opens locker {n}?",
            "response": f"Locker {n} opens with the word key{n}x.",
            "reference": f"key{n}x",
        }
        for n in range(size)
    ]
    if contexts:
        rows = [row | {"contexts": [row["response"]]} for row in rows]
    project.write("log.json", json.dumps(rows))
    return project.run("--rageval-data=logs=log.json", *flags, suite="logs")


def test_the_example_apps_gates_catch_every_fault_and_no_harmless_change(app, project, drill):
    folder = app().folder
    stored = {name: (folder / name).read_bytes() for name in ("manifest.json", "records.jsonl")}
    (project.path / "app.py").unlink()  # It needs no system.
    (project.path / "scripted.py").unlink()
    status, found = drill(folder)
    assert status == 0, found
    assert all(0 < found[fault.name]["share"] <= 0.5 for fault in FAULTS), found
    assert all(
        found[each.name]["applies_to"] and not found[each.name]["red_at"] for each in HARMLESS
    )
    assert found["an added invention"]["gate"] == "pipeline.all.faithfulness"
    assert stored == {name: (folder / name).read_bytes() for name in stored}


def test_a_run_without_the_entailment_model_is_drilled_without_it(project, drill):
    folder = logged(project, 12, "--rageval-set=entailment=none").folder
    status, found = drill(folder)
    assert status == 1 and not found["an added invention"]["red_at"]
    assert "entailment" in found["an added invention"]["remedy"]
    assert drill(folder, "--set=entailment=python:standin:read")[1]["an added invention"]["red_at"]


def test_a_run_without_a_judge_is_drilled_without_the_projects(project, drill):
    folder = logged(project, 12).folder
    project.write("pyproject.toml", '[tool.rageval]\njudge = "python:no_such_judge:reply"')
    assert drill(folder)[0] == 0
    assert drill(folder, "--judge=python:no_such_judge:reply")[0] == 2


def test_findings_are_reported_only_with_the_records_that_they_were_made_on(project, capsys):
    def is_reported():
        assert main(["report", str(folder), "--rewrite"]) == 0
        return "caught from" in (folder / "summary.md").read_text()

    folder = logged(project, 8).folder
    words = ["drill", str(folder), "--set=baseline_metrics=logs.all.accuracy"]
    with locked(folder):
        main(words)
    assert "not in the report" in capsys.readouterr().err and not is_reported()
    main(words)
    assert is_reported()
    findings = (folder / "drill.json").read_bytes()
    logged(project, 9, f"--rageval-out={folder}")
    assert not (folder / "drill.json").exists()
    (folder / "drill.json").write_bytes(findings)
    assert not is_reported()


def test_a_gate_on_retrieval_alone_never_sees_a_bad_answer(app, capsys):
    folder = app().folder
    capsys.readouterr()
    assert main(["drill", str(folder), "--set=baseline_metrics=pipeline.retrieval.hit_rate"]) == 1
    lines = {
        line.split("  ")[1]: line for line in capsys.readouterr().out.splitlines() if "  " in line
    }
    assert "never" in lines["a denial"] and "hit_rate" in lines["no passages"]


def test_the_share_that_it_names_is_the_least_that_the_real_gate_fails_on(project, drill):
    before = logged(project)
    size = drill(before.folder)[1]["a refusal"]["red_at"]
    rows = json.loads((project.path / "log.json").read_text())

    def status(damaged):
        refusing = [row | {"response": "I don't know."} for row in rows[:damaged]]
        project.write("log.json", json.dumps(refusing + rows[damaged:]))
        return project.run(
            "--rageval-data=logs=log.json", f"--rageval-baseline={before.folder}"
        ).ret

    assert (status(size - 1), status(size)) == (0, 1)


def test_a_fault_that_the_data_cannot_show_says_so(project, drill):
    status, found = drill(logged(project, contexts=False).folder)
    assert found["pasted passages"]["applies_to"] == found["wrong passages"]["applies_to"] == 0
    assert not found["pasted passages"]["failed"]
    assert status == 1 and "contexts" in found["an added invention"]["remedy"]


def test_refusals_are_caught_where_only_faithfulness_is_named(project, drill):
    found = drill(logged(project).folder, "--set=baseline_metrics=logs.all.faithfulness")[1]
    assert found["a refusal"]["gate"] == found["a bare greeting"]["gate"] == "logs.all.abstention"


def test_a_threshold_on_faithfulness_brings_one_on_abstention(project):
    rows = [
        {"question": f"Q{n}?", "response": "I don't know.", "contexts": ["A."]} for n in range(9)
    ]
    project.write("log.json", json.dumps(rows))
    flags = "--rageval-data=logs=log.json", "--rageval-gate=logs.all.faithfulness>=0.5"
    gates = project.run(*flags, suite="logs").summary["gates"]
    assert [g["metric"] for g in gates if g["verdict"] == "fail"] == ["logs.all.abstention"]
    assert project.run(*flags, "--rageval-gate=logs.all.abstention<=1").ret == 0


def test_runs_that_cannot_be_drilled(project, drill):
    status, message = drill(logged(project, 30, "--rageval-gate=logs.all.abstention>=0.5").folder)
    assert status == 2 and "red before any damage" in message
    claims = project.run("evals/test_idk.py", "--rageval-limit=9", suite="idk", model="reply = str")
    status, message = drill(claims.folder)
    assert status == 2 and "pipeline" in message
