import re
from pathlib import Path

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.settings import Settings
from pytest_rageval.files.layouts import NAMES
from pytest_rageval.suites.grounding.data import describe, load, write
from pytest_rageval.suites.grounding.items import contexts
from pytest_rageval.suites.pipeline import Pipeline

FACTS = [
    ("Who keeps the Orl light?", "Mara Venn", ["Mara Venn keeps the Orl light.", "It's white."]),
    ("Who built the Orl light?", "Tobin Ash", ["Tobin Ash built the Orl light."]),
    ("Who painted the Orl pier?", "Ila Roe", ["Ila Roe painted it, as Mara Venn asked."]),
    ("Where is the Orl ferry?", "Sund", ["The Orl ferry lies at Sund."]),
    ("What do the gulls eat?", "sprats", ["The gulls eat sprats."]),
]


def read_questions(source, settings):
    return Pipeline(settings).read_source(source)


def options(**table):
    return Settings(suite_options={"grounding": table})


def plain(question, answer, passages):
    return {"question": question, "answer": answer, "contexts": passages}


SPELLINGS = {
    "plain": plain,
    "ragas old": lambda q, a, c: {**plain(q, "its reply", c), "ground_truth": a},
    "ragas older": lambda q, a, c: {**plain(q, "its reply", c), "ground_truths": [a]},
    "ragas new": lambda q, a, c: {
        "user_input": q,
        "retrieved_contexts": ["what it retrieved"],
        "reference_contexts": c,
        "response": "its reply",
        "reference": a,
    },
    "deepeval": lambda q, a, c: {
        "input": q,
        "actual_output": "its reply",
        "expected_output": a,
        "retrieval_context": "what|it retrieved",
        "context": "|".join(c),
    },
    "deepeval without context": lambda q, a, c: {
        "input": q,
        "expectedOutput": a,
        "context": None,
        "retrievalContext": c,
    },
    "objects": lambda q, a, c: {
        "Query": q,
        "answers": {"text": [a], "answer_start": [0]},
        "documents": [{"page_content": text, "metadata": {}} for text in c],
    },
}


@pytest.mark.parametrize("name", ["data.jsonl", "data.csv"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_same_items(save, spelling, name):
    items = load(save([SPELLINGS[spelling](*fact) for fact in FACTS], name), Settings()).items
    assert [(i.text, *i.answers, list(i.evidence)) for i in items] == FACTS


def test_other_columns_can_be_mapped(save):
    path = save([{"Frage": q, "question": a, "Quellen": c} for q, a, c in FACTS], "data.csv")
    columns = {"question": "frage", "answer": "question", "passages": "Quellen"}
    assert load(path, options(columns=columns)).items[1].answers == ("Tobin Ash",)
    with pytest.raises(RagevalError, match=r"no column 'Quelen'.*Did you mean 'Quellen'"):
        load(path, options(columns={**columns, "passages": "Quelen"}))
    with pytest.raises(RagevalError, match=r"columns\.passage'\. Did you mean 'passages'"):
        load(path, options(columns={"passage": "Quellen"}))


def test_a_blank_reference_never_borrows_the_systems_reply(save):
    rows = [SPELLINGS["ragas old"](*fact) for fact in FACTS]
    rows[1]["ground_truth"] = ""
    path = save(rows)
    assert load(path, Settings()).dropped == [(f"{path}, line 2", "no answer")]


def test_distractors_are_on_topic_and_do_not_hold_the_answer(save):
    item = load(save([plain(*fact) for fact in FACTS]), Settings()).items[0]
    assert item.retrieved == (FACTS[1][2][0], FACTS[3][2][0], FACTS[4][2][0])
    assert {name: len(c.passages) for name, c in contexts(item, 3, 0).items()} == {
        "gold": 3,
        "distractor": 3,
        "empty": 0,
    }


def test_a_passage_that_restates_a_long_reference_is_no_distractor(save):
    reference = "The light was moved inland because the cliff began to fall"
    rows = [
        plain("Why was the light moved?", reference, ["Erosion forced the move."]),
        plain(
            "When?", "1931", ["In 1931, because the cliff began to fall, the light moved inland."]
        ),
        plain(*FACTS[4]),
    ]
    item = load(save(rows), Settings()).items[0]
    assert (item.task, item.retrieved) == ("long_answer", ("The gulls eat sprats.",))


def test_chinese_distractors_are_ranked_by_topic(save):
    facts = [("灯塔是谁建的？", "王明", "王明建了灯塔。"), ("几条？", "三", "一共三条鱼。")]
    facts += [("多高？", "十米", "这座灯塔高十米。")]
    item = load(save([plain(*fact) for fact in facts]), options(passages=1)).items[0]
    assert item.retrieved == ("这座灯塔高十米。",)


def test_one_row_has_no_distractor_case_and_says_so(save):
    data = load(save([plain(*FACTS[0])]), Settings())
    assert list(contexts(data.items[0], 3, 0)) == ["gold", "empty"]
    assert any("1 of 1 items have no distractor case" in note for note in data.notes)


@pytest.mark.parametrize(
    ("cells", "answers"),
    [
        ({"answer": "USA", "aliases": "America|the States"}, ("USA", "America", "the States")),
        ({"answer": {"value": "USA", "aliases": ["USA", "America"]}}, ("USA", "America")),
        ({"answer": "['USA', 'America']"}, ("USA", "America")),
        ({"answer": "[0, 1]"}, ("[0, 1]",)),
        ({"answer": '{"debug": true}'}, ('{"debug": true}',)),
        ({"answer": 0}, ("0",)),
        ({"answer": "a|b"}, ("a|b",)),
    ],
)
def test_answers_and_aliases(save, cells, answers):
    path = save([{"question": "Which?", **cells}])
    assert read_questions(path, Settings()).items[0].answers == answers


def claims(*labels):
    return [
        {"claim": f"Claim {n}.", "label": label, "passage": f"Text | {n}."}
        for n, label in enumerate(labels)
    ]


def test_claims_take_the_usual_labels(save):
    path = save(claims("Supports", " refuted ", "NOT ENOUGH INFO", True), "data.csv")
    items = load(path, Settings()).items
    assert [item.label for item in items] == ["SUPPORTED", "REFUTED", "NOT_ENOUGH", "SUPPORTED"]
    assert (items[0].evidence, items[2].unsettled) == (("Text | 0.",), ("Text | 2.",))


def test_numbers_as_labels_need_a_meaning(save):
    path = save(claims(1, -1))
    with pytest.raises(RagevalError, match=r"line 1: the label '1' is not.*grounding\.labels"):
        load(path, Settings())
    items = load(path, options(labels={"1": "SUPPORTED", "-1": "REFUTED"})).items
    assert [item.label for item in items] == ["SUPPORTED", "REFUTED"]


def test_unusable_rows_are_dropped_with_their_reason(save):
    good = plain(*FACTS[0])
    rows = [good, good, {**good, "question": " "}, {**good, "contexts": []}]
    reasons = [reason for _, reason in load(save(rows), Settings()).dropped]
    assert reasons == ["repeats an earlier row", "no question", "no passages"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"question": "q", "answer": "a"}], "lacks a column of passages"),
        ([{"claim": "c", "passage": "p"}], "lacks a column of label"),
        ([{"foo": 1}], "lacks a column of question.*It has 'foo'"),
        ([{**plain(*FACTS[0]), "claim": "c", "label": "true"}], "both claims .* and questions"),
        ([{**plain(*fact), "id": 1} for fact in FACTS], "line 2: the id '1' is also at .*line 1"),
        ([plain("q", "a", [])], "no usable row.*no passages"),
        ([plain("q", "a", "[{1: 2}]")], "line 1: the column 'contexts' .*no 'text'"),
        ([plain("q", "a", "[{'x', 'y'}]")], "line 1: the column 'contexts' holds a list"),
        ([plain("q", "a", "[Document(page_content='x')]")], "holds printed Document objects"),
        ([plain("q", "a", [{"doc": 3}])], "line 1: the column 'contexts' .*no 'text'"),
    ],
)
def test_refusals_say_what_is_wrong(save, rows, message):
    with pytest.raises(RagevalError, match=message):
        load(save(rows), Settings())


def test_a_passage_that_looks_like_a_set_stays_as_written(save):
    passage = "{'a','b','c'}"
    assert load(save([plain("q", "a", passage)]), Settings()).items[0].evidence == (passage,)


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ([plain("q", "a", "a"), plain("q", "b", "b")], "1 of 2 rows repeat"),
        ([plain("q", "Sund", "Geography")], "in none of their passages"),
        ([{**plain(*FACTS[0]), "Truth": "Ila Roe"}], "column 'answer' is ignored"),
    ],
)
def test_what_would_mislead_is_noted(save, rows, note):
    assert note in " ".join(load(save(rows), Settings()).notes)
    assert note not in " ".join(load(save([plain(*fact) for fact in FACTS]), Settings()).notes)


def test_a_pipeline_is_not_said_to_have_the_grounding_conditions(save):
    data = read_questions(save([plain(*fact) for fact in FACTS]), Settings())
    assert "gold" not in " ".join(Pipeline(Settings()).describe(data))


def test_an_item_keeps_its_identity_when_other_rows_change(save):
    def identities(facts):
        items = load(save([plain(*fact) for fact in facts]), Settings()).items
        return {(item.id, item.content) for item in items}

    assert identities(FACTS[:3]) < identities(FACTS[::-1])
    assert identities([("Café?", "a", ["a b"])]) == identities([("Cafe\u0301?", "a", ["a\xa0b"])])


def test_describe_names_the_columns_and_the_cases(save):
    lines = describe(load(save([SPELLINGS["ragas old"](*fact) for fact in FACTS]), Settings()))
    assert lines[:3] == [
        "Columns: question from 'question', answer from 'ground_truth', passages from 'contexts'",
        "Questions: 5 short answer",
        "Cases: 5 gold, 5 distractor, 5 empty",
    ]


@pytest.mark.parametrize("rows", [[plain(*fact) for fact in FACTS], claims("true", "nei", "false")])
def test_written_data_gives_the_same_contexts(save, tmp_path, rows):
    data = load(save(rows), Settings())
    write(data, tmp_path / "out.jsonl")
    again = load(str(tmp_path / "out.jsonl"), Settings())
    assert [contexts(i, 3, 0) for i in again.items] == [contexts(i, 3, 0) for i in data.items]


def test_exports_load_or_are_refused_with_what_they_lack(data_folder):
    folder = data_folder.path / "evalfiles"
    as_csv, as_json = (
        load(str(folder / f"deepeval_goldens.{kind}"), Settings()) for kind in ("csv", "json")
    )
    assert as_csv.items[0] == as_json.items[0]
    topics = ("Geography", "Mountains") if data_folder.real else ("Harbours", "Lights")
    assert as_csv.items[0].evidence == topics
    assert any("in none of their passages" in note for note in as_csv.notes)
    with pytest.raises(RagevalError, match="lacks a column of passages"):
        load(str(folder / "ragas_hf_doc_qa_eval.csv"), Settings())


def test_the_manuals_examples_load_and_its_names_are_complete(tmp_path):
    page = (Path(__file__).parents[2] / "docs/how-to/own-data.md").read_text(encoding="utf-8")
    loaded = []
    for example in re.findall(r"```csv\n(.*?)```", page, re.DOTALL):
        (tmp_path / "faq.csv").write_text(example)
        loaded.append(load(str(tmp_path / "faq.csv"), Settings()))
    questions, judged = loaded
    assert questions.items[0].answers == ("two years", "2 years", "24 months")
    assert describe(questions)[2] == "Cases: 4 gold, 4 distractor, 4 empty"
    assert describe(judged)[2] == "Cases: 2 gold, 2 distractor, 2 empty, 1 unsettled"
    assert all(f"`{name}`" in page for names in NAMES.values() for name in names)
