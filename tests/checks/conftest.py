import csv

import pytest

from pytest_rageval.cli import main

APP = """
import os

def bot(question):
    door = int(question.split()[-1].rstrip("?"))
    code = "code0" if str(door) in os.environ.get("WRONG", "").split() else f"code{door}"
    rude = str(door) in os.environ.get("RUDE", "").split()
    passage = f"Door {door} opens with code{door}, stupid, or with code0."
    return f"{code}, stupid" if rude else code, [passage]
"""
TEST = """
import pytest
from app import bot
from pytest_rageval import Answer, Criterion
{above}

@pytest.mark.rageval("pipeline", pipeline=bot, checks={checks})
def test_bot(case, rageval):
    rageval.run(case)
"""
JUDGE = """
def reply(messages):
    prompt = messages[-1]["content"]
    if prompt.startswith("Criterion:"):
        print(repr(prompt), file=open("judged.txt", "a"), flush=True)
        return "No" if "stupid" in prompt else "Yes"
    return "No" if "refusal?" in prompt else "Yes"
"""


class Doors:
    """Twelve questions about doors 10 to 21, and a bot that the environment can spoil."""

    judged = "--rageval-judge=python:grader:reply"

    def __init__(self, project, monkeypatch, capsys):
        self.project, self._monkeypatch, self._capsys = project, monkeypatch, capsys
        monkeypatch.syspath_prepend(project.path)
        project.write("app.py", APP)
        project.write("grader.py", JUDGE)
        project.write("pyproject.toml", '[tool.rageval]\ndata = { pipeline = "doors.csv" }')
        project.write("conftest.py", "")
        self.columns()
        self.checks("{}")

    def columns(self, **more):
        """Each keyword is a column, as a function of the door."""
        with (self.project.path / "doors.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["question", "answer", *more])
            for n in range(10, 22):
                writer.writerow(
                    [f"What opens door {n}?", f"code{n}", *(f(n) for f in more.values())]
                )

    def checks(self, checks, above=""):
        self.project.write("test_bot.py", TEST.format(checks=checks, above=above))

    def run(self, *args, wrong=(), rude=()):
        self._monkeypatch.setenv("WRONG", " ".join(map(str, wrong)))
        self._monkeypatch.setenv("RUDE", " ".join(map(str, rude)))
        return self.project.run(*args)

    def cli(self, *words):
        self._capsys.readouterr()
        status = main(list(map(str, words)))
        return status, " ".join("".join(self._capsys.readouterr()).split())


@pytest.fixture
def doors(project, monkeypatch, capsys):
    return Doors(project, monkeypatch, capsys)
