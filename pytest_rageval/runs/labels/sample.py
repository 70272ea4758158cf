"""The replies that can be labelled, in the random order in which they are sampled."""

from collections.abc import Mapping
from dataclasses import dataclass

from pytest_rageval.core.exchange import reply_from_json
from pytest_rageval.core.records import Record
from pytest_rageval.core.seeding import digest, seeded_order
from pytest_rageval.running.sample import MOST_CHARACTERS
from pytest_rageval.runs.folder import Run, read_records
from pytest_rageval.scoring.checks import PREFIX
from pytest_rageval.scoring.replies import answer_text

ASPECTS = {
    "correct": "Is the answer correct?",
    "faithful": "Do the passages support all that the answer says?",
    "abstained": "Does the reply decline to answer?",
}
"""The values of a record that a person can check, and the question to put."""
LEAST_LABELS = 50


@dataclass(frozen=True)
class LabelItem:
    """One aspect of one reply."""

    record: Record
    aspect: str
    shown: Mapping[str, str]
    """What a person needs to label it; never the verdict."""

    @property
    def check(self) -> str:
        """The question to put."""
        return ASPECTS.get(self.aspect, "Is the criterion true of the answer?")

    @property
    def key(self) -> str:
        """Of the content alone, so that a label holds in every run. It starts with a letter,
        or a spreadsheet would read some keys as numbers."""
        return "r" + digest(self.aspect, self.shown)

    @property
    def verdict(self) -> float:
        return self.record.values[self.aspect]


def label_items(run: Run) -> dict[str, list[LabelItem]]:
    """By SUITE.ASPECT. The order knows nothing of replies, verdicts or labels."""
    assert run.folder
    found: dict[str, list[LabelItem]] = {}
    criteria = {
        info.name: {PREFIX + name: words for name, words in info.checks.items() if words}
        for info in run.manifest.suites
    }
    for record in read_records(run.folder):
        own = criteria.get(record.suite, {})
        for aspect in (*ASPECTS, *own):
            if record.values.get(aspect) in (0, 1) and record.exchanges and record.question:
                criterion = {"criterion": own[aspect]} if aspect in own else {}
                item = LabelItem(record, aspect, _shown(record, aspect) | criterion)
                found.setdefault(f"{record.suite}.{aspect}", []).append(item)
    return {
        name: seeded_order(each, lambda one: f"label {one.record.case}", run.manifest.seed)
        for name, each in sorted(found.items())
    }


def _shown(record: Record, aspect: str) -> dict[str, str]:
    last = record.exchanges[-1]
    reply = reply_from_json(last)
    prompt = last["messages"][-1]["content"]
    # A record keeps only the start of a long question.
    cut = len(record.question) == MOST_CHARACTERS and prompt.startswith(record.question)
    shown = {"question": prompt if cut else record.question}
    if aspect == "correct":
        references = record.details.get("highlight") or [record.details.get("expected", "")]
        shown["reference"] = " | ".join(map(str, references))
    elif aspect == "faithful":
        # Without a pipeline, the passages are part of the prompt.
        texts = [prompt] if reply.passages is None else reply.passages
        shown["passages"] = "\n\n".join(texts)
    return {**shown, "answer": answer_text(reply)}
