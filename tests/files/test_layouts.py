"""Files as other tools write them. Those in cases/ are model-written, after published ones."""

import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Message
from pytest_rageval.core.settings import Settings
from pytest_rageval.files import open_questions
from pytest_rageval.scoring.search import Search
from pytest_rageval.suites.conflict import data as conflict
from pytest_rageval.suites.grounding import Grounding
from pytest_rageval.suites.grounding import data as grounding
from pytest_rageval.suites.logs import Logs
from pytest_rageval.suites.pipeline import Pipeline

CASES = Path(__file__).parent / "cases"
POOL = ("When does the pool shut?", ("Mondays",), ("The pool shuts on Mondays.",))
DEPOT = ("Where is the depot?", ("Leeds",), ("The depot is in Leeds.",))
ROW = {"question": DEPOT[0], "context": DEPOT[2][0]}


pipeline = SimpleNamespace(load=lambda source, settings: Pipeline(settings).read_source(source))


def items(source, suite=pipeline, **settings):
    return suite.load(str(CASES / source), Settings(**settings)).items


def facts(found):
    return [(item.text, item.answers, item.evidence) for item in found if item.answerable]


@pytest.mark.parametrize("suite", [grounding, pipeline])
@pytest.mark.parametrize(
    ("name", "unanswerable"),
    [
        ("truth-column.jsonl", 0),
        ("giskard.jsonl", 0),
        ("evidence-objects.jsonl", 1),
        ("evidence-text.jsonl", 0),
        ("squad.json", 2),
        ("llamaindex.json", 0),
        ("promptfoo.csv", 0),
        ("promptfoo.yaml", 0),
    ],
)
def test_layouts_with_answers_and_evidence(suite, name, unanswerable):
    found = items(name, suite)
    assert (facts(found), len(found)) == ([POOL, DEPOT], 2 + unanswerable)


@pytest.mark.parametrize(
    "name", ["truth-column.jsonl", "giskard.jsonl", "evidence-objects.jsonl", "squad.json"]
)
def test_the_conflict_suite_reads_the_same_columns(name):
    path = CASES / name
    read = list(conflict.readers.read_questions(path, [], Settings()))
    fit = [(q.text, q.answers, q.documents[0].paragraphs) for q in read if not q.unfit]
    assert fit == [POOL, DEPOT]


@pytest.mark.parametrize("name", ["langsmith.jsonl", "langsmith.csv"])
def test_a_file_without_evidence_serves_the_pipeline(name):
    assert facts(items(name)) == [(*POOL[:2], ()), (*DEPOT[:2], ())]
    with pytest.raises(RagevalError, match=r"column of passages.*serves the pipeline suite"):
        items(name, grounding)


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("llamaindex-qa.json", (DEPOT[0], (), DEPOT[2])),
        ("beir", ("When does my card come?", (), ("A card arrives in five days.",))),
        ("beir/queries.jsonl", ("When does my card come?", (), ("A card arrives in five days.",))),
    ],
)
def test_relevance_labels_without_answers(name, last):
    data = pipeline.load(str(CASES / name), Settings())
    assert facts(data.items)[1:] == [last]
    assert "accuracy is not scored" in data.notes[0]
    assert "Questions: 2 no reference" in Pipeline(Settings()).describe(data)
    for suite in (grounding, conflict):
        with pytest.raises(RagevalError, match=r"column of answer.*serves the pipeline suite"):
            items(name, suite)


def test_beir_with_graded_labels_a_dev_split_and_answers(tmp_path):
    folder = shutil.copytree(CASES / "beir", tmp_path / "set")
    (folder / "qrels" / "test.tsv").unlink()
    labels = "query-id\tcorpus-id\tscore\nq1\td1\t2\nq1\td2\t0\nq1\td9\t1\n"
    (folder / "qrels" / "dev.tsv").write_text(labels)
    query = {"_id": "q1", "text": "Cost?", "metadata": {"answer": "two euros"}}
    (folder / "queries.jsonl").write_text(json.dumps(query))
    data = grounding.load(str(tmp_path), Settings())
    assert facts(data.items) == [("Cost?", ("two euros",), ("Transfers cost two euros.",))]
    assert "dev.tsv" in data.notes[0] and "d9" in data.notes[1]


def test_rgb():
    first, second = items("rgb.jsonl", grounding)
    assert (first.answers, second.answers) == (("4 May 1990", "May 4, 1990"), ("Leeds",))
    assert (first.evidence, first.distractors) == (
        ("The pool opened on 4 May 1990.",),
        ("The gym opened later.",),
    )
    assert [item.foil for item in items("rgb.jsonl", conflict)] == ["9 June 1985", "York"]


def test_korean_answers_are_found_before_a_particle():
    data = grounding.load(str(CASES / "korean.jsonl"), Settings())
    assert len(data.items) == 2
    assert "none of their passages" not in " ".join(data.notes)


SQUAD_ROW = {**ROW, "answers": "{'text': array(['Leeds'], dtype=object), 'answer_start': [1]}"}
KINDS = {
    "squad from pandas": SQUAD_ROW,
    "korquad 2": {**ROW, "qas": [{"question": DEPOT[0], "answer": {"text": "Leeds"}}]},
    "financebench's sheet": {"question": DEPOT[0], "answer": "Leeds", "evidence_text": DEPOT[2][0]},
    "a gold answer": {**ROW, "answer": "York", "Golden Answers": ["Leeds"]},
    "columns that agree": {**ROW, "answer": "Leeds", "reference": "Leeds"},
    "ragas": {"user_input": DEPOT[0], "contexts": DEPOT[2], "reference": "Leeds", "answer": "York"},
    "langsmith's own names": {
        "inputs": {"text": DEPOT[0], "context": DEPOT[2][0]},
        "outputs": {"place": "Leeds"},
    },
    "langsmith's results": {"inputs": ROW, "outputs": {"answer": "York"}}
    | {"reference_outputs": {"answer": "Leeds"}},
    "token counts": {**ROW, "answer": "Leeds", "input_tokens": 9, "output_tokens": 2},
    "an assertion under a plain name": {**ROW, "Expected": "icontains: Leeds"},
    "sources beside a truth": {**ROW, "ground_truth": "Leeds", "references": "the manual"},
    "an untyped assertion": {**ROW, "__expected": "Leeds"},
    "a later assertion": {
        **ROW,
        "__expected1": "not-contains: York",
        "__expected2": "equals:Leeds",
    },
    "hotpotqa": {
        "question": DEPOT[0],
        "answer": "Leeds",
        "supporting_facts": [["Depot", 0]],
        "context": [["Vans", ["Vans are blue."]], ["Depot", ["The depot is", " in Leeds."]]],
    },
}


@pytest.mark.parametrize("name", ["data.jsonl", "data.csv"])
@pytest.mark.parametrize("kind", KINDS)
def test_other_files_of_those_kinds(save, kind, name):
    [item] = items(save([KINDS[kind]], name), grounding)
    title = "Depot: " * (kind == "hotpotqa")
    assert facts([item]) == [(*DEPOT[:2], (title + DEPOT[2][0],))]


def test_giskards_documents_are_passages_and_its_dummy_answer_is_none(save):
    row = {"question": "Who?", "reference_context": "Document 4: One.\n\nMore.\n\nDocument 7: Two."}
    row["reference_answer"] = "This question can not be answered by the context."
    [item] = items(save([row]))
    assert (item.evidence, item.answerable) == (("One.\n\nMore.", "Two."), False)


def test_an_rgb_answer_in_parts_needs_them_all(save):
    row = {"query": "Who won?", "answer": [["Ann", "A. Lee"], "Bo"], "negative": ["Ann won."]}
    [item] = items(save([{**row, "positive": [["Ann won."], ["Bo won."]]}]))
    assert (item.answers, item.evidence, item.distractors) == (
        ("Ann and Bo",),
        ("Ann won.", "Bo won."),
        (),
    )


@pytest.mark.parametrize(
    "cells",
    [
        {"answers": {"text": [], "answer_start": []}},
        {"qas": [{"question": "Who?", "answers": []}]},
        {"answer": "", "answerable": False},
        {"answer": "NOT_ENOUGH"},
    ],
)
def test_unanswerable_rows_are_kept_and_written_back(save, tmp_path, cells):
    data = grounding.load(save([{**ROW, **cells}], "data.csv"), Settings())
    grounding.write(data, tmp_path / "out.jsonl")
    assert [i.answerable for i in (*data.items, *items(tmp_path / "out.jsonl"))] == [False, False]


@pytest.mark.parametrize("suite", [grounding, pipeline, conflict])
@pytest.mark.parametrize(
    "pair", [("reference", "answer"), ("answer", "references"), ("ground_truth", "expected_output")]
)
def test_two_possible_references_stop_the_run_until_one_is_named(save, suite, pair):
    path = save([{**ROW, "foil": "Hull", pair[0]: "York", pair[1]: "Leeds"}])
    table = "conflict" if suite is conflict else "grounding" if suite is grounding else "pipeline"
    message = rf"line 1: both '{pair[0]}' and '{pair[1]}'.*{table}\.columns\.answer"
    with pytest.raises(RagevalError, match=message):
        items(path, suite)
    [item] = items(path, suite, suite_options={table: {"columns": {"answer": pair[1]}}})
    assert item.answers[0] == "Leeds"


@pytest.mark.parametrize(
    "row",
    [
        {"question": "q", "answer": "York", "references": ["Leeds"], "passages": ["found"]},
        {"question": "q", "response": "York", "answer": "Leeds", "contexts": ["found"]},
        {"input": "q", "actual_output": "York", "expected_output": "Leeds"}
        | {"context": ["ideal"], "retrieval_context": ["found"]},
    ],
)
def test_a_log_has_a_response_and_what_was_retrieved(save, row):
    [entry] = open_questions(Path(save([row])), "logs", {}, None, log=True).entries
    assert (entry.text("response"), entry.answers()[0], entry.passages()) == (
        "York",
        ("Leeds",),
        ("found",),
    )


CONFIG = """
providers: [{id: local, label: Local}]
defaultTest:
  assert: [{type: icontains, value: "{{ code }}"}]
tests:
  - vars: {query: Which agent, context: "file://notes.md", code: 007}
  - vars: {query: Is it open, context: It is shut.}
    assert: [{type: llm-rubric, value: Is polite}, {type: icontains-any, value: [no, shut]}]
  - vars: {query: Why, context: Because.}
    assert: [{type: context-recall, value: Because}]
"""


def test_a_promptfoo_configuration(tmp_path):
    path = tmp_path / "promptfooconfig.yaml"
    path.write_text(CONFIG)
    with pytest.raises(RagevalError, match=r"item 1: .*links to file://notes\.md"):
        items(path)
    (tmp_path / "notes.md").write_text("Agent 007.\n")
    data = pipeline.load(str(path), Settings())
    assert facts(data.items) == [
        ("Which agent", ("007",), ("Agent 007.",)),
        ("Is it open", ("no", "shut"), ("It is shut.",)),
        ("Why", (), ("Because.",)),
    ]
    dropped = grounding.load(str(path), Settings()).dropped
    assert dropped == [(f"{path}, item 3", "no assertion names an answer")]
    assert "context-recall" in data.notes[0] and "llm-rubric" in data.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prompts: [p]\ntests: file://tests.csv", r"tests\.csv\. Give that file"),
        ("- vars: {question: q}\n  assert: [", "line 2: the YAML is malformed"),
        ("- vars: {question: q, answer: a, context: 'file://../outside.txt'}", "links to"),
    ],
)
def test_yaml_that_cannot_be_read_says_why(tmp_path, text, message):
    (tmp_path / "outside.txt").write_text("Not for the model.")
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals" / "tests.yaml").write_text(text)
    with pytest.raises(RagevalError, match=message):
        items(tmp_path / "evals" / "tests.yaml")


EARLIER = (Message("user", "Is there a depot?"), Message("assistant", "Yes."))
MESSAGES = [{"role": turn.role, "content": turn.content} for turn in EARLIER]


@pytest.mark.parametrize("name", ["data.jsonl", "data.csv"])
@pytest.mark.parametrize(
    "cells",
    [
        {"history": MESSAGES},
        {"conversation_history": [*MESSAGES, {"role": "user", "content": "Where?"}]},
        {"chat_history": [["Is there a depot?", "Yes."]]},
        {"history": [{"type": "human", "content": "Is there a depot?"}, ["ai", "Yes."]]},
        {"history": [{"inputs": {"question": "Is there a depot?"}, "outputs": {"answer": "Yes."}}]},
        {"history": ["Is there a depot?", "Yes."]},
        {"history": "User: Is there a depot?\nAssistant: Yes."},
        {"question": [*MESSAGES, {"role": "user", "content": "Where?"}]},
    ],
)
def test_the_ways_to_write_earlier_turns(save, cells, name):
    [item] = items(save([{"question": "Where?", "answer": "Leeds", **cells}], name))
    assert (item.history, item.text) == (EARLIER, "Where?")


def test_turns_that_cannot_be_read_are_refused(save):
    with pytest.raises(RagevalError, match="line 1: the column 'history' is not a conversation"):
        items(save([{**ROW, "answer": "Leeds", "history": [{"edited": "May"}]}]))


def test_earlier_turns_make_another_item_and_open_the_chat(save, tmp_path):
    row = {**ROW, "answer": "Leeds"}
    data = grounding.load(save([{**row, "history": []}, {**row, "history": MESSAGES}]), Settings())
    plain, later = data.items
    assert plain.content == items(save([row]))[0].content != later.content
    suite = Grounding(Settings())
    [unit] = (unit for unit in suite.units(data) if unit.id == later.id)
    [request] = suite.requests(unit.cases[0], None)
    assert request.messages[:-1] == request.query.history == EARLIER
    grounding.write(data, tmp_path / "out.jsonl")
    assert items(tmp_path / "out.jsonl")[1].history == EARLIER


def test_distractors_are_sought_for_few_rows_of_a_large_file(tmp_path, monkeypatch):
    with (tmp_path / "large.csv").open("w", newline="") as file:
        rows = [
            (f"What opens locker {n}?", f"k{n}x", f"Locker {n} takes k{n}x.") for n in range(999)
        ]
        csv.writer(file).writerows([("question", "answer", "context"), *rows])
    searches, hits = [], Search.best
    monkeypatch.setattr(Search, "best", lambda *a: searches.append(a) or hits(*a))
    data = grounding.load(str(tmp_path / "large.csv"), Settings())
    units = Grounding(Settings()).units(data)
    assert all(len(next(units).cases) == 3 for _ in range(30))
    assert len(searches) <= 230
    assert "Cases in the first 200 rows: 200 gold, 200 distractor" in grounding.describe(data)[2]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Where?", "answer": "Leeds", "model_answer": "York"},
        {"question": "Where?", "reference_answer": "Leeds", "agent_answer": "York"},
        {"inputs.query": "Where?", "inputs.ground_truth": "Leeds", "inputs.response": "York"},
        {"inputs.query": "Where?", "inputs.ground_truth": "Leeds", "outputs.response": "York"},
        {"inputs.question": "Where?", "reference.answer": "Leeds", "outputs.answer": "York"},
        {
            "testRunData": {
                "testCases": [
                    {"input": "Where?", "expectedOutput": "Leeds", "actualOutput": "York"}
                ]
            }
        },
    ],
)
def test_a_tools_results_are_a_log(save, row):
    [logged] = Logs(Settings()).read_source(save([row])).items
    assert (logged.references, logged.reply.text) == (("Leeds",), "York")


def test_a_scored_answer_is_not_taken_for_the_right_one_in_silence(save):
    source = save([{**ROW, "answer": "York", "faithfulness": 0.5}])
    assert any("logs suite" in note for note in pipeline.load(source, Settings()).notes)


def test_financebench_joins_its_pages_in_one_cell(save):
    evidence = "Page one.___FINANCEBENCH_DELIMITER___Page two."
    row = {"financebench_id": "f1", "question": "Where?", "answer": "Leeds"}
    [item] = items(save([{**row, "evidence_text": evidence}], "data.csv"))
    assert item.evidence == ("Page one.", "Page two.")


def test_the_only_variable_of_a_promptfoo_csv_is_the_question(save):
    [item] = items(save([{"inquiry": "Where?", "__expected": "icontains: Leeds"}], "data.csv"))
    assert (item.text, item.answers) == ("Where?", ("Leeds",))


def test_langsmith_keeps_a_chat_in_langchains_messages(save):
    asked = [{"type": "human", "data": {"content": "Where?"}}]
    answer = {"type": "ai", "data": {"content": "Leeds"}}
    [item] = items(save([{"inputs": {"input": asked}, "outputs": {"output": answer}}]))
    assert (item.text, item.answers) == ("Where?", ("Leeds",))
