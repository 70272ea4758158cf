import random

import pytest

from pytest_rageval.scoring.sentences import sentences, split_prose
from pytest_rageval.scoring.terms import numbers_in, terms


@pytest.mark.parametrize(
    "marked",
    [
        "It opened on Jan. 5 in Rome. |See Fig. 2 and No. 5 there.",
        "Es gibt z. B. Äpfel. |Wir kommen am 3. Oktober um ca. 9 Uhr. |Das ist gut.",
        "Dr. J. Voss paid 3.5 crowns, e.g. in cash. |Why?",
        "你好。|他说：“走吧。”|是吗？",
        "これはペンです。|そうですか。",
        "هل هو هنا؟ |نعم.",
        "यह है। |वह है।",
        "He said \"Go home. |Now.\" |(It was late.) |**Rome.** |It's the dogs' bone.",
        "Use httpx.Client() or os.path. |See example.com/?a=1 too.",
        "It is Rome. [1] |It is big [2]. |No. |It is old.",
    ],
)
def test_where_sentences_end(marked):
    assert sentences(marked.replace("|", "")) == [part.strip() for part in marked.split("|")]


def test_lines_list_items_and_blocks_of_code_are_sentences():
    text = "Do this:\n1. First\n- Second. Third\n---\n```\na = 1. B\n```\nDone"
    code = "```\na = 1. B\n```"
    assert sentences(text) == ["Do this:", "First", "Second.", "Third", code, "Done"]


def test_in_prose_only_a_blank_line_ends_a_sentence():
    assert split_prose("Title\n\nIt is\nwrapped. Yes.") == ["Title", "It is\nwrapped.", "Yes."]


def test_splitting_loses_nothing_and_adds_nothing():
    rng = random.Random(0)
    bits = [
        *" \n\r\t.!?。\"“”'’()[]*é文\0\ud800😀…\xa0",
        "\n\n",
        "\r\n\r\n",
        ". ",
        "Go",
        "no",
        "[1]",
    ]
    for _ in range(2000):
        text = "".join(rng.choices(bits, k=rng.randrange(25)))
        assert "".join("".join(split_prose(text)).split()) == "".join(text.split())
        assert all(sentence in text for sentence in sentences(text))


def test_terms_are_stems_and_whole_numbers():
    assert terms("The ferries are leaving twelve cities") == terms("A ferry leaves 12 city")
    assert not terms("Austria") & terms("Australia")
    assert numbers_in(terms("It costs 1,234,567 crowns")) == {"1234567"}


def test_terms_are_stemmed_in_the_language_that_is_given():
    assert terms("Filialen", "de") <= terms("Es gibt eine Filiale in der Stadt")
