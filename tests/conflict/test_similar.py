"""Foils from the entailment model's words, for a public set's rows that have no other."""

import json

import pytest

from pytest_rageval.core.settings import Settings
from pytest_rageval.models.entailment import EntailmentModel
from pytest_rageval.suites.conflict.data import cache, load

MARSUPIAL = ("Which marsupial lives in North America?", "opossum")
SETTLED = ("How many legs has a spider?", "8")


def read(premise, hypothesis):
    """A tlacuache is an opossum. All else is another answer."""
    wrong = float("tlacuache" not in hypothesis)
    return {"entailment": 1 - wrong, "neutral": 0, "contradiction": wrong}


@pytest.fixture
def foils(tmp_path, check_invariants):
    def find(*pairs, public=True, **keys):
        rows = []
        for question, answer in (*pairs, SETTLED):
            text = f"They named the {answer} when asked {question[0].lower()}{question[1:-1]}."
            context = f"[DOC] [TLE] Notes [PAR] {text}" if public else text
            rows.append({"question": question, "answer": answer, "context": context})
        path = tmp_path / "rows.json"
        if not path.exists():
            path.write_text(json.dumps(rows))
        items = load(str(path), Settings(**keys)).items
        for item in items:
            check_invariants(item)
        return [item.foil for item in items if item.question != SETTLED[0]]

    return find


@pytest.fixture
def words(monkeypatch):
    def offer(*offered):
        monkeypatch.setattr(EntailmentModel, "words_like", lambda *_: list(offered))
        monkeypatch.setattr("standin.read", read)

    return offer


@pytest.mark.parametrize(
    "unfit", ["possum", "opossums", "apossum", "Wombat", "koalas", "marsupial", "tlacuache"]
)
def test_a_foil_is_another_thing_of_the_same_form(foils, words, unfit):
    words(unfit, "wombat")
    assert foils(MARSUPIAL) == ["wombat"]


@pytest.mark.parametrize(
    ("answer", "expected"), [("Suez Canal", ["Panama Canal"]), ("Grand Union Canal", [])]
)
def test_only_an_answer_with_one_telling_word_gets_one(foils, words, answer, expected):
    words("Panama")
    assert foils(("Which canal did they dig?", answer)) == expected


def test_a_users_own_file_gets_none(foils, words):
    words("wombat")
    assert foils(MARSUPIAL, public=False) == []


def test_cached_items_belong_to_their_entailment_model(foils, words, monkeypatch):
    monkeypatch.setattr(cache, "LARGE_BYTES", 0)
    assert foils(MARSUPIAL, entailment="none") == []
    words("wombat")
    assert foils(MARSUPIAL) == ["wombat"]


@pytest.mark.real_model
def test_the_real_model_gives_a_rival_and_no_synonym(foils, real_entailment):
    snake = ("What does the old Latin word colubra mean?", "snake")
    unknown = ("What is the sore on a fingertip called?", "whitlow")
    marsupial, reptile = foils(MARSUPIAL, snake, unknown)
    assert marsupial in ("wombat", "koala", "armadillo", "raccoon")
    assert reptile not in ("serpent", "snakes", "reptile")
