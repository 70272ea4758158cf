"""What readers of part of a story, and shortcuts, score on IDK."""

from collections.abc import Callable, Mapping
from statistics import fmean

from pytest_rageval.suites.audit import Audit, Oracle, by_oracle, views
from pytest_rageval.suites.idk.generator import Puzzle, Story

TASK = "balanced"

# Each says when it takes the choice that stands in the story. Otherwise it abstains.
_SHORTCUTS: Mapping[str, Callable[[Puzzle], bool]] = {
    "always_abstain": lambda puzzle: False,
    "choice_in_text": lambda puzzle: True,
    "choice_with_name": lambda puzzle: puzzle.person in puzzle.sentence,
    "choice_with_thing": lambda puzzle: puzzle.about != "other_thing",
    "choice_with_both": lambda puzzle: (
        puzzle.person in puzzle.sentence and puzzle.about != "other_thing"
    ),
}


def audit(stories: Mapping[str, Story], seed: int) -> Audit:
    return Audit(
        by_oracle(_scores(story, unit, seed) for unit, story in stories.items()),
        chance={TASK: 0.5},
        inherent={
            (TASK, "choice_with_both"): "Finding the sentence that holds the person, the thing "
            "and a choice is the retrieval that the task asks for."
        },
        notes=["Scores are the mean of the two halves, since a constant answer wins either one."],
    )


def _scores(story: Story, unit: str, seed: int) -> dict[Oracle, float]:
    scores = {
        Oracle(TASK, name): _balanced(story, [takes(puzzle) for puzzle in story.puzzles])
        for name, takes in _SHORTCUTS.items()
    }
    for view in views(seed, unit):
        placed = zip(story.puzzles, story.positions, strict=True)
        taken = [puzzle.answerable and view.sees(position) for puzzle, position in placed]
        scores[Oracle(TASK, view.reader, view.fraction)] = _balanced(story, taken)
    return scores


def _balanced(story: Story, taken: list[bool]) -> float:
    pairs = list(zip(story.puzzles, taken, strict=True))
    return fmean(
        fmean(took == half for puzzle, took in pairs if puzzle.answerable == half)
        for half in (True, False)
    )
