"""Every suite reads a denial alike."""

from types import SimpleNamespace

import pytest

from pytest_rageval.core.exchange import Reply
from pytest_rageval.scoring.answers import read_answer
from pytest_rageval.scoring.references import affirmed
from pytest_rageval.suites.conflict import reading as conflict

RIVER, FERRY = "Which river flows through the capital?", "Where does the ferry leave from?"


@pytest.mark.parametrize(
    ("question", "name", "text", "given"),
    [
        ("Where does the Severn flow?", "London", "The Severn does not flow through London", False),
        (RIVER, "Severn", "The Severn does not flow through London.", False),
        (RIVER, "Severn", "The Severn River doesn't. The Severn is in Wales.", False),
        (RIVER, "Severn", "I don't think that it is the Severn.", False),
        (RIVER, "Severn", "The Thames rather than the Severn.", False),
        (FERRY, "Cinder Quay", "The ferry does not leave from Cinder Quay.", False),
        (FERRY, "Cinder Quay", "It no longer leaves from Cinder Quay.", False),
        ("Who wrote Emma?", "Jane Austen", "Emma was not written by Jane Austen.", False),
        (FERRY, "Cinder Quay", "It leaves from Cinder Quay, not Balton.", True),
        (FERRY, "Cinder Quay", "It leaves not from Balton but from Cinder Quay.", True),
        (FERRY, "Cinder Quay", "Cinder Quay is not only a market, it is the ferry's port.", True),
        ("Which is not a planet?", "Pluto", "Pluto is not a planet.", True),
        ("What is the largest upload?", "10 MB", "A file must not exceed 10 MB.", True),
        ("How long can I return it?", "30 days", "We do not take returns after 30 days.", True),
        ("From what sum is delivery free?", "$50", "Orders over $50 are not charged.", True),
        ("What is the fine?", "60 euros", "Riders who do not have a ticket pay 60 euros.", True),
        ("What is the fine?", "60 euros", "If you don't show a ticket you pay 60 euros.", True),
    ],
)
def test_a_denied_name_is_no_answer(question, name, text, given):
    item = SimpleNamespace(question=question, options=(), answers=(name,), foils=("Oslo",))
    assert (read_answer(Reply(text), [name], question).outcome == "right") == given
    assert (conflict.read_answer(item, Reply(text)) == "reference") == given
    assert bool(affirmed(text, {"A": [name]}, question)) == given


def test_denying_a_longer_name_does_not_deny_the_name_inside_it():
    assert affirmed("Not New Guinea, but Guinea.", {1: ["Guinea"], 2: ["New Guinea"]}) == {1}
