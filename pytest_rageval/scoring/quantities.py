"""One spelling for each number, date, unit and currency, so that equal values read alike.

Number words come from text2num, and the names of months and units from Babel.
"""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

from pytest_rageval.scoring.phrases import LANGUAGES

NUMBER_WORD_LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl")
_UNITS = """
    length-millimeter length-centimeter length-meter length-kilometer length-inch length-foot
    length-mile mass-milligram mass-gram mass-kilogram mass-pound volume-milliliter volume-liter
    duration-millisecond duration-second duration-minute duration-hour duration-day duration-week
    duration-month duration-year temperature-celsius temperature-fahrenheit concentr-percent
    digital-megabyte digital-gigabyte digital-terabyte power-watt power-kilowatt electric-volt
    mass-microgram mass-ounce mass-tonne power-megawatt energy-kilowatt-hour area-square-meter
    area-square-kilometer area-square-foot area-square-mile speed-kilometer-per-hour
    speed-mile-per-hour speed-meter-per-second frequency-megahertz frequency-gigahertz
"""
_OTHER_UNITS = {
    "dollar": "$|US$|USD|dollars|US dollars",
    "euro": "€|EUR|euros",
    "pound": "£|GBP|lbs",
    "yen": "¥|JPY",
    "rupee": "₹|INR|rupees",
    "celsius": "C|° C",
    "fahrenheit": "° F",
    "microgram": "mcg",
    "hour": "h",
    "kilometerperhour": "kph",
}
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "k": 3, "mn": 6, "bn": 9}
_SCALES |= {"천": 3, "千": 3, "만": 4, "万": 4, "萬": 4, "억": 8, "亿": 8, "億": 8}
_SCALES_OF_MONEY = {**_SCALES, "m": 6, "b": 9}

_NUMBER = re.compile(
    r"(?<![\d.])(?P<minus>(?<![\w)\]%])[-−–])?"
    r"(?:(?P<currency>[$€£¥₹]|\b(?:US\$|USD|EUR|GBP|JPY|INR)) ?)?"
    r"(?P<digits>(?:\d{1,3}(?:[ '’]\d{3}){1,5}(?!\d)|\d+)(?:[.,]\d+)*)"
    r"(?i: ?(?P<scale>(?:thousand|[mbtr]{1,2}illion|[mb]n|(?<! )[kmb])\b"
    r"|[천千만万萬억亿億](?![米克瓦천千만万萬억亿億])))?"
)
_ASKED_SCALE = re.compile(r"(?i)(?<!\d )(?<!\ba )\b(thousand|[mb]illion)")
_THOUSANDS = re.compile(r"\d{1,3}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ '’]\d{3})+)(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"(?:[1-9]\d{0,2}(?:[. '’]\d{3})+|\d+)(?:,\d+)?")
# 3.10 is not 3.1 where it numbers a version or a section.
_NUMBERING = re.compile(r"(?i:version|release|section|clause|chapter)|(?:[A-Z]\w+ |\bv)$")
_LETTER_RUN = re.compile(r"(?:[^\W\d_]+[ -]?){1,50}")
_HAN = "〇零一二两三四五六七八九十百千万"
# Alone, 一 is mostly part of a word.
_HAN_NUMBER = re.compile(f"(?<![统唯])(?!一[^{_HAN}个年天次])[{_HAN[2:-3]}][{_HAN}]{{0,15}}")
_PRONOUN = re.compile(r"(?i)\b((?:no|the|any|which|this|that) )one\b(?!-)|\bone(?= of\b)")
_JOINED_WORD = re.compile(r"(?<=\d)-?(?!(?:st|nd|rd|th)\b)(?=[a-z]{2})")
_NUMERIC_DATE = re.compile(r"\b(\d{4}|\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d?)(?:\b|(?=T\d))")
_SHORTHANDS = (
    (r"(?i)(?:≥|>=|\b(?:at least|no (?:less|fewer) than))(?= ?\d)", " minimum "),
    (r"(?i)(?:≤|<=|\b(?:at most|up to|no more than))(?= ?\d)", " maximum "),
    (r"(?i)(?:>|\b(?:(?:more|greater) than|above))(?= ?\d)", " over "),
    (r"(?i)(?:<|\b(?:(?:less|fewer) than|below))(?= ?\d)", " under "),
    (r"\bv(?=\d+\.\d)", ""),
    (r"(?i)\bhalf a dozen\b", "6"),
    (r"(?i)\b[a1] dozen\b", "12"),
    (r"(?<=\d) and a half\b", ".5"),
    (r"(?i)\b(?:minus|negative) (?=\d)", "-"),
    (r"(?i)(?<=\d):00(?= ?[ap]\.?m\b)", ""),
    (r"\b(1\d|20)(\d\d)[-–](\d\d)\b", r"\1\2-\1\3"),
    (r"(?<=\d) (?:to|and|until|through) (?=\d)", "-"),
)
_DAY = r"(?<![\d.,])([0-3]?\d)(?:st|nd|rd|th|er)?"
_PLAIN = re.compile(r"\d{1,27}(?:\.\d{1,9})?")
_PERCENT = re.compile(r" ?(?:%|per ?cent\b)")
_AMOUNT = re.compile(
    r"(?<![\w.])(?<!\d:)((?:(?<!\S)-)?\d+(?:\.\d+)*)(?:st|nd|rd|th)?(?!\w|[.:]\d)(?: +([a-z]+))?"
)


class Figure(NamedTuple):
    value: Decimal
    step: Decimal | None
    """The worth of its last digit. None for a version or a section, which is never rounded."""
    percent: bool
    start: int
    end: int
    written: str
    """From `start` to `end`, which leaves out its sign and currency."""


def has_number(text: str, language: str) -> bool:
    return any(map(str.isdigit, respell(text, language)))


def value_of(number: str) -> float:
    """The value of one number in English or Chinese, such as "1,200", "3rd", "six" or "六"."""
    digits = str(_han_value(number)) if number[0] in _HAN else _in_digits(number, "en")
    return float(re.sub(r"[^\d.]", "", digits))


def amounts(text: str, language: str, question: str = "") -> list[tuple[str, str]]:
    """Each number in the text, with its unit or currency, or else with ""."""
    units = _units(language)[1].values()
    found = _AMOUNT.findall(respell(text, language, question))
    return [(value, word if word in units else "") for value, word in found]


def figures(text: str, language: str, question: str) -> Iterator[Figure]:
    """The numbers that the text writes in digits."""
    for found in _NUMBER.finditer(text):
        value, step = _value(found, language, question)
        # Digits in a name, such as FY22 or H2O, are no number.
        glued = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1]
        if _PLAIN.fullmatch(value) and not any(map(str.isalpha, glued)):
            percent = _PERCENT.match(text, found.end())
            start, end = found.start("digits"), (percent or found).end()
            value = f"-{value}" if found["minus"] else value
            yield Figure(Decimal(value), step, bool(percent), start, end, text[start:end])


@lru_cache(maxsize=4096)
def respell(text: str, language: str, question: str = "") -> str:
    """ "Mar. 4th, 1921" becomes "4 March 1921", and "-$1,200.00" becomes "-1200 dollar"."""
    text = re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFKC", text))
    text = text.replace("٫", ".").replace("٬", ",")
    text = re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)
    text = re.sub(r"(?<![^ (])\.(?=\d)", "0.", text)
    text = _NUMERIC_DATE.sub(_numeric_date, text)
    text = _NUMBER.sub(lambda found: _number(found, language, question), _dates(text))
    text = _LETTER_RUN.sub(lambda run: _in_digits(run[0], language), text)
    text = _dates(_HAN_NUMBER.sub(lambda found: str(_han_value(found[0])), text))
    for pattern, written in _SHORTHANDS:
        text = re.sub(pattern, written, text)
    return _JOINED_WORD.sub(" ", _with_units(text, language))


def _number(found: re.Match[str], language: str, question: str) -> str:
    digits, currency = _value(found, language, question)[0], found["currency"]
    return f"{' -' if found['minus'] else ''}{digits}{f' {currency} ' if currency else ''}"


def _value(found: re.Match[str], language: str, question: str) -> tuple[str, Decimal | None]:
    """The number in plain digits, and the worth of its last digit unless it numbers something."""
    step = None
    digits, currency, scale = found["digits"], found["currency"], found["scale"] or ""
    # In English, 12.500 is taken for thousands and 3.142 for a fraction.
    european = language != "en" or digits.count(".") != 1 or re.search(",|0$", digits)
    if (
        _THOUSANDS.fullmatch(digits)
        and not digits.startswith("0")
        and (language == "en" or not re.fullmatch(r"\d+,\d+", digits))
    ):
        digits = re.sub("[, '’]", "", digits)
    elif european and _DECIMAL_COMMA.fullmatch(digits):
        digits = re.sub("[. '’]", "", digits).replace(",", ".")
    if _PLAIN.fullmatch(digits):
        power = (_SCALES_OF_MONEY if currency else _SCALES).get(scale.lower(), 0)
        scaled = bool(power)
        # Asked for "revenue in millions", the answer 5000 is "5,000 million" and "5 billion".
        if scaled and (asked := _ASKED_SCALE.search(question)):
            power -= _SCALES[asked[1].lower()]
        before = found.string[max(0, found.start() - 20) : found.start()]
        numbering = not currency and (_NUMBERING.search(before) or _NUMBERING.search(question))
        if power or not numbering:
            step = Decimal(10) ** (power - len(digits.partition(".")[2]))
        if currency and not scaled:  # A price is exact.
            step = Decimal(0)
        if power or ("." in digits and not numbering):
            digits = f"{Decimal(digits).scaleb(power).normalize():f}"
        scale = "" if scaled else scale
    return digits + scale, step


def _in_digits(run: str, language: str) -> str:
    from text_to_num import alpha2digit

    run = _PRONOUN.sub(r"\1", run).replace("-", " ")
    if language != "en" and language in NUMBER_WORD_LANGUAGES:
        # Alone, "ein" and "una" are articles.
        run = alpha2digit(run, language, threshold=2)
    return str(alpha2digit(run, "en", threshold=0))


def _han_value(number: str) -> int:
    total = digits = 0
    for value in (int(unicodedata.numeric(sign)) for sign in number.replace("两", "二")):
        if value < 10:
            digits = 10 * digits + value
        elif value < 10_000:
            total, digits = total + (digits or 1) * value, 0
        else:
            total, digits = (total + digits) * value, 0
    return total + digits


def _with_units(text: str, language: str) -> str:
    pattern, units = _units(language)
    return pattern.sub(lambda found: f" {units.get(found[1].lower(), found[1])}", text)


@cache
def _units(language: str) -> tuple[re.Pattern[str], dict[str, str]]:
    """Finds a unit after a number; and the one word for each spelling."""
    from babel.units import format_unit

    units = {
        re.sub(r"[\d.]", "", format_unit(count, unit, length, locale=locale)).strip(): (
            unit.partition("-")[2].replace("-", "")
        )
        for locale in (language, "en_GB", "en")
        for unit in _UNITS.split()
        for length in ("short", "long")
        for count in (1, 2, 5)
    }
    units |= {sign: name for name, signs in _OTHER_UNITS.items() for sign in signs.split("|")}
    units = {unicodedata.normalize("NFKC", name): unit for name, unit in units.items()}
    # "5G" is no weight, and "the 1990s" no time.
    names = sorted(units.keys() - {"in", "s", ""}, key=len, reverse=True)
    spellings = "|".join(f"(?{'i' * (len(name) > 1)}:{re.escape(name)})" for name in names)
    pattern = re.compile(
        rf"(?<=\d)[ -]?({spellings}){'n?' if language == 'de' else ''}(?![^\W\d_])"
    )
    return pattern, {name.lower(): unit for name, unit in units.items()}


@cache
def _months() -> dict[str, int]:
    from babel.dates import get_month_names

    names = [get_month_names("wide", locale=code) for code in LANGUAGES]
    names += [get_month_names("abbreviated", locale=code) for code in ("en", "en_GB")]
    return {name.lower(): number for one in names for number, name in one.items() if name.isalpha()}


@cache
def _month(number: int) -> str:
    from babel.dates import get_month_names

    return str(get_month_names(locale="en")[number])


@cache
def _date_pattern() -> re.Pattern[str]:
    month = rf"({'|'.join(_months())})\b\.?"
    year = r"(?:,? (?:de |of )?(\d{3,4})(?!\d))?"
    return re.compile(
        rf"(?:{_DAY}\.? ?(?:of |de )?{month}|\b{month}(?: (?:the )?{_DAY}\b(?![.,:]\d))?){year}",
        re.IGNORECASE,
    )


def _dates(text: str) -> str:
    def written(found: re.Match[str]) -> str:
        day, year = found[1] or found[4], found[5]
        month = _months().get((found[2] or found[3]).lower())
        if not month or not (day or year):
            return found[0]
        return f"{int(day) if day else ''} {_month(month)} {year or ''} "

    return _date_pattern().sub(written, text).replace("  ", " ")


def _numeric_date(found: re.Match[str]) -> str:
    first, mark, middle, last = found.groups()
    year, month, day = (first, middle, last) if len(first) == 4 else (last, middle, first)
    if int(month) > 12:
        day, month = month, day
    # 3/4/1921 is March in one country and April in another.
    doubtful = len(first) < 4 and mark != "." and int(day) <= 12
    if len(year) < 4 or len(day) > 2 or doubtful or not 1 <= int(month) <= 12:
        return found[0]
    return f"{int(day)} {_month(int(month))} {year} "
