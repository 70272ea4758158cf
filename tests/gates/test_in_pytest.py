"""The regression gate from end to end, on the grounding suite."""

import pytest

ABSTAINS = 'def reply(messages): return "NOT_ENOUGH"'
RECKLESS = 'def reply(messages): return "SUPPORTED [1]"'
DIES = """
import os

def reply(messages, calls=[]):
    calls.append(1)
    if len(calls) == 3:
        os._exit(9)
    return "NOT_ENOUGH"
"""
INTERRUPTED = DIES.replace("os._exit(9)", "raise KeyboardInterrupt")
ABSTENTION = "grounding.distractor.abstention"


@pytest.fixture
def against(project, lab):
    """Saves a baseline file, and gives a function that runs a model against it."""

    def save(limit):
        flags = ["-k", "distractor", f"--rageval-limit={limit}", project.path]
        first = project.run(*flags, suite="grounding", model=ABSTAINS)
        assert lab.cli("baseline", first.folder, "--out", lab.path / "base.json")[0] == 0
        flags.append(f"--rageval-baseline={lab.path / 'base.json'}")
        return lambda model, *more, **how: project.run(*flags, *more, model=model, **how)

    return save


def verdicts(result):
    return {gate["metric"]: gate["verdict"] for gate in result.summary["gates"]}


def test_the_same_model_passes_and_a_reckless_one_fails(against):
    run = against(8)
    same, reckless = run(ABSTAINS), run(RECKLESS)
    assert (same.ret, verdicts(same)[ABSTENTION]) == (0, "pass")
    assert (reckless.ret, verdicts(reckless)[ABSTENTION]) == (1, "fail")
    assert verdicts(same)["grounding.gold.accuracy"] == "not_run"
    assert "1 failed" in reckless.last_line


def test_a_suite_in_neither_run_has_no_gate(project):
    flags = ["-k", "grounding", "--rageval-limit=8", project.path]
    first = project.run(*flags, suite=["grounding", "idk"], model=ABSTAINS)
    again = project.run(*flags, f"--rageval-baseline={first.folder}", model=ABSTAINS)
    assert {name.partition(".")[0] for name in verdicts(again)} == {"grounding"}
    assert (again.ret, verdicts(again)[ABSTENTION]) == (0, "pass")
    assert "partial" not in again.text
    assert max(len(line) for line in again.text.splitlines() if "n/a" in line) <= 100


def test_another_sample_is_refused_before_the_model_is_opened(against):
    result = against(8)("raise SystemExit('IMPORTED')", "--rageval-seed=1")
    assert result.ret != 0
    assert "The data of grounding changed" in result.flat
    assert "IMPORTED" not in result.text


@pytest.mark.parametrize("workers", [0, 2])
def test_stopping_early_spares_cases_and_compare_agrees(against, lab, workers):
    result = against(200)(RECKLESS, "--rageval-stop-early", f"-n{workers}", subprocess=workers > 0)
    assert (result.ret, result.manifest["state"]) == (1, "stopped_early")
    assert len(result.records) < 100
    assert not result.summary["problems"]
    status, stored = lab.cli("compare", lab.path / "base.json", result.folder, "--json")
    assert (status, stored["gates"]) == (1, result.summary["gates"])
    assert verdicts(result)[ABSTENTION] == "fail"


@pytest.mark.parametrize(
    ("model", "workers"), [(DIES, 1), (INTERRUPTED, 0)], ids=["dies", "ctrl-c"]
)
def test_a_killed_worker_and_an_interrupted_run_pass_no_gate(against, model, workers):
    result = against(8)(model, f"-n{workers}", f"--rageval-gate={ABSTENTION}>=0", subprocess=True)
    assert result.ret != 0
    found = [gate["verdict"] for gate in result.summary["gates"]]
    assert (found.count("fail"), set(found)) == (2, {"fail", "not_run"})


OWN = """
import pytest

@pytest.mark.parametrize("number", range(12))
def test_faq(rageval, number):
    rageval.record("faq.accuracy", {right})

def test_greeting(rageval):
    rageval.record("faq.accuracy", True)
"""


def test_plain_tests_metrics_are_gated_serially_narrowed_and_in_shards(project, lab):
    test = project.write("test_own.py", OWN.format(right=True))
    flags = [test, f"--rageval-baseline={project.run(test, model=ABSTAINS).folder}"]
    project.write("test_own.py", OWN.format(right="number < 2"))
    serial = project.run(*flags, model=ABSTAINS)
    assert (serial.ret, verdicts(serial)) == (1, {"faq.accuracy": "fail"})
    narrowed = project.run(*flags, "-k", "greeting", model=ABSTAINS)
    assert "deselected" in narrowed.summary["gates"][0]["reason"]
    shards = [project.run(*flags, f"--rageval-shard={n}/2", model=ABSTAINS) for n in (1, 2)]
    status, merged = lab.cli("merge", *(shard.folder for shard in shards), "--json")
    assert status == 1
    assert (merged["gates"], merged["metrics"]) == (
        serial.summary["gates"],
        serial.summary["metrics"],
    )
