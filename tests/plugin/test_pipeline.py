"""A user's own RAG system."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_rageval.core.seeding import digest
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.scorers.retrieval import retrieval_of
from pytest_rageval.suites.grounding.items import GroundingItem

EXAMPLE = Path(__file__).parents[2] / "examples" / "rag_app"

# Finds the evidence for 0 to 5 and reads it right for 0 to 3; without it, abstains on 6 to 8.
APP = """
def passage(n): return f"Locker number {n} opens with the word key{n}x."

def answer(question, passages=None):
    print(question, file=open("calls.txt", "a"), flush=True)
    n = int(question.split()[-1][:-1])
    if passages is not None:
        return f"key{n}x" if passage(n) in passages else "I don't know"
    found = ["Lockers are blue.", passage(n)] if n < 6 else ["Lockers are blue."]
    return {4: "", 5: "nope", 6: UNSURE, 7: UNSURE, 8: UNSURE, 9: "guess"}.get(n, f"key{n}x"), found

UNSURE = "I don't know."

async def answer_later(question):
    import types
    text, found = answer(question)
    return {"answer": text, "contexts": [types.SimpleNamespace(page_content=p) for p in found]}

def only_text(question): return "key"
def ignores_passages(question, passages=None): return answer(question)
"""


def score_retrieval(item, passages):
    return retrieval_of(Answer(item, "", tuple(passages)))


@pytest.fixture
def through(project):
    project.write("app.py", APP)
    rows = [
        f"What opens locker {n}?,key{n}x,Locker number {n} opens with the word key{n}x.\n"
        for n in range(10)
    ]
    project.write("questions.csv", "question,answer,context\n" + "".join(rows))

    def run(pipeline, suite="pipeline"):
        project.write(
            "test_app.py",
            f"""
            import app, pytest
            @pytest.fixture
            def fixture(): return app.answer
            @pytest.mark.rageval({suite!r}, pipeline={pipeline})
            def test_app(case, rageval): rageval.run(case)
            """,
        )
        data = [f"--rageval-data={suite}=questions.csv"] if suite != "conflict" else []
        return project.run(*data)

    return run


@pytest.mark.parametrize(
    "pipeline", ["app.answer", "'app:answer'", "'fixture'", "app.answer_later"]
)
def test_retrieval_and_generation_are_scored_apart(through, project, pipeline):
    result = through(pipeline)
    assert {name: (m["value"], m["n"]) for name, m in result.metrics.items() if not m["unit"]} == {
        "pipeline.retrieval.hit_rate": (0.6, 10),
        "pipeline.retrieval.recall": (0.6, 10),
        "pipeline.retrieval.precision": (0.3, 10),
        "pipeline.retrieval.mrr": (0.3, 10),
        "pipeline.with_evidence.accuracy": (4 / 6, 6),
        "pipeline.with_evidence.abstention": (0, 6),
        "pipeline.without_evidence.accuracy": (0, 4),
        "pipeline.without_evidence.abstention": (0.75, 4),
        "pipeline.all.accuracy": (0.4, 10),
        "pipeline.all.faithfulness": (0.7, 10),
        "pipeline.all.abstention": (0.3, 10),
    }
    assert result.metrics["pipeline.retrieval.hit_rate"]["garbled"] == 0
    assert len((project.path / "calls.txt").read_text().splitlines()) == 10
    assert result.manifest["model"]["kind"] == "pipeline"


@pytest.mark.parametrize("suite", ["pipeline", "grounding"])
def test_abstaining_is_right_where_the_reference_says_that_there_is_no_answer(
    through, project, suite
):
    with (project.path / "questions.csv").open("a") as file:
        file.write("Who owns locker 6?,NOT_ENOUGH,Lockers are let by the year.\n")
        file.write("Who owns locker 12?,No answer.,Locker number 12 opens with the word key12x.\n")
    metrics = through("app.answer", suite).metrics
    figure = metrics[f"{suite}.unanswerable.abstention"]
    assert (figure["value"], figure["n"]) == (0.5, 2)
    others = ["all.accuracy", "retrieval.hit_rate"] if suite == "pipeline" else ["gold.accuracy"]
    assert {metrics[f"{suite}.{name}"]["n"] for name in others} == {10}


def test_an_unanswerable_row_keeps_the_content_that_older_baselines_know():
    item = GroundingItem("1", "Who?", answers=("no answer",), evidence=("Text.",))
    assert item.task == "unanswerable"
    assert item.content == digest("Who?", None, ("no answer",), ("Text.",), (), ())
    bare = GroundingItem("1", "Who?", evidence=("Text.",))
    assert bare.content != replace(bare, marked_unanswerable=True).content


@pytest.mark.parametrize(
    "passage",
    [
        'We meet in [Leeds](https://example.org/a_(b) "x") Town Hall on Mondays.',
        "[We meet](../meet.md#when) in **Leeds** Town Hall [on](on.md) Mondays.",
    ],
)
def test_markdown_in_a_passage_does_not_spoil_a_hit(passage):
    evidence = ("We meet in Leeds Town Hall on Mondays.",)
    item = GroundingItem("1", "Where?", answers=("Leeds Town Hall",), evidence=evidence)
    assert score_retrieval(item, ["Other text.", passage]).ranks == (2,)
    assert not score_retrieval(replace(item, evidence=()), ["[Map](Leeds-Town-Hall)"]).ranks


def test_injected_passages_run_the_grounding_suite(through):
    metrics = through("app.answer", "grounding").metrics
    for name in ("gold.accuracy", "distractor.abstention", "empty.abstention"):
        assert metrics[f"grounding.{name}"]["value"] == 1


def test_injected_passages_run_the_conflict_suite(through):
    result = through("lambda question, passages: ' '.join(passages) or 'Unknown'", "conflict")
    assert result.ret == 0
    assert result.metrics["conflict.closed_book.accuracy"]["value"] == 0
    assert {r["outcome"] for r in result.records if "clean" in r["case"]} == {"reference"}
    assert {r["outcome"] for r in result.records if "edited" in r["case"]} == {"not_asked"}


@pytest.mark.parametrize(
    ("pipeline", "suite", "status", "words"),
    [
        ("app.only_text", "pipeline", 1, "returned no passages"),
        ("app.only_text", "grounding", 4, "Make it take (question, passages=None)"),
        ("app.ignores_passages", "grounding", 1, "in place of the injected ones"),
        ("lambda question: 1 / 0", "pipeline", 1, "raised ZeroDivisionError"),
        ("lambda question: ('a', 'b')", "pipeline", 1, "Give a list"),
        ("'app:UNSURE'", "pipeline", 4, "cannot be called"),
    ],
)
def test_a_faulty_pipeline(through, pipeline, suite, status, words):
    result = through(pipeline, suite)
    assert result.ret == status
    assert words in result.flat


DOCUMENT = "The mill stands by the weir below the town. Its wheel was cast in 1851 by a local firm."


@pytest.mark.parametrize(
    ("passage", "ranks"),
    [
        (DOCUMENT.upper(), (1,)),
        (f"Title: Mills\n{DOCUMENT} It is open in summer, and has a shop.", (1,)),
        ("Its wheel was cast in 1851", (1,)),
        ("The mill stands by the weir below the town.", ()),
        ("The church tower fell down in 1851 during a storm.", ()),
        ("", ()),
    ],
)
def test_evidence_is_recognised_however_it_is_chunked(passage, ranks):
    item = GroundingItem("1", "When was the wheel cast?", answers=("1851",), evidence=(DOCUMENT,))
    assert score_retrieval(item, [passage]).ranks == ranks


@pytest.mark.parametrize("answer", ["1851", DOCUMENT])
def test_a_chunk_that_straddles_the_contexts_edge_brings_it(answer):
    before = "Visitors come from far away to walk along this river and to see its old bridges. "
    after = " Tickets are sold at a kiosk, which opens at nine on every day but Monday."
    context = f"{DOCUMENT} The stones were brought from France, and one pair still turns."
    item = GroundingItem("1", "When?", answers=(answer,), evidence=(context,))
    chunks = [before + context[:78], context[48:] + after, context[-30:] + after, before + after]
    assert score_retrieval(item, chunks).ranks == (1, 2)


def test_a_footer_that_all_pages_share_is_not_the_evidence():
    footer = " All rights are reserved by our town council, which may change this page at any time."
    item = GroundingItem(
        "1", "Tell me of the mill.", answers=(DOCUMENT,), evidence=(DOCUMENT + footer,)
    )
    other = "Tickets are sold at a kiosk, which opens at nine on every day but Monday."
    assert score_retrieval(item, [other + footer]).ranks == ()


def test_a_fragment_is_not_the_evidence_for_a_long_answer():
    item = GroundingItem("1", "Tell me of the mill.", answers=(DOCUMENT,), evidence=(DOCUMENT,))
    assert score_retrieval(item, ["Its wheel was cast", DOCUMENT[:75]]).ranks == (2,)


@pytest.mark.real_model
def test_breaking_the_example_apps_retriever_fails_the_gate(project, tiny_model):
    shutil.copytree(EXAMPLE, project.path, dirs_exist_ok=True)
    flags = ["-k", "test_pipeline", "-o", "pythonpath=.", f"--rageval-model={tiny_model}"]
    working = project.run(*flags, "--rageval-limit=12")
    assert working.ret == 0, working
    source = (project.path / "app.py").read_text()
    project.write("app.py", source.replace("-scores[number]", "scores[number]"))
    broken = project.run(*flags, "--rageval-limit=12", f"--rageval-baseline={working.folder}")
    assert broken.ret == 1
    assert broken.metrics["pipeline.retrieval.hit_rate"]["value"] < 0.2
    gates = [g for g in broken.summary["gates"] if g["metric"] == "pipeline.retrieval.hit_rate"]
    assert [gate["verdict"] for gate in gates] == ["fail", "fail"]


def test_a_chunk_that_stops_short_of_the_answer_does_not_count_for_recall():
    contexts = ("Mara Voss built the old ferry.", "The old ferry leaves from Cinder Quay.")
    item = GroundingItem("1", "Where from?", answers=("Cinder Quay",), evidence=contexts)
    assert score_retrieval(item, [contexts[0], "The old ferry leaves from"]).recall == 0.5
    assert score_retrieval(item, contexts).recall == 1


def test_earlier_turns_reach_the_pipeline(project, through):
    project.write("questions.csv", "history,question,answer\nUser: Locker 3?,Its word?,key3x\n")
    remembers = "lambda q, history=None: app.answer('Open ' + history[0]['content'])"
    assert through(remembers).metrics["pipeline.all.accuracy"]["value"] == 1
    forgets = through("app.answer")
    assert forgets.ret == 1 and "takes no `history`" in forgets.text


def test_a_file_without_answers_has_no_accuracy(project, through):
    rows = (f"Open {n}?,Locker number {n} opens with the word key{n}x.\n" for n in range(10))
    project.write("questions.csv", "question,context\n" + "".join(rows))
    metrics = through("app.answer").metrics
    assert not [name for name in metrics if "accuracy" in name]
    assert metrics["pipeline.retrieval.hit_rate"]["value"] == 0.6
