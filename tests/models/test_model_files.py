"""A bad model file gives one clear message, before any slow work."""

import ctypes
import struct

import gguf
import numpy as np
import pytest
from asking import ask, user
from made_models import write_tiny

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.models.header import read_header
from pytest_rageval.models.llama.library import api


def test_a_missing_file_suggests_its_neighbour(opened, made):
    with pytest.raises(RagevalError, match=r"does not exist. Did you mean '.*dense.gguf'"):
        opened(made().with_name("dens.gguf"))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("Owner/Some-Model", "write hf:Owner/Some-Model"),
        ("llama3", "A model is a .gguf path"),
        (".", "is a folder"),
        ("a\0b", "model"),
        ("x" * 5000, "A model is a .gguf path"),
        ("hf:only-a-name", "is not hf:OWNER/REPO"),
        ("hf:../..", "is not hf:OWNER/REPO"),
        ("htps://user:secret@localhost/v1", "^(?!.*secret).*does not start with http"),
    ],
    ids=range(8),
)
def test_a_spec_that_names_nothing(opened, tmp_path, monkeypatch, spec, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RagevalError, match=message):
        opened(spec)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html>", "a web page"),
        (struct.pack("<Q", 2) + b'{"a":1}', "safetensors"),
        (b"hello", "does not start with 'GGUF'"),
        (b"GGUF" + struct.pack("<IQQ", 1, 0, 0), "version 1"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 0), "not a language model"),
        (b"GGUF" + struct.pack("<IQQQ", 3, 2**63, 2**63, 2**63), "cut off or damaged"),
    ],
)
def test_a_file_that_is_no_model(opened, tmp_path, content, message):
    (path := tmp_path / "m.gguf").write_bytes(content)
    with pytest.raises(RagevalError, match=f"m.gguf.*{message}"):
        opened(path)


def test_a_file_cut_anywhere_is_noticed(made, tmp_path):
    whole, path = made().read_bytes(), tmp_path / "m.gguf"
    for size in [*range(4, 9000, 97), len(whole) // 2, len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(RagevalError, match=r"cut off.*download it again"):
            read_header(path)


def test_the_header_agrees_with_the_gguf_package(made):
    path = made("k-output")
    expected = [(t.name, t.tensor_type.name, t.n_bytes) for t in gguf.GGUFReader(path).tensors]
    assert [(t.name, t.type, t.bytes) for t in read_header(path).tensors] == expected


def test_an_architecture_that_the_engine_lacks(opened, made, tmp_path):
    (path := tmp_path / "m.gguf").write_bytes(made().read_bytes().replace(b"llama", b"newer"))
    with pytest.raises(RagevalError, match=r"cannot load.*unknown model architecture.*endpoint"):
        opened(path)


def write_bare(path, architecture="llama", tensor="token_embd.weight", kind=0, tokenizer="gpt2"):
    """A header with one tensor of 256 values, of the type with this number."""
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(1)
    writer.add_tokenizer_model(tokenizer)
    writer.add_tensor_info(tensor, (256,), np.dtype(np.float32), 1024, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    path.write_bytes(path.read_bytes() + bytes(2048))
    return path


def test_the_engine_decides_which_tensor_types_are_known(tmp_path):
    def tensor(kind):
        return read_header(write_bare(tmp_path / "m.gguf", kind=kind)).tensors[0]

    assert (tensor(42).type, tensor(43).type, tensor(43).bytes) == ("Q2_0", "F8_E4M3", 256)
    for unknown in (4, 44, 2**31):
        with pytest.raises(RagevalError, match=f"type {unknown}.*another quantisation") as raised:
            tensor(unknown)
        assert "Delete" not in str(raised.value)


@pytest.mark.parametrize(
    "sign",
    [
        {"architecture": "gptoss"},
        {"architecture": "gemma4", "tokenizer": "llama"},
        {"architecture": "gemma3", "tensor": "v.patch_embedding.weight"},
        {"architecture": "unheard-of"},
    ],
)
def test_a_file_that_only_ollama_can_read_names_its_endpoint(opened, tmp_path, sign):
    path = write_bare(tmp_path / f"sha256-{'0' * 64}", **sign)
    with pytest.raises(RagevalError, match=r"Ollama's own format.*11434/v1"):
        opened(path, chat_template="chatml")


def test_the_users_log_callback_stays_theirs_and_hears_nothing_of_ours(opened, made):
    from llama_cpp import _logger

    heard = []
    theirs = api.llama_log_callback(lambda level, text, _: heard.append(text))
    api.llama_log_set(theirs, None)
    try:
        for name in ("dense", "hybrid"):
            model = opened(made(name), threads=2)
            ask(model, [user(f"{n} asks " * 50, n, labels=("yes", "no")) for n in (1, 2, 5)])
            model.close()
        after = api.llama_log_callback()
        api.llama_log_get(ctypes.byref(after), ctypes.byref(ctypes.c_void_p()))
        after(1, b"theirs", None)
    finally:
        api.llama_log_set(_logger.llama_log_callback, None)
    assert heard == [b"theirs"]


def test_a_split_model_runs_from_any_part_and_misses_none(opened, made, tmp_path):
    write_tiny(tmp_path / "big-Q8_0.gguf", split=8)
    first, second, third = sorted(tmp_path.glob("*.gguf"))
    model = opened(second)
    assert ask(model, [user("q")]) == ask(opened(made()), [user("q")])
    assert model.info().name == "big Q8_0"
    model.close()
    third.write_bytes(third.read_bytes()[:-50])
    with pytest.raises(RagevalError, match=f"{third.name} is cut off"):
        opened(first)
    second.unlink()
    with pytest.raises(RagevalError, match=f"{second.name} is missing"):
        opened(first)
    with pytest.raises(RagevalError, match="Keep the original names"):
        opened(first.rename(tmp_path / "renamed.gguf"))


def test_a_path_in_the_settings_is_relative_to_the_project(opened, made):
    assert opened("dense.gguf", root=made().parent).info().name == "dense"


def test_pytest_prints_the_message_and_no_traceback(project, made):
    (project.path / "m.gguf").write_bytes(made().read_bytes()[:-1])
    result = project.run("--rageval-model=m.gguf", suite="grounding")
    assert result.ret not in (0, 5)
    assert result.flat.count("is cut off") == 1
    assert "Traceback" not in result.text
