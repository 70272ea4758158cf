"""The pages of scripted runs, of candidates and of a history, on a phone and on a desk."""

import pytest

from pytest_rageval.cli import main
from pytest_rageval.core.manifest import Cell, Manifest, SuiteInfo
from pytest_rageval.core.metrics import Difference, Metric
from pytest_rageval.core.records import Record
from pytest_rageval.runs.folder import write_run

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=120_000)

WIDTHS = (390, 1280)


def lists(page, doors):
    questions = page.locator("#case-list .question")
    expect(questions).to_have_count(len(doors))
    assert sorted(questions.all_inner_texts()) == [f"What opens door {n}?" for n in doors]


def open_door(page, number):
    page.locator("#case-list button", has_text=f"door {number}?").click()
    expect(page.locator("#case h3")).to_contain_text(f"door {number}?")
    return page.locator("#case")


def test_causes_and_gates_lead_to_their_own_questions(doors, open_page):
    red = doors.red("--rageval-gate=pipeline.retrieval.hit_rate>=0.9")
    unfaithful, unfound = [*range(10, 18), 31], list(range(18, 26))
    for width in WIDTHS:
        page = open_page(red.folder / "report.html", width=width)
        expect(page.locator("#case-count")).to_have_text("24 questions")
        for link, found in [
            (".causes >> text=22 questions got worse", range(10, 32)),
            (".causes >> text=was not retrieved", unfound),
            (".causes >> text=the answer is wrong", [26, 27, 28, 31]),
            (".causes >> text=declined", [29, 30]),
            (".causes >> text=unsupported", unfaithful),
            (".gates >> text=8 questions missed", unfound),
            (".gates >> text=pipeline.all.faithfulness", unfaithful),
            (".gates >> text=pipeline.all.accuracy", range(18, 32)),
        ]:
            page.click(link)
            lists(page, found)
        page.click("[type=reset]")
        page.select_option("[name=outcome]", "unfaithful")
        lists(page, unfaithful)
        page.select_option("[name=outcome]", "wrong")
        lists(page, [*range(10, 18), 26, 27, 28, 31])

        case = open_door(page, 31)
        expect(case.locator(".cause")).to_contain_text("was retrieved, and the answer is wrong")
        rows = [" ".join(row.split()) for row in case.locator(".verdicts tr").all_inner_texts()]
        assert "evidence retrieved yes, in passage 1 yes, in passage 1" in rows
        assert "supported by its passages yes no. Its passages do not support it." in rows
        assert "with_evidence" not in case.text_content()
        expect(case.locator(".evidence")).to_contain_text("Door 31 opens")


def test_slices_checks_latency_and_the_drill_are_in_the_report(doors, open_page):
    gate = "--rageval-gate=pipeline.all.accuracy[wing=west]>=0.5"
    folder = doors.run("good", gate, "--rageval-set=pipeline.slice_by=wing", checked=1).folder
    main(["drill", str(folder), "--set=baseline_metrics=pipeline.retrieval.hit_rate"])
    for width in WIDTHS:
        page = open_page(folder / "report.html", width=width)
        page.click('.heat [data-name="pipeline.all.accuracy[wing=east]"] a')
        lists(page, range(10, 34, 2))
        expect(page.locator('tr[data-name$="accuracy[wing=west]"]')).to_contain_text("pass")
        expect(page.locator('tr[data-name="pipeline.checks.code"] .value')).to_have_text("0.67")
        page.click("[type=reset]")
        page.select_option("[name=cause]", "the check code failed")
        lists(page, range(10, 18))
        expect(open_door(page, 12)).to_contain_text("It gives a code.")
        expect(page.locator("tbody", has_text="latency median")).to_contain_text("Seconds")
        drill = page.locator("section", has_text="never caught")
        expect(drill.locator("tr", has_text="no passages")).to_contain_text("hit_rate")


def test_candidates_start_with_the_conclusion_and_lead_to_each_report(doors, open_page):
    folder = doors.candidates().folder
    for width in WIDTHS:
        page = open_page(folder / "report.html", width=width)
        expect(page.locator("#conclusion")).to_be_in_viewport()
        expect(page.locator("#verdict")).to_have_text("2 of 4 candidates failed")
        expect(page.locator(".runs tbody").last).to_contain_text("12 questions had an error")
        expect(page.locator('td[data-name$="all.accuracy (raises)"] a')).to_have_text("n/a")
        chart = page.locator(".curve", has_text="pipeline.all.accuracy")
        assert chart.locator(".sideways").count() == 3
        good, wordy, red = (mark.bounding_box() for mark in chart.locator(".chart .mark").all())
        assert good["x"] + 50 < wordy["x"] and good["y"] + 30 < red["y"]
        page.click(".runs a:text-is('wordy')")
        expect(page.locator("h1")).to_contain_text("wordy")
        assert "wordy" in page.title()


def stored(folder, day, misses, candidate=None):
    """A run in which `misses` of 20 hard cases miss, and no easy one."""
    records = [
        Record(f"q/{n}/{kind}", "q", str(n), "c", {"kind": kind}, "scored", score=score)
        for n in range(20)
        for kind, score in (("easy", 1.0), ("hard", float(n >= misses)))
    ]
    kinds = ("easy", "hard")
    cells = [Cell({"kind": k}, [r.case for r in records if r.tags["kind"] == k]) for k in kinds]
    metrics = [
        Metric("q.easy.rate", {"kind": "easy"}, better="lower", headline=True),
        Metric("q.hard.rate", {"kind": "hard"}, headline=True),
        Difference("q.gap.rate", "q.hard.rate", "q.easy.rate", headline=True),
    ]
    info = SuiteInfo("q", "made up", "d", "p", {}, metrics, cells, {r.unit: "c" for r in records})
    selection, commit = {"candidate": candidate} if candidate else {}, {"commit": f"c0ffee0{day}ab"}
    started = f"2025-03-0{day}T05:06:07+00:00"
    manifest = Manifest("1", started, "finished", {}, 0, {}, selection, [info], revision=commit)
    write_run(folder, manifest, records)
    main(["report", str(folder)])


def test_a_history_draws_each_candidate_and_a_signed_metric_as_they_are(
    open_page, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for day in (1, 2):
        for name, misses in (("a", 0), ("b", 9), ("c", 18)):
            stored(tmp_path / "runs" / f"day #{day}" / name, day, misses, name)
        (tmp_path / "runs" / f"day #{day}" / "summary.json").write_text("{}")
    stored(tmp_path / "runs" / "alone", 3, 9, "b")
    assert main(["history", "runs"]) == 0
    for width in WIDTHS:
        page = open_page(tmp_path / ".rageval" / "history.html", width=width)
        expect(page.locator(".chart").first).to_be_in_viewport()
        expect(page.locator(".curve figcaption")).to_have_text(
            ["q.easy.rate lower is better", "q.gap.rate", "q.hard.rate"]
        )
        gap = page.locator(".curve", has_text="q.gap.rate")
        lines = [
            [mark.bounding_box()["y"] for mark in line.locator(".mark").all()]
            for line in gap.locator(".chart .series").all()
        ]
        assert [(len(ys), len(set(ys))) for ys in lines] == [(2, 1), (3, 1), (2, 1)]
        top, zero, bottom = (
            float(rule.get_attribute("y1")) for rule in gap.locator(".chart > line").all()[::-2]
        )
        point = gap.locator('g[data-name="q.gap.rate (2 b)"]')
        height = float(point.locator(".mark").get_attribute("transform").split()[1][:-1])
        assert (zero - height) / (zero - top) == pytest.approx(-0.45, abs=0.01) and height < bottom
        assert "c0ffee02" in point.text_content()
        expect(gap.locator(".chart .x", has_text="c0ffee02")).to_be_visible()
        point.locator(".mark").click()
        page.wait_for_url("**/day%20%232/b/report.html*")
        page.go_back()
        page.click(".runs a:text-is('3 b')")
        page.wait_for_url("**/alone/report.html")
