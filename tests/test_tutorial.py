"""The tutorial's road, from a question file to a failing gate, on a scripted model."""

import re
import shlex
import shutil
from pathlib import Path

from pytest_rageval.cli import main

CHECKOUT = Path(__file__).parents[1]
READER = """
import csv

with open("questions.csv", encoding="utf-8") as file:
    ROWS = list(csv.DictReader(file))

def reply(messages):
    text = messages[0]["content"]
    [row] = [row for row in ROWS if row["question"] in text]
    return row["answer"] if row["context"] in text else "I don't know."
"""


def test_the_tutorial(project, capsys):
    tutorial = (CHECKOUT / "docs/tutorial.md").read_text(encoding="utf-8")
    [settings], [code] = (
        re.findall(rf"^```{language}\n(.*?)^```", tutorial, re.MULTILINE | re.DOTALL)
        for language in ("toml", "python")
    )
    commands = [shlex.split(line) for line in re.findall(r"^\$ (.*)", tutorial, re.MULTILINE)]
    copy, first, save, gate, drill = commands
    for source in copy[1:-1]:
        shutil.copy(source.replace("CLONE", str(CHECKOUT)), project.path)
    project.write("test_bot.py", code)
    project.write("pyproject.toml", re.sub(r"hf:[^\"]+", "python:reader:reply", settings))
    project.write("reader.py", READER)
    assert project.pytester.runpytest_inprocess(*first[1:]).ret == 0
    assert main(save[1:]) == 0
    assert project.run(*gate[1:]).ret == 0

    mistake = re.search(r"change `(.+?)` to `(.+?)`", tutorial)
    project.write("test_bot.py", code.replace(*mistake.groups()))
    broken = project.run(*gate[1:])
    verdicts = {gate["metric"]: gate["verdict"] for gate in broken.summary["gates"]}
    assert (broken.ret, verdicts["pipeline.retrieval.hit_rate"]) == (1, "fail")

    assert main(drill[1:]) in (0, 1)
    assert re.search(r"no passages +[\d.]+%", capsys.readouterr().out)
