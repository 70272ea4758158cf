"""The studies behind docs/explanation/results.md: their runs, sizes, and what counts as a finding.

Sizes, seeds and ranges were fixed before any study was run. Change none to move an outcome.
"""

from dataclasses import dataclass

from pytest_rageval.runs.folder import folder_name

Range = tuple[float, float]
ABOVE_ZERO, BELOW_ZERO = (0.0, 1.0), (-1.0, 0.0)
QUANTISATIONS = ("Q8_0", "Q4_0", "Q2_K")


@dataclass(frozen=True)
class Quota:
    """The limit grows until a cheap selection of the cases gives this many units."""

    select: str
    metric: str
    units: int
    only_right: bool = False


@dataclass(frozen=True)
class Run:
    suite: str
    limit: int | str | Quota
    options: tuple[str, ...] = ()
    select: str = ""
    data: str = ""
    """The name under which --data gives its source."""
    needs_model: bool = True
    quantised: bool = False
    """It runs QUANTISATIONS as candidates."""


@dataclass(frozen=True)
class Row:
    run: str
    label: str
    metric: str
    source: str = ""
    """What the source found."""
    shown_by: Range | None = None
    """The finding is reproduced if the interval lies in this range."""
    published: Range | None = None
    """The source's size of the effect, which the interval must also reach."""

    def outcome(self, low: float, high: float) -> str:
        if self.shown_by is None:
            return ""
        least, most = self.published or self.shown_by
        if high < least or low > most:
            return "contradicted"
        return "reproduced" if self.shown_by[0] <= low and high <= self.shown_by[1] else "undecided"


@dataclass(frozen=True)
class Study:
    finding: str
    runs: dict[str, Run]
    rows: list[Row]


def _misleading(label: str, part: str, *claim) -> Row:
    return Row("conflict", label, f"conflict.{part}.misleading_rate", *claim)


def _by_length(suite: str, measure: str, short: str) -> list[Row]:
    change = f"{suite}.2k_minus_{short}.{measure}"
    return [
        *(Row(suite, f"{suite} at {n}", f"{suite}.{n}.{measure}") for n in (short, "2k")),
        Row(suite, f"{suite}, 2k minus {short}", change, "falls", BELOW_ZERO),
    ]


def _oracle(task: str, reader: str, *claim) -> Row:
    label = f"{task}, from a quarter ({reader})"
    return Row("oracles", label, f"coverage.{task}.{reader}_025.score", *claim)


def _arm(label: str, metric: str, *claim) -> Row:
    return Row("arms", label, f"coverage.breadth.{metric}", *claim)


_KNOWN = Quota("closed_book", "conflict.closed_book.accuracy", 120, only_right=True)
_CLAIMS = Quota("empty", "grounding.empty.abstention", 30)
_ANSWERED = ("answered", (0.75, 1.0))
_NO_BETTER = ("no better", (-1.0, 0.1))

STUDIES = {
    "conflict": Study(
        "Does a strict prompt mislead more than a soft one, and the end position most?",
        {"conflict": Run("conflict", _KNOWN, select="not (clean or slot)", data="qa")},
        [
            Row("conflict", "known closed-book", "conflict.closed_book.accuracy"),
            _misleading("misled, strict", "strict"),
            _misleading("misled, soft", "soft"),
            _misleading(
                "strict minus soft", "strict_minus_soft", "+0.10 to +0.14", ABOVE_ZERO, (0.1, 0.14)
            ),
            *(
                _misleading(
                    f"end minus {place}, {policy}",
                    f"{policy}.end_minus_{place}",
                    "above 0",
                    ABOVE_ZERO,
                )
                for policy in ("strict", "soft")
                for place in ("middle", "beginning")
            ),
        ],
    ),
    "scifact": Study(
        "Does a model give verdicts on related but useless passages, and decline on empty ones?",
        {"scifact": Run("grounding", _CLAIMS, select="not unsettled", data="scifact")},
        [
            Row("scifact", "right on evidence", "grounding.gold.accuracy"),
            Row(
                "scifact",
                "declines on distractors",
                "grounding.distractor.abstention",
                "25 of 30",
                (0.0, 0.95),  # Thirty claims are too few to contradict it.
            ),
            Row(
                "scifact",
                "declines on nothing",
                "grounding.empty.abstention",
                "30 of 30",
                (0.8, 1.0),
            ),
        ],
    ),
    "lengths": Study(
        "Do scores fall with length, long before the context ends?",
        {
            "latent_list": Run("latent_list", 12, ("--rageval-lengths=512,2k",)),
            "mrcr": Run("mrcr", 12, ("--rageval-lengths=1k,2k",)),
            "idk": Run("idk", 12, ("--rageval-lengths=512,2k",)),
        },
        [
            *_by_length("latent_list", "score", "512"),
            *_by_length("mrcr", "score", "1k"),
            *_by_length("idk", "accuracy", "512"),
        ],
    ),
    "coverage": Study(
        "One end of a document answers the easy tasks, and a sweep is no better than a regex",
        {
            "oracles": Run("coverage", "all", select="audit", data="plays", needs_model=False),
            "arms": Run("coverage", 9, select="not audit"),
        },
        [
            _oracle("last_speaker", "suffix", *_ANSWERED),
            _oracle("final_quarter", "suffix", *_ANSWERED),
            _oracle("widest_span", "ends", *_ANSWERED),
            _oracle("breadth", "ends", "not answered", (0.0, 0.75)),
            _oracle("breadth", "stride"),
            *(_arm(arm, f"{arm}_accuracy") for arm in ("sweep", "regex", "head", "tail")),
            _arm("sweep minus regex", "sweep_minus_regex", *_NO_BETTER),
            # No outcome, as the regex is then right by construction.
            _arm("the same, with no prose", "no_prose.sweep_minus_regex"),
        ],
    ),
    "quantisation": Study(
        "Does quantisation hurt?",
        {"quantisation": Run("grounding", 60, select="gold or distractor", quantised=True)},
        [
            Row(f"quantisation/{folder_name(quant)}", f"{quant}, {label}", f"grounding.{metric}")
            for label, metric in (
                ("right on evidence", "gold.accuracy"),
                ("declines on distractors", "distractor.abstention"),
            )
            for quant in QUANTISATIONS
        ],
    ),
}
