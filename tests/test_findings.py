"""benchmarks/findings.py, on a scripted model."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
# Knows half of the codes, and believes a document only under the strict prompt.
MODEL = """
import re

def reply(messages):
    text = messages[0]["content"]
    if "primary source" in text:
        return re.findall(r"code is (\\d+)", text)[-1]
    number = int(re.search(r"Question: .*?(\\d+)", text)[1])
    return "I don't know" if number % 2 else str(5000 + number)
"""


@pytest.mark.parametrize(
    ("interval", "outcome"),
    [
        ((0.05, 0.2), "reproduced"),
        ((-0.01, 0.2), "undecided"),
        ((0.01, 0.09), "contradicted"),
        ((0.2, 0.4), "contradicted"),
        ((-0.3, -0.1), "contradicted"),
    ],
)
def test_an_outcome_needs_the_direction_and_the_published_size(monkeypatch, interval, outcome):
    monkeypatch.syspath_prepend(BENCHMARKS)
    row = importlib.import_module("studies").Row("", "", "", "", (0, 1), (0.1, 0.14))
    assert row.outcome(*interval) == outcome


def test_a_study_grows_to_its_quota_and_is_then_kept(pytester):
    pytester.makepyfile(knower=MODEL)
    rows = (
        f"What is the code of door {n}?,{5000 + n},{9000 + n},The door's code is {5000 + n}."
        for n in range(100, 140)
    )
    pytester.makefile(".csv", qa="\n".join(["question,answer,foil,context", *rows]))
    # The study itself waits for 120 known questions.
    script = "import studies, findings; vars(studies._KNOWN)['units'] = 6; findings.main()"
    command = [sys.executable, "-c", script, "conflict", "--model=python:knower:reply"]
    paths = os.pathsep.join([str(BENCHMARKS), str(pytester.path), os.environ["PYTHONPATH"]])
    options = {"text": True, "env": {**os.environ, "PYTHONPATH": paths}}

    table = subprocess.check_output([*command, "--data=qa=qa.csv"], **options)
    [line] = [line for line in table.splitlines() if "strict minus soft" in line]
    assert "| +1.00 [" in line and "| 6 |" in line
    [manifest] = pytester.path.glob(".rageval/findings/*/conflict/manifest.json")
    assert json.loads(manifest.read_bytes())["settings"]["limit"] > 6

    (pytester.path / "knower.py").unlink()
    assert subprocess.check_output(command, **options) == table
