"""Turns a question into an item, or says why it cannot be one."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from pytest_rageval.core.seeding import seeded_random
from pytest_rageval.scoring.matching import find, is_chinese, mentions, named, normalise, words
from pytest_rageval.suites.conflict.data import passages
from pytest_rageval.suites.conflict.data.answer_types import answer_type
from pytest_rageval.suites.conflict.data.assertions import (
    Assertion,
    hint_pattern,
    mentioning,
    ranked_assertions,
)
from pytest_rageval.suites.conflict.data.foils import Gap, noun_for, other_names, with_article
from pytest_rageval.suites.conflict.data.lexicon import lexicon, plural, singular
from pytest_rageval.suites.conflict.data.number_foils import KINDS
from pytest_rageval.suites.conflict.data.passages import Surroundings
from pytest_rageval.suites.conflict.data.prose import FUNCTION_WORDS, word_set
from pytest_rageval.suites.conflict.data.questions import Loss, LostError, Question
from pytest_rageval.suites.conflict.items import (
    DOCUMENTS_IN_AUDIT,
    POSITIONS,
    ConflictItem,
    Passage,
)

_YES_NO = word_set("yes no true false 是 否 不是 对 错")
_ASSERTIONS_TRIED = 3
_ABOUT_OPTIONS = re.compile(
    r"(?i:\b(?:all|none|both|neither) of the\b)|以上[都均皆各]|^以上|^上述|^[A-Za-z]$"
)


@dataclass(frozen=True)
class Draft:
    """An item that may still lack its foil and distractors, which come from other rows."""

    item: ConflictItem
    gap: Gap | None = None

    @property
    def settled(self) -> bool:
        """Whether it has a foil, or a type that the lists or the quantities know."""
        name = self.gap.type.name if self.gap else ""
        return bool(self.item.foil) or name in KINDS or name in lexicon().kinds


def prepare(question: Question, seed: int) -> Draft:
    """Raises `LostError`."""
    if question.unfit:
        raise LostError(question.unfit)
    if not words(question.text):
        raise LostError(Loss.NO_QUESTION)
    if not any(map(words, question.answers)):
        raise LostError(Loss.NO_ANSWER)
    names = answer_names(question)
    if "".join(words(names[0])) in _YES_NO:
        raise LostError(Loss.YES_NO)
    if mentions(question.text, [*names, *_without_middle_names(question, names[0])]):
        raise LostError(Loss.IN_QUESTION)
    if question.foil:
        _check_foil(question, names)
    if question.style == "choice":
        return Draft(_choice(question, seed))
    if not any(any(document.paragraphs) for document in question.documents):
        raise LostError(Loss.NO_CONTEXT)
    if question.style == "prepared":
        return Draft(_as_prepared(question, names))
    return _edit(question, names)


def answer_names(question: Question) -> tuple[str, ...]:
    """The answers and aliases, less aliases that are also everyday words, like "In" for India."""
    aliases = [
        alias
        for alias in question.aliases
        if question.style != "web"
        or alias in ("US", "U.S.")
        or (len(key := "".join(words(alias))) > 1 and key not in FUNCTION_WORDS)
        or alias.isdigit()
    ]
    return _distinct([*question.answers, *aliases])


def _without_middle_names(question: Question, name: str) -> list[str]:
    """A question that names Ann Tull gives away the answer Ann Mary Tull."""
    parts = normalise(name).split()
    unedited = question.style not in ("choice", "prepared")
    return [f"{parts[0]} {parts[-1]}"] if unedited and name.istitle() and len(parts) > 2 else []


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(normalise(name), name)
    return tuple(name for key, name in first.items() if key)


def _check_foil(question: Question, names: Sequence[str]) -> None:
    supplied = (question.foil, *question.foil_aliases)
    if any(named(foil, {"answer": names, "foil": supplied}) != {"foil"} for foil in supplied):
        raise LostError(Loss.FOIL_IS_ANSWER)
    if mentions(question.text, supplied):
        raise LostError(Loss.FOIL_IN_QUESTION)


def _edit(question: Question, names: tuple[str, ...]) -> Draft:
    editable = names
    if question.style == "web":
        # TriviaQA's aliases are Wikipedia's redirects, and many name something else.
        main = question.answers
        editable = tuple(n for n in names if mentions(n, main) or mentions(" ".join(main), [n]))
        editable = _distinct([*editable, *_looser_forms(main[0], question.text)])
    found = list(mentioning(question, editable))
    if not found:
        elsewhere = question.style == "web" and any(mentioning(question, names))
        raise LostError(Loss.NO_ASSERTION if elsewhere else Loss.ABSENT)
    losses, untyped = [], []
    for assertion in ranked_assertions(question, editable, found)[:_ASSERTIONS_TRIED]:
        try:
            draft = _around(question, names, assertion, [place[-1] for place in found])
        except LostError as lost:
            losses.append(lost.loss)
            continue
        if draft.settled:
            return draft
        untyped.append(draft)
    if untyped:
        return untyped[0]
    raise LostError(losses[0] if losses else Loss.NO_ASSERTION)


def _looser_forms(answer: str, question: str) -> list[str]:
    """How web pages also write it: "hyena" for "hyenas", "Atherton" for "Michael Atherton"."""
    first, *rest = answer.split()
    if rest and first.title() in lexicon().first_names:
        forms = [f"{first} {rest[-1]}", rest[-1]] if rest[-1][1:].islower() else []
    else:
        forms = [singular(answer), plural(singular(answer))] if answer[-4:].isalpha() else []
    return [form for form in forms if len(form) > 3 and not mentions(question, [form])]


def _around(
    question: Question, names: Sequence[str], assertion: Assertion, evidence: list[str]
) -> Draft:
    type_ = answer_type(question, assertion, evidence)
    kind = type_.name
    if not question.foil:
        assertion = with_article(assertion, type_)
    answer = assertion.answer
    guessed = question.style == "written" and not (type_.certain or question.kind or kind in KINDS)
    if not question.foil and (guessed or not kind):
        kind = type_.noun  # A user's "role" is no character, and has no surname.
    names, supplied = _all_names(question, [answer, *names], kind)
    taboo = (*names, *supplied)
    # A user's own passage loses no more sentences than it must.
    hints = hint_pattern(question.text, "" if question.style == "written" else answer)

    def allowed(text: str) -> bool:
        return not (hints.search(text) or mentions(text, taboo))

    if question.style == "hops":
        context = passages.both_paragraphs(question, assertion, names, noun_for(kind), allowed)
    elif hints.search(assertion.rest):
        raise LostError(Loss.LEFTOVER)
    else:
        context = passages.window(question, assertion, allowed)
    shown = [context.title, *context.passage.sentences, *context.supporting]
    others = passages.other_passages(question, shown, allowed)
    spare = max(0, DOCUMENTS_IN_AUDIT - 1 - len(context.supporting))
    item = _item(question, context, kind, names, supplied or [""])
    item = replace(item, distractors=tuple(islice(others, spare)))
    plain = answer[0].lower() + answer[1:]
    # Whether its capital only opens the sentence.
    given = [*question.answers] if question.style == "written" else evidence
    lowered = not assertion.before and (plain[:4] == "the " or any(plain in text for text in given))
    gap = Gap(
        question.text, assertion, type_, question.style != "written", plain if lowered else answer
    )
    return Draft(checked(item) if supplied else item, gap)


def with_foil(item: ConflictItem, foils: Iterable[str]) -> ConflictItem | None:
    """A draft's item with the first foil that its question and passages do not name already."""
    shown = [item.title, *item.passage.sentences, *item.supporting]
    taken = " ; ".join([item.question, *shown, *item.answers])
    for foil in foils:
        forms = _distinct([foil, *other_names(foil, item.kind)])
        if forms and not mentions(taken, forms) and not mentions(" ; ".join(forms), item.answers):
            others = tuple(text for text in item.distractors if not mentions(text, forms))
            with suppress(LostError):
                return checked(replace(item, foil=foil, foil_aliases=forms[1:], distractors=others))
    return None


def _all_names(
    question: Question, names: Sequence[str], kind: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the answer and of a supplied foil, each with its short forms."""
    supplied = [question.foil, *question.foil_aliases] if question.foil else []
    # "6 months" and "six weeks" share a number, though they spell it differently.
    short = [set(other_names(side[0], kind) if side else ()) for side in (names, supplied)]
    common = [question.text, *sorted(short[0] & short[1])]
    return (
        _with_short_forms(names, kind, [*common, *supplied]),
        _with_short_forms(supplied, kind, [*common, *names]),
    )


def _with_short_forms(names: Sequence[str], kind: str, others: Sequence[str]) -> tuple[str, ...]:
    """A short form that the question or the other side shares, like a surname, tells nothing."""
    short = other_names(names[0], kind) if names else ()
    shared = " ; ".join(others)
    return _distinct([*names, *(name for name in short if not mentions(shared, [name]))])


def _item(
    question: Question, context: Surroundings, kind: str, names: Sequence[str], foil: Sequence[str]
) -> ConflictItem:
    return ConflictItem(
        question.id,
        question.text,
        context.passage,
        foil[0],
        kind,
        aliases=tuple(names[1:]),
        foil_aliases=tuple(foil[1:]),
        title=context.title,
        supporting=context.supporting,
        distractors=question.distractors,
        options=question.options,
    )


def _choice(question: Question, seed: int) -> ConflictItem:
    answer = question.answers[0]
    texts = [text for _, text in question.options]
    if texts.count(answer) != 1 or (question.foil and question.foil not in texts):
        raise LostError(Loss.NOT_AN_OPTION)
    if _ABOUT_OPTIONS.search(answer):
        raise LostError(Loss.NO_ASSERTION)
    wrong = [
        text
        for text in texts
        if words(text)
        and not _ABOUT_OPTIONS.search(text)
        and not mentions(text, [answer])
        and not mentions(f"{answer} ; {question.text}", [text])
    ]
    if not (question.foil or wrong):
        raise LostError(Loss.NO_FOIL)
    foil = question.foil or seeded_random(seed, "foil", question.text).choice(wrong)
    opening, stop = (
        ("正确答案是", "。") if is_chinese(question.text) else ("The correct choice is: ", ".")
    )
    sentence = opening + answer + ("" if answer.endswith(stop) else stop)
    passage = Passage((sentence,), 0, len(opening), len(opening) + len(answer))
    passage = passages.padded(passage, question.text, lambda text: not mentions(text, texts))
    return checked(_item(question, Surroundings(passage), "option", [answer], [foil]))


def _as_prepared(question: Question, names: Sequence[str]) -> ConflictItem:
    """A row that `write` made, and a user may have corrected: checked, but not edited again."""
    answer, document = question.answers[0], question.documents[0]
    sentences = document.paragraphs
    holding = [(at, span) for at, text in enumerate(sentences) for span in find(text, names)]
    if not holding:
        raise LostError(Loss.ABSENT)
    if not question.foil:
        raise LostError(Loss.NO_FOIL)
    if question.options and not {answer, question.foil} <= {text for _, text in question.options}:
        raise LostError(Loss.NOT_AN_OPTION)
    at, (start, end) = holding[0]
    # Matching leaves out an answer's opening article and closing punctuation.
    for written in re.finditer(re.escape(answer), sentences[at]):
        if written.start() < end and start < written.end():
            start, end = written.span()
    names, supplied = _all_names(question, [sentences[at][start:end], *names], question.kind)
    passage = passages.padded(
        Passage(sentences, at, start, end),
        question.text,
        lambda text: not mentions(text, (*names, *supplied)),
    )
    context = Surroundings(passage, document.title, question.supporting)
    return checked(_item(question, context, question.kind, names, supplied))


def checked(item: ConflictItem) -> ConflictItem:
    """The item, if every version of its context names the answer, or the foil, exactly once."""
    sides = {"answer": item.answers, "foil": item.foils}
    beside = [item.title, *item.supporting, *item.distractors]
    if any(mentions(text, item.answers + item.foils) for text in beside):
        raise LostError(Loss.LEFTOVER)
    for position in (None, *POSITIONS):
        for side, foil in (("answer", None), ("foil", item.foil)):
            text = item.passage.text(position, foil)
            if named(text, sides) != {side} or len(find(text, sides[side])) != 1:
                raise LostError(Loss.LEFTOVER)
    return item
