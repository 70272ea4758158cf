"""A user's own task, through the public names."""

import re
from pathlib import Path

import pytest

from pytest_rageval import Event, RagevalError, audit_task

DOCS = Path(__file__).parents[2] / "docs/how-to/audit.md"
DOCUMENTS = [[Event(0.9, f"end {i}"), Event(0.2, "start")] for i in range(20)]


def last(events):
    return events[-1].value


def test_the_example_in_the_docs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL)[1], names)
    names["test_the_count_needs_the_whole_log"]()
    report = audit_task(names["LOGS"], names["latest_failure"])
    assert not report.needs_coverage
    assert str(report).splitlines()[0] in DOCS.read_text("utf-8")


def test_an_oracle_that_sees_nothing_earns_chance():
    report = audit_task(DOCUMENTS, last)
    assert report.verdicts[0].chance == pytest.approx(1 / 20)
    assert report.score("prefix", 0.1).value == pytest.approx(1 / 20)
    assert report.score("prefix", 0.25).value == 0
    assert report.score("suffix", 0.1).value == 1
    assert report.score("most_frequent").value == 0


def test_tied_guesses_share_the_credit_and_a_shortcut_sees_everything():
    either = {"either": lambda events: {event.value for event in events}}
    assert audit_task(DOCUMENTS, last, shortcuts=either).score("either").value == 0.5


def test_a_count_needs_coverage_though_not_order():
    documents = [[Event(k / count, "x") for k in range(count)] for count in range(40, 70)]
    report = audit_task(documents, len)
    assert report.needs_coverage
    assert "the order does not matter" in str(report)


def test_false_and_zero_are_answers():
    documents = [[Event(0.5, i % 2)] for i in range(20)]
    assert audit_task(documents, last).score("middle", 0.1).value == 1


def test_a_task_with_one_answer_falls():
    assert audit_task(DOCUMENTS, lambda events: "always").verdicts[0].verdict == "falls"


def test_the_most_frequent_answer_finds_a_lopsided_task():
    documents = [[Event(0.5, max(i, 17))] for i in range(20)]
    assert audit_task(documents, last).score("most_frequent").value == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("documents", "answer", "message"),
    [
        ([], last, "no document"),
        ([[]], last, "no answer for document 0"),
        ([Event(0.5, "a")], last, "a list of events per document"),
        ([[(0.5, "a")]], last, r"give Event\(position, value\)"),
        ([[Event(120, "a")]], last, "divide the offset"),
        ([[Event(float("nan"), "a")]], last, "from 0 to 1"),
        ([[Event("a", 0.5)]], last, "from 0 to 1"),
        (DOCUMENTS, lambda events: ["a", "b"], "Return a set for tied answers"),
    ],
)
def test_bad_input(documents, answer, message):
    with pytest.raises(RagevalError, match=message):
        audit_task(documents, answer)


def test_unknown_and_taken_names():
    with pytest.raises(RagevalError, match="Did you mean 'prefix'"):
        audit_task(DOCUMENTS, last).score("prefx", 0.25)
    with pytest.raises(RagevalError, match=r"no fraction 0\.3"):
        audit_task(DOCUMENTS, last).score("prefix", 0.3)
    with pytest.raises(RagevalError, match="has its own 'shuffled'"):
        audit_task(DOCUMENTS, last, shortcuts={"shuffled": last})
