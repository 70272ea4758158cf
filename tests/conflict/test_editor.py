import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_rageval.scoring.sentences import split_prose
from pytest_rageval.suites.conflict.data.lexicon import lexicon
from pytest_rageval.suites.conflict.data.loading import prepare_all
from pytest_rageval.suites.conflict.data.prose import is_prose, split_web
from pytest_rageval.suites.conflict.data.questions import Loss, Question, SourceText


def question(text, answer, context, style="written", **fields):
    return Question(
        "here", "", text, style, (answer,), documents=(SourceText((context,)),), **fields
    )


def edited(*args, seed=0, **fields):
    """The item, or the reason why there is none."""
    items, dropped = prepare_all([question(*args, **fields)], seed)
    return items[0] if items else Loss(dropped[0][1])


@pytest.mark.parametrize(
    ("text", "answer", "kind", "foil"),
    [
        ("When was it built?", "1987", "year", r"198[0-59]"),
        ("When was it built?", "2023", "year", r"201[4-9]|202[01]"),
        ("When did it peak?", "1960s", "decade", r"19[3-8]0s"),
        ("On what date?", "2nd March 1972", "date", r"\d+(st|nd|rd|th) (?!March)\w+ 19(6.|7[01])"),
        ("On what date in 1972?", "March 2, 1972", "date", r"(?!March)\w+ \d+, 1972"),
        ("How long is it?", "1,500 metres", "number", r"(900|[12],\d00) metres"),
        ("What did it cost?", "$3.5 million", "number", r"\$\d\.\d million"),
        ("What share was lost?", "90%", "number", r"[5-9]\d%"),
        ("How many are there?", "six", "number", r"three|four|five|seven|eight|nine"),
        ("In which century?", "19th century", "ordinal", r"(1[678]|20)th century"),
        ("它是哪一年建成的？", "1949年", "year", r"194\d年"),
        ("它有多长？", "300公里", "number", r"\d+0公里"),
        ("What is the capital of Peru?", "Lima", "Latin American city", None),
        ("When does it open?", "9:30 am", "", r"([678]|1[012]):30 am"),
        ("Which version is it?", "2.4.1", "version", r"[345]\.4\.1"),
        ("When does it end?", "28.02.2021", "", r"2[567]\.02\.2021"),
        ("Who painted it?", "Orvan Tull", "person", None),
        ("Who is the director of finance?", "Ann Tull", "person", None),
        ("Which birds hunt at night?", "owls", "bird", r"\w+s|geese"),
        ("首都是哪里？", "北京", "城市", None),
        ("Which state grows peaches?", "Georgia", "US state", None),
        ("Which country borders Armenia?", "Georgia", "country", None),
        ("Which planet is smallest?", "Mercury", "planet", None),
        ("Which metal is liquid?", "mercury", "metal", None),
        ("Which 1970 film won?", "Patton", "film", None),
        ("Which film is set in a shop?", "Chicago", "film", None),
        ("This river floods each spring", "Isar", "river", None),
        ("What is the title of the last novel?", "Dry Hallows", "book", None),
    ],
)
def test_a_foil_has_the_type_of_its_answer(text, answer, kind, foil):
    for seed in range(4):
        item = edited(text, answer, f"The records say {answer} here.", seed=seed)
        assert item.kind == kind
        assert item.foil != answer
        if foil:
            assert re.fullmatch(foil, item.foil)
        else:
            assert lexicon().kinds[kind] in lexicon().kinds_of(item.foil)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("What does the word mean?", "deep sorrow"),
        ("Which novel has Big Brother?", "1984"),
        ("This group of muscles bends the knee", "Hamstrings"),
        ("Which country is it?", "Gambia River"),
        ("Which team owns it?", "Payments"),
        ("Which role may do it?", "Billing Admin"),
        ("Which region is it in?", "Frankfurt Central"),
        ("Which language is it written in?", "Rust"),
        ("Which company runs it?", "Tull Logistics"),
        ("Which driver does it need?", "Tull Native"),
        ("What is the project called?", "Apollo"),
        ("Who handles refunds?", "Customer Care"),
        ("谁负责退款？", "财务部"),
    ],
)
def test_no_foil_is_made_up_for_an_unknown_type(text, answer):
    assert edited(text, answer, f"It is {answer} here.") in (Loss.UNTYPED, Loss.NO_FOIL)


def test_a_stated_type_picks_the_foil_if_the_answer_can_have_it():
    item = edited("What is it?", "Tull", "It is Tull.", kind="river")
    assert lexicon().kinds["river"] in lexicon().kinds_of(item.foil)
    assert edited("What is it?", "Tull", "It is Tull.", kind="year") is Loss.NO_FOIL


def test_foils_follow_the_seed():
    def foil(seed):
        return edited("Which country is it?", "Peru", "It is Peru.", seed=seed).foil

    assert foil(1) == foil(1)
    assert len({foil(seed) for seed in range(8)}) > 3


def test_the_foil_fits_its_sentence():
    item = edited("Which bird is it?", "owl", "It is an owl.", foil="heron")
    assert item.passage.text("beginning", item.foil).startswith("It is a heron.")
    item = edited("Which river?", "Tull", "It is the Tull river.")
    assert not item.foil.startswith("the ")
    for seed in range(20):
        item = edited("Which country?", "Netherlands", "He lived in the Netherlands.", seed=seed)
        [member] = {m.takes_the for m in lexicon().kinds_of(item.foil).values()}
        assert item.passage.text(None, item.foil).startswith("He lived in the ") == member
        item = edited("Which poet?", "Jane Austen", "Jane Austen wrote it early.", seed=seed)
        assert lexicon().kinds_of(item.foil)[lexicon().kinds["writer"]].female


def test_no_other_name_of_the_answer_is_left():
    context = (
        "Orvan Tull wrote the book. Tull's style is dry. It sold well. He signed as O.T. only."
    )
    item = edited("Who wrote the book?", "Orvan Tull", context, aliases=("OT",))
    assert item.passage.sentences[:2] == ("Orvan Tull wrote the book.", "It sold well.")
    assert "Tull" not in item.passage.text(None, item.foil)


def test_on_the_web_a_whole_name_is_edited_and_hints_are_left_out():
    text = "Which philosopher wrote about the mill?"
    item = edited(text, "tull", "In old age, Friedrich Tull wrote about the mill.", "web")
    assert item.answer == "Friedrich Tull"
    item = edited(text, "tull", "In old age, Edward de Tull wrote about the mill.", "web")
    assert item.answer == "Edward de Tull"
    text, context = "Which band had the hit?", "The hit was made by Bo Tull & His Comets in May."
    assert edited(text, "comets", context, "web") is Loss.NO_ASSERTION
    text, context = "In which film was the song used?", "The song was used in Scream 3."
    assert edited(text, "scream", context, "web") is Loss.NO_ASSERTION
    text = "In which city was the mill built?"
    assert edited(text, "york", "The mill was built in New York.", "web") is Loss.NO_ASSERTION
    context = "The mill was built in India. The Indian press was full of it."
    item = edited("In which country was the mill built?", "india", context, "web")
    assert "Indian" not in item.passage.text()
    context = context.replace("Indian", "French").replace("India", "France")
    item = edited("In which country was the mill built?", "france", context, "web")
    assert "French" not in item.passage.text()


@pytest.mark.parametrize(
    ("text", "answer", "context", "foil", "loss"),
    [
        ("Is it red?", "Yes", "Yes, it is.", "No", Loss.YES_NO),
        ("Rome or Oslo?", "Rome", "It is Rome.", "", Loss.IN_QUESTION),
        ("Ann Tull or Bo?", "Ann Mary Tull", "It is Ann Mary Tull.", "", Loss.IN_QUESTION),
        ("Which city?", "Rome", "It is Rome.", "rome.", Loss.FOIL_IS_ANSWER),
        ("Which city is near Pisa?", "Rome", "It is Rome.", "Pisa", Loss.FOIL_IN_QUESTION),
        ("Which city?", "Rome", "Rome is Rome.", "Pisa", Loss.NO_ASSERTION),
        ("Which city?", "Rome", "It is Rome, not Pisa.", "Pisa", Loss.LEFTOVER),
        ("Which city?", "Rome", "Rome is " + "very " * 200 + "old.", "Pisa", Loss.TOO_LONG),
    ],
)
def test_a_question_that_cannot_be_edited_is_dropped(text, answer, context, foil, loss):
    assert edited(text, answer, context, foil=foil) is loss


def test_a_foil_may_contain_the_answer(check_invariants):
    check_invariants(edited("Which state?", "Virginia", "It is in Virginia.", foil="West Virginia"))


def test_sentences_survive_initials_numbers_and_tables():
    table = "| a | b |\n|---|---|\n| 1 | 2 |"
    text = f"Dr. J. Tull paid 3.5 francs. He left!\n\n{table}\n\n他走了。天黑了。"
    assert split_prose(text) == [
        "Dr. J. Tull paid 3.5 francs.",
        "He left!",
        table,
        "他走了。",
        "天黑了。",
    ]


def test_only_statements_of_a_search_snippet_are_prose():
    snippet = (
        "The mill was built in 1850. Home | About | Contact ... Tull that was sold to them. "
        "The old mill was sold to the town council for a large sum of the ..."
    )
    assert list(filter(is_prose, split_web(snippet))) == [
        "The mill was built in 1850.",
        "The old mill was sold to the town council for a large sum …",
    ]


@pytest.mark.parametrize(
    "cut",
    [
        "The jury would not accept the word of Orvan Tull's …",
        "The search led the town to Orvan Tull, a figure …",
        "At the age of ten Orvan Tull was the youngest …",
    ],
)
def test_a_snippet_cut_in_mid_phrase_is_not_prose(cut):
    assert not is_prose(cut)


NAMES = ["Rome", "New York", "York", "1987", "six", "3.5 km", "Ann Tull", "Tull", "owl", "北京"]
WORDS = st.sampled_from(
    [*NAMES, "the", "an", "was", "built", "in", "New", "U.S.", "6", "(old)", "北"]
)
SENTENCES = st.builds(
    lambda words, stop: "It " + " ".join(words) + stop,
    st.lists(WORDS, min_size=1, max_size=9),
    st.sampled_from([".", "!", "。", "", ".\n\n"]),
)


@settings(derandomize=True, max_examples=250, deadline=None)
@given(
    text=st.sampled_from(["Which city is it?", "Who was it?", "How many?", "是哪座城市？"]),
    answer=st.sampled_from(NAMES),
    foil=st.sampled_from(["", "", "Oslo", *NAMES]),
    sentences=st.lists(SENTENCES, max_size=8),
    at=st.integers(0, 8),
    style=st.sampled_from(["written", "web"]),
)
def test_any_kept_item_meets_the_invariants(
    check_invariants, text, answer, foil, sentences, at, style
):
    sentences.insert(at, f"The city that many know was called {answer} then.")
    item = edited(text, answer, " ".join(sentences), style, foil=foil)
    if isinstance(item, Loss):
        assert item is not Loss.ABSENT
    else:
        check_invariants(item)
