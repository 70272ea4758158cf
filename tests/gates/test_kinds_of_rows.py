"""Some metrics exist only while the file has rows of one kind, such as unanswerable questions."""

import pytest

APP = """
import pytest
@pytest.mark.rageval("pipeline", pipeline=lambda q: ("Ann", ["Ann rows."]))
def test_app(case, rageval):
    rageval.run(case)
"""
ROWS = [f"Who rows boat {n}?,Ann,Ann rows.\n" for n in range(8)]
UNANSWERABLE = ["Who sails?,NOT_ENOUGH,\n"]
ABSTENTION = "pipeline.unanswerable.abstention"


@pytest.fixture
def ask(project):
    project.write("test_app.py", APP)

    def run(rows, *args):
        file = project.write("rows.csv", "question,answer,context\n" + "".join(rows))
        return project.run(f"--rageval-data=pipeline={file}", *args)

    return run


def gate(result, metric):
    return next(each for each in result.summary["gates"] if each["metric"] == metric)


def test_the_first_row_of_a_new_kind_stops_nothing(ask):
    result = ask(ROWS + UNANSWERABLE, f"--rageval-baseline={ask(ROWS).folder}")
    assert (result.ret, gate(result, ABSTENTION)["verdict"]) == (0, "inconclusive"), result
    assert any("1 new" in note for note in result.summary["notes"])


def test_removing_every_row_of_a_kind_needs_consent(ask):
    baseline = f"--rageval-baseline={ask(ROWS + UNANSWERABLE).folder}"
    refused = ask(ROWS, baseline)
    assert (refused.ret, "changed_data" in refused.text) == (pytest.ExitCode.USAGE_ERROR, True)
    allowed = ask(ROWS, baseline, "--rageval-set=changed_data=common")
    assert (allowed.ret, gate(allowed, ABSTENTION)["verdict"]) == (0, "inconclusive")
    assert "Not gated" in gate(allowed, ABSTENTION)["reason"]
