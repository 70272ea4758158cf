"""The tutorial's road, from documents to a failing gate, with a scripted writer and model."""

import json
import random
import re
import shlex
import shutil
from pathlib import Path

from pytest_rageval.cli import main

CHECKOUT = Path(__file__).parents[1]
READER = """
from scripted_writer import _read

def reply(messages):
    text, _, question = messages[0]["content"].partition("\\nQuestion: ")
    return _read(text, question)
"""


def write_documents(project):
    """Sentences of made-up words, so that no two questions are alike."""
    rng = random.Random(0)

    def word(letters):
        return "".join(rng.choices("bcdfgklmnprstvaeiou", k=letters))

    for page in range(8):
        sections = (
            f"## Part {word(5)}\n\nThe {word(6)} {word(6)} of a {word(6)} is set by {word(12)} in "
            f"each {word(6)} {word(6)}. Staff look at it on each round. They note it in the book."
            for _ in range(8)
        )
        project.write(f"docs/page{page}.md", "\n\n".join(sections))


def test_the_tutorial(project, monkeypatch, capsys):
    tutorial = (CHECKOUT / "docs/tutorial.md").read_text(encoding="utf-8")
    code = (CHECKOUT / "examples/docs_bot/test_bot.py").read_text(encoding="utf-8")
    assert code in tutorial and len(code.splitlines()) <= 30
    [settings] = re.findall(r"^```toml\n(.*?)^```", tutorial, re.MULTILINE | re.DOTALL)
    commands = [shlex.split(line) for line in re.findall(r"^\$ (.*)", tutorial, re.MULTILINE)]
    assert len(commands) <= 6

    write_documents(project)
    project.write("test_bot.py", code)
    project.write("pyproject.toml", re.sub(r"hf:[^\"]+", "python:reader:reply", settings))
    project.write("reader.py", READER)
    shutil.copy(CHECKOUT / "tests/questions/scripted_writer.py", project.path)
    monkeypatch.syspath_prepend(project.path)
    questions, compare, save, gate, drill = commands
    assert main([*questions[1:], "--model=python:scripted_writer:reply"]) == 0
    assert len((project.path / "questions.jsonl").read_text().splitlines()) == 30
    assert project.pytester.runpytest_inprocess(*compare[1:]).ret == 0
    assert len(json.loads((project.path / "trial/summary.json").read_text())["candidates"]) == 3
    assert main(save[1:]) == 0
    assert project.run(*gate[1:]).ret == 0

    assert main(drill[1:]) in (0, 1)
    assert "an added invention" in capsys.readouterr().out

    mistake = re.search(r"change `(.+?)` to `(.+?)`", tutorial)
    project.write("test_bot.py", code.replace(*mistake.groups()))
    broken = project.run(*gate[1:])
    verdicts = {gate["metric"]: gate["verdict"] for gate in broken.summary["gates"]}
    assert (broken.ret, verdicts["pipeline.retrieval.hit_rate"]) == (1, "fail")
