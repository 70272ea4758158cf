"""A second context reads prompts beside the first, and changes no reply."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from asking import ask, distinct_tokens, tangle, user
from made_models import LARGE, write_hollow

from pytest_rageval.models.header import read_header
from pytest_rageval.models.llama import machine, reader, threads
from pytest_rageval.models.llama.context import EngineFailure, LlamaContext, Weights, for_slots
from pytest_rageval.models.llama.footprint import Sizer
from pytest_rageval.models.llama.layout import Layout
from pytest_rageval.models.llama.planner import Room, tokens_ahead

GIB = 2**30
PATIENCE = 300
"""Seconds. Only a test that fails waits this long."""


def read_beside(model):
    return model._engine.reader.computed if model._engine.reader else 0


def readers():
    return [one for one in threading.enumerate() if one.name == "rageval-reader"]


def all_have_ended():
    for thread in readers():
        thread.join(PATIENCE)
    return not readers()


@pytest.fixture(autouse=True)
def _plenty_of_memory(monkeypatch):
    monkeypatch.setattr(machine, "free_host_memory", lambda: 16 * GIB)


@pytest.fixture
def before_reading(monkeypatch):
    """Calls a function on the reader's thread, before each of its chunks."""
    read = LlamaContext.read

    def install(function):
        def watched(*arguments, **named):
            if threading.current_thread() in readers():
                function()
            return read(*arguments, **named)

        monkeypatch.setattr(LlamaContext, "read", watched)

    return install


@pytest.fixture
def held(before_reading, opened):
    """Holds the reader at its first chunk until `go_on` is set, at the latest as models close."""
    events = SimpleNamespace(reading=threading.Event(), go_on=threading.Event())

    def hold():
        events.reading.set()
        events.go_on.wait(PATIENCE)

    before_reading(hold)
    yield events
    events.go_on.set()


@pytest.mark.parametrize("name", ["dense", "k-output"])
@pytest.mark.parametrize(("seed", "slots", "count"), [(0, 16, 2), (1, 2, 2), (2, 5, 3)])
def test_replies_are_the_same_bit_for_bit(opened, made, name, seed, slots, count):
    first, second = tangle(seed), tangle(seed + 10)
    alone = opened(made(name), temperature=float(seed))
    model = opened(made(name), temperature=float(seed), slots=slots, threads=count)
    assert ask(model, first) == ask(alone, first)
    assert 0 < read_beside(model) < model.prompt_tokens_computed
    assert ask(model, second + first[::-1]) == ask(alone, second + first[::-1])
    assert all_have_ended()


def test_two_long_prompts_get_a_context_each(opened, made):
    model, requests = opened(made(), threads=2), [user(letter * 900) for letter in "ab"]
    replies = ask(model, requests)
    assert read_beside(model) == replies[1].prompt_tokens == model.prompt_tokens_computed / 2


def test_one_core_of_three_is_not_given_half_of_the_work(opened, made):
    model = opened(made(), threads=3)
    ask(model, [user(letter * 900) for letter in "ab"])
    assert read_beside(model) == 0


def test_questions_on_one_long_passage_do_not_read_it_twice(opened, made):
    model = opened(made(), threads=2)
    requests = [user(f"{'passage ' * 100}\n{n} is the question") for n in range(9)]
    replies = ask(model, requests)
    assert model.prompt_tokens_computed == distinct_tokens(model, requests)
    assert replies == ask(opened(made()), requests)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("k-quant", {}),
        ("window", {}),
        ("hybrid", {}),
        ("dense", {"exact": True}),
        ("dense", {"kv_type": "q8_0"}),
        ("dense", {"slots": 1}),
        ("dense", {"threads": 1}),
    ],
)
def test_one_context_does_it_all_where_two_could_differ_or_cannot_gain(opened, made, name, changes):
    model = opened(made(name), **{"threads": 2, **changes})
    ask(model, [user(letter * 90) for letter in "ab"])
    assert model._engine.reader is None


def test_it_takes_nothing_while_one_core_is_free(opened, made, monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 2)
    monkeypatch.setattr(threads.FreeCores, "__call__", lambda _: 1)
    model = opened(made(), threads=None)
    ask(model, tangle(seed=0))
    assert model._engine.reader.computed == 0


def test_what_it_fails_to_read_is_answered_all_the_same(opened, made, before_reading):
    chunks = []

    def fail_later():
        chunks.append(None)
        if len(chunks) > 2:
            raise EngineFailure("failed to allocate")

    before_reading(fail_later)
    requests = tangle(seed=0)
    assert ask(opened(made(), threads=2), requests) == ask(opened(made()), requests)
    assert len(chunks) > 2


@pytest.mark.parametrize("closed", ["before", "during", "after"])
@pytest.mark.parametrize("all_read", [False, True])
def test_a_stream_that_was_left_lends_no_reply_to_the_next(opened, made, held, closed, all_read):
    model, requests = opened(made(), threads=2, slots=4, context=1024), tangle(seed=1)
    left = model.stream([user("x" * 900), *tangle(seed=0)])
    next(left)
    assert held.reading.wait(PATIENCE) and model._engine.reader.has_tasks
    held.go_on.set()
    if all_read:
        assert all_have_ended()
    if closed == "before":
        left.close()
    stream = model.stream(requests)
    found = [next(stream)]
    if closed == "during":
        left.close()
    found += stream
    left.close()
    assert sorted(found, key=lambda pair: pair[0]) == [*enumerate(ask(opened(made()), requests))]


def test_a_stream_that_outlives_its_weights_accounts_for_every_request(opened, made):
    model, requests = opened(made(), threads=2, slots=2), tangle(seed=0)
    stream = model.stream(requests)
    found = [next(stream)]
    model.close()
    assert all_have_ended()
    found += stream
    assert sorted(index for index, _ in found) == list(range(len(requests)))
    assert found[-1][1].finish == "error"


def test_a_second_ctrl_c_frees_nothing_under_the_reader(opened, made, held, monkeypatch):
    def ctrl_c(*_):
        raise KeyboardInterrupt

    class InterruptedLock:
        __enter__ = __exit__ = ctrl_c

    model = opened(made(), threads=2)
    stream = model.stream([user(letter * 90, 1) for letter in "ab"])
    next(stream)
    assert held.reading.wait(PATIENCE)
    context = model._engine.reader._slots.context
    with monkeypatch.context() as patch:
        # These are the two places where it waits for the reader.
        patch.setattr(threading.Thread, "join", ctrl_c)
        patch.setattr(model._engine.reader, "_in_use", InterruptedLock())
        for waits_for_the_reader in (lambda: next(stream), model.close, model.close):
            with pytest.raises(KeyboardInterrupt):
                waits_for_the_reader()
            assert context.close.alive
    held.go_on.set()
    model.close()
    assert all_have_ended() and not context.close.alive


def test_a_ctrl_c_as_a_thread_starts_leaves_the_model_usable(opened, made, monkeypatch):
    model, requests, start = opened(made(), threads=2), tangle(seed=1), threading.Thread.start

    def interrupted(thread):
        start(thread)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threading.Thread, "start", interrupted)
        ask(model, tangle(seed=0))
    assert ask(model, requests) == ask(opened(made()), requests)
    assert read_beside(model)


def test_a_reader_that_finds_no_memory_costs_no_slot(opened, made, monkeypatch):
    def refuse(*_):
        raise EngineFailure("failed to allocate")

    monkeypatch.setattr(reader, "LlamaContext", refuse)
    model, requests = opened(made(), threads=2, slots=4), tangle(seed=0)
    assert ask(model, requests) == ask(opened(made()), requests)
    assert not model.info().warnings


@pytest.mark.parametrize(("source", "target"), [(0, 0), (2, 1), (3, 4)])
def test_a_saved_slot_moves_between_contexts_of_any_size(made, source, target):
    layout = Layout(0, 4, 256, invariant=True)
    weights = Weights(made(), layout, None)
    first, second = (LlamaContext(weights, replace(layout, slots=n), lambda: 1) for n in (4, 5))
    lone = LlamaContext(weights, replace(layout, slots=1), lambda: 1)
    first.read(source, 0, range(10, 40), last=False)
    lone.restore(0, for_slots(first.save(source), 1))
    second.restore(target, for_slots(lone.save(0), 5))
    assert np.array_equal(second.step([(target, 30, 7)]), first.step([(source, 30, 7)]))


@pytest.mark.parametrize(
    ("tokens", "free", "expected"),
    [(512, 16, 2048), (2048, 16, 4096), (4096, 16, 0), (512, 9, 0)],
)
def test_prompts_are_read_ahead_only_where_memory_is_spare(tmp_path, tokens, free, expected):
    sizer = Sizer(read_header(write_hollow(tmp_path / "8b.gguf", LARGE["8B-Q8_0"])), None)
    layout = Layout(0, 4, tokens, invariant=True)
    assert tokens_ahead(sizer, Room(None, 0, free * GIB), layout) == expected
