import json
import shlex
import subprocess

import pytest

from pytest_rageval.cli import main

EVAL = """
import os, pytest

def answer(question):
    number = question.split()[-1].rstrip("?")
    if os.environ.get("BROKEN"):
        return "::error::\\x1b[2J no", ["Nothing of use is here."]
    return f"code{number}", [f"Door {number} opens with code{number}."]

@pytest.mark.rageval("pipeline", pipeline=answer)
def test_app(case, rageval):
    rageval.run(case)

@pytest.mark.parametrize("word", ["a/b", "c"])
def test_own(word, rageval):
    rageval.record("own.rate", 1, unit=word)
"""


@pytest.fixture
def doors(project):
    project.write("evals/test_app.py", EVAL)
    rows = [f"What opens door {n}?,code{n},Door {n} opens with code{n}." for n in range(10, 22)]
    project.write("doors.csv", "\n".join(["question,answer,context", *rows]))
    return lambda *args: project.run("evals", "--rageval-data=pipeline=doors.csv", *args)


def printed(capsys, *words):
    capsys.readouterr()
    return main(list(map(str, words))), "".join(capsys.readouterr())


def test_from_a_red_gate_to_one_case_and_its_rerun(doors, project, monkeypatch, capsys):
    before = doors().folder
    monkeypatch.setenv("BROKEN", "1")
    red = doors(f"--rageval-baseline={before}", "-k", "pipeline")
    assert red.ret == 1 and red.text.count("* What opens door") == 2
    show = red.text[red.text.index("rageval show") :].splitlines()[0]

    status, text = printed(capsys, *shlex.split(show)[1:])
    assert status == 0 and "| Nothing of use is here." in text and "in the baseline: found" in text
    assert "\x1b" not in text and not any(line.startswith("::") for line in text.splitlines())
    again = project.run(*shlex.split(text.splitlines()[-1])[1:])
    assert (again.ret, [r["case"] for r in again.records]) == (0, [shlex.split(show)[-1]])


def test_a_case_is_found_by_its_question(doors, capsys):
    run = doors().folder
    status, text = printed(capsys, "show", run, "What opens")
    assert status == 2 and "12 cases" in text and "/generation" in text
    text = printed(capsys, "show", run, "Door 17?")[1]
    assert "| code17" in text and "evidence retrieved: yes" in text
    assert printed(capsys, "show", run, "window")[0] == 2


def test_one_case_of_a_plain_test_runs_and_an_unknown_one_is_refused(doors):
    case = next(record["case"] for record in doors().records if record["unit"] == "a/b")
    assert [record["case"] for record in doors(f"--rageval-case={case}").records] == [case]
    result = doors("--rageval-case=pipeline/none/generation")
    assert result.ret == 4 and "pipeline/none/generation" in result.flat


def test_history_gives_each_run_with_its_commit_branch_and_label(doors, monkeypatch, capsys):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-qb", "trial"], ["commit", "-qm", "start", "--allow-empty"]):
        subprocess.run([*git, *words], check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    doors("--rageval-label=<b>good")
    monkeypatch.setenv("BROKEN", "1")
    folder = doors("--rageval-limit=10").folder.parent

    runs = json.loads(printed(capsys, "history", folder, "--json")[1])["runs"]
    assert [(run["commit"], run["branch"], run["label"]) for run in runs] == [
        (commit, "trial", "<b>good"),
        (commit, "trial", None),
    ]
    assert [run["metrics"][0]["value"] for run in runs] == [1, 0]
    text = printed(capsys, "history", folder, "--html=chart.html")[1]
    assert all(fact in text for fact in (commit[:8], "1.00 [0.7", "changed at run 2"))
    page = (folder / "chart.html").read_text()
    assert page.count('class="chart"') >= 3 and "<b>good" not in page
    status, text = printed(capsys, "history", folder, "--metric=pipeline.typo")
    assert status == 2 and "pipeline.typo" in text


def test_the_rerun_of_one_case_is_no_part_of_the_history(doors, capsys):
    whole = doors()
    doors(f"--rageval-case={whole.records[0]['case']}")
    runs = json.loads(printed(capsys, "history", whole.folder.parent, "--json")[1])["runs"]
    assert [run["run"] for run in runs] == [str(whole.folder)]


@pytest.mark.parametrize(
    "flag",
    [
        '--rageval-set=judge="{url}"',
        "--rageval-set=judge = {url}",
        "--rageval-candidate={url}",
    ],
)
@pytest.mark.parametrize("url", ["http://me:Zq81@a.invalid/v1", "http://a.invalid/v1?k=Zq81"])
def test_no_login_is_stored_or_printed(project, flag, url):
    project.write("evals/test_own.py", "def test_own(rageval): rageval.record('own.rate', 1)")
    result = project.run(flag.format(url=url))
    texts = [result.text, *(path.read_text() for path in result.folder.glob("*"))]
    assert not [text for text in texts if "Zq81" in text]
