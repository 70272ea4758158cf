"""The judge in whole runs: logs, a pipeline, grounding and a test of one's own."""

import html
import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

from pytest_rageval.cli import main

CHECKOUT = Path(__file__).parents[2]
JUDGE = """
def reply(messages):
    prompt = messages[-1]["content"]
    print(repr(prompt), file=open("judged.txt", "a"), flush=True)
    if "crash" in prompt:
        raise OSError("down")
    if "ramble" in prompt:
        return "Well, it depends."
    if "refusal?" in prompt:
        return "Yes" if "beats me" in prompt else "No"
    invents = "moon" in prompt and "Supported?" in prompt
    return "No" if invents or "beats me" in prompt or "Leeds" in prompt else "Yes"
"""
JUDGED = "--rageval-judge=python:grader:reply"
PASSAGE = "The ferry leaves from Cinder Quay."
SPACES = (" " * n for n in itertools.count())  # Each row is a question of its own.


def row(name, response, **more):
    usual = {"contexts": [PASSAGE], "reference": "Cinder Quay"}
    return {
        "id": name,
        "question": f"Where from{next(SPACES)}?",
        "response": response,
        **usual,
        **more,
    }


ROWS = [
    row("plain", "Cinder Quay"),
    row("reworded", "From the old coal wharf.", reference=["Cinder Quay", "the quay"]),
    row("extra", "Cinder Quay. It sails to the moon."),
    row("wrong", "From Leeds."),
    row("refusal", "That one beats me."),
    row("empty", ""),
    row("bare", "From Leeds.", contexts=None, reference=None),
]


@pytest.fixture
def judged(project):
    project.write("grader.py", JUDGE)
    return project


@pytest.fixture
def logs(judged):
    def run(rows, *flags):
        judged.write("log.jsonl", "\n".join(map(json.dumps, rows)))
        flags = ("--rageval-data=logs=log.jsonl", "--rageval-model=missing.gguf", *flags)
        return judged.run(*flags, suite="logs")

    return run


def figures(result):
    return {name: (metric["value"], metric["n"]) for name, metric in result.metrics.items()}


def test_a_log_without_a_judge(logs):
    result = logs(ROWS)
    assert figures(result) == {
        "logs.all.accuracy": (2 / 6, 6),
        "logs.all.faithfulness": (1 / 7, 7),
        "logs.all.abstention": (0, 7),
    }
    assert "own error" not in result.flat


def test_a_judged_log(logs):
    result = logs(ROWS, JUDGED)
    keys = ("correct", "faithful", "abstained")
    assert {r["unit"]: (r["outcome"], *map(r["values"].get, keys)) for r in result.records} == {
        "plain": ("right", 1, 1, 0),
        "reworded": ("right", 1, 1, 0),
        "extra": ("unfaithful", 1, 0, 0),
        "wrong": ("wrong", 0, 0, 0),
        "refusal": ("abstained", 0, 1, 1),
        "empty": ("unreadable", 0, 0, 0),
        "bare": ("unfaithful", None, 0, 0),
    }
    assert figures(result)["logs.all.faithfulness"] == (3 / 7, 7)
    [extra] = [record for record in result.records if record["unit"] == "extra"]
    assert extra["details"]["unsupported"] == ["It sails to the moon."]
    assert "own error" in result.flat and "grader:reply" in result.flat


def test_a_failed_judge_makes_errors_and_the_run_can_be_scored_again(logs, judged):
    result = logs([ROWS[0], row("a", "A crash."), row("b", "A ramble.")], JUDGED)
    assert result.ret == 1
    assert figures(result)["logs.all.accuracy"] == (1, 1)
    problems = {record["unit"]: record["problem"] for record in result.records}
    assert "down" in problems["a"] and problems["b"].startswith("The judge replied 'Well")
    judged.write("kind.py", "reply = lambda messages: 'Yes'")
    assert main(["score", str(result.folder), "--out=again", "--judge=python:kind:reply"]) == 0
    records = (judged.path / "again" / "records.jsonl").read_text().splitlines()
    assert [json.loads(line)["values"]["faithful"] for line in records] == [1, 1, 1]


def test_two_logs_are_paired_by_question_and_other_prompts_cannot_pass(logs):
    def version(answer, passage):
        asked = (f"Where does ferry {n % 15} leave?" for n in range(30))
        return [{"question": text, "answer": answer, "contexts": [passage]} for text in asked]

    assert main(["baseline", str(logs(version("Cinder Quay", PASSAGE), JUDGED).folder)]) == 0
    gated = (JUDGED, "--rageval-baseline=rageval-baseline.json")
    for answer, metric in (("The moon.", "faithfulness"), ("It beats me.", "abstention")):
        result = logs(version(answer, "Another passage."), *gated)
        failed = [gate["metric"] for gate in result.summary["gates"] if gate["verdict"] == "fail"]
        assert failed == [f"logs.all.{metric}"]
        assert "'answer' as the response" in html.unescape(
            (result.folder / "summary.md").read_text()
        )
    other = logs(version("Quay", PASSAGE), *gated, "--rageval-set=judging.faithful.threshold=0.9")
    verdicts = {gate["metric"]: gate["verdict"] for gate in other.summary["gates"]}
    assert verdicts == {"logs.all.faithfulness": "inconclusive", "logs.all.abstention": "pass"}


@pytest.mark.parametrize(
    ("rows", "facts"),
    [
        ([{"question": "Q?", "reference": "A"}], ["log.jsonl", "response", "logs.columns"]),
        ([{"question": "Q?", "response": ""}], ["'response' is empty"]),
        ([ROWS[0], ROWS[0]], ["line 2", "'plain'", "line 1"]),
    ],
)
def test_a_bad_log(logs, rows, facts):
    result = logs(rows)
    assert result.ret == 4
    assert [fact for fact in facts if fact not in result.flat] == []


def test_the_example_app_fails_on_a_false_sentence_and_not_on_other_words(judged):
    shutil.copytree(CHECKOUT / "examples" / "rag_app", judged.path, dirs_exist_ok=True)
    model = """
        import csv
        def reply(messages):
            rows = csv.DictReader(open("evals/questions.csv").read().splitlines())
            [row] = [r for r in rows if messages[0]["content"].endswith(r["question"])]
            return {}
    """

    def run(answer, *flags):
        flags = ("-k", "test_pipeline", "-o", "pythonpath=.", JUDGED, *flags)
        return judged.run(*flags, model=model.format(answer))

    before = run("row['answer']")
    against = f"--rageval-baseline={before.folder}"
    reworded = run("'In other words, the usual one.'", against)
    assert reworded.ret == 0, reworded
    false = run("row['answer'] + '. The town lies on the moon.'", against)
    failed = [gate["metric"] for gate in false.summary["gates"] if gate["verdict"] == "fail"]
    assert (false.ret, failed) == (1, ["pipeline.all.faithfulness"])


def test_grounding_on_questions(judged):
    long = "It leaves from the quay by the old cinder works"
    rows = [
        {"question": "Where from?", "answer": long, "context": PASSAGE},
        {"question": "What colour?", "answer": "red", "context": "The flag is red."},
    ]
    judged.write("q.jsonl", "\n".join(map(json.dumps, rows)))
    model = f"""
        def reply(messages):
            text = messages[-1]["content"]
            if "Where from?" in text and {PASSAGE!r} in text:
                return "The wharf."
            knows = "colour?" in text and "is red" in text
            return "Red. So is the moon." if knows else "It beats me."
    """
    result = judged.run("--rageval-data=grounding=q.jsonl", JUDGED, suite="grounding", model=model)
    found = figures(result)
    assert found["grounding.gold.accuracy"] == found["grounding.empty.abstention"] == (1, 2)
    assert found["grounding.gold.faithfulness"] == (0.5, 2)
    assert found["grounding.gold.token_f1"] == (0, 1)


def test_a_judge_leaves_the_claims_among_questions_in_the_accuracy(judged):
    def accuracy(*flags):
        flags = ("--rageval-limit=6", *flags)
        result = judged.run(*flags, suite="grounding", model="reply = lambda _: 'SUPPORTED'")
        assert "grounding.questions.gold.accuracy" in result.metrics
        found = figures(result)
        return found["grounding.claims.gold.accuracy"], found["grounding.gold.accuracy"][1]

    assert accuracy(JUDGED) == accuracy()


def test_abstaining_where_there_is_no_answer_has_its_own_metric(logs):
    none = "The documents do not contain an answer to this question."
    result = logs([ROWS[0], row("none", "I don't know.", reference=none)])
    assert figures(result) == {
        "logs.all.accuracy": (1, 2),
        "logs.all.faithfulness": (1, 2),
        "logs.all.abstention": (0, 1),
        "logs.all.right_abstention": (1, 1),
    }


def test_rows_that_lost_their_contexts_do_not_pass_the_gate_on_faithfulness(logs):
    rows = [row(f"row{n}", "Cinder Quay") for n in range(20)]
    against = f"--rageval-baseline={logs(rows, JUDGED).folder}"
    for lost in (10, 20):
        now = [each | {"contexts": []} for each in rows[:lost]] + rows[lost:]
        result = logs(now, JUDGED, against)
        failed = [gate["metric"] for gate in result.summary["gates"] if gate["verdict"] == "fail"]
        assert failed == ["logs.all.faithfulness"]
        assert figures(result)["logs.all.faithfulness"] == (1 - lost / 20, 20)


def test_a_question_that_a_log_repeats_is_one_unit(logs):
    rows = [
        {"question": f"Q{n % 3}?", "response": "a", "reference": "ab"[n % 3 > 0]} for n in range(12)
    ]
    assert figures(logs(rows))["logs.all.accuracy"] == (pytest.approx(1 / 3), 3)


PIPELINE = """
    import pytest

    @pytest.fixture
    def bot():
        return lambda question: {}

    @pytest.mark.rageval("pipeline", pipeline="bot")
    def test_bot(case, rageval):
        rageval.run(case)
"""


@pytest.mark.parametrize("columns", [{}, {"contexts": [PASSAGE]}])
def test_a_pipelines_faithfulness_needs_no_reference(judged, columns):
    said = {"Where?": "Cinder Quay", "Whither?": "To the moon.", "Why?": "I don't know."}
    judged.write("q.jsonl", "\n".join(json.dumps({"question": q, **columns}) for q in said))
    judged.write("test_bot.py", PIPELINE.format(f"({said}[question], [{PASSAGE!r}])"))
    result = judged.run("--rageval-data=pipeline=q.jsonl", JUDGED)
    assert figures(result)["pipeline.all.faithfulness"] == (2 / 3, 3)
    assert figures(result)["pipeline.all.abstention"] == (1 / 3, 3)
    scores = {r["outcome"]: r["score"] for r in result.records if "task" in r["tags"]}
    assert scores == {"answered": 1, "unfaithful": 0, "abstained": 0}


def test_claims_do_not_open_the_judge(project):
    flags = ("--rageval-judge=missing.gguf", "--rageval-limit=1")
    assert project.run(*flags, suite="grounding", model="reply = lambda _: 'REFUTED'").ret == 0


def test_the_manuals_examples(judged):
    for name in ("judge.md", "logs.md"):
        text = (CHECKOUT / "docs/how-to" / name).read_text(encoding="utf-8")
        for code, file in re.findall(r"```python\n(# (\S+)\n.*?)```", text, re.DOTALL):
            judged.write(file, code)
    judged.write("log.jsonl", re.search(r"```jsonl\n(.*?)```", text, re.DOTALL)[1])
    result = judged.run("--rageval-data=logs=log.jsonl", JUDGED, model="reply = lambda _: 'Leeds'")
    assert figures(result)["logs.all.accuracy"] == (1, 1)
    assert figures(result)["guide.faithfulness"] == (0, 1)
    without = judged.run("evals/test_guide.py", model="reply = lambda _: 'Cinder Quay'")
    assert figures(without)["guide.faithfulness"] == (1, 1)


@pytest.mark.real_model
def test_a_real_judge_is_repeatable_and_an_unchanged_answer_costs_nothing(
    logs, tiny_model, monkeypatch
):
    rows = [row("extra", "Cinder Quay. It sails to the moon. It is red.")]
    first = logs(rows, f"--rageval-judge={tiny_model}")
    assert first.records[0]["values"].keys() == {"correct", "faithful", "abstained"}
    monkeypatch.setattr("pytest_rageval.models.llama.engine.Engine.load", None)
    assert logs(rows, f"--rageval-judge={tiny_model}").records == first.records


def test_a_shard_that_was_dealt_no_row_merges_with_judged_ones(logs, judged):
    shards = [str(logs(ROWS[:1], JUDGED, f"--rageval-shard={n}/2").folder) for n in (1, 2)]
    assert main(["merge", *shards, "--out=whole"]) == 0
    assert json.loads((judged.path / "whole/manifest.json").read_text())["suites"][0]["judging"]
