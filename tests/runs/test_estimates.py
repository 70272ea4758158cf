import json
from dataclasses import replace

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.manifest import Cell, Manifest, SuiteInfo
from pytest_rageval.core.metrics import Auroc, Difference, Metric
from pytest_rageval.core.records import Record
from pytest_rageval.reports.wording import number
from pytest_rageval.runs.estimates import Estimator
from pytest_rageval.runs.folder import Run, RunWriter, open_run
from pytest_rageval.runs.serial import record_line

METRICS = [
    Metric("s.a.score", {"arm": "a"}, chance=("blind", "deaf")),
    Metric("s.b.score", {"arm": ("b",)}),
    Metric("s.all.weighted", weight="weight"),
    Metric("s.all.conditional", value="given", empty_reason="nothing was known"),
    Difference("s.gap.score", "s.a.score", "s.b.score"),
    Auroc("s.all.auroc", "score", {"arm": "a"}, {"arm": "b"}),
]


def record(unit, arm, score, status="scored", **values):
    values = {"weight": 3.0 if arm == "a" else 1.0, "blind": 0.25, "deaf": unit / 2, **values}
    return Record(f"s/{unit}/{arm}", "s", str(unit), "c", {"arm": arm}, status, None, score, values)


RECORDS = [
    *(record(0, "a", 1.0), record(1, "a", 0.5), record(2, "a", 0.0, "unparsed")),
    *(record(0, "b", 0.25), record(1, "b", 0.75), record(2, "b", None, "overflow")),
]


def run_of(records):
    cells = [Cell({"arm": arm}, [f"s/{unit}/{arm}" for unit in range(3)]) for arm in "ab"]
    info = SuiteInfo("s", "test", "d", "p", {}, METRICS, cells, dict.fromkeys("012", "c"))
    return Run(Manifest("0", "now", "finished", {}, 0, {}, {}, [info]), records)


def test_each_kind_of_metric():
    figures = Estimator(run_of(RECORDS)).figures()
    assert {name: (figure.value, figure.n) for name, figure in figures.items()} == {
        "s.a.score": (0.5, 3),
        "s.b.score": (0.5, 2),
        "s.all.weighted": (pytest.approx(5.5 / 11), 3),
        "s.all.conditional": (None, 0),
        "s.gap.score": (0.25, 2),
        "s.all.auroc": (0.5, 3),
    }
    assert (figures["s.a.score"].chance, figures["s.a.score"].garbled) == (0.5, 1)
    assert figures["s.b.score"].unmeasured == 1
    assert figures["s.all.conditional"].reason == "nothing was known"


def test_the_order_of_arrival_changes_nothing():
    assert Estimator(run_of(RECORDS[::-1])).figures() == Estimator(run_of(RECORDS)).figures()


def test_garbled_replies_can_count_as_either_end():
    assert Estimator(run_of(RECORDS)).figure("s.a.score", garbled_as=1).value == 2.5 / 3


def test_a_missing_record_is_unmeasured():
    figure = Estimator(run_of(RECORDS[1:])).figure("s.a.score")
    assert (figure.partial, figure.unmeasured, figure.n) == (True, 1, 2)


@pytest.fixture
def folder(tmp_path):
    writer = RunWriter(tmp_path, run_of([]).manifest)
    for each in RECORDS:
        writer.append(record_line(replace(each, problem="line\u2028break \ud800")))
    writer.close()
    return tmp_path


def test_a_stored_run_gives_the_same_figures(folder):
    stored = open_run(folder)
    assert stored.manifest.suites[0].metrics == METRICS
    assert Estimator(stored).figures() == Estimator(run_of(RECORDS)).figures()


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("records.jsonl", '"score":0.5', '"score":NaN', "line 2 is damaged"),
        ("records.jsonl", '"unparsed"', '"great"', "line 3 is damaged"),
        ("records.jsonl", '{"case":"s/1/b"', "{{", "line 5 is damaged"),
        ("manifest.json", '"format": ', '"format": 9', "Upgrade"),
        ("manifest.json", '"finished"', '"done"', "state"),
        ("manifest.json", '"suites"', '"sweets"', "is damaged"),
    ],
)
def test_damage_is_named(folder, file, old, new, words):
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(RagevalError, match=words):
        open_run(folder)


def test_a_manifest_never_holds_a_urls_secret():
    from pytest_rageval.core.config import settings_json
    from pytest_rageval.core.settings import Settings

    stored = settings_json(Settings(model="https://me:hunter2@localhost:1/v1?key=hunter2"))
    assert "hunter2" not in json.dumps(stored)


def test_a_near_miss_is_not_printed_as_perfect():
    printed = [number(value) for value in (0.996, 0.004, 1, -0.0, 0.666, None)]
    assert printed == ["0.996", "0.004", "1.00", "0.00", "0.67", "n/a"]
