"""Secrets reach nothing that is stored or printed, and hiding them moves no score."""

import json

import pytest

from pytest_rageval.cli import main
from pytest_rageval.core.paths import cache_folder
from pytest_rageval.core.secrets import hide_known, redact
from pytest_rageval.core.settings import Settings

TELLTALE = "Zq81Xw"
both_ways = pytest.mark.parametrize("workers", [(), ("-n", "2")], ids=["serial", "xdist"])

EVALS = """
import pytest

@pytest.mark.rageval("pipeline", pipeline="app:answer")
def test_app(case, rageval):
    rageval.run(case)
"""

FAILING = """
import os

def connect():
    mark = "zQ81xW".swapcase()
    url = f'postgres://me:p"w/{mark}@db.internal/faq?api_key=k{mark}'
    print("connecting to", url)
    raise OSError(f"cannot reach {url} with {os.environ['SEARCH_API_KEY']!r}")

def answer(question):
    connect()
"""

PLAIN = """
import pytest, app

@pytest.fixture
def database():
    app.connect()

def test_in_setup(database, rageval): ...
def test_in_call(rageval): app.connect()
def test_skipped(rageval): pytest.skip("no " + app.os.environ["SEARCH_API_KEY"])
"""


def through(project, app, rows, *flags):
    project.write("app.py", app)
    project.write("evals/test_app.py", EVALS)
    lines = [json.dumps({"question": question, "answer": answer}) for question, answer in rows]
    project.write("questions.jsonl", "\n".join(lines))
    return project.run("--rageval-data=pipeline=questions.jsonl", *flags)


def leaks(*folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    return [file.name for file in files if TELLTALE.encode() in file.read_bytes()]


def scored_again(result, capsys):
    capsys.readouterr()
    main(["score", str(result.folder), "--out=again", "--json"])
    return json.loads(capsys.readouterr().out)


@both_ways
def test_an_exception_leaks_nowhere(project, monkeypatch, workers):
    monkeypatch.setenv("SEARCH_API_KEY", f"sk-{TELLTALE}\\'1")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "step.md"))
    project.write("test_plain.py", PLAIN)
    flags = ("--junitxml=junit.xml", "-o", "junit_logging=all", "-rA", *workers)
    result = through(project, FAILING, [("Who?", "Ann"), ("Where?", "Rome")], *flags)
    assert result.ret == 1
    assert "1 skipped" in result.last_line and "1 error" in result.last_line
    shown = "postgres://***@db.internal/faq?api_key=*** with"
    assert {shown in record["problem"] for record in result.records} == {True}
    assert f"OSError: cannot reach {shown}" in (project.path / "junit.xml").read_text()
    assert "db.internal" in (project.path / "step.md").read_text()
    assert TELLTALE not in result.text
    assert leaks(project.path) == []


@both_ways
def test_urls_in_the_data_stay_and_score_alike_again(project, capsys, monkeypatch, workers):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    link = "https://guest:guest@shop.test/postgres?page={}"
    app = f"def answer(question): return {link.format(11)!r}, [{link.format(33)!r}]"
    rows = [(f"What replaced /old?id={3 * page}?", link.format(page)) for page in (11, 22)]
    result = through(project, app, rows, *workers)
    assert result.metrics["pipeline.all.accuracy"]["value"] == 0.5
    assert "***" not in json.dumps(result.records)
    again = scored_again(result, capsys)
    assert again["metrics"] == result.summary["metrics"]
    assert not any("are kept" in note for note in again["notes"])


@both_ways
def test_a_key_in_a_reply_is_scored_and_then_hidden(project, capsys, monkeypatch, workers):
    monkeypatch.setenv("ONE_TOKEN", f"one{TELLTALE}")
    monkeypatch.setenv("OTHER_TOKEN", f"other{TELLTALE}")
    app = "import os\ndef answer(question): return os.environ['ONE_TOKEN'], ['Tokens are long.']"
    rows = [("First?", f"one{TELLTALE}"), ("Second?", f"other{TELLTALE}")]
    result = through(project, app, rows, "--rageval-fail-misses", *workers)
    assert result.metrics["pipeline.all.accuracy"]["value"] == 0.5
    assert TELLTALE not in result.text and leaks(result.folder) == []
    again = scored_again(result, capsys)
    assert again["metrics"] == result.summary["metrics"]
    assert any("held a secret" in note for note in again["notes"])


def test_a_reply_with_a_key_is_not_cached(project, monkeypatch):
    monkeypatch.setenv("MY_SECRET", f"sk-{TELLTALE}")
    model = "import os\ndef reply(messages): return os.environ['MY_SECRET']"
    flags = ("-k", "empty", "--rageval-limit=2", "--rageval-set=model_version=1")
    result = project.run(*flags, suite="grounding", model=model)
    assert [record["exchanges"][0]["reply"] for record in result.records] == ["***", "***"]
    assert leaks(result.folder, cache_folder(Settings())) == []


@pytest.mark.parametrize("key", ["api_key_env", "judge_api_key_env"])
@pytest.mark.parametrize("given", [f"sk-{TELLTALE}", f"gsk_{TELLTALE}", "AKIA81XW81XW81XW81XW"])
def test_a_key_in_place_of_its_variable_is_hidden(project, key, given):
    flags = ("-k", "empty", "--rageval-limit=1", f"--rageval-set={key}={given}")
    result = project.run(*flags, suite="grounding", model="def reply(messages): return 'no'")
    assert result.manifest["settings"][key] == "***"
    assert given not in json.dumps(result.manifest)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("redis://:p@ss@cache:6379/0", "redis://***@cache:6379/0"),
        ("https://token@git.test/a.git failed", "https://***@git.test/a.git failed"),
        ("for url 'https://a.test/q?k=1.2&sig=x%3D'.", "for url 'https://a.test/q?k=***&sig=***'."),
        ("with url: /search?key=abc (Caused by", "with url: /search?key=*** (Caused by"),
        ("<a href=/q?a=1&amp;key=abc>", "<a href=/q?a=***&amp;key=***>"),
        ("https://a.test/cb#access_token=abc", "https://a.test/cb#access_token=***"),
        ("https://a.test/@ann, or write to b@c.test. Why? x=1", None),
    ],
)
def test_urls_in_a_message(text, shown):
    assert redact(text) == (shown or text) == redact(redact(text))


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("OPENAI_API_KEY", "sk-abc123", True),
        ("PGPASSWORD", "hunter2", True),
        ("db_pass", "correct horse", True),
        ("OPENAI_API_KEY", "ollama", False),
        ("MAX_TOKENS", "128000", False),
        ("TOKENIZER", "bert-base-uncased", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__, False),
    ],
)
def test_which_variables_are_secret(monkeypatch, name, value, hidden):
    monkeypatch.setenv(name, value)
    assert hide_known(f"<{value}>") == ("<***>" if hidden else f"<{value}>")


def test_a_password_in_any_variables_url_is_known(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://me:p%40ss1234@db/faq")
    assert hide_known("p@ss1234 and p%40ss1234 at db/faq") == "*** and *** at db/faq"
