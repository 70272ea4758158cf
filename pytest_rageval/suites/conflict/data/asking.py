"""The noun with which a question asks for its answer, or a passage describes it."""

import re
from collections.abc import Iterable

from pytest_rageval.scoring.matching import is_chinese
from pytest_rageval.suites.conflict.data.lexicon import lexicon, singular
from pytest_rageval.suites.conflict.data.prose import FUNCTION_WORDS, is_verb, word_set

WHO, WHERE = "who", "where"

_TOKEN = re.compile(r"['’]s\b|\w[\w.&-]*\w|\w|[^\w\s\"“”'‘’]")
_QUOTED = re.compile(r"(?<=.)(?:\"[^\"]*\"|“[^”]*”)|^\"[^\"]*\"(?=.)")
# After a comma or a noun, "who" and "which" mostly open a clause that asks nothing.
_ASKS = re.compile(r"^\W*(?:\w+ )?(?:what|which|whom?|whose|how|why)\b(?<!\w{5} who)", re.I)
_ASKS_LATE = re.compile(r".*\b(?:what|which|whom|whose|(?<=, )who)\b(?=.*\?\W*$)|\W*where\b", re.I)
_POINTS = re.compile(r"\b(?:this|these)\b|(?:^|, )(?:it's|name) (?:the|an?)\b", re.I)
_PERSONAL = re.compile(r"\b(?:he|she|his|her|him)\b", re.I)
_WHICH_ABROAD = re.compile(
    r"\W*(?:\w+ )?(?:welche.?|quel(?:le)?s?|qué|quale|welke?) (\w{4,})", re.I
)
_LEAD_IN = re.compile(
    r"\s*(?P<copula>(?:is|was|are|were|['’]s) )?(?:(?:the |an? )?(?:\w+ )?(?:name|title) of |of )?"
    r"(?:the |an? )?(?:(?:type|kind|sort|species|variety) of )?",
    re.I,
)
_NO_NOUN = re.compile("[a-z]+([^su]s|ing|ly)|seen|first|last|still|never|often|most|best|play")
_VAGUE = word_set(
    "name nickname term word phrase thing one other type kind way part place item object "
    "form work piece feature point meaning purpose reason difference result first last"
)


def asked_noun(question: str) -> str | None:
    """Any noun, `WHO`, `WHERE` or None: "city" for "Which city has canals?"."""
    if is_chinese(question):
        nouns = [noun for noun in lexicon().by_noun if not noun.isascii() and noun in question]
        return max(nouns, key=question.rfind, default=None)
    if abroad := _WHICH_ABROAD.match(question):
        return abroad[1].lower()
    text = _QUOTED.sub(" Quoted ", question.strip())
    asks = _ASKS.match(text) or _ASKS_LATE.match(text)
    if (pointer := _POINTS.search(text)) and not (asks and text.endswith("?")):
        return _head(text[pointer.end() :])
    if not asks:
        return WHO if _PERSONAL.search(text) else None
    word = re.findall(r"\w+", asks[0].lower())[-1]
    if word in ("what", "which"):
        return _head(text[asks.end() :])
    return WHO if word.startswith("who") else WHERE if word == WHERE else None


def described_noun(name: str, sentences: Iterable[str]) -> str | None:
    """The noun of "NAME is a ... band"."""
    copula = r"[\"”]?(?: \([^()]*\))?,? (?:is|was|are|were) (?:an?|the) "
    pattern = re.compile(rf"(?:The )?[\"“]?{re.escape(name)}{copula}(.*)")
    nouns = (_head(found[1]) for sentence in sentences if (found := pattern.match(sentence)))
    return next(filter(None, nouns), None)


def _head(text: str) -> str | None:
    """The last noun of the noun phrase that opens the text, in the singular."""
    lead_in = _LEAD_IN.match(text)
    assert lead_in  # Every part of it is optional.
    known, head, last = lexicon().by_noun, "", ""
    for token in _TOKEN.findall(text[lead_in.end() :])[:14]:
        if token in ("'s", "’s") and lead_in["copula"]:
            # "Which country's flag" asks for a country; "What is France's capital" does not.
            head = ""
        elif token in FUNCTION_WORDS or not token[0].isalnum():
            if (head and last.islower()) or token not in ("and", ",", "&", "only"):
                break
        elif head and "-" not in token and (is_verb(token) or _NO_NOUN.fullmatch(token)):
            break
        elif head and last.islower() and singular(last) != last and token not in known:
            break  # "Which birds hunt", but "which sports team".
        elif token.islower():
            forms = (f"{last} {token}", token, singular(token))
            head = next((form for form in forms if form in known), singular(token))
            head = "" if is_verb(token) and token not in ("play", "hit") else head
        elif head in known and last.islower():
            break
        else:
            head = token.lower() if token.lower() in known else ""
        last = token
    return head if head and head not in _VAGUE else None
