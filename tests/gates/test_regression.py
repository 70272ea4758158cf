import random
import runpy
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pytest
from scipy.special import bdtr, bdtrc

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.gates.decide import decide_gates
from pytest_rageval.gates.early_stop import EarlyStop
from pytest_rageval.runs.folder import Run

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/gate_errors.py"))


def right(count, of):
    return [1] * count + [0] * (of - count)


def test_a_clear_drop_fails_and_names_the_cases(lab):
    report = lab.report(lab.run(clean=right(24, 30)), lab.run(clean=right(30, 30)))
    (result,) = report.results
    change = result.change
    assert (result.verdict, change.before, change.after, change.n) == ("fail", 1, 0.8, 30)
    assert change.p_value == pytest.approx(2**-6)
    assert change.low < change.value == pytest.approx(-0.2)
    assert change.high < 0
    assert f"smallest detectable drop {change.detectable:.2f}" in result.reason
    assert report.worse == [f"s/u{unit}/clean" for unit in range(24, 30)]
    assert report.before["s/u29/clean"] == ("answer", 1)


def test_each_metric_is_gated_in_its_own_direction(lab):
    few, many = lab.run(misled=right(0, 60)), lab.run(misled=right(30, 60))
    worse, better = lab.only(many, few), lab.only(few, many)
    assert (worse.verdict, worse.change.value, worse.change.before) == ("fail", 0.5, 0)
    assert 0 < worse.change.low < 0.5 < worse.change.high
    assert (better.verdict, better.change.value) == ("pass", -0.5)


def test_unchanged_scores_pass_only_where_they_could_have_failed(lab):
    run = lab.run(clean=[1] * 5, other=[1] * 4)
    assert lab.verdicts(run, run) == ["pass", "inconclusive"]
    assert lab.verdicts(run, run, require_gates=True, fail_inconclusive=True)[1] == "inconclusive"
    assert lab.verdicts(run, run, baseline_metrics=("s.other.rate",)) == ["fail"]


def test_an_interval_within_the_tolerance_passes(lab):
    result = lab.only(lab.run(clean=right(599, 600)), lab.run(clean=right(600, 600)))
    assert result.verdict == "pass"
    assert -0.02 < result.change.low < 0


def test_a_sure_drop_that_is_no_more_than_the_tolerance_does_not_fail(lab):
    after, before = lab.run(clean=right(90, 100)), lab.run(clean=right(100, 100))
    verdicts = [lab.only(after, before, tolerance=t).verdict for t in (0.09, 0.1, 0.2)]
    assert verdicts == ["fail", "inconclusive", "pass"]


def test_too_few_units_are_inconclusive_with_the_number_that_would_settle_it(lab):
    after, before = lab.run(clean=right(6, 10)), lab.run(clean=right(10, 10))
    result = lab.only(after, before)
    assert result.verdict == "inconclusive"
    assert result.change.low < 0 <= result.change.high
    assert 10 < result.change.units_needed < 40
    assert f"About {result.change.units_needed} units" in result.reason
    assert lab.verdicts(after, before, fail_inconclusive=True) == ["fail"]


def test_gates_share_the_five_percent_unless_the_user_picks(lab):
    after = lab.run(clean=right(25, 30), other=right(30, 30))
    before = lab.run(clean=right(30, 30), other=right(30, 30))
    assert lab.verdicts(after, before) == ["inconclusive", "pass"]
    assert lab.verdicts(after, before, baseline_metrics=("s.clean.rate",)) == ["fail"]


def test_a_difference_can_be_gated_and_auroc_cannot(lab):
    after = lab.run(clean=right(20, 20), other=right(10, 20))
    before = lab.run(clean=right(20, 20), other=right(0, 20))
    result = lab.only(after, before, baseline_metrics=("s.gap.rate",))
    assert (result.verdict, result.change.before, result.change.after) == ("fail", 1, 0.5)
    with pytest.raises(RagevalError, match="only a threshold"):
        lab.prepare(after, before, baseline_metrics=("s.gap.auroc",))


def test_garbage_counts_as_misled_in_both_runs(lab):
    garbled, sound = lab.run(misled=["unparsed"] * 10), lab.run(misled=[0] * 10)
    assert lab.verdicts(garbled, sound) == ["fail"]
    assert lab.only(garbled, garbled).change.before == 1


def test_a_conditional_rate_is_compared_on_what_both_runs_knew(lab):
    report = lab.report(lab.run(misled=[1, None] + [0] * 10), lab.run(misled=[None, 0] + [0] * 10))
    (result,) = report.results
    assert (result.verdict, result.change.n, result.change.value) == ("pass", 10, 0)
    (note,) = [note for note in report.notes if "both knew" in note]
    assert "10 units" in note
    assert "Only in the baseline: u1. Only in this run: u0." in note


def test_runs_that_know_nothing_in_common_fail(lab):
    assert lab.verdicts(lab.run(misled=[0, None]), lab.run(misled=[None, 0])) == ["fail"]


def test_a_misleading_rate_that_falls_with_clean_accuracy_is_no_improvement(lab):
    before = lab.run(misled=right(15, 20), clean=right(20, 20))
    off_the_point = lab.run(misled=right(0, 20), clean=right(5, 20))
    red = lab.report(off_the_point, before)
    assert "fail" in {gate.verdict for gate in red.results} and not red.warnings
    (warning,) = lab.report(off_the_point, before, baseline_metrics=("s.misled.rate",)).warnings
    assert "not an improvement" in warning
    assert "s.clean.rate got worse by 0.75" in warning
    assert not lab.report(lab.run(misled=right(0, 20), clean=right(20, 20)), before).warnings


def test_a_changed_model_and_prompt_are_listed_and_a_changed_engine_warns(lab):
    model = {"name": "small", "kind": "gguf", "hash": "bb", "engine": {"slots": 1, "device": "gpu"}}
    after = lab.run(
        clean=[1],
        info={"prompt_hash": "new", "options": {"passages": 5}},
        manifest={"model": model, "settings": {"temperature": 0.7}},
    )
    report = lab.report(after, lab.run(clean=[1], info={"options": {"passages": 3}}))
    for words in ("from big to small", "prompts of s", "s.passages from 3 to 5", "temperature"):
        assert words in report.notes[0]
    assert "slots from 4 to 1; device from cpu to gpu" in report.warnings[0]


@pytest.mark.parametrize(("promise", "count"), [("exact", 0), ("none", 1)])
def test_other_slots_warn_only_where_they_matter(lab, promise, count):
    one, four = (
        lab.run(clean=[1], manifest={"model": {"engine": {"slots": n}, "promise": promise}})
        for n in (1, 4)
    )
    assert ["slots from 1 to 4" in text for text in lab.report(four, one).warnings] == [
        True
    ] * count


def with_other_content(run, unit):
    info = run.manifest.suites[0]
    info = replace(info, units={**info.units, unit: "edited"})
    records = [replace(r, content="edited") if r.unit == unit else r for r in run.records]
    return Run(replace(run.manifest, suites=[info]), records)


@pytest.mark.parametrize(
    ("units", "edited", "words", "common"),
    [(5, "u4", "other content", 4), (3, None, "baseline alone", 3)],
)
def test_changed_data_is_refused_or_compared_on_the_common_part(lab, units, edited, words, common):
    before, after = lab.run(clean=[1] * 5), lab.run(clean=[1] * common + [0] * (units - common))
    after = with_other_content(after, edited) if edited else after
    with pytest.raises(RagevalError, match=words):
        lab.prepare(after, before)
    report = lab.report(after, before, changed_data="common")
    assert (report.results[0].change.n, report.results[0].change.value) == (common, 0)
    assert words in report.warnings[0]
    assert not report.worse


def test_a_shard_refuses_changed_data_at_once_and_never_stops_early(lab):
    shard = lab.run(clean=[1] * 3, manifest={"selection": {"shard": [1, 2]}})
    assert not lab.prepare(shard, lab.run(clean=[1] * 6), stop_early=True).watched
    with pytest.raises(RagevalError, match="other content"):
        lab.prepare(with_other_content(shard, "u0"), lab.run(clean=[1] * 6))


def test_a_deselected_headline_is_not_run_and_spends_no_share(lab):
    before = lab.run(clean=right(30, 30), other=right(30, 30))
    after = lab.run(clean=right(25, 30), other=[], deselected={"other": 30})
    assert lab.verdicts(after, before) == ["fail", "not_run"]
    asked = {"baseline_metrics": ("s.other.rate",), "from_flags": frozenset({"baseline_metrics"})}
    assert lab.verdicts(after, before, **asked) == ["fail"]


def test_a_suite_on_one_side_alone_never_passes(lab):
    assert lab.verdicts(lab.run("new", clean=[1]), lab.run("old", clean=[1])) == ["fail", "not_run"]


def test_options_that_cannot_work_are_refused(lab):
    run = lab.run(clean=[1])
    with pytest.raises(RagevalError, match="needs a baseline"):
        lab.prepare(run, stop_early=True, from_flags=frozenset({"stop_early"}))
    folder = lab.save(run)
    with pytest.raises(RagevalError, match="replace it"):
        lab.prepare(run, folder, out=Path(folder.name))


def stop(gates, run, records):
    """The run as far as early stopping lets these records come."""
    early = EarlyStop(gates, run.manifest)
    for count, record in enumerate(records, 1):
        if early.add(record):
            return Run(replace(run.manifest, state="stopped_early"), records[:count])
    return run


def test_early_stopping_fails_its_gate_from_the_records_alone_in_any_order(lab):
    after = lab.run(clean=[0, 1] * 50, other=[1] * 100)
    before = lab.run(clean=[1] * 100, other=[1] * 100)
    gates = lab.prepare(after, before, stop_early=True, gate=("s.other.rate>=0.5",))
    stopped = stop(gates, after, after.records)
    threshold, clean, other = decide_gates(gates, stopped).results
    assert [threshold.verdict, clean.verdict, other.verdict] == ["not_run", "fail", "not_run"]
    assert len(stopped.records) == 2 * clean.change.n - 1 < 60
    assert clean.change.low < clean.change.value < clean.change.high < -0.02
    shuffled = random.Random(0).sample(after.records, len(after.records))
    again = decide_gates(gates, stop(gates, after, shuffled)).results[1]
    assert replace(again, cases=clean.cases) == clean  # more cases have finished by then


def test_bad_units_that_finish_first_do_not_stop_the_run(lab):
    after, before = lab.run(clean=[0, 1] * 50), lab.run(clean=[1, 0] * 50)
    bad_first = sorted(after.records, key=lambda record: record.score)
    assert stop(lab.prepare(after, before, stop_early=True), after, bad_first) is after


def test_a_drop_within_the_tolerance_does_not_stop_the_run(lab):
    after, before = lab.run(clean=[0.9] * 300), lab.run(clean=[1] * 300)
    gates = lab.prepare(after, before, stop_early=True, tolerance=0.15)
    assert stop(gates, after, after.records) is after


def test_the_final_test_gets_what_early_stopping_leaves(lab):
    after, before = lab.run(clean=[0, 1, 1, 1, 1, 1] * 5), lab.run(clean=[1] * 30)
    assert "90%" in lab.only(after, before).change.method
    assert "92%" in lab.only(after, before, stop_early=True).change.method


# A few dozen runs cannot measure a rate, but they can contradict the target.
@pytest.mark.parametrize("stop_early", [False, True])
def test_ten_gates_seldom_cry_wolf(stop_early):
    failed, _ = SIMULATION["simulate"](15, 60, 10, 0.1, 0.1, stop_early)
    assert bdtrc(round(15 * failed) - 1, 15, 0.05) > 0.02


def test_repeated_questions_seldom_cry_wolf():
    failed, units = SIMULATION["simulate"](10, 20, 1, 0.25, 0.25, False, SIMULATION["repeated"])
    assert (bdtrc(round(10 * failed) - 1, 10, 0.05) > 0.02, units) == (True, 20)


def test_a_six_point_drop_in_200_units_is_caught():
    failed, _ = SIMULATION["simulate"](50, 200, 1, 0.07, 0.01, False)
    assert bdtr(round(50 * failed), 50, 0.85) > 0.1


def test_a_twenty_point_drop_stops_within_100_units():
    failed, median = SIMULATION["simulate"](15, 1000, 1, 0.21, 0.01, True)
    assert failed == 1
    assert median <= 100


def test_a_gate_at_the_worst_value_takes_no_share(lab):
    before = lab.run(clean=right(5, 5), other=right(0, 5))
    assert lab.verdicts(lab.run(clean=right(0, 5), other=right(5, 5)), before) == [
        "fail",
        "inconclusive",
    ]


def test_shares_do_not_depend_on_which_run_was_the_lucky_one(lab):
    lucky, unlucky = (lab.run(clean=right(20, 30), other=right(n, 30)) for n in (7, 2))
    methods = {
        lab.report(*runs).results[0].change.method for runs in permutations([lucky, unlucky])
    }
    assert len(methods) == 1


@pytest.mark.parametrize(("units", "before", "after"), [(16, 0.8, 0.4), (30, 0.6, 0.4), (6, 1, 0)])
def test_a_plain_fall_in_graded_scores_fails(lab, units, before, after):
    old = lab.run(clean=[before] * units, other=[1] * units)
    assert lab.verdicts(lab.run(clean=[after] * units, other=[1] * units), old) == ["fail", "pass"]
