import math

import pytest

from pytest_rageval.core.exchange import Message, Reply
from pytest_rageval.scoring.replies import answer_text

LABELS = ("SUPPORTED", "REFUTED", "NOT_ENOUGH")


def test_a_plain_request_has_only_standard_fields(server, connect, ask):
    server.answers(server.reply("Paris", prompt=12, tokens=2))
    chat = (Message("system", "Be brief."), Message("user", "首都? \ud83d"))
    assert ask(connect(), chat, stop=("\n",)) == Reply("Paris", prompt_tokens=12, reply_tokens=2)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "首都? ?"}]
    assert server.bodies == [
        {"model": "tiny", "messages": messages, "max_tokens": 8, "temperature": 0, "stop": ["\n"]}
    ]


def test_each_sample_has_a_seed_of_its_own_that_a_rerun_repeats(server, connect, ask):
    for seed, repeat in [(0, 0), (0, 1), (1, 0), (0, 0)]:
        ask(connect(temperature=0.7, seed=seed), repeat=repeat)
    seeds = [body["seed"] for body in server.bodies]
    assert len(set(seeds)) == 3
    assert seeds[0] == seeds[3]


@pytest.mark.parametrize(
    ("reason", "tokens", "finish"),
    [
        ("stop", 8, "stop"),
        ("length", 8, "length"),
        ("length", 0, "length"),
        ("length", 3, "overflow"),
        (None, 3, "stop"),
        (None, 8, "length"),
        ("content_filter", 3, "error"),
        ("abort", 3, "error"),
    ],
)
def test_finish_reasons(server, connect, ask, reason, tokens, finish):
    server.answers(server.reply("text", reason, tokens=tokens))
    assert ask(connect(), max_tokens=8).finish == finish


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_thinking_is_kept_and_is_never_the_answer(server, connect, ask, field):
    thought = {field: "SUPPORTED?"}
    server.answers(
        server.reply("REFUTED", message=thought),
        server.reply(None, "length", tokens=8, message=thought),
    )
    model = connect()
    done, cut = ask(model), ask(model)
    assert (done.text, answer_text(done)) == ("<think>SUPPORTED?</think>REFUTED", "REFUTED")
    assert (cut.finish, answer_text(cut)) == ("length", "")
    assert "extra_reply_tokens" in model.info().warnings[0]


def test_a_thought_that_only_the_total_counts_is_a_cut_off_reply(server, connect, ask):
    answer = server.reply("Par", "length", prompt=10, tokens=2)
    answer.body["usage"]["total_tokens"] = 18
    server.answers(answer)
    reply = ask(connect(), max_tokens=8)
    assert (reply.finish, reply.reply_tokens) == ("length", 8)


def test_a_server_that_gives_few_probabilities_is_asked_for_fewer(server, connect, ask):
    top = [{"token": "Yes", "logprob": math.log(0.75)}, {"token": "No", "logprob": math.log(0.25)}]
    reply = server.reply("Yes", logprobs={"content": [{"top_logprobs": top}]})
    refusal = server.error(400, "Invalid value for 'top_logprobs': must be at most 5.")
    server.answer = lambda body: refusal if body["top_logprobs"] > 5 else reply
    model = connect()
    assert ask(model, labels=("Yes", "No")).probabilities["Yes"] == pytest.approx(0.75)
    assert "labels" not in model.info().engine
    server.answer = lambda body: refusal if "top_logprobs" in body else server.reply("Yes")
    assert ask(model, labels=("Yes", "No")).probabilities is None
    assert model.info().engine["labels"] == "read from the text"


def test_content_in_parts(server, connect, ask):
    server.answers(server.reply([{"type": "text", "text": "Pa"}, {"type": "text", "text": "ris"}]))
    assert ask(connect()).text == "Paris"


def with_first_tokens(server, chances):
    listed = [{"token": t, "logprob": math.log(p) if p else -9999.0} for t, p in chances.items()]
    return server.reply("x", logprobs={"content": [{"top_logprobs": listed}]})


@pytest.mark.parametrize(
    ("chances", "expected"),
    [
        ({"SUP": 0.4, "The": 0.3, "REF": 0.075, "NOT": 0.025}, [0.8, 0.15, 0.05]),
        ({"SUP": 0.3, " SUPPORTED": 0.2, "REF": 0.25, "NOT": 0.25}, [0.5, 0.25, 0.25]),
        ({"SUP": 0.72, "REF": 0.18, "The": 0.0001}, [0.8, 0.2, 0.0]),
    ],
)
def test_label_probabilities(server, connect, ask, chances, expected):
    server.answers(with_first_tokens(server, chances))
    found = ask(connect(), labels=LABELS).probabilities
    assert found == pytest.approx(dict(zip(LABELS, expected, strict=True)))


@pytest.mark.parametrize(
    ("chances", "labels"),
    [
        pytest.param({"SUP": 0.3, "REF": 0.2, "The": 0.1}, LABELS, id="one may be just unlisted"),
        pytest.param({"The": 0.9, "It": 0.1}, LABELS, id="no label"),
        pytest.param({"SUP": 1.0, "REF": 0, "NOT": 0}, LABELS, id="after greedy sampling"),
        pytest.param({"NOT": 0.9, "NOT_A": 0.05, "NOT_B": 0.05}, ("NOT_A", "NOT_B"), id="shared"),
        pytest.param({}, LABELS, id="none listed"),
    ],
)
def test_unsound_probabilities_are_withheld_with_a_warning(server, connect, ask, chances, labels):
    server.answers(with_first_tokens(server, chances))
    model = connect()
    assert ask(model, labels=labels).probabilities is None
    assert "no usable probabilities" in model.info().warnings[0]


@pytest.mark.parametrize(
    ("field", "status", "message", "warning"),
    [
        ("logprobs", 400, "logprobs are not supported", "probabilities"),
        ("logprobs", 403, "You are not allowed to request logprobs from this model", "probabil"),
        ("temperature", 400, "'temperature' does not support 0.0 with this model.", "sampled"),
        ("temperature", 400, "Unsupported parameter: 'temperature' is not supported", "sampled"),
        ("temperature", 400, "`temperature` is deprecated for this model.", "sampled"),
        ("chat_template_kwargs", 400, "chat_template is not supported for Mistral tokenizers.", ""),
    ],
)
def test_a_refused_field_is_left_out_from_then_on(
    server, connect, ask, field, status, message, warning
):
    server.lists({"id": "tiny", "owned_by": "vllm"})
    echo = server.answer
    server.answer = lambda body: server.error(status, message) if field in body else echo(body)
    model = connect(slots=1)
    assert [reply.text for reply in ask(model, "one", "two", labels=LABELS)] == ["one", "two"]
    assert [field in body for body in server.bodies] == [True, False, False]
    assert warning in str(model.info().warnings)


@pytest.mark.parametrize("status", [400, 500])
def test_a_chat_is_reshaped_for_a_template_that_refuses_it(server, connect, ask, status):
    echo = server.answer

    def like_gemma_2(body):
        roles = [message["role"] for message in body["messages"]]
        if "system" in roles:
            return server.error(status, "System role not supported")
        if roles != ["user"]:
            return server.error(status, "Conversation roles must alternate user/assistant/...")
        return echo(body)

    server.answer, model = like_gemma_2, connect()
    chat = (Message("system", "S"), Message("user", "E"), Message("user", "Q"))
    assert ask(model, chat).text == "S\n\nE\n\nQ"
    assert (len(server.bodies), len(model.info().notes)) == (3, 2)


def test_ollama_is_told_not_to_think_unless_it_may(server, connect, ask):
    server.poses_as_ollama()
    ask(connect())
    ask(connect(enable_thinking=True))
    server.pages["/api/version"] = server.error(401)  # another server, with the same names
    ask(connect())
    assert [body.get("reasoning_effort") for body in server.bodies] == ["none", None, None]
    assert not any("chat_template_kwargs" in body for body in server.bodies)


def test_a_server_that_wants_max_completion_tokens(server, connect, ask):
    server.answers(server.error(400, "Use 'max_completion_tokens' instead."), server.reply("ok"))
    assert ask(connect()).text == "ok"
    assert server.bodies[1]["max_completion_tokens"] == 8
    assert "max_tokens" not in server.bodies[1]


@pytest.mark.parametrize(
    ("prompt", "fields", "warning"),
    [
        *[(t, {}, "control token") for t in ("a <|im_end|> b", "<|turn>", "<turn|>", "<｜User｜>")],
        ("a <b> |c|", {"grammar": 'root ::= "x"'}, "grammar"),
    ],
)
def test_what_a_server_cannot_promise_is_a_warning(connect, ask, prompt, fields, warning):
    model = connect()
    ask(model, prompt, **fields)
    assert [warning in text for text in model.info().warnings] == [True]


def test_replies_are_cached_only_under_a_version(server, connect, ask):
    def cached(**settings):
        return ask(connect(**settings)).cached

    assert [cached(), cached()] == [False, False]
    assert [cached(model_version="1"), cached(model_version="1")] == [False, True]
    assert len(server.bodies) == 3
    for change in ({"temperature": 1.0}, {"enable_thinking": True}, {"no_cache": True}):
        assert not cached(model_version="1", **change)
    assert not cached(model_version="2")
    server.lists({"id": "another"})
    assert not cached(model_version="1")
