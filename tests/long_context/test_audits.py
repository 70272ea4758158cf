"""No partial reader or shortcut beats a generator, but by the nature of its task."""

from statistics import fmean

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.suites.base import Dataset


@pytest.mark.parametrize(("name", "units"), [("latent_list", 90), ("mrcr", 40), ("idk", 100)])
def test_only_reading_everything_solves_it(name, units, make_suite):
    audit = make_suite(name).audit(None, units)
    for oracle, scores in audit.scores.items():
        if oracle.fraction == 1:
            assert min(scores) == 1
        elif (oracle.fraction or 0) <= 0.25 and (oracle.task, oracle.reader) not in audit.inherent:
            assert fmean(scores) < audit.chance[oracle.task] + 0.16, oracle


def test_the_last_match_is_right_once_in_as_many_needles(make_suite):
    audit = make_suite("mrcr", {"needles": [2, 8], "questions": 8}).audit(None, 6)
    last = {o.task: fmean(scores) for o, scores in audit.scores.items() if o.reader == "last_match"}
    assert last == pytest.approx({"needles_2": 0.5 + 0.03, "needles_8": 0.125 + 0.05}, abs=0.04)


def test_rows_are_not_audited_as_if_generated(make_suite):
    with pytest.raises(RagevalError, match="leave out the data"):
        make_suite("mrcr").audit(Dataset("rows", []), 1)
