import pytest

from pytest_rageval.core.exchange import Message


@pytest.mark.parametrize(
    ("status", "message", "finish"),
    [
        (400, "request (600 tokens) exceeds the available context size (512 tokens)", "overflow"),
        (400, "This model's maximum context length is 512 tokens.", "overflow"),
        (400, "The prompt (length 600) is longer than the maximum model length", "overflow"),
        (500, "the input length exceeds the context length", "overflow"),
        (400, "Cannot truncate prompt with n_keep (4270) >= n_ctx (4096)", "overflow"),
        (500, "Context size has been exceeded.", "error"),
        (429, "Too many tokens per minute", "error"),
        (400, "Invalid context type", "error"),
    ],
)
def test_only_a_refusal_of_the_length_is_an_overflow(server, connect, ask, status, message, finish):
    server.answers(server.error(status, message))
    reply = ask(connect(retries=1))
    assert reply.finish == finish
    assert message in reply.problem
    assert finish == "error" or len(server.bodies) == 1


def test_an_error_code_alone_tells_an_overflow(server, connect, ask):
    server.answers(server.raw({"error": {"message": "no", "code": "context_length_exceeded"}}, 400))
    assert ask(connect()).finish == "overflow"


def test_a_stated_context_holds_by_estimate_and_by_the_servers_count(server, connect, ask):
    model = connect(context=512)
    assert "context of 512" in ask(model, "word " * 600).problem
    assert server.bodies == []
    server.answers(server.reply("x", prompt=504), server.reply("x", prompt=505))
    assert [ask(model).finish, ask(model).finish] == ["stop", "overflow"]


def count_tokens(server, characters_per_token=4, kept=sum):
    """Has the server count 30 tokens of template, and what `kept` makes of messages' sizes."""

    def answer(body):
        sizes = [len(m["content"]) // characters_per_token + 1 for m in body["messages"]]
        return server.reply("ok", prompt=30 + kept(sizes))

    server.answer = answer


@pytest.mark.parametrize("characters_per_token", [1, 4, 9])
@pytest.mark.parametrize("cut_to", [2018, 996, 1700], ids=["context", "half", "odd"])
def test_a_silent_cut_is_an_overflow(server, connect, ask, characters_per_token, cut_to):
    count_tokens(server, characters_per_token, lambda s: sum(s) if sum(s) <= 2018 else cut_to)
    model = connect()
    lengths = [300, 2000, 2100, 50_000, 1500, 2100]
    replies = [ask(model, "x" * characters_per_token * tokens) for tokens in lengths]
    assert [r.finish for r in replies] == ["overflow" if n > 2018 else "stop" for n in lengths]
    assert f"to {cut_to + 30} without saying so" in replies[2].problem


def test_a_cut_is_found_in_a_prompt_that_is_shorter_but_denser(server, connect, ask):
    model = connect()
    count_tokens(server, 9)
    assert ask(model, "x" * 18_000).finish == "stop"
    count_tokens(server, 1, lambda sizes: sum(sizes) if sum(sizes) <= 2018 else 996)
    assert ask(model, "7" * 3000).finish == "overflow"


def test_dropped_messages_are_an_overflow(server, connect, ask):
    count_tokens(server, kept=lambda sizes: sum(sizes[-18:]))
    model = connect()
    turn = Message("user", "word " * 80)
    assert [ask(model, (turn,) * n).finish for n in (18, 20)] == ["stop", "overflow"]


def test_prompts_of_one_size_are_checked_once(server, connect, ask):
    count_tokens(server)
    replies = ask(connect(slots=1), *(f"{n:03d}" + "x" * 3000 for n in range(30)))
    assert {reply.finish for reply in replies} == {"stop"}
    assert len(server.bodies) == 30 + 3


def test_a_server_that_refuses_long_prompts_is_not_checked(server, connect, ask):
    server.lists({"id": "tiny", "owned_by": "vllm"})
    ask(connect(), "x" * 9000)
    assert len(server.bodies) == 1


def test_no_count_is_a_warning_and_not_a_cut(server, connect, ask):
    server.answers(server.reply("ok", prompt=0))
    model = connect()
    assert ask(model, "x" * 9000).finish == "stop"
    assert "would go unnoticed" in model.info().warnings[0]


def test_a_reply_that_could_fill_ollamas_context_is_an_overflow(server, connect, ask):
    server.poses_as_ollama(context=512)
    server.answers(server.reply("x", prompt=504), server.reply("x", prompt=505))
    model = connect()
    fits, over = ask(model), ask(model)
    assert (fits.finish, over.finish) == ("stop", "overflow")
    assert "512" in over.problem
    assert "OLLAMA_CONTEXT_LENGTH" in over.problem


UNFINISHED = "Could not finish the message because max_tokens or model output limit was reached."


def test_a_refused_check_keeps_the_reply_and_warns(server, connect, ask):
    refusal, good = server.error(400, UNFINISHED), server.reply("ok", prompt=2000)
    server.answer = lambda body: refusal if body["max_tokens"] == 1 else good
    model = connect(slots=1)
    assert [reply.text for reply in ask(model, "x" * 8000, "y" * 9000)] == ["ok", "ok"]
    assert len(server.bodies) == 3
    assert "would go unnoticed" in model.info().warnings[0]
    assert ask(model, max_tokens=1).finish == "length"


def test_geminis_words_for_an_overflow(server, connect, ask):
    text = "The input token count (1300000) exceeds the maximum number of tokens allowed (1048576)."
    server.answers(server.raw([{"error": {"code": 400, "message": text}}], 400))
    assert ask(connect()).finish == "overflow"
