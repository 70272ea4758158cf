"""Writes a full-sized GGUF of random weights, to check a card where no model can be downloaded.

python benchmarks/random_model.py SHAPE TOKENIZER.gguf OUT.gguf

It takes the memory and time of a real model of that shape, and its replies are nonsense. The
tokenizer and chat template come from another GGUF, so that prompts have their real lengths.
"""

import argparse
import ctypes
import math
import sys
from functools import cache
from pathlib import Path

import gguf
import numpy as np

from pytest_rageval.models.llama.library import c_function

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests" / "models"))
import made_models as made

SHAPES = {
    "2B-Q4_0": made.Shape("llama", 40, 2048, 8192, 32, 8, 64, 49152, True, "Q4_0", "Q6_K"),
    **made.LARGE,
}
_END_WEIGHT = 3
"""The end token's row is this much larger, so that most replies end before their limit."""
_POOL = 2**20
random = np.random.default_rng(0)


@cache
def block_pool(kind, deviation):
    """Blocks of normal values. Drawing from them is far quicker than quantising every weight."""
    values = random.normal(scale=deviation, size=_POOL).astype(np.float32)
    block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.empty((_POOL // block, block_bytes), np.uint8)
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    types = (ctypes.c_int, pointer, pointer, count, count, count, pointer)
    quantise = c_function("ggml_quantize_chunk", ctypes.c_size_t, *types)
    quantise(kind, values.ctypes.data, blocks.ctypes.data, 0, 1, _POOL, None)
    return blocks


def matrix(size, kind, weight=1):
    pool = block_pool(kind, weight * 2 / math.sqrt(size[-1]))
    count = math.prod(size) // gguf.GGML_QUANT_SIZES[kind][0]
    return pool[random.integers(len(pool), size=count)].reshape(*size[:-1], -1)


def copy_tokenizer(writer, fields, vocabulary):
    for key, field in fields.items():
        if key.startswith("tokenizer."):
            value = field.contents()
            if key.endswith(".tokens"):
                value += [f"Ġword{number}" for number in range(len(value), vocabulary)]
            elif key.endswith((".token_type", ".scores")):
                value += [1] * (vocabulary - len(value))
            writer.add_key_value(key, value, *field.types)


def write(shape, tokenizer, path):
    fields = gguf.GGUFReader(tokenizer).fields
    end = fields["tokenizer.ggml.eos_token_id"].contents()
    writer = gguf.GGUFWriter(path, shape.arch)
    made._describe(writer, shape)
    copy_tokenizer(writer, fields, shape.vocabulary)
    for name, size, kind in made._tensors(shape):
        if kind == gguf.GGMLQuantizationType.F32:
            writer.add_tensor(name, made._random(random, name, size, kind))
            continue
        data = matrix(size, kind)
        if name == ("token_embd.weight" if shape.tied else "output.weight"):
            data[end] = matrix((1, size[-1]), kind, _END_WEIGHT)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("tokenizer", type=Path, help="a GGUF of at most 49,152 tokens")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    write(SHAPES[args.shape], args.tokenizer, args.out)


if __name__ == "__main__":
    main()
