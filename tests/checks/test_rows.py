"""Slices and golden questions."""

import json

import pytest

SLICED = "--rageval-set=pipeline.slice_by=category"
ODD = "a >= 1.5] <b>x</b> | @all"


def category(door):
    return "billing" if door < 16 else ODD if door < 20 else ""


def test_slices_are_shown_and_gated_only_when_named(doors):
    doors.columns(category=category)
    doors.checks('{"short": lambda answer: len(answer.text) < 9}')
    first = doors.run(
        SLICED, f"--rageval-gate=pipeline.all.accuracy[category={ODD}]>=0.8", wrong=[16]
    )
    figures = {name: (each["value"], each["n"]) for name, each in first.metrics.items()}
    assert figures["pipeline.all.accuracy[category=billing]"] == (1, 6)
    assert figures[f"pipeline.all.accuracy[category={ODD}]"] == (0.75, 4)
    assert figures["pipeline.checks.short[category=(blank)]"] == (1, 2)
    assert figures["pipeline.latency.median[category=billing]"][1] == 6
    assert [gate["verdict"] for gate in first.summary["gates"]] == ["fail"]
    assert "By category" in first.flat and ODD in first.flat
    for name in ("summary.md", "report.html"):
        text = (first.folder / name).read_text(encoding="utf-8")
        assert "&lt;b&gt;x" in text and "<b>x" not in text

    assert doors.cli("baseline", first.folder)[0] == 0
    baseline = "--rageval-baseline=rageval-baseline.json"
    second = doors.run(SLICED, baseline, wrong=range(10, 17))
    assert not any("[" in gate["metric"] for gate in second.summary["gates"])
    named = "--set=baseline_metrics=pipeline.all.accuracy[category=billing]"
    status, text = doors.cli("compare", "rageval-baseline.json", second.folder, named, "-v")
    assert status == 1 and "Worse by 1.00" in text
    doors.cli("score", second.folder, "--out=again")
    again = json.loads((doors.project.path / "again/summary.json").read_text())
    assert again["metrics"] == second.summary["metrics"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--rageval-set=pipeline.slice_by=catgory"], "Did you mean 'category'?"),
        ([SLICED, "--rageval-gate=pipeline.all.accuracy[category=biling]>=1"], "=billing]'?"),
    ],
)
def test_a_mistyped_slice_stops_the_run(doors, flags, said):
    doors.columns(category=category)
    result = doors.run(*flags)
    assert result.ret == 4 and said in result.flat


@pytest.mark.parametrize("other", ["Billing", "billing."])
def test_a_row_cannot_leave_its_slice_by_another_spelling(doors, other):
    doors.columns(category=lambda door: other if door == 10 else "billing")
    result = doors.run(SLICED)
    assert result.ret == 4 and f"'{other}'" in result.flat and "Spell them alike" in result.flat


def test_a_log_is_sliced_by_a_nested_value(project):
    rows = [
        {"question": f"Q{n}?", "response": "I don't know." if n % 2 else "Red.", "tags": ["a"]}
        | {"metadata": {"plan": n % 2}}
        for n in range(6)
    ]
    project.write("log.jsonl", "\n".join(map(json.dumps, rows)))
    flags = ["--rageval-data=logs=log.jsonl", "--rageval-set=logs.slice_by=metadata.plan"]
    metrics = project.run(*flags, suite="logs").metrics
    assert [metrics[f"logs.all.abstention[metadata.plan={n}]"]["value"] for n in (0, 1)] == [0, 1]
    refused = project.run(flags[0], "--rageval-set=logs.slice_by=tags")
    assert refused.ret == 4 and "'tags' holds a list" in refused.flat


def golden(door):
    return {12: "yes", 13: "TRUE", 14: "x", 15: "no", 16: "0"}.get(door, "")


def test_golden_questions_are_never_sampled_out(doors):
    doors.columns(must_pass=golden)
    result = doors.run("--rageval-limit=1", wrong=[15, 16, 17])
    asked = {record["question"][-3:-1] for record in result.records}
    assert result.ret == 0 and {"12", "13", "14"} <= asked and len(asked) <= 4
    assert "must_pass questions beyond the limit" in result.flat


@pytest.mark.parametrize("workers", [[], ["-n2"]])
def test_a_golden_miss_is_a_failed_test_and_a_red_run(doors, workers):
    doors.columns(must_pass=golden)
    result = doors.run("--rageval-gate=pipeline.all.accuracy>=0.5", *workers, wrong=[13, 15])
    assert result.ret == 1 and result.flat.count("FAILED test_bot.py") == 1
    assert "What opens door 13?" in result.summary["problems"][0] and "'code0'" in result.flat
    assert [gate["verdict"] for gate in result.summary["gates"]] == ["pass"]
    status, text = doors.cli("score", result.folder)
    assert status == 1 and "1 must_pass question failed" in text


def test_a_golden_question_that_fails_a_check_fails_its_shard_and_the_merge(doors):
    doors.columns(must_pass=golden)
    doors.checks('{"short": lambda answer: len(answer.text) < 9}')
    shards = [doors.run("--rageval-limit=2", f"--rageval-shard={n}/2", rude=[14]) for n in (1, 2)]
    assert sorted(shard.ret for shard in shards) == [0, 1]
    status, text = doors.cli("merge", *(shard.folder for shard in shards))
    assert status == 1 and "'What opens door 14?' (failed_check)" in text


def test_a_golden_question_cannot_be_skipped_or_dropped_in_silence(doors):
    doors.columns(must_pass=golden)
    file = doors.project.path / "test_bot.py"
    code = file.read_text()
    skip = "    if '12' in case.item.text:\n        pytest.skip()\n    rageval.run"
    file.write_text(code.replace("    rageval.run", skip))
    result = doors.run()
    assert result.ret == 1 and "skipped 2 must_pass cases" in result.flat

    file.write_text(code)
    data = doors.project.path / "doors.csv"
    rows = data.read_text()
    data.write_text(rows + "What opens door 20?,code20,yes\n")
    assert doors.run(wrong=[20]).ret == 1
    for row, said in ((",code9,yes", "must_pass row has no question"), ("Q?,A,maybe", "'maybe'")):
        data.write_text(f"{rows}{row}\n")
        status, text = doors.cli("data", "pipeline", data)
        assert status == 2 and said in text and "line 14" in text
