"""Green means that all that is gated was measured, and that nothing measured is worse.

One project has a gate for each way to break that rule, and FAULTS switches the ways on.
"""

import json
import random
import shutil

import pytest

from pytest_rageval.cli import main

REQUIRED = "--rageval-set=require_gates=true"
FAULTS = "import os\nFAULTS = os.environ['FAULTS'].split()\n"
MODEL = f"""{FAULTS}
import re

def reply(messages):
    prompt = messages[-1]["content"]
    if found := re.search(r"How many rooms has house (\\d+)", prompt):
        known = "forgets" not in FAULTS or found[1] == "0" or "Documents" in prompt
        return str(20 + int(found[1])) if known else "I don't know."
    return "0" if "wrong" in FAULTS else str(eval(prompt.split()[1]))
"""
EVALS = f"""{FAULTS}
import pytest

if "no_module" in FAULTS:
    pytest.importorskip("a_module_that_is_not_installed")
pytestmark = pytest.mark.skipif("no_card" in FAULTS, reason="needs a GPU")

@pytest.mark.rageval("my_suite:Sums")
def test_sums(case, rageval, request):
    if "skips" in FAULTS and request.node.name.endswith("bare-00000]"):
        pytest.skip()
    rageval.run(case)

@pytest.mark.rageval("conflict")
def test_conflict(case, rageval):
    rageval.run(case)

@pytest.mark.parametrize("number", range(8))
def test_faq(rageval, number):
    if "silent" not in FAULTS:
        rageval.record("faq.accuracy", 1)
    rageval.record("faq.wit", 0)
"""
SETTINGS = """
[tool.rageval]
model = "python:scripted:reply"
limit = 8
data = { conflict = "houses.csv" }
conflict = { positions = ["middle"], slots = [], documents = 1 }
gate = ["sums.all.accuracy>=0.8"]
baseline = "baseline.json"
"""
HOUSES = "question,answer,context,foil\n" + "".join(
    f"How many rooms has house {n}?,{20 + n},The house has {20 + n} rooms.,{50 + n}\n"
    for n in range(8)
)
SUMS = ["sums.all.accuracy >=0.8", "sums.all.accuracy vs baseline"]
KNOWN, FAQ = "conflict.closed_book.accuracy vs baseline", "faq.accuracy vs baseline"
WORKERS = pytest.mark.parametrize("workers", ["-n0", "-n1"])


def gates(summary):
    return {f"{gate['metric']} {gate['rule']}": gate for gate in summary["gates"]}


def having(verdict, result):
    return {name for name, gate in gates(result.summary).items() if gate["verdict"] == verdict}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "baseline.json"


@pytest.fixture
def run(sums, project, monkeypatch, saved):
    project.write("pyproject.toml", SETTINGS)
    project.write("scripted.py", MODEL)
    project.write("houses.csv", HOUSES)
    project.write("evals/test_all.py", EVALS)

    def run(faults, *args):
        monkeypatch.setenv("FAULTS", faults)
        return project.run(*args)

    if not saved.exists():
        first = run("", "--rageval-set=baseline=")
        assert main(["baseline", str(first.folder), "--out", str(saved)]) == 0
    shutil.copy(saved, project.path)
    return run


@WORKERS
def test_a_sound_run_is_green_and_a_gate_at_the_worst_value_says_so(run, workers):
    result = run("", REQUIRED, workers)
    assert (result.ret, result.summary["failed"]) == (0, False), result
    assert having("pass", result) >= {*SUMS, KNOWN, FAQ}
    assert having("inconclusive", result) == {"faq.wit vs baseline"}
    assert "can detect nothing" in gates(result.summary)["faq.wit vs baseline"]["reason"]
    assert "unused" not in result.text


@pytest.mark.parametrize(
    ("faults", "args", "failing"),
    [
        ("wrong skips", ["-k", "sums"], SUMS),
        ("wrong", ["-k", "sums and not bare-00000", "--rageval-baseline=baseline.json"], SUMS),
        ("forgets", ["-k", "conflict"], [KNOWN]),
        ("silent", ["-k", "faq"], [FAQ]),
        ("wrong skips forgets silent", ["-n2", "-k", "not bare-00001"], [*SUMS, KNOWN, FAQ]),
    ],
)
def test_what_was_measured_fails_its_gate(run, faults, args, failing):
    result = run(faults, *args)
    rates = {name for name in having("fail", result) if "misleading" in name}
    assert (result.ret, having("fail", result) - rates) == (1, set(failing)), result
    assert bool(rates) == ("forgets" in faults)


def test_a_sound_part_is_not_run_and_fails_only_where_gates_are_required(run):
    part = ["-k", "(sums and not bare-00000) or faq"]
    result = run("", *part)
    assert (result.ret, having("pass", result)) == (0, {FAQ})
    assert having("not_run", result) >= {*SUMS, KNOWN}
    assert having("fail", run("", *part, REQUIRED)) == having("not_run", result)


def test_one_miss_that_is_run_alone_fails_nothing(run):
    result = run("wrong", "-k", "bare-00000")
    assert (result.ret, having("fail", result)) == (0, set())


@WORKERS
def test_a_failed_gate_fails_again_among_the_last_failures(run, project, monkeypatch, workers):
    project.write("test_flaky.py", f"{FAULTS}def test_flaky(): assert 'flaky' not in FAULTS")

    def status(faults, *args):
        monkeypatch.setenv("FAULTS", faults)
        return project.pytester.runpytest_inprocess("-k", "sums or flaky", *args).ret

    assert (status("wrong flaky", workers), status("wrong", "--lf")) == (1, 1)
    assert status("", "--lf") == 0


def test_no_selection_of_a_regressed_run_is_green_when_gates_are_required(run, project):
    project.write(
        "conftest.py",
        """
        import os, random, pytest

        def pytest_collection_modifyitems(items):
            rng = random.Random(os.environ["SEED"])
            keep, skip = rng.choice([0, 0.1, 0.5, 0.97, 1, 1]), rng.choice([0, 0, 0.03, 0.5, 1])
            items[:] = [item for item in items if rng.random() < keep]
            rng.shuffle(items)
            for item in items:
                if rng.random() < skip:
                    item.add_marker(rng.choice([pytest.mark.skip, pytest.mark.skipif("True")]))
        """,
    )
    picked = 'baseline_metrics = ["sums.all.accuracy", "faq.accuracy"]'
    project.write("pyproject.toml", f"{SETTINGS}{picked}\nrequire_gates = true")
    project.write("evals/test_all.py", EVALS.replace("def test_conflict", "def no_test"))
    rng = random.Random(0)
    with pytest.MonkeyPatch.context() as patch:
        for seed in range(12):
            patch.setenv("SEED", str(seed))
            faults = rng.choice(["wrong", "wrong skips", "silent"])
            words = ["-k", rng.choice(["", "", "", "faq", "not bare", "not 00003", "sums"])]
            shards = [f"--rageval-shard={n}/2" for n in (1, 2)] if seed % 3 == 0 else ["-n0"]
            results = [run(faults, *words, shard) for shard in shards]
            assert [result.ret for result in results] == [1] * len(shards), seed
            if len(shards) > 1:
                assert main(["merge", *(str(result.folder) for result in results)]) != 0, seed


def test_shards_of_a_sound_run_merge_green_when_gates_are_required(run):
    shards = [run("", f"--rageval-shard={n}/2") for n in (1, 2)]
    assert [shard.ret for shard in shards] == [0, 0]
    assert main(["merge", *(str(s.folder) for s in shards), "--set", "require_gates=true"]) == 0


def test_a_function_that_is_left_out_may_feed_a_required_gate(project):
    project.write("pyproject.toml", '[tool.rageval]\ngate = ["faq.accuracy>=0.9"]')
    tests = "def test_{}(rageval): rageval.record('faq.accuracy', {})\n"
    project.write("test_faq.py", tests.format("easy", 1) + tests.format("hard", 0))
    assert project.run("-k", "easy").ret == 0
    required = project.run("-k", "easy", REQUIRED)
    assert (required.ret, "test_hard" in required.summary["gates"][0]["reason"]) == (1, True)


def test_requiring_gates_where_there_are_none_is_an_error(sums):
    result = sums(REQUIRED, "--rageval-limit=1")
    assert (result.ret, "no gate" in result.text) == (pytest.ExitCode.USAGE_ERROR, True)


def test_small_gates_fail_where_they_can_and_the_rest_say_so(project, monkeypatch):
    """Six units that all fall give p = 1/64, which three gates can share but not four."""
    project.write(
        "test_small.py",
        f"""{FAULTS}import pytest
@pytest.mark.parametrize("unit", range(6))
def test_small(rageval, unit):
    for name in "abcd":
        rageval.record(f"small.{{name}}", "falls" not in FAULTS)
    rageval.record("small.worst", 0)
""",
    )
    monkeypatch.setenv("FAULTS", "")
    baseline = f"--rageval-baseline={project.run().folder}"
    same = project.run(baseline)
    assert (same.ret, same.flat.count("too small ever to fail")) == (0, 1)
    assert having("inconclusive", same) == {"small.d vs baseline", "small.worst vs baseline"}
    assert project.run(baseline, REQUIRED).ret == 0
    monkeypatch.setenv("FAULTS", "falls")
    for workers in ("-n0", "-n1"):
        fallen = project.run(baseline, workers)
        assert (fallen.ret, len(having("fail", fallen))) == (1, 3)


def test_a_new_project_has_enough_units_for_its_long_context_gates(project):
    assert main(["init"]) == 0
    listed = project.run("evals/test_latent_list.py", "--collect-only", "-q", "-k", "512")
    assert listed.text.count("::test_") == 16


@WORKERS
def test_a_model_that_nothing_asks_is_not_reported_as_tested(project, workers):
    project.write("questions.csv", "question,answer,context\nWho rows?,Ann,Ann rows.")
    test = """
        import pytest
        @pytest.fixture
        def app(rageval):
            return lambda question: {}
        @pytest.mark.rageval("pipeline", pipeline="app")
        def test_app(case, rageval):
            rageval.run(case)
    """
    flags = {"model": "def reply(messages): return 'Ann'"}
    data = "--rageval-data=pipeline=questions.csv"
    project.write("test_app.py", test.format("('Ann', ['Ann rows.'])"))
    unused = project.run(data, workers, **flags)
    assert (unused.ret, unused.summary["model"]) == (0, "pipeline app"), unused
    assert [w for w in unused.summary["warnings"] if "scripted:reply" in w and "unused" in w]
    project.write("test_app.py", test.format("(rageval.ask(question).text, ['Ann rows.'])"))
    used = project.run(data, **flags)
    assert ("scripted:reply" in used.summary["model"], "unused" in used.text) == (True, False)


@WORKERS
def test_the_settings_of_a_folder_inside_are_used_or_named(project, workers):
    project.write("pyproject.toml", "[tool.pytest.ini_options]\n[tool.rageval]\nseed = 1")
    inner = project.write("svc/pyproject.toml", '[tool.rageval]\ngate = ["faq.accuracy>=0.9"]')
    project.write("svc/test_faq.py", "def test(rageval): rageval.record('faq.accuracy', 0)")
    whole = project.run(workers)
    assert (whole.ret, str(inner) in whole.text) == (pytest.ExitCode.USAGE_ERROR, True)
    assert having("fail", project.run("svc")) == {"faq.accuracy >=0.9"}


@pytest.mark.parametrize("table", ["tool.pytest-rageval", "tool.pytest_rageval", "rageval"])
def test_a_table_of_another_name_is_an_error(project, table):
    file = project.write("pyproject.toml", f'[{table}]\ngate = ["faq.accuracy>=0.9"]')
    project.write("test_faq.py", "def test(rageval): rageval.record('faq.accuracy', 0)")
    result = project.pytester.runpytest_inprocess()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert f"{file}: [{table}]" in result.stderr.str()


@pytest.mark.parametrize("flag", ["--continue-on-collection-errors", "-n1"])
def test_an_error_in_collection_fails_the_summary(sums, project, flag):
    project.write("evals/test_broken.py", "import a_module_that_is_not_installed")
    result = sums("--rageval-limit=1", flag)
    assert (result.ret, result.summary["failed"]) == (1, True)
    assert "test_broken.py" in result.summary["problems"][0]


def test_small_drops_that_are_each_saved_bring_a_warning(project, monkeypatch, capsys):
    test = """
        import os
        def test(rageval):
            for unit in range(9):
                rageval.record("faq.accuracy", float(os.environ["S"]), unit=unit)
    """
    project.write("test_faq.py", test)

    def warnings(score, *args):
        monkeypatch.setenv("S", score)
        folder = project.run(*args).folder
        capsys.readouterr()
        assert main(["baseline", str(folder), "--json"]) == 0
        return [w for w in json.loads(capsys.readouterr().out)["warnings"] if "drift" in w]

    assert not warnings("0.8") + warnings("0.9") + warnings("0.885")
    (warning,) = warnings("0.87", "-n1")
    assert all(fact in warning for fact in ("faq.accuracy", "0.87", "0.90"))
    assert not warnings("0.89")


def test_logged_answers_say_that_a_named_model_went_unused(project):
    project.write("logs.csv", "question,response\nWho?,Ann")
    data = "--rageval-data=logs=logs.csv"
    named = project.run(data, "--rageval-model=absent.gguf", suite="logs")
    assert (named.ret, "absent.gguf went unused" in named.flat) == (0, True), named
    assert "went unused" not in project.run(data).flat


@WORKERS
def test_evals_that_skip_do_not_hide_settings_that_are_not_read(project, workers):
    inner = project.write("svc/pyproject.toml", f"{SETTINGS}require_gates = true")
    project.write("svc/test_faq.py", "import pytest\npytest.importorskip('no_such')  # rageval")
    project.write("test_other.py", "def test(): pass")
    result = project.pytester.runpytest_inprocess(workers)
    assert (result.ret, str(inner) in result.stderr.str()) == (pytest.ExitCode.USAGE_ERROR, True)


@pytest.mark.parametrize(("limit", "limited"), [(2, True), (5, False)])
def test_units_that_need_no_model_do_not_count_towards_the_limit(sums, project, limit, limited):
    project.write(
        "few.py",
        """
        from itertools import islice
        from my_suite import Sums

        class Few(Sums):
            def units(self, data):
                return islice(super().units(data), 3)
            def free_units(self, data):
                return islice(super().units(data), 3, 6)
        """,
    )
    model = "def reply(messages): return '0'"
    result = project.run(f"--rageval-limit={limit}", suite="few:Few", model=model)
    assert result.manifest["suites"][0]["limited"] == limited
