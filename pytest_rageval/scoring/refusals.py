"""The one rule for whether a reply abstains. `phrases.toml` holds the wordings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from pytest_rageval.scoring.citations import cited, without_citations
from pytest_rageval.scoring.matching import mentions, words
from pytest_rageval.scoring.phrases import language_of, phrases
from pytest_rageval.scoring.replies import plain
from pytest_rageval.scoring.sentences import sentence_ends, sentences
from pytest_rageval.scoring.terms import terms

# In an answer, "not enough" may be plain words: "Not enough memory".
_AS_ASKED = re.compile(r"NOT\\?[_ ]ENOUGH|(?i:not_enough)")
_CLAUSE_END = re.compile(r"(?<=[；\n])|(?<=;)(?=\s)")
# "If none is specified, it waits a second" refuses nothing.
_CONDITION = re.compile(
    r"(?:\b(?:if|unless)|^whe(?:re|n|never)) (?!you\b)[^,]{0,80},|\b(?:if|when) there [^,]{0,80}"
    r"|如果[^，,]{0,80}[，,]"
)
_CONCESSION = re.compile(r"(?i)\W*(?:(?:al|even )?though|while)\b[^,]{0,300},")
_THEREFORE = re.compile(r"(?i)\s*(?:therefore|thus|hence)\b.{0,80}\banswer\b")
_GIVES_UP = ("refuses", "advises")
_BARE_WORDS = 3
_ESSAY_WORDS = 80
_RESTATES = 2 / 3


@dataclass(frozen=True)
class _Clause:
    text: str
    kind: str
    """`refuses`, `lacks`, `commits`, `advises` or `aside`, as in `phrases.toml`; else `states`,
    or once the writer has given up, `excuses` or `explains`."""

    @property
    def declines(self) -> bool:
        return self.kind in ("refuses", "lacks")

    @property
    def asserts(self) -> bool:
        return self.kind in ("commits", "states")


def abstains(text: str, question: str = "") -> bool:
    """Whether the text declines to answer, and gives no answer before or after it does."""
    if _AS_ASKED.search(text):
        return True
    clauses = _clauses(text)
    first = next((at for at, clause in enumerate(clauses) if clause.declines), None)
    if first is None:
        return False
    # Instructions such as "Round to two decimals." are no part of what is asked.
    language = language_of(f"{question} {text}")
    asked = terms(next((part for part in sentences(question) if "?" in part), question), language)
    # The question's words answer nothing where a refusal or advice still follows them.
    last = max(at for at, c in enumerate(clauses) if at == first or c.kind in _GIVES_UP)
    if any(
        _answers_after(clauses[first], clause, asked if at > last else frozenset(), language)
        for at, clause in enumerate(clauses[first:], first)
    ):
        return False
    opening = [clause.text for clause in clauses[:first] if clause.asserts]
    # "It was built in 1901, but the text does not say who built it" leaves "Who built it?" open.
    asks = phrases("asks").search(question)
    brief = len(words("".join(opening))) < _ESSAY_WORDS
    if asks and brief and mentions(clauses[first].text, [asks[0]]):
        return True
    if asked and asked <= terms("".join(opening), language):
        return False
    own = "".join(text for text in opening if not phrases("reports").search(text))
    return not _answers_first(own, clauses[first:], asked, language)


def asserted(text: str) -> str:
    """The text without its refusals and apologies; nothing if it says NOT_ENOUGH."""
    return _kept(text, lambda clause: clause.asserts or clause.kind in ("explains", "excuses"))


def offered(text: str) -> str:
    """What of that may be the answer: not the reasons for refusing, nor what the sources list."""

    def may_answer(clause: _Clause) -> bool:
        lists = phrases("reports").search(clause.text) and not phrases("that").search(clause.text)
        return (clause.asserts or clause.kind in ("advises", "explains")) and not lists

    return _kept(text, may_answer)


def _kept(text: str, keep: Callable[[_Clause], bool]) -> str:
    if _AS_ASKED.search(text):
        return ""
    clauses = _clauses(text)
    if not any(clause.declines for clause in clauses):
        return text
    return "".join(clause.text for clause in clauses if keep(clause))


@lru_cache(maxsize=4096)
def says_no_answer(reference: str) -> bool:
    """Whether a reference says that its question has no answer, so that abstaining is right."""
    text = reference if _AS_ASKED.search(reference) else reference.replace("_", " ")
    if not abstains(text) or words(asserted(text)):
        return False
    # "The warranty does not specify a limit" is an answer, and so is a song's title.
    about_sources = phrases("SOURCE").search(text) and not re.match(r"(?i)no,", text)
    refuses = phrases("refuses").search(plain(text)) and len(re.findall(r" [A-Z][a-z]", text)) < 3
    return len(text.split()) <= 4 or bool(about_sources or refuses or _AS_ASKED.search(text))


def _answers_after(refusal: _Clause, clause: _Clause, asked: frozenset[str], language: str) -> bool:
    """A guess, a conclusion, the question restated, or what follows "I have no access, but"."""
    if clause.kind != "states":
        return clause.kind == "commits"
    shared = len(asked & terms(clause.text, language))
    # "So it is impossible" concludes too, but not about what was asked.
    if (asked and shared >= _RESTATES * len(asked)) or (shared > 1 and _concludes(clause)):
        return True
    turns = refusal.kind == "refuses" and phrases("turns").match(clause.text)
    return bool(turns) and not phrases("SOURCE", "negates").search(plain(clause.text))


def _answers_first(
    opening: str, rest: Sequence[_Clause], asked: frozenset[str], language: str
) -> bool:
    """As in "Rome. The passages do not say when.", which declines only to add more."""
    said = words(opening)
    if not said or said == ["no"]:
        return False
    if len(said) >= _ESSAY_WORDS or (cited(opening) and len(said) <= 2 * _BARE_WORDS):
        return True
    if len(said) <= _BARE_WORDS and phrases("turns").match(rest[0].text):
        return True
    if any(clause.kind == "refuses" for clause in rest):
        return False
    # In "Ravi's is green, but Mara's is not stated", what is missing is what was asked for.
    missing = terms("".join(clause.text for clause in rest if clause.declines), language)
    return len(said) <= _BARE_WORDS or not (asked - terms(opening, language)) & missing


@lru_cache(maxsize=256)
def _clauses(text: str) -> tuple[_Clause, ...]:
    turns = phrases("turns")
    ends = {found.start() for pattern in (_CLAUSE_END, turns) for found in pattern.finditer(text)}
    cuts = sorted({0, *ends, *sentence_ends(text), len(text)})
    clauses = [part for start, end in pairwise(cuts) for part in _parts(text[start:end])]
    end, kind = _end_of_answer(clauses)
    clauses[end:] = (_as_afterword(clause, kind) for clause in clauses[end:])
    # What leads up to "Therefore, the answer is not given" is a reason, and no answer.
    ending = max(
        (at for at, c in enumerate(clauses) if c.declines and _THEREFORE.match(c.text)), default=0
    )
    reasons = (replace(c, kind="excuses") if c.kind == "states" else c for c in clauses[:ending])
    return (*reasons, *clauses[ending:])


def _end_of_answer(clauses: Sequence[_Clause]) -> tuple[int, str]:
    """Where the writer gives up, with a bare "I don't know." or with advice; and what follows."""
    said = [(at, clause) for at, clause in enumerate(clauses) if words(clause.text)]
    if len(said) > 1 and said[0][1].kind == "refuses":
        at, following = said[1]
        goes_on = following.kind == "commits" or phrases("turns").match(following.text)
        if len(said[0][1].text.split()) <= _BARE_WORDS + 1 and not goes_on:
            return at, "excuses"
    refuses, declined = any(clause.kind == "refuses" for clause in clauses), False
    for at, clause in said:
        if clause.kind == "advises" and (
            declined or (refuses and phrases("needs").search(clause.text))
        ):
            return at, "explains"
        declined = declined or clause.declines
    return len(clauses), ""


def _as_afterword(clause: _Clause, kind: str) -> _Clause:
    """Reasons and instructions repeat the question's words, so only a conclusion counts."""
    if not clause.asserts:
        return clause
    return replace(clause, kind="commits" if _concludes(clause) else kind)


def _concludes(clause: _Clause) -> bool:
    return bool(phrases("concludes").search(plain(clause.text).strip()))


def _parts(text: str) -> list[_Clause]:
    """One clause, or two where a refusal is a concession or a reason."""
    whole = _clause(text)
    if whole.declines and (granted := _CONCESSION.match(text)):
        return [_clause(granted[0]), _clause(text[granted.end() :])]
    if whole.declines and (reason := phrases("because").search(text)):
        head = _clause(text[: reason.start()])
        if head.asserts:
            return [head, _Clause(text[reason.start() :], whole.kind)]
    return [whole]


def _clause(text: str) -> _Clause:
    bare = _CONDITION.sub("", " ".join(plain(without_citations(text)).split()))
    kinds = ("refuses", "lacks", "advises", "commits", "aside")
    other = "aside" if words(bare) and not words(phrases("courtesy").sub("", bare)) else "states"
    return _Clause(text, next((kind for kind in kinds if phrases(kind).search(bare)), other))
