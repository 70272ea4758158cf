"""What passes, what fails, and what reaches the run folder."""

import json
import os
import xml.etree.ElementTree as ElementTree

import pytest

ALL = "--rageval-limit=all"
WRONG_ON_QUARTER = "if form == 'bare' and a < 25: return '999'"
SERIAL_AND_XDIST = pytest.mark.parametrize("workers", [[], ["-n2"]], ids=["serial", "xdist"])


def test_a_miss_is_counted_and_does_not_fail(sums):
    result = sums(ALL, "-v", special=WRONG_ON_QUARTER)
    assert result.ret == 0
    assert "175 passed, 25 missed" in result.last_line
    values = {name: metric["value"] for name, metric in result.metrics.items()}
    assert values["sums.bare.accuracy"] == 0.75
    assert values["sums.all.accuracy"] == 0.875
    assert values["sums.gain.accuracy"] == 0.25
    assert result.metrics["sums.all.accuracy"]["n"] == 100
    assert result.metrics["sums.all.accuracy"]["method"] in result.flat


def test_fail_misses(sums):
    result = sums(ALL, "--rageval-fail-misses", special=WRONG_ON_QUARTER)
    assert result.ret == 1
    assert "25 failed, 175 passed" in result.last_line
    assert "the reply was '999'" in result.text


def test_the_run_folder_has_its_documented_shape(sums):
    result = sums("--rageval-limit=2")
    names = {path.name for path in result.folder.iterdir()}
    names.remove(".rageval.lock")
    assert names == {"manifest.json", "records.jsonl", "summary.json", "summary.md", "report.html"}
    assert (result.manifest["format"], result.summary["format"]) == (3, 1)
    record = result.records[0]
    assert {"case", "suite", "unit", "tags", "status", "outcome", "score"} <= set(record)
    assert record["exchanges"][1]["messages"] == [
        {"role": "user", "content": f"bare {record['unit']}+1"}
    ]
    assert record["exchanges"][1]["reply"] == str(int(record["unit"]) + 1)


def test_equal_requests_run_once(sums):
    sums("--rageval-limit=10")
    assert len(sums.calls()) == 30


def test_deselected_and_skipped_cases_cost_nothing(sums, project):
    project.write(
        "conftest.py",
        """
        import pytest
        def pytest_collection_modifyitems(items):
            for item in items:
                if not item.name.endswith("00000]"):
                    item.add_marker(pytest.mark.skip)
        """,
    )
    result = sums("-k", "bare")
    assert [form for _, form, _ in sums.calls()] == ["ready?", "bare"]
    assert result.ret == 0
    assert result.metrics["sums.bare.accuracy"]["partial"]


def test_a_pooled_metric_with_deselected_cells_is_partial_and_cannot_pass(sums):
    result = sums("-k", "bare", "--rageval-gate=sums.all.accuracy>=0.5")
    assert result.metrics["sums.all.accuracy"]["partial"]
    assert not result.metrics["sums.bare.accuracy"]["partial"]
    assert "sums.gain.accuracy" not in result.metrics
    assert result.ret == 1


def test_selecting_whole_cells_is_not_partial(project):
    result = project.run("-k", "distractor", suite="grounding", model="reply = str")
    assert (result.summary["partial"], "(partial)" in result.text) == ([], False)


def test_units_of_an_audit_are_counted_apart(project):
    result = project.run("--rageval-limit=2", suite="coverage", model="reply = str")
    assert "2 units and 200 that need no model" in result.flat


def test_dropped_rows_are_named_in_the_summary(project):
    rows = ["question,answer,context,foil", "Capital of Peru?,Lima,Its capital is Lima.,Quito"]
    facts = project.write("data/facts.csv", "\n".join([*rows, "Capital of Chad?,,It is dry.,Oslo"]))
    result = project.run(f"--rageval-data=conflict={facts}", suite="conflict", model="reply = str")
    assert "1 row dropped" in result.flat
    assert "(facts.csv, line 3" in result.flat


def test_selection_by_node_id_is_partial_too(sums):
    result = sums("evals/test_sums.py::test_sums[bare-00003]")
    assert result.metrics["sums.bare.accuracy"]["partial"]


def test_a_larger_limit_contains_a_smaller_and_ids_have_fixed_width(sums):
    small, large = sums("--rageval-limit=5"), sums("--rageval-limit=20")
    assert small.records == large.records[:10]
    assert sums("--rageval-limit=5", "--rageval-seed=1").records != small.records
    assert len(sums(ALL, "-k", "bare-00001").records) == 1
    assert sums(ALL, "-k", "bare-1").ret == pytest.ExitCode.NO_TESTS_COLLECTED


def test_an_error_belongs_to_its_own_case_and_fails_the_run(sums):
    result = sums(ALL, special="if (form, a) == ('bare', 7): raise OSError('boom')")
    assert [r["case"] for r in result.records if r["status"] == "error"] == ["sums/7/bare"]
    assert (result.metrics["sums.bare.accuracy"]["n"], result.ret) == (99, 1)
    assert "boom" in result.text
    assert "Traceback" not in result.text


def test_garbage_is_a_miss_and_the_worst_value_for_a_gate(sums):
    result = sums("--rageval-gate=sums.all.zero_rate<=0.1", special="return '<think>hm'")
    assert {record["status"] for record in result.records} == {"unparsed"}
    assert result.metrics["sums.all.zero_rate"]["value"] == 0
    assert "60 unparsed (100.0%)" in result.text
    assert (result.summary["gates"][0]["verdict"], result.ret) == ("fail", 1)


def test_a_run_of_nothing_but_overflows_fails_and_has_no_figure(sums):
    result = sums("--rageval-set=context=4")
    assert result.ret == 1
    assert "60 overflowed" in result.last_line
    assert result.metrics["sums.all.accuracy"]["value"] is None
    assert "n/a" in result.text
    assert not sums.calls()


def test_a_test_that_never_runs_its_case_fails_the_run(sums, project):
    project.write(
        "evals/test_lazy.py",
        """
        import pytest
        @pytest.mark.rageval("my_suite:Sums")
        def test_lazy(case, rageval):
            if case.item != 7:
                rageval.run(case)
        """,
    )
    result = sums(ALL, "evals/test_lazy.py")
    assert result.ret == 1
    assert "2 records missing: sums/7/bare, sums/7/hinted" in result.flat
    assert "run the same case" in sums("evals").text


@pytest.mark.parametrize(
    "fault",
    [
        "def judge(self, case, replies): raise KeyError('x')",
        "def judge(self, case, replies): return Outcome('a', float('nan'))",
        "def judge(self, case, replies): return Outcome('a', 1, values={'zero': 7})",
        "def judge(self, case, replies): return Outcome('a', 1, details={'x': object()})",
        "def requests(self, case, tokenizer): raise KeyError('x')",
        "findings = classmethod(lambda *_: 1 / 0)",
    ],
)
def test_a_faulty_suite_fails_the_run(sums, project, fault):
    project.write("faulty.py", f"from my_suite import *\nclass Faulty(Sums):\n    {fault}\n")
    result = project.run("--rageval-limit=2", suite="faulty:Faulty", model="reply = str")
    assert result.ret == 1
    assert len(result.records) == 4
    assert "INTERNALERROR" not in result.text


def test_an_ordinary_failing_test_still_fails(sums, project):
    project.write("evals/test_other.py", "def test_other(): assert False")
    result = sums()
    assert result.ret == 1
    assert result.metrics["sums.all.accuracy"]["value"] == 1


@SERIAL_AND_XDIST
def test_a_failed_gate_shows_everywhere(sums, project, monkeypatch, workers):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.write("step.md", "earlier\n")))
    gates = ["--rageval-gate=sums.bare.accuracy>=0.8", "--rageval-gate=sums.hinted.accuracy>=0.8"]
    result = sums(ALL, *gates, "--junitxml=junit.xml", *workers, special=WRONG_ON_QUARTER)
    assert result.ret == 1
    assert "1 failed" in result.last_line
    assert "1 gate passed" in result.last_line
    suite = ElementTree.parse(project.path / "junit.xml").getroot()[0]
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert failed == ["gate[sums.bare.accuracy >=0.8]"]
    assert (suite.get("failures"), suite.get("tests")) == ("1", "202")
    step = (project.path / "step.md").read_text()
    assert step.startswith("earlier\n")
    assert "gate FAILED: 1 of 2" in step


@SERIAL_AND_XDIST
def test_a_gate_by_flag_cannot_pass_without_evals(project, workers):
    project.write("test_plain.py", "def test_plain(): pass")
    result = project.run("--rageval-gate=grounding.gold.accuracy>=0.1", *workers)
    assert result.ret == 1


def test_ctrl_c_prints_a_partial_summary_and_keeps_finished_cases(sums):
    # A background job inherits an ignored Ctrl-C.
    special = (
        "if len(open('calls.txt').readlines()) == 32: "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "os.kill(os.getpid(), signal.SIGINT)"
    )
    result = sums("--rageval-gate=sums.all.accuracy>=0.5", special=special, subprocess=True)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    assert len(result.records) == 20
    assert "rageval (partial)" in result.text
    assert result.metrics["sums.all.accuracy"]["n"] == 10
    assert result.summary["gates"][0]["verdict"] == "fail"


def test_a_killed_run_opens(sums, capsys):
    from pytest_rageval.cli import main

    special = "if len(open('calls.txt').readlines()) == 32: os.kill(os.getpid(), signal.SIGKILL)"
    result = sums("--rageval-gate=sums.all.accuracy>=0.5", special=special, subprocess=True)
    with (result.folder / "records.jsonl").open("a") as file:
        file.write('{"case": "sums/')
    capsys.readouterr()
    assert main(["report", str(result.folder), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["failed"]
    assert summary["metrics"][0]["n"] == 10
    assert summary["gates"][0]["verdict"] == "fail"


def test_an_earlier_run_in_the_folder_is_moved_aside(sums, project):
    first = sums("--rageval-limit=3")
    kept = (first.folder / "records.jsonl").read_text()
    sums("--rageval-limit=1", f"--rageval-out={first.folder}")
    assert len(first.records) == 2
    assert [path.read_text() for path in first.folder.glob("replaced-*/records.jsonl")] == [kept]


def test_model_text_cannot_act_on_a_terminal_or_a_page(sums):
    special = "raise ValueError('\\x1b[2J\\n::error::<img src=x> | @team \\ud800')"
    result = sums("--rageval-limit=1", "--junitxml=junit.xml", special=special)
    assert "\x1b" not in result.text
    assert "\n::error::" not in result.text
    markdown = (result.folder / "summary.md").read_text()
    assert "&lt;img src=x&gt; \\| @&#8288;team" in markdown
    assert "\x1b[2J\n::error::" in result.records[0]["problem"]


def test_a_long_run_shows_the_time_left(sums, monkeypatch):
    from pytest_rageval.running import progress

    # Each of the 90 requests takes ten seconds.
    monkeypatch.setattr(progress, "monotonic", lambda: 10 * len(sums.calls()))
    text = sums().text
    assert "\nrageval: 1 of 60 cases done\n" in text  # too early to tell
    assert "\nrageval: 17 of 60 cases done, about 10 min left\n" in text
    assert "\nrageval: 55 of 60 cases done, about 60 s left\n" in text


def test_a_project_without_evals_sees_nothing_of_the_plugin(project, monkeypatch):
    # The stand-in imports the settings.
    monkeypatch.setenv("PYTEST_ADDOPTS", os.environ["PYTEST_ADDOPTS"].replace("-p standin", ""))
    project.write(
        "test_plain.py",
        """
        import sys
        def test_light():
            assert not {"numpy", "llama_cpp", "pytest_rageval.core"} & set(sys.modules)
        """,
    )
    for workers in ([], ["-n1"]):
        before = set(project.path.rglob("*"))
        result = project.pytester.runpytest_subprocess("-q", "-p", "no:cacheprovider", *workers)
        assert result.ret == 0
        assert "rageval" not in result.stdout.str()
        made = {
            path.relative_to(project.path).parts[0]
            for path in set(project.path.rglob("*")) - before
        }
        assert not [name for name in made if not name.startswith(("std", "runpytest"))]
