"""What the terminal and summary.md say of scripted runs."""

import json
import shutil
from pathlib import Path

from pytest_rageval.cli import main

CAUSES = {
    "a sentence is unsupported": 9,
    "the evidence was not retrieved": 8,
    "the evidence was retrieved, and the answer is wrong": 4,
    "the system declined to answer": 2,
}


def from_the_banner(result):
    lines = result.text.splitlines()
    return lines[next(at for at, line in enumerate(lines) if "= rageval" in line) :]


def test_the_readmes_first_command_fits_a_screen(project):
    shutil.copytree(Path(__file__).parents[2] / "evals", project.path / "evals")
    model = "reply = lambda messages: 'SUPPORTED [1]'"
    result = project.run("evals/test_grounding.py", "-k", "gold or distractor", model=model)
    assert len(from_the_banner(result)) <= 25, result
    assert "gold accuracy" in result.text and "rageval baseline" in result.text
    assert "bootstrap" not in result.text and "by condition" not in result.text


def test_a_red_run_says_what_fell_why_and_what_to_do(doors, capsys):
    result = doors.red()
    ours = from_the_banner(result)
    assert len(ours) <= 25, result
    failed = [gate["metric"] for gate in result.summary["gates"] if gate["verdict"] == "fail"]
    assert len(failed) == 4
    for metric in failed:
        # Its row, and pytest's own list of failures.
        assert result.text.count(metric.rpartition(".")[2]) == 2, metric
    assert "22 questions got worse" in result.text and "paired test" not in result.text
    markdown = (result.folder / "summary.md").read_text()
    first = markdown.partition("###")[0]
    for cause, count in CAUSES.items():
        assert f"{cause}: {count}" in result.text and f"{cause}: {count}" in first
    assert "paired test" in markdown.rpartition("<details>")[2]

    capsys.readouterr()
    assert main(next(x for x in ours if "rageval show" in x).partition("rageval ")[2].split()) == 0
    shown = capsys.readouterr().out
    assert "evidence retrieved: yes" in shown and "Its passages do not support it" in shown
    assert "with_evidence" not in shown
    main(["report", str(result.folder), "-v"])
    more = " ".join(capsys.readouterr().out.split())
    assert all(text in more for text in ("retrieval mrr", "paired test", "detectable", "bootstrap"))


def test_failed_checks_are_counted_once_and_the_run_still_fits_a_screen(doors):
    baseline = doors.run("good", checked=2).folder
    gated = "pipeline.all.accuracy,pipeline.checks.code,pipeline.checks.no_cheese"
    flags = f"--rageval-baseline={baseline}", f"--rageval-set=baseline_metrics={gated}"
    result = doors.run("red", *flags, checked=2)
    assert "gate FAILED: 3 of 3" in result.text and len(from_the_banner(result)) <= 25, result
    assert result.flat.count("check code failed") == result.flat.count("no_cheese failed") == 1
    assert all(f"{cause}: {count}" in result.flat for cause, count in CAUSES.items())


def test_a_failed_threshold_has_causes_without_a_baseline_and_a_warning_names_its_rows(doors):
    result = doors.run("guesses", "--rageval-gate=pipeline.all.accuracy>=0.9")
    assert "10 questions missed" in result.flat and "was not retrieved: 2" in result.flat
    [warning] = result.summary["warnings"]
    assert "door 18?" in warning and "door 19?" in warning


def test_a_gate_that_its_row_does_not_explain_gives_its_reason_once(doors):
    gates = [f"--rageval-gate=pipeline.all.{name}>=0.1" for name in ("accuracy", "faithfulness")]
    ours = " ".join(from_the_banner(doors.run("raises", *gates))).partition("short test summary")[0]
    assert ours.count("broken run cannot pass") == ours.count("12 questions had an error") == 1
    assert "What opens door" in ours


def test_candidates_have_their_verdicts_and_one_with_errors_is_never_chosen(doors):
    result = doors.candidates()
    markdown = (result.folder / "summary.md").read_text()
    for text in (result.flat.partition("= rageval")[2], markdown):
        assert text.index("Cannot be told apart on these units: good, wordy.") < text.index("0.67")
        assert "good uses the least context" in text and "Not raises: its run had errors" in text
        assert "12 questions had an error" in text and "2 of 4 candidates failed" in text
        assert "red: 1 of 1 gate failed. Failed: pipeline.all.accuracy" in text
    assert "2 gates passed" in result.last_line
    row = next(line for line in markdown.splitlines() if line.startswith("| all accuracy"))
    assert row.split(" | ")[-1] == "n/a |"
    assert "raises" not in str(result.summary["worse_than"])
    costs = {name: each["context_tokens"] for name, each in result.summary["candidates"].items()}
    assert costs["raises"] == costs["good"] < costs["wordy"]


def test_a_gate_says_why_its_value_is_not_the_figures(project, capsys):
    def logged(said):
        rows = [{"question": f"Where is {n}?", "response": s} for n, s in enumerate(said)]
        project.write("log.json", json.dumps(rows))
        return "--rageval-data=logs=log.json"

    before = project.run(logged(["Here."] * 18 + [""] * 2), suite="logs").folder
    assert main(["baseline", str(before)]) == 0
    assert "count 2 unreadable answers as the worst" in capsys.readouterr().out
    after = project.run(logged(["Here."] * 10 + [""] * 10), f"--rageval-baseline={before}")
    assert after.metrics["logs.all.abstention"]["value"] == 0
    assert "+0.40 (0.10 to 0.50*) FAIL" in after.text and "* with unreadable" in after.text
