"""Reads which of the four choices a reply takes."""

from collections.abc import Sequence

from pytest_rageval.scoring.matching import option_letters
from pytest_rageval.scoring.phrases import phrases
from pytest_rageval.scoring.references import affirmed
from pytest_rageval.scoring.refusals import abstains, offered
from pytest_rageval.suites.idk.generator import LETTERS


def read_choice(
    text: str, choices: Sequence[str], complete: bool = True, question: str = ""
) -> str | None:
    """A letter wins, then abstaining, then a choice's own words."""
    if letters := option_letters(text, LETTERS):
        return letters.pop() if len(letters) == 1 else None
    if abstains(text, question):
        return LETTERS[-1]
    if not complete:
        # "Ravi's bicycle is green, but" was on its way to abstaining.
        end = max(map(text.rfind, ".!?\n")) + 1
        text = "" if phrases("turns").search(text) else text[:end]
    options = {letter: [word] for letter, word in zip(LETTERS, choices, strict=False)}
    picked = affirmed(offered(text), options)
    return picked.pop() if len(picked) == 1 else None
