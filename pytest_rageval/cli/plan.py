"""`rageval plan`: how a model is fitted into GPU memory."""

import argparse
import json
import textwrap
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pytest_rageval.core.quantities import parse_bytes, parse_length
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import counted, printable
from pytest_rageval.models import resolve_gguf
from pytest_rageval.models.header import read_header

_PARTS = {"weights": "weights", "kv": "KV cache", "compute": "compute buffer"}


def _checked(parse: Callable[[str], int]) -> Callable[[str], int]:
    def convert(text: str) -> int:
        try:
            return parse(text)
        except ValueError as expected:
            raise argparse.ArgumentTypeError(f"expected {expected}, not '{text}'") from None

    return convert


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ValueError(f"a whole number from {least}")
        return int(text)

    return _checked(parse)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", help="a .gguf path, hf:OWNER/REPO[:QUANT] or ollama:NAME")
    add("--vram", type=_checked(parse_bytes), metavar="SIZE", help="the budget (default: 6GB)")
    add(
        "--context",
        type=_checked(parse_length),
        metavar="N",
        help="tokens of the longest prompt with its reply (default: 4k)",
    )
    add("--slots", type=_at_least(1), metavar="N", help="sequences at once (default: what fits)")
    add("--gpu-layers", type=_at_least(0), metavar="N", help="see what this many layers need")
    add("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace, settings: Settings) -> int:
    keys = ("model", "vram", "slots", "gpu_layers")
    given = {key: getattr(args, key) for key in keys if getattr(args, key) is not None}
    settings = replace(settings, **given, from_flags=settings.from_flags | given.keys())
    header = read_header(resolve_gguf(settings.model, settings))
    from pytest_rageval.models.llama.explain import explain

    plan = explain(header, settings, args.context)
    print(json.dumps(plan, indent=1) if args.json else "\n".join(map(printable, _lines(plan))))
    return 0


def _lines(plan: dict[str, Any]) -> list[str]:
    def row(name: str, *sizes: int) -> str:
        return f"  {name:<16}" + "".join(f"{size / 2**20:>10,.0f}" for size in sizes)

    slots = counted(plan["slots"], "slot")
    lines = [
        f"{plan['model']} ({plan['architecture']}): {plan['n_gpu_layers']}/{plan['layers']} layers "
        f"on {plan['gpu'] or 'GPU'}, {slots} of {plan['context']} tokens, {plan['kv_type']} KV",
        f"  {'MiB':<16}{'GPU':>10}{'host':>10}",
        *(row(name, plan["device"][key], plan["host"][key]) for key, name in _PARTS.items()),
        row("total", plan["device_bytes"], plan["host_bytes"]),
        row("margin", plan["margin_bytes"]),
        row("budget", plan["budget_bytes"]),
    ]
    if blocks := plan["host_experts"]:
        lines.append(f"The experts of {blocks} layers stay on the host.")
    if more := plan["one_more_layer_bytes"]:
        with_margin = (more + plan["margin_bytes"]) / 2**20
        lines.append(f"One more layer would take {with_margin:,.0f} MiB with the margin.")
    for text in [*plan["notes"], *(f"! {warning}" for warning in plan["warnings"])]:
        lines += textwrap.wrap(text, 100, break_long_words=False, break_on_hyphens=False)
    return lines
