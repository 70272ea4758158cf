"""One passage's dialogue with the writer: a question is written, and then checked."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_rageval.core.exchange import Asking, Reply
from pytest_rageval.questions import prompts
from pytest_rageval.questions.passages import Chunk
from pytest_rageval.scoring.answers import is_long, is_yes_or_no, read_answer
from pytest_rageval.scoring.matching import mentions
from pytest_rageval.scoring.phrases import language_of
from pytest_rageval.scoring.replies import answer_text
from pytest_rageval.scoring.search import Search
from pytest_rageval.scoring.terms import stems
from pytest_rageval.suites.grounding.items import NOT_ENOUGH

_SEARCHED = 5
_RIVALS = 2
_LABEL = re.compile(r"(?:^[\W\d]*|(?<=\?) \W*)(?:question|q|answer|a)[* \d]*[:：]\**", re.I | re.M)
_ASKS = re.compile("[?？؟]")
_WORD = re.compile(r"[^\W_\u2e80-\ud7ff]{2,}")
"""In a script that has capitals, even between Chinese or Korean characters."""
_POINTS_AT_TEXT = re.compile(
    r"\b(?:this|these|mentioned|aforementioned|the (?:passage|excerpt|snippet|above|following)"
    r"|(?:given|provided) (?:text|context|document|example|code)"
    r"|(?:described|shown|listed|given|stated) (?:above|below|here)"
    r"|(?:in|to|from|on|by) the (?:text|context|document|section|example|page|author)(?=[,?])"
    r"|the (?:text|document|section|page|author) (?:say|state|suggest|recommend|describe|mention"
    r"|discuss|explain|refer|list)(?:e?s)?)\b|本文|文中|上文|上述|这段",
    re.I,
)


@dataclass(frozen=True)
class DraftQuestion:
    id: str
    question: str
    answer: str
    contexts: tuple[str, ...]
    source: str


def answerable(passage: Chunk, search: Search) -> Asking[DraftQuestion | str]:
    """A draft that passed its checks, or why it was dropped."""
    question, answer = _written((yield prompts.write_answerable(passage)))
    if fault := _question_fault(question, passage) or _answer_fault(question, answer, passage.text):
        return fault
    # A vague question passes on its evidence alone, which leaves only one answer to pick.
    rivals = [text for text in search.best(question, _RIVALS + 1) if text != passage.text]
    for texts, reason in (
        ([passage.text], "a fresh reading of the evidence did not give the answer"),
        ([*rivals[:_RIVALS], passage.text], "beside other passages, it got another answer"),
    ):
        reply = yield prompts.read(question, texts)
        if read_answer(reply, [answer], question).outcome != "right":
            return reason
    return DraftQuestion(passage.row_id(True), question, answer, (passage.text,), passage.source)


def unanswerable(passage: Chunk, search: Search) -> Asking[DraftQuestion | str]:
    question, _ = _written((yield prompts.write_unanswerable(passage)))
    if fault := _question_fault(question, passage):
        return fault
    found = tuple(dict.fromkeys([passage.text, *search.best(question, _SEARCHED)]))
    if not read_answer((yield prompts.read(question, found)), [], question).abstained:
        return "meant to be unanswerable, but the documents may answer it"
    return DraftQuestion(passage.row_id(False), question, NOT_ENOUGH, found, passage.source)


def _written(reply: Reply) -> tuple[str, str]:
    """The first question and its answer: from JSON, labelled lines or two bare lines."""
    text = answer_text(reply)
    try:
        fields = json.loads(text[text.index("{") : text.rindex("}") + 1])
        by_name = {name.lower(): value for name, value in fields.items()}
        parts = [str(by_name["question"]), str(by_name.get("answer") or "")]
    except (ValueError, KeyError):
        labelled = _LABEL.split(text)[1:]
        parts = labelled if labelled and _ASKS.search(labelled[0]) else text.splitlines()
        parts = [_LABEL.sub("", part).strip().split("\n")[0] for part in parts if part.strip()]
    question, answer, *_ = [*parts, "", ""]
    return question.strip("* "), answer.rstrip(".。").strip('*`"“” ')


def _question_fault(question: str, passage: Chunk) -> str | None:
    if not _ASKS.search(question):
        return "the reply held no question"
    if _POINTS_AT_TEXT.search(question):
        return "the question does not stand alone"
    language = language_of(passage.text)
    if not stems(" ".join(_names(question)), language) <= stems(passage.document, language):
        return "the question names something that its document does not"
    return None


def _names(question: str) -> Iterator[str]:
    """Its words with a capital, other than the one that opens a sentence."""
    for word in _WORD.finditer(question):
        opens = question[: word.start()].rstrip(" ¿¡\"“'")[-1:] in ("", *".?!:")
        telling = word[0][1:] if opens else word[0]
        if any(map(str.isupper, telling)) or word[0].lower() in prompts.EXAMPLE_NAMES:
            yield word[0]


def _answer_fault(question: str, answer: str, evidence: str) -> str | None:
    if is_yes_or_no([answer]) or not mentions(evidence, [answer]):
        return "the answer is not in the evidence"
    if is_long([answer]):
        return "the answer is too long to be matched"
    return "the question gives its answer away" if mentions(question, [answer]) else None
