"""Turns the spans of OpenInference, Langfuse and LangSmith into one row per trace."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_rageval.core.text import counted
from pytest_rageval.files.cells import as_json, as_text, is_blank
from pytest_rageval.files.paths import at
from pytest_rageval.files.rows import Row, column_key

_KIND = ("attributes.openinference.span.kind", "span_kind", "run_type", "type")
_TRACE_ID = ("context.trace_id", "trace_id")
_ID = ("context.span_id", "span_id", "id")
_PARENT = ("parent_id", "parent_span_id", "parent_observation_id", "parent_run_id")
_START = ("start_time", "start_time_unix_nano")
_INPUT = ("attributes.input.value", "input", "inputs")
_OUTPUT = ("attributes.output.value", "output", "outputs")
_DOCUMENTS = ("attributes.reranker.output_documents", "attributes.retrieval.documents")
_HOLDERS = ("resource_spans", "scope_spans", "spans", "observations", "child_runs")
"""Lists of spans inside a row."""
_MARKS = (*_HOLDERS[:2], "span_kind", "run_type", "parent_observation_id", _INPUT[0])
_SEARCHES = ("reranker", "retriever")
_NOT_KEPT = frozenset(
    map(column_key, (*_HOLDERS, *_ID, "context", "events", "reference_example_id"))
)
COLUMNS = (*_KIND[:3], *_TRACE_ID, *_PARENT, _INPUT[0], _OUTPUT[0])
"""Names by which the header of such a file is known."""


@dataclass(frozen=True)
class _Span:
    where: str
    cells: Mapping[str, Any]
    trace: str
    id: str
    parent: str
    kind: str


def is_span(row: Row) -> bool:
    """Whether the row is a span, or holds spans."""
    if any(name in row for name in ("question", "user_input", "query")):
        return False
    return (
        any(name in row for name in _MARKS)
        or ("attributes" in row and ("span_id" in row or "context" in row))
        or ("observations" in row and ("trace" in row or "input" in row))
    )


def trace_rows(rows: Iterable[Row], notes: list[str]) -> Iterator[Row]:
    """Each trace's outermost span with an input, and what its retrievers found."""
    traces: dict[str, list[_Span]] = {}
    for row in rows:
        for span in _spans(row.where, dict(row.cells()), None):
            traces.setdefault(span.trace or f"{len(traces)} unnamed", []).append(span)
    spans = counted(sum(map(len, traces.values())), "span")
    notes.append(f"{spans} were read as {counted(len(traces), 'trace')}.")
    for trace in traces.values():
        yield _row(trace)


def _spans(where: str, cells: Mapping[str, Any], holder: _Span | None) -> Iterator[_Span]:
    span = holder
    own = trace if isinstance(trace := at(cells, "trace"), dict) else cells
    if at(own, *_HOLDERS[:3]) is None:
        if isinstance(attributes := own.get("attributes"), list):
            own = {**own, "attributes": _plain({"values": attributes})}
        name, trace_id, parent, kind = (
            "" if isinstance(found := at(own, *paths), dict | list) else as_text(found)
            for paths in (_ID, _TRACE_ID, _PARENT, _KIND)
        )
        if holder:
            trace_id, parent = holder.trace, parent or holder.id
        span = _Span(where, own, trace_id or name, name, parent, kind.lower())
        yield span
    inside = as_json(at(cells, *_HOLDERS))
    for part in inside if isinstance(inside, list) else ():
        if isinstance(part, dict):
            yield from _spans(where, part, span)


def _plain(value: Any) -> Any:
    """OTLP's {"stringValue": "a"} as "a", and its lists of keys and values as objects."""
    if not isinstance(value, dict):
        return value
    if not isinstance(parts := value.get("values"), list):
        return _plain(next((part for part in value.values() if part is not None), None))
    if all(isinstance(part, dict) and "key" in part for part in parts):
        return {part["key"]: _plain(part.get("value")) for part in parts}
    return list(map(_plain, parts))


def _row(spans: list[_Span]) -> Row:
    by_id = {span.id: span for span in spans if span.id}
    spans = sorted(spans, key=lambda span: str(at(span.cells, *_START) or ""))
    asked = [
        span
        for span in spans
        if span.kind not in (*_SEARCHES, "embedding") and at(span.cells, *_INPUT) is not None
    ]
    if not asked:
        return Row.of(spans[0].where, [("input", None)])
    root = min(asked, key=lambda span: len(_above(span, by_id)))
    cells = {name: part for name, part in root.cells.items() if column_key(name) not in _NOT_KEPT}
    # A trace's id is new on every run, so it cannot be the id on which two logs are paired.
    cells = {name: part for name, part in cells.items() if not is_blank(part)}
    cells["trace_id"] = root.trace
    for name, paths in (("input", _INPUT), ("output", _OUTPUT)):
        if at(cells, *paths[1:]) is None:
            cells[name] = at(cells, paths[0])
    if (found := _retrieved(spans, by_id)) is not None:
        cells["retrieved_contexts"] = found
    return Row.of(root.where, cells.items())


def _above(span: _Span, by_id: Mapping[str, _Span]) -> list[_Span]:
    above: dict[str, _Span] = {}
    while span.parent in by_id and span.parent not in above:
        above[span.parent] = span = by_id[span.parent]
    return list(above.values())


def _retrieved(spans: Sequence[_Span], by_id: Mapping[str, _Span]) -> Any:
    """What the rerankers kept, or else what the retrievers found. None if neither was recorded."""
    for kind in _SEARCHES:
        outputs = [
            _documents(output)
            for span in spans
            # A retriever may wrap others, and keep only some of what they find.
            if span.kind == kind and all(other.kind != kind for other in _above(span, by_id))
            if (output := at(span.cells, *_DOCUMENTS, *_OUTPUT)) is not None
        ]
        if len(outputs) == 1:
            return outputs[0]
        if outputs:
            lists = (found if isinstance(found, list) else [found] for found in outputs)
            return list({repr(each): each for found in lists for each in found}.values())
    return None


def _documents(output: Any) -> Any:
    if not isinstance(output := as_json(output), dict):
        return output
    listed = as_json(at(output, "documents", "output", "results", "nodes"))
    return [output] if listed is None else listed
