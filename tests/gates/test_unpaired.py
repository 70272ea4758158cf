"""This week's log against last week's, on different questions."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, fisher_exact

from pytest_rageval.stats.bootstrap import Contrast
from pytest_rageval.stats.unpaired import capped, detectable_unpaired, unpaired_test


def units(values, sizes=None):
    sizes = np.array(sizes or [1] * len(values), dtype=float)[:, None]
    return Contrast(np.array(values, dtype=float)[:, None] * sizes, sizes, np.ones(1))


def binary(right, total):
    return [1] * right + [0] * (total - right)


def other(run):
    """The same scores on other questions."""
    [info] = run.manifest.suites
    info = replace(info, units=dict.fromkeys(info.units, "other"))
    records = [replace(record, content="other") for record in run.records]
    return replace(run, manifest=replace(run.manifest, suites=[info]), records=records)


@pytest.mark.parametrize("counts", [(18, 20, 12, 20), (29, 30, 250, 300), (190, 200, 8, 10)])
def test_on_binary_units_it_is_fishers_exact_test(counts):
    a, n, b, m = counts
    found = unpaired_test(units(binary(a, n)), units(binary(b, m)), alpha=0.005, seed=0)
    exact = fisher_exact([[a, n - a], [b, m - b]], alternative="greater").pvalue
    assert found.p_lower == pytest.approx(exact, abs=0.008)
    assert found.low < b / m - a / n < found.high


def test_the_detectable_drop_is_caught_about_four_times_in_five():
    before, after = units(binary(54, 60)), units(binary(36, 40))
    drop = detectable_unpaired(before, after, 0, alpha=0.05, tolerance=0.02)
    power = sum(
        binom.pmf(a, 60, 0.9) * binom.pmf(b, 40, 0.9 - drop)
        for a in range(44, 61)
        for b in range(15, 41)
        if fisher_exact([[a, 60 - a], [b, 40 - b]], alternative="greater").pvalue <= 0.05
    )
    assert 0.75 < power < 0.9


@pytest.mark.parametrize(
    ("sizes", "largest"),
    [([900] + [1] * 98, 0.02), ([900, 5, 1], 1 / 3), ([3] + [1] * 297, 0.01), ([7], 1)],
)
def test_no_question_outweighs_the_rest(sizes, largest):
    weights = capped(units([1] * len(sizes), sizes)).denominators
    assert weights.max() / weights.sum() == pytest.approx(largest)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ((96, 100), (40, 70), "fail"),
        ((90, 100), (60, 70), "inconclusive"),
        ((60, 100), (65, 70), "pass"),
    ],
)
def test_verdicts(lab, before, after, verdict):
    run = other(lab.run(clean=binary(*after)))
    gate = lab.only(run, lab.run(clean=binary(*before)), unpaired=True, stop_early=True)
    assert gate.verdict == verdict and "70 units against 100" in gate.reason
    assert gate.change.value == pytest.approx(after[0] / 70 - before[0] / 100)


def test_gates_share_the_five_percent(lab):
    alone = other(lab.run(clean=binary(13, 20))), lab.run(clean=binary(19, 20))
    assert lab.verdicts(*alone, unpaired=True) == ["fail"]
    steady = {name: binary(10, 20) for name in "abc"}
    shared = other(lab.run(clean=binary(13, 20), **steady)), lab.run(clean=binary(19, 20), **steady)
    assert lab.verdicts(*shared, unpaired=True) == ["inconclusive"] * 4


def test_the_same_questions_stay_paired(lab):
    gate = lab.only(lab.run(clean=binary(44, 100)), lab.run(clean=binary(50, 100)), unpaired=True)
    assert gate.verdict == "fail" and "unpaired" not in gate.change.method


def test_what_cannot_be_compared_is_not_green(lab):
    before = lab.run(clean=binary(10, 20))
    for run in (
        lab.run(clean=[1]),
        lab.run(clean=[None] * 20),
        lab.run(clean=[1] * 19 + ["overflow"]),
        lab.run(clean=["unparsed"] * 20),
        lab.run(clean=[1] * 20, info={"scoring_version": 2}),
    ):
        assert lab.verdicts(other(run), before, unpaired=True) == ["fail"]


def test_refusals_that_rise_in_a_log_fail(project, lab, monkeypatch):
    monkeypatch.chdir(project.path)

    def week(name, refusals, *flags):
        said = ["I don't know."] * refusals + ["On Monday."] * (100 - refusals)
        rows = [{"question": f"When is {name} {n}?", "response": s} for n, s in enumerate(said)]
        rows += [{"question": "Hello?", "response": "Good day."}] * 30
        project.write("log.json", json.dumps([{"id": n, **row} for n, row in enumerate(rows)]))
        return project.run("--rageval-data=logs=log.json", *flags, suite="logs")

    last = week("the fair", 4).folder
    assert lab.cli("baseline", last)[0] == 0
    this = week(
        "the market", 43, "--rageval-baseline=rageval-baseline.json", "--rageval-set=unpaired=true"
    )
    [gate] = this.summary["gates"]
    assert (this.ret, gate["metric"], gate["verdict"]) == (1, "logs.all.abstention", "fail")
    assert (gate["change"]["n"], gate["change"]["value"]) == (101, pytest.approx(0.38, abs=0.01))
    ours = this.flat.partition("= rageval")[2].partition("short test summary")[0]
    assert ours.count("unpaired") == 1 and "tolerance" not in ours and "got worse" not in ours
    declined = sum(record["outcome"] == "abstained" for record in this.records)
    assert f"the system declined to answer: {declined}" in ours and "rageval show" in ours
    assert lab.cli("score", this.folder)[0] == 1

    status, text = lab.cli("compare", last, this.folder)
    assert status == 2 and "--unpaired" in text
    status, text = lab.cli("compare", last, this.folder, "--set=changed_data=common")
    assert status == 1 and "--unpaired" in text
    status, text = lab.cli("compare", last, this.folder, "--unpaired", "--html=page.html", "-v")
    assert status == 1 and "one-sided unpaired test" in text
    assert lab.cli("compare", this.folder, last, "--unpaired")[0] == 0
