"""What the judge is asked, as the settings have it."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from pytest_rageval.core.coerce import build_options
from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.settings import DEFAULT_JUDGE, JUDGING_TABLE, Settings
from pytest_rageval.core.text import placeholders
from pytest_rageval.scoring.judge.correctness import CORRECT
from pytest_rageval.scoring.judge.criterion import CRITERION
from pytest_rageval.scoring.judge.faithfulness import FAITHFUL
from pytest_rageval.scoring.judge.question import JudgeQuestion
from pytest_rageval.scoring.judge.refusal import REFUSAL

_DEFAULTS = {"correct": CORRECT, "faithful": FAITHFUL, "refusal": REFUSAL, "criterion": CRITERION}
_LABELS = "two labels, the one for yes first"


@dataclass(frozen=True)
class Judging:
    correct: JudgeQuestion
    faithful: JudgeQuestion
    refusal: JudgeQuestion
    criterion: JudgeQuestion


def judging_of(settings: Settings) -> Judging | None:
    """None where no judge is named. The tables are checked all the same."""
    tables = settings.suite_options.get(JUDGING_TABLE, {})
    for name, table in tables.items():
        if name not in _DEFAULTS or not isinstance(table, dict):
            raise RagevalError(
                f"Unknown setting '{JUDGING_TABLE}.{name}'. Write {JUDGING_TABLE}.NAME.KEY, where "
                f"NAME is correct, faithful, refusal or criterion. {suggestion(name, _DEFAULTS)}"
            )
    fitted = settings.judge in ("default", DEFAULT_JUDGE)
    judging = Judging(*(_question(name, tables.get(name, {}), fitted) for name in _DEFAULTS))
    return judging if settings.judge else None


def models_asked(asked: JudgeQuestion | None) -> tuple[Literal["judge", "entailment"], ...]:
    """The models behind a verdict. A judge hears the entailment model only by its `weight`."""
    if asked is None:
        return ("entailment",)
    return ("judge", "entailment") if asked.weight else ("judge",)


def _question(name: str, table: dict[str, Any], fitted: bool) -> JudgeQuestion:
    default, where = _DEFAULTS[name], f"{JUDGING_TABLE}.{name}"
    if not fitted or table.keys() - {"threshold", "weight", "max_tokens"}:
        # Numbers fitted to one model under one prompt say nothing of another.
        default = JudgeQuestion(default.instructions, default.prompt)
    asked = build_options(JudgeQuestion, {**asdict(default), **table}, where)
    needed, given = placeholders(default.prompt), placeholders(asked.prompt)
    for key, fine, remedy in (
        ("prompt", needed - {"question"} <= given <= needed, f"a text that holds {_all(needed)}"),
        ("labels", len({*filter(str.strip, asked.labels)}) == len(asked.labels) == 2, _LABELS),
        ("threshold", 0 < asked.threshold < 1, "a probability between 0 and 1"),
        ("weight", asked.weight >= 0, "0 or more"),
        ("max_tokens", asked.max_tokens >= 1, "1 or more"),
    ):
        if not fine:
            raise RagevalError(f"The setting {where}.{key} is {table[key]!r}: give {remedy}.")
    return asked


def _all(names: set[str]) -> str:
    return ", ".join(f"{{{name}}}" for name in sorted(names)) + " and no other placeholder"
