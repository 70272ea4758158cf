"""hf: specs, against a folder that stands in for the hub."""

import errno
import filecmp
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gguf
import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
from asking import ask, user
from made_models import write_tiny
from safetensors.numpy import save_file

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.models import resolve_gguf
from pytest_rageval.models.convert import write
from pytest_rageval.models.hub import choose_gguf
from pytest_rageval.models.llama.template import BUILT_IN


@pytest.fixture
def hub(tmp_path, monkeypatch):
    state = SimpleNamespace(folder=tmp_path / "hub", fetched=[], error=None)
    state.folder.mkdir()

    def names(repo):
        if state.error:
            raise state.error
        return [path.name for path in state.folder.iterdir()]

    def download(repo, name):
        state.fetched.append(name)
        return str(state.folder / name)

    monkeypatch.setattr(huggingface_hub, "list_repo_files", names)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return state


def write_checkpoint(folder, config=(), tokenizer=(), tensors=(), merges=(("a", "b"),)):
    letters = [*gguf.vocab.bytes_to_unicode().values(), "ab"]
    specials = enumerate(["<|im_start|>", "<|im_end|>"], start=len(letters))
    files = {
        "config.json": {
            "architectures": ["LlamaForCausalLM"],
            "hidden_size": 64,
            "intermediate_size": 32,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "vocab_size": 260,
            "max_position_embeddings": 512,
            "tie_word_embeddings": True,
            **dict(config),
        },
        "tokenizer.json": {
            "model": {
                "type": "BPE",
                "vocab": {t: n for n, t in enumerate(letters)},
                "merges": merges,
            },
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
            "added_tokens": [{"id": n, "content": text, "special": True} for n, text in specials],
            **dict(tokenizer),
        },
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "chat_template": BUILT_IN["chatml"]},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    block = {f"self_attn.{letter}_proj": (64, 64) for letter in "qkvo"}
    block |= {"mlp.gate_proj": (32, 64), "mlp.up_proj": (32, 64), "mlp.down_proj": (64, 32)}
    block |= {"input_layernorm": (64,), "post_attention_layernorm": (64,)}
    sizes = {f"model.layers.0.{name}.weight": size for name, size in block.items()}
    sizes |= {"model.embed_tokens.weight": (260, 64), "model.norm.weight": (64,), **dict(tensors)}
    random = np.random.default_rng(0)
    weights = {
        name: random.normal(size=size).astype(np.float16) for name, size in sizes.items() if size
    }
    save_file(weights, folder / "model.safetensors")
    return weights


def resolve(quant=""):
    return resolve_gguf(f"hf:someone/model{quant}", Settings())


NAMES = ["m-Q4_K_M.gguf", "m-Q4_K_S.gguf", "m.IQ4_XS.gguf", "m-bf16.gguf", "m-UD-Q2_K_XL.gguf"]
NAMES += ["Q8_0/m-Q8_0-00001-of-00002.gguf", "a-Q6_K.gguf", "b-Q6_K.gguf"]


@pytest.mark.parametrize(
    ("quant", "index"),
    [
        *[("", 0), ("Q4_K_S", 1), ("IQ4_XS", 2), ("BF16", 3), ("UD-Q2_K_XL", 4), ("Q8_0", 5)],
        *[("B-Q6_K.GGUF", 7), ("Q6_K", None), ("F16", None), ("Q4_K", None)],
    ],
)
def test_a_quantisation_picks_its_own_file_only(quant, index):
    assert choose_gguf(NAMES, quant) == (None if index is None else NAMES[index])


@pytest.mark.parametrize(
    ("quant", "chosen", "others"),
    [
        ("", "m-MXFP4", ["eagle3-m-Q8_0", "dflash-m-Q4_0", "dspark-m-Q4_K_M"]),
        (":Q8_0", "m-Q8_0", ["mtp-m-Q8_0"]),
        (":Q4_K_XL", "m-UD-Q4_K_XL", ["m-Q4_K_M"]),
        ("", "m-UD-Q4_K_M", ["m-Q8_0"]),
        (":Q4_K_M", "m-Q4_K_M", ["m-UD-Q4_K_M"]),
    ],
)
def test_drafts_are_passed_over_and_unsloths_names_are_found(hub, quant, chosen, others):
    for name in (chosen, *others):
        (hub.folder / f"{name}.gguf").touch()
    assert resolve(quant).stem == chosen


def test_a_repositorys_gguf_is_taken_whole_and_then_needs_no_network(hub, opened):
    write_tiny(hub.folder / "m-q8_0.gguf", split=12)
    (hub.folder / "mmproj-Q8_0.gguf").touch()
    (hub.folder / "m-Q4_0.gguf").touch()
    path = resolve(":Q8_0")
    assert set(hub.fetched) == {f"m-q8_0-0000{n}-of-00002.gguf" for n in (1, 2)}
    with pytest.raises(RagevalError, match=r"no single Q4_1 file.*Did you mean 'Q4_0'"):
        resolve(":Q4_1")
    hub.error = ConnectionError("no network")
    assert resolve(":q8_0") == path
    with pytest.raises(RagevalError, match=r"Cannot download someone/model \(no network\)"):
        resolve(":Q4_0")


@pytest.mark.real_model
def test_offline_the_hubs_own_cache_converts_to_the_same_bytes(tiny_model, tmp_path):
    repo = "HuggingFaceTB/SmolLM2-135M-Instruct"
    if not isinstance(huggingface_hub.try_to_load_from_cache(repo, "model.safetensors"), str):
        pytest.skip("the checkpoint is no longer in the hub's cache")
    command = [sys.executable, "-c", "from pytest_rageval.cli import main; main()", "plan"]
    environment = {**os.environ, "HF_HUB_OFFLINE": "1", "RAGEVAL_CACHE_DIR": str(tmp_path)}
    subprocess.run([*command, f"hf:{repo}"], env=environment, capture_output=True, check=True)
    (converted,) = tmp_path.rglob("*.gguf")
    assert filecmp.cmp(converted, tiny_model, shallow=False)


def test_a_refused_repository_mentions_the_token(hub):
    hub.error = OSError()
    hub.error.response = SimpleNamespace(status_code=401)
    with pytest.raises(RagevalError, match=r"Check the name.*HF_TOKEN"):
        resolve()


def test_a_checkpoint_is_converted_once_even_when_asked_at_once(hub, opened):
    write_checkpoint(hub.folder)
    with ThreadPoolExecutor(3) as pool:
        (path,) = set(pool.map(resolve, [""] * 3))
    assert hub.fetched.count("model.safetensors") == 1
    model = opened(path)
    assert (model.info().name, model.tokenizer.count("abc")) == ("model Q8_0", 2)
    assert ask(model, [user("ab", 3, grammar="root ::= [a-z] root")])[0].reply_tokens == 3


def test_a_bfloat16_checkpoint_keeps_its_values(hub):
    weights = write_checkpoint(hub.folder)
    weights = {name: values.astype(ml_dtypes.bfloat16) for name, values in weights.items()}
    save_file(weights, hub.folder / "model.safetensors")
    stored = {tensor.name: tensor.data for tensor in gguf.GGUFReader(resolve(":F32")).tensors}
    assert np.array_equal(stored["token_embd.weight"], weights["model.embed_tokens.weight"])


@pytest.mark.parametrize("named", ["", "default"])
@pytest.mark.parametrize("is_llama3", [True, False])
def test_an_unnamed_word_cutter_is_set_for_llama_3_and_else_warned_of(
    hub, opened, monkeypatch, named, is_llama3
):
    start, end = "<|start_header_id|>" if is_llama3 else "<|im_start|>", "<|im_end|>"
    added = [{"id": 257 + n, "content": t, "special": True} for n, t in enumerate([start, end])]
    # Only Llama 3's cutter takes a known word whole, without the merges.
    write_checkpoint(hub.folder, tokenizer={"added_tokens": added}, merges=[["b", "a"]])
    describe = gguf.GGUFWriter.add_tokenizer_pre
    monkeypatch.setattr(gguf.GGUFWriter, "add_tokenizer_pre", lambda w, _: describe(w, named))
    model = opened(resolve())
    assert model.tokenizer.count("ab") == (1 if is_llama3 else 2)
    assert ("tokenizer.ggml.pre" in str(model.info().warnings)) != is_llama3


def test_rotary_halves_are_interleaved_and_nothing_else_changes(hub):
    weights = write_checkpoint(hub.folder)
    stored = {tensor.name: tensor.data for tensor in gguf.GGUFReader(resolve(":F16")).tensors}
    queries = weights["model.layers.0.self_attn.q_proj.weight"]
    assert np.array_equal(stored["blk.0.attn_q.weight"][[0, 1, 2, 33]], queries[[0, 16, 1, 48]])
    assert np.array_equal(
        stored["blk.0.attn_v.weight"], weights["model.layers.0.self_attn.v_proj.weight"]
    )


def test_a_granites_scalars_reach_the_engine(hub, opened, tmp_path):
    def log_odds(**config):
        write_checkpoint(hub.folder, config)
        cache = tmp_path / str(len(hub.fetched))
        model = opened(resolve_gguf("hf:someone/model:F32", Settings(cache_dir=cache)))
        (reply,) = ask(model, [user("ab", 1, labels=("x", "y"))])
        return np.log(reply.probabilities["x"] / reply.probabilities["y"])

    llama = log_odds()
    granite = {"architectures": ["GraniteForCausalLM"], "attention_multiplier": 32**-0.5}
    assert log_odds(**granite, logits_scaling=8) == pytest.approx(llama / 8, rel=1e-3)
    for scalar in ("attention_multiplier", "embedding_multiplier", "residual_multiplier"):
        assert log_odds(**{**granite, scalar: 0.01}) != pytest.approx(llama, rel=1e-3)


def test_a_smollm3_layer_with_positions_computes_as_a_llamas(hub, opened, tmp_path):
    found = {}
    for family in ("Llama", "SmolLM3"):
        write_checkpoint(hub.folder, {"architectures": [f"{family}ForCausalLM"]})
        path = resolve_gguf("hf:someone/model:F32", Settings(cache_dir=tmp_path / family))
        (reply,) = ask(opened(path), [user("ab", 1, labels=("x", "y"))])
        architecture = gguf.GGUFReader(path).fields["general.architecture"].contents()
        found[architecture] = np.log(reply.probabilities["x"] / reply.probabilities["y"])
    assert found["smollm3"] == pytest.approx(found["llama"], rel=1e-3)


SMOLLM3 = {"architectures": ["SmolLM3ForCausalLM"]}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"config": {"architectures": ["Qwen2ForCausalLM"]}}, "Qwen2ForCausalLM"),
        ({"config": {**SMOLLM3, "no_rope_layers": [0]}}, "rotary positions"),
        ({"config": {**SMOLLM3, "no_rope_layer_interval": 1}}, "rotary positions"),
        ({"config": {"attention_bias": True}}, "attention_bias"),
        ({"config": {"hidden_act": "gelu"}}, "hidden_act"),
        ({"config": {"quantization_config": {"bits": 4}}}, "quantization_config"),
        ({"config": {"rope_scaling": {"type": "yarn", "factor": 4}}}, "yarn"),
        ({"config": {"vocab_size": 100}}, "more tokens"),
        ({"config": {"num_attention_heads": None}}, "malformed"),
        ({"tokenizer": {"normalizer": {"type": "NFC"}}}, "byte-level BPE"),
        ({"tokenizer": {"pre_tokenizer": {"type": "Metaspace"}}}, "cuts words"),
        ({"tensors": {"model.layers.0.self_attn.q_norm.weight": (32,)}}, "q_norm"),
        ({"tensors": {"lm_head.weight": (260, 64)}}, "lm_head"),
        ({"tensors": {"model.norm.weight": None}}, "lacks the tensor"),
        ({"tensors": {"model.norm.weight": (32,)}}, "implies"),
    ],
)
def test_what_cannot_be_rendered_faithfully_is_refused(hub, changes, reason):
    write_checkpoint(hub.folder, **changes)
    with pytest.raises(RagevalError, match=f"faithfully.*{reason}.*convert_hf_to_gguf"):
        resolve()
    assert ("model.safetensors" in hub.fetched) == ("tensors" in changes)


def test_a_conversion_that_fills_the_disk_leaves_nothing(hub, monkeypatch, tmp_path):
    def fill(source, target, quant):
        target.write_bytes(b"GGUF")
        raise OSError(errno.ENOSPC, "No space left on device")

    write_checkpoint(hub.folder)
    monkeypatch.setattr(write, "quantise", fill)
    with pytest.raises(RagevalError, match=r"No space left.*cache_dir"):
        resolve_gguf("hf:someone/model", Settings(cache_dir=tmp_path))
    assert not list(tmp_path.rglob("*.gguf"))
