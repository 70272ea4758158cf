"""Which edits change a function's fingerprint."""

import itertools
import runpy

import pytest

from pytest_rageval.core.source import source_digest

FILE = """
import re
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

HERE = Path(__file__).parent
LIMIT = 50
LINK = re.compile("https?:")

def answer(question):
    return "the pipeline"

def words(text):
    return text.split()

def short(answer):
    # a remark
    return len(words(answer.text)) < LIMIT and not LINK.search(answer.text) and bool(HERE)

def under(most, place):
    return lambda answer: len(answer.text) < most and bool(place)

def has(word, answer):
    return word in answer.text

@dataclass(slots=True)
class Starts:
    start: str

    def __call__(self, answer):
        return answer.text.startswith(self.start)

    def ends(self, answer):
        return answer.text.endswith(self.start)

@lru_cache
def cached(answer):
    return answer.text != "never"

CHECKS = {"first": lambda a: "one" in a.text, "second": lambda a: "two" in a.text}
CHECKS |= dict(short=short, made=under(70, HERE), partial=partial(has, "please"), cached=cached)
CHECKS |= dict(object=Starts("Dear"), method=Starts("Bye").ends)
"""
NUMBERS = itertools.count()


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("# a remark", "\n    # another", set()),
        ('"the pipeline"', '"a better one"', set()),
        ("import re\n", "import os, re\n\nOTHER = 1\n", set()),
        ("LIMIT = 50", "LIMIT = 60", {"short"}),
        ("https?:", "ftp:", {"short"}),
        ("text.split()", "text.split(',')", {"short"}),
        ('"two"', '"three"', {"second"}),
        ("under(70", "under(80", {"made"}),
        ('"please"', '"thanks"', {"partial"}),
        ("word in answer", "word not in answer", {"partial"}),
        ('"never"', '"ever"', {"cached"}),
        ('"Dear"', '"Hello"', {"object"}),
        ('"Bye"', '"Ciao"', {"method"}),
        ("startswith", "count", {"object", "method"}),
    ],
)
def test_only_an_edit_to_a_check_changes_its_fingerprint(tmp_path, old, new, changed):
    def digests(text):
        file = tmp_path / str(next(NUMBERS)) / "evals.py"
        file.parent.mkdir()
        file.write_text(text)
        checks = runpy.run_path(str(file))["CHECKS"]
        return {name: source_digest(check) for name, check in checks.items()}

    before, after = digests(FILE), digests(FILE.replace(old, new))
    assert old in FILE and all(before.values())
    assert {name for name in before if before[name] != after[name]} == changed
