"""The other ways to get the same replies, and the limit that the engine's raw rates set."""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import httpx
import llama_cpp
import numpy as np

from pytest_rageval.models.llama.context import LlamaContext, Weights
from pytest_rageval.models.llama.layout import MOST_SLOTS, Layout, whole_blocks
from pytest_rageval.models.llama.prefixes import TILE

_TIMED_STEPS = 5


def longest(trace):
    pairs = zip(trace.prompts, trace.requests, strict=True)
    return whole_blocks(max(len(prompt) + request.max_tokens for prompt, request in pairs) + 1)


def _chat(request):
    return {
        "messages": [asdict(message) for message in request.messages],
        "max_tokens": request.max_tokens,
        "stop": list(request.stop),
        "temperature": 0,
    }


def run_loop(model, trace, threads, flash_attention, gpu_layers=0):
    """Seconds, with the model's loading."""
    start = time.perf_counter()
    llama = llama_cpp.Llama(
        str(model),
        n_ctx=longest(trace),
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash_attention,
        n_gpu_layers=gpu_layers,
        verbose=False,
    )
    for request in dict.fromkeys(trace.requests):
        grammar = request.grammar and llama_cpp.LlamaGrammar.from_string(request.grammar)
        llama.create_chat_completion(**_chat(request), grammar=grammar)
    seconds = time.perf_counter() - start
    llama.close()
    return seconds


def run_server(program, model, trace, threads, slots):
    """Seconds from its first request to its last reply; its start is not counted."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = {"-m": model, "--host": "127.0.0.1", "--port": port, "-t": threads, "-tb": threads}
    options |= {"-np": slots, "-c": slots * longest(trace)}
    command = [program, *(str(word) for pair in options.items() for word in pair)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen(command, **quiet) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client,
    ):
        try:
            _await_health(client, server)

            def send(request):
                body = _chat(request) | ({"grammar": request.grammar} if request.grammar else {})
                client.post("/v1/chat/completions", json=body).raise_for_status()

            start = time.perf_counter()
            with ThreadPoolExecutor(slots) as pool:
                list(pool.map(send, dict.fromkeys(trace.requests)))
            return time.perf_counter() - start
        finally:
            server.kill()


def _await_health(client, server):
    while server.poll() is None:
        try:
            if client.get("/health").is_success:
                return
        except httpx.TransportError:
            pass
        time.sleep(0.1)
    raise SystemExit(f"llama-server ended with status {server.returncode}")


def raw_costs(model, threads, tokens, seconds):
    """Seconds for a prompt token and for a generated one, as straight lines over the position.

    Both are at their best: whole chunks, flash attention, every slot busy, and no sampling.
    They are sampled for about `seconds`, as the machine's pace drifts.
    """
    layout = Layout(0, MOST_SLOTS, max(tokens, 1024), invariant=True)
    weights = Weights(model, layout, None)
    context = LlamaContext(weights, layout, lambda: threads)
    size, reads, steps = layout.chunk, [], []

    def timed(work, *arguments):
        began = time.perf_counter()
        work(*arguments)
        return time.perf_counter() - began

    def time_steps(position):
        context.keep(0, position)
        for slot in range(1, MOST_SLOTS):
            context.copy(0, slot)
        for at in range(position, position + _TIMED_STEPS):
            rows = [(slot, at, 100) for slot in range(MOST_SLOTS)]
            steps.append((at, timed(context.step, rows) / MOST_SLOTS))

    context.read(0, 0, range(size), last=True)  # the first use of a buffer is slow
    end = time.perf_counter() + seconds
    while not reads or time.perf_counter() < end:
        context.keep(0, 0)
        for start in range(0, layout.context - size + 1, size):
            took = timed(context.read, 0, start, range(size), False)
            reads.append((start + size / 2, took / size))
        time_steps(start + size - TILE)
        time_steps(TILE)
    context.close()
    weights.close()
    return [np.polynomial.Polynomial.fit(*zip(*found, strict=True), 1) for found in (reads, steps)]


def distinct_positions(prompts):
    """The position of each node of the prompts' prefix tree."""
    tree, positions = {}, []
    for prompt in prompts:
        node = tree
        for position, token in enumerate(prompt):
            if token not in node:
                positions.append(position)
            node = node.setdefault(token, {})
    return positions


def limit_seconds(model, trace, threads):
    reading, generating = raw_costs(model, threads, longest(trace), trace.seconds / 2)
    positions = np.array(distinct_positions(trace.prompts))
    return reading(positions).sum() + generating(np.array(trace.steps)).sum()
