"""A scripted stand-in for the entailment model, and a plugin that makes it the tests' default.

The fixture `real_entailment` brings the real one back.
The tests import it before their nested runs do, hence PYTEST_DONT_REWRITE.
"""

import os
import re

from pytest_rageval.core.settings import Settings

_FILLER = set(
    re.findall(r"\w+", "a an the that is are was were it its of to in on at from with and")
)
_DENIALS = {"not", "no", "never"}


def read(premise, hypothesis):
    """A hypothesis follows if the premise has all of its words, and denies as much as it does."""
    texts = premise, hypothesis.rpartition("? ")[2]  # A short one follows its question.
    given, claimed = (set(re.findall(r"\w+", text.lower())) for text in texts)
    verdict = "neutral"
    if claimed - _FILLER - _DENIALS <= given:
        same = bool(given & _DENIALS) == bool(claimed & _DENIALS)
        verdict = "entailment" if same else "contradiction"
    return {"entailment": 0.001, "neutral": 0.001, "contradiction": 0.001} | {verdict: 0.998}


def _init(self, *args, _original=Settings.__init__, **keys):
    if not os.environ.get("REAL_ENTAILMENT"):
        keys.setdefault("entailment", "python:standin:read")
    _original(self, *args, **keys)


Settings.__init__ = _init
