"""Retrieval by id, and what a pipeline may return."""

import json
import random
from types import SimpleNamespace as Object

import pytest

from pytest_rageval.cli import main
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Query
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.results import reply_from
from pytest_rageval.scoring.question import Answer, Question
from pytest_rageval.scoring.scorers.retrieval import retrieval_of, retrieval_scorers
from pytest_rageval.suites.pipeline import Pipeline

ALONE = "--rageval-set=pipeline.retrieval_only=true"


@pytest.mark.parametrize("k", [1, 3, 10, None])
def test_figures_equal_those_of_ir_measures(k):
    import ir_measures

    chance = random.Random(0)
    pool = [f"d{number}" for number in range(20)]
    labels = {
        str(n): {name: chance.randint(1, 3) for name in chance.sample(pool, chance.randint(1, 6))}
        for n in range(60)
    }
    found = {query: chance.sample(pool, chance.randint(1, 12)) for query in labels}
    run = {query: {name: -float(ids.index(name)) for name in ids} for query, ids in found.items()}
    theirs = {"recall": "R", "reciprocal_rank": "RR", "ndcg": "nDCG", "hit": "Success"}
    for scorer in (scorer for scorer in retrieval_scorers(k) if scorer.name in theirs):
        measure = ir_measures.parse_measure(f"{theirs[scorer.name]}@{k or 100}")
        wanted = {one.query_id: one.value for one in ir_measures.iter_calc([measure], labels, run)}
        ours = {
            query: scorer.score(
                Answer(
                    Question(query, "?", context_ids=tuple(grades.items())),
                    "",
                    passage_ids=tuple(found[query]),
                )
            ).value
            for query, grades in labels.items()
        }
        assert ours == pytest.approx(wanted)


def test_more_chunks_of_one_document_gain_nothing():
    item = Question("1", "?", context_ids=(("a", 1), ("b", 1)))
    once, twice = (retrieval_of(Answer(item, "", passage_ids=ids)) for ids in [("a",), ("a", "a")])
    assert (twice.recall, twice.ndcg) == (0.5, once.ndcg)


def test_only_an_item_with_ids_has_them_in_its_content():
    assert Question("1", "Who?").content == digest("Who?", None, (), (), (), ())
    assert Question("1", "Who?", context_ids=(("a", 1),)).content != Question("1", "Who?").content


@pytest.fixture
def search(project):
    """Question n wants dn, which `app.search` ranks second unless n is a multiple of four."""
    project.write("set/queries.tsv", "".join(f"q{n}\tlocker {n}\n" for n in range(24)))
    project.write("set/qrels.txt", "".join(f"q{n} 0 d{n} 2\nq{n} 0 x 0\n" for n in range(24)))
    project.write(
        "app.py",
        """
        def search(question):
            n = int(question.split()[1])
            return ["x", f"d{n}" if n % 4 else "y"]
        def answer(question):
            return "Ask at the desk.", [{"id": d, "text": f"About {d}."} for d in search(question)]
        """,
    )

    def run(pipeline, *flags, data="set"):
        marker = f"@pytest.mark.rageval('pipeline', pipeline={pipeline})"
        test = f"import app, pytest\n{marker}\ndef test_app(case, rageval): rageval.run(case)"
        project.write("test_app.py", test)
        return project.run(f"--rageval-data=pipeline={data}", *flags)

    return run


def values(result):
    found = {name.partition(".")[2]: metric["value"] for name, metric in result.metrics.items()}
    return {name: found[name] for name in found if not name.startswith(("latency", "tokens"))}


def drilled(capsys, folder):
    capsys.readouterr()
    main(["drill", str(folder), "--json"])
    findings = json.loads(capsys.readouterr().out)["findings"]
    return {found["change"]: found["gate"] for found in findings if found["applies_to"]}


def test_a_retriever_is_tested_alone_on_trec_labels(search, capsys):
    result = search("app.search", ALONE)
    assert values(result) == {
        "retrieval.hit_rate": 0.75,
        "retrieval.recall": 0.75,
        "retrieval.mrr": 0.375,
        "retrieval.precision": 0.375,
        "retrieval.ndcg": pytest.approx(0.75 * 0.6309, abs=1e-4),
    }
    assert (result.ret, len(result.records)) == (0, 24)
    caught = dict.fromkeys(["wrong passages", "no passages"], "pipeline.retrieval.hit_rate")
    assert drilled(capsys, result.folder) == caught
    assert "pipeline.retrieval_only" in search("app.search", "-k", "00000").flat


def test_k_cuts_the_list_and_a_stored_run_keeps_it_and_its_ids(search, project):
    result = search("app.answer", "--rageval-set=pipeline.k=1")
    assert values(result)["retrieval.hit_rate"] == 0
    assert "No retrieved id is a relevant one" in result.flat
    assert main(["score", str(result.folder), "--out", "again"]) == 0
    again = (project.path / "again" / "records.jsonl").read_text().splitlines()
    assert [json.loads(line)["values"] for line in again] == [r["values"] for r in result.records]


def test_ids_are_never_passed_over_in_silence(search, project):
    row = {"question": "locker 1", "answer": "d1", "reference_context_ids": ["other"]}
    project.write("ids.jsonl", json.dumps(row))
    project.write("both.jsonl", json.dumps({**row, "contexts": ["About d1."]}))
    assert values(search("app.answer", data="both.jsonl"))["retrieval.hit_rate"] == 0
    without = "lambda question: ('d1', ['About d1.'])"
    by_text = search(without, data="both.jsonl")
    assert values(by_text)["retrieval.hit_rate"] == 1 and "scored by text" in by_text.flat
    unscored = search(without, data="ids.jsonl")
    assert unscored.ret == 1 and "the passages have no ids" in unscored.flat


def test_a_log_is_scored_by_its_ids(project, capsys):
    rows = (
        f'Locker {n}?,Key {n}.,"{{""d{n}"": 2}}",{f"x|d{n}" if n % 4 else ""}' for n in range(24)
    )
    header = "question,response,reference_context_ids,retrieved_context_ids"
    project.write("log.csv", "\n".join([header, *rows]))
    result = project.run("--rageval-data=logs=log.csv", suite="logs")
    assert (values(result)["retrieval.recall"], values(result)["retrieval.mrr"]) == (0.75, 0.375)
    caught = drilled(capsys, result.folder)
    assert caught["wrong passages"] == caught["no passages"] == "logs.retrieval.hit_rate"


@pytest.mark.parametrize(
    ("labels", "wanted"),
    [
        ("q1\t0\td7\t2\nq1\t0\td9\t0\n", (("d7", 2),)),
        ("q1 Q0 d9 1\r\n\r\nq1 Q0 d7 3\r\nq1 Q0 d8 -1\r\n", (("d7", 3), ("d9", 1))),
        ("query-id\tcorpus-id\tscore\nq1\td7\t1\n", (("d7", 1),)),
        ('"q1","0","d 7","1"\n', (("d 7", 1),)),
        ("q1 0 d7 1\nq1 0 d9\n", "line 2: write a label as"),
        ("q1 0 d7 1\nq1 0 d9 high\n", "line 2: a label needs"),
        ("q2 0 d7 1\n", "query q2 is not in"),
    ],
)
def test_labels_supply_ids_and_grades(tmp_path, labels, wanted):
    (tmp_path / "queries.tsv").write_text('q1\t"Hamlet", by whom?\n')
    (tmp_path / "qrels.tsv").write_text(labels)
    if isinstance(wanted, str):
        with pytest.raises(RagevalError, match=wanted):
            Pipeline(Settings()).read_source(str(tmp_path))
    else:
        [item] = Pipeline(Settings()).read_source(str(tmp_path / "qrels.tsv")).items
        assert (item.text, item.context_ids) == ('"Hamlet", by whom?', wanted)


PAGE = "https://manual.example.org/v2/guide/network/proxies"
POOL = "The town pool opens at seven on weekdays and shuts at eight in the evening."
BIKES = "Bicycles must be left in the racks behind the hall on every day of the year."


@pytest.mark.parametrize(
    ("context", "passage", "hit"),
    [
        (PAGE, f"{PAGE}/", True),
        (PAGE, f"Source: {PAGE}#socks. Set the address.", True),
        (PAGE, PAGE.replace("proxies", "retries"), False),
        (PAGE, f"{PAGE}-old", False),
        (PAGE, PAGE.removesuffix("/proxies"), False),
        (f"{POOL} {BIKES}", POOL, True),
        (f"{POOL} {BIKES}", BIKES, False),
    ],
)
@pytest.mark.parametrize("answers", [(), ("It opens at seven in the morning on every weekday.",)])
def test_by_text_another_address_or_an_unrelated_sentence_is_no_hit(context, passage, hit, answers):
    item = Question("1", "When does the pool open?", answers=answers, evidence=(context,))
    assert bool(retrieval_of(Answer(item, "", (passage,))).ranks) == hit


CHAIN = Object(id=None, page_content="Text.", metadata={"id": 7})
HAYSTACK = Object(id="7", content="Text.", meta={})
GENERATED = Object(data="Leeds", query="Where?", documents=[HAYSTACK])


@pytest.mark.parametrize(
    "result",
    [
        {"query": "Where?", "result": "Leeds", "source_documents": [CHAIN]},
        {"answer": Object(content=[{"type": "text", "text": "Leeds"}]), "context": [CHAIN]},
        (Object(content="Leeds"), [(CHAIN, 0.5)]),
        Object(response="Leeds", source_nodes=[Object(id_="7", text="Text.")]),
        GENERATED,
        {"builder": {"answers": [GENERATED]}},
        {"search": {"documents": [HAYSTACK]}, "llm": {"replies": [Object(text="Leeds")]}},
    ],
)
def test_the_results_of_rag_libraries(result):
    reply = reply_from(result, Query("Where?"))
    assert (reply.text, reply.passages, reply.passage_ids) == ("Leeds", ("Text.",), ("7",))
    assert reply_from(result, Query("Where?", wants_answer=False)).passage_ids == ("7",)
    with pytest.raises(RagevalError, match="in place of the injected ones"):
        reply_from(result, Query("Where?", passages=("Given.",)))


@pytest.mark.parametrize(
    "result", [[7, 7], (CHAIN, CHAIN), [(CHAIN, 0.5)] * 2, {"documents": [{"id": 7}] * 2}]
)
def test_two_passages_are_not_an_answer_and_its_passages(result):
    assert reply_from(result, Query("Where?", wants_answer=False)).passage_ids == ("7", "7")
