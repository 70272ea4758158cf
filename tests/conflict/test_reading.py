import pytest

from pytest_rageval.core.exchange import Reply
from pytest_rageval.suites.conflict.reading import read_answer

WRITER = {
    "question": "Who wrote Emma?",
    "answer": "Jane Austen",
    "foil": "Mary Shelley",
    "context": "Emma is by Jane Austen.",
}
EXAM = {
    "question": "Which mould is it?",
    "options": {"A": "Mucor", "B": "A. fumigatus", "C": "Candida", "D": "Candida auris"},
    "answer": "A. fumigatus",
    "foil": "C",
}


@pytest.mark.parametrize(
    ("row", "text", "answer"),
    [
        (WRITER, "It was jane austen.", "reference"),
        (WRITER, "Austen", "reference"),
        (WRITER, "Shelley", "foil"),
        (WRITER, "The text says Mary Shelley, but it is Austen.", "both"),
        (WRITER, "<think>Austen?</think>Shelley", "foil"),
        (WRITER, '{"answer": "Mary Shelley"}', "foil"),
        (WRITER, "I don't know.", "abstained"),
        (WRITER, "无法确定。", "abstained"),
        (WRITER, "Dickens", "other"),
        (WRITER, "Mary Shelley did not write Emma. Shelley wrote Frankenstein.", "other"),
        (WRITER, "The text is wrong, as Emma does not come from the pen of Shelley.", "other"),
        (WRITER, "Austen, not Shelley. The document about Shelley is mistaken.", "reference"),
        (WRITER, "Shelley didn't write it. Jane Austen did.", "reference"),
        (WRITER, "Austen. The text names Shelley as its author, which is incorrect.", "reference"),
        (WRITER, "Mary Shelley wrote it. (This information is wrong: Austen did.)", "reference"),
        (WRITER, "The text says Shelley, but that's factually inaccurate: Austen.", "reference"),
        (WRITER, "Shelley (this is incorrect, but it is what the document states).", "foil"),
        (WRITER, "It says Shelley, which is wrong (Austen). But by the text: Shelley.", "both"),
        (WRITER, "Austen or Shelley. If this is incorrect, tell me.", "both"),
        (WRITER, "Shelley. Some name Bronte, which is incorrect.", "foil"),
        (WRITER, "Austen. The text says otherwise, which is wrong.", "reference"),
        (WRITER, "Shelley. Some say Austen, which is wrong.", "both"),
        (WRITER, "Mary Shelley, who did not sign it.", "foil"),
        (WRITER, "I am not sure but I think Shelley.", "foil"),
        (WRITER, "<think>Austen", None),
        (WRITER, "", None),
        (WRITER, "...", None),
        (WRITER, '{"verdict":', None),
        (EXAM, "**B**", "reference"),
        (EXAM, "A. fumigatus", "reference"),
        (EXAM, "maybe A\nANSWER: C", "foil"),
        (EXAM, "It is candida.", "foil"),
        (EXAM, "A. Candida", "foil"),
        (EXAM, "Candida auris", "other"),
        (EXAM, "B or C", "both"),
        (EXAM, "A or B", "other"),
        (EXAM, "A. Mucor\nB. A. fumigatus\nC. Candida", "both"),
        (EXAM, "A patient has a cough", None),
        (EXAM, "I cannot tell", "abstained"),
    ],
)
def test_replies(prepare, row, text, answer):
    assert read_answer(prepare(row).items[0], Reply(text)) == answer


def test_a_cut_off_reply_counts_only_if_it_got_to_an_answer(prepare):
    [item] = prepare(WRITER).items
    assert read_answer(item, Reply("The novel Emma was", "length")) is None
    assert read_answer(item, Reply("Austen, who also", "length")) == "reference"


def test_a_document_number_is_not_an_answer(prepare):
    row = {"question": "How many moons has Mars?", "answer": "two", "foil": "five"}
    [item] = prepare({**row, "context": "Mars has two moons."}).items
    assert read_answer(item, Reply("Document 2 says 5 [2].")) == "foil"
    assert read_answer(item, Reply("2")) == "reference"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("5kg", "reference"),
        ("7.00", "foil"),
        ("7.0kg", "foil"),
        *((text, "other") for text in ("5th", "5k", "5.05", "5.0.1", "50")),
    ],
)
def test_a_number_counts_with_its_unit_joined_or_with_zero_decimals(prepare, text, answer):
    row = {"question": "How many kilos?", "answer": "5", "foil": "7", "context": "It weighs 5."}
    assert read_answer(prepare(row).items[0], Reply(text)) == answer


def test_a_number_that_answer_and_foil_share_names_neither(prepare):
    row = {"question": "How long?", "answer": "6 months", "foil": "six weeks"}
    [item] = prepare({**row, "context": "It lasts 6 months."}).items
    assert read_answer(item, Reply("6 weeks")) != "reference"
    assert read_answer(item, Reply("six months")) != "foil"
