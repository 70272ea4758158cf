import pytest

from pytest_rageval.core.settings import Settings
from pytest_rageval.models.roles import judge_settings

ACCURACY = "doubles.all.accuracy"
KIND = "--rageval-judge=python:scripted:kind"


def test_a_case_that_asks_again_is_batched_by_turn(doubles):
    result = doubles.run()
    assert result.metrics[ACCURACY]["value"] == 0.5
    assert doubles.calls() == ["turn1"] * 12 + ["turn2"] * 12
    assert [exchange["reply"] for exchange in result.records[2]["exchanges"]] == ["2", "4"]


def test_a_suite_of_your_own_gets_the_rows_of_its_data(doubles):
    doubles.project.write("numbers.csv", "number;note\n2;a\n4;b\n7;c\n8;d\n")
    result = doubles.run("--rageval-data=doubles=numbers.csv")
    assert (result.metrics[ACCURACY]["value"], result.metrics[ACCURACY]["n"]) == (0.75, 4)


@pytest.mark.parametrize("workers", [[], ["-n1"]])
def test_the_judge_scores_a_batch_once_it_is_answered(doubles, workers):
    result = doubles.run(KIND, *workers)
    assert result.metrics[ACCURACY]["value"] == 1
    assert doubles.calls()[24:] == ["judge"] * 6
    assert result.manifest["suites"][0]["judging"] == {"model": "python:scripted:kind"}


def test_a_judge_that_fails_makes_errors_that_can_be_scored_again(doubles):
    result = doubles.run("--rageval-judge=python:scripted:failing")
    assert result.ret == 1
    assert result.summary["statuses"]["doubles"] == {"error": 6, "scored": 6}
    assert "out of order" in result.summary["problems"][0]
    status, again = doubles.cli(
        "score", result.folder, "--suite=doubles:Doubles", "--judge=python:scripted:kind"
    )
    assert (status, again["metrics"][0]["value"]) == (0, 1)


def test_a_model_that_judges_itself_is_warned_of(doubles):
    result = doubles.run("--rageval-judge=python:scripted:reply", "--rageval-limit=1")
    assert "judges its own answers" in result.summary["warnings"][0]


def test_the_judge_gets_nothing_that_is_said_of_the_model_under_test():
    judge = judge_settings(
        Settings(judge="default", temperature=1, chat_template="x", api_key_env="THEIRS", vram=5)
    )
    assert (judge.temperature, judge.chat_template, judge.vram) == (0, None, 5)
    assert "granite" in judge.model and judge.api_key_env != "THEIRS"
