"""A suite's stored answers, each scored at most once under each change."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import reply_from_json
from pytest_rageval.core.records import Record, is_retrieval
from pytest_rageval.core.seeding import seeded_order, seeded_random
from pytest_rageval.drill.faults import Change
from pytest_rageval.runs.rescoring import Rescoring
from pytest_rageval.scoring.question import Answer

_OTHERS = 30


@dataclass(frozen=True)
class StoredAnswer:
    answer: Answer
    record: Record
    retrieval: Record | None
    """The record of the same call's search, which is `record` for a retriever alone."""

    def is_good(self, spoils: str | None) -> bool:
        """Whether a change of this kind has something to spoil."""
        if self.record is self.retrieval:
            return spoils == "passages" and bool(self.record.score)
        values = self.record.values
        answers = self.record.status == "scored" and not values.get("abstained")
        if spoils == "answer":
            return answers and values.get("correct", values.get("faithful")) != 0
        if spoils == "support":
            return answers and values.get("faithful", values.get("correct")) != 0
        if spoils == "passages":
            found = self.retrieval and self.retrieval.score
            retrieved = self.answer.passages or self.answer.passage_ids
            return bool(retrieved and (found or (answers and values.get("faithful") != 0)))
        return self.record.status == "scored"


class Damage:
    """One change, applied to whole units. Units are scored when they are first wanted."""

    def __init__(
        self,
        change: Change,
        answers: Sequence[StoredAnswer],
        rescoring: Rescoring,
        on_progress: Callable[[int], None],
    ) -> None:
        self._rescoring, self._on_progress = rescoring, on_progress
        self._unscored: dict[str, list[Record]] = {}
        self._scored: dict[str, list[Record]] = {}
        kind = (
            "answer" if any(each.record is not each.retrieval for each in answers) else "passages"
        )
        good = [each.answer for each in answers if each.is_good(kind)]
        for each in answers:
            drawn = seeded_random(each.record.case).sample(good, min(len(good), _OTHERS))
            others = [other for other in drawn if other.question != each.answer.question]
            if each.is_good(change.spoils) and (changed := change.apply(each.answer, others)):
                # A harmless change is about the answer: another order does move the search's ranks.
                search = each.retrieval if change.spoils == "passages" else None
                records = {record.case: record for record in (each.record, search) if record}
                self._unscored.setdefault(each.record.unit, []).extend(
                    _with_answer(record, changed) for record in records.values()
                )
        self.units = list(self._unscored)
        """Those that it applies to, in random order."""

    def records(self, units: Iterable[str]) -> list[Record]:
        units = list(units)
        waiting = [record for unit in units for record in self._unscored.pop(unit, ())]
        for record in self._rescoring.scored(waiting):
            if record.status == "error":  # It would turn the run red, and is no catch.
                raise RagevalError(f"A damaged answer could not be scored. {record.problem}")
            self._scored.setdefault(record.unit, []).append(replace(record, exchanges=()))
            self._on_progress(len(self._scored))
        return [record for unit in units for record in self._scored[unit]]


def stored_answers(
    records: Mapping[str, Record], rescoring: Rescoring, seed: int
) -> list[StoredAnswer]:
    """One suite's answers in random order, from its records by case."""
    found = []
    alone = all(map(is_retrieval, records.values()))
    for case, record in records.items():
        if (alone or record.tags["stage"] == "generation") and record.score is not None:
            reply = reply_from_json(record.exchanges[0])
            unit, _, name = case.rpartition("/")
            search = records.get(f"{unit}/{re.sub('generation|answer', 'retrieval', name)}")
            answer = Answer.of(rescoring.keys[case], reply, reply.passages)
            found.append(StoredAnswer(answer, record, search))
    return seeded_order(found, lambda each: f"drill {each.record.unit}", seed)


def _with_answer(record: Record, answer: Answer) -> Record:
    changed = {"reply": answer.text, "finish": "length" if answer.cut_off else "stop"}
    retrieved = {"passages": answer.passages, "passage_ids": answer.passage_ids}
    passages = {key: value for key, value in retrieved.items() if value is not None}
    return replace(record, exchanges=[{**record.exchanges[0], **changed, **passages}])
