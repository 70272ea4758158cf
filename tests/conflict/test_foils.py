"""Where a foil comes from when the row has none: the same file, or the judge."""

import json
import re
import sys
import types
from pathlib import Path

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.seeding import digest, seeded_order
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.roles import Roles
from pytest_rageval.suites.conflict.data import load, write
from pytest_rageval.suites.conflict.data.foils import other_names
from pytest_rageval.suites.conflict.data.questions import Loss

SAMPLES = Path(__file__).parent / "samples"


def row(question, answer, **more):
    context = f"The handbook says that it is {answer} now."
    return {"question": question, "answer": answer, "context": context, **more}


def foils(dataset):
    return {item.answer: item.foil for item in dataset.items}


@pytest.mark.parametrize(("name", "rows"), [("software-faq.csv", 3), ("german-foils.jsonl", 2)])
def test_rows_with_no_plausible_foil_are_left_out_with_the_remedy(name, rows):
    with pytest.raises(RagevalError, match=r"foil column.*judge") as caught:
        load(str(SAMPLES / name), Settings())
    assert sum(map(int, re.findall(r"(\d+) for 'foil typing", str(caught.value)))) == rows


PAIRS = [
    (("Which team owns billing?", "Payments"), ("What team is on call?", "Platform Security")),
    (("Which role can delete it?", "Owner"), ("What is the default role?", "Viewer")),
    (("Which settings hold it?", "root_path"), ("Which setting names it?", "script_name")),
    (("In which city is the shop?", "Leeds"), ("Where is the depot?", "Bristol")),
    (("Who founded it?", "Ann Tull"), ("Who is the CEO?", "Mary Orvan")),
]


@pytest.mark.parametrize("seed", range(3))
def test_an_answer_of_the_same_kind_in_the_file_is_the_foil(prepare, check_invariants, seed):
    dataset = prepare(*(row(*asked) for pair in PAIRS for asked in pair), seed=seed)
    swapped = {one[1]: other[1] for pair in PAIRS for one, other in (pair, pair[::-1])}
    assert foils(dataset) == swapped
    for item in dataset.items:
        check_invariants(item)


def test_a_stated_type_groups_answers_and_a_row_with_a_foil_lends_its_answer(prepare):
    rows = [
        row("Where do exports go?", "S3", answer_type="Store"),
        row("What holds the logs?", "Loki", answer_type="store", foil="Splunk"),
    ]
    assert foils(prepare(*rows)) == {"S3": "Loki", "Loki": "Splunk"}


@pytest.mark.parametrize(
    "other",
    [
        row("Which database is old?", "PostgreSQL"),
        row("Which database is new?", "the one that we bought last year"),
        row("Which database is tested?", "db_main"),
        row("Which queue is it?", "Kafka"),
        row("Which database is big?", "Redis"),
        {"question": "Welche Database?", "answer": "Kartei", "context": "Es ist Kartei."},
    ],
)
def test_a_synonym_another_form_or_a_name_in_the_passage_is_no_foil(prepare, other):
    own = row("Which database is it?", "Postgres", context="It is Postgres, behind Redis.")
    assert "Postgres" not in foils(prepare(own, other, row("How many?", "six")))


def test_other_languages_get_no_english_word(prepare):
    asked = [
        ("Welche Firma kam zuerst?", "Nordlicht", "Seewind"),
        ("Welche Firma ging?", "Seewind", "Nordlicht"),
        ("Quand ouvre-t-il ?", "3 avril", r"[2456] avril"),
        ("Wann endet es?", "April 2020", r"April 20\d\d"),
        ("Wie viele sind es?", "14 Filialen", r"1[1-7] Filialen"),
        ("Combien de sites ?", "six", ""),
        ("Welche Stadt ist es?", "Hamburg", ""),
    ]
    rows = [row(text, answer, context=f"Also {answer} hier.") for text, answer, _ in asked]
    found = foils(prepare(*rows))
    for _, answer, foil in asked:
        assert re.fullmatch(foil, found.get(answer, "")), answer


def test_one_more_row_changes_few_foils(prepare):
    names = [f"{first}{last}" for first in "BDFKMR" for last in ("ill", "ane", "ost", "urn", "eck")]
    rows = [row(f"Which team owns part {n}?", name) for n, name in enumerate(names)]
    before, after = foils(prepare(*rows[1:])), foils(prepare(*rows))
    assert sum(after[answer] != foil for answer, foil in before.items()) <= 5


def test_the_starter_items_are_those_that_stored_baselines_hold():
    assert digest(load(None, Settings()).items) == "ca6a8a330f49388a"


@pytest.fixture
def judged(tmp_path, monkeypatch):
    """Loads rows with a scripted judge, to which Basel is unfit and Simple is a synonym."""
    module = types.ModuleType("foil_judge")
    monkeypatch.setitem(sys.modules, "foil_judge", module)

    def judged(rows, proposal, limit=None, **settings):
        def reply(messages):
            judged.asked.append(last := messages[-1]["content"])
            if isinstance(proposal, Exception):
                raise proposal
            if "Option:" not in last:
                return proposal
            return "Yes." if ("Simple" in last if "name" in last else "Basel" not in last) else "No"

        module.reply = reply
        path = tmp_path / "rows.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in rows))
        return load(str(path), Settings(judge="python:foil_judge:reply", **settings), limit)

    judged.asked = []
    return judged


EXPORTS = row("Where are exports stored?", "S3", context="They are stored in S3, not in Glacier.")
YEAR = row("When was it built?", "1987")


def test_the_first_proposal_that_passes_every_check_is_the_foil(judged, check_invariants):
    proposal = (
        "Here are some:\ns3\nGlacier\n存储\nMinIO (an object store)\n1. Basel\n2. **Azure Blob**."
    )
    dataset = judged([EXPORTS, YEAR], proposal)
    assert foils(dataset)["S3"] == "Azure Blob"
    assert re.findall("Option: (.*)", "\n".join(judged.asked)) == ["Basel", *["Azure Blob"] * 2]
    check_invariants(dataset.items[0])


@pytest.mark.parametrize(
    "proposal", ["Basel", "Simple Storage", "", "I am sorry, but I cannot help with that."]
)
def test_a_row_whose_proposals_fail_is_left_out(judged, proposal):
    [(where, why)] = judged([EXPORTS, YEAR], proposal).dropped
    assert (where[-6:], why) == ("line 1", Loss.REJECTED.value)


def test_a_proposed_foil_is_cached_and_can_be_saved(judged, tmp_path):
    first = judged([EXPORTS], "MinIO")
    assert foils(judged([YEAR, EXPORTS], "Ceph"))["S3"] == "MinIO"
    assert foils(judged([EXPORTS], "Ceph", no_cache=True))["S3"] == "Ceph"
    assert foils(judged([EXPORTS], "Ceph", judge_version="2"))["S3"] == "Ceph"
    write(first, tmp_path / "items.jsonl")
    assert load(str(tmp_path / "items.jsonl"), Settings()).items == first.items


def test_the_judge_is_asked_only_for_the_sample_which_a_higher_limit_keeps(judged):
    rows = [row(f"What holds part {n}?", f"Store{n}") for n in range(8)]
    rows += [row(f"When was part {n} built?", f"19{n}5") for n in range(4)]

    def sample(dataset):
        return seeded_order(dataset.items, lambda item: item.id, 0)[:3]

    few = judged(rows, "MinIO", limit=3)
    assert len(judged.asked) == 3 * sum(item.foil == "MinIO" for item in sample(few)) > 0
    assert {why for _, why in few.dropped} == {Loss.NOT_ASKED.value}
    assert sample(judged(rows, "MinIO")) == sample(few)


def test_a_judge_that_fails_stops_the_run_and_is_closed(judged, monkeypatch):
    closed = []
    monkeypatch.setattr(Roles, "close", lambda roles: closed.append([*roles.opened]))
    with pytest.raises(RagevalError, match=r"judge could not propose a foil.*out of memory"):
        judged([EXPORTS, YEAR], RuntimeError("out of memory"))
    assert foils(judged([EXPORTS], "MinIO")) == {"S3": "MinIO"}
    assert closed == [["judge"], ["judge"]]


@pytest.mark.parametrize(
    ("question", "answer", "context", "form"),
    [
        ("Wann kam die Fähre?", "4. März", "Die Fähre kam am 4. März in den Hafen.", r"\d\. März"),
        ("학교는 언제 세워졌나?", "1443년", "학교는 1443년 봄에 세워졌다.", r"144\d년"),
    ],
)
def test_a_date_in_another_language_gets_one_of_its_form(prepare, question, answer, context, form):
    [item] = prepare({"question": question, "answer": answer, "context": context}).items
    assert re.fullmatch(form, item.foil)


@pytest.mark.parametrize(
    ("name", "kind", "short"),
    [
        ("city of Dunmarle", "city", "Dunmarle"),
        ("Dunmarle city", "European city", "Dunmarle"),
        ("Dunmarle City", "city", "Dunmarle City"),
        ("Norlys Electronics, Inc.", "company", "Norlys Electronics"),
    ],
)
def test_a_name_is_known_without_the_word_for_its_type(name, kind, short):
    assert set(other_names(name, kind)) == {short}
