"""The readers, the tasks, and the documents that are built to resist them."""

from collections import Counter
from statistics import fmean

import pytest

from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.audit import Event, Oracle, views
from pytest_rageval.suites.audit_report import Score, verdict
from pytest_rageval.suites.coverage import Coverage
from pytest_rageval.suites.coverage.document import Document, Speech, part_of
from pytest_rageval.suites.coverage.generator import Shape, generate
from pytest_rageval.suites.coverage.oracles import Corpus, answers


def spoken_by(letters, name="play"):
    return Document(name, tuple(Speech((letter,), "word") for letter in letters))


def test_every_reader_sees_its_fraction_and_nothing_twice():
    events = [Event(i / 2000, i) for i in range(2000)]
    for view in views(0, "unit"):
        seen = view.visible(events)
        assert len(seen) == len(set(seen)) == pytest.approx(2000 * view.fraction, abs=10), view
        assert seen == [event for event in events if view.sees(event.position)]


def test_answers_and_scores_worked_by_hand():
    document = spoken_by("AB" "CC" "CC" "CC" "BD" "BD" "BD" "BD" "DD" "AE")  # fmt: skip
    assert answers(document) == {
        "last_speaker": {"E"},
        "final_quarter": {"A", "D", "E"},
        "widest_span": {"A"},
        "breadth": {"B", "D"},
    }
    scores = Corpus(lambda: [document], seed=0).scores(document)
    assert scores[Oracle("breadth", "prefix", 0.1)] == 0.5  # A or B
    assert scores[Oracle("breadth", "prefix", 0.25)] == 0  # C
    assert scores[Oracle("breadth", "ends", 0.1)] == 0  # A or E
    assert scores[Oracle("widest_span", "ends", 0.25)] == 1
    assert scores[Oracle("final_quarter", "prefix", 0.25)] == 0.5
    assert scores[Oracle("final_quarter", "suffix", 0.25)] == 1
    assert scores[Oracle("breadth", "talks_most")] == 0.5  # C or D
    assert scores[Oracle("breadth", "most_frequent")] == 2 / 5  # no other document: anyone


def test_the_most_frequent_answer_leaves_the_document_itself_out():
    documents = [spoken_by(letters, letters) for letters in ("AB", "CAB", "BA")]
    corpus = Corpus(lambda: documents, seed=0)
    marks = [corpus.scores(each)[Oracle("last_speaker", "most_frequent")] for each in documents]
    assert marks == [0.5, 0.5, 0]


def test_position_counts_characters_of_speech():
    document = Document(
        "play", (Speech(("A",), "x" * 40 + "\n" + "x" * 50), Speech(("B",), "y" * 10))
    )
    assert document.positions == [0, 0.9]


@pytest.mark.parametrize("speakers", [6, 7, 9, 10, 12, 26])
@pytest.mark.parametrize("length", [0, 30_000])
def test_a_generated_document_has_one_winner_who_talks_like_the_rest(speakers, length):
    for number in range(3):
        document = generate(Shape(speakers, length), 1, number)
        present = {(event.value, part_of(event.position)) for event in document.events}
        first, *others = sorted(Counter(name for name, _ in present).values(), reverse=True)
        assert others == [first - 1] * (speakers - 1)
        assert len(set(Counter(event.value for event in document.events).values())) == 1
        size = sum(speech.size for speech in document.speeches)
        assert length <= size < length + 50 * len(document.speeches)


def test_the_seed_decides_the_document():
    assert generate(Shape(6), 1, 0) == generate(Shape(6), 1, 0) != generate(Shape(6), 2, 0)


@pytest.mark.parametrize("speakers", [6, 12])
def test_generated_breadth_needs_the_whole_document(speakers):
    suite = Coverage(Settings(suite_options={"coverage": {"speakers": speakers}}))
    result = suite.audit(None, 200)
    assert result.chance["breadth"] == pytest.approx(1 / speakers)
    for oracle, scores in result.scores.items():
        if oracle.fraction == 1:
            assert set(scores) == {1}, oracle
        elif oracle.task == "breadth" and (oracle.fraction or 0) <= 0.25:
            assert fmean(scores) == pytest.approx(1 / speakers, abs=0.15), oracle


@pytest.mark.parametrize(
    ("fraction", "figure", "expected"),
    [
        (0.25, (0.9, 0.6, 1.0), "falls to stride at 0.25, 0.90 [0.60, 1.00]"),
        (None, (0.9, 0.6, 1.0), "falls to stride, 0.90"),
        (0.25, (0.2, 0.1, 0.3), "needs coverage"),
        (0.25, (0.2, 0.0, 0.7), "cannot tell from 9"),
        (0.25, (1.0, 0.03, 1.0), "cannot tell from 9"),
        (0.25, (0.54, 0.53, 0.56), "on the border"),
        (0.5, (1.0, 0.9, 1.0), "cannot tell: no shortcut"),
    ],
)
def test_verdicts(fraction, figure, expected):
    score = Score(Oracle("task", "stride", fraction), *figure, n=9)
    assert str(verdict("task", [score], chance=0.1)).startswith(expected)
