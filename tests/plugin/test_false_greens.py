"""Ways in which a gate could vanish, or pass on a part of its data."""

import json

import pytest

from pytest_rageval.cli import main

MET = "--rageval-gate=sums.all.accuracy>=0.9"


def verdicts(summary):
    return [gate["verdict"] for gate in summary["gates"]]


@pytest.fixture
def merge(capsys):
    def run(*shards):
        capsys.readouterr()
        status = main(["merge", *(str(shard.folder) for shard in shards), "--json"])
        out, err = capsys.readouterr()
        return status, json.loads(out) if out else err

    return run


def test_exiting_with_status_0_does_not_hide_a_failed_gate(sums, project):
    project.write("evals/test_z.py", "import pytest\ndef test_z(): pytest.exit('', returncode=0)")
    assert sums(MET, "--rageval-limit=2").ret == 0
    assert sums(MET, "--rageval-limit=2", special="return '0'").ret == 1


def test_shards_that_selected_nothing_do_not_merge(sums, project, merge):
    project.write("pyproject.toml", '[tool.rageval]\ngate = ["sums.all.accuracy>=0.9"]')
    status, message = merge(*(sums("-k", "typo", f"--rageval-shard={n}/2") for n in (1, 2)))
    assert status == 2
    assert "No shard ran a case" in message


def test_a_test_that_failed_in_a_shard_fails_the_merge(sums, project, merge):
    project.write("evals/test_z.py", "def test_z(): assert False")
    status, summary = merge(sums(MET, "--rageval-limit=2", "--rageval-shard=1/1"))
    assert status == 1
    assert "1 test failed" in summary["problems"][0]


@pytest.mark.parametrize(("second", "expected"), [("pass", "pass"), ("pytest.skip()", "fail")])
def test_two_plain_tests_over_four_shards(project, merge, second, expected):
    project.write(
        "test_faq.py",
        f"""
        import pytest
        @pytest.mark.parametrize("number", [0, 1])
        def test_faq(rageval, number):
            if number:
                {second}
            rageval.record("faq.accuracy", 1)
        """,
    )
    gate = "--rageval-gate=faq.accuracy>=0.9"
    shards = [project.run(gate, f"--rageval-shard={n}/4") for n in range(1, 5)]
    assert [shard.ret for shard in shards] == [0] * 4
    assert not any(shard.records and shard.manifest["tests"]["incomplete"] for shard in shards)
    assert verdicts(merge(*shards)[1]) == [expected]


@pytest.mark.parametrize(
    ("file", "fault", "flags", "expected"),
    [
        ("test_faq.py", "raise OSError", [], "fail"),
        ("test_other.py", "raise OSError", [], "pass"),
        ("test_other.py", "os._exit(1)", ["-n1"], "fail"),
    ],
)
def test_a_plain_test_that_breaks_before_it_records(project, file, fault, flags, expected):
    project.write("test_faq.py", "def test_one(rageval): rageval.record('faq.accuracy', 1)\n")
    with (project.path / file).open("a") as tests:
        tests.write(f"import os\ndef test_two(rageval): {fault}\n")
    result = project.run("--rageval-gate=faq.accuracy>=0.9", *flags)
    assert (result.ret, verdicts(result.summary)) == (1, [expected])


def test_a_marked_tests_own_metric_is_partial_with_its_cases(sums, project):
    project.write("pyproject.toml", "[tool.rageval.mine]")
    test = project.write(
        "evals/test_both.py",
        """
        import pytest
        @pytest.mark.rageval("my_suite:Sums")
        def test_both(case, rageval):
            rageval.record("mine.accuracy", rageval.run(case).score)
        """,
    )
    flags = [test, "--rageval-limit=2", "--rageval-gate=mine.accuracy>=0.9"]
    assert verdicts(sums(*flags).summary) == ["pass"]
    assert verdicts(sums(*flags, "-k", "hinted").summary) == ["fail"]


def test_a_deselected_metric_of_a_group_that_ran_is_not_run(project):
    project.write("pyproject.toml", '[tool.rageval]\ngate = ["faq.tone>=0.9"]')
    tests = "def test_{0}(rageval): rageval.record('faq.{0}', 1)\n"
    project.write("test_faq.py", tests.format("tone") + tests.format("accuracy"))
    assert verdicts(project.run("-k", "accuracy").summary) == ["not_run"]
    assert project.run("-k", "accuracy", "--rageval-gate=faq.tone>=0.8").ret == 1
    project.write("test_faq.py", tests.format("accuracy"))
    assert project.run().ret == 1


@pytest.mark.parametrize(
    "table",
    [
        '[tool.rageval.faq]\ngate = ["sums.all.accuracy>=0.9"]',
        '[tool.rageval.faq]\nbaseline = "baseline.json"',
        '[tool.rageval.gates]\n"sums.all.accuracy" = 0.9',
    ],
)
def test_a_gate_in_the_wrong_table_is_an_error(sums, project, table):
    project.write("pyproject.toml", table)
    result = sums()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "under [tool.rageval]" in result.text


def test_gates_are_found_above_pytests_own_configuration(project):
    project.write("app/pyproject.toml", '[tool.rageval]\ngate = ["faq.accuracy>=0.9"]')
    project.write("app/evals/pytest.ini", "[pytest]")
    project.write("app/evals/test_faq.py", "def test(rageval): rageval.record('faq.accuracy', 0)")
    assert verdicts(project.run("app/evals").summary) == ["fail"]


def test_showing_the_setup_on_workers_is_no_run(sums):
    result = sums("--rageval-limit=1", "--setup-plan", "-n1")
    assert (result.ret, result.folder.exists()) == (0, False)


def test_the_baseline_is_saved_from_the_folder_that_the_settings_name(sums, project):
    folder = sums("--rageval-limit=5").folder
    project.write("pyproject.toml", f'[tool.rageval]\nout = "{folder.name}"')
    assert main(["baseline"]) == 0
    assert "sums" in json.loads((project.path / "rageval-baseline.json").read_text())["suites"]


@pytest.mark.parametrize(
    ("name", "sound", "damaged"),
    [
        ("manifest.json", '"seed": 0', '"seed": "x"'),
        ("manifest.json", '"deselected": 0', '"deselected": null'),
        ("records.jsonl", '"zero":0.0', '"zero":"x"'),
    ],
)
def test_a_value_of_the_wrong_kind_is_damage(sums, capsys, name, sound, damaged):
    file = sums("--rageval-limit=1").folder / name
    file.write_text(file.read_text().replace(sound, damaged))
    assert main(["report", str(file.parent)]) == 2
    assert "is damaged" in capsys.readouterr().err


def test_a_malformed_url_is_one_message(project):
    result = project.run("--rageval-model=http://[x", suite="grounding")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
