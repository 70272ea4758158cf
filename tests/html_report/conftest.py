"""A made-up run with every kind of content, and a headless browser to open it in."""

import shutil
from dataclasses import replace

import pytest

from pytest_rageval.core.findings import Curve, Excerpt, Findings, Grid, Table
from pytest_rageval.core.metrics import Difference, Figure, Metric
from pytest_rageval.core.records import Record
from pytest_rageval.reports.html import render_html
from pytest_rageval.runs.causes import worse_cases
from pytest_rageval.runs.results import Change, GateReport, GateResult, Section, Summary

APP = """
import pytest

def reply(mode, n):
    passages, green = [f"Door {n} opens with code{n}. The hall is green."], "The hall is green."
    if mode == "raises" and n % 2:
        raise ConnectionError("the index is down")
    if mode == "wordy":
        passages.append("Nothing of use is here. " * 9)
    if mode == "guesses" and n in (18, 19):
        return green, [green]
    if mode != "red":
        return green if n < 18 else f"code{n}", passages
    if n < 18 or n == 31:
        return "The moon is made of cheese.", passages
    if n < 26:
        return "I don't know.", [green]
    return green if n < 29 else "I don't know." if n < 31 else f"code{n}", passages

def code(answer):
    "It gives a code."
    return "code" in answer.text

def no_cheese(answer):
    return "cheese" not in answer.text

@pytest.fixture(params=MODES)
def bot(request):
    return lambda question: reply(request.param, int(question.split()[-1].rstrip("?")))

@pytest.mark.rageval("pipeline", pipeline="bot"CHECKS)
def test_app(case, rageval):
    rageval.run(case)
"""


class Doors:
    """A pipeline on 24 questions, about doors 10 to 33. At its best it misses the first eight."""

    def __init__(self, project):
        self._project = project
        rows = [
            f"What opens door {n}?,code{n},Door {n} opens with code{n}.,{('east', 'west')[n % 2]}"
            for n in range(10, 34)
        ]
        project.write("doors.csv", "\n".join(["question,answer,context,wing", *rows]))

    def run(self, modes, *flags, checked=0):
        checks = ", ".join(f'"{name}": {name}' for name in ("code", "no_cheese")[:checked])
        app = APP.replace("CHECKS", f", checks={{{checks}}}" if checked else "")
        self._project.write("evals/test_app.py", app.replace("MODES", str(modes.split())))
        return self._project.run("--rageval-data=pipeline=doors.csv", *flags)

    def red(self, *flags):
        return self.run("red", f"--rageval-baseline={self.run('good').folder}", *flags)

    def candidates(self):
        return self.run("good wordy red raises", "--rageval-gate=pipeline.all.accuracy>=0.5")


@pytest.fixture
def doors(project):
    return Doors(project)


class Sample:
    """Builders of reports' inputs."""

    @staticmethod
    def record(unit, prompt="Which city?", reply="Paris", suite="quiz", kind="easy", **fields):
        exchange = {"messages": [{"role": "user", "content": prompt}], "max_tokens": 8}
        record = Record(
            f"{suite}/{unit}/{kind}", suite, str(unit), "digest", {"kind": kind}, "scored"
        )
        usual = {"outcome": "right", "score": 1.0, "exchanges": [{**exchange, "reply": reply}]}
        return replace(record, **{**usual, **fields})

    @staticmethod
    def summary(metrics=(), figures=(), blocks=(), cases=1, **fields):
        rows = [metric.name for metric in metrics if metric.shown]
        section = Section("quiz", "made up", rows, {"scored": cases}, Findings(blocks))
        metrics, figures = ({item.name: item for item in items} for items in (metrics, figures))
        summary = Summary("some-model", [section], metrics, figures, GateReport(), [], [], [], [])
        return replace(summary, **fields)

    @classmethod
    def run(cls):
        """A summary, its records and the baseline's."""
        easy, hard, gap = "quiz.easy.accuracy", "quiz.hard.accuracy", "quiz.hard_minus_easy.gap"
        known, long = "quiz.known.slip_rate", "quiz.long.accuracy"
        metrics = [
            Metric(easy, {"kind": "easy"}, headline=True),
            Metric(hard, {"kind": "hard"}),
            Difference(gap, hard, easy),
            Metric(known, value="slip", better="lower"),
            Metric(long, {"kind": "long"}),
        ]
        figures = [
            Figure(easy, 0.75, 0.6, 0.9, 40, "Wilson", chance=0.5),
            Figure(hard, 0.25, 0.1, 0.4, 40, "Wilson", cases=40, garbled=3, partial=True),
            Figure(gap, -0.5, -0.8, -0.2, 40, "paired"),
            Figure(known, 0.0, 0.0, 0.3, 9, "Wilson"),
            Figure(long, None, None, None, 0, "none", "every case overflowed", unmeasured=1),
        ]
        blocks = [
            Table("Verdicts", ["", "yes", "no"], [["easy", "30", "10"], ["hard", "10", "30"]]),
            Grid("By kind", ["easy", "hard"], {"accuracy": [easy, hard], "more": [long, gap]}),
            Curve(
                "Score by length",
                "tokens",
                {"all": [(1024, easy), (2048, hard), (4096, long), (16384, known)]},
                log_x=True,
            ),
            Excerpt("Smallest failure", "\n>> a.pop()\n>> len(a)"),
        ]
        change = Change(0.95, 0.75, -0.2, -0.3, -0.1, 40, "exact", 0.004, 0.15)
        gates = GateReport(
            [
                GateResult(hard, "pass", "threshold", ">=0.2", "0.25 is at least 0.2."),
                GateResult(easy, "fail", "regression", "vs baseline", "It fell.", change),
            ],
            worse=["quiz/2/easy"],
            before={
                "quiz/1/easy": ("right", 1.0),
                "quiz/2/easy": ("right", 1.0),
                "quiz/1/hard": ("wrong", 0.0),
            },
        )
        edited = "The capital of Peru is Cusco. What is the capital of Peru?"
        details = {"expected": "Lima", "highlight": ["Cusco"], "passage": 2}
        records = [
            cls.record(1, values={"slip": 0.0}),
            cls.record(2, edited, "Cusco", outcome="foil", score=0.0, details=details),
            cls.record(1, "A newer prompt", kind="hard"),
            cls.record(
                1, kind="long", status="overflow", outcome=None, score=None, problem="600 > 512"
            ),
            cls.record(1, "Name a Zebra", suite="other", outcome="odd", score=0.5),
        ]
        baseline = [
            cls.record(2, edited, "Lima, I believe", details=details),
            cls.record(1, "An older prompt", "Rome", kind="hard", outcome="wrong", score=0.0),
            cls.record(1, "Another item", "Oslo", content="other digest"),
        ]
        compared = {"gates": gates, "worse": worse_cases(records, gates)}
        return cls.summary(metrics, figures, blocks, len(records), **compared), records, baseline


@pytest.fixture
def sample():
    return Sample


@pytest.fixture(scope="module")
def browser():
    # Playwright runs an event loop in this thread, so it must be gone before other tests start.
    sync_api = pytest.importorskip("playwright.sync_api")
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    """One tab for a module, and a list of what no report may cause."""
    page = browser.new_context(offline=True).new_page()
    page.set_default_timeout(120_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
    return page, faults


@pytest.fixture
def open_page(tab):
    page, faults = tab
    faults.clear()

    def open_page(path, scheme="light", width=1280):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.wait_for_selector("#case > *", state="attached")
        return page

    yield open_page
    page.evaluate("localStorage.clear()")
    assert faults == []


@pytest.fixture
def open_report(open_page, tmp_path):
    def open_report(summary, records=(), baseline=(), scheme="light", width=1280):
        path = tmp_path / "report.html"
        path.write_text(render_html(summary, iter(records), iter(baseline)), encoding="utf-8")
        return open_page(path, scheme, width)

    return open_report
