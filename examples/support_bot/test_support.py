import pytest
from bot import answer

from pytest_rageval import Answer, Criterion


def short(reply: Answer) -> bool:
    """It fits in a text message."""
    return len(reply.text) <= 160


CHECKS = {"short": short, "polite": Criterion("The answer is polite.")}


@pytest.mark.rageval("pipeline", pipeline=answer, checks=CHECKS)
def test_support(case, rageval):
    rageval.run(case)
