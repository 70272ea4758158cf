"""Three checks on your graphics card: memory against the plan, speed, and whether replies repeat.

python benchmarks/card.py MODEL [--vram SIZE] [--units N]

It runs the conflict and grounding evals with no cache. Close other programs that use the card.
It exits with 1 if the run took more than its budget, or if exact replies differ.
"""

import argparse
import sys
from dataclasses import replace
from statistics import median

import speed_rivals as rivals
from engine_probe import run_evals
from same_answers import differing

from pytest_rageval.core.quantities import parse_bytes
from pytest_rageval.core.settings import Settings
from pytest_rageval.models import open_model, resolve_gguf
from pytest_rageval.models.header import read_header
from pytest_rageval.models.llama import machine
from pytest_rageval.models.llama.explain import explain
from pytest_rageval.models.llama.footprint import MIB

_REPLAYED = 48


def changed_by_order(settings, requests):
    found = []
    for order in (requests, requests[::-1]):
        model = open_model(settings)
        found.append({order[index]: reply for index, reply in model.stream(order)})
        model.close()
    return sum(found[0][request] != found[1][request] for request in requests)


def best_loop(model, trace, settings, rounds):
    """The loop gets as many whole layers as fit beside its one sequence."""
    header, tokens = read_header(model), rivals.longest(trace)
    plan = explain(header, replace(settings, slots=1), tokens)
    if plan["host_experts"]:
        plan = explain(header, replace(settings, exact=True), tokens)

    def seconds(flash):
        return rivals.run_loop(model, trace, machine.cores(), flash, plan["n_gpu_layers"])

    first, flash = min((seconds(flash), flash) for flash in (True, False))
    return median([first, *(seconds(flash) for _ in range(rounds - 1))])


def main(words=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a .gguf path, hf:OWNER/REPO[:QUANT] or ollama:NAME")
    parser.add_argument("--vram", default="6GB", help="the budget")
    parser.add_argument("--units", type=int, default=30, help="of each suite")
    parser.add_argument("--rounds", type=int, default=3, help="times are medians over these")
    args = parser.parse_args(words)
    if args.rounds < 2:
        parser.error("it takes two rounds to see whether replies repeat")
    model, budget = resolve_gguf(args.model, Settings()), parse_bytes(args.vram)
    arguments = ["evals/test_conflict.py", "evals/test_grounding.py", "--rageval-no-cache"]
    arguments += [f"--rageval-limit={args.units}", f"--rageval-vram={args.vram}"]
    arguments.append("--rageval-set=entailment=none")  # The loop scores nothing.
    # This process opens the card only after the timed runs, or it would take memory from them.
    traces = []
    for _ in range(args.rounds):
        traces.append(trace := run_evals(arguments, model, screened=False))
        if not trace.planned_bytes:
            sys.exit(f"The model ran on the CPU. `rageval plan {args.model}` says why.")
    print(f"{model.name} on {trace.device}: {trace.placement}")
    peak = max(one.peak_bytes for one in traces)
    print(
        f"memory: {peak / MIB:,.0f} MiB at the peak, {trace.planned_bytes / MIB:,.0f} planned, "
        f"budget {budget / MIB:,.0f}. The driver and other programs held "
        f"{trace.bytes_before / MIB:,.0f} before.",
        flush=True,
    )
    settings = Settings(model=str(model), vram=budget, no_cache=True)
    ours, loop = (
        median(one.seconds for one in traces),
        best_loop(model, trace, settings, args.rounds),
    )
    requests = list(dict.fromkeys(trace.requests))
    print(
        f"speed: {ours:.1f} s, the best loop {loop:.1f} s, {loop / ours:.2f}x, "
        f"at {len(trace.steps) / len(requests):.0f} tokens a reply",
        flush=True,
    )
    again = max(differing(traces[0], one) for one in traces[1:])
    some = requests[:_REPLAYED]
    usual, exact = (changed_by_order(replace(settings, exact=e), some) for e in (False, True))
    print(
        f"replies: {again} of {len(requests)} change when the run is repeated. In reversed order, "
        f"{usual} of {len(some)} change, and {exact} with --rageval-exact."
    )
    return int(peak > budget or exact > 0)


if __name__ == "__main__":
    sys.exit(main())
