import errno
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from asking import ask, tangle, user
from made_models import write_tiny

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.models import sources
from pytest_rageval.models.llama import context, planner


def entries(folder):
    return sorted(path for path in (folder / "replies").glob("*/*") if path.suffix != ".part")


def fresh(replies):
    return [replace(reply, cached=False) for reply in replies]


def test_a_cached_run_loads_no_weights(opened, made, tmp_path, monkeypatch):
    requests = tangle(seed=0)
    first = opened(made(), cache_dir=tmp_path)
    computed = ask(first, requests)
    monkeypatch.setattr(context.Weights, "__init__", lambda *_, **__: pytest.fail("loaded"))
    second = opened(made(), cache_dir=tmp_path)
    cached = ask(second, requests)
    assert all(reply.cached for reply in cached)
    assert fresh(cached) == computed
    assert second.info() == first.info()


@pytest.mark.parametrize(
    ("settings", "request_changes", "is_hit"),
    [
        ({"slots": 3, "threads": 2, "context": 999, "seed": 5}, {"repeat": 1}, True),
        ({}, {"max_tokens": 7}, False),
        ({}, {"stop": ("z",)}, False),
        ({}, {"grammar": "root ::= [a-z]"}, False),
        ({}, {"labels": ("a", "b")}, False),
        ({"temperature": 0.5}, {}, False),
        ({"kv_type": "q8_0"}, {}, False),
        ({"exact": True}, {}, False),
        ({"enable_thinking": True}, {}, False),
        ({"chat_template": "phi3"}, {}, False),
        ({"no_cache": True}, {}, False),
    ],
)
def test_only_what_can_change_a_reply_misses(
    opened, made, tmp_path, settings, request_changes, is_hit
):
    ask(opened(made(), cache_dir=tmp_path), [user("q")])
    model = opened(made(), cache_dir=tmp_path, **settings)
    assert ask(model, [replace(user("q"), **request_changes)])[0].cached == is_hit


def test_slots_count_where_no_promise_holds_and_seeds_when_sampling(opened, made, tmp_path):
    def is_hit(**settings):
        return ask(opened(made("k-quant"), cache_dir=tmp_path, **settings), [user("q")])[0].cached

    assert [is_hit(slots=n) for n in (1, 2, 1)] == [False, False, True]
    assert [is_hit(temperature=1.0, seed=n) for n in (1, 2, 1)] == [False, False, True]


def test_another_device_or_offload_misses(opened, made, tmp_path, card):
    def is_hit(**settings):
        return ask(opened(made(), cache_dir=tmp_path, **settings), [user("q")])[0].cached

    assert not is_hit()
    card(planner.MARGIN + 2**28)
    assert [is_hit(gpu_layers=n) for n in (3, 2, 0, 2)] == [False, False, True, True]


def test_another_model_at_the_same_path_misses(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_SETTLED_SECONDS", 0)
    path = write_tiny(tmp_path / "m.gguf")
    times = path.stat()
    ask(model := opened(path, cache_dir=tmp_path), [user("q")])
    model.close()
    write_tiny(path, seed=1)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert not ask(opened(path, cache_dir=tmp_path), [user("q")])[0].cached
    renamed = write_tiny(tmp_path / "same.gguf")
    assert ask(opened(renamed, cache_dir=tmp_path), [user("q")])[0].cached


def test_a_model_replaced_after_it_was_hashed_is_not_run(opened, tmp_path):
    model = opened(write_tiny(tmp_path / "m.gguf"), cache_dir=tmp_path)
    write_tiny(tmp_path / "new.gguf", seed=1).replace(tmp_path / "m.gguf")
    with pytest.raises(RagevalError, match="changed during the run"):
        ask(model, [user("q")])


def test_the_hash_is_remembered_only_for_a_file_at_rest(tmp_path, monkeypatch):
    (path := tmp_path / "file").write_bytes(b"abc")
    settings, memos = Settings(cache_dir=tmp_path), tmp_path / "models" / "hashes"
    assert sources.content_hash([path], settings).startswith("ba7816bf")
    assert not memos.exists()
    monkeypatch.setattr(sources, "_SETTLED_SECONDS", -1)
    sources.content_hash([path], settings)
    monkeypatch.setattr(sources, "open", lambda *_: pytest.fail("read again"), raising=False)
    assert sources.content_hash([path], settings).startswith("ba7816bf")


def test_damaged_entries_are_computed_again_with_a_warning(opened, made, tmp_path):
    requests = [user(f"q{n}") for n in range(5)]
    expected = ask(opened(made(), cache_dir=tmp_path), requests)
    emptied, cut, edited, swapped, sound = entries(tmp_path)
    emptied.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-9])
    edited.write_bytes(edited.read_bytes().replace(b'"text":"', b'"text":"wrong'))
    swapped.write_bytes(sound.read_bytes())
    model = opened(made(), cache_dir=tmp_path)
    replies = ask(model, requests)
    assert (fresh(replies), sum(reply.cached for reply in replies)) == (expected, 1)
    (warning,) = model.info().warnings
    assert "damaged" in warning
    assert all(reply.cached for reply in ask(opened(made(), cache_dir=tmp_path), requests))


def test_a_full_disk_warns_and_leaves_no_half_entry(opened, made, tmp_path, monkeypatch):
    expected = ask(opened(made()), [user("q")])
    write = Path.write_bytes

    def fill(path, data):
        write(path, data[:20])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fill)
    model = opened(made(), cache_dir=tmp_path)
    assert ask(model, [user("q")]) == expected
    (warning,) = model.info().warnings
    assert "No space left" in warning
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_file_in_place_of_the_cache_folder_only_warns(opened, made, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    model = opened(made(), cache_dir=tmp_path / "cache")
    assert ask(model, [user("q")]) == ask(opened(made()), [user("q")])
    assert "cache_dir" in model.info().warnings[0]


DIES_AT_THIRD_REPLY = """
import os, sys, pytest
from pytest_rageval.models import cache

def write_or_die(*arguments, write=cache.write_sealed, written=[]):
    if len(written) == 2:
        os._exit(137)  # as after a kill, nothing is closed or flushed
    written.append(write(*arguments))

cache.write_sealed = write_or_die
pytest.main(sys.argv[1:])
"""


@pytest.mark.real_model
def test_a_killed_run_resumes_and_equals_an_unbroken_one_on_two_workers(project, tiny_model):
    cache = Path(os.environ["RAGEVAL_CACHE_DIR"])
    common = ["--rageval-limit=1", "-k", "strict", f"--rageval-model={tiny_model}"]
    common += ["--rageval-set=threads=1", "--rageval-set=gpu_layers=0"]
    flags, _ = project.arguments(*common, "--rageval-slots=2", suite="conflict")
    assert project.pytester.run(sys.executable, "-c", DIES_AT_THIRD_REPLY, *flags).ret == 137
    finished = {path: path.stat().st_ino for path in entries(cache)}
    resumed = project.run(*common, "--rageval-slots=2")
    assert 2 == len(finished) < len(entries(cache))
    assert {path: path.stat().st_ino for path in finished} == finished
    unbroken = project.run(*common, "--rageval-no-cache", "-n2", subprocess=True)

    def replies(result):
        return {r["case"]: [e["reply"] for e in r["exchanges"]] for r in result.records}

    assert (resumed.ret, unbroken.ret) == (0, 0)
    assert replies(resumed) == replies(unbroken)
    assert resumed.summary["metrics"] == unbroken.summary["metrics"]
