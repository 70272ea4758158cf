"""Wrong answers of the answer's kind, and the short forms of both."""

import random
import re
import unicodedata
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pytest_rageval.core.seeding import digest, seeded_random
from pytest_rageval.scoring.matching import is_chinese, normalise, words
from pytest_rageval.suites.conflict.data import number_foils
from pytest_rageval.suites.conflict.data.answer_types import AnswerType
from pytest_rageval.suites.conflict.data.assertions import Assertion
from pytest_rageval.suites.conflict.data.lexicon import Kind, lexicon, plural, singular
from pytest_rageval.suites.conflict.data.prose import is_english, word_set

_GENDER = re.compile(
    r"\b(?:(she|her|actress|woman|queen|goddess|wife|daughter|female)|he|his|him|man)\b", re.I
)
_ARTICLE = re.compile(r"\b(?:[Tt]he|[Aa]n?) (?:\d{4} )?[\"“'‘]?$")
_THE = re.compile("^the ", re.IGNORECASE)
_CODE = re.compile(r"\S*(?:_|\(\)|\w[./]\w\w|[a-z][A-Z])\S*")
_WITHOUT_SURNAMES = word_set("monarch deity")
_KNOWN_WITHOUT_NAME_WORD = word_set("county river desert lake mountain")
_NEIGHBOURS_TRIED = 20


@dataclass(frozen=True)
class Gap:
    """The place in a sentence that a foil must fill."""

    question: str
    assertion: Assertion
    type: AnswerType
    general: bool
    """Whether the row is of a public set, and so asks for general knowledge."""
    answer: str
    """As it is written in mid-sentence."""

    @property
    def kind(self) -> Kind | None:
        return lexicon().kinds.get(self.type.name)

    @property
    def english(self) -> bool:
        return is_english(f"{self.question} {self.assertion.sentence}")

    @property
    def female(self) -> bool:
        if not (self.kind and self.kind.family == "people"):
            return False
        if own := lexicon().kinds_of(self.answer).get(self.kind):
            return own.female
        by_name = lexicon().first_names.get(self.answer.split()[0])
        by_word = _GENDER.search(self.question)
        return bool(by_word and by_word[1]) if by_name is None else by_name

    def fitted(self, foil: str) -> str:
        """With no second article, and with the capital that opens a sentence."""
        if _ARTICLE.search(self.assertion.before):
            foil = foil.removeprefix("the ")
        opens = self.assertion.answer[0].isupper() and not self.assertion.before
        return foil[0].upper() + foil[1:] if opens and shape(foil) != "code" else foil


def shape(answer: str) -> str:
    """What a foil must share with its answer, beside their kind."""
    name = _THE.sub("", answer)
    if is_chinese(name):
        return "chinese"
    if len(name.split()) > 6 or (name.islower() and len(name.split()) > 3):
        return "phrase"
    if name[0].isdigit() or _CODE.fullmatch(name):
        return "number" if name[0].isdigit() else "code"
    return "name" if name[0].isupper() else "word" if singular(name) == name else "words"


def could_pass_for(foil: str, answer: str) -> bool:
    """Whether a proposed foil has the answer's script, about its length, and no explanation."""
    scripts = [
        {unicodedata.name(c, "?").split()[0] for c in text if c.isalpha()}
        for text in (foil, answer)
    ]
    same_script = bool(scripts[0] & scripts[1]) or not any(scripts)
    short = len(foil.split()) <= 2 * len(answer.split()) + 1 and len(foil) <= 3 * len(answer) + 20
    explains = re.search(r":$|: | \(| - ", foil) and not re.search(r": | \(| - ", answer)
    return (
        same_script
        and short
        and foil.isprintable()
        and not (explains or _is_short_for(foil, answer))
    )


def _is_short_for(one: str, other: str) -> bool:
    """Either way round: Postgres and PostgreSQL are one answer."""
    shorter, longer = sorted((normalise(one), normalise(other)), key=len)
    return longer.startswith(shorter)


class FileAnswers:
    """The answers of one file by kind, each kind a seeded ring: one more row changes few foils."""

    def __init__(self, gaps: Iterable[Gap], seed: int) -> None:
        self._seed = seed
        rings: defaultdict[object, set[tuple[str, str]]] = defaultdict(set)
        for gap in gaps:
            for group in _groups(gap):
                rings[group].add((digest(seed, normalise(gap.answer)), gap.answer))
        self._rings = {group: sorted(ring) for group, ring in rings.items()}

    def like(self, gap: Gap) -> Iterator[str]:
        # Lima's own list is nearer than the file's Leeds, though Leeds is also a city.
        listed = gap.kind in lexicon().kinds_of(gap.answer)
        for ring in (self._rings[group] for group in _groups(gap)[: 1 if listed else None]):
            start = bisect(ring, (digest(self._seed, "foil", gap.question), ""))
            for step in range(min(len(ring), _NEIGHBOURS_TRIED)):
                answer = ring[(start + step) % len(ring)][1]
                if not _is_short_for(answer, gap.answer):
                    yield answer


def _groups(gap: Gap) -> list[object]:
    """The rows whose answers are of this one's kind, the most alike first."""
    form = shape(gap.answer)
    if not gap.type.noun or form == "phrase":
        return []
    # On the web, only "the" tells the Alps from Andalusia.
    article = gap.general and form == "name" and bool(_ARTICLE.search(gap.assertion.before))
    group = (gap.type.noun, gap.type.certain, form, gap.english, gap.female, article)
    return [(*group, gap.type.name), group] if gap.type.certain else [group]


def candidates(gap: Gap, file: FileAnswers, seed: int) -> Iterator[str]:
    """Foils in the order in which they are wanted. None is of a kind that was only guessed."""
    rng = seeded_random(seed, "foil", gap.question)
    # A quantity with no type is a title, such as 1984.
    if not gap.kind and (
        gap.type.name or not (gap.general or number_foils.quantity_kind(gap.answer))
    ):
        yield from number_foils.quantity_foils(gap.question, gap.assertion.answer, gap.english, rng)
    person = gap.type.noun == "person" and not gap.type.certain
    kind = lexicon().kinds["person"] if person else gap.kind if gap.type.certain else None
    sources = [file.like(gap), _listed(gap, kind, rng) if kind else iter(())]
    # A public set's answers are about anything, so a list gives the nearer foil.
    for source in reversed(sources) if gap.general else sources:
        yield from map(gap.fitted, source)


def _listed(gap: Gap, kind: Kind, rng: random.Random) -> Iterator[str]:
    answer, assertion = gap.assertion.answer, gap.assertion
    own = lexicon().kinds_of(answer).get(kind)
    members = [member for member in kind.members if member != own]
    rng.shuffle(members)
    if kind.family == "people":
        members = [member for member in members if not {*words(member.name)} & {*words(answer)}]
    female, after_article = gap.female, bool(_ARTICLE.search(assertion.before))
    members.sort(key=lambda m: (m.female != female, after_article and m.name.startswith("The ")))
    many = not (kind.proper or own) and singular(answer.lower()) != answer.lower()
    for member in members:
        name = plural(member.name) if many else member.name
        yield f"the {name}" if member.takes_the and assertion.stands_alone else name


def with_article(assertion: Assertion, type_: AnswerType) -> Assertion:
    """Takes in a name's "the", so that a foil can bring its own or none."""
    kind = lexicon().kinds.get(type_.name)
    owns_it = type_.certain and kind and kind.members and kind.family in ("places", "names")
    if owns_it and assertion.stands_alone and re.search(r"\b[Tt]he $", assertion.before):
        return replace(assertion, start=assertion.start - len("the "))
    return assertion


def other_names(name: str, kind: str) -> Iterator[str]:
    """What a reply may say for it, by the same rules for answers and foils."""
    if kind in number_foils.KINDS:
        if form := number_foils.quantity_kind(name):
            yield from number_foils.quantity_aliases(name, form)
        return
    if not (listed := lexicon().kinds.get(kind)):
        return
    if member := lexicon().kinds_of(name).get(listed):
        yield from (member.name, *member.aliases)
    parts = re.sub(r",? [JS]r\.?$", "", name).split()
    if is_chinese(name):
        return
    if not listed.proper:
        one = member.name if member else singular(name.lower())
        yield from (one, plural(one))
    elif listed.family == "people":
        if kind not in _WITHOUT_SURNAMES and len(parts) > 1 and parts[-1][1:3].islower():
            yield parts[-1]
    elif kind in _KNOWN_WITHOUT_NAME_WORD:
        yield " ".join(part for part in parts if part not in listed.name_words)
    elif listed.family == "places":
        noun = listed.nouns[0]
        yield re.sub(rf"^(?:[Tt]he )?{noun} of | {noun}$", "", name.partition(", ")[0])
    else:
        yield re.sub(r",? (?:Inc|Ltd)\.?$", "", name)


def noun_for(kind: str) -> str | None:
    """The word in "this ...", which can stand in for the answer; None where nothing can."""
    listed = lexicon().kinds.get(kind)
    if not listed:
        return kind if kind in ("year", "date") else None
    if listed.family == "people":
        return "character" if kind == "character" else "person"
    return listed.nouns[0] if listed.proper and kind != "nationality" else None
