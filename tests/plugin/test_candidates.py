import json

import pytest

from pytest_rageval.cli import main

PIPELINES = """
import time, pytest

@pytest.fixture(params=["top1", "top2", "broken"])
def bot(request):
    def answer(question):
        with open("calls.txt", "a") as log:
            print(request.param, file=log)
        n = question.split()[-1].rstrip("?")
        passages = [f"Door {n} opens with code{n}.", "Nothing of use is here."]
        if request.param == "broken":
            return "no idea", passages[1:]
        return f"code{n}", passages[: int(request.param[-1])]
    return answer

@pytest.mark.rageval("pipeline", pipeline="bot")
def test_app(case, rageval):
    rageval.run(case)
"""
MODELS = """
def right(messages): return "NOT_ENOUGH"
def wrong(messages): return "SUPPORTED [1]"
"""
PLAIN = """
import pytest

@pytest.mark.parametrize("n", range(12))
def test_own(n, rageval):
    rageval.record("own.rate", rageval.ask(str(n)).text == "NOT_ENOUGH")
"""
TWO_MODELS = [f"--rageval-candidate={name}=python:models:{name}" for name in ("right", "wrong")]


@pytest.fixture
def doors(project):
    project.write("evals/test_app.py", PIPELINES)
    rows = [f"What opens door {n}?,code{n},Door {n} opens with code{n}." for n in range(10, 22)]
    project.write("doors.csv", "\n".join(["question,answer,context", *rows]))
    return lambda *args: project.run("--rageval-data=pipeline=doors.csv", *args)


@pytest.mark.parametrize("workers", [[], ["-n2"]])
def test_a_parametrized_pipeline_gives_candidates(doors, project, workers):
    result = doors(*workers)
    assert result.ret == 0, result
    assert len((project.path / "calls.txt").read_text().split()) == 36
    worse = result.summary["worse_than"]["pipeline.all.accuracy"]
    assert worse == {"top1": [], "top2": [], "broken": ["top1", "top2"]}
    assert "Cannot be told apart on these units: top1, top2." in result.flat
    top1, top2, _ = result.summary["candidates"].values()
    assert top2["context_tokens"] > top1["context_tokens"]
    assert top1["timed"] == 12 and 0 < top1["median_seconds"] <= top1["p95_seconds"]
    precision = {m["name"]: m["value"] for m in top2["metrics"]}["pipeline.retrieval.precision"]
    assert precision == 0.5


def test_each_candidate_is_a_run_that_can_be_a_baseline_and_is_gated(doors, capsys):
    folder = doors().folder
    assert main(["baseline", str(folder)]) == 2
    assert "top2" in capsys.readouterr().err
    assert main(["baseline", str(folder / "top1")]) == 0
    alone = doors("-k", "top2", "--rageval-baseline=rageval-baseline.json")
    assert (alone.ret, alone.manifest["settings"]["label"]) == (0, "top2")
    together = doors("--rageval-baseline=rageval-baseline.json")
    failed = {name: each["failed"] for name, each in together.summary["candidates"].items()}
    assert (together.ret, failed) == (1, {"top1": False, "top2": False, "broken": True})

    capsys.readouterr()
    main(["compare", *(str(folder / name) for name in ("top1", "top2", "broken"))])
    assert capsys.readouterr().out.splitlines()[0].split()[-3:] == ["(baseline)", "top2", "broken"]


def test_models_are_compared_on_suites_and_on_plain_tests(project):
    project.write("models.py", MODELS)
    project.write("evals/test_own.py", PLAIN)
    result = project.run(*TWO_MODELS, "-k", "distractor or own", "-v", suite="grounding")
    assert result.ret == 0, result
    for metric in ("grounding.distractor.abstention", "own.rate"):
        assert result.summary["worse_than"][metric] == {"right": [], "wrong": ["right"]}
    order = ["[right" in line for line in result.text.splitlines() if line.startswith("evals/")]
    assert order == [True] * 42 + [False] * 42
    manifest = json.loads((result.folder / "wrong/manifest.json").read_text())
    assert manifest["model"]["name"] == "python:models:wrong"


@pytest.mark.parametrize("flag", ["python:models:right", "a b=python:models:right"])
def test_a_candidate_needs_a_plain_name(project, flag):
    result = project.run(f"--rageval-candidate={flag}", suite="grounding")
    assert result.ret == 4 and "NAME=SPEC" in result.flat


@pytest.mark.real_model
def test_a_gguf_is_timed_and_fitted_to_the_card(project, tiny_model):
    project.write("models.py", MODELS)
    flags = [TWO_MODELS[0], f"--rageval-candidate=tiny={tiny_model}", "--rageval-limit=3"]
    result = project.run(*flags, "-k", "empty", suite="grounding")
    assert "fits the card yes (0." in result.flat
    assert result.summary["candidates"]["tiny"]["timed"] == 2


def test_a_run_does_not_replace_the_candidate_that_is_its_baseline(doors):
    folder = doors().folder
    result = doors(f"--rageval-out={folder}", f"--rageval-baseline={folder / 'broken'}")
    assert result.ret == 4 and "both the baseline" in result.flat
    assert not list(folder.rglob("replaced-*"))


def test_evals_that_run_once_are_gated_once(doors, project):
    project.write("models.py", MODELS)
    project.write("evals/test_own.py", PLAIN)
    flags = ["--rageval-model=python:models:right", "-k", "not broken"]
    flags += ["--rageval-gate=own.rate>=1", "--rageval-set=require_gates=true"]
    first = doors(*flags)
    assert first.ret == 0, first
    result = doors(*flags, f"--rageval-baseline={first.folder / 'top1'}")
    assert result.ret == 0, result
    gated = {
        name: {gate["metric"].partition(".")[0] for gate in each["gates"]}
        for name, each in result.summary["candidates"].items()
    }
    assert gated == {"top1": {"own", "pipeline"}, "top2": {"pipeline"}}


def test_a_plain_test_that_takes_the_fixture_is_not_pooled_over_candidates(doors, project):
    own = """
@pytest.mark.parametrize("n", range(12))
def test_own(n, bot, rageval):
    rageval.record("own.rate", "code" in bot(f"door {n}")[0])
"""
    project.write("evals/test_app.py", PIPELINES.replace("@pytest.mark", f"{own}\n@pytest.mark"))
    result = doors("--rageval-gate=own.rate>=1")
    verdicts = {n: c["gates"][0]["verdict"] for n, c in result.summary["candidates"].items()}
    assert verdicts == {"top1": "pass", "top2": "pass", "broken": "fail"}
    assert result.summary["worse_than"]["own.rate"]["broken"] == ["top1", "top2"]
    alone = doors("-k", "top2 and own", f"--rageval-baseline={result.folder / 'top1'}")
    changes = {gate["metric"]: gate["change"] for gate in alone.summary["gates"]}
    assert changes["own.rate"]["n"] == 12


def test_a_model_flag_overrules_the_projects_candidates(project):
    project.write("models.py", MODELS)
    project.write("evals/test_own.py", PLAIN)
    project.write("pyproject.toml", "[tool.rageval.candidate]\nright = 'python:models:right'")
    model = "--rageval-model=python:models:wrong"
    assert project.run(model).metrics["own.rate"]["value"] == 0
    both = project.run(model, *TWO_MODELS)
    assert both.ret == 0 and list(both.summary["candidates"]) == ["right", "wrong"]


def test_replies_that_overlap_are_not_timed(project):
    project.write("models.py", MODELS)
    result = project.run(*TWO_MODELS, "--rageval-slots=4", "-k", "empty", suite="grounding")
    assert result.summary["candidates"]["right"]["median_seconds"] is None
    assert "slots" in result.flat


def test_shards_of_candidates_merge_into_the_whole_comparison(doors, project, capsys):
    project.write(
        "evals/test_own.py", PLAIN.replace('rageval.ask(str(n)).text == "NOT_ENOUGH"', "1")
    )
    gates = ["--rageval-gate=pipeline.all.accuracy>=0.9", "--rageval-gate=own.rate>=1"]
    whole = doors(*gates).summary
    shards = [str(doors(*gates, f"--rageval-shard={n}/2").folder) for n in (1, 2)]
    assert main(["merge", *shards, "--out=merged"]) == 1
    merged = json.loads((project.path / "merged/summary.json").read_text())
    assert merged["worse_than"] == whole["worse_than"]
    for summary in (merged, whole):
        assert [
            (name, c["failed"], len(c["gates"])) for name, c in summary["candidates"].items()
        ] == [
            ("top1", False, 2),
            ("top2", False, 1),
            ("broken", True, 1),
        ]
    assert "Not broken: it fails a gate" in (project.path / "merged/summary.md").read_text()

    capsys.readouterr()
    assert main(["merge", shards[0]]) == 2
    assert "Missing shards: 2/2" in capsys.readouterr().err
    assert main(["merge", shards[0], f"{shards[1]}/top1"]) == 2
    assert "has the candidates top1, top2, broken" in capsys.readouterr().err
