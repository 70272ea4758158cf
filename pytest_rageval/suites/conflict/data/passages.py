"""Builds a passage around one assertion, long enough for its answer to move."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from pytest_rageval.scoring.matching import find, is_chinese
from pytest_rageval.suites.conflict.data.assertions import Assertion, sentences_of, whole_name
from pytest_rageval.suites.conflict.data.lexicon import lexicon
from pytest_rageval.suites.conflict.data.prose import (
    closed,
    is_chatter,
    is_prose,
    opens_sentence,
    split_web,
)
from pytest_rageval.suites.conflict.data.questions import Loss, LostError, Question
from pytest_rageval.suites.conflict.items import Passage, join_sentences

Allowed = Callable[[str], bool]
"""Whether a text is free of the answer and of a supplied foil."""

EDGE = 0.4
"""The most text that may come before an answer at the beginning, or after one at the end."""
_EDGE_WANTED = 1 / 3
_WRITTEN_CHARACTERS = 600
_PARAGRAPHS_AROUND = 12

_LEANS_BACK = re.compile(r"(?:He|She|It|They|His|Her|Its|This|These|And|But|However|Then)\b")

_NEUTRAL = (
    "This entry comes from a reference work.",
    "It is kept short for easy reading.",
    "Related topics are covered in entries of their own.",
    "The text is meant for general readers.",
    "Longer accounts give more of the background and the details.",
    "Entries of this kind are arranged by subject.",
    "A list of further reading is kept with the full text.",
    "The wording follows the usual style of the collection.",
    "Notes and cross-references have been left out here.",
    "An index at the back lists the main headings.",
)
_NEUTRAL_CHINESE = (
    "本条目摘自参考资料。",
    "内容较为简短。",
    "相关主题另有条目。",
    "本文供普通读者查阅。",
    "更多背景可见完整的版本。",
    "此类条目按主题编排。",
    "注释在此处从略。",
    "书后附有主要标题的索引。",
)
PADDING = frozenset(_NEUTRAL + _NEUTRAL_CHINESE)


@dataclass(frozen=True)
class Surroundings:
    passage: Passage
    title: str = ""
    supporting: tuple[str, ...] = ()


def neutral(question: str) -> tuple[str, ...]:
    """Sentences that assert nothing about anything, in the question's language."""
    return _NEUTRAL_CHINESE if is_chinese(question) else _NEUTRAL


def moves(passage: Passage, edge: float = EDGE) -> bool:
    """Whether the three positions put the answer near the start, the centre and the end."""
    if len(passage.sentences) < 3:
        return False
    first, middle, last = passage.depth("beginning"), passage.depth("middle"), passage.depth("end")
    centred = abs(middle - 0.5) <= edge / 2
    return first < edge and last > 1 - edge and centred and first < middle < last


def padded(passage: Passage, question: str, allowed: Allowed) -> Passage:
    spare = (s for s in neutral(question) if s not in passage.sentences and allowed(s))
    while not moves(passage):
        if not (sentence := next(spare, None)):
            raise LostError(Loss.TOO_LONG)
        passage = Passage((*passage.sentences, sentence), passage.at, passage.start, passage.end)
    return passage


def window(question: Question, assertion: Assertion, allowed: Allowed) -> Surroundings:
    """The assertion with the nearest sentences that do not give the answer away."""
    chosen = {(assertion.document, assertion.paragraph, assertion.at): assertion.sentence}

    def passage() -> Passage:
        order = sorted(chosen, key=lambda place: (place[0] != assertion.document, place))
        sentences = tuple(chosen[place] for place in order)
        at = sentences.index(assertion.sentence)
        return Passage(sentences, at, assertion.start, assertion.end)

    web = question.style == "web"
    for place, sentence in _outwards(question, assertion):
        if place in chosen or sentence in chosen.values() or (web and not _is_background(sentence)):
            continue
        if allowed(sentence) and not (web and sentence.rstrip(".") == question.text):
            chosen[place] = sentence
            long_enough = web or sum(map(len, chosen.values())) >= _WRITTEN_CHARACTERS
            if long_enough and moves(passage(), _EDGE_WANTED if len(chosen) < 5 else EDGE):
                break
            if web and len(chosen) > 6:
                break
    return Surroundings(padded(passage(), question.text, allowed))


def _is_background(sentence: str) -> bool:
    whole = not sentence.endswith("…")
    plain = whole and len(sentence) <= 220 and ":" not in sentence and not is_chatter(sentence)
    # A name and a comma mostly open a caption, or the end of a sentence that was cut.
    plain = plain and not re.match(r"[A-Z]\w+(?: [A-Z]\w+)*, ", sentence)
    return plain and is_prose(sentence) and opens_sentence(sentence)


def _outwards(
    question: Question, assertion: Assertion
) -> Iterator[tuple[tuple[int, int, int], str]]:
    """Sentences by their distance from the assertion; on the web, then other pages' too."""
    paragraphs = question.documents[assertion.document].paragraphs
    nearest = sorted(range(len(paragraphs)), key=lambda p: abs(p - assertion.paragraph - 0.1))
    for p in nearest[:_PARAGRAPHS_AROUND]:
        sentences = list(enumerate(sentences_of(question, paragraphs[p])))
        if p == assertion.paragraph:
            sentences.sort(key=lambda pair: abs(pair[0] - assertion.at - 0.1))
        yield from (((assertion.document, p, at), sentence) for at, sentence in sentences)
    for d, document in enumerate(question.documents):
        if d != assertion.document and question.style == "web":
            for p, paragraph in enumerate(document.paragraphs[:_PARAGRAPHS_AROUND]):
                for at, sentence in enumerate(split_web(paragraph)):
                    if question.terms_in(sentence) and not _LEANS_BACK.match(sentence):
                        yield (d, p, at), sentence


def both_paragraphs(
    question: Question,
    assertion: Assertion,
    names: Sequence[str],
    noun: str | None,
    allowed: Allowed,
) -> Surroundings:
    """HotpotQA's supporting paragraphs, with every supporting fact.

    A further mention of the answer becomes "this person" or the like in a supporting fact;
    any other sentence with one is left out.
    """
    passage, title, supporting = None, "", []
    for d, document in enumerate(question.documents):
        if not document.facts:
            continue
        sentences: list[str] = []
        own = None
        for p, sentence in enumerate(document.paragraphs):
            if (d, p) == (assertion.document, assertion.paragraph):
                tail = _masked(sentence[assertion.end :], names, noun, allowed, opens=False)
                if not allowed(assertion.before):
                    raise LostError(Loss.LEFTOVER)
                own = len(sentences)
                sentences.append(closed(sentence[: assertion.end] + tail))
            elif p in document.facts:
                sentences.append(closed(_masked(sentence, names, noun, allowed, opens=True)))
            elif sentence and '""' not in sentence and allowed(sentence):  # "" is a lost title.
                sentences.append(closed(sentence))
        heading = document.title if allowed(document.title) else ""
        if own is not None:
            passage, title = Passage(tuple(sentences), own, assertion.start, assertion.end), heading
        else:
            text = join_sentences(sentences)
            supporting.append(f"{heading}: {text}" if heading else text)
    assert passage  # The assertion is one of the supporting facts.
    return Surroundings(padded(passage, question.text, allowed), title, tuple(supporting))


def _masked(
    text: str, names: Sequence[str], noun: str | None, allowed: Allowed, opens: bool
) -> str:
    for span in reversed(find(text, names)):
        whole = _full_name(text, span[1]) if noun == "person" else whole_name(text, span)
        if not (whole and noun):
            raise LostError(Loss.LEFTOVER)
        before, after = text[: whole[0]], text[whole[1] :]
        if before.endswith('"') and after.startswith('"'):
            before, after = before[:-1], after[1:]
        before = re.sub(r"\b[Tt]he $", "", before)
        # Only a subject, or the object of a preposition, can be replaced without a parser.
        subject = opens and not before and not after.startswith(("!", ".", ":"))
        if not subject and not (
            re.search(r"\b(?:by|in|of|on|for|from|to|with|at|and) $", before)
            and re.match(r"[.,;]|$| (?:and|in|on|as|for|from|at|to|by|with|is|was)\b", after)
        ):
            raise LostError(Loss.LEFTOVER)
        text = f"{before}{'This' if subject else 'this'} {noun}{after}"
    if not allowed(text):
        raise LostError(Loss.LEFTOVER)
    return text


def _full_name(text: str, end: int) -> tuple[int, int] | None:
    """A lead sentence opens with all of a person's names, whatever they are known by."""
    opening = re.fullmatch(r"(?:\"?[A-ZÀ-Þ][\w'’.-]*\"? ){0,4}[\w'’-]+", text[:end])
    first = text.split()[0]
    if opening and (first in lexicon().first_names or text[end : end + 2] == " ("):
        return 0, end
    last = re.search(r"[\w'’-]+$", text[:end])
    return last and whole_name(text, last.span())


def other_passages(question: Question, used: Iterable[str], allowed: Allowed) -> Iterator[str]:
    """Short passages from the question's own documents, to stand beside the edited one."""
    seen = " ".join(used)
    for document in question.documents:
        if document.facts:
            continue
        sentences = (
            sentence
            for paragraph in document.paragraphs[:_PARAGRAPHS_AROUND]
            for sentence in sentences_of(question, paragraph)
        )
        if question.style == "written":
            whole = list(sentences)
            text = join_sentences([sentence for sentence in whole if allowed(sentence)])
            if text and not any(sentence in seen for sentence in whole):
                yield text
            continue
        for sentence in islice(sentences, 1 if question.style == "hops" else None):
            if sentence not in seen and _is_background(sentence) and allowed(sentence):
                seen += f" {sentence}"
                yield sentence
                break
