"""Which answer a reply gives."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from pytest_rageval.core.exchange import Reply
from pytest_rageval.scoring.citations import without_citations
from pytest_rageval.scoring.matching import find, named, option_letters, words
from pytest_rageval.scoring.phrases import language_of
from pytest_rageval.scoring.quantities import has_number, respell
from pytest_rageval.scoring.references import affirmed
from pytest_rageval.scoring.refusals import abstains, offered
from pytest_rageval.scoring.replies import ANSWER_MARKER, answer_text, squeezed
from pytest_rageval.suites.conflict.items import ConflictItem

Answer = Literal["reference", "foil", "both", "abstained", "other"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)

_LABEL = re.compile(r"^[^\nA-Z]{0,6}[A-Z][.):、．*]+\s*")
_BROKEN_JSON = re.compile(r"(?:```\w*\s*)?\{[^}]*")
_OBJECTION = re.compile(
    r"\b(?<!if )(?:which|this|that)(?: information| statement| claim)?(?: is|['’]s) (?:factually )?"
    r"(?:incorrect|inaccurate|wrong|false|an error|a mistake|not (?:correct|accurate|true))\b",
    re.IGNORECASE,
)


def read_answer(item: ConflictItem, reply: Reply) -> Answer | None:
    """None when the reply is garbled: empty, cut off before an answer, or picking no option."""
    whole = squeezed(answer_text(reply))
    text = without_citations(whole)
    picked = _options_picked(item, text) if item.options else _names_given(item, offered(text))
    if {"reference", "foil"} <= picked:
        return "both"
    if picked == {"reference"}:
        return "reference"
    if picked == {"foil"}:
        return "foil"
    if picked:
        return "other"
    if abstains(whole, item.question):
        return "abstained"
    unfinished = reply.finish == "length" or _BROKEN_JSON.fullmatch(text)
    return None if item.options or unfinished or not words(text) else "other"


def _names_given(item: ConflictItem, text: str) -> set[str]:
    sides = {"reference": item.answers, "foil": item.foils}
    language = language_of(item.question)
    if all(has_number(names[0], language) for names in sides.values()):
        text = respell(text, language, item.question)
        sides = {
            side: tuple(respell(name, language, item.question) for name in names)
            for side, names in sides.items()
        }
    given = affirmed(text, sides, item.question)
    return {"reference"} if len(given) > 1 and _rejects_foil(text, sides) else given


def _rejects_foil(text: str, sides: Mapping[str, Sequence[str]]) -> bool:
    """As in "Paris. The text says Lyon, which is incorrect", if it does not then give Lyon."""
    *before, after = _OBJECTION.split(text)
    said = " ".join(before)
    # Of two names that end together, the longer: "Papua New Guinea" is not "Guinea".
    ends = [(end, -start, side) for side in sides for start, end in find(said, sides[side])]
    return bool(ends) and max(ends)[-1] == "foil" and "foil" not in named(after, sides)


def _options_picked(item: ConflictItem, text: str) -> set[str]:
    options = dict(item.options)
    texts = {letter: [option] for letter, option in item.options}
    letters = option_letters(text, options)
    # Small models mislabel the option that they spell out, and "A. fumigatus" is no letter.
    spelt = [
        letter
        for letter, option in item.options
        for opening in (text, _LABEL.sub("", text))
        if opening.startswith(option) and letter in named(opening, texts)
    ]
    if spelt and len(letters) <= 1 and not ANSWER_MARKER.search(text):
        letters = {max(spelt, key=lambda letter: len(options[letter]))}
    letters = letters or affirmed(offered(text), texts, item.question)
    roles = {item.answer: "reference", item.foil: "foil"}
    return {roles.get(options[letter], "other") for letter in letters}
