"""A LongRoPE model's factors follow from the request alone."""

import pytest
from asking import ask, user

LABELS = ("a", "b")
SHORT = [user(f"Question {n}: " + "ab" * 20 * n, 2, labels=LABELS) for n in range(1, 9)]
LONG = user("ba" * 600, 2, labels=LABELS)


def chances(replies):
    return [reply.probabilities["a"] for reply in replies]


@pytest.mark.parametrize("setting", [{}, {"exact": True}, {"threads": 2}])
def test_a_long_prompt_in_the_run_changes_no_other_reply(opened, made, setting):
    path = made("longrope")
    alone = ask(opened(path, **setting), SHORT) + ask(opened(path, **setting), [LONG])
    assert ask(opened(path, **setting), [*SHORT, LONG]) == alone
    model = opened(path, **setting)
    assert ask(model, [LONG]) + ask(model, SHORT) == [alone[-1], *alone[:-1]]


@pytest.mark.parametrize("gpu", [False, True])
def test_a_shared_cache_of_many_slots_keeps_the_short_factors(opened, made, card, gpu):
    path, kv_type = made("longrope"), "f16" if gpu else "q8_0"
    exact = [ask(opened(path, exact=True, kv_type=kv_type), [one])[0] for one in [*SHORT, LONG]]
    if gpu:
        card(2**30)
    model = opened(path, kv_type=kv_type)
    assert chances(ask(model, [*SHORT, LONG])) == pytest.approx(chances(exact), abs=0.05)
    assert model.info().promise == "none"


def test_the_factors_matter_and_are_in_the_key(opened, made, tmp_path):
    model = opened(made("longrope"), cache_dir=tmp_path)
    short, long = (user("ab" * 100, n, labels=LABELS) for n in (2, 400))
    first, second = chances(ask(model, [short, long]))
    assert abs(first - second) > 0.01
    job = model._job(short)
    key, model._engine.short_limit = model._key(job), None
    assert model._key(job) != key  # so a reply that 0.2.0 cached is not used
