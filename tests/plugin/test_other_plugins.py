"""The real pytest-rerunfailures, -timeout, -randomly and -split, and runs that end abruptly."""

import os
import signal
from collections import Counter

import pytest

from pytest_rageval.core.text import printable

MET = "--rageval-gate=sums.all.accuracy>=0.9"
WORKERS = pytest.mark.parametrize("workers", ["-n0", "-n1"])
POSIX = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture
def switch_on(project, monkeypatch):
    def switch_on(name):
        monkeypatch.setenv(
            "PYTEST_ADDOPTS", os.environ["PYTEST_ADDOPTS"].replace(f"-p no:{name}", "")
        )

    return switch_on


@WORKERS
def test_a_rerun_replaces_an_error_and_never_a_score(sums, project, switch_on, workers):
    switch_on("rerunfailures")
    project.write(
        "test_flaky.py",
        """
        def test_flaky(rageval, tried=[]):
            rageval.record("faq.accuracy", len(tried))
            tried.append(1)
            assert len(tried) == 2
        """,
    )
    once = "if not os.path.exists('erred'): open('erred', 'w').close(); raise OSError"
    result = sums(MET, "--rageval-limit=3", "--reruns=2", workers, special=once)
    assert (result.ret, result.summary["problems"], len(result.records)) == (0, [], 7), result
    assert "rerun" in result.last_line
    assert (result.metrics["faq.accuracy"]["value"], result.summary["partial"]) == (0, [])


def test_an_error_on_every_attempt_is_recorded_once(sums, switch_on):
    switch_on("rerunfailures")
    result = sums("--rageval-limit=1", "--reruns=1", special="raise OSError")
    assert (result.ret, [record["status"] for record in result.records]) == (1, ["error"] * 2)


@POSIX
@WORKERS
def test_a_timeout_costs_only_its_own_case(sums, switch_on, workers):
    switch_on("timeout")
    # The alarm is rung by hand, so that nothing here depends on the machine's speed.
    hang = (
        "if form == 'hinted' and not os.path.exists('hung'): open('hung', 'w').close(); "
        "os.kill(os.getpid(), signal.SIGALRM); time.sleep(300)"
    )
    result = sums(MET, "--rageval-limit=4", "--timeout=3600", workers, special=hang)
    assert Counter(record["status"] for record in result.records) == {"scored": 7, "error": 1}
    assert (result.ret, "Timeout" in result.summary["problems"][0]) == (1, True)


@WORKERS
def test_a_shuffled_run_asks_a_pipeline_each_question_once(
    project, switch_on, workers, monkeypatch
):
    if not (folder := os.environ.get("PYTEST_RANDOMLY")):
        pytest.skip("PYTEST_RANDOMLY names no folder with pytest-randomly; .ci/run installs one")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
    switch_on("randomly")
    rows = "".join(f"Who rows boat {n}?,Ann,Ann rows boat {n}.\n" for n in range(20))
    project.write("questions.csv", f"question,answer,context\n{rows}")
    project.write(
        "test_app.py",
        """
        import pytest
        def app(question):
            with open("calls.txt", "a") as log:
                log.write(question + "\\n")
            return "Ann", ["Ann rows."]
        @pytest.mark.rageval("pipeline", pipeline=app)
        def test_app(case, rageval):
            rageval.run(case)
        """,
    )
    result = project.run("--rageval-data=pipeline=questions.csv", workers)
    assert (result.ret, "randomly-seed" in result.text, len(result.records)) == (0, True, 40)
    assert len((project.path / "calls.txt").read_text().splitlines()) == 20


def test_a_part_from_pytest_split_is_not_run(sums, project, switch_on):
    switch_on("pytest-split")
    project.write("pyproject.toml", '[tool.rageval]\nlimit = 8\ngate = ["sums.all.accuracy>=0.9"]')
    part = ["--splits=2", "--group=1"]
    sound = sums(*part)
    assert (sound.ret, sound.summary["gates"][0]["verdict"]) == (0, "not_run")
    assert "not run" in sound.last_line
    assert sums(*part, special="return '0'").ret == 1
    assert sums(*part, "-n1", "--rageval-set=require_gates=true").ret == 1


def test_exiting_in_a_worker_ends_the_run_with_a_summary(sums):
    leave = "import pytest; pytest.exit('enough', returncode=0)"
    fifth = "if len(open('calls.txt').readlines()) > 4: " + leave
    result = sums(MET, "--rageval-limit=8", "-n1", special=fifth)
    assert ("INTERNALERROR" in result.text, "enough" in result.text) == (False, True)
    assert (result.ret != 0, result.summary["failed"]) == (True, True)


@POSIX
@pytest.mark.parametrize(("workers", "process"), [("-n0", "getpid"), ("-n1", "getppid")])
def test_sigterm_leaves_a_summary(sums, workers, process):
    end = f"if len(open('calls.txt').readlines()) == 8: os.kill(os.{process}(), {signal.SIGTERM:d})"
    result = sums(MET, "--rageval-limit=30", workers, special=end, subprocess=True)
    assert (result.ret, result.manifest["state"]) == (pytest.ExitCode.INTERRUPTED, "interrupted")
    assert result.summary["gates"][0]["verdict"] == "fail"


def test_a_reply_gives_no_command_to_the_ci_system(sums, project):
    project.write(
        "test_own.py",
        """
        def test_own(rageval):
            text = rageval.ask("bare 1+1").text
            print(text)
            assert text == "2"
        """,
    )
    reply = r"return 'x ' * 45 + '::error::one\n::stop-commands::two ##[error]three ##vso[task]'"
    result = sums("--rageval-limit=1", "--rageval-fail-misses", special=reply)
    assert "three" in result.text
    assert not [text for text in ("::error::", "::stop-", "##[", "##vso[") if text in result.text]
    assert "::error::one" in str(result.records)


@pytest.mark.parametrize("text", ["test_a.py::test_b[c]", "http://[::1]:80", "## Title", "a[::2]"])
def test_text_that_is_no_command_stays_as_it_is(text):
    assert printable(text) == text
