"""How often the regression gate cries wolf, what it catches, and how soon it stops.

python benchmarks/gate_errors.py [--scale 1] [--unpaired]

Each trial draws a baseline and a later run, and takes them through the real gate.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pytest_rageval.core.manifest import Cell, Manifest, SuiteInfo
from pytest_rageval.core.metrics import Metric
from pytest_rageval.core.records import Record
from pytest_rageval.core.settings import Settings
from pytest_rageval.gates.baseline import baseline_of
from pytest_rageval.gates.baseline_file import baseline_text
from pytest_rageval.gates.decide import decide_gates, prepare_gates
from pytest_rageval.gates.early_stop import EarlyStop
from pytest_rageval.running.sample import draw_sample, suite_info
from pytest_rageval.runs.folder import Run
from pytest_rageval.suites.logs import Logs


def run_of(scores):
    """A run with a row of scores per unit, and a headline metric per column."""
    records = [
        Record(f"sim/{unit}/{gate}", "sim", str(unit), "", {"gate": gate}, "scored", score=score)
        for unit, row in enumerate(scores.astype(float).tolist())
        for gate, score in enumerate(row)
    ]
    units, gates = scores.shape
    plan = SuiteInfo(
        "sim",
        *("simulated", "data", "prompts", {}),
        metrics=[Metric(f"sim.g{g}.score", {"gate": g}, headline=True) for g in range(gates)],
        cells=[Cell({"gate": g}, [r.case for r in records[g::gates]]) for g in range(gates)],
        units={str(unit): "" for unit in range(units)},
    )
    return Run(Manifest("0", "", "finished", {}, 0, {}, {}, [plan]), records)


def logged_run(scores, rng, file):
    """A log that asks each question 1 to 49 times, under new ids, and mostly answers it alike."""
    rows = []
    for unit, (score,) in enumerate(scores):
        for slip in rng.random(rng.integers(1, 50)) < 0.02:
            said = {"response": str(int(score != slip)), "reference": "1"}
            rows.append({"id": rng.bytes(8).hex(), "question": f"Question {unit}?", **said})
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    sample = draw_sample(Logs(Settings(data={"logs": str(file)})))
    info = suite_info(sample, set(sample.entries), (), ())
    info = replace(info, metrics=[Metric("logs.all.score", headline=True)])
    records = [each.record("scored", score=float(each.case.reply.text)) for each in sample.entries]
    return Run(Manifest("0", "", "finished", {}, 0, {}, {}, [info]), records)


def flips(rng, shape, wrong, right):
    """Binary scores, of which these shares turn wrong and right."""
    lot, steady = rng.random(shape), rng.random(shape) < 0.7
    turned_wrong, turned_right = lot < wrong, lot >= 1 - right
    return turned_wrong | (steady & ~turned_right), turned_right | (steady & ~turned_wrong)


def repeated(rng, shape, wrong, right):
    """As `flips`, in a log that repeats its questions."""
    return flips(rng, shape, wrong, right)


def skewed(rng, shape, wrong, right):
    """Graded scores with no true change: a few units gain 0.9, and the others pay for it."""
    gains = rng.random(shape) < right
    return np.where(gains, 0.05, 0.95), np.where(gains, 0.95, 0.95 - 0.9 * right / wrong)


def near_the_floor(rng, shape, wrong, right):
    """No true change, and gates so near 0 that luck decides which of them take a share."""
    rates = np.array([0.5, *[wrong] * (shape[1] - 1)])
    return rng.random(shape) < rates, rng.random(shape) < rates


def trial(before, after, file, stop_early):
    """Whether a gate failed, and how many units ran."""
    file.write_text(baseline_text(baseline_of(before, file).suites))
    prepared = prepare_gates(Settings(baseline=file, stop_early=stop_early), after.manifest, False)
    early = EarlyStop(prepared, after.manifest)
    for count, record in enumerate(after.records, 1):
        if early.add(record):
            after = Run(replace(after.manifest, state="stopped_early"), after.records[:count])
            break
    failed = any(result.verdict == "fail" for result in decide_gates(prepared, after).results)
    return failed, len({record.unit for record in after.records})


def simulate(trials, units, gates, wrong, right, stop_early, draw=flips):
    """The share of runs that fail, and the median of the units that ran."""
    rng = np.random.default_rng([units, gates, round(100 * wrong), stop_early])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "baseline.json"
        log = partial(logged_run, rng=rng, file=Path(folder) / "log.jsonl")
        made = log if draw is repeated else run_of
        drawn = (draw(rng, (units, gates), wrong, right) for _ in range(trials))
        results = [trial(made(before), made(after), file, stop_early) for before, after in drawn]
    failed, ran = zip(*results, strict=True)
    return float(np.mean(failed)), float(np.median(ran))


def binary_log(rng, rows, rate):
    """A question and a score for each row."""
    return np.arange(rows), rng.random(rows) < rate


def skewed_log(rng, rows, rate):
    """Graded scores, of which one in 20 is 0."""
    return np.arange(rows), np.where(rng.random(rows) < 0.05, 0, rate / 0.95)


def repeating_log(rng, rows, rate):
    """Questions come by Zipf's law, and each always gets the same answer. The commonest of 2,000
    is an eighth of the rows, and the 20 commonest go wrong half as often as the others."""
    ranks = np.arange(1, 2001)
    right = rng.random(len(ranks)) >= (1 - rate) * np.where(ranks <= 20, 0.5, 1)
    asked = rng.choice(len(ranks), rows, p=1 / ranks / (1 / ranks).sum())
    return asked, right[asked]


def week_of(name, asked, scores):
    records = [
        Record(f"sim/{name}{unit}/{row}", "sim", f"{name}{unit}", name, {}, "scored", score=score)
        for row, (unit, score) in enumerate(zip(asked, scores.astype(float).tolist(), strict=True))
    ]
    plan = SuiteInfo(
        *("sim", "simulated", name, "prompts", {}, [Metric("sim.all.score", headline=True)]),
        cells=[Cell({}, [record.case for record in records])],
        units={record.unit: name for record in records},
        pooled=True,
    )
    return Run(Manifest("0", "", "finished", {}, 0, {}, {}, [plan]), records)


def unpaired_failures(draw, runs, rows, rates):
    """The share of runs that fail against a baseline of other questions."""
    rng, failed = np.random.default_rng([*rows, round(100 * rates[1])]), 0
    for _ in range(runs):
        before, after = (
            week_of(name, *draw(rng, *week)) for name, *week in zip("ab", rows, rates, strict=True)
        )
        baseline = baseline_of(before, Path())
        gates = prepare_gates(Settings(unpaired=True), after.manifest, False, baseline=baseline)
        failed += decide_gates(gates, after).results[0].verdict == "fail"
    return failed / runs


def unpaired(scale):
    scenes = [
        (binary_log, 1000, (200, 200), (0.5, 0.5)),
        *((binary_log, 400, rows, (0.96, 0.96)) for rows in ((30, 600), (600, 30))),
        *((skewed_log, 400, rows, (0.9, 0.9)) for rows in ((30, 300), (300, 30))),
        *((repeating_log, 400, rows, (0.7, 0.7)) for rows in ((300, 300), (60, 900), (900, 60))),
        (binary_log, 200, (50, 50), (0.96, 0.57)),
        (repeating_log, 200, (300, 300), (0.96, 0.57)),
    ]
    met = True
    print("scores         rows before  after  rate before  after   runs  that fail")
    for draw, usual, rows, rates in scenes:
        runs = max(1, round(usual * scale))
        failed = unpaired_failures(draw, runs, rows, rates)
        mark = "" if (failed <= 0.05 if rates[0] == rates[1] else failed >= 0.95) else "  MISSED"
        met &= not mark
        print(
            f"{draw.__name__:14} {rows[0]:11} {rows[1]:6} {rates[0]:12.2f} {rates[1]:6.2f}"
            f" {runs:6} {failed:10.1%}{mark}",
            flush=True,
        )
    return 0 if met else 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of runs")
    parser.add_argument(
        "--scores", choices=["flips", "repeated", "skewed", "near_the_floor"], nargs="+"
    )
    parser.add_argument("--most-units", type=int, default=1000, help="leaves out larger runs")
    parser.add_argument("--unpaired", action="store_true", help="runs of different questions")
    args, met = parser.parse_args(), True
    if args.unpaired:
        return unpaired(args.scale)

    def seldom(failed, _):
        return failed <= 0.05

    scenes = [
        (flips, 1000, 200, 1, 0.07, 0.01, False, lambda failed, _: failed >= 0.85),
        (flips, 1000, 200, 1, 0.07, 0.01, True, lambda failed, _: failed >= 0.85),
        (flips, 500, 1000, 1, 0.21, 0.01, True, lambda _, median: median <= 100),
        *(
            (flips, runs, units, 10, 0.1, 0.1, early, seldom)
            for runs, units in ((500, 200), (300, 30), (100, 1000))
            for early in (False, True)
        ),
        (repeated, 500, 20, 1, 0.25, 0.25, False, seldom),
        (near_the_floor, 500, 30, 10, 0.15, 0.15, False, seldom),
        *(
            (skewed, 1000, units, 1, 1 - gaining, gaining, False, seldom)
            for units, gaining in ((9, 0.1), (30, 0.05), (30, 0.1), (100, 0.1))
        ),
    ]
    print("scores          units  gates  worse  better  stop early   runs  that fail  median units")
    for draw, usual, units, gates, wrong, right, early, target in scenes:
        if units > args.most_units or (args.scores and draw.__name__ not in args.scores):
            continue
        runs = max(1, round(usual * args.scale))
        failed, median = simulate(runs, units, gates, wrong, right, early, draw)
        mark = "" if target(failed, median) else "  MISSED"
        met &= not mark
        print(
            f"{draw.__name__:15} {units:5} {gates:6} {wrong:6.0%} {right:7.0%}"
            f" {'yes' if early else 'no':>11} {runs:6} {failed:10.1%} {median:13.0f}{mark}",
            flush=True,
        )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
