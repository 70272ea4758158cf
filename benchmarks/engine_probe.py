"""Runs evals in a process of their own, and records what the engine was asked and did.

It is also the pytest plugin that does the recording.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TINY_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0"


@dataclass
class Trace:
    requests: list = field(default_factory=list)
    prompts: list = field(default_factory=list)
    computed: int = 0
    steps: list = field(default_factory=list)
    """The position of each token that was computed after a prompt."""
    engine_seconds: float = 0.0
    """From the first request to the last reply, with the model's loading."""
    seconds: float = 0.0
    records: list = field(default_factory=list)
    device: str = "CPU"
    placement: str = ""
    planned_bytes: int = 0
    peak_bytes: int = 0
    """How far the card's free memory fell."""
    bytes_before: int = 0


def run_evals(arguments, model, reverse=False, screened=True):
    """Unless `screened`, the suites ask even what no metric can use."""
    with tempfile.TemporaryDirectory() as folder:
        out, trace_file = Path(folder, "run"), Path(folder, "trace")
        paths = [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")]
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "PYTHONDONTWRITEBYTECODE": "",  # as on a user's machine, Python compiles only once
            "PROBE_TRACE": str(trace_file),
            "PROBE_SCREENED": "1" if screened else "",
            "PROBE_REVERSE": "1" if reverse else "",
        }
        command = [sys.executable, "-m", "pytest", "-q", "-p", "engine_probe", *arguments]
        command += ["-p", "no:cacheprovider", f"--rageval-model={model}", f"--rageval-out={out}"]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        trace = pickle.loads(trace_file.read_bytes())
        trace.seconds = seconds
        lines = (out / "records.jsonl").read_bytes().splitlines()
        trace.records = [json.loads(line) for line in lines]
        return trace


_trace = Trace()


def _watch_card(engine):
    """Called at each reply. llama.cpp's buffers and pools do not shrink in between."""
    from pytest_rageval.models.llama.machine import describe_gpu

    before = engine._room.gpu
    _trace.peak_bytes = max(_trace.peak_bytes, before.free - describe_gpu(before.handle).free)
    _trace.planned_bytes = engine._sizer.footprint(engine._plan.layout).device.total
    _trace.device, _trace.placement = before.name, engine.placement()
    _trace.bytes_before = before.total - before.free


def pytest_configure():
    from pytest_rageval.models.llama.context import LlamaContext
    from pytest_rageval.models.llama.model import GgufModel

    if not os.environ["PROBE_SCREENED"]:
        from pytest_rageval.suites.conflict import Conflict

        Conflict.screening = lambda suite, case: None
    stream, step = GgufModel.stream, LlamaContext.step

    def recorded_stream(model, requests):
        _trace.requests += requests
        _trace.prompts += [model.tokenizer.prompt(r.messages).tokens for r in requests]
        start = time.perf_counter()
        for index, reply in stream(model, requests):
            _trace.engine_seconds += time.perf_counter() - start
            _trace.computed = model.prompt_tokens_computed
            if model.card_bytes:
                _watch_card(model._engine)
            yield index, reply
            start = time.perf_counter()

    def recorded_step(context, rows):
        _trace.steps += [position for _, position, _ in rows]
        return step(context, rows)

    GgufModel.stream, LlamaContext.step = recorded_stream, recorded_step


def pytest_collection_modifyitems(items):
    if os.environ["PROBE_REVERSE"]:
        items.reverse()


def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        Path(os.environ["PROBE_TRACE"]).write_bytes(pickle.dumps(_trace))
