"""The readers and the oracles against public plays, and model-written samples laid out alike."""

from functools import cache
from pathlib import Path
from statistics import fmean

import pytest

from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.audit import Oracle
from pytest_rageval.suites.coverage import Coverage
from pytest_rageval.suites.coverage.data import load

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def root(request, origin):
    return SAMPLES if origin == "own" else request.getfixturevalue("shared_data")


@cache
def plays(folder):
    return load(str(folder), Settings())


def title(document):
    stem = document.name.rpartition("/")[2].partition(".")[0]
    return stem.removesuffix("_moby").replace("_", "")


@pytest.mark.parametrize("origin", ["own", "public"])
@pytest.mark.parametrize(
    ("folder", "count"), [("moby_tab", 6), ("mit_indented", 5), ("gutenberg_shakespeare", 8)]
)
def test_plain_texts_agree_with_the_marked_up_plays(root, origin, folder, count):
    truths = {title(play): play for play in plays(root / "plays_truth").items}
    texts = plays(root / "plays" / folder).items
    assert len(texts) == (1 if origin == "own" else count)
    for text in texts:
        truth = truths[title(text)]
        assert len(text.speeches) == pytest.approx(len(truth.speeches), rel=0.01), text.name
        (last,), (true_last,) = text.speeches[-1].speakers, truth.speeches[-1].speakers
        # Gutenberg's is another edition, which says Fortinbras for PRINCE FORTINBRAS.
        assert last.upper() == true_last.upper().removeprefix("PRINCE " * ("gutenberg" in folder))


LAST_IN_PUBLIC = [
    "IVANOFF", "DORN", "SONIA", "HELMER", "PETRA", "OSWALD", "BRACK", "SERGIUS",
    "UNDERSHAFT", "HIGGINS", "LADY CHILTERN", "LADY WINDERMERE", "JACK",
]  # fmt: skip


@pytest.mark.parametrize(("origin", "last"), [("own", ["ASH"]), ("public", LAST_IN_PUBLIC)])
def test_modern_plays_end_with_their_last_line_and_have_no_heading_in_the_cast(root, last):
    documents = plays(root / "plays" / "gutenberg").items
    assert [document.speeches[-1].speakers[0].upper() for document in documents] == last
    words = {word for play in documents for name in play.cast for word in name.upper().split()}
    assert not words & {"ACT", "SCENE", "CURTAIN", "END", "GUTENBERG", "SECTION"}
    assert max(speech.size for play in documents for speech in play.speeches) < 4000


def oracle_scores(dataset):
    """By task, the mean score of four readers of a quarter, and of `talks_most`."""
    ways = [*((reader, 0.25) for reader in ("prefix", "suffix", "ends", "stride")), ("talks_most",)]
    scores = Coverage(Settings()).audit(dataset, len(dataset.items)).scores
    return {
        task: [fmean(scores[Oracle(task, *way)]) for way in ways]
        for task in ("last_speaker", "widest_span", "breadth")
    }


def test_the_oracles_match_an_independent_measurement(shared_data):
    assert oracle_scores(plays(shared_data / "plays_truth")) == {
        "last_speaker": pytest.approx([0.00, 1.00, 1.00, 0.14, 0.07], abs=0.1),
        "widest_span": pytest.approx([0.29, 0.14, 1.00, 0.36, 0.07], abs=0.1),
        "breadth": pytest.approx([0.51, 0.32, 0.60, 0.81, 0.86], abs=0.1),
    }


def test_the_oracles_match_a_play_that_can_be_worked_out_on_paper(tmp_path):
    # Two equal speeches to a part. C is last, A spans most, and B is in most parts.
    # The readers see ABCBD, BDBAC, ABC and AC, and the first speech of each part.
    speakers = "AB CB DB DB CB DC DB DB DB AC".replace(" ", "")
    speeches = "".join(f'<u who="{who}">Row on.</u>' for who in speakers)
    (tmp_path / "play.xml").write_text(f"<play>{speeches}</play>")
    assert oracle_scores(plays(tmp_path)) == {
        "last_speaker": [0, 1, 1, 0, 0],
        "widest_span": [0, 0, 1, 1, 0],
        "breadth": [1, 1, 0, 0, 1],
    }
