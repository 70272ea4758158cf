"""Scores the oracles, and the arms' answers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pytest_rageval.core.exchange import Reply
from pytest_rageval.scoring.replies import answer_text, garbled_status
from pytest_rageval.suites.audit import credit
from pytest_rageval.suites.base import Outcome
from pytest_rageval.suites.coverage import arms, metrics, oracles
from pytest_rageval.suites.coverage.document import Document, part_of

_NOBODY = re.compile(r"\W*(none|nobody|no one|no speakers?)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Truth:
    present: list[tuple[str, int]]
    """Who speaks in which part."""
    fragment_parts: list[int]
    """The part of each fragment that a sweep shows."""

    @property
    def cast(self) -> list[str]:
        return sorted({name for name, _ in self.present})


def truth_of(document: Document, fragments: Iterable[arms.Fragment] = ()) -> Truth:
    present = {(event.value, part_of(event.position)) for event in document.events}
    return Truth(sorted(present), [fragment.part for fragment in fragments])


def score_window(truth: Truth, reply: Reply) -> Outcome:
    names = arms.named(answer_text(reply), truth.cast)
    return score_names(truth, names) if len(names) == 1 else score_names(truth, set(), reply)


def score_oracles(corpus: oracles.Corpus, index: int) -> Outcome:
    document = corpus.documents[index]
    values = {
        metrics.value_name(oracle): score for oracle, score in corpus.scores(document).items()
    }
    values |= {f"{task}.chance": chance for task, chance in oracles.chances(document).items()}
    answers = {task: sorted(names) for task, names in oracles.answers(document).items()}
    # A partial reader's low score is what an audit hopes for, so the case is never a miss.
    details = {"answers": answers, "speakers": len(document.cast)}
    return Outcome("audited", 1.0, values=values, details=details)


def score_sweep(truth: Truth, replies: Sequence[Reply]) -> Outcome:
    found: set[tuple[str, int]] = set()
    garbled = []
    for part, reply in zip(truth.fragment_parts, replies, strict=True):
        text = answer_text(reply)
        names = arms.named(text, truth.cast)
        found |= {(name, part) for name in names}
        if reply.finish == "length" or not (names or _NOBODY.match(text)):
            garbled.append(reply)
    present = set(truth.present)
    values = {
        "recall": len(found & present) / len(present),
        "precision": len(found & present) / len(found) if found else 0.0,
        "garbled_fragments": len(garbled) / len(replies),
    }
    unread = garbled[0] if garbled and not found else None
    return score_names(truth, oracles.broadest(found), unread, values)


def score_names(
    truth: Truth,
    names: set[str],
    garbled: Reply | None = None,
    values: Mapping[str, float] | None = None,
) -> Outcome:
    """Tied names earn the expected score of a pick among them; no name earns nothing."""
    right = oracles.broadest(truth.present)
    score = credit(names, right, chance=0.0)
    return Outcome(
        None if garbled else {0.0: "wrong", 1.0: "right"}.get(score, "tied"),
        score,
        garbled_status(garbled) if garbled else "scored",
        {"chance": len(right) / len(truth.cast), **(values or {})},
        {
            "expected": " or ".join(sorted(right)),
            "answer": sorted(names),
            "highlight": sorted(right),
            "speakers": len(truth.cast),
        },
    )
