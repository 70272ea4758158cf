"""The four tasks, answered perfectly from whatever is visible."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from statistics import fmean, median

from pytest_rageval.suites.audit import (
    QUARTER,
    Event,
    Oracle,
    credit,
    leaders,
    shuffles,
    views,
)
from pytest_rageval.suites.coverage.document import Document, part_of

TASKS = ("last_speaker", "final_quarter", "widest_span", "breadth")
SHORTCUTS = ("shuffled", "most_frequent", "talks_most", "talks_longest")
_FINAL_QUARTER = 1 - QUARTER
_COIN = 0.5


def last_speaker(events: Sequence[Event]) -> set[str]:
    return leaders({event.value: event.position for event in events})


def final_quarter(events: Sequence[Event]) -> set[str]:
    return {event.value for event in events if event.position >= _FINAL_QUARTER}


def widest_span(events: Sequence[Event]) -> set[str]:
    first = {event.value: event.position for event in reversed(events)}
    return leaders({event.value: event.position - first[event.value] for event in events})


def breadth(events: Sequence[Event]) -> set[str]:
    return broadest((event.value, part_of(event.position)) for event in events)


def broadest(present: Iterable[tuple[str, int]]) -> set[str]:
    """Who is found in the most parts, given (name, part) pairs."""
    return leaders(Counter(name for name, _ in set(present)))


_WHO: Mapping[str, Callable[[Sequence[Event]], set[str]]] = {
    "last_speaker": last_speaker,
    "widest_span": widest_span,
    "breadth": breadth,
}


def answers(document: Document) -> dict[str, set[str]]:
    found = {task: answer(document.events) for task, answer in _WHO.items()}
    return {task: found.get(task) or final_quarter(document.events) for task in TASKS}


def chances(document: Document) -> dict[str, float]:
    """What a name drawn from the cast scores, or a coin for a yes or a no."""
    right = answers(document)
    return {
        task: len(right[task]) / len(document.cast) if task in _WHO else _COIN for task in TASKS
    }


class Corpus:
    """The documents of an audit. They are made when first needed, so collection stays cheap."""

    def __init__(self, make: Callable[[], Sequence[Document]], seed: int) -> None:
        self._make = make
        self._seed = seed

    @cached_property
    def documents(self) -> Sequence[Document]:
        return self._make()

    @cached_property
    def _wins(self) -> Mapping[str, Counter[str]]:
        truths = [answers(document) for document in self.documents]
        return {task: Counter(name for truth in truths for name in truth[task]) for task in TASKS}

    @cached_property
    def _roles(self) -> Counter[str]:
        return Counter(name for document in self.documents for name in document.cast)

    def scores(self, document: Document) -> dict[Oracle, float]:
        """Every reader's and every shortcut's score on each task."""
        right, chance = answers(document), chances(document)
        scores: dict[Oracle, float] = {}

        def read(events: Sequence[Event], sees_ending: bool) -> dict[str, float]:
            marks = {
                task: credit(who(events), right[task], chance[task]) for task, who in _WHO.items()
            }
            beliefs = dict.fromkeys(document.cast, 0.0 if sees_ending else _COIN)
            beliefs |= dict.fromkeys(final_quarter(events), 1.0)
            return marks | {"final_quarter": _yes_or_no(beliefs, right["final_quarter"])}

        for view in views(self._seed, document.name):
            low, high = view.windows[-1]
            marks = read(view.visible(document.events), low <= _FINAL_QUARTER and high == 1)
            scores |= {Oracle(task, view.reader, view.fraction): marks[task] for task in TASKS}
        dealt = [
            read(events, True) for events in shuffles(document.events, self._seed, document.name)
        ]
        for task in TASKS:
            scores[Oracle(task, "shuffled")] = fmean(marks[task] for marks in dealt)
            scores[Oracle(task, "most_frequent")] = self._most_frequent(task, document, right[task])
        for shortcut, totals in _talk(document).items():
            usual = median(totals.values())
            beliefs = {name: _verdict(total, usual) for name, total in totals.items()}
            scores[Oracle("final_quarter", shortcut)] = _yes_or_no(beliefs, right["final_quarter"])
            for task in _WHO:
                scores[Oracle(task, shortcut)] = credit(leaders(totals), right[task], chance[task])
        return scores

    def _most_frequent(self, task: str, document: Document, right: Set[str]) -> float:
        wins = {name: self._wins[task][name] - (name in right) for name in document.cast}
        if task in _WHO:
            return len(leaders(wins) & right) / len(leaders(wins))
        beliefs = {name: _verdict(wins[name], (self._roles[name] - 1) / 2) for name in wins}
        return _yes_or_no(beliefs, right)


def _talk(document: Document) -> dict[str, Counter[str]]:
    characters: Counter[str] = Counter()
    for speech in document.speeches:
        characters.update(dict.fromkeys(speech.speakers, speech.size))
    speeches = Counter(event.value for event in document.events)
    return {"talks_most": speeches, "talks_longest": characters}


def _verdict(total: float, usual: float) -> float:
    return _COIN if total == usual else float(total > usual)


def _yes_or_no(beliefs: Mapping[str, float], right: Set[str]) -> float:
    """Accuracy when X is as often someone who speaks there as someone who does not."""
    yes = [belief for name, belief in beliefs.items() if name in right]
    no = [1 - belief for name, belief in beliefs.items() if name not in right]
    return fmean(fmean(side) for side in (yes, no) if side)
