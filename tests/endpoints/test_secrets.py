import json
import logging
import traceback
from dataclasses import replace
from urllib.parse import quote

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.records import Record
from pytest_rageval.runs.serial import record_line

KEY = "made/up+Zq81Xw"
TELLTALE = "Zq81Xw"


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    caplog.set_level(logging.DEBUG)
    yield
    assert not [r for r in caplog.get_records("call") if TELLTALE in r.getMessage()]


def refusal(action):
    """The message of the error, whose traceback must not hold the key."""
    with pytest.raises(RagevalError) as raised:
        action()
    assert TELLTALE not in "".join(traceback.format_exception(raised.value))
    return str(raised.value)


@pytest.mark.parametrize("variable", ["RAGEVAL_API_KEY", "MY_SERVERS_KEY"])
def test_the_key_is_sent_without_stray_space(server, connect, ask, monkeypatch, variable):
    ask(connect())
    monkeypatch.setenv(variable, f" {KEY}\n")
    ask(connect(api_key_env=variable))
    assert server.logins == [None, f"Bearer {KEY}"]


@pytest.mark.parametrize(
    "echo",
    [
        {"error": {"message": f"bad header Bearer {KEY}"}},
        {"error": {"message": "x" * 388 + KEY}},
        json.dumps({"headers": KEY}).replace("/", r"\/"),
        f"<html>{quote(KEY, safe='')}</html>",
        {"choices": [{"message": {"content": KEY}, "finish_reason": KEY}]},
    ],
    ids=["message", "where it is shortened", "escaped", "in a link", "reply"],
)
@pytest.mark.parametrize("status", [200, 400])
def test_an_echoed_key_is_removed(server, connect, ask, monkeypatch, echo, status):
    monkeypatch.setenv("RAGEVAL_API_KEY", KEY)
    server.answers(server.raw(echo, status))
    reply = ask(connect())
    assert reply.finish == "error"
    record = Record("s/1/a", "s", "1", "", {}, "error", problem=reply.problem)
    stored = record_line(replace(record, exchanges=[{"reply": reply.text}]))
    assert "made" not in stored


def test_a_refused_key_is_not_quoted_even_in_part(server, connect, ask, monkeypatch):
    server.answers(server.error(401, f"Incorrect key: ma****{TELLTALE}"))
    assert "wants a key" in refusal(lambda: ask(connect()))
    monkeypatch.setenv("RAGEVAL_API_KEY", KEY)
    assert "refused the key (HTTP 401)" in refusal(lambda: ask(connect()))


def test_a_placeholder_key_leaves_replies_alone(connect, ask, monkeypatch):
    monkeypatch.setenv("RAGEVAL_API_KEY", "EMPTY")
    assert ask(connect(), "EMPTY").text == "EMPTY"


def test_a_login_in_the_url_is_sent_and_not_shown(server, connect, ask):
    server.answer = lambda body: server.error(400, f"{server.logins[-1]} {TELLTALE}@")
    model = connect(model=server.url.replace("//", f"//me:{TELLTALE}%40@") + "?api-version=1")
    assert ask(model).problem == f"{server.url}: HTTP 400: Basic *** ***"
    assert server.logins == ["Basic bWU6WnE4MVh3QA=="]
    assert server.paths[-1] == "/v1/chat/completions?api-version=1"
    assert TELLTALE not in repr(model.info())


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("http://{host}/v1?api_key={key}", "RAGEVAL_API_KEY"),
        ("http://me:{key}@{host}/v1", "percent-encode"),
        ("http://me:12/{key}@{host}/v1", "percent-encode"),
        ("http://[{key}", "Write it like"),
        ("http://", "Write it like"),
    ],
)
def test_a_bad_url_is_refused_unquoted(server, connect, url, remedy):
    url = url.format(host=f"127.0.0.1:{server.server_port}", key=KEY)
    assert remedy in refusal(lambda: connect(model=url))
    assert server.paths == []


def test_a_bad_key_is_refused_unquoted(connect, monkeypatch):
    assert "MY_UNSET_KEY is not set" in refusal(lambda: connect(api_key_env="MY_UNSET_KEY"))
    assert "never the key" in refusal(lambda: connect(api_key_env=KEY))
    monkeypatch.setenv("RAGEVAL_API_KEY", f"{KEY}\nmore")
    assert "line break" in refusal(connect)
