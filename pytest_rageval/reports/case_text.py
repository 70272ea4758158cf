"""One case, whole, as lines of terminal text."""

import json
import textwrap
from collections.abc import Iterator, Sequence

from pytest_rageval.core.records import NOT_ASKED, Record
from pytest_rageval.core.text import printable
from pytest_rageval.reports.reasons import facts, verdicts
from pytest_rageval.reports.wording import number
from pytest_rageval.runs.causes import causes


def quoted(title: str, text: str, width: int) -> Iterator[str]:
    """Behind a bar, so that no foreign text starts a line."""
    yield printable(f"{title}:")
    for line in text.split("\n"):
        parts = textwrap.wrap(printable(line), max(20, width - 4), break_on_hyphens=False)
        yield from (f"  | {part}" for part in parts or [""])


def case_lines(records: Sequence[Record], width: int) -> Iterator[str]:
    """`records` are of one call, with its answer last."""
    record = records[-1]
    yield printable(f"case: {record.case}")
    result = f"{record.outcome or record.status}, score {number(record.score)}"
    yield printable(f"result: {'not asked' if record.outcome == NOT_ASKED else result}")
    if found := causes(records):
        yield printable(f"cause: {'; '.join(found)}")
    for label, text in (verdict for each in records for verdict in verdicts(each)):
        yield printable(f"  - {label}: {text}")
    if record.problem:
        yield from quoted("problem", record.problem, width)
    for exchange in record.exchanges:
        yield ""
        for message in exchange.get("messages", ()):
            yield from quoted(message["role"], message["content"], width)
        for rank, passage in enumerate(exchange.get("passages", ()), 1):
            yield from quoted(f"passage {rank}", passage, width)
        cut = ", cut off at its limit" if exchange.get("finish") == "length" else ""
        yield from quoted(f"reply{cut}", exchange.get("reply", ""), width)
    yield ""
    named = {name: value for each in records for name, value in facts(each)}
    numbers = {name: named.pop(name) for each in records for name in each.values if name in named}
    *evidence, expected = (each.details.get("expected") for each in records)
    if evidence and evidence[0] != expected:
        named["evidence"] = evidence[0]
    for name, value in {"expected": expected, **named}.items():
        if value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield from quoted(name.replace("_", " "), text, width)
    if numbers:
        yield printable("values: " + ", ".join(f"{k} {v:.4g}" for k, v in numbers.items()))
