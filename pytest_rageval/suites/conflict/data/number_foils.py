"""Writes foils for years, dates and numbers, in the unit and the style of the answer."""

import random
import re
from collections.abc import Iterator

from pytest_rageval.scoring.matching import is_chinese
from pytest_rageval.scoring.quantities import value_of

KINDS = ("year", "decade", "date", "ordinal", "number")

_MONTHS = re.split(
    " ", "January February March April May June July August September October November December"
)
_CARDINALS = re.split(
    " ",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty",
)
_ORDINALS = re.split(
    " ",
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
    "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth",
)
_HAN_DIGITS = "零一二三四五六七八九十"

_MONTH = f"(?:{'|'.join(_MONTHS)})"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:1\d|20)\d\d"
_DIGITS = r"\d+(?:,\d{3})*(?:\.\d+)?"
_NUMBER = rf"{_DIGITS}|(?i:(?:{'|'.join(_CARDINALS)})\b(?!-))|[{_HAN_DIGITS}](?![{_HAN_DIGITS}])"
_ORDINAL = rf"\d+(?:st|nd|rd|th)|(?i:{'|'.join(_ORDINALS[1:])})"
_ROUGHLY = r"(?:(?:about|around|approximately|over|nearly|almost|more than) )?"
_UNIT = r"(?:[ -]?(?:[a-z%°²³/]+|[A-Z]{1,3}[a-z]?\b|[\u4e00-\u9fff]{1,3}$)){0,3}"
_FORMS = {
    "date": rf"(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY})(?:,? \d{{3,4}})?|{_MONTH},? \d{{4}}"
    r"|\d{4}-\d\d-\d\d|(?:\d{3,4}年)?\d{1,2}月(?:\d{1,2}日)?",
    "year": rf"{_YEAR}(?: ?(?:[-–]|to|and|until) ?(?:{_YEAR}|\d\d))?|\d{{3,4}}年"
    r"|\d{2,4} ?(?:BCE?|AD|CE)|AD \d{2,4}",
    "decade": r"\d{1,3}0['’]?s",
    "ordinal": rf"(?:{_ORDINAL})(?:[ -](?:[a-z]+|Century|Amendment))?",
    "number": rf"{_ROUGHLY}(?:US)?[$£€¥]?(?P<value>{_NUMBER})(?:{_UNIT})",
}
_JOINED_DIGITS = re.compile(r"v?(\d{1,4})(?:(?:[:./-]\d+)+(?: ?[A-Za-z]{1,3})?| ?[AP]M)")
_OPENING_DIGITS = re.compile(r"(?:\w+ )??(\d{1,4})(?![\dA-Za-z])\S*(?: \S+){0,3}")
_PATTERNS = {kind: re.compile(form) for kind, form in _FORMS.items()}


def quantity_kind(answer: str) -> str | None:
    if len(answer) > 40:
        return None
    return next((kind for kind, form in _PATTERNS.items() if form.fullmatch(answer)), None)


def quantity_foils(question: str, answer: str, english: bool, rng: random.Random) -> Iterator[str]:
    """Near values in random order: near enough to be believed, too far to be a rounding."""
    kind = quantity_kind(answer)
    # "April" and "six" are not only English, so other languages get other digits and no words.
    if not kind or not (english or is_chinese(question) or not re.search("[A-Za-z]{3}", answer)):
        yield from _other_digits(answer, english, rng)
    elif kind == "date":
        for _ in range(12):
            yield _other_date(question, answer, rng)
    elif kind in ("year", "decade"):
        year = int(re.findall(r"\d+", answer)[0])
        steps = [-30, -20, -10, 10, 20] if kind == "decade" else [*range(-9, -1), *range(2, 10)]
        rng.shuffle(steps)
        # The question may name the decade, and the past must not move into the future.
        steps.sort(key=lambda step: (year + step) // 10 != year // 10)
        for step in steps:
            if 0 < year + step <= max(year, 2015) and (year > 99 or year + step < 100):
                yield _shifted(answer, step)
    elif found := _first_number(answer, kind):
        for number in _other_numbers(found[0], "%" in answer or "percent" in answer, rng):
            yield answer[: found.start()] + number + answer[found.end() :]


def _other_digits(answer: str, english: bool, rng: random.Random) -> Iterator[str]:
    """For "9:30 am", "2.4.1", "14.03.2021", "3 mai" or "12 Filialen": the first number moves."""
    if found := (_JOINED_DIGITS if english else _OPENING_DIGITS).fullmatch(answer):
        number, value = found[1], int(found[1])
        # An hour stays an hour, and a month or a day one.
        top = next(top for top in (12, 23, 28, 31, max(value, 2015) + 3) if value <= top)
        others = [value + step for step in (-3, -2, -1, 1, 2, 3) if 2 <= value + step <= top]
        rng.shuffle(others)
        for other in others:
            yield answer.replace(number, _written_like(number, other, 0), 1)


def quantity_aliases(answer: str, kind: str) -> Iterator[str]:
    """Other ways to write it: "6" for "six", "1500" for "1,500 metres", either order of a date."""
    if kind == "date":
        month, day = re.search(_MONTH, answer), re.search(r"\b(\d{1,2})(?!\d)", answer)
        if month and day:
            year = "".join(re.findall(r" \d{3,4}$", answer))
            for written in (day[1], _ordinal(int(day[1]))):
                yield f"{written} {month[0]}{year}"
                yield f"{month[0]} {written}{year}"
    elif kind == "year":
        if answer.endswith("年"):
            yield answer[:-1]
    elif kind != "decade" and (found := _first_number(answer, kind)):
        value = value_of(found[0])
        spellings = [found[0]] if found[0] not in _HAN_DIGITS else []
        if value == int(value) and value <= 20:
            small = int(value)
            if kind == "ordinal":
                spellings += [_ordinal(small), _ORDINALS[small]]
            else:
                spellings += [str(small), _CARDINALS[small]]
        rest = answer[found.end() :]
        # Alone, "first" and "one" are mostly other words; and "3 million" is not "3".
        keep_rest = kind == "ordinal" or value == 1 or re.search("illion|thousand|[万亿]", rest)
        yield from (spelling + (rest if keep_rest else "") for spelling in spellings)
        if re.match(r"[\u4e00-\u9fff]", rest) and value in range(11):
            yield _HAN_DIGITS[int(value)] + rest


def _first_number(answer: str, kind: str) -> re.Match[str] | None:
    if kind == "ordinal":
        return re.match(f"(?:{_ORDINAL})\\b", answer)
    form = _PATTERNS["number"].fullmatch(answer)
    return form and re.compile(_NUMBER).match(answer, form.start("value"))


def _ordinal(value: int) -> str:
    ending = "th" if value % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(value % 10)
    return f"{value}{ending or 'th'}"


def _other_numbers(number: str, percentage: bool, rng: random.Random) -> Iterator[str]:
    value = value_of(number)
    decimals = len(number.partition(".")[2])
    if value <= 20 and not decimals:
        # Never 1, which would need the unit in the singular.
        others = [value + step for step in (-3, -2, -1, 1, 2, 3) if 2 <= value + step <= 20]
    else:
        zeros = len(str(int(value))) - len(str(int(value)).rstrip("0"))
        digits = decimals or -min(zeros, len(str(int(value))) - 2)
        others = [round(value * factor, digits) for factor in (0.6, 0.7, 0.8, 1.2, 1.3, 1.4)]
    rng.shuffle(others)
    for other in others:
        if other != value and not (percentage and value <= 100 < other):
            yield _written_like(number, other, decimals)


def _written_like(number: str, value: float, decimals: int) -> str:
    for names in (_CARDINALS, _ORDINALS, list(_HAN_DIGITS)):
        if number.lower() in names:
            word = names[int(value)] if value < len(names) else str(int(value))
            return word.capitalize() if number[0].isupper() else word
    if number[-1].isalpha():
        return _ordinal(int(value))
    padded = f"0{len(number)}" if re.fullmatch(r"0\d+", number) else ""
    return format(value, f"{padded}{',' if ',' in number else ''}.{decimals}f")


def _shifted(text: str, step: int) -> str:
    return re.sub(r"\d+", lambda n: f"{(int(n[0]) + step) % 10 ** len(n[0]):0{len(n[0])}d}", text)


def _other_date(question: str, date: str, rng: random.Random) -> str:
    """Every part differs, but those that the question states."""

    def other_part(found: re.Match[str]) -> str:
        part = found[0]
        if len(part) > 2 and re.search(rf"\b{part}\b", question):
            return part
        if part in _MONTHS:
            return rng.choice([month for month in _MONTHS if month != part])
        value = int(value_of(part))
        if value > 31:
            return str(value - rng.randint(1, 4))
        is_month = date[found.end() : found.end() + 1] in ("月", "-")
        other = rng.choice([n for n in range(1, 13 if is_month else 29) if n != value])
        if part[-1].isalpha():
            return _ordinal(other)
        return f"{other:02d}" if "-" in date else str(other)

    return re.sub(rf"{_MONTH}|\d+(?:st|nd|rd|th)?", other_part, date)
