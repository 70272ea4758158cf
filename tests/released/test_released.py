import json
import re

import pytest

from pytest_rageval.cli import main


def figures(summary):
    return {m["name"]: (m["value"], m["low"], m["high"], m["n"]) for m in summary["metrics"]}


def stored_figures(project):
    return figures(json.loads((project.path / "run/summary.json").read_text()))


def assert_kept(old, new):
    """Later releases may add metrics, and may make intervals better."""
    for name, (value, _, _, n) in old.items():
        assert (new[name][0], new[name][3]) == (pytest.approx(value), n), name


def printed(capsys, *words, status=0):
    capsys.readouterr()
    assert main([*words, "--json"]) == status
    return json.loads(capsys.readouterr().out)


def test_the_examples_pass_and_every_metric_keeps_its_name_and_value(released):
    result = released.run()
    assert result.ret == 0, result
    old, new = stored_figures(released), figures(result.summary)
    # The starter set of that release is gone, so grounding keeps only its metrics' names.
    assert old.keys() <= new.keys()
    assert_kept({name: old[name] for name in old if not name.startswith("grounding.")}, new)
    assert {r["outcome"] for r in result.records if r["suite"] == "properties"} == {
        "counterexample"
    }


def test_a_stored_run_opens_whole(released, capsys):
    old = stored_figures(released)
    summary = printed(capsys, "report", "run")
    assert_kept(old, figures(summary))
    assert [gate["verdict"] for gate in summary["gates"]] == ["pass"]
    assert not summary["problems"]


def test_stored_shards_merge(released, capsys):
    merged = figures(printed(capsys, "merge", "shard1", "shard2", "--out", "whole"))
    old = stored_figures(released)
    assert {name.partition(".")[0] for name in merged} == {"grounding", "faq", "prices"}
    assert_kept({name: old[name] for name in merged if name in old}, merged)


@pytest.mark.parametrize("baseline", ["baseline.json", "run"])
def test_a_stored_baseline_pairs_with_a_new_run(released, baseline):
    result = released.run(f"--rageval-baseline={baseline}", "--ignore=evals/test_grounding.py")
    # With four units, that baseline is too small for any gate to fail.
    assert (result.ret, "No gate can fail" in result.flat) == (1, True), result
    changes = {g["metric"]: g["change"] for g in result.summary["gates"] if g["change"]}
    assert len(changes) >= 8
    assert "from none to" not in result.flat and "the prompts of" not in result.flat
    assert {name: change["value"] for name, change in changes.items()} == dict.fromkeys(changes, 0)


def records(folder):
    return [json.loads(line) for line in (folder / "records.jsonl").read_text().splitlines()]


def test_every_built_in_suite_scores_the_same_again_from_its_records_alone(released, capsys):
    result = released.run()
    spoiled = [
        {**record, "score": 0.123, "values": {}} if record["answer_key"] else record
        for record in result.records
    ]
    (result.folder / "records.jsonl").write_text("".join(json.dumps(r) + "\n" for r in spoiled))
    for needless in ("questions.csv", "scripted.py"):
        (released.path / needless).unlink()
    summary = printed(capsys, "score", str(result.folder), "--out", "again")
    assert records(released.path / "again") == result.records
    assert summary["metrics"] == result.summary["metrics"]
    assert {record["suite"] for record in spoiled if record["answer_key"]} == {
        *("grounding", "conflict", "pipeline", "latent_list", "mrcr", "idk", "coverage")
    }


def test_a_format_1_run_is_scored_again_as_far_as_its_data_is_at_hand(released, capsys):
    (released.path / "questions.csv").unlink()
    summary = printed(capsys, "score", "run", "--out", "again")
    assert_kept(stored_figures(released), figures(summary))
    stand = {note.split()[4] for note in summary["notes"] if note.startswith("The stored scores")}
    assert stand == {"grounding", "pipeline", "prices", "faq"}


def test_two_stored_runs_are_compared_by_the_rules_that_scored_both(released, capsys):
    summary = printed(capsys, "compare", "run", "run", status=1)
    assert not [gate for gate in summary["gates"] if "rules" in gate["reason"]]
    assert {gate["change"]["value"] for gate in summary["gates"] if gate["change"]} == {0}


def test_a_stored_group_of_metrics_may_have_the_name_of_a_later_suite(released, capsys):
    for name in ("manifest.json", "records.jsonl"):
        path = released.path / "run" / name
        text = path.read_text().replace('"outcome":null', '"outcome":"right"')
        path.write_text(re.sub(r'"faq(?=["./])', '"logs', text))
    assert any(name.startswith("logs.") for name in figures(printed(capsys, "report", "run")))


def test_a_row_that_the_user_edits_is_still_refused_by_a_released_baseline(released):
    questions = released.path / "questions.csv"
    questions.write_text(questions.read_text().replace("Wednesdays", "Fridays"))
    result = released.run("-k", "pipeline", "--rageval-baseline=baseline.json")
    assert result.ret == 4 and "changed_data" in result.flat
