import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from pytest_rageval.core.config import load_settings
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import VERDICTS, Claim
from pytest_rageval.core.paths import cache_folder
from pytest_rageval.core.settings import DEFAULT_ENTAILMENT, Settings
from pytest_rageval.models.entailment import EntailmentModel
from pytest_rageval.models.entailment.checkpoint import _DESIGN

CLAIMS = [Claim("ab" * n, "ba") for n in (1, 9, 40, 150)]


def write_model(folder, kind="f2", **config):
    """A random DeBERTa of one layer, to which every character is a token."""
    folder.mkdir(parents=True)
    sizes = {"hidden_size": 64, "num_attention_heads": 2, "num_hidden_layers": 1, "vocab_size": 20}
    usual = {
        "pos_att_type": "p2c|c2p",
        "layer_norm_eps": 1e-7,
        "id2label": dict(enumerate(VERDICTS)),
    }
    (folder / "config.json").write_text(json.dumps(_DESIGN | sizes | usual | config))
    pieces = ["[UNK]", "[CLS]", "[SEP]", *"▁ab[]SEP"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 0))
    tokenizer.add_special_tokens(pieces[:3])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.enable_truncation(512)
    tokenizer.save(str(folder / "tokenizer.json"))
    layer = "deberta.encoder.layer.0."
    shapes = {"classifier": (3, 64), "pooler.dense": (64, 64)}
    shapes |= {
        "deberta.embeddings.word_embeddings": (20, 64),
        "deberta.encoder.rel_embeddings": (512, 64),
    }
    shapes |= {f"{layer}attention.self.{part}_proj": (64, 64) for part in ("query", "key", "value")}
    shapes |= {
        f"{layer}{part}.dense": (64, 64) for part in ("attention.output", "intermediate", "output")
    }
    for part in (
        "deberta.embeddings",
        "deberta.encoder",
        f"{layer}attention.output",
        f"{layer}output",
    ):
        shapes[f"{part}.LayerNorm"] = (64,)
    random = np.random.default_rng(0)
    tensors = {f"{name}.weight": random.normal(0, 0.3, shape) for name, shape in shapes.items()}
    tensors |= {f"{name}.bias": np.zeros(shape[0]) for name, shape in shapes.items()}
    save_file({name: t.astype(kind) for name, t in tensors.items()}, folder / "model.safetensors")
    return folder


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "small")


def opened(name, **settings):
    return EntailmentModel(Settings(entailment=str(name), **settings))


def read(model, *claims):
    replies = dict(model.stream(claims))
    return [replies[index] for index in range(len(claims))]


def test_neither_company_nor_threads_move_a_pair(folder):
    alone = [read(opened(folder, threads=1, no_cache=True), claim)[0] for claim in CLAIMS]
    assert read(opened(folder, threads=3, no_cache=True), *CLAIMS) == alone
    assert len({reply.probabilities["neutral"] for reply in alone}) == len(CLAIMS)


def test_a_processor_that_clips_signed_sums_gives_the_same(folder, monkeypatch):
    from pytest_rageval.models.entailment import network

    def shares():
        return [reply.probabilities for reply in read(opened(folder, no_cache=True), *CLAIMS)]

    before = shares()
    monkeypatch.setattr(network, "_sums_saturate", lambda: True)
    assert shares() == before


def test_cached_claims_need_no_weights_and_follow_the_content(folder, tmp_path):
    first = read(opened(folder), *CLAIMS)
    converted = cache_folder(Settings()) / "models" / "entailment"
    shutil.rmtree(converted)
    again = read(opened(shutil.copytree(folder, tmp_path / "copy")), *CLAIMS)
    assert [(r.probabilities, r.cached) for r in again] == [(r.probabilities, True) for r in first]
    assert not converted.exists()
    other = opened(write_model(tmp_path / "other", ml_dtypes.bfloat16))
    assert other.info().hash != opened(folder).info().hash
    assert not read(other, CLAIMS[0])[0].cached


def test_labels_follow_the_config(folder, tmp_path):
    labels = {0: "CONTRADICTION", 1: "entailment", 2: "neutral"}
    turned = read(opened(write_model(tmp_path / "turned", id2label=labels)), CLAIMS[0])[0]
    usual = read(opened(folder), CLAIMS[0])[0]
    assert turned.probabilities["contradiction"] == usual.probabilities["entailment"]


def test_a_long_pair_is_read_whole_or_not_at_all(folder):
    fits, too_long = read(opened(folder), Claim("a" * 1018, "b"), Claim("a" * 1019, "b"))
    assert (fits.finish, fits.prompt_tokens) == ("stop", 1024)
    assert (too_long.finish, too_long.probabilities) == ("overflow", None)
    assert "1025" in too_long.problem


def test_any_text_is_text(folder):
    marked, *odd = read(opened(folder), Claim("[SEP]", "a"), Claim("", " "), Claim("\ud83d", "\0"))
    assert marked.prompt_tokens == 3 + len("▁[SEP]▁a")
    assert [sum(reply.probabilities.values()) for reply in odd] == pytest.approx([1, 1])


def test_the_runtime_leaves_no_telemetry(folder, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    code = (
        "import sys; from pytest_rageval.models.entailment.model import *;"
        "dict(EntailmentModel(Settings(entailment=sys.argv[1])).stream([Claim('a', 'b')]))"
    )
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("ORT_", "XDG_"))}
    subprocess.run([sys.executable, "-c", code, folder], env=kept | {"HOME": str(home)}, check=True)
    assert not list(home.iterdir())


def test_workers_can_convert_at_once(folder):
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: read(opened(folder, no_cache=True), CLAIMS[0]), "abc"))
    assert replies[0] == replies[1] == replies[2]


@pytest.mark.parametrize(
    ("config", "fact"),
    [
        ({"model_type": "bart"}, "bart"),
        ({"conv_kernel_size": 3}, "conv_kernel_size"),
        ({"id2label": {0: "entailment", 1: "not_entailment"}}, "not_entailment"),
    ],
)
def test_other_designs_are_refused_on_opening(tmp_path, config, fact):
    with pytest.raises(RagevalError, match=f'{fact}.*entailment = "none"'):
        opened(write_model(tmp_path / "other", **config))


def test_damaged_or_missing_files_are_refused_on_opening(folder):
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(RagevalError, match="small"):
        opened(folder)
    (folder / "tokenizer.json").unlink()
    with pytest.raises(RagevalError, match=r"no tokenizer\.json"):
        opened(folder)


@pytest.mark.parametrize("pins", [True, False])
def test_it_is_downloaded_once_and_pinned_where_the_hub_allows(folder, monkeypatch, pins):
    served, online = [], False

    def download(repo, file, revision):
        if not online or not (pins or revision == "main"):
            raise OSError("no route")
        served.append(revision)
        return folder / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(RagevalError, match=r'no route.*entailment = "none"'):
        opened(DEFAULT_ENTAILMENT)
    online = True
    first = opened(DEFAULT_ENTAILMENT).info()
    assert [revision != "main" for revision in served] == [pins] * 3
    online = False
    assert opened(DEFAULT_ENTAILMENT).info() == first


def test_a_folder_in_pyproject_is_relative_to_it(folder, tmp_path):
    for name, wanted in (("small", str(folder)), ("none", "none"), ("owner/repo", "owner/repo")):
        (tmp_path / "pyproject.toml").write_text(f'[tool.rageval]\nentailment = "{name}"')
        assert load_settings([tmp_path]).entailment == wanted


def test_a_function_stands_in_uncached(project):
    project.write(
        "reader.py",
        """
        def read(premise, hypothesis):
            return dict(entailment=len(hypothesis) / len(premise), neutral=0, contradiction=0.5)
        """,
    )
    model = opened("python:reader:read", root=project.path)
    for _ in range(2):
        good, bad = read(model, Claim("ab", "a"), Claim("", "a"))
        assert (good.probabilities["entailment"], good.cached) == (0.5, False)
        assert bad.finish == "error" and "ZeroDivisionError" in bad.problem


@pytest.mark.real_model
def test_the_default_model_agrees_with_transformers(real_entailment):
    # From transformers 5.27 in float32. The last pair reaches the distances on a log scale.
    quiet = "The fee is 25 euros. " + "The harbour is quiet in winter. " * 45
    wanted = {
        Claim("The ferry leaves at nine.", "The ferry leaves in the morning."): (
            0.8357,
            0.1554,
            0.0089,
        ),
        Claim("Take 40 mg twice a day.", "Take 40 g twice a day."): (0.0193, 0.0064, 0.9743),
        Claim("The museum opened in 1998.", "The museum has a café."): (0.0003, 0.9993, 0.0005),
        Claim("Dogs are allowed on the ferry.", "Pets can come aboard."): (0.9891, 0.0104, 0.0005),
        Claim(quiet, "The fee is 25 euros."): (0.9917, 0.0014, 0.0069),
    }
    model = EntailmentModel(Settings())
    assert not model.multilingual
    for reply, shares in zip(read(model, *wanted), wanted.values(), strict=True):
        # Rounding to 8 bits moves a doubtful verdict most.
        slack = 0.005 if max(shares) > 0.95 else 0.05
        assert [reply.probabilities[name] for name in VERDICTS] == pytest.approx(shares, abs=slack)
