"""The list of scorers: adding one, changing one, and one that cannot read an answer."""

import json

import pytest

from pytest_rageval.cli import main
from pytest_rageval.scoring import scorers
from pytest_rageval.scoring.scorer import Score, Scorer

APP = """
    import pytest

    def answer(question):
        word = f"key{question.split()[-1][:-1]}x"
        return word, [f"It opens with {word}."]

    @pytest.mark.rageval("pipeline", pipeline=answer)
    def test_app(case, rageval):
        rageval.run(case)
"""
MODEL = r"""
    import re

    def reply(messages):
        return "key%sx" % re.search(r"What opens (\d+)", messages[-1]["content"])[1]
"""


def brevity(score=lambda answer: Score(len(answer.text) < 6), fingerprint=1):
    """All that a new scorer's file holds."""

    def brief(settings):
        return Scorer("brief", score, measure="brevity", fingerprint=fingerprint, headline=True)

    return brief


@pytest.fixture
def run(project, monkeypatch):
    rows = [
        {"question": f"What opens {n}?", "answer": f"key{n}x", "context": f"It opens with key{n}x."}
        for n in range(20)
    ]
    project.write("q.json", json.dumps(rows))
    project.write(
        "log.json",
        json.dumps([r | {"response": r["answer"], "reference": r["answer"]} for r in rows]),
    )
    project.write("evals/test_app.py", APP)
    data = ("pipeline=q.json", "grounding=q.json", "logs=log.json")
    built_in = scorers.BUILT_IN

    def run(*flags, added=()):
        monkeypatch.setattr(scorers, "BUILT_IN", [*built_in, *added])
        flags = (*(f"--rageval-data={source}" for source in data), *flags)
        return project.run(*flags, suite=["logs", "grounding"], model=MODEL)

    return run


def verdicts(result):
    return {gate["metric"]: gate["verdict"] for gate in result.summary["gates"]}


def test_a_new_scorer_gives_every_suite_a_metric_and_leaves_baselines_valid(run):
    before = run()
    assert main(["baseline", str(before.folder)]) == 0
    gated = "--rageval-baseline=rageval-baseline.json"
    after = run(gated, added=[brevity()])
    new = {name: after.metrics[name]["value"] for name in after.metrics.keys() - before.metrics}
    assert new == dict.fromkeys(
        ("pipeline.all.brevity", "logs.all.brevity", "grounding.gold.brevity"), 0.5
    )
    assert (after.ret, verdicts(after)) == (0, verdicts(run(gated)))
    assert verdicts(after)["pipeline.all.accuracy"] == "pass"
    assert "The baseline lacks" in after.flat


def test_a_changed_scorer_touches_only_its_own_gates(run):
    assert main(["baseline", str(run(added=[brevity()]).folder)]) == 0
    gated = "--rageval-baseline=rageval-baseline.json"
    same_values = verdicts(run(gated, added=[brevity(fingerprint=2)]))
    kinder = verdicts(run(gated, added=[brevity(lambda answer: Score(1), fingerprint=2)]))
    assert (same_values["logs.all.brevity"], kinder["logs.all.brevity"]) == ("inconclusive", "fail")
    assert same_values["logs.all.accuracy"] == kinder["logs.all.accuracy"] == "pass"


def test_an_answer_that_a_scorer_cannot_read_is_counted_and_fails_its_gate(run):
    partly = brevity(lambda answer: Score(1 if len(answer.text) < 6 else None, "Name a reader."))
    result = run("--rageval-gate=logs.all.brevity>=0.5", added=[partly])
    assert result.metrics["logs.all.brevity"]["unmeasured"] == 10
    [gate] = result.summary["gates"]
    assert gate["verdict"] == "fail" and "Name a reader." in gate["reason"]
