"""What the scorers made of one record, in words, and the facts that are left over."""

from pytest_rageval.core.records import Record, is_retrieval
from pytest_rageval.core.text import number
from pytest_rageval.scoring.checks import PREFIX

_LABELS = {"correct": "correct", "faithful": "supported by its passages", "abstained": "declined"}
_SHOWN_ELSEWHERE = ("expected", "highlight")


def verdicts(record: Record) -> list[tuple[str, str]]:
    """Such as ("correct", "no. It lists guesses.")."""
    reasons, found = _reasons(record), []
    for key, value in record.values.items():
        if key == "hit" and is_retrieval(record):
            found.append(("evidence retrieved", _retrieved(record)))
        elif _is_verdict(record, key) and (value or key != "abstained"):
            said = {0.0: "no", 1.0: "yes"}.get(value) or number(value)
            found.append((_label(key), f"{said}. {reasons[key]}" if key in reasons else said))
    return [*found, *((_label(key), f"not scored. {why}") for key, why in record.unscored.items())]


def facts(record: Record) -> list[tuple[str, object]]:
    """Its details and values, apart from those that `verdicts` and the texts show."""
    said = {*_SHOWN_ELSEWHERE, *(("ranks", "reply") if "stage" in record.tags else ())}
    if _reasons(record):
        said.add("reasons")
    details = [(key, value) for key, value in record.details.items() if key not in said]
    values = [
        (key, value)
        for key, value in record.values.items()
        # A pipeline repeats its values by whether the evidence came.
        if not (_is_verdict(record, key) or key.endswith(("_with_evidence", "_without_evidence")))
    ]
    return [*details, *values]


def _reasons(record: Record) -> dict[str, str]:
    reasons = record.details.get("reasons")
    return reasons if isinstance(reasons, dict) and reasons.keys() <= record.values.keys() else {}


def _is_verdict(record: Record, key: str) -> bool:
    own = key in _LABELS or key.startswith(PREFIX) or key in _reasons(record)
    return own or (key == "hit" and is_retrieval(record))


def _label(key: str) -> str:
    if key.startswith(PREFIX):
        return f"passes {key.removeprefix(PREFIX)}"
    return _LABELS.get(key, key)


def _retrieved(record: Record) -> str:
    if not record.values["hit"]:
        return "no"
    ranks, recall = record.details.get("ranks") or (), record.values.get("recall", 1)
    where = f", in passage {', '.join(map(str, ranks))}" if ranks else ""
    return ("yes" if recall == 1 else f"{recall:.0%} of it") + where
