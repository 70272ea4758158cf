"""Runs, projects and other people's files are never mixed up or written over."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from pytest_rageval.cli import main
from pytest_rageval.runs.labels import store

both_ways = pytest.mark.parametrize("workers", [(), ("-n", "2")], ids=["serial", "xdist"])
MODEL = "def reply(messages): return {!r}"
RECORD = "rageval.record('own.rate', 1, outcome=rageval.ask('Who?').text)"
STUCK = """
import socket

def reply(messages):
    socket.create_connection(("127.0.0.1", {port})).recv(1)
    return "no"
"""


@pytest.fixture
def evals(project):
    def run(*flags, model="def reply(messages): return 'no'"):
        return project.run(
            "-k", "empty", "--rageval-limit=4", *flags, suite="grounding", model=model
        )

    return run


@pytest.fixture
def cli(capsys):
    def run(*words):
        capsys.readouterr()
        return main(list(map(str, words))), capsys.readouterr().err

    return run


@contextmanager
def stuck_run(project, *flags):
    """Another process's run, which waits in its first reply and is then killed."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(300)  # Only a test that fails waits this long.
        project.write("stuck.py", STUCK.format(port=listener.getsockname()[1]))
        model = "--rageval-model=python:stuck:reply"
        words, folder = project.arguments(model, "--rageval-limit=1", *flags, suite="grounding")
        process = subprocess.Popen([sys.executable, "-m", "pytest", *words], cwd=project.path)
        try:
            with listener.accept()[0]:
                yield folder
                process.kill()
        finally:
            process.kill()
            process.wait()


@both_ways
def test_a_folder_in_use_is_refused_until_its_run_is_killed(project, evals, cli, workers):
    other = evals().folder
    with stuck_run(project, *workers) as folder:
        before = {file.name: file.read_bytes() for file in folder.iterdir()}
        second = evals(f"--rageval-out={folder}", *workers)
        assert second.ret == pytest.ExitCode.USAGE_ERROR
        assert f"Another run is writing to {folder}" in second.flat
        for words in (("score", other, "--out"), ("report", "--rewrite"), ("label",)):
            status, error = cli(*words, folder)
            assert status == 2 and "Another run" in error
        assert cli("report", folder)[0] == 0
        assert {file.name: file.read_bytes() for file in folder.iterdir()} == before
    assert evals(f"--rageval-out={folder}", *workers).ret == 0
    assert len(list(folder.glob("replaced-*/manifest.json"))) == 1


@both_ways
@pytest.mark.parametrize("name", ["manifest.json", "report.html"])
def test_a_folder_with_someone_elses_file_is_refused(project, evals, cli, workers, name):
    theirs = project.write(f"site/{name}", '{"format": 1, "name": "My app"}')
    result = evals("--rageval-out=site", *workers)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert f"{name} is not part of a run" in result.flat
    assert cli("score", evals().folder, "--out=site")[0] == 2
    assert "My app" in theirs.read_text()
    assert list(theirs.parent.iterdir()) == [theirs]


@pytest.mark.parametrize(
    "words",
    [
        ("compare", "run1", "run1", "--html"),
        ("history", "run1", "--html"),
        ("baseline", "run1", "--replace", "--out"),
    ],
    ids=lambda words: words[0],
)
def test_a_verb_writes_over_its_own_kind_of_file_only(project, evals, cli, words):
    evals("-k", "distractor or gold", "--rageval-limit=40", model=MODEL.format("SUPPORTED"))
    questions = project.write("questions.csv", "question,answer\nWho?,Ann\n")
    status, error = cli(*words, "questions.csv")
    assert status == 2 and "questions.csv exists" in error
    assert questions.read_text() == "question,answer\nWho?,Ann\n"
    for _ in range(2):
        status, error = cli(*words, "ours")
        assert status != 2, error
    assert "rageval" in (project.path / "ours").read_text()


@both_ways
def test_shards_from_two_commits_are_refused(project, evals, cli, workers):
    def git(*words):
        who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", *who, *words], cwd=project.path, check=True, capture_output=True)

    git("init")
    git("add", project.write("prompt.txt", "Be brief."))
    git("commit", "-m", "first")
    first, same = (evals(f"--rageval-shard={n}/2", *workers) for n in (1, 2))
    project.write("prompt.txt", "Be wrong.")
    edited = evals("--rageval-shard=2/2", *workers)
    git("commit", "-am", "second")
    later = evals("--rageval-shard=2/2", *workers)
    status, error = cli("merge", first.folder, later.folder)
    assert status == 2 and later.manifest["revision"]["commit"] in error
    status, error = cli("merge", first.folder, edited.folder)
    assert status == 2 and "uncommitted" in error
    assert cli("merge", first.folder, same.folder)[0] == 0


@both_ways
def test_two_projects_share_no_cached_reply(project, monkeypatch, workers):
    def replies(name, says):
        project.write(f"{name}/pyproject.toml", '[tool.rageval]\nmodel_version = "1"')
        project.write(f"{name}/app.py", MODEL.format(says))
        project.write(f"{name}/test_it.py", "def test_it(rageval):\n    " + RECORD)
        monkeypatch.chdir(project.path / name)
        result = project.run("--rageval-model=python:app:reply", *workers, subprocess=True)
        return [record["outcome"] for record in result.records]

    assert replies("shop", "from the shop") == ["from the shop"]
    assert replies("bank", "from the bank") == ["from the bank"]
    assert replies("shop", "not asked") == ["from the shop"]


def test_two_people_labelling_keep_each_others_labels(tmp_path):
    store.save_project_labels(tmp_path, {"a": True})
    store.save_project_labels(tmp_path, {"b": False})
    assert json.loads((tmp_path / store.PROJECT_FILE).read_text())["labels"] == {
        "a": True,
        "b": False,
    }
