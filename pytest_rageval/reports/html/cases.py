"""The case browser's data: a small index, and texts in chunks that the page unpacks on demand."""

import base64
import json
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_rageval.core.metrics import AnyMetric, Auroc, Difference, matches
from pytest_rageval.core.records import UNMEASURED, Record, Tag, call_of, is_retrieval, question_of
from pytest_rageval.reports import reasons
from pytest_rageval.reports.html.shorten import Piece, fair_share, shorten, shorten_chat
from pytest_rageval.reports.wording import status_of
from pytest_rageval.runs.causes import causes
from pytest_rageval.runs.results import Summary

CHUNK = 250
"""Cases whose texts are packed together."""
TEXT_BUDGET = 24_000_000
"""Characters of prompts in a page, shared equally. Cases that got worse share half as much."""
LEAST_ROOM = 480
MOST_ROOM = 12_000
PREVIEW = 80
QUESTION = 200
MOST_FACTS = 40


@dataclass(frozen=True)
class PackedCases:
    count: int
    index: str
    chunks: Sequence[str]
    counted: frozenset[str]
    """The metrics that have cases to show."""
    statuses: Mapping[tuple[str, str], int]
    """By suite and status."""
    behind: Mapping[tuple[str, str], int]
    """How many cases each gate has, by its metric and rule."""


@dataclass(frozen=True)
class _Shape:
    """All that decides which metrics count a record."""

    suite: str
    tags: tuple[tuple[str, Tag], ...]
    values: tuple[str, ...] | None
    """None for an unmeasured record, which is listed under each metric that it is missing from."""

    def has(self, value: str) -> bool:
        return self.values is None or value in self.values


@dataclass
class _Call:
    """What the page lists as one case: a record, or a question's retrieval and its answer."""

    position: int
    records: list[Record] = field(default_factory=list)
    """Without their texts, and with the answer last."""
    question: str = ""
    preview: str | None = None
    # Kept as JSON text: a million small lists would keep the garbage collector busy.
    sides: dict[tuple[bool, bool], str] = field(default_factory=dict)
    """By whether it is the baseline's, and whether it is a retrieval without its exchanges."""

    def add_side(self, record: Record, side: dict[str, Any], *, old: bool) -> None:
        if not is_retrieval(record):
            self.sides[old, False] = _json(side)
            return
        self.sides[old, True] = _json({**side, "exchanges": []})
        if is_retrieval(self.records[-1]):
            self.sides[old, False] = _json(side)

    def packed(self) -> str:
        """This run's view and the baseline's; then, beside an answer, those of its retrieval."""
        parts = (False, True) if len(self.records) > 1 else (False,)
        keys = ((old, part) for part in parts for old in (False, True))
        return f"[{','.join(self.sides.get(key, 'null') for key in keys)}]"

    @property
    def status(self) -> str:
        return next((s for s in map(status_of, self.records[::-1]) if s != "scored"), "scored")


def pack_cases(
    summary: Summary, records: Iterable[Record], baseline_records: Iterable[Record]
) -> PackedCases:
    """Reads each stream once, and keeps only shortened text."""
    worse = {call_of(miss.record): miss.causes for miss in summary.worse}
    missed = {call_of(miss.record): miss.causes for miss in summary.missed}
    total = sum(sum(section.statuses.values()) for section in summary.sections)
    usual_room = _room(TEXT_BUDGET, total)
    worse_room = max(usual_room, _room(TEXT_BUDGET // 2, len(worse)))
    calls: dict[str, _Call] = {}
    seen: dict[str, tuple[_Call, int, str]] = {}

    for record in records:
        call = calls.setdefault(name := call_of(record), _Call(len(calls)))
        bare = replace(record, exchanges=(), details={}, answer_key=None)
        call.records.insert(0 if is_retrieval(record) else len(call.records), bare)
        if call.records[-1] is bare:
            call.question, call.preview = _start(question_of(record), QUESTION), _preview(record)
        call.add_side(record, _side(record, worse_room if name in worse else usual_room), old=False)
        seen[record.case] = (call, _prompt_hash(record), record.content)
    gates = {
        (gate.metric, gate.rule): sorted({seen[c][0].position for c in gate.cases if c in seen})
        for gate in summary.gates.results
    }

    for record in baseline_records:
        # The same id with other content is another item, which the gate does not pair either.
        if (found := seen.get(record.case)) and found[2] == record.content:
            room = worse_room if call_of(record) in worse else usual_room
            side = _side(record, room, with_prompts=found[1] != _prompt_hash(record))
            found[0].add_side(record, side, old=True)

    shapes: dict[_Shape, int] = {}
    rows = [
        [
            *_row(call, summary),
            [shapes.setdefault(_shape(record), len(shapes)) for record in call.records],
            worse.get(name),
            missed.get(name),
        ]
        for name, call in calls.items()
    ]
    counted = {
        name: own
        for name, metric in summary.metrics.items()
        if (own := [n for shape, n in shapes.items() if _counts(metric, shape, summary.metrics)])
    }
    index = {
        "chunk": CHUNK,
        "shapes": [(shape.suite, [(k, str(v)) for k, v in shape.tags]) for shape in shapes],
        "metrics": list(counted.items()),
        "rows": rows,
        "noun": summary.noun,
        "gates": [
            (gate.metric, "worse" if gate.paired else "failed", gates[gate.metric, gate.rule])
            for gate in summary.gates.results
            # A run of format 2 did not keep its gates' cases.
            if gate.cases or gate.workings
        ],
    }
    sides = [call.packed() for call in calls.values()]
    chunks = [
        _packed(f"[{','.join(sides[at : at + CHUNK])}]") for at in range(0, len(sides), CHUNK)
    ]
    statuses = Counter((call.records[0].suite, call.status) for call in calls.values())
    behind = {gate: len(positions) for gate, positions in gates.items()}
    return PackedCases(
        len(rows), _packed(_json(index)), chunks, frozenset(counted), statuses, behind
    )


def _row(call: _Call, summary: Summary) -> list[Any]:
    """What the list shows and filters by, in the order of `caseFrom` in report.js."""
    record, before = call.records[-1], summary.gates.before
    pairs = [(each, *before[each.case]) for each in call.records if each.case in before]
    outcomes = [each.outcome for each in call.records]
    # Its outcome names only the first fault.
    if "stage" in record.tags and record.values.get("faithful") == 0:
        outcomes.append("unfaithful")
    then = before.get(record.case)
    return [
        [each.case for each in call.records],
        call.question,
        call.status,
        record.outcome,
        outcomes,
        _score(record.score),
        call.preview,
        causes(call.records),
        then and (then[0], _score(then[1])),
        any(score is not None and (now.score or 0) > score for now, _, score in pairs),
        any(now.outcome != outcome for now, outcome, _ in pairs),
    ]


def _room(budget: int, cases: int) -> int:
    return max(LEAST_ROOM, min(MOST_ROOM, budget // max(1, cases)))


def _shape(record: Record) -> _Shape:
    values = (*record.values, *(() if record.score is None else ("score",)))
    measured = record.status not in UNMEASURED
    return _Shape(record.suite, tuple(record.tags.items()), values if measured else None)


def _counts(metric: AnyMetric, shape: _Shape, metrics: Mapping[str, AnyMetric]) -> bool:
    if metric.suite != shape.suite:
        return False
    if isinstance(metric, Difference):
        parts = [metrics[name] for name in (metric.first, metric.second) if name in metrics]
        return any(_counts(part, shape, metrics) for part in parts)
    wheres = (metric.positive, metric.negative) if isinstance(metric, Auroc) else (metric.where,)
    return shape.has(metric.value) and any(matches(where, dict(shape.tags)) for where in wheres)


def _score(score: float | None) -> float | None:
    return score if score is not None and math.isfinite(score) else None


def _preview(record: Record) -> str | None:
    if not (record.problem or record.exchanges):
        return None
    return _start(str(record.problem or record.exchanges[-1].get("reply") or "").lstrip(), PREVIEW)


def _start(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def _prompt_hash(record: Record) -> int:
    chats = (exchange.get("messages") or () for exchange in record.exchanges)
    return hash(tuple(tuple(str(v) for turn in chat for v in turn.values()) for chat in chats))


def _side(record: Record, room: int, with_prompts: bool = True) -> dict[str, Any]:
    """One run's view of a case."""
    highlight = record.details.get("highlight") or ()
    if not isinstance(highlight, list | tuple):
        highlight = [highlight]
    highlights = [_text(wanted) for wanted in highlight]
    listed = isinstance(record.details.get("unsupported"), list)
    unsupported = list(map(_text, record.details["unsupported"])) if listed else []
    side: dict[str, Any] = {
        "status": status_of(record),
        "outcome": record.outcome,
        "score": _score(record.score),
    }
    if record.problem:
        side["problem"] = shorten(record.problem, room)
    if (expected := record.details.get("expected")) is not None:
        side["expected"] = shorten(_text(expected), room // 2)
    side["verdicts"] = [(label, shorten(text, room)) for label, text in reasons.verdicts(record)]
    named = [
        (key, value)
        for key, value in reasons.facts(record)
        if not (listed and key == "unsupported")
    ]
    facts = [(str(key), _text(value)) for key, value in named[:MOST_FACTS]]
    share = max(PREVIEW, fair_share([len(text) for _, text in facts], room // 2))
    side["facts"] = [(key, shorten(text, share)) for key, text in facts]
    side["moreFacts"] = len(named) - len(facts)

    # The last exchange is the case's own; earlier ones, such as a closed-book question, get less.
    earlier, own = record.exchanges[:-1][-2 * room // LEAST_ROOM :], record.exchanges[-1:]
    share = room // 2 // max(1, len(earlier))
    side["exchanges"] = [
        *(_exchange(exchange, share, highlights, with_prompts) for exchange in earlier),
        *(_exchange(exchange, room, highlights, with_prompts) for exchange in own),
    ]
    if unsupported and own:
        marked = shorten(str(own[0].get("reply")), room, unsupported)
        side["exchanges"][-1] |= {"reply": marked, **_marks(marked, unsupported, room)}
    side["skipped"] = len(record.exchanges) - len(side["exchanges"])
    return side


def _marks(reply: Sequence[Piece], unsupported: Sequence[str], room: int) -> dict[str, Any]:
    """How many unsupported sentences are marked whole, and the others."""
    marks = [piece[0] for piece in reply if isinstance(piece, list)]
    others = [text for text in unsupported if not any(text in mark for mark in marks)]
    unmarked = shorten("\n".join(others), room // 2) if others else None
    return {"unsupported": len(unsupported) - len(others), "unmarked": unmarked}


def _exchange(
    exchange: Mapping[str, Any], room: int, highlights: Sequence[str], with_prompt: bool
) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    if with_prompt:
        shown["prompt"] = shorten_chat(exchange.get("messages") or (), room, highlights)
    if (reply := exchange.get("reply")) is not None:
        shown["reply"] = shorten(str(reply), room, highlights)
    if exchange.get("finish") == "length":
        shown["cut"] = f"Cut off at the limit of {exchange.get('max_tokens')} tokens."
    if probabilities := exchange.get("probabilities"):
        shown["probabilities"] = [(label, _score(p)) for label, p in probabilities.items()]
    if (passages := exchange.get("passages")) is not None:
        turns = [{"role": f"passage {n}", "content": text} for n, text in enumerate(passages, 1)]
        shown["passages"] = shorten_chat(turns, room, highlights)
    return shown


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value:.10g}" if value.is_integer() or abs(value) > 1 else f"{value:.4g}"
    return json.dumps(value, ensure_ascii=False, default=str)


_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _packed(text: str) -> str:
    """Base64 holds no character that HTML gives a meaning, whatever the text was."""
    return base64.b64encode(zlib.compress(text.encode("ascii"), 2)).decode("ascii")
