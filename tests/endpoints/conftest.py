"""A scripted OpenAI-compatible server on loopback."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from pytest_rageval.core.exchange import Message, Request
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.endpoint import client, open_endpoint


@dataclass
class Answer:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send(self.server.pages.get(self.path, self.server.listing))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.paths.append(self.path)
        self.server.bodies.append(body)
        self.server.logins.append(self.headers["Authorization"])
        self.send(self.server.answer(body))

    def send(self, answer):
        if answer is None:  # hangs up
            return
        text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in {"Content-Length": len(text.encode()), **answer.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Stub(ThreadingHTTPServer):
    """Echoes the last message, until a test gives it another `answer`."""

    request_queue_size = 64
    raw = Answer
    patience = 300
    """Seconds. Only a test that fails waits this long."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.paths, self.bodies, self.logins = [], [], []
        self.pages = {}
        self.over = threading.Event()
        self.lists({"id": "tiny"})
        self.answer = lambda body: self.reply(body["messages"][-1]["content"])
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def lists(self, *models):
        self.listing = Answer({"data": list(models)})

    def poses_as_ollama(self, context=4096):
        self.lists({"id": "qwen3:4b", "owned_by": "library"})
        self.pages["/api/version"] = Answer({"version": "0.24.0"})
        loaded = [{"name": "other:1b", "context_length": 9}]
        loaded += [{"name": "qwen3:4b", "context_length": context}]
        self.pages["/api/ps"] = Answer({"models": loaded})

    def answers(self, *answers):
        """These in turn, and the last for ever."""
        left = list(answers)
        self.answer = lambda body: left.pop(0) if len(left) > 1 else left[0]

    def hang(self, body):
        self.over.wait(self.patience)

    def stop(self):
        self.over.set()
        self.shutdown()
        self.server_close()

    @staticmethod
    def reply(text, finish="stop", prompt=10, tokens=1, message=(), **choice):
        message = {"role": "assistant", "content": text, **dict(message)}
        return Answer(
            {
                "choices": [{"message": message, "finish_reason": finish, **choice}],
                "usage": {"prompt_tokens": prompt, "completion_tokens": tokens},
            }
        )

    @staticmethod
    def error(status, message="no", headers=()):
        return Answer({"error": {"message": message}}, status, dict(headers))


@pytest.fixture(autouse=True)
def no_key_and_short_waits(monkeypatch):
    monkeypatch.delenv("RAGEVAL_API_KEY", raising=False)
    monkeypatch.setattr(client, "FIRST_BACKOFF", 0.001)


@pytest.fixture
def server():
    stub = Stub()
    yield stub
    stub.stop()


@pytest.fixture
def connect(server, tmp_path):
    models = []

    def connect(workers=1, **settings):
        settings = Settings(**{"model": server.url, "cache_dir": tmp_path / "cache", **settings})
        models.append(open_endpoint(settings, workers))
        return models[-1]

    yield connect
    for model in models:
        model.close()


@pytest.fixture
def ask():
    def ask(model, *prompts, max_tokens=8, **fields):
        """The reply to one prompt, or a list for several. A prompt is text or messages."""
        chats = [(Message("user", p),) if isinstance(p, str) else p for p in prompts or ["Hello"]]
        replies = dict(model.stream([Request(chat, max_tokens, **fields) for chat in chats]))
        return [replies[n] for n in range(len(chats))] if len(chats) > 1 else replies[0]

    return ask


@pytest.fixture(scope="session")
def program():
    def find(name, variable):
        found = os.environ.get(variable) or shutil.which(name)
        return found or pytest.skip(f"needs {name} on PATH, or its path in {variable}")

    return find


@pytest.fixture(scope="module")
def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def serving(free_port, tmp_path_factory):
    """Runs a real server on `free_port`, and gives its URL once it answers at `route`."""

    def is_ready(url):
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False).is_success

    @contextmanager
    def run(command, route, environment=None):
        url, log = f"http://127.0.0.1:{free_port}", tmp_path_factory.mktemp("server") / "log"
        with log.open("w") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
        try:
            deadline = time.monotonic() + Stub.patience
            while not is_ready(url + route):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"{url}/v1"
        finally:
            process.terminate()  # Ollama then ends its runner too
            process.wait()

    return run
