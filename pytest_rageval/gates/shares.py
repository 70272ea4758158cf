"""Which regression gates can fail at all. Only they share the run's chance of a false alarm."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pytest_rageval.core.manifest import SuiteInfo
from pytest_rageval.gates.pairing import Goal
from pytest_rageval.gates.regression import ALPHA, EARLY_ALPHA
from pytest_rageval.stats.bootstrap import Contrast
from pytest_rageval.stats.paired import ROUNDING, better_of, least_p_value


@dataclass(frozen=True)
class Shares:
    total: float
    sharing: Sequence[str]
    too_small: Mapping[str, int]
    """About how many units each would need."""
    at_the_worst: Sequence[str]

    @property
    def each(self) -> float:
        return self.total / max(1, len(self.sharing))

    def alpha(self, goal: Goal) -> float:
        """A gate with no share is tested at the one that it would get, and cannot reach."""
        return self.each if goal.name in self.sharing else self.total / (len(self.sharing) + 1)


def share_out(
    gates: Iterable[tuple[Goal, Contrast, Contrast]],
    tolerance: float,
    *,
    stop_early: bool,
    unpaired: Sequence[str] = (),
) -> Shares:
    """As many gates as possible share equally. Each comes with its units before and after.

    The `unpaired` ones always have a share.
    """
    total = ALPHA - EARLY_ALPHA if stop_early else ALPHA
    able, at_the_worst = [], []
    for goal, before, after in gates:
        if len(before) and before.value() - goal.worst > tolerance + ROUNDING:
            # By the baseline alone, shares would go to the gates whose baseline was lucky.
            able.append((round(least_p_value(better_of(before, after)), 12), goal.name, before))
        elif len(before):
            at_the_worst.append(goal.name)
    able.sort(key=lambda gate: gate[:2])
    first = len(unpaired) + 1
    count = sum(least <= total / rank for rank, (least, _, _) in enumerate(able, first))
    too_small = {}
    for rank, (_, name, before) in enumerate(able, 1):
        least = least_p_value(before)
        if least > total / (first + count - (rank <= count)):
            needed = math.ceil(
                len(before) * math.log(total / (len(able) + len(unpaired))) / math.log(least)
            )
            too_small[name] = max(len(before) + 1, needed)
    sharing = [*unpaired, *(name for _, name, _ in able[:count])]
    return Shares(total, sharing, too_small, at_the_worst)


def more_units(infos: Sequence[SuiteInfo]) -> str:
    """How these suites get more units."""
    ways = {
        "add tests" if r.from_tests else "raise --rageval-limit" if r.limited else "add questions"
        for r in infos
    }
    return " or ".join(sorted(ways))
