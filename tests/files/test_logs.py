"""Exports of evaluation and tracing tools. All are model-written, after the tools' formats."""

import json

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.logs import Logs
from pytest_rageval.suites.pipeline import Pipeline

ASKED, SAID, FOUND = "Où est le café?", 'On "Mill" Lane.', "The café is on Mill Lane."
BOTH = pytest.mark.parametrize("name", ["data.jsonl", "data.csv"])


def read(source, suite=Logs, **columns):
    return suite(Settings(suite_options={suite.name: {"columns": columns}})).read_source(source)


def answers(source, **columns):
    rows = read(source, **columns).items
    return [(row.text, row.reply.text, row.answers, row.reply.passages) for row in rows]


@BOTH
@pytest.mark.parametrize(
    ("asked", "said"),
    [
        (json.dumps(ASKED), json.dumps(SAID)),
        (json.dumps({"args": [{}, ASKED], "kwargs": {"k": 3}}), json.dumps({"answer": SAID})),
        (json.dumps({"args": [], "kwargs": {"query": ASKED}}), json.dumps({"result": SAID})),
        (str({"question": ASKED}), str({"question": ASKED, "answer": SAID})),
        (json.dumps(json.dumps({"ask": ASKED})), json.dumps({"told": SAID})),
        ([{"role": "user", "content": ASKED}], {"role": "assistant", "content": SAID}),
        ({"messages": [["user", ASKED]]}, {"choices": [{"message": {"content": SAID}}]}),
        (ASKED, {"messages": [{"type": "human"}, {"kwargs": {"type": "ai", "content": SAID}}]}),
    ],
)
def test_a_cell_that_holds_json_is_read_as_json(save, name, asked, said):
    source = save([{"input": asked, "output": said, "expectedOutput": '"Mill Lane"'}], name)
    assert answers(source) == [(ASKED, SAID, ("Mill Lane",), None)]


def test_rows_may_differ_in_shape_and_a_reply_may_itself_be_json(save):
    said = [SAID, json.dumps({"answer": SAID}), '{"id": 7, "open": true}', None]
    rows = [{"input": f"Q{n}?", "output": cell} for n, cell in enumerate(said)]
    assert [row[1] for row in answers(save(rows))] == [SAID, SAID, said[2], ""]


@pytest.mark.parametrize(("sources", "passages"), [([FOUND], (FOUND,)), (["my cafe.md"], None)])
def test_an_outputs_sources_are_its_passages_unless_they_are_addresses(save, sources, passages):
    source = save([{"input": ASKED, "output": json.dumps({"answer": SAID, "sources": sources})}])
    assert answers(source) == [(ASKED, SAID, (), passages)]


@BOTH
@pytest.mark.parametrize(
    "row",
    [
        {"inputs": {"input": ASKED}, "outputs": {"input": ASKED, "answer": SAID}, "latency": 1},
        {"inputs.question": ASKED, "outputs.answer": SAID, "execution_time": 0.2},
        {"input": ASKED, "response": {"response": SAID, "answer": SAID}},
        {"question": ASKED, "answer": SAID, "answer_relevancy": 0.5},
    ],
)
def test_a_systems_output_is_never_its_reference(save, row, name):
    source = save([row], name)
    assert answers(source) == [(ASKED, SAID, (), None)]
    with pytest.raises(RagevalError, match=r"holds what a system gave.*pipeline\.columns\.answer"):
        read(source, Pipeline)


def test_a_data_sets_outputs_are_references_unless_it_has_others(save):
    row = {"input": str({"question": ASKED}), "output": str({"answer": "Mill Lane"})}
    assert read(save([row], "a.csv"), Pipeline).items[0].answers == ("Mill Lane",)
    source = save([{**row, "reference.ground_truth": "Weir Road"}], "b.csv")
    assert read(source, Pipeline).items[0].answers == ("Weir Road",)
    assert answers(source) == [(ASKED, "Mill Lane", ("Weir Road",), None)]


def test_columns_that_are_not_used_are_named_and_a_likely_reference_stops_the_run(save):
    row = {"question": ASKED, "answer": SAID, "team": "north", "num_chunks": 3, "blank": ""}
    assert read(save([row])).notes[-1].endswith("columns: 'team', 'num_chunks'.")
    source = save([{**row, "reference2": "Weir Road", "top_chunks": FOUND}], "data.csv")
    with pytest.raises(RagevalError, match=r"'reference2' is not used.*reference=reference2"):
        read(source)
    with pytest.raises(RagevalError, match=r"'top_chunks' is not used.*logs\.columns\.contexts="):
        read(source, reference="reference2")
    assert answers(source, reference="", contexts="top_chunks") == [(ASKED, SAID, (), (FOUND,))]


def test_a_dotted_path_names_any_nested_value(save):
    body = {"turns": [{"say": "Hi"}, {"say": ASKED}], "hits": [{"doc.body": FOUND}, {}]}
    row = {"request": json.dumps(body), "output": {"steps": [{"final": {"words": SAID}}]}}
    paths = {"question": "request.turns.-1.say", "response": "output.steps.0.final.words"}
    found = answers(save([row]), **paths, contexts="request.hits.doc.body")
    assert found == [(ASKED, SAID, (), (FOUND,))]
    with pytest.raises(RagevalError, match=r"no column 'request\.hit\.text'"):
        read(save([row]), **paths, contexts="request.hit.text")


def test_a_row_per_passage_is_one_answer(save):
    def rows(said, *texts):
        for number, text in enumerate(texts):
            cells = {"passage_id": f"p{number}", "passage": text}
            yield {"query": ASKED, **cells, "generated_answer": "" if number else said}

    source = save([*rows(SAID, "One.", "Two."), *rows("", "Three.")], "data.csv")
    assert answers(source) == [(ASKED, SAID, (), ("One.", "Two.")), (ASKED, "", (), ("Three.",))]


def test_nan_and_tools_markers_are_not_text(save):
    contexts = [f"<2-hop>\n\n{FOUND}", "deepeval_source=a.md,deepeval_context=It shuts at six."]
    row = {"question": ASKED, "response": SAID, "ground_truth": "nan", "contexts": contexts}
    assert answers(save([row], "data.csv")) == [(ASKED, SAID, (), (FOUND, "It shuts at six."))]


def test_the_labelled_evidence_is_not_what_was_retrieved(save):
    row = {
        "question": ASKED,
        "response": SAID,
        "reference_contexts": ["Ideal."],
        "contexts": [FOUND],
    }
    assert answers(save([row]))[0][3] == (FOUND,)


def open_inference(trace):
    """Children first, as they end; a web server's span is outermost; a reranker drops d2."""

    def documents(name, *ids):
        for number, id_ in enumerate(ids):
            yield f"{name}.{number}.document.id", id_
            yield f"{name}.{number}.document.content", FOUND if id_ == "d1" else "Other."

    spans = [
        (
            "c",
            "b",
            "RETRIEVER",
            {"input.value": "café", **dict(documents("retrieval.documents", "d2", "d1"))},
        ),
        ("d", "b", "RERANKER", dict(documents("reranker.output_documents", "d1"))),
        ("e", "b", "LLM", {"input.value": "A prompt.", "output.value": "A draft."}),
        ("b", "a", "CHAIN", {"input.value": json.dumps({"query": ASKED}), "output.value": SAID}),
        ("a", None, "UNKNOWN", {"http.method": "POST"}),
    ]
    return [(trace, trace + id_, parent and trace + parent, *rest) for id_, parent, *rest in spans]


SPANS = [
    span for pair in zip(open_inference("1"), open_inference("2"), strict=True) for span in pair
]
PHOENIX = [
    {"context": {"trace_id": trace, "span_id": id_}, "parent_id": parent, "span_kind": kind}
    | {"attributes": attributes}
    for trace, id_, parent, kind, attributes in SPANS
]
FRAME = [
    {"context.span_id": id_, "span_kind": kind, "parent_id": parent, "context.trace_id": trace}
    | {f"attributes.{name}.value": attributes.get(f"{name}.value") for name in ("input", "output")}
    | {
        "attributes.reranker.output_documents": [{"document.content": FOUND, "document.id": "d1"}]
        if kind == "RERANKER"
        else None
    }
    for trace, id_, parent, kind, attributes in SPANS
]
OTLP = [
    {"traceId": trace, "spanId": id_, "parentSpanId": parent or "", "kind": 1}
    | {
        "attributes": [
            {"key": key, "value": {"stringValue": value}}
            for key, value in {**attributes, "openinference.span.kind": kind}.items()
        ]
    }
    for trace, id_, parent, kind, attributes in SPANS
]
DOCUMENT = {"page_content": FOUND, "type": "Document", "metadata": {"id": "d1"}}


def otlp(spans):
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {}, "spans": spans}]}]}


def langfuse(trace):
    shared = {"traceId": trace, "parentObservationId": f"{trace}a"}
    return [
        {**shared, "id": f"{trace}b", "type": "RETRIEVER", "input": "café", "output": [DOCUMENT]},
        {**shared, "id": f"{trace}c", "type": "GENERATION", "input": "Prompt.", "output": "Draft."},
        {**shared, "id": f"{trace}a", "parentObservationId": None, "type": "SPAN"}
        | {"input": json.dumps(ASKED), "output": json.dumps(SAID)},
    ]


def langsmith(trace):
    def run(id_, parent, kind, inputs, outputs):
        ids = {"id": id_, "trace_id": trace, "parent_run_id": parent, "reference_example_id": "e"}
        return {**ids, "run_type": kind, "inputs": inputs, "outputs": outputs}

    more = {"documents": [DOCUMENT, {"page_content": "Other."}]}
    return [
        run(trace, None, "chain", {"input": ASKED}, {"input": ASKED, "answer": SAID}),
        run(f"{trace}a", trace, "retriever", {"query": "café"}, {"documents": [DOCUMENT]}),
        run(f"{trace}b", f"{trace}a", "retriever", {"query": "café"}, more),
    ]


WHOLE = {"id": "1", "input": ASKED, "output": SAID}
TRACES = {
    "phoenix.jsonl": (PHOENIX, 2),
    "phoenix.csv": (FRAME, 2),
    "otlp.json": ([otlp(OTLP)], 2),
    "otlp-batches.jsonl": ([otlp(OTLP[:3]), otlp(OTLP[3:])], 2),
    "otlp-api.json": ([{"data": OTLP, "next_cursor": None}], 2),
    "langfuse-download.json": ([{"trace": WHOLE, "observations": langfuse("1")}], 1),
    "langfuse-api.json": ([{**WHOLE, "observations": langfuse("1")[:2]}], 1),
    "langfuse-observations.jsonl": (langfuse("1") + langfuse("2"), 2),
    "langfuse-observations.csv": (langfuse("1") + langfuse("2"), 2),
    "langsmith.jsonl": (langsmith("1") + langsmith("2"), 2),
    "langsmith.csv": (langsmith("1") + langsmith("2"), 2),
    "langsmith-tree.json": ([{**langsmith("1")[0], "child_runs": langsmith("1")[1:]}], 1),
}


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_is_one_answer_with_what_was_retrieved(save, name):
    rows, count = TRACES[name]
    source = save(rows, name)
    assert answers(source) == [(ASKED, SAID, (), (FOUND,))] * count
    assert read(source).items[0].reply.passage_ids == ("d1",)


def test_traces_of_two_weeks_pair_by_their_questions(save):
    first, second = (read(save(langsmith(trace))).items[0] for trace in "12")
    assert (first.id, first.content) == (second.id, second.content)


def test_a_failed_trace_is_an_empty_answer_and_one_with_no_question_is_dropped(save):
    failed = langfuse("2")
    failed[0]["output"], failed[2]["output"] = [], None
    source = save([*langfuse("1"), *failed, langfuse("3")[0]])
    assert answers(source)[1:] == [(ASKED, "", (), ())]
    assert read(source).dropped == [(f"{source}, line 7", "no question")]


def test_documents_that_were_not_exported_are_unknown_and_cut_ones_are_refused(save):
    spans = langfuse("1")
    spans[0]["output"] = None
    assert answers(save(spans)) == [(ASKED, SAID, (), None)]
    spans[0]["output"] = json.dumps([DOCUMENT])[:30]
    with pytest.raises(RagevalError, match="may be cut off"):
        read(save(spans))
