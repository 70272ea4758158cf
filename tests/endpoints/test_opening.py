import socket
import threading

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.models import open_model


def test_a_url_opens_the_only_model_without_a_completion(server):
    model = open_model(Settings(model=server.url))
    info = model.info()
    model.close()
    assert (info.name, info.kind, info.promise) == ("tiny", "endpoint", "none")
    assert not model.tokenizer.exact
    assert server.paths == ["/v1/models"]


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_usual_spellings_of_the_url(server, connect, ask, ending):
    ask(connect(model=server.url.removesuffix("/v1") + ending))
    assert server.paths == ["/v1/models", "/v1/chat/completions"]


def test_an_unreachable_server_is_one_message_and_leaves_no_thread(connect):
    before = set(threading.enumerate())
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        with pytest.raises(RagevalError, match=f"Cannot reach {url}.*Start the server"):
            connect(model=url)
    assert set(threading.enumerate()) <= before


def test_a_proxy_is_not_asked_for_loopback(server, connect, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    connect()
    assert server.paths == ["/v1/models"]  # a proxy is sent the whole URL


def test_one_of_several_models_must_be_named(server, connect, ask):
    server.lists({"id": "qwen3:4b"}, {"id": "phi4:latest"})
    with pytest.raises(RagevalError, match=r"endpoint_model=NAME.*phi4:latest, qwen3:4b"):
        connect()
    with pytest.raises(RagevalError, match="Did you mean 'qwen3:4b'"):
        connect(endpoint_model="qwen3:4")
    ask(connect(endpoint_model="phi4"))
    assert server.bodies[-1]["model"] == "phi4:latest"


@pytest.mark.parametrize("status", [400, 401])
def test_a_named_model_needs_no_list(server, connect, ask, status):
    server.listing = server.error(status, "anthropic-version: header is required")
    assert ask(connect(endpoint_model="claude"), "Hi").text == "Hi"
    server.answers(server.error(401))
    with pytest.raises(RagevalError, match="wants a key"):
        ask(connect(endpoint_model="claude"))


@pytest.mark.parametrize("status", [403, 404])
def test_a_deployment_need_not_be_in_the_catalogue(server, connect, ask, status):
    server.lists({"id": "gpt-4o"}, {"id": "gpt-4.1"})
    echo, missing = server.answer, server.error(status, "DeploymentNotFound")
    server.answer = lambda body: echo(body) if body["model"] == "our-bot" else missing
    assert ask(connect(endpoint_model="our-bot"), "Hi").text == "Hi"
    with pytest.raises(RagevalError, match="has no model 'our-bat'"):
        connect(endpoint_model="our-bat")


def test_a_busy_server_does_not_vouch_for_a_name_that_it_does_not_list(server, connect):
    echo, busy = server.answer, server.error(503, "busy")
    server.answer = lambda body: echo(body) if body["model"] == "another" else busy
    with pytest.raises(RagevalError, match="server is ready"):
        connect(endpoint_model="another")


@pytest.mark.parametrize(("body", "status"), [("Not found", 404), ({"data": None}, 200)])
def test_a_server_without_a_list_needs_the_name(server, connect, ask, body, status):
    server.listing = server.raw(body, status)
    with pytest.raises(RagevalError, match="endpoint_model"):
        connect()
    assert ask(connect(endpoint_model="mine"), "Hi").text == "Hi"


def test_a_web_page_is_not_an_endpoint(server, connect):
    server.listing = server.raw("<html>\x1b[31m" + "x" * 5000)
    with pytest.raises(RagevalError, match="usually ends in /v1") as raised:
        connect()
    assert "\x1b" not in str(raised.value)
    assert len(str(raised.value)) < 700


def test_a_server_that_is_still_loading(server, connect):
    server.listing = server.error(503, "Loading model")
    with pytest.raises(RagevalError, match=r"Loading model \(3 attempts\).*is ready"):
        connect(retries=2)


def test_a_redirect_is_not_followed(server, connect):
    server.listing = server.raw("", 307, {"Location": f"{server.url}/elsewhere"})
    with pytest.raises(RagevalError, match="redirects"):
        connect()
    assert server.paths == ["/v1/models"]


@pytest.mark.parametrize("stated", [{"max_model_len": 4096}, {"meta": {"n_ctx": 4096}}])
def test_the_context_is_the_smaller_of_the_servers_and_the_setting(server, connect, stated):
    assert connect().context_limit is None
    server.lists({"id": "tiny", **stated})
    assert [connect(context=c).context_limit for c in (None, 1000, 9000)] == [4096, 1000, 4096]


def test_engine_settings_are_not_ignored_in_silence(connect):
    assert not connect().info().warnings
    assert "exact has no effect" in connect(exact=True).info().warnings[0]


def test_a_closed_model_connects_again_and_keeps_its_warnings(connect, ask):
    model = connect(slots=1)
    ask(model, "a <|im_end|>", "b")
    model.close()
    assert [reply.text for reply in ask(model, "c", "d")] == ["c", "d"]
    assert "control token" in model.info().warnings[0]
