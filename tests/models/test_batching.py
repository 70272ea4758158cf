"""Batching and prefix sharing change no reply, on tiny models of each architecture."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from asking import VERDICTS, ask, distinct_tokens, tangle, user
from made_models import Shape, write_tiny

from pytest_rageval.models.llama import invariance
from pytest_rageval.models.llama.context import EngineFailure, LlamaContext
from pytest_rageval.models.llama.prefixes import (
    LONG_PROMPT,
    SMALLEST_CHUNK,
    TILE,
    chunks,
    sharing_order,
)
from pytest_rageval.suites.grounding.suite import GRAMMAR


def cold(model, requests):
    """Each reply from freshly loaded weights."""
    replies = []
    for request in requests:
        replies += ask(model, [request])
        model.close()
    return replies


@pytest.mark.parametrize("name", ["dense", "k-output", "window"])
@pytest.mark.parametrize("temperature", [0.0, 1.0])
def test_batch_invariant_models_match_cold_runs_bit_for_bit(opened, made, name, temperature):
    requests = tangle(seed=int(temperature))
    expected = cold(opened(made(name), slots=1, temperature=temperature), requests)
    assert len({repr((r.text, r.probabilities)) for r in expected}) > len(requests) // 3
    for slots in (1, 4, 16):
        model = opened(made(name), slots=slots, temperature=temperature)
        assert ask(model, requests) == expected
        assert ask(model, requests[::-1]) == expected[::-1]
        assert model.info().promise == "batch-invariant"


@pytest.mark.parametrize("name", ["dense", "window"])
def test_long_prompts_match_cold_runs_wherever_they_part(opened, made, name):
    """Around each size at which flash attention changes its kernel."""
    text = "".join(random.Random(0).choices("abcdef", k=700))
    overhead = opened(made(name)).tokenizer.count_chat(user("").messages)
    lengths = [254, 255, 256, 257, 319, 321, 512, 513, 575, 576, 640]
    requests = [user(text[: n - overhead], 4, labels=("yes", "no")) for n in lengths]
    ends = ["", "a", "a" * 30, "a" * 39, "a" * 40, "a" * 41, "b\nb"]
    requests += [user(f"{text[:n]}\n{end}", 2) for n in (280, 300) for end in ends]
    expected = cold(opened(made(name), slots=1), requests)
    assert ask(opened(made(name)), requests[::-1]) == expected[::-1]
    threaded = opened(made(name), slots=3, threads=2)
    assert ask(threaded, requests[:-1]) + ask(threaded, requests[-1:]) == expected


def test_shared_examples_outlast_calls_that_fill_every_slot(opened, made):
    model, asked, replies = opened(made(), slots=2), [], []
    for number in range(3):
        for examples in ("first examples " * 9, "other examples " * 9):
            requests = [user(f"{examples} {number} {n}", 3) for n in range(4)]
            asked += requests
            replies += ask(model, requests)
    assert model.prompt_tokens_computed == distinct_tokens(model, asked)
    assert replies[-8:] == cold(opened(made()), asked[-8:])


def test_shared_examples_are_kept_when_their_first_prompt_ends_last(opened, made):
    model, endless = opened(made(), slots=2), "root ::= [a-z] root"
    lengths = {f"{'examples ' * 15} a": 6, f"{'examples ' * 15} b": 2, "c": 9, "d": 9}
    asked = [user(text, length, grammar=endless) for text, length in lengths.items()]
    later = [user(f"{'examples ' * 15} e")]
    ask(model, asked)
    ask(model, later)
    assert model.prompt_tokens_computed == distinct_tokens(model, asked + later)


def test_a_few_long_prompts_get_few_slots_and_more_get_more(opened, made):
    model = opened(made())
    job = model._job(user("a" * 8000))
    slots = [model._engine.load([job] * jobs).context.slots for jobs in (3, 2, 40, 3)]
    assert slots == [3, 3, 16, 16]


def test_verdicts_open_few_slots_and_replies_still_get_many(opened, made):
    model = opened(made())
    for tokens, slots in [(1, 2), (6, 16), (1, 16)]:
        ask(model, [user(f"question {n}", tokens) for n in range(20)])
        assert model._engine._slots.context.slots == slots


def test_short_questions_on_one_passage_cost_only_themselves(opened, made):
    requests = [user(f"{'passage ' * 40}\n{question}?", 1) for question in ("Who", "How long")]
    model = opened(made())
    ask(model, requests)
    assert model.prompt_tokens_computed == distinct_tokens(model, requests)


@pytest.mark.parametrize("name", ["k-quant", "window-f32", "experts", "hybrid"])
@pytest.mark.parametrize("kv_type", ["f16", "q8_0"])
def test_exact_mode_matches_cold_runs_on_any_model(opened, made, name, kv_type):
    requests = tangle(seed=2, count=12)
    expected = cold(opened(made(name), exact=True, kv_type=kv_type), requests)
    model = opened(made(name), exact=True, slots=8, kv_type=kv_type)
    assert ask(model, requests[::-1]) == expected[::-1]
    assert (model.info().promise, model.info().engine["slots"]) == ("exact", 1)
    threaded = opened(made(name), exact=True, threads=2, kv_type=kv_type)
    assert ask(threaded, requests[-2:]) == expected[-2:]
    assert opened(made(name), kv_type=kv_type).info().promise == "none"


@pytest.mark.parametrize("name", ["window-f32", "hybrid"])
@pytest.mark.parametrize("slots", [1, 5])
def test_models_that_cannot_rewind_share_prefixes_and_match_cold_runs(opened, made, name, slots):
    requests = tangle(seed=3)
    model = opened(made(name), slots=slots)
    replies = ask(model, requests)
    for reply, expected in zip(replies, cold(opened(made(name)), requests), strict=True):
        assert reply.text == expected.text
        assert (reply.probabilities or {}) == pytest.approx(expected.probabilities or {}, rel=0.05)
    slack = SMALLEST_CHUNK * len(requests)
    assert model.prompt_tokens_computed <= distinct_tokens(model, requests) + slack
    assert model.prompt_tokens_computed < sum(reply.prompt_tokens for reply in replies) * 0.6


@pytest.mark.parametrize("slots", [1, 3, 16])
def test_only_a_long_prompt_reads_shared_tokens_again(opened, made, slots):
    requests = list({request.messages: request for request in tangle(seed=4)}.values())
    model = opened(made(), slots=slots)
    long = [one for one in requests if model.tokenizer.count_chat(one.messages) >= LONG_PROMPT]
    short = [one for one in requests if one not in long]
    ask(model, short)
    assert model.prompt_tokens_computed == distinct_tokens(model, short)
    model = opened(made(), slots=slots)
    ask(model, long)
    assert 0 < model.prompt_tokens_computed - distinct_tokens(model, long) < TILE * len(long)


@pytest.mark.parametrize("length", [*range(61, 67), *range(520, 526)])
def test_a_prompts_chunks_keep_to_its_kernels(opened, made, batches, length):
    model = opened(made())
    text = "x" * (length - model.tokenizer.count_chat(user("").messages))
    ask(model, [user("loads the model", 1)])
    batches.clear()
    ask(model, [user(text, 1), user(text, 1, stop=("!",))])
    # The line of x ends 11 tokens before the prompt does.
    tiled = length - 11 if length >= LONG_PROMPT else 0
    for rows in batches:
        is_tiled = rows[0].position < tiled
        assert (len(rows) >= TILE, rows[-1].position < tiled) == (is_tiled, is_tiled)
        assert len(rows) >= SMALLEST_CHUNK


def reference_probability(llama, tokens, start):
    llama.reset()
    llama.eval(tokens)
    logits = llama.scores[start - 1 : len(tokens) - 1].astype(float)
    odds = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return math.exp(sum(odds[row, token] for row, token in enumerate(tokens[start:])))


@pytest.mark.parametrize("name", ["window-f32", "hybrid"])
@pytest.mark.parametrize("space", ["", " "])
def test_label_probabilities_equal_a_plain_pass_over_each_label(opened, made, name, space):
    from llama_cpp import Llama

    labels = ("ab", "abc", "acd", "ba")
    model = opened(made(name))
    request = user("weigh these " * 9, labels=labels, grammar=f'root ::= "{space}" [a-z]+')
    prompt = list(model.tokenizer.prompt(request.messages).tokens) + [5] * len(space)
    llama = Llama(str(made(name)), logits_all=True, verbose=False, n_threads=1, n_threads_batch=1)
    first_byte = 6
    raw = {
        label: reference_probability(
            llama, prompt + [first_byte + b for b in label.encode()], len(prompt)
        )
        for label in labels
    }
    raw["ab"] -= raw["abc"]
    expected = {label: value / sum(raw.values()) for label, value in raw.items()}
    assert ask(model, [request])[0].probabilities == pytest.approx(expected, rel=0.03)


def test_labels_that_the_reply_passes_through_score_the_same(opened, made):
    labels = ("yes", "yet", "no")
    grammars = ['root ::= "!" | "no"', 'root ::= "yes"', 'root ::= "ye!"', 'root ::= "no more"']
    replies = ask(opened(made()), [user("q", 9, labels=labels, grammar=g) for g in grammars])
    assert [reply.text for reply in replies[1:]] == ["yes", "ye!", "no more"]
    assert all(reply.probabilities == replies[0].probabilities for reply in replies)


def test_labels_are_scored_with_the_space_that_the_reply_takes(opened, made):
    model, seen = opened(made()), set()
    for n in range(12):
        verdict = '("SUPPORTED" | "REFUTED" | "NOT_ENOUGH")'
        grammars = [GRAMMAR.format(*VERDICTS), f'root ::= " " {verdict}', f"root ::= {verdict}"]
        either, spaced, bare = ask(
            model, [user(f"q{n}" * n, 4, labels=VERDICTS, grammar=g) for g in grammars]
        )
        assert spaced.probabilities != bare.probabilities
        assert either == (spaced if either.text[0] == " " else bare)
        seen.add(either.text[0] == " ")
    assert seen == {True, False}


def test_labels_alone_cost_their_prompts_and_keep_them_for_later_calls(opened, made, monkeypatch):
    model, requests = opened(made(), slots=4), [user("loads the model", 1)]
    ask(model, requests)
    monkeypatch.delattr(LlamaContext, "step")
    for question in ("first question", "second question", "third question"):
        asked = [
            user(f"{passage * 40} {question}", 1, labels=("y", "n"), grammar="root ::= [yn]")
            for passage in "abc"
        ]
        assert all(reply.probabilities for reply in ask(model, asked))
        requests += asked
    assert model.prompt_tokens_computed == distinct_tokens(model, requests)


def test_samples_follow_the_models_probabilities(opened, made):
    model = opened(made(), temperature=1.0)
    letters = tuple("abcd")
    requests = [
        user("q", 1, grammar="root ::= [a-d]", labels=letters, repeat=n) for n in range(600)
    ]
    replies = ask(model, requests)
    seen = Counter(reply.text for reply in replies)
    for letter, probability in replies[0].probabilities.items():
        assert seen[letter] / 600 == pytest.approx(probability, abs=0.06)


def test_a_stream_closed_early_leaves_the_model_sound(opened, made):
    requests = tangle(seed=5)
    model = opened(made(), slots=4)
    stream = model.stream(requests)
    next(stream)
    stream.close()
    assert ask(model, requests) == ask(opened(made()), requests)


def test_a_stream_that_outlives_its_weights_errs_and_does_not_crash(opened, made):
    model = opened(made(), slots=2)
    stream = model.stream(tangle(seed=5))
    next(stream)
    model.close()
    assert [reply for _, reply in stream][-1].finish == "error"


def test_a_longer_request_later_gets_a_larger_context(opened, made):
    model, long = opened(made()), user("x" * 1500)
    ask(model, [user("short")])
    assert ask(model, [long]) == ask(opened(made()), [long])


def test_a_prompt_and_reply_may_fill_the_context_exactly(opened, made):
    model = opened(made(), context=512)
    room = 512 - model.tokenizer.count_chat(user("q").messages)
    endless = "root ::= [a-z] root"
    full, over = ask(model, [user("q", room, grammar=endless), user("q", room + 1)])
    assert (full.finish, len(full.text), over.finish) == ("length", room, "overflow")


def test_a_failed_step_fails_only_the_running_requests(opened, made, monkeypatch):
    requests = [user(f"question {n}", 4, grammar="root ::= [a-z] root") for n in range(4)]
    expected = ask(opened(made()), requests)
    step, failures = LlamaContext.step, [EngineFailure("device lost")]

    def flaky(context, rows):
        if failures:
            raise failures.pop()
        return step(context, rows)

    monkeypatch.setattr(LlamaContext, "step", flaky)
    replies = ask(opened(made(), slots=2), requests)
    assert [reply.finish for reply in replies[:2]] == ["error", "error"]
    assert replies[2:] == expected[2:]


def test_weights_that_give_no_number_are_an_error_not_a_reply(opened, tmp_path):
    path = write_tiny(tmp_path / "rotten.gguf", Shape(quant="F32"))
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)
    (reply,) = ask(opened(path), [user("q")])
    assert reply.finish == "error"
    assert "damaged" in reply.problem


def test_the_promise_is_withdrawn_where_the_kernels_break_it(opened, made, tmp_path, monkeypatch):
    monkeypatch.setattr(invariance, "should_be_invariant", lambda header: True)
    model = opened(made("window-f32"), cache_dir=tmp_path)
    ask(model, [user("q")])
    assert model.info().promise == "none"
    assert opened(made("window-f32"), cache_dir=tmp_path).info().promise == "none"


def test_the_walk_starts_with_the_earliest_request():
    prompts = [(9, 9), (1, 2, 3), (9, 1), (1, 2), (9, 9), (1, 5)]
    assert sharing_order(prompts) == [0, 4, 2, 1, 3, 5]


def test_the_last_chunk_is_never_too_small():
    assert list(chunks(3, 132, 8, 128)) == [(3, 124), (124, 132)]
    assert list(chunks(0, 129, 1, 128)) == [(0, 128), (128, 129)]
