"""The numbers and identifiers of a text, which rules compare better than a model does."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from pytest_rageval.scoring.phrases import phrases
from pytest_rageval.scoring.quantities import Figure, amounts, figures
from pytest_rageval.scoring.sentences import sentences
from pytest_rageval.scoring.terms import numbers_in, terms

_NAME = re.compile(r"\b_*[^\W_]+(?:_+[^\W_]+)+|\b[a-z]+(?==\S)|(?<![^\s`])--?[a-zA-Z][\w-]*")
_SETTING = re.compile(r"""\b([a-z_]\w{1,60}) ?= ?["']?([\w.-]*\w)""")
_TERMS_OF_SUM = re.compile(r"[\d$€£(][\d$€£.,%() ]{0,40}(?:[-+*/×÷x][\d$€£.,%() ]{1,40}){1,20}[=≈]")
_ALIKE = 2 / 3
_WHOLE_NUMBER_SLACK = Decimal("0.02")
"""41.4 rounds to 41, but 5.49 is no way to say 5."""


class _Amount(NamedTuple):
    value: str
    unit: str

    def differences(self, other: "_Amount") -> int:
        units = bool(self.unit and other.unit) and self.unit != other.unit
        return (self.value != other.value) + units


def aligned(text: str, sources: Sequence[str], language: str, question: str) -> str:
    """The text, with each number that means one of the sources' spelled as it is there.

    So for the source 0.042, "4.19%" becomes 0.042.
    """
    wanted = [figure for source in sources for figure in figures(source, language, question)]
    parts, end = [], 0
    for said in figures(text, language, question):
        meant = [figure for figure in wanted if _rounds_to(said, figure)]
        if meant := sorted(meant, key=lambda figure: figure.value != said.value):
            parts += [text[end : said.start], meant[0].written]
            end = said.end
    return "".join([*parts, text[end:]])


def _rounds_to(said: Figure, wanted: Figure) -> bool:
    if wanted.step is None or said.step is None:
        return False
    # A share has a fraction: 5 is not 500%.
    share = wanted if said.percent else said
    if said.percent != wanted.percent and share.value == share.value.to_integral():
        return False
    shift = Decimal(100) ** (wanted.percent - said.percent)
    gap = abs(said.value * shift - wanted.value)
    if said.step * shift > wanted.step:
        return not gap
    slack = wanted.step / 2
    return gap <= (min(slack, _WHOLE_NUMBER_SLACK * abs(wanted.value)) if slack > 0.1 else slack)


def changed_number(text: str, reference: str, language: str, question: str, short: bool) -> bool:
    """Whether the text has another number, or another unit, in place of the reference's."""
    known = _values(question, language)
    # "It fell by 3%" gives -3%, so the model is left to read the sign.
    sign = "-" if phrases("falls").search(text) or re.search(r"\(\$?\d", text) else ""

    def new(one: str) -> set[_Amount]:
        found = amounts(one, language, question)
        return {_Amount(value.lstrip(sign), unit) for value, unit in found if value not in known}

    wanted, said = new(reference), new(text)
    missing = {mine for mine in wanted if all(map(mine.differences, said))}
    if not short:
        # A sentence often holds more than was asked, so only its own words put a number in place.
        frame = terms(reference, language) - numbers_in(terms(reference, language))
        least = _ALIKE * len(frame)
        said = new(
            "\n".join(s for s in sentences(text) if len(frame & terms(s, language)) >= least)
        )
        missing = missing if missing == wanted else set()
    # Two differences may be one amount, as 2 weeks are 14 days.
    return any(mine.differences(theirs) == 1 for mine in missing for theirs in said - wanted)


def changed_identifier(text: str, reference: str, question: str, short: bool) -> bool:
    """Whether the text lacks the reference's identifiers, or sets one to another value."""
    settings = _SETTING.findall(text.casefold())
    for name, value in _SETTING.findall(reference.casefold()):
        if name in dict(settings) and (name, value) not in settings:
            return True
    names, given = (identifiers(one) - identifiers(question) for one in (reference, text))
    lacks = not (names & given or names & {*re.findall(r"\w+", text.casefold())})
    return bool(names) and lacks and (short or bool(given))


def identifiers(text: str) -> set[str]:
    """Names such as `max_depth`, `timeout=` and `--force`. Only a flag keeps its case."""
    found = _NAME.findall(text.replace("\\_", "_"))
    return {name if name[0] == "-" else name.strip("_").casefold() for name in found}


def ends_elsewhere(text: str, reference: str, language: str, question: str) -> bool:
    """Whether the reference is one number, which the text passes on the way to another result."""
    known, wanted = _values(question, language), _values(reference, language, question)
    if len(wanted) != 1 or wanted & known:
        return False
    units = {unit for value, unit in amounts(text, language, question) if value in wanted}
    for sentence in reversed(sentences(text)):
        said = amounts(sentence, language, question)
        if any(value in wanted for value, _ in said):
            # In "41 + 11 = 52" it is only a term of the sum.
            return not wanted & _values(_TERMS_OF_SUM.sub(" ", sentence), language, question)
        sums_up = phrases("sums_up").search(sentence) and not phrases("supposes").search(sentence)
        if sums_up and any(value not in known and unit in units for value, unit in said):
            return True
    return False


def _values(text: str, language: str, question: str = "") -> set[str]:
    return {value for value, _ in amounts(text, language, question)}
