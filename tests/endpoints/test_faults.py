import asyncio
import socket
import threading
import time
from email.utils import formatdate

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Message, Request
from pytest_rageval.models.endpoint.chat import MOST_FAILURES_IN_A_ROW


@pytest.mark.parametrize(
    ("slots", "workers", "at_once"), [(3, 1, 3), (None, 1, 4), (4, 2, 2), (1, 3, 1)]
)
def test_as_many_requests_run_at_once_as_there_are_slots(
    server, connect, ask, slots, workers, at_once
):
    together = threading.Barrier(at_once, timeout=server.patience)
    running, counts = [], []

    def answer(body):
        running.append(body)
        counts.append(len(running))
        together.wait()
        time.sleep(0.02)  # lets one too many arrive; no right client can fail by it
        running.pop()
        return server.reply(body["messages"][0]["content"])

    server.answer = answer
    prompts = [str(n) for n in range(3 * at_once)]
    assert [reply.text for reply in ask(connect(workers, slots=slots), *prompts)] == prompts
    assert max(counts) == at_once


def test_closing_a_stream_early_frees_the_slot_and_sends_no_more(server, connect, ask):
    echo = server.answer
    server.answer = lambda b: (server.hang if "slow" in str(b["messages"]) else echo)(b)
    model = connect(slots=1)
    prompts = ["first", *(f"slow {n}" for n in range(20))]
    stream = model.stream([Request((Message("user", text),), 8) for text in prompts])
    assert next(stream)[1].text == "first"
    stream.close()
    assert ask(model, "next").text == "next"
    assert len(server.bodies) <= 3


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504, None])
def test_a_passing_fault_is_tried_again(server, connect, ask, status):
    fault = status and server.error(status)
    server.answers(fault, fault, server.reply("at last"))
    assert ask(connect()).text == "at last"


def test_retries_run_out_and_the_error_stays_with_its_request(server, connect, ask):
    echo = server.answer
    server.answer = lambda b: server.error(500, "boom") if "bad" in str(b["messages"]) else echo(b)
    bad, good = ask(connect(retries=2), "bad", "good")
    assert (bad.finish, good.text) == ("error", "good")
    assert "HTTP 500: boom (3 attempts)" in bad.problem


def test_requests_that_crowd_a_shared_context_go_one_at_a_time(server, connect, ask):
    together, busy = threading.Barrier(4, timeout=server.patience), threading.Lock()
    crowded = server.error(500, "Context size has been exceeded.")

    def answer(body):
        if not any(answered):
            together.wait()
            answered.append(True)
            return crowded
        if not busy.acquire(blocking=False):
            return crowded
        time.sleep(0.01)  # lets a second one arrive; no right client can fail by it
        busy.release()
        return server.reply("fine")

    answered, server.answer = [], answer
    model = connect(retries=0)
    assert [reply.text for reply in ask(model, *"abcdefgh")] == ["fine"] * 8
    assert "one at a time" in model.info().warnings[0]


def test_a_bad_request_is_not_tried_again(server, connect, ask):
    server.answers(server.error(400, "roles must alternate"))
    assert "roles must alternate" in ask(connect()).problem
    assert len(server.bodies) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_every_request(server, connect, ask, as_date):
    arrivals, resume = [], []

    def answer(body):
        arrivals.append(time.time())
        if resume:
            return server.reply("fine")
        resume.append(int(time.time()) + 2 if as_date else time.time() + 0.3)
        after = formatdate(resume[0], usegmt=True) if as_date else "0.3"
        return server.error(429, headers={"Retry-After": after})

    server.answer = answer
    replies = ask(connect(slots=1, retries=0), "one", "two")
    assert [reply.finish for reply in replies] == ["error", "stop"]
    assert arrivals[1] >= resume[0] - 0.01


@pytest.mark.parametrize("after", ["soon", "-5", "nan", "Wed, 21 Oct 2015 07:28:00 GMT"])
def test_a_useless_retry_after_is_ignored(server, connect, ask, after):
    server.answers(server.error(429, headers={"Retry-After": after}), server.reply("fine"))
    assert ask(connect()).text == "fine"


def test_a_spent_quota_is_not_waited_for(server, connect, ask):
    server.answers(server.error(429, "quota", {"Retry-After": "86400"}))
    with pytest.raises(RagevalError, match="pause of 86,400 s"):
        ask(connect())


def test_a_time_out_is_tried_once_more(server, connect, ask, monkeypatch):
    with monkeypatch.context() as patch:
        # Only the call that hangs may run out of time, and not the listing of models.
        patch.setattr(asyncio, "wait_for", lambda call, _seconds: call)
        model = connect(timeout=0.05)
    server.answer = server.hang
    reply = ask(model)
    assert reply.finish == "error"
    assert "no answer within 0.05 s; raise timeout, or lower slots (2 attempts)" in reply.problem


def test_a_server_that_dies_ends_the_stream_with_one_message(server, connect, ask):
    model = connect()
    server.stop()
    with socket.socket() as silent:  # keeps the port ours
        silent.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        silent.bind(server.server_address)
        with pytest.raises(RagevalError, match="Cannot reach"):
            ask(model, "one", "two")


def test_a_server_that_fails_everything_is_given_up(server, connect, ask):
    server.answers(server.error(500, "out of memory"))
    with pytest.raises(RagevalError, match=r"requests in a row.*out of memory"):
        ask(connect(slots=1, retries=0), *map(str, range(500)))
    assert len(server.bodies) == MOST_FAILURES_IN_A_ROW


def test_a_missing_route_ends_the_stream(server, connect, ask):
    server.answers(server.error(404, "model not found"))
    with pytest.raises(RagevalError, match="no chat completions for 'tiny'"):
        ask(connect())


@pytest.mark.parametrize(
    "body",
    [
        "",
        "{",
        "[]",
        pytest.param("[" * 100_000, id="deep"),
        {},
        {"choices": []},
        {"choices": [None]},
        {"choices": [{"message": {"content": 7}}]},
        {"error": "failed after the status was sent"},
    ],
)
def test_a_malformed_answer_is_an_error_and_never_an_empty_reply(server, connect, ask, body):
    server.answers(server.raw(body))
    assert ask(connect()).finish == "error"
