"""What release 0.2.0 wrote opens whole, and its project still gives the same figures."""

import csv
import json
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from pytest_rageval.cli import main

# (runs, metrics, why): what a fresh run no longer gives as 0.2.0 did. Both are patterns, such as
# ("own", "logs.all.*", "..."). CHANGELOG.md must give the reason too.
CHANGED = [
    ("own", "pipeline.*.accuracy", "accuracy counts references of any length"),
    ("own", "grounding.gold.accuracy", "the same"),
    ("graded", "grounding.*gold.accuracy", "the entailment model reads the answers to questions"),
    ("judged", "*.accuracy", "the judge also reads an answer that has the reference's words"),
    ("judged", "*.correct", "the same"),
    ("*", "logs.*.*", "a repeated question is one unit; a row that lost its contexts counts"),
]

BOT, JUDGE = "--rageval-model=python:bot:model", "python:bot:judge"
OWN = [f"evals/test_{name}.py" for name in ("app", "grounding", "logs")]
OWN += [BOT, "--rageval-data=grounding=help.jsonl"]
# Stored runs, and the flags that made them. Each has a NAME-baseline.json, and `own` has shards.
RUNS = {
    "own": OWN,
    "judged": [*OWN, f"--rageval-judge={JUDGE}"],
    "graded": ["evals/test_grounding.py", BOT, "--rageval-limit=18"],
    "generated": ["-k", "not (logs or pipeline or grounding)", "--rageval-limit=3"],
}
TOO_SMALL = "generated"
"""No gate can fail on its three units, so a run against it is red."""
EACH_RUN = pytest.mark.parametrize("run", RUNS)

pytestmark = pytest.mark.usefixtures("released2")


def stored(run):
    return json.loads(Path(run, "summary.json").read_text())


def figures(summary):
    """Without the intervals, which later releases may make better."""
    return {metric["name"]: (metric["value"], metric["n"]) for metric in summary["metrics"]}


def is_changed(run, metric):
    return any(fnmatchcase(run, runs) and fnmatchcase(metric, names) for runs, names, _ in CHANGED)


def moved(run, summary):
    """The run's stored figures that the summary lacks, or gives otherwise."""
    new = figures(summary)
    return {
        name: {"stored": old, "now": new.get(name)}
        for name, old in figures(stored(run)).items()
        if new.get(name) != pytest.approx(old)
    }


def unexplained(run, summary):
    return {name: both for name, both in moved(run, summary).items() if not is_changed(run, name)}


def assert_paired_without_change(run, summary):
    manifest = json.loads(Path(run, "manifest.json").read_text())
    headlines = {
        metric["name"]
        for suite in manifest["suites"]
        for metric in suite["metrics"]
        if metric.get("headline") and metric["name"] in figures(stored(run))
    }
    changes = {gate["metric"]: gate["change"] for gate in summary["gates"]}
    gated = {name for name in headlines if not name.endswith(".token_f1")}  # It is no longer.
    kept = {name for name in gated if not is_changed(run, name)}
    assert headlines
    assert {name: changes[name] and changes[name]["value"] for name in kept} == dict.fromkeys(
        kept, 0
    )


@pytest.fixture
def rageval(capsys):
    def printed(*words, expected=0):
        capsys.readouterr()
        status = main([*words, "--json"])
        output = capsys.readouterr()
        assert status == expected, output
        return json.loads(output.out)

    return printed


def label_from_store(folder, new=0):
    """Labels correct only a run whose sample was drawn, and the stored ones must fill it."""
    assert main(["label", str(folder), "--export=unlabelled.csv"]) == 0
    with open("unlabelled.csv", encoding="utf-8-sig") as file:
        keys = [row["key"] for row in csv.DictReader(file)]
    assert len(keys) == new
    Path("unlabelled.csv").write_text("key,label\n" + "".join(f"{key},no\n" for key in keys))
    assert main(["label", str(folder), *(["--from=unlabelled.csv"] if new else [])]) == 0


def judge_of(run):
    return ["--set", f"judge={JUDGE}"] if run == "judged" else []


@EACH_RUN
def test_a_stored_run_opens_whole(rageval, run):
    summary = rageval("report", run)
    assert moved(run, summary) == {}
    assert summary["statuses"] == stored(run)["statuses"]
    assert [g["verdict"] for g in summary["gates"]] == [g["verdict"] for g in stored(run)["gates"]]
    assert not summary["problems"]
    assert Path(run, "report.html").exists()


def test_stored_shards_merge(rageval):
    assert unexplained("own", rageval("merge", "shard1", "shard2", "--out", "whole")) == {}


@EACH_RUN
def test_a_stored_run_is_scored_again_from_its_records(rageval, run):
    Path("log.jsonl").unlink()
    judge = ["--judge", JUDGE] if run == "judged" else []
    summary = rageval("score", run, "--out", "again", *judge)
    if run == "judged":
        label_from_store("again")
    assert unexplained(run, rageval("report", "again")) == {}
    stand = {note.split()[4] for note in summary["notes"] if note.startswith("The stored scores")}
    assert stand <= {"app", "faq", "prices", "properties"}


@EACH_RUN
@pytest.mark.parametrize("baseline", ["{}", "{}-baseline.json"])
def test_a_stored_run_is_compared_with_itself(rageval, run, baseline):
    words = "compare", baseline.format(run), run, *judge_of(run)
    assert_paired_without_change(run, rageval(*words, expected=run == TOO_SMALL))


def test_history_has_every_stored_run(rageval):
    history = rageval("history", *RUNS)
    assert (sorted(row["run"] for row in history["runs"]), history["left_out"]) == (
        sorted(RUNS),
        [],
    )
    for row in history["runs"]:
        assert figures(row) and figures(row).items() <= figures(stored(row["run"])).items()


@EACH_RUN
def test_a_fresh_run_keeps_each_metrics_name_and_value(released2, run):
    result = released2.run(*RUNS[run])
    assert result.ret == 0, result
    if run == "judged":
        # The log's rows without contexts are new to faithfulness, and have no label yet.
        label_from_store(result.folder, new=4)
    assert unexplained(run, result.summary) == {}
    assert figures(stored(run)).keys() <= result.metrics.keys()


@EACH_RUN
@pytest.mark.parametrize("baseline", ["{}", "{}-baseline.json"])
def test_a_stored_baseline_pairs_with_a_fresh_run(released2, run, baseline):
    result = released2.run(*RUNS[run], f"--rageval-baseline={baseline.format(run)}")
    assert_paired_without_change(run, result.summary)
    assert result.ret == (run == TOO_SMALL), result


@pytest.mark.parametrize("lost", ["rageval-labels.json", "judged/labels.json"])
def test_either_file_of_labels_holds_the_whole_sample(rageval, lost):
    Path(lost).unlink()
    label_from_store("judged")
    summary = rageval("report", "judged")
    assert moved("judged", summary) == {}
    assert 0 < figures(summary)["logs.agreement.correct"][0] < 1
