"""Ways in which a worse system could stay green under default settings, or a sound one turn red."""

import json

import pytest

from pytest_rageval.cli import main

APP = """
import os, pytest

def answer(question):
    house = int(question.split()[-1].rstrip("?"))
    right = f"House {house} has {20 + house} rooms."
    said = {"wrong": "It has 7 rooms.", "refuses": "I don't know."}
    if question.startswith("Who") and "ANSWERS" not in os.environ:
        return said["refuses"], [right]
    return said.get(os.environ.get("ANSWERS"), right), [right]

@pytest.mark.rageval("pipeline", pipeline=answer)
def test_app(case, rageval):
    record = rageval.run(case)
"""
BASELINE = "rageval-baseline.json"
ACCURACY = "pipeline.all.accuracy"
MODEL = """
import re
def reply(messages):
    return str(20 + int(re.findall(r"house (\\d+)", messages[-1]["content"])[-1]))
"""


def question(house, **more):
    return {"question": f"How many rooms has house {house}?", "answer": str(20 + house), **more}


def logged(house, **more):
    said = f"House {house} has {20 + house} rooms."
    return {"question": question(house)["question"], "response": said, "contexts": [said], **more}


def gates(result):
    return {gate["metric"]: gate for gate in result.summary["gates"]}


class Team:
    """A project whose settings are in pyproject.toml, and whose CI runs pytest on `workers`."""

    def __init__(self, project, workers, capsys):
        self.project, self.workers, self._capsys = project, workers, capsys
        self.settings = []

    def set(self, *lines):
        self.settings += lines
        self.project.write("pyproject.toml", "\n".join(["[tool.rageval]", *self.settings]))

    def has(self, suite, rows):
        if not self.settings:
            self.set(f"data = {{ {suite} = 'rows.jsonl' }}")
            test = APP.replace('"pipeline", pipeline=answer', repr(suite))
            self.project.write("evals/test_app.py", APP if suite == "pipeline" else test)
        self.project.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    def run(self, *args, **how):
        return self.project.run(self.workers, *args, **how)

    def pytest(self, *args):
        """With none of our flags."""
        return self.project.pytester.runpytest_inprocess(self.workers, *args)

    def save(self, result, *flags):
        self._capsys.readouterr()
        status = main(["baseline", str(result.folder), *flags])
        return status, "".join(self._capsys.readouterr())

    def commits_a_baseline(self, *args, **how):
        status, said = self.save(self.project.run(*args, **how))
        assert status == 0, said
        self.set(f"baseline = '{BASELINE}'")
        return said


@pytest.fixture(params=["-n0", "-n2"])
def team(request, project, capsys):
    return Team(project, request.param, capsys)


@pytest.fixture
def alone(project, capsys):
    return Team(project, "-n0", capsys)


def test_a_log_that_lost_most_of_its_contexts_is_red(team):
    team.has("logs", map(logged, range(100)))
    team.commits_a_baseline()
    invented = {"response": "The mayor lives there.", "contexts": []}
    team.has("logs", [logged(n, **invented) if n >= 5 else logged(n) for n in range(100)])
    result = team.run()
    figure = result.metrics["logs.all.faithfulness"]
    assert (result.ret, figure["value"], figure["n"]) == (1, 0.05, 100)
    assert gates(result)["logs.all.faithfulness"]["verdict"] == "fail"


@pytest.mark.parametrize("consent", ["refuse", "common"])
def test_a_log_that_lost_its_column_of_contexts_is_red(alone, consent):
    alone.has("logs", map(logged, range(20)))
    alone.commits_a_baseline()
    alone.has("logs", [{**question(n), "answer": None, "response": "Ten."} for n in range(20)])
    result = alone.run(f"--rageval-set=changed_data={consent}")
    assert (result.ret, gates(result)["logs.all.faithfulness"]["verdict"]) == (1, "fail")


def test_a_short_run_does_not_replace_the_baseline_unasked(team):
    team.has("pipeline", map(question, range(40)))
    team.save(team.project.run())
    whole = (team.project.path / BASELINE).read_text()
    for limit, replaced in ((4, 2), (10, 0)):
        short = team.run(f"--rageval-limit={limit}")
        status, said = team.save(short)
        assert (status, "--replace" in said) == (2, True)
        assert (team.project.path / BASELINE).read_text() == whole
        assert team.save(short, "--replace")[0] == replaced


@pytest.mark.parametrize("numbered", [False, True])
def test_a_run_includes_its_baselines_units_when_the_file_grows(team, monkeypatch, numbered):
    def rows(houses):
        return [question(n, **({"id": at} if numbered else {})) for at, n in enumerate(houses)]

    team.has("pipeline", rows(range(30)))
    team.set("limit = 30")
    team.commits_a_baseline()
    team.has("pipeline", rows(range(4999, -1, -1)))
    monkeypatch.setenv("ANSWERS", "wrong")
    result = team.run()
    gate = gates(result)[ACCURACY]
    assert (result.ret, gate["change"]["n"], gate["change"]["value"]) == (1, 30, -1), result
    assert 30 < result.metrics[ACCURACY]["n"] <= 60
    assert f"{result.metrics[ACCURACY]['n']} of 5,000 units" in result.flat


def test_a_case_that_only_the_baseline_brought_can_be_run_alone(alone):
    alone.has("pipeline", map(question, range(50)))
    last = alone.run().records[-1]["case"]
    again = alone.run("--rageval-limit=5", f"--rageval-case={last}")
    assert [record["case"] for record in again.records] == [last]


@pytest.mark.parametrize("suite", ["idk", "grounding", "my_suite:Sums"])
def test_a_lower_limit_leaves_out_none_of_the_baselines_units(sums, alone, suite):
    how = {"suite": suite, "model": "def reply(messages): return '8 NOT_ENOUGH'"}
    first = alone.run("--rageval-limit=6", "--rageval-lengths=512", **how)
    flags = ["--rageval-limit=2", "--rageval-lengths=512", f"--rageval-baseline={first.folder}"]
    again = alone.run(*flags, **how)
    assert [r["case"] for r in again.records] == [r["case"] for r in first.records]
    assert "4 units beyond the limit" in again.flat


def test_a_pipelines_file_runs_whole_and_a_sample_says_its_size(team):
    team.has("pipeline", map(question, range(300)))
    whole, sample = (team.run("-k", "generation", *more) for more in ([], ["--rageval-limit=200"]))
    assert (whole.metrics[ACCURACY]["n"], "of 300" in whole.flat) == (300, False)
    assert (sample.metrics[ACCURACY]["n"], "200 of 300" in sample.flat) == (200, True)


def test_questions_without_references_are_scored_and_refusing_them_is_red(team, monkeypatch):
    unanswerable = [{"question": f"Who owns house {n}?", "answer": "NOT_ENOUGH"} for n in range(8)]
    team.has("pipeline", [*(question(n, answer="") for n in range(60)), *unanswerable])
    team.commits_a_baseline()
    monkeypatch.setenv("ANSWERS", "refuses")
    result = team.run()
    assert [record["status"] for record in result.records] == ["scored"] * 68
    gate = gates(result)["pipeline.all.abstention"]
    assert (result.ret, gate["verdict"], gate["change"]["n"]) == (1, "fail", 60)


RUN = "    record = rageval.run(case)"
MARKER = "@pytest.mark.rageval"
LOSSES = {
    "the file skips": ("def answer", "pytest.importorskip('absent')\ndef answer"),
    "the test skips": (RUN, f"    pytest.importorskip('absent')\n{RUN}"),
    "one case skips": (RUN, f"    if 'house 3' in case.item.text: pytest.skip()\n{RUN}"),
    "a marker skips": (MARKER, f"@pytest.mark.skip\n{MARKER}"),
    "it is expected to fail": (MARKER, f"@pytest.mark.xfail(run=False)\n{MARKER}"),
    "it is no test": ("def test_app", "def tset_app"),
}


@pytest.fixture
def gated(project):
    def set_up(team, gate):
        team.has("pipeline", map(question, range(8)))
        project.write("tests/test_unit.py", "def test_unit(): pass")
        if gate == "baseline":
            team.commits_a_baseline()
        else:
            team.set(f"gate = ['{ACCURACY}>=0.5']")

    return set_up


@pytest.mark.parametrize("gate", ["threshold", "baseline"])
@pytest.mark.parametrize("loss", ["the file skips", "the test skips"])
def test_a_gate_whose_test_lacks_a_module_is_red(team, gated, gate, loss):
    gated(team, gate)
    team.project.write("evals/test_app.py", APP.replace(*LOSSES[loss]))
    result = team.pytest()
    assert (result.ret, "skipped" in result.stdout.str()) == (1, True)
    assert f"FAILED rageval::gate[{ACCURACY}" in result.stdout.str()


@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_eval_is_red_until_the_command_line_leaves_it_out(alone, gated, loss):
    gated(alone, "threshold")
    alone.project.write("evals/test_app.py", APP.replace(*LOSSES[loss]))
    assert [alone.pytest(*args).ret for args in ([], ["evals"], ["-m", "not slow"])] == [1] * 3
    for args in (["tests"], ["--ignore=evals"], ["--ignore-glob=*app.py"], ["-otestpaths=tests"]):
        result = alone.pytest(*args)
        assert (result.ret, "not_run" in result.stdout.str()) == (0, True), args


@pytest.mark.parametrize(
    "conftest",
    [
        "collect_ignore = ['evals']",
        "def pytest_collection_modifyitems(items): del items[0]",
        "def pytest_collection_modifyitems(items): del items[:-1]",
    ],
)
def test_evals_that_a_conftest_drops_are_red(alone, gated, conftest):
    gated(alone, "baseline")
    assert alone.pytest("-k", "unit").ret == 0
    alone.project.write("conftest.py", conftest)
    assert alone.pytest().ret == 1


def test_a_skip_that_touches_no_gate_is_green(alone, gated):
    gated(alone, "threshold")
    alone.project.write("evals/test_b.py", "import pytest\npytest.importorskip('no')  # rageval")
    skips = f"    if case.name == 'retrieval': pytest.skip()\n{RUN}"
    alone.project.write("evals/test_app.py", APP.replace(RUN, skips))
    result = alone.run()
    assert (result.ret, gates(result)[ACCURACY]["verdict"]) == (0, "pass")


@pytest.mark.parametrize("mark", ["skip", "xfail"])
def test_a_plain_test_that_skips_may_have_fed_the_gate(alone, mark):
    alone.set("gate = ['faq.accuracy>=0.9']")
    easy = "import pytest\ndef test_easy(rageval): rageval.record('faq.accuracy', 1)\n"
    alone.project.write("test_faq.py", f"{easy}@pytest.mark.{mark}\ndef test_hard(rageval): 1 / 0")
    result = alone.run()
    assert (result.ret, "test_hard" in gates(result)["faq.accuracy"]["reason"]) == (1, True)
    assert alone.run("-k", "easy").ret == 0


def test_a_recording_test_that_is_gone_is_red_and_one_in_another_file_is_not_run(alone):
    test = "def test_{}(rageval):\n for unit in range(6): rageval.record('faq.a', 1, unit=unit)\n"
    alone.project.write("test_one.py", test.format("one") + test.format("two"))
    alone.project.write("test_other.py", test.format("other"))
    alone.commits_a_baseline()
    narrowed = alone.run("test_one.py")
    assert (narrowed.ret, gates(narrowed)["faq.a"]["verdict"]) == (0, "not_run")
    alone.project.write("test_one.py", test.format("one"))
    assert alone.run("-m", "not slow").ret == 1


def test_a_gate_that_is_too_small_is_not_gated_and_says_so(team):
    unanswerable = [{"question": f"Who owns house {n}?", "answer": "NOT_ENOUGH"} for n in range(3)]
    team.has("pipeline", [*map(question, range(12)), *unanswerable])
    assert "pipeline.unanswerable.abstention is not gated" in team.commits_a_baseline()
    result = team.run("--rageval-set=require_gates=true")
    small = gates(result)["pipeline.unanswerable.abstention"]
    assert (result.ret, small["verdict"]) == (0, "inconclusive")
    assert all(words in small["reason"] for words in ("Not gated", "3 units", "add questions"))


def test_a_run_against_which_no_gate_can_fail_is_no_baseline(team):
    team.has("pipeline", map(question, range(4)))
    first = team.project.run()
    status, said = team.save(first)
    assert (status, "add questions" in said) == (2, True)
    assert not (team.project.path / BASELINE).exists()
    team.set(f"baseline = '{first.folder.name}'")
    result = team.run()
    assert (result.ret, {gate["verdict"] for gate in gates(result).values()}) == (1, {"fail"})


def repeated(times, wrong, tag):
    """Twenty questions, each logged `times(house)` times, under ids of this log's own."""
    for house in range(20):
        for time in range(times(house)):
            said = {"response": "It has 7 rooms."} if wrong(house, time) else {}
            yield logged(house, id=f"{tag}{time}-{house}", reference=str(20 + house), **said)


def test_a_question_is_one_unit_however_often_it_is_logged(team):
    team.has("logs", repeated(lambda _: 25, lambda house, _: house < 5, "monday"))
    team.commits_a_baseline()
    # The hard questions are now most of the traffic, and one more goes wrong 25 times.
    team.has("logs", repeated(lambda n: 30 if n < 6 else 1, lambda house, _: house < 6, "friday"))
    result = team.run()
    change = gates(result)["logs.all.accuracy"]["change"]
    assert (result.ret, change["n"], change["value"]) == (0, 20, pytest.approx(-0.05)), result


def test_wrong_answers_beyond_the_baselines_repeats_count(alone):
    alone.has("logs", repeated(lambda _: 1, lambda *_: False, "monday"))
    alone.commits_a_baseline()
    alone.has("logs", repeated(lambda _: 4, lambda _, time: time > 0, "friday"))
    result = alone.run()
    assert (result.ret, gates(result)["logs.all.accuracy"]["change"]["value"]) == (1, -0.75)


def test_groundings_own_questions_are_one_unit_each(team):
    def rows(tag):
        return [
            question(n, id=f"{tag * (day + n)}-{day}-{n}", context=f"Day {day}: {20 + n} rooms.")
            for n in range(8)
            for day in range(3)
        ]

    team.has("grounding", rows(1))
    team.commits_a_baseline("-k", "gold", model=MODEL)
    team.has("grounding", rows(-7))
    result = team.run("-k", "gold", model=MODEL)
    figure, gate = (
        result.metrics["grounding.gold.accuracy"],
        gates(result)["grounding.gold.accuracy"],
    )
    assert (figure["n"], figure["cases"], gate["verdict"], gate["change"]["n"]) == (
        8,
        24,
        "pass",
        8,
    )


@pytest.mark.parametrize("unit", ["None", "record.unit", "case.item.text"])
def test_a_pipeline_tests_own_metric_is_paired_by_the_item(team, monkeypatch, unit):
    team.has("pipeline", map(question, range(30)))
    score = "record.score * (int(case.item.answers[0]) % 2)"
    recording = f"{APP}    rageval.record('app.odd', {score}, unit={unit})"
    team.project.write("evals/test_app.py", recording)
    team.commits_a_baseline()
    team.has("pipeline", map(question, range(33)))
    result = team.run()
    gate = gates(result)["app.odd"]
    assert (result.ret, gate["verdict"], gate["change"]["n"]) == (0, "pass", 30), result
    assert "got worse" not in result.text
    monkeypatch.setenv("ANSWERS", "wrong")
    assert gates(team.project.run())["app.odd"]["verdict"] == "fail"
