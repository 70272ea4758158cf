"""A loaded entailment model. Each pair runs alone on one thread, so nothing else can move it."""

import json
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime
from filelock import FileLock
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer

from pytest_rageval.core.exchange import Claim, Reply
from pytest_rageval.models.entailment.checkpoint import Checkpoint
from pytest_rageval.models.entailment.graph import write_graph

MOST_TOKENS = 1024
_TOKENS_AT_ONCE = 1536
"""On all threads together. It bounds the memory, at up to half a megabyte a token."""


class Network:
    def __init__(self, checkpoint: Checkpoint, folder: Path) -> None:
        """`folder` keeps the converted model, which is written on first use."""
        if not folder.is_dir():
            _convert(checkpoint, folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length of input
        # In the order written, which holds the fewest results at once.
        options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
        onnxruntime.disable_telemetry_events()  # for Windows builds that ignore the variable
        if _sums_saturate():  # The same sums with unsigned weights, at a third of the speed.
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(
            folder / "graph.onnx", options, ["CPUExecutionProvider"]
        )
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._words = checkpoint.open().get_slice("deberta.embeddings.word_embeddings.weight")
        self._checkpoint = checkpoint
        self._room = _TOKENS_AT_ONCE
        self._freed = threading.Condition()

    def read(self, claim: Claim) -> Reply:
        # The tokenizer refuses half of a surrogate pair, which JSON can hold.
        premise, hypothesis = (
            text.encode(errors="replace").decode() for text in (claim.premise, claim.hypothesis)
        )
        ids = self._tokenizer.encode(premise, hypothesis).ids
        if len(ids) > MOST_TOKENS:
            problem = f"{len(ids)} tokens exceed the {MOST_TOKENS} that the entailment model reads"
            return Reply("", "overflow", problem, prompt_tokens=len(ids))
        with self._room_for(len(ids)):
            rows = _distance_rows(len(ids))
            heads = self._checkpoint.config["num_attention_heads"]
            inputs = {
                "embeddings": np.concatenate([self._words[i : i + 1] for i in ids]).astype("f4"),
                "distances": np.tile(rows - rows.min(), (heads, 1, 1)),
                "first": np.array([rows.min()], np.int64),
                "end": np.array([rows.max() + 1], np.int64),
            }
            shares = self._session.run(None, inputs)[0][0].tolist()
        probabilities = dict(zip(self._checkpoint.labels, shares, strict=True))
        return Reply("", probabilities=probabilities, prompt_tokens=len(ids))

    @contextmanager
    def _room_for(self, tokens: int) -> Iterator[None]:
        with self._freed:
            self._freed.wait_for(lambda: self._room >= tokens)
            self._room -= tokens
        try:
            yield
        finally:
            with self._freed:
                self._room += tokens
                self._freed.notify_all()


def _sums_saturate() -> bool:
    """Whether this processor clips sums of signed 8-bit products, as x86 without VNNI does."""
    weights = numpy_helper.from_array(np.full((64, 64), 127, "i1"), "weights")
    node = helper.make_node("MatMulInteger", ["x", "weights"], ["sums"])
    x = helper.make_tensor_value_info("x", TensorProto.UINT8, None)
    sums = helper.make_tensor_value_info("sums", TensorProto.INT32, None)
    graph = helper.make_graph([node], "probe", [x], [sums], [weights])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), None, ["CPUExecutionProvider"]
    )
    return bool((session.run(None, {"x": np.full((8, 64), 255, "u1")})[0] != 64 * 127 * 255).any())


def _distance_rows(length: int) -> NDArray[np.int32]:
    """Each two tokens' row in the table of distances: exact to 128, then on a log scale."""
    gaps = np.arange(1 - length, length)
    far = 128 + np.ceil(127 * np.log(np.maximum(abs(gaps), 128) / 128) / np.log(511 / 128))
    rows = np.clip(256 + np.sign(gaps) * np.minimum(abs(gaps), far), 0, 511)
    places = np.arange(length)
    return np.asarray(rows[places[:, None] - places + length - 1], np.int32)


def _convert(checkpoint: Checkpoint, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():
            return
        draft = folder.with_suffix(".part")
        shutil.rmtree(draft, ignore_errors=True)  # left by a killed run
        draft.mkdir()
        _write_tokenizer(checkpoint.folder / "tokenizer.json", draft / "tokenizer.json")
        write_graph(checkpoint, draft)
        for file in draft.iterdir():
            with open(file, "rb+") as written:
                os.fsync(written.fileno())
        draft.rename(folder)


def _write_tokenizer(source: Path, target: Path) -> None:
    """A copy that cuts nothing off, and reads "[SEP]" in a text as text."""
    tokenizer = json.loads(source.read_bytes())
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    for piece in tokenizer["model"]["vocab"]:
        if piece[0] in special:
            piece[0] = f" {piece[0]}"  # never matches, as spaces become ▁ first
    plain = [token for token in tokenizer["added_tokens"] if not token["special"]]
    tokenizer |= {"added_tokens": plain, "truncation": None, "padding": None}
    target.write_text(json.dumps(tokenizer), encoding="utf-8")
