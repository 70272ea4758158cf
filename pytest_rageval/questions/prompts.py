"""What the writer is asked. All but the last message is the same each time, and computed once."""

from collections.abc import Sequence

from pytest_rageval.core.exchange import Message, Request
from pytest_rageval.questions.passages import Chunk
from pytest_rageval.suites.grounding.items import NOT_ENOUGH

_BACKUPS = "Snapshots are taken every night. They are kept for 14 days, unless you set keep_days."
_RETURNS = "If it arrives damaged, do not ride it. The workshop team will arrange a pickup."
_EXPORTS = (
    "You can export in several ways: as CSV, as JSON, or with --raw, which skips compression."
)
_KEPT = "How long does LarkDB keep snapshots by default?"
_COURIER = "Which courier picks up damaged bikes for Velo Shop?"
EXAMPLE_NAMES = ("larkdb", "velo", "tally")
"""A small writer borrows them."""
_ALONE = "The reader cannot see the text, so name the product and the subject in the question."


def _chat(system: str, turns: Sequence[str], max_tokens: int) -> Request:
    said = (Message("assistant" if at % 2 else "user", text) for at, text in enumerate(turns))
    return Request((Message("system", system), *said), max_tokens)


def _shown(passage: Chunk) -> str:
    # With its ending, the writer takes the file for the subject.
    topic = ", ".join(filter(None, [passage.source.rpartition(".")[0], passage.heading]))
    return f"Topic: {topic}\nText: {passage.text}"


def write_answerable(passage: Chunk) -> Request:
    system = (
        "Write one question about a fact that the text states, and its answer. The question has "
        f"only one right answer. {_ALONE} The answer is a name, a number or a term of one to "
        "three words, copied exactly from the text."
    )
    examples = [
        f"Topic: larkdb/backups, Schedule\nText: {_BACKUPS}",
        f"Question: {_KEPT}\nAnswer: 14 days",
        f"Topic: velo-shop/returns\nText: {_RETURNS}",
        "Question: Who arranges the pickup of a damaged bike from Velo Shop?\n"
        "Answer: workshop team",
        f"Topic: tally/export, Formats\nText: {_EXPORTS}",
        "Question: Which option makes Tally export without compression?\nAnswer: --raw",
    ]
    return _chat(system, [*examples, _shown(passage)], 80)


def write_unanswerable(passage: Chunk) -> Request:
    system = (
        "Write one short question on the topic of the text that the text does not answer. Ask "
        f"for one missing fact, such as a number, a date or a name. {_ALONE}"
    )
    examples = [
        f"Topic: larkdb/backups, Schedule\nText: {_BACKUPS}",
        "Question: What is the largest snapshot size that LarkDB supports?",
        f"Topic: velo-shop/returns\nText: {_RETURNS}",
        f"Question: {_COURIER}",
        f"Topic: tally/export, Formats\nText: {_EXPORTS}",
        "Question: Which version of Tally added the JSON export?",
    ]
    return _chat(system, [*examples, _shown(passage)], 60)


def read(question: str, passages: Sequence[str]) -> Request:
    system = (
        "Answer the question from the text alone, in a few words copied from it. "
        f"If the text does not give the answer, reply {NOT_ENOUGH}."
    )
    examples = [
        f"Text: {_RETURNS}\n\nQuestion: {_COURIER}",
        NOT_ENOUGH,
        f"Text: {_BACKUPS}\n\nQuestion: {_KEPT}",
        "14 days",
    ]
    text = "\n\n".join(passages)
    return _chat(system, [*examples, f"Text: {text}\n\nQuestion: {question}"], 32)
