"""A judge behind a server that asks for no key."""

import json
import math

import pytest


@pytest.mark.parametrize(
    ("said", "likeliest", "correct"),
    [
        ("Yes", None, 1),
        ("No", {"No": 0.9, "Yes": 0.1}, 0),
        ("yes", {"yes": 0.9, "No": 0.02, "Yes": 0.01}, 1),
        ("Banana", None, None),
        ("Banana", {"Banana": 0.99, "Yes": 0.0002, "No": 0.0001}, None),
    ],
)
def test_its_verdict_is_read_with_and_without_probabilities(
    server, project, monkeypatch, said, likeliest, correct
):
    monkeypatch.delenv("RAGEVAL_JUDGE_API_KEY", raising=False)
    row = {"question": "Where from?", "response": "Wharf.", "reference": "Cinder Quay"}
    project.write("log.jsonl", json.dumps(row))
    top = [{"token": token, "logprob": math.log(p)} for token, p in (likeliest or {}).items()]
    logprobs = likeliest and {"content": [{"top_logprobs": top}]}
    server.answers(server.reply(said, "length", logprobs=logprobs))
    flags = ("--rageval-data=logs=log.jsonl", f"--rageval-judge={server.url}")
    result = project.run(*flags, suite="logs")
    assert result.metrics["logs.all.accuracy"]["value"] == correct
    assert result.ret == (correct is None)


@pytest.mark.parametrize("way", ["shown", "hidden", "refused"])
def test_a_judge_that_thinks_needs_no_setting(server, project, way):
    thought = {"reasoning_content": "Hm"} if way == "shown" else {}
    cut = server.reply(None, "length", message=thought)
    if way == "refused":
        cut = server.error(400, "Could not finish as max_tokens or model output limit was reached")
    done = server.reply("Yes", tokens=300, message=thought)
    server.answer = lambda body: done if body["max_tokens"] > 300 else cut
    row = {"question": "Where from?", "response": "Wharf.", "reference": "Cinder Quay"}
    project.write("log.jsonl", json.dumps(row))
    flags = ("--rageval-data=logs=log.jsonl", f"--rageval-judge={server.url}")
    result = project.run(*flags, suite="logs")
    assert (result.ret, result.metrics["logs.all.accuracy"]["value"]) == (0, 1)
    assert "extra_reply_tokens" not in result.text
    assert result.manifest["judge"]["engine"]["labels"] == "read from the text"
