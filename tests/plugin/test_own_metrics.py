"""Plain tests that ask the model and record scores."""

import pytest

ECHO = "def reply(messages): return messages[-1]['content']"
TESTS = """
import pytest

@pytest.mark.parametrize("wording", ["x", "y"])
@pytest.mark.parametrize("number", range(10))
def test_echo(rageval, number, wording):
    reply = rageval.ask(f"{number}")
    rageval.record("echo.small", int(reply.text) < LIMIT, unit=f"q{number}")
    rageval.record("echo.large", int(reply.text) >= LIMIT, unit=f"q{number}", better="lower")
"""


@pytest.fixture
def echo(project):
    def run(*args, limit=7):
        project.write("test_echo.py", TESTS.replace("LIMIT", str(limit)))
        return project.run(*args, model=ECHO)

    return run


@pytest.mark.parametrize("workers", [[], ["-n2"]], ids=["serial", "xdist"])
def test_scores_get_intervals_over_units_and_gates(echo, workers):
    result = echo("--rageval-gate=echo.large<=0.2", *workers)
    small, large = result.metrics["echo.small"], result.metrics["echo.large"]
    assert (small["value"], small["n"], large["value"]) == (0.7, 10, 0.3)
    assert small["low"] < 0.5 < 0.9 < small["high"]
    assert "1 failed, 14 passed, 6 missed" in result.last_line
    assert result.records[0]["exchanges"][0]["reply"].isdigit()


def test_a_regression_is_caught_in_each_metrics_direction(echo):
    baseline = echo(limit=10)
    result = echo(f"--rageval-baseline={baseline.folder}", limit=1)
    assert [gate["verdict"] for gate in result.summary["gates"]] == ["fail", "fail"]
    assert "36 cases got worse" in result.text


@pytest.mark.parametrize("selection", [["-k", "0 or 1"], ["test_echo.py::test_echo[0-x]"]])
def test_a_part_of_the_tests_cannot_pass_a_gate(echo, selection):
    result = echo("--rageval-gate=echo.small>=0.9", *selection)
    assert result.metrics["echo.small"]["partial"]
    assert result.ret == 1


def test_a_gate_on_a_metric_that_nothing_records_fails(echo):
    assert echo("--rageval-gate=echo.smal>=0.1").ret != 0


def test_shards_share_the_tests_out(echo):
    shards = [echo(f"--rageval-shard={share}/2") for share in (1, 2)]
    cases = sorted(record["case"] for shard in shards for record in shard.records)
    assert cases == sorted(record["case"] for record in echo().records)
    assert not any(metric["partial"] for shard in shards for metric in shard.metrics.values())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("record('accuracy', 1)", "GROUP.MEASURE"),
        ("record('grounding.mine', 1)", "named after the suite grounding"),
        ("record('a.b', 85)", "from 0 to 1"),
        ("record('a.b', float('nan'))", "from 0 to 1"),
        ("record('a.b', '1')", "from 0 to 1"),
        ("record('a.b', 1, better='up')", "'higher' or 'lower'"),
        ("ask(['hello'])", "takes a text"),
        ("ask('word ' * 500)", "overflow"),
        ("run(None)", "takes the `case`"),
    ],
)
def test_a_bad_call_fails_its_test(project, call, words):
    project.write("test_it.py", f"def test_it(rageval): rageval.{call}")
    result = project.run("--rageval-set=context=300", model=ECHO)
    assert (result.ret, result.records) == (1, [])
    assert words in result.text


def test_a_request_may_be_made_of_lists(project):
    test = """
        from pytest_rageval import Message, Request
        def test_it(rageval):
            request = Request([Message("user", "hi")], 8, stop="END", labels=["a", "b"])
            assert request.stop == ("END",)
            assert rageval.ask(request).text == "hi"
    """
    project.write("test_it.py", test)
    assert "1 passed" in project.run(model=ECHO).last_line


def test_recording_alone_needs_no_model(project):
    project.write("test_it.py", "def test_it(rageval): rageval.record('a.b', 0.5)")
    result = project.run()
    assert result.metrics["a.b"]["value"] == 0.5
    assert result.manifest["model"] == {}


def test_asking_in_the_middle_of_a_batch(sums, project):
    project.write(
        "evals/test_both.py",
        """
        import pytest
        @pytest.mark.rageval("my_suite:Sums")
        def test_both(case, rageval):
            assert rageval.run(case).score == 1
            assert rageval.ask("extra 2+2").text == "4"
        """,
    )
    assert "60 passed" in sums("evals/test_both.py").last_line


def test_a_declared_group_is_not_run_when_other_files_are_named(sums, project):
    project.write(
        "pyproject.toml", '[tool.rageval]\ngate = ["faq.accuracy>=0.9"]\n[tool.rageval.faq]'
    )
    faq = project.write("test_faq.py", "def test(rageval): rageval.record('faq.accuracy', 1)")
    result = sums("--rageval-limit=1", "evals")
    assert (result.ret, result.summary["gates"][0]["verdict"]) == (0, "not_run")
    assert "1 gate not run" in result.last_line
    faq.unlink()
    assert sums("--rageval-limit=1", "evals").ret == 1
