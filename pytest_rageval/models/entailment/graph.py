"""Writes a DeBERTa classifier as an ONNX graph that reads one pair of texts."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from scipy.linalg import hadamard

from pytest_rageval.models.entailment.checkpoint import Checkpoint

Array = NDArray[Any]
_BLOCK = 64
_ROTATION = hadamard(_BLOCK) / np.sqrt(_BLOCK)
"""Applied to both sides of a product, it leaves the result alone and spreads out the few huge
values that would take up the whole range of 8 bits."""
_ONE, _MIDDLE = np.float32(1), np.uint8(128)


def write_graph(checkpoint: Checkpoint, folder: Path) -> None:
    """Writes graph.onnx, and beside it the weights, a tensor at a time to spare memory.

    The inputs are the tokens' `embeddings`, the `first` and `end` rows of the table of distances
    that occur, and for each head and two tokens their row among those, as `distances`.
    """
    with open(folder / "weights", "wb") as weights:
        graph = _Graph(checkpoint, weights)
        probabilities = graph.classifier()
    kinds = {"embeddings": TensorProto.FLOAT, "distances": TensorProto.INT32}
    kinds |= dict.fromkeys(("first", "end"), TensorProto.INT64)
    inputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items()]
    output = helper.make_tensor_value_info(probabilities, TensorProto.FLOAT, None)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "deberta", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)],
        ir_version=9,
    )
    onnx.save(model, folder / "graph.onnx")


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, checkpoint: Checkpoint, weights: BinaryIO) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights = weights
        self._rounded: dict[str, tuple[str, str]] = {}
        self._tensor = checkpoint.tensor
        self._config = checkpoint.config
        self._heads = self._config["num_attention_heads"]
        self._width = self._config["hidden_size"] // self._heads
        places = self._tensor("deberta.encoder.rel_embeddings.weight")
        scale, shift = self._parameters("deberta.encoder.LayerNorm")
        spread = np.sqrt(places.var(1, keepdims=True) + self._config["layer_norm_eps"])
        self._places = (places - places.mean(1, keepdims=True)) / spread * scale + shift

    def classifier(self) -> str:
        x = self._norm("embeddings", "deberta.embeddings.LayerNorm")
        layers = self._config["num_hidden_layers"]
        for number in range(layers):
            x = self._layer(x, f"deberta.encoder.layer.{number}.", is_last=number == layers - 1)
        x = self._op("Gelu", self._op("Gemm", x, *self._parameters("pooler.dense"), transB=1))
        return self._op("Softmax", self._op("Gemm", x, *self._parameters("classifier"), transB=1))

    def _layer(self, x: str, at: str, is_last: bool) -> str:
        asking, distances = x, "distances"
        if is_last:  # the classifier reads only the first token
            asking = self._op("Slice", x, [0], [1], [0])
            distances = self._op("Slice", distances, [0], [1], [1])
        mixed = self._attention(asking, x, distances, at + "attention.self.")
        x = self._op("Add", asking, self._dense(mixed, at + "attention.output.dense"))
        x = self._norm(x, at + "attention.output.LayerNorm")
        wide = self._op("Gelu", self._dense(x, at + "intermediate.dense"))
        x = self._op("Add", x, self._dense(wide, at + "output.dense"))
        return self._norm(x, at + "output.LayerNorm")

    def _attention(self, asking: str, x: str, distances: str, at: str) -> str:
        def by_head(source: str, name: str, order: list[int]) -> str:
            split = self._op("Reshape", self._dense(source, at + name), [0, self._heads, -1])
            return self._op("Transpose", split, perm=order)

        def places(name: str, order: list[int]) -> str:
            weight, bias = self._parameters(at + name)
            table = self._places @ weight.T + bias
            table = table.reshape(len(table), self._heads, -1).transpose(order)
            return self._op("Slice", table, "first", "end", [order.index(0)])

        rows, columns = [1, 0, 2], [1, 2, 0]
        query, key = by_head(asking, "query_proj", rows), by_head(x, "key_proj", columns)
        by_query = self._op("MatMul", query, places("key_proj", columns))
        by_key = self._op("MatMul", places("query_proj", rows), key)
        scores = self._op("MatMul", query, key)
        scores = self._op("Add", scores, self._op("GatherElements", by_query, distances, axis=2))
        scores = self._op("Add", scores, self._op("GatherElements", by_key, distances, axis=1))
        shares = self._op("Softmax", self._op("Mul", scores, np.float32((3 * self._width) ** -0.5)))
        mixed = self._op("MatMul", shares, by_head(x, "value_proj", rows))
        return self._op("Reshape", self._op("Transpose", mixed, perm=rows), [0, -1])

    def _dense(self, x: str, name: str) -> str:
        """A linear layer in 8 bits, with a scale for each token and each output."""
        weight, bias = self._parameters(name)
        weight = (weight.reshape(-1, _BLOCK) @ _ROTATION).reshape(weight.shape)
        steps = (np.maximum(abs(weight).max(1), 1e-12) / 127).astype("f4")
        rounded = np.rint(weight.T / steps).astype("i1")
        if x not in self._rounded:
            self._rounded[x] = self._round(x, weight.shape[1])
        x, step = self._rounded[x]
        inputs = (x, rounded, _ONE, steps, _MIDDLE, np.int8(0))
        product = self._op("MatMulIntegerToFloat", *inputs, domain="com.microsoft")
        return self._op("Add", self._op("Mul", product, step), bias)

    def _round(self, x: str, width: int) -> tuple[str, str]:
        """The rotated values in 8 bits, and each token's step."""
        blocks = self._op("MatMul", self._op("Reshape", x, [-1, _BLOCK]), _ROTATION.astype("f4"))
        x = self._op("Reshape", blocks, [-1, width])
        step = self._op("Div", self._op("ReduceMax", self._op("Abs", x), [1]), np.float32(127))
        return self._op("QuantizeLinear", self._op("Div", x, step), _ONE, _MIDDLE), step

    def _norm(self, x: str, name: str) -> str:
        epsilon = self._config["layer_norm_eps"]
        return self._op("LayerNormalization", x, *self._parameters(name), epsilon=epsilon)

    def _parameters(self, name: str) -> tuple[Array, Array]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        result = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, np.int64 if isinstance(value, list) else None)
        tensor = numpy_helper.from_array(array, f"constant{len(self.constants)}")
        if array.ndim > 1:
            onnx.external_data_helper.set_external_data(
                tensor, "weights", self._weights.tell(), array.nbytes
            )
            self._weights.write(tensor.raw_data)
            tensor.ClearField("raw_data")
            tensor = TensorProto.FromString(tensor.SerializeToString())  # frees the cleared bytes
        self.constants.append(tensor)
        return str(tensor.name)
