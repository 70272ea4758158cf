"""What a comparison makes of items that were added, removed, edited or read anew."""

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.text import number

HEADER = "question,answer,context\n"
ROWS = [
    f"How many rooms has house {n}?,{20 + n},House {n} has {20 + n} rooms.\n" for n in range(24)
]


@pytest.fixture(params=["grounding", "conflict"])
def grown(request, project, lab):
    """Saves a baseline on twelve rows, and gives a function that runs other rows against it."""

    def run(rows, *args):
        file = project.write("rows.csv", HEADER + "".join(rows))
        keep = "gold" if request.param == "grounding" else "closed_book"
        flags = [f"--rageval-data={request.param}={file}", "--rageval-limit=10", "-k", keep]
        model = "import re\ndef reply(m): return str(20 + int(re.findall(r'house (\\d+)', m[-1]['content'])[-1]))"  # noqa: E501
        return project.run(project.path, *flags, *args, suite=request.param, model=model)

    first = run(ROWS[:12])
    assert lab.cli("baseline", first.folder, "--out", lab.path / "base.json")[0] == 0
    return lambda rows, *args: run(rows, f"--rageval-baseline={lab.path / 'base.json'}", *args)


def test_new_rows_are_counted_and_displace_none_of_the_baselines(grown):
    result = grown(ROWS[::-1])
    assert result.ret == 0, result
    (note,) = [note for note in result.summary["notes"] if "in common" in note]
    new = int(note.split(" new")[0].split()[-1])
    assert new > 0
    assert len({record["unit"] for record in result.records}) == 10 + new


def test_rows_that_were_removed_or_edited_need_consent_even_beside_new_ones(grown):
    edited = [row.replace("rooms.", "small rooms.") for row in ROWS]
    for rows in (ROWS[6:], edited):
        result = grown(rows)
        assert (result.ret, "changed_data" in result.text) == (pytest.ExitCode.USAGE_ERROR, True)


def test_new_units_hide_no_drop_in_the_common_ones(lab):
    report = lab.report(lab.run(clean=[0] * 8 + [1] * 99), lab.run(clean=[1] * 8))
    assert (report.results[0].verdict, report.results[0].change.n) == ("fail", 8)
    assert any("99 new" in note for note in report.notes)


def read_anew(lab, scores, changed, version=2):
    run = lab.run(clean=scores, info={"items_version": version}, manifest={"version": "2"})
    units = run.manifest.suites[0].units
    for record in run.records[:changed]:
        vars(record)["content"] = units[record.unit] = "corrected"
    return run


def test_items_that_a_release_reads_differently_are_left_out(lab):
    before = lab.run(clean=[1] * 12)
    report = lab.report(read_anew(lab, [0, 0] + [1] * 8, changed=2), before)
    assert (report.results[0].verdict, report.results[0].change.n) == ("pass", 8)
    assert any("2 changed, 2 missing" in note for note in report.notes)
    assert lab.verdicts(read_anew(lab, [0] * 12, changed=2), before) == ["fail"]


def test_with_no_item_in_common_the_gate_fails(lab):
    before, after = lab.run(clean=[1] * 8), read_anew(lab, [1] * 8, changed=8)
    assert lab.verdicts(after, before) == ["fail"]


def test_a_baseline_file_of_the_same_version_still_refuses_edits(lab):
    lab.cli("baseline", lab.save(read_anew(lab, [1] * 8, changed=0)))
    with pytest.raises(RagevalError, match="other content"):
        lab.prepare(read_anew(lab, [1] * 8, changed=1), lab.path / "rageval-baseline.json")


def test_a_rate_that_lost_most_of_its_units_fails(lab):
    result = lab.only(lab.run(misled=[0] * 6 + [None] * 14), lab.run(misled=[0] * 20))
    assert (result.verdict, "14 of the baseline's 20 units" in result.reason) == ("fail", True)


def test_harder_new_items_are_no_drift(lab):
    for scores in ([1] * 10, [1] * 10 + [0] * 10):
        assert "drift" not in lab.cli("baseline", lab.save(lab.run(clean=scores)))[1]
    assert "drift" in lab.cli("baseline", lab.save(lab.run(clean=[1] * 9 + [0] * 11)))[1]


@pytest.mark.parametrize(("limited", "remedy"), [(True, "--rageval-limit"), (False, "questions")])
def test_the_limit_is_blamed_only_where_it_cut_the_data(lab, limited, remedy):
    _, text = lab.cli("baseline", lab.save(lab.run(clean=[1] * 20, info={"limited": limited})))
    assert (remedy in text, "limit" in text.rpartition("!")[2]) == (True, limited)


@pytest.mark.parametrize("before", range(20, 41, 4))
def test_a_drop_reads_the_same_in_the_table_and_in_the_reason(lab, before):
    after, old = (lab.run(clean=[1] * n + [0] * (40 - n)) for n in (before - 3, before))
    result = lab.only(after, old)
    assert f"Worse by {number(result.change.value).lstrip('-')}," in result.reason


def test_a_few_very_large_units_bring_a_warning(project):
    test = "def test(rageval):\n for unit in [*range(9), *[0] * {}]: rageval.record('a.b', 1, unit=unit)"  # noqa: E501
    for extra, warned in ((20, True), (2, False)):
        project.write("test_own.py", test.format(extra))
        assert ("far larger" in str(project.run().summary["warnings"])) == warned
