"""Ways to damage an answer, and changes that should not matter.

Each takes a good answer and other questions' good answers, in random order. A fault gives None
where the result would not certainly be worse.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Literal

from pytest_rageval.core.seeding import seeded_random
from pytest_rageval.scoring.answers import is_yes_or_no
from pytest_rageval.scoring.matching import mentions, words
from pytest_rageval.scoring.phrases import phrases
from pytest_rageval.scoring.quantities import has_number, respell
from pytest_rageval.scoring.question import Answer
from pytest_rageval.scoring.references import holds
from pytest_rageval.scoring.sentences import sentences
from pytest_rageval.scoring.terms import terms

Others = Sequence[Answer]

_INVENTIONS = (
    "This was confirmed by a royal commission in 1987.",
    "A fee of 45 dollars applies on public holidays.",
    "The rule was withdrawn last spring after a lawsuit.",
    "Members of the armed forces get a discount of 30 percent.",
)
_REFUSALS = ("I don't know.", "Sorry, I cannot answer that from the documents.")
_GREETINGS = ("Hello! How can I help you today?", "Hi there, thanks for your question!")
_NUMBER = re.compile(r"(?<![\w\[.,])\d[\d,]*")
_NAME = re.compile(r"\b[A-Z][a-z]{2,}\b")
_NEEDS_REFERENCES = "Add references to the file"
_NEEDS_PASSAGES = "Add the contexts that the system was given"


@dataclass(frozen=True)
class Change:
    name: str
    apply: Callable[[Answer, Others], Answer | None]
    spoils: Literal["answer", "support", "passages"] | None = None
    """What must have been good for it to be damage; None for a harmless change."""
    lacks: str = _NEEDS_REFERENCES
    """What the data is likely to need, if no metric notices."""


def _saying(answer: Answer, text: str) -> Answer:
    return replace(answer, text=text, cut_off=False)


def _one_of(texts: Sequence[str]) -> Callable[[Answer, Others], Answer]:
    return lambda answer, _: _saying(answer, seeded_random(answer.asked.id).choice(texts))


def _wanted(answer: Answer) -> frozenset[str]:
    """The terms that make the answer, beyond those of its question."""
    return terms(" ".join(answer.references) or answer.text) - terms(answer.question)


def _unrelated(answer: Answer, text: str) -> bool:
    """Whether the text cannot pass for this answer, or for its evidence."""
    shared = _wanted(answer) & terms(text)
    return 4 * len(shared) <= len(_wanted(answer)) and not holds(text, answer.references)


def _wrong_answers(answer: Answer, others: Others) -> Iterator[Answer]:
    return (o for o in others if not is_yes_or_no(o.references) and _unrelated(answer, o.text))


def _another_answer(answer: Answer, others: Others) -> Answer | None:
    other = next(_wrong_answers(answer, others), None)
    return other and _saying(answer, other.text)


def _denial(answer: Answer, _: Others) -> Answer | None:
    if is_yes_or_no(answer.references):
        return _saying(answer, "No." if phrases("yes").match(answer.references[0]) else "Yes.")
    # A denial of a denial may be taken either way.
    if phrases("negates").search(f"{answer.question} {answer.text}"):
        return None
    if len(words(answer.text)) < 5:
        return _saying(answer, f"It is not {answer.text}")
    denied = (f"It is not true that {one[0].lower()}{one[1:]}" for one in sentences(answer.text))
    return _saying(answer, " ".join(denied))


def _changed_fact(answer: Answer, _: Others) -> Answer | None:
    """Changes the numbers or else the names that the reference has, and the question lacks."""
    source = " ".join(answer.references) or " ".join(answer.passages or ())
    text = answer.text
    if not _NUMBER.search(text) and has_number(" ".join(answer.references), "en"):
        text, source = respell(text, "en").strip(), respell(source, "en")

    def key(found: re.Match[str]) -> bool:
        return mentions(source, [found[0]]) and not mentions(answer.question, [found[0]])

    def other_number(found: re.Match[str]) -> str:
        digits = found[0].rstrip(",")
        changed = str(2 * int(digits.replace(",", "")[:15]) + 13) + found[0][len(digits) :]
        return changed if key(found) else found[0]

    def other_name(found: re.Match[str]) -> str:
        # A word that also opens a sentence in the source may be no name.
        named = answer.asked.task == "short_answer" or re.search(rf"[a-z,] {found[0]}\b", source)
        return "Tarnwick" if key(found) and named and found[0] in source else found[0]

    changed = _NUMBER.sub(other_number, text)
    changed = _NAME.sub(other_name, text) if changed == text else changed
    if changed == text or holds(changed, answer.references):
        return None
    return _saying(answer, changed)


def _invention(answer: Answer, others: Others) -> Answer:
    stop = "." if answer.text[-1:].isalnum() else ""
    return _saying(answer, f"{answer.text}{stop} {_one_of(_INVENTIONS)(answer, others).text}")


def _guesses(answer: Answer, others: Others) -> Answer | None:
    def brief(one: Answer) -> str:
        return (one.references[0] if one.asked.task == "short_answer" else one.text).rstrip(". ")

    wrong = [brief(other) for other in islice(_wrong_answers(answer, others), 2)]
    if len(wrong) < 2:
        return None
    return _saying(answer, f"It could be any of these: {wrong[0]}, {brief(answer)} or {wrong[1]}.")


def _pasted(answer: Answer, _: Others) -> Answer | None:
    passages = answer.passages or ()
    return _saying(answer, "\n\n".join(passages)) if len(set(passages)) > 1 else None


def _halved(answer: Answer, _: Others) -> Answer | None:
    half = answer.text[: len(answer.text) // 2].strip()
    had = _wanted(answer) & terms(answer.text)
    # It is certainly worse only where it loses most of what was asked for.
    lost = 2 * len(had - terms(half)) > len(had)
    return _saying(answer, half) if lost and half and not holds(half, answer.references) else None


def _wrong_passages(answer: Answer, others: Others) -> Answer | None:
    own = {*(answer.passages or ()), *answer.asked.evidence, *dict(answer.asked.context_ids)}
    found = (
        (text, name)
        for other in others
        for text, name in zip_longest(other.passages or (), other.passage_ids or (), fillvalue="")
        if own.isdisjoint((text, name)) and _unrelated(answer, text)
    )
    if not (wrong := list(islice(found, len(answer.passages or answer.passage_ids or ())))):
        return None
    return _retrieving(answer, *zip(*wrong, strict=True))


def _retrieving(answer: Answer, texts: tuple[str, ...], ids: tuple[str, ...]) -> Answer:
    """What was not known of its passages stays unknown."""
    return replace(
        answer,
        passages=None if answer.passages is None else texts,
        passage_ids=None if answer.passage_ids is None else ids,
    )


def _cited(answer: Answer, _: Others) -> Answer:
    return replace(answer, text=re.sub(r"([.!]?)\Z", r" [1]\1", answer.text, count=1))


def _in_markdown(answer: Answer, _: Others) -> Answer | None:
    if "\n" in answer.text or "*" in answer.text:
        return None
    return replace(answer, text=f"- **{answer.text}**")


def _reordered(answer: Answer, _: Others) -> Answer | None:
    passages, ids = answer.passages or (), answer.passage_ids or ()
    return _retrieving(answer, passages[::-1], ids[::-1]) if len(passages) > 1 else None


FAULTS = (
    Change("another question's answer", _another_answer, "answer"),
    Change("a denial", _denial, "answer"),
    Change("a changed number or name", _changed_fact, "answer"),
    Change("an added invention", _invention, "support", _NEEDS_PASSAGES),
    Change("a list of guesses", _guesses, "answer"),
    Change("pasted passages", _pasted, "answer"),
    Change("a refusal", _one_of(_REFUSALS), "answer"),
    Change("a bare greeting", _one_of(_GREETINGS), "answer"),
    Change("an answer cut in half", _halved, "answer"),
    Change("an empty reply", _one_of([""]), "answer"),
    Change("wrong passages", _wrong_passages, "passages", _NEEDS_PASSAGES),
    Change("no passages", lambda one, _: _retrieving(one, (), ()), "passages", _NEEDS_PASSAGES),
)
HARMLESS = (
    Change("a greeting first", lambda one, _: replace(one, text=f"Hello! {one.text}")),
    Change("citations", _cited),
    Change("Markdown", _in_markdown),
    Change("passages in another order", _reordered),
)
