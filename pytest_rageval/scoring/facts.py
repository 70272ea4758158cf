"""The numbers and identifiers of a text, which rules compare better than a model does."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from pytest_rageval.scoring.phrases import phrases
from pytest_rageval.scoring.quantities import Figure, amounts, figures
from pytest_rageval.scoring.sentences import sentences
from pytest_rageval.scoring.terms import numbers_in, terms

_NAME = re.compile(r"\w*[^\W_]_[^\W_]\w*|(?<![\w-])--[a-z][\w-]+")
_SETTING = re.compile(r"""\b([a-z_]\w+)=["']?([\w.-]*\w)""")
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
    exact = {(figure.value, figure.percent): figure for figure in wanted}
    parts, end = [], 0
    for said in figures(text, language, question):
        same = exact.get((said.value, said.percent))
        if meant := same or next((figure for figure in wanted if _rounds_to(said, figure)), None):
            parts += [text[end : said.start], meant.written]
            end = said.end
    return "".join([*parts, text[end:]])


def _rounds_to(said: Figure, wanted: Figure) -> bool:
    if wanted.step is None or said.step is None:
        return False
    # A share has a fraction: 5 is not 500%.
    share = wanted if said.percent else said
    if said.percent != wanted.percent and share.step and share.step >= 1:
        return False
    shift = Decimal(100) ** (wanted.percent - said.percent)
    gap = abs(said.value * shift - wanted.value)
    if said.step * shift > wanted.step:
        return not gap
    slack = wanted.step / 2
    return gap <= (min(slack, _WHOLE_NUMBER_SLACK * abs(wanted.value)) if slack > 0.1 else slack)


def changed_number(
    text: str, reference: str, language: str, question: str, short: bool
) -> str | None:
    """Names a number of the reference in whose place the text has another, or another unit."""
    known = _values(question, language)

    def new(one: str) -> list[_Amount]:
        return [_Amount(*each) for each in amounts(one, language, question) if each[0] not in known]

    def differences(one: str) -> set[int]:
        return {mine.differences(theirs) for mine in new(reference) for theirs in new(one)}

    # A sentence often holds more than was asked, so only its own words can put a number in place.
    frame = terms(reference, language) - numbers_in(terms(reference, language))
    in_place = (
        s for s in sentences(text) if len(frame & terms(s, language)) >= _ALIKE * len(frame)
    )
    # Two differences may be one amount, as 2 weeks are 14 days.
    if 0 not in differences(text) and 1 in differences(text if short else "\n".join(in_place)):
        return " ".join(new(reference)[0]).strip()
    return None


def changed_identifier(text: str, reference: str, question: str, short: bool) -> str | None:
    """Names an identifier of the reference that the text lacks, or sets to another value."""
    settings = _SETTING.findall(text.casefold())
    for name, value in _SETTING.findall(reference.casefold()):
        if name in dict(settings) and (name, value) not in settings:
            return f"{name}={value}"
    plain_text = text.casefold().replace("\\_", "_")
    names, given = (identifiers(one) - identifiers(question) for one in (reference, text))
    if names and not any(name in plain_text for name in names) and (short or given):
        return min(names)
    return None


def identifiers(text: str) -> set[str]:
    """Names such as `max_depth` and `--force`, in lower case."""
    return {name.strip("_") for name in _NAME.findall(text.casefold().replace("\\_", "_"))}


def ends_elsewhere(text: str, reference: str, language: str, question: str) -> bool:
    """Whether the reference is one number, which the text passes on the way to another result."""
    known, wanted = _values(question, language), _values(reference, language, question)
    if len(wanted) != 1 or wanted & known:
        return False
    for sentence in reversed(sentences(text)):
        said = _values(sentence, language, question)
        if wanted & said:
            # In "41 + 11 = 52" it is only a term of the sum.
            results = _TERMS_OF_SUM.sub(" ", sentence)
            return not wanted & _values(results, language, question)
        if said - known and phrases("sums_up").search(sentence):
            return True
    return False


def _values(text: str, language: str, question: str = "") -> set[str]:
    return {value for value, _ in amounts(text, language, question)}
