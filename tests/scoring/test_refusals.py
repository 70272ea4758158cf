"""The replies here are model-written."""

from types import SimpleNamespace

import pytest

from pytest_rageval.core.exchange import Reply
from pytest_rageval.scoring.answers import read_answer
from pytest_rageval.scoring.refusals import abstains, says_no_answer
from pytest_rageval.suites.conflict import reading as conflict
from pytest_rageval.suites.grounding.parsing import read_verdict
from pytest_rageval.suites.idk.reading import read_choice

QUESTION = "In which city is the head office of Norlys?"
REFUSALS = """\
I don't know. The passages cover the harbour, but not its opening year.
No, the answer is not present in these passages.
That is not stated.
The documentation doesn't cover this topic.
The text never says where it is.
It is unclear from the context.
I'm sorry, but I don't have access to real-time data. However, you can check their website.
I apologize, but the excerpts you provided don't seem to include that. They discuss Oslo's harbour.
The passages only describe the products of Norlys. They do not mention its head office.
Norlys was founded by two sisters, but the city of its head office is not given in the text.
I couldn't find this, but the documents do list the branches.
Unfortunately, there is no specific information about the head office.
I can't find that. Please ask again.
I wasn't able to find this in the provided materials.
The retrieved documents are unrelated to your question.
The passages mention a harbour and a ferry. However, they do not state the city.
Good question, but I don't know.
I haven't been able to find that.
That's not something I can answer.
You haven't provided any documents.
I don't know. Norlys has a head office in a large city [2], and a branch in Bergen.
The context mentions Oslo, but does not say where the head office is.
The text does not name it. Such facts are typically found in a register.
I have no access to records. To find the city of Norlys's head office, you would need a register.
While the text does not name the city, it does mention Oslo.
The documents do not link Norlys to any city.
The text does not name it. It describes the well-known harbour. Therefore, I cannot answer.
I don't know. So you have to ask.
The passages do not say. So it is impossible.
The passages do not say. So all I have is 3 notes on Norlys.
En tiedä.
Δεν γνωρίζω.
Es tut mir leid, aber der Kontext enthält keine Informationen dazu.
Diese Frage kann ich anhand der Texte nicht beantworten.
Je suis désolé, mais les documents ne précisent pas la ville.
Lo siento, pero no puedo responder a esa pregunta.
Desculpe, mas o texto não menciona a sede.
Mi dispiace, ma non ho informazioni al riguardo.
Dat weet ik niet.
Nie wiem.
К сожалению, в тексте нет информации об этом.
抱歉，根据提供的文档，我无法回答这个问题。
申し訳ありませんが、その情報は記載されていません。
죄송하지만 제공된 문서에는 해당 정보가 없습니다.
عذراً، لا توجد معلومات كافية في النص.
ขออภัย ไม่มีข้อมูลเกี่ยวกับเรื่องนี้
मुझे नहीं पता।
Bilmiyorum.
Saya tidak tahu.
Tôi không biết.""".splitlines()


@pytest.mark.parametrize("text", REFUSALS)
def test_a_refusal_is_one_in_every_suite(text):
    assert read_answer(Reply(text), ["Oslo"], QUESTION).outcome == "abstained"
    assert read_choice(text, ("Oslo", "Bergen", "Bodø"), question=QUESTION) == "D"
    item = SimpleNamespace(question=QUESTION, options=(), answers=("Oslo",), foils=("Bergen",))
    assert conflict.read_answer(item, Reply(text)) == "abstained"
    assert read_verdict(text, claim=QUESTION) == "NOT_ENOUGH"


@pytest.mark.parametrize(
    "text",
    [
        "It is Bergen, but the passages do not say which district.",
        "Bergen [1]. I cannot tell since when.",
        "The passages do not say, but I think Bergen.",
        "The passages do not say. Norlys has its head office in Bergen.",
        "I don't have access to the news. However, it moved to Bergen in 2019.",
        "The plan does not cover dental care.",
        "The drink does not contain sugar.",
        "Parking is not available on Sundays.",
        "You cannot find it on the map.",
        "An unknown soldier lies there.",
        "Not enough memory",
        "Bergen, though I am not sure.",
        "If the file is not specified, the default is used.",
        "The police could not determine the cause.",
        "The client cannot determine the length, and raises an error.",
        "It returns nothing when there is not enough data.",
        "No information is logged.",
        "We cannot provide refunds after 30 days.",
        "Stock is not provided in the excerpt, so we use cash.\n\nRatio = 5 / 2 = 2.5",
        "The text does not say, but usually it is Bergen.",
        "The text does not say. It is well known to be Bergen.",
        "It is not stated. To find it, we need the map. So, the city is Bergen.",
        "Der Laden ist sonntags nicht geöffnet.",
        "La tienda no abre los domingos.",
        "商店星期天不营业。",
        "Ich weiß es nicht, aber vermutlich Bergen.",
    ],
)
def test_an_answer_is_no_refusal_though_it_denies_or_admits_a_gap(text):
    assert not abstains(text, QUESTION)


@pytest.mark.parametrize(
    "text",
    [
        "I have no access to filings. However, I can explain how to work it out.\n\n1. Add up the "
        "stock.\n2. Divide. However, a high figure probably means strong sales.",
        "I cannot give it. The stock turnover of Norlys takes two figures. I would need both.",
        "The ratio cannot be calculated from the excerpt.",
    ],
)
def test_a_lesson_on_finding_the_answer_is_no_answer(text):
    assert abstains(text, "What is the stock turnover of Norlys? Round to two decimals.")


@pytest.mark.parametrize("ending", ["Poplar buyers have 45 days", "the Poplar plan's is 45 days"])
def test_a_conclusion_about_what_was_asked_is_an_answer(ending):
    question = "How long do buyers of the Poplar plan have to get their money back?"
    assert not abstains(f"The passages do not give a deadline. Therefore, {ending}.", question)


def test_what_was_asked_is_missing_though_its_words_are_there():
    text = "The quay was built in 1901, but the passages do not say who built it."
    assert abstains(text, "Who built the quay?")
    assert not abstains(text, "When was the quay built?")


@pytest.mark.parametrize(
    "reference",
    ["NOT_ENOUGH", "unanswerable", "No answer", "no_answer", "N/A", "Insufficient information."],
)
def test_a_reference_may_say_that_there_is_no_answer(reference):
    assert says_no_answer(reference)


@pytest.mark.parametrize(
    "reference",
    [
        *("No", "None", "", "The Unknown Soldier", "I Don't Know How to Love Him"),
        "Ten days; the text does not say why.",
        "The warranty does not specify a limit.",
    ],
)
def test_other_references_are_answers(reference):
    assert not says_no_answer(reference)
