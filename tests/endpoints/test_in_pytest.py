"""An endpoint through the whole plugin."""

import socket
from base64 import b64decode

import pytest

FLAGS = ("-k", "empty", "--rageval-limit=3")


@pytest.mark.parametrize("workers", [(), ("-n", "2")], ids=["serial", "xdist"])
@pytest.mark.parametrize(
    "url",
    [
        "http://me:made-up-Zq81Xw@{host}/v1",
        'http://me:made"up Zq81Xw@{host}/v1',
        "http://{host}/tok-Zq81Xw==/v1?tenant=Zq81Xw&Zq81Xw-bare",
    ],
    ids=["password", "with a quote", "path and query"],
)
def test_a_secret_in_the_url_reaches_no_file_and_no_output(server, project, workers, url):
    def echo(body):
        login = server.logins[-1] and b64decode(server.logins[-1].split()[1]).decode()
        return server.error(400, f"{server.logins[-1]} {login} {server.paths[-1]}")

    server.answer = echo
    url = url.format(host=f"127.0.0.1:{server.server_port}")
    flags = (f"--rageval-model={url}", "--junitxml=junit.xml", "--showlocals", "-v", *workers)
    misplaced = "--rageval-set=judge_api_key_env=sk-Zq81Xw-judge"
    result = project.run(*FLAGS, *flags, misplaced, "--log-level=INFO", suite="grounding")
    assert result.ret == 1
    assert [record["status"] for record in result.records] == ["error"] * 3
    assert f"127.0.0.1:{server.server_port}" in result.manifest["settings"]["model"]
    files = [project.path / "junit.xml", *result.folder.iterdir()]
    for text in (result.text, *(file.read_text(encoding="utf-8") for file in files)):
        assert "Zq81Xw" not in text


def test_endpoints_that_are_shown_alike_and_other_projects_share_no_reply(
    server, connect, ask, tmp_path
):
    host = server.url.removesuffix("/v1")
    places = [(f"{host}/{token}/v1", "a") for token in ("tok-111111", "tok-222222")]
    for url, root in 2 * [*places, (places[0][0], "b")]:
        ask(connect(model=url, model_version="1", root=tmp_path / root))
    assert len(server.bodies) == 3


def test_an_unreachable_server_is_one_message_before_any_case(project):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        result = project.run(*FLAGS, f"--rageval-model={url}", suite="grounding")
    assert result.ret != 0
    assert result.flat.count("Cannot reach") == 1, result
    assert "Traceback" not in result.text


def test_a_refused_key_is_not_tried_for_every_case(server, project):
    server.answers(server.error(401))
    result = project.run(f"--rageval-model={server.url}", suite="grounding")
    assert result.ret != 0
    assert "wants a key" in result.flat
    assert len(server.bodies) <= 4
