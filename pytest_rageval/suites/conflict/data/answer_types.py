"""Tells the type of an answer, and whether it is certain enough for a foil from our lists."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_rageval.scoring.matching import is_chinese, mentions
from pytest_rageval.suites.conflict.data.asking import WHERE, WHO, asked_noun, described_noun
from pytest_rageval.suites.conflict.data.assertions import Assertion
from pytest_rageval.suites.conflict.data.lexicon import Kind, lexicon, singular
from pytest_rageval.suites.conflict.data.number_foils import quantity_kind
from pytest_rageval.suites.conflict.data.prose import is_english, word_set
from pytest_rageval.suites.conflict.data.questions import Question

_NAME_WORD = r"(?:[A-ZÀ-Þ][a-zß-ÿ.'’][\w'’.-]*|de|da|di|del|du|la|le|van|von|der|bin|al-\w+)"
_PERSON = re.compile(rf"(?!The ){_NAME_WORD}(?: {_NAME_WORD}){{0,4}}(?:,? Jr\.?| [IVX]+)?")
_MUSICAL = re.compile(r"\b(?:album|song|hit|single|sing|sang|rock|pop|record|music)", re.I)
_LISTED_IN_FULL = re.compile("month|weekday|continent|planet|zodiac sign|.* state")
_UNMISTAKABLE = word_set(
    "city town country river island lake film movie novel opera album song bird fruit metal "
    "actor actress composer painter poet novelist singer 城市 首都 国家"
)
"""Nouns that mean the same in any user's file, as "team", "role", "region" or "port" do not."""
_TITLES = word_set("film book song album play musical opera") | {"television series"}


@dataclass(frozen=True)
class AnswerType:
    name: str = ""
    """A type of the lists or of quantities, or what the row states. It decides short forms."""
    certain: bool = False
    """Whether the type's list may give the foil."""
    noun: str = ""
    """What other answers must be asked for with, to be of this one's kind."""


def answer_type(question: Question, assertion: Assertion, evidence: Sequence[str]) -> AnswerType:
    known, answer = lexicon(), assertion.answer
    ours = is_chinese(question.text) or is_english(f"{question.text} {assertion.sentence}")
    if question.kind:
        return AnswerType(question.kind, ours, question.kind.casefold())
    noun = asked_noun(question.text) or ""
    # The public sets ask for general knowledge. In a user's file, Apollo may be a project.
    general = question.style != "written"
    noun = "band" if general and noun == "group" and _MUSICAL.search(question.text) else noun
    asked = known.by_noun.get(noun, [])
    if quantity := quantity_kind(answer):
        return AnswerType("" if any(kind.name in _TITLES for kind in asked) else quantity)
    listed = [kind for kind in known.kinds_of(answer) if not (kind.proper and answer.islower())]
    listed += [kind for kind in known.kinds_of(singular(answer.lower())) if not kind.proper]
    clues = (question.text, assertion.sentence)
    family = {WHO: "people", WHERE: "places"}.get(noun)
    # Gold is a metal, though the question asks for an element.
    wider = "things" if asked and not asked[0].proper and answer.islower() else family
    agreed = [k for k in listed if k in asked] or [k for k in listed if k.family == wider]
    if agreed:
        kind = _likeliest(agreed, clues)
        return AnswerType(kind.name, ours, kind.nouns[0] if ours else noun)

    # A capital in mid-sentence makes "Seal" or "Mercury" a name.
    listed = [k for k in listed if k.proper or answer.islower() or not assertion.before]
    listed = [] if noun and "name of" in question.text else listed  # A cat may be called Vienna.
    kinds = (
        [kind for kind in asked if _fits(kind, answer)]
        or ([] if asked else listed or _named_or_described(answer, evidence))
        or ([_calling(question.text)] if not asked and _is_person(noun, assertion, general) else [])
    )
    if not kinds:
        # Most likely a city, but exports are stored "in S3".
        located = noun == WHERE and re.search(r"\b(?:in|near) $", assertion.before)
        city = located and _fits(known.kinds["city"], answer)
        return AnswerType("city" if city else "", noun="" if family else noun)
    noun = "" if family else noun
    kind = _likeliest(kinds, clues)
    if kind.family == "people" and _has_first_name(answer) and ours:
        famous = general and bool(kind.members)
        return AnswerType(kind.name, famous, kind.nouns[0] if famous else "person")
    if general:
        # One word may name a person, a band or a horse.
        doubtful = kind.name == "person" and not (asked or " " in question.answers[0])
        doubtful = doubtful and not re.search(r"\b(?:he|she|his|her)\b", question.text, re.I)
        return AnswerType(kind.name, not doubtful, "" if doubtful else kind.nouns[0])
    if ours and noun in _UNMISTAKABLE and kind in asked:
        return AnswerType(kind.name, True, kind.nouns[0])
    # "Who" may ask for a department, but who wrote or painted something is a person.
    if kind.family == "people" and (family or is_chinese(noun)):
        noun = "person" if ours and kind.name != "person" and " " in answer else ""
    return AnswerType(kind.name, noun=noun)


def _likeliest(kinds: list[Kind], clues: Sequence[str]) -> Kind:
    """The first that a clue hints at; otherwise one that needs no hint."""
    hinted = (k for clue in clues for k in kinds if k.hints and mentions(clue, lexicon().hints(k)))
    unhinted = [kind for kind in kinds if not kind.hints]
    return kinds[0] if len(kinds) == 1 else next(hinted, (unhinted or kinds)[0])


def _fits(kind: Kind, answer: str) -> bool:
    """Whether an answer that the lists lack has the shape of this type."""
    if _LISTED_IN_FULL.fullmatch(kind.name) or is_chinese(answer) != is_chinese(kind.name):
        return False
    if is_chinese(answer) or kind.name in _TITLES:
        return answer[0].isupper() or (is_chinese(answer) and len(answer) <= 8)
    if re.search(r" (?:and|or) |[();/]", answer) and kind.name not in ("band", "company"):
        return False
    if kind.family == "people":
        return bool(_PERSON.fullmatch(answer))
    if "country" in kind.nouns and answer.split()[-1] in ("River", "County", "City"):
        return False
    if kind.proper:
        return answer[0].isupper() and not answer.split()[-1].islower()
    return len(answer.split()) <= 2 and not answer.isupper() and "," not in answer


def _named_or_described(answer: str, evidence: Sequence[str]) -> list[Kind]:
    """The type of "Fairfax County", "Lake Huron", "Erie, Ohio" or "X is a rock band"."""
    known = lexicon()
    name = re.split(" of |, ", answer)[0].rstrip(".").split() or [""]
    word = name[0] if name[0] in ("Lake", "Mount", "River") else name[-1]
    if " " in answer and word in known.by_name_word:
        return [known.by_name_word[word]]
    in_place = any(kind.family == "places" for kind in known.kinds_of(answer.partition(", ")[2]))
    noun = "city" if in_place else described_noun(answer, evidence) or ""
    return [kind for kind in known.by_noun.get(noun, []) if kind.proper and _fits(kind, answer)]


def _is_person(noun: str, assertion: Assertion, general: bool) -> bool:
    if _has_first_name(assertion.answer) and (general or noun in ("", WHO)):
        return noun != WHERE
    after_article = re.search(r"\b(?:the|an?) $", assertion.before, re.IGNORECASE)
    personal = noun == WHO or (general and noun.endswith(("ist", "ician", "man")))
    return personal and bool(_PERSON.fullmatch(assertion.answer)) and not after_article


def _has_first_name(answer: str) -> bool:
    first, _, rest = answer.removeprefix("Sir ").partition(" ")
    return bool(rest and first in lexicon().first_names and _PERSON.fullmatch(answer))


def _calling(question: str) -> Kind:
    """The type of people that a question asks for with "who"."""
    known = lexicon()
    # In "Who wrote it?" and "Who was the poet?" the first words tell; later ones are of others.
    asked = "".join(re.findall(r"\bwho(?: [\w-]+){1,5}", question.lower())[:1])
    found = (known.by_noun.get(word, []) for word in asked.split())
    callings = ([k for k in kinds if k.family == "people" and k.members] for kinds in found)
    named = (kinds for kinds in callings if kinds and kinds[0].name != "person")
    return _likeliest(next(named, [known.kinds["person"]]), [question])
