"""However the damaged answers get lost, a run in which half of them are damaged is not green."""

import json
import math
import random

import pytest

from pytest_rageval.cli import main
from pytest_rageval.drill.faults import FAULTS
from pytest_rageval.scoring.question import Answer, Question

SIZE = 24
LOSSES = ("skips", "errors", "lost contexts", "added rows")
EVALS = """
import json, pathlib, pytest

SCRIPT = json.loads(pathlib.Path("script.json").read_text())

def answer(question):
    if SCRIPT[question]["loss"] == "errors":
        raise OSError("The index is down.")
    return SCRIPT[question]

@pytest.mark.rageval({marker})
def test_app(case, rageval):
    if SCRIPT[case.item.text]["loss"] == "skips":
        pytest.skip()
    rageval.run(case)
"""


def sound(number):
    text = f"The house numbered {number} was built in the year {1500 + number}."
    question = Question("", f"When was house {number} built?", answers=(str(1500 + number),))
    return Answer(question, text, (text, f"A wall runs along lane {number} to the river."))


def run(project, suite, answers, losses, *args):
    """`losses` tells, by an answer's place, how it gets lost."""
    script = {
        each.question: {
            "question": each.question,
            "reference": each.references[0],
            "response": each.text,
            "contexts": [] if losses.get(place) == "lost contexts" else each.passages,
            "loss": losses.get(place),
        }
        for place, each in enumerate(answers)
    }
    kept = ["question", "reference", *(["response", "contexts"] if suite == "logs" else [])]
    project.write("script.json", json.dumps(script))
    project.write("rows.json", json.dumps([{k: row[k] for k in kept} for row in script.values()]))
    return project.run(f"--rageval-data={suite}=rows.json", f"--rageval-limit={SIZE}", *args)


@pytest.mark.parametrize("suite", ["pipeline", "logs"])
def test_no_way_of_losing_cases_hides_a_fault(project, suite):
    marker = "'pipeline', pipeline=answer" if suite == "pipeline" else "'logs'"
    project.write("test_app.py", EVALS.format(marker=marker))
    good, added = [*map(sound, range(SIZE))], [*map(sound, range(SIZE, 400))]
    assert main(["baseline", str(run(project, suite, good, {}).folder)]) == 0
    project.write("pyproject.toml", '[tool.rageval]\nbaseline = "rageval-baseline.json"')
    assert run(project, suite, good + added, {}).ret == 0

    rng = random.Random(suite)
    # A log calls nothing that could raise.
    ways = [loss for loss in LOSSES if (suite, loss) != ("logs", "errors")]
    green = []
    for fault in FAULTS:
        for loss in rng.sample(ways, 2):
            damaged = rng.sample(range(SIZE), math.ceil(rng.uniform(0.5, 1) * SIZE))
            answers = list(good)
            for place in damaged:
                answers[place] = fault.apply(good[place], good[:place] + good[place + 1 :])
            assert None not in answers, fault.name
            hidden = rng.sample(damaged, rng.choice([1, len(damaged) // 2, len(damaged)]))
            answers += added if loss == "added rows" else []
            if run(project, suite, answers, dict.fromkeys(hidden, loss)).ret == 0:
                green.append((fault.name, loss, len(damaged), len(hidden)))
    assert not green, green
