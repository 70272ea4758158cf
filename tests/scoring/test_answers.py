"""The replies here and in the two files beside this one are model-written."""

import json
from pathlib import Path

import pytest

from pytest_rageval.core.exchange import Reply
from pytest_rageval.scoring.answers import read_answer
from pytest_rageval.scoring.replies import answer_text
from pytest_rageval.suites.grounding.parsing import read_verdict


def rows(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [pytest.param(row, id=row["id"]) for row in map(json.loads, lines)]


@pytest.mark.parametrize("row", rows("replies.jsonl"))
def test_replies(row):
    reading = read_answer(Reply(row["reply"]), [row["answer"]], row["question"])
    assert reading.outcome == row["want"]


@pytest.mark.parametrize("row", rows("verdicts.jsonl"))
def test_the_closing_verdict_counts(row):
    assert read_verdict(answer_text(Reply(row["reply"])), claim=row["claim"]) == "REFUTED"


@pytest.mark.parametrize(
    "text",
    [
        "The first half is supported by [1]. The second is not. REFUTED [2]",
        "SUPPORTED\n\nWait, passage 2 says the opposite.\n\nREFUTED",
        "There is not enough evidence in [1], but [2] denies it. **REFUTED**",
        "The evidence refutes this.",
    ],
)
def test_a_verdict_that_ends_the_reply_counts(text):
    assert read_verdict(text) == "REFUTED"


# A question, its reference, replies that give it, and replies that do not.
KINDS = [
    ("", "-8", ["minus eight", "−8", "`-8`", "-8.0"], ["8", "3-8", "- 8"]),
    ("", "8", ["Eight.", "٨", "8kg", "5-8"], ["8th", "0,8", "1.8", "8k", "eighty", "8 million"]),
    ("", "1", ["Only one."], ["No one knows.", "It is one of many.", "1. Ask\n2. Wait"]),
    ("", "12", ["a dozen"], ["12,000", "half a dozen"]),
    ("", "2.5 years", ["two and a half years"], ["two years"]),
    ("What were costs, in millions?", "$2400.00", ["$2.4 billion", "US$2,400 million"], ["$2.4"]),
    ("Has it passed 1 million? By how many?", "1,200,000", ["1.2 million"], []),
    ("", "contact billing", ["I can't help with refunds, but you can contact billing."], []),
    ("", "5만 원", ["50,000원입니다"], ["5천 원", "5"]),
    ("", "5 km", ["5 kilometres"], ["5 km/h", "5 km²"]),
    ("", "60 mph", ["60 miles per hour"], ["60 miles"]),
    ("", "5 µg", ["5 micrograms", "5 mcg"], ["5 mg"]),
    ("", "1989년 2월 15일", ["1989-02-15", "15 February 1989"], ["1989년 2월 16일"]),
    ("", "2월 15일", ["1989년 2월 15일에"], []),
    ("", "1443년", ["1443"], ["1446"]),
    ("", "القاهرة", ["في القاهره", "سافر للقاهرة"], ["ليست القاهرة بل الجيزة"]),
    ("", "أحمد شوقي", ["هو احمد شوقى"], []),
    ("", "1952", ["سنة ١٩٥٢م"], []),
    ("", "ঢাকা", ["রাজধানী ঢাকা।"], ["ঢুকে"]),
    ("", "Oslo", [], ["I don't think it is Oslo.", "It isn't Bergen or Oslo."]),
    ("", "Oslo [terms.pdf#page=7]", ["It is Oslo."], ["Bergen [terms.pdf#page=7]"]),
    (
        "Who built the quay?",
        "Ada Holm",
        [
            "Although the text does not state it directly, Ada Holm is the builder.",
            "It was Ada Holm, whose age is not mentioned in the text.",
        ],
        [],
    ),
    ("", "Billing", ["I can't access your account. You could try again. It is under Billing."], []),
    ("", "twenty-one", ["21"], ["20", "1"]),
    ("Wie viele sind es?", "7", ["Es sind sieben."], ["siebzehn"]),
    ("", "7", ["sieben", "siete"], ["Sept. 4"]),
    ("", "1,234.5", ["1234.50", "1.234,5", "1 234,5"], ["1,234", "12345"]),
    ("", "3.142", ["3.1420"], ["3142"]),
    ("", "0.5", ["0,5", "0.500", ".5"], ["5"]),
    ("Which version?", "3.1", ["3.1"], ["3.10"]),
    ("", "1.5 million", ["1,500,000", "$1.5M"], ["1.5", "1.5 billion"]),
    ("What was revenue, in millions?", "1577", ["$1,577 million"], ["$1,577 billion"]),
    ("", "$5", ["5 dollars", "USD 5", "five dollars", "5", "$5.00"], ["£5", "5 euros", "$50"]),
    ("", "800 m", ["800 metres", "an 800-meter track", "800."], ["800 km", "800 miles"]),
    ("", "35%", ["35 percent", "35 per cent", "35 %"], ["$35", "3.5%"]),
    ("", "20 °C", ["20°C", "twenty degrees Celsius"], ["20°F", "-20°C"]),
    ("", "<5", ["less than five", "< 5", "under 5"], ["more than 5", "5"]),
    ("", "≤5", ["at most 5", "<= 5"], ["≥5", "<5"]),
    ("", "3", ["三个", "3:00"], ["1/3", "十三", "2:3"]),
    ("What of part 1?", "1/2", ["1/2"], ["2/1"]),
    ("", "Terry Kath", ["It was played byTerry Kath1."], ["Terry Katherine"]),
    (
        "",
        "Oslo",
        ["Oslo, as the passages do not mention Bergen."],
        ["Bergen, as no text says Oslo."],
    ),
    ("", "9:00 AM", ["at 9am"], ["9 pm"]),
    (
        "",
        "4 March 1921",
        ["1921-03-04", "the 4th of March, 1921", "Mar. 4, 1921", "4. März 1921", "04.03.1921"],
        ["3 April 1921", "March 14, 1921", "March 1921", "March 4, 1922", "3/4/1921"],
    ),
    ("", "September 2017", ["September 26, 2017"], ["September 2016, or 2017 at last"]),
    ("", "1914–1918", ["from 1914 to 1918", "1914-18"], ["1914"]),
    ("", "4, 6", ["(4,6)"], ["6, 4"]),
    (
        "",
        "Paris",
        ["Paris, not Lyon", "Not only Paris", "The one that is not small is Paris."],
        ["It isn't in Paris.", "Lyon rather than Paris", "Paris is not the answer.", "Nicht Paris"],
    ),
    ("Which is not a planet?", "Pluto", ["Pluto is not the planet."], []),
    ("", "WHO", ["It is the WHO."], ["The man who came"]),
    ("", "부산", ["부산에서는", "부산이었습니다"], ["부산대학교", "부산이 아니라 서울입니다"]),
    ("", "1990", ["1990년에"], []),
    ("", "مصر", ["ومصر", "بمصر"], ["مصرف"]),
    ("", "東京", ["本社は東京都にあります"], ["東京ではなく大阪です"]),
    ("В каком городе?", "Москва", ["В Москве"], ["В Минске"]),
    ("", "Los Angeles", [], ["Angeles"]),
    ("", "cells", ["the cell"], ["a cellar"]),
    ("", "salt and pepper", ["pepper and salt"], ["salt"]),
    ("", "West Virginia", [], ["Virginia, to the west"]),
    ("Who wrote it?", "Jane Mary Austen", ["Austen", "J. Austen"], ["Cassandra Austen", "Jane"]),
    ("", "No", ["Based on the text, no.", "Nein."], ["Yes, no one did.", "There is no doubt."]),
    ("", "Document 7", ["Document 7", "It is Document 7 [1]."], ["Document 8"]),
    ("", "NOT_ENOUGH", ["The passages do not say."], ["Oslo"]),
]


@pytest.mark.parametrize(
    ("question", "reference", "text", "outcome"),
    [
        (question, reference, text, outcome)
        for question, reference, right, wrong in KINDS
        for outcome, texts in (("right", right), ("wrong", wrong))
        for text in texts
    ],
)
def test_an_answer_is_read_by_its_value(question, reference, text, outcome):
    assert read_answer(Reply(text), [reference], question).outcome == outcome


@pytest.mark.parametrize(
    ("thought", "ending"),
    [
        ("<think>Oslo?", "</think>"),
        ("[THINK]Oslo?", "[/THINK]"),
        ("<seed:think>Oslo?", "</seed:think>"),
        ("<|channel>thought\nOslo?", "<channel|>"),
        (
            "<|channel|>analysis<|message|>Oslo?<|end|>",
            "<|start|>assistant<|channel|>final<|message|>",
        ),
        ("<|channel|>commentary<|message|>Oslo?", "<|channel|>final <|constrain|>json<|message|>"),
    ],
)
def test_a_thought_is_never_the_answer(thought, ending):
    assert answer_text(Reply(f"{thought}{ending}Bergen")) == "Bergen"
    assert read_answer(Reply(thought, "length"), ["Oslo"]).outcome == "unreadable"


def test_a_reference_among_the_reasons_for_refusing_is_no_answer():
    reply = Reply(
        "The plan does not mention a refund deadline. Instead, it offers a trial of 45 days. "
        "Therefore, the answer is not directly provided in the given passages."
    )
    question = "How long do buyers have to get their money back?"
    assert read_answer(reply, ["45 days"], question).outcome == "abstained"


def test_an_accent_without_a_letter_is_no_word():
    assert read_answer(Reply("It is Lyon \u0301 now"), ["Paris"]).outcome == "wrong"
