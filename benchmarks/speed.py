"""The same requests through pytest-rageval, a create_chat_completion loop and llama-server.

python benchmarks/speed.py [WORK ...] [--scale N]
python benchmarks/speed.py --busy     conflict, idle and beside one busy process
python benchmarks/speed.py --rerun    conflict and grounding, cold and then cached

llama-server is taken from LLAMA_SERVER or PATH. Run it on an idle machine.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import speed_rivals as rivals
from engine_probe import TINY_MODEL, run_evals
from workloads import Workload

from pytest_rageval.core.settings import Settings
from pytest_rageval.models import resolve_gguf
from pytest_rageval.models.llama.machine import cores

WORK = {
    "4k": Workload("latent_list", 3, ("--rageval-lengths=4k",)),
    "conflict": Workload("conflict", 12),
    "grounding": Workload("grounding", 28),
    "judge": Workload("logs", 40),
    "k-quant": Workload("conflict", 12, model=TINY_MODEL.replace("Q8_0", "Q4_K_M")),
    "mrcr": Workload("mrcr", 10, ("--rageval-lengths=1k",)),
    "idk": Workload("idk", 12, ("--rageval-lengths=512",)),
    "coverage": Workload("coverage", 7, ("-k", "not audit")),
}
"""Sized so that start-up is under a tenth of the time, on two cores."""
AGAINST_THE_LIMIT_ONLY = ("mrcr", "idk", "coverage")
SERVER_SLOTS = (1, 4)
ON_CPU = "--rageval-gpu-layers=0"


def compare(name, arguments, model, rounds, server, with_loop):
    """The ways take turns, since a shared machine's pace drifts by more than they differ."""
    times, loops, servers = [], {}, {}
    # A user's loop would be given every request, also those that the suite leaves unasked.
    screens = any("test_conflict" in word for word in arguments)
    every = run_evals(arguments, model, screened=False) if screens else None
    for number in range(rounds):
        trace = run_evals(arguments, model)
        found = {"ours": trace.seconds, "engine": trace.engine_seconds}
        found["limit"] = rivals.limit_seconds(model, trace, cores())
        if with_loop:
            # The first round finds the faster loop, and the others repeat that one.
            kinds = [min(loops, key=loops.get)] if loops else [True, False]
            tried = {f: rivals.run_loop(model, every or trace, cores(), f) for f in kinds}
            loops, found["loop"] = loops or tried, min(tried.values())
            if every:
                found["asked"] = rivals.run_loop(model, trace, cores(), min(loops, key=loops.get))
        if with_loop and server:
            program, counts = server
            counts = [min(servers, key=servers.get)] if servers else counts
            tried = {
                n: rivals.run_server(program, model, every or trace, cores(), n) for n in counts
            }
            servers, found["server"] = servers or tried, min(tried.values())
        times.append(found)
        each = ", ".join(f"{way} {seconds:.1f} s" for way, seconds in found.items())
        print(f"{name}, round {number + 1}: {each}", flush=True)
    print(
        f"{name}: {len(set(trace.requests))} requests, {sum(map(len, trace.prompts)):,} prompt "
        f"tokens ({len(rivals.distinct_positions(trace.prompts)):,} distinct, {trace.computed:,} "
        f"computed), {len(trace.steps):,} generated"
    )

    def row(way, seconds, remark):
        print(f"  {way:<26}{seconds:7.1f} s  {remark}", flush=True)

    def usual(way):
        return median(found[way] for found in times)

    def ratio(above, below, written):
        """The median of the rounds' own ratios, and those."""
        each = [found[above] / found[below] for found in times]
        return f"{written(median(each))} ({', '.join(map(written, each))})"

    start_up = ratio("engine", "ours", lambda share: f"{1 - share:.0%}")
    row("pytest-rageval", usual("ours"), f"start-up and reports {start_up}")
    over = ratio("ours", "limit", lambda share: f"{share - 1:+.0%}")
    row("the limit", usual("limit"), f"we take {over}")
    if with_loop:
        first = f"flash attention on {loops[True]:.1f} s, off {loops[False]:.1f} s"
        row("the best loop", usual("loop"), f"{ratio('loop', 'ours', _times)}; {first}")
        if every:
            asked = f"{len(set(trace.requests))} of {len(set(every.requests))} requests"
            row(
                "it, on what we asked", usual("asked"), f"{ratio('asked', 'ours', _times)}; {asked}"
            )
        same = "asked" if every else "loop"
        print(f"  the limit itself is {ratio(same, 'limit', _times)} the loop on the same requests")
    if servers:
        each = ", ".join(f"{n}: {seconds:.1f} s" for n, seconds in servers.items())
        against = ratio("server", "ours", _times)
        row("llama-server at its best", usual("server"), f"{against}; by slots, {each}")


def _times(ratio):
    return f"{ratio:.2f}x"


def busy(arguments, model, rounds):
    ratios = []
    for _ in range(rounds):
        idle = run_evals(arguments, model).seconds
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
            try:
                beside = run_evals(arguments, model).seconds
            finally:
                other.kill()
        ratios.append(beside / idle)
        print(f"idle {idle:.1f} s, busy {beside:.1f} s, {ratios[-1]:.2f}x", flush=True)
    print(f"beside one busy process: {median(ratios):.2f} times as long")


def rerun(arguments, model, folder):
    arguments = [word for word in arguments if word != "--rageval-no-cache"]
    arguments += ["evals/test_grounding.py", f"--rageval-set=cache_dir={folder}"]
    cold, warm = run_evals(arguments, model), run_evals(arguments, model)
    print(
        f"{len(cold.records)} cases: cold {cold.seconds:.1f} s, cached {warm.seconds:.1f} s "
        f"({warm.computed} tokens computed), {cold.seconds / warm.seconds:.0f}x"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", nargs="*", metavar="WORK", help=", ".join(WORK))
    parser.add_argument("--model", help="in place of each workload's own")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of units")
    parser.add_argument("--rounds", type=int, default=3, help="times are medians over these")
    parser.add_argument("--server-slots", type=int, nargs="*", default=SERVER_SLOTS, metavar="N")
    parser.add_argument("--busy", action="store_true")
    parser.add_argument("--rerun", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.work) - WORK.keys():
        parser.error(f"unknown work: {', '.join(unknown)}")
    is_race = not (args.busy or args.rerun)
    program = shutil.which(os.environ.get("LLAMA_SERVER", "llama-server"))
    if is_race and args.server_slots and not program:
        parser.error("no llama-server: set LLAMA_SERVER, or pass --server-slots with no number")
    server = args.server_slots and (program, args.server_slots)
    print(f"{cores()} cores")
    for name in args.work or (WORK if is_race else ["conflict"]):
        model = resolve_gguf(args.model or WORK[name].model, Settings())
        with tempfile.TemporaryDirectory() as folder:
            arguments = [*WORK[name].arguments(model, Path(folder), args.scale), ON_CPU]
            if args.busy:
                busy(arguments, model, args.rounds)
            elif args.rerun:
                rerun(arguments, model, folder)
            else:
                with_loop = name in args.work or name not in AGAINST_THE_LIMIT_ONLY
                compare(name, arguments, model, args.rounds, server, with_loop)


if __name__ == "__main__":
    main()
