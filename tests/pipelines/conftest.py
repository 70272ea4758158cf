import textwrap

import pytest

# Finds the evidence for all but each fourth door, and misreads each third.
APP = """
import os, signal, threading

def number(question):
    return int(question.split()[-1][:-1])

def answer(question, passages=None):
    n = number(question)
    with open("calls.txt", "a") as log:
        log.write(f"{n}\\n")
    found = [f"Door {n} opens with code{n}x."] if n % 4 else ["Doors are green."]
    return f"code{n}x" if n % 3 else "a guess", found if passages is None else passages
"""
TEST = """
import asyncio, os, signal, threading, pytest, app
{code}
@pytest.mark.rageval({suite!r}, pipeline={pipeline})
def test_app(case, rageval{arguments}):
    {body}
"""


class Doors:
    """A project with twelve questions."""

    def __init__(self, project):
        self.project = project
        project.write("app.py", APP)
        rows = [f"What opens door {n}?,code{n}x,Door {n} opens with code{n}x.\n" for n in range(12)]
        project.write("doors.csv", "question,answer,context\n" + "".join(rows))
        self.test()

    def test(
        self, code="", pipeline="app.answer", body="rageval.run(case)", takes="", suite="pipeline"
    ):
        self._suite, arguments = suite, f", {takes}" if takes else ""
        code = textwrap.dedent(code)
        text = TEST.format(
            code=code, pipeline=pipeline, body=body, arguments=arguments, suite=suite
        )
        self.project.write("test_app.py", text)

    def run(self, *flags, model=None, subprocess=False, **keys):
        keys = [f"--rageval-set=pipeline.{key}={value}" for key, value in keys.items()]
        data = f"--rageval-data={self._suite}=doors.csv"
        return self.project.run(data, *keys, *flags, model=model, subprocess=subprocess)

    def calls(self):
        """The doors that were asked about since the last look, in order."""
        log = self.project.path / "calls.txt"
        calls = log.read_text().split() if log.exists() else []
        log.write_text("")
        return [int(call) if call.isdigit() else call for call in calls]

    @staticmethod
    def rates(result):
        return {name: figure for name, figure in result.metrics.items() if not figure["unit"]}

    @staticmethod
    def replies(result):
        return {record["case"]: record["exchanges"][0]["reply"] for record in result.records}


@pytest.fixture
def doors(project, monkeypatch):
    monkeypatch.setattr("pytest_rageval.running.calls._FIRST_PAUSE", 0)
    return Doors(project)
