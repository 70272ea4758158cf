"""Whether real replies are identical over slots, threads, workers and order.

python benchmarks/same_answers.py [WORK ...] [--model SPEC] [--exact] [--scale N]

Texts and label probabilities are compared exactly, with no cache. It exits with 1 on a difference.
The work `longrope` gives a copy of the model LongRoPE's two sets of factors, and also compares its
short prompts alone and beside long ones.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
from engine_probe import TINY_MODEL, run_evals
from workloads import Workload

from pytest_rageval.core.settings import Settings
from pytest_rageval.models import resolve_gguf

WORK = {
    "conflict": Workload("conflict", 6),
    "closed_book": Workload("conflict", 160, ("-k", "closed_book")),
    "grounding": Workload("grounding", 4),
    "empty": Workload("grounding", 195, ("-k", "empty")),
    "idk": Workload("idk", 2, ("--rageval-lengths=512",)),
    "mrcr": Workload("mrcr", 1, ("--rageval-lengths=1k",)),
    "latent_list": Workload("latent_list", 2, ("--rageval-lengths=2k",)),
    "coverage": Workload("coverage", 1, ("-k", "not audit")),
    "longrope": Workload("grounding", 4, ("-k", "empty or latent_list")),
}
"""Most prompts are short, to keep it to minutes."""
WAYS = {
    "16 slots": (["--rageval-slots=16"], False),
    "1 slot, 2 threads": (["--rageval-slots=1", "--rageval-set=threads=2"], False),
    "4 slots, 1 thread, reversed": (["--rageval-slots=4", "--rageval-set=threads=1"], True),
    "-n 2": (["-n2"], False),
}
LONG_PROMPTS = ["evals/test_latent_list.py", "--rageval-lengths=1k"]
ORIGINAL_CONTEXT = 768
COMPARED = ("reply", "finish", "probabilities")


def replies(trace):
    found = {}
    for record in trace.records:
        for exchange in record["exchanges"]:
            request = json.dumps([exchange["messages"], exchange["max_tokens"]])
            found.setdefault(request, set()).add(json.dumps([exchange.get(k) for k in COMPARED]))
    return found


def differing(first, second):
    first, second = replies(first), replies(second)
    return sum(first.get(key) != second.get(key) for key in first | second)


def with_longrope(model, path):
    reader = gguf.GGUFReader(model)
    values = {key: field.contents() for key, field in reader.fields.items()}
    architecture = values["general.architecture"]
    writer = gguf.GGUFWriter(path, architecture)
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.architecture")):
            writer.add_key_value(key, values[key], *field.types)
    writer.add_rope_scaling_type(gguf.RopeScalingType.LONGROPE)
    writer.add_rope_scaling_orig_ctx_len(ORIGINAL_CONTEXT)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    pairs = values[f"{architecture}.rope.dimension_count"] // 2
    writer.add_tensor("rope_factors_short.weight", np.ones(pairs, "f4"))
    writer.add_tensor("rope_factors_long.weight", np.linspace(1, 8, pairs, dtype="f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", nargs="*", metavar="WORK", help=", ".join(WORK))
    parser.add_argument("--model", default=TINY_MODEL)
    parser.add_argument("--exact", action="store_true")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of units")
    args = parser.parse_args()
    if unknown := set(args.work) - WORK.keys():
        parser.error(f"unknown work: {', '.join(unknown)}")
    model = resolve_gguf(args.model, Settings())
    compared, changed, folder = set(), 0, tempfile.TemporaryDirectory()
    print(f"{model.name}: replies that differ from those of 16 slots")
    for work in args.work or WORK:
        options = WORK[work].arguments(model, None, args.scale)
        options += ["--rageval-exact" if args.exact else "--rageval-gpu-layers=0"]
        first, cells, its_model = None, [], model
        if work == "longrope":
            its_model = with_longrope(model, Path(folder.name, "longrope.gguf"))
            alone = replies(run_evals(options, its_model))
            options = [*LONG_PROMPTS, *options]
        for name, (flags, reverse) in WAYS.items():
            trace = run_evals([*options, *flags], its_model, reverse)
            first = first or trace
            changed += (count := differing(first, trace))
            cells.append(f"{name}: {count} ({trace.seconds:.0f} s)")
        if work == "longrope":
            changed += (count := sum(replies(first)[key] != alone[key] for key in alone))
            cells.append(f"the {len(alone)} short ones alone: {count}")
        compared.update((its_model, key) for key in replies(first))
        print(f"{work:<12}{len(replies(first)):4} replies   {'   '.join(cells)}", flush=True)
    print(f"{len(compared)} distinct replies, {changed} differences")
    return int(changed > 0)


if __name__ == "__main__":
    sys.exit(main())
