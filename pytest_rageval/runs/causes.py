"""Why a case missed, in words. A question's retrieval and its answer are read together."""

from collections.abc import Iterable, Sequence

from pytest_rageval.core.metrics import Amount, AnyMetric
from pytest_rageval.core.records import Record, by_call, call_of, is_retrieval
from pytest_rageval.runs.results import GateReport, Miss
from pytest_rageval.scoring.checks import PREFIX
from pytest_rageval.suites.checked import failed_checks

_NOT_RETRIEVED = "the evidence was not retrieved"
_WRONG = "the answer is wrong"
_DECLINED = "the system declined to answer"
_NOT_DECLINED = "the system answered, and should have declined"
_UNSUPPORTED = "a sentence is unsupported"
_STATUSES = {
    "unparsed": "no answer could be read",
    "truncated": "the reply was cut off before an answer",
    "overflow": "the prompt is too long for the model",
    "error": "it had an error",
}


def causes(now: Sequence[Record], before: Sequence[Record] = ()) -> list[str]:
    """What is at fault in one call's records, and was not in the baseline's."""
    old = {fault for record in before for fault in _faults(record)}
    found = dict.fromkeys(f for record in now for f in _faults(record) if f not in old)
    values = {key: value for record in now for key, value in record.values.items()}
    retrieved = values.get("hit") or any(key.endswith("_with_evidence") for key in values)
    if _NOT_RETRIEVED in found and not retrieved:
        # These follow from it.
        return [fault for fault in found if fault not in (_WRONG, _DECLINED)]
    if not retrieved:
        return list(found)
    evidence = "the evidence" if values.get("recall", 1) == 1 else "part of the evidence"
    return [f"{evidence} was retrieved, and {f}" if f == _WRONG else f for f in found]


def causes_of_change(now: Sequence[Record], before: Sequence[Record]) -> list[str]:
    """Why one call's records are worse than the baseline's; never empty."""
    if found := causes(now, before):
        return found
    was, outcome = before[-1].outcome if before else None, now[-1].outcome
    return [f"it was {was}, and is {outcome}" if was and outcome != was else "a score got worse"]


def worse_cases(records: Iterable[Record], gates: GateReport) -> list[Miss]:
    """Those of a failed gate come first, and then those of an inconclusive one."""
    compared = [gate for gate in gates.results if gate.paired]
    first = [
        c for v in ("fail", "inconclusive") for g in compared if g.verdict == v for c in g.cases
    ]
    return [
        Miss(call[-1], gates.causes.get(call_of(call[-1])) or causes_of_change(call, ()))
        for call in _calls(records, [*first, *gates.worse])
    ]


def missed_cases(
    records: Iterable[Record], gates: GateReport, metrics: dict[str, AnyMetric]
) -> list[Miss]:
    """Those that count against a failed gate that is not paired. A slow answer has no cause."""
    rates = (gate for gate in gates.results if not isinstance(metrics.get(gate.metric), Amount))
    cases = [case for gate in rates if not gate.paired for case in gate.cases]
    return [
        Miss(call[-1], causes(call) or ["its score counts against the gate"])
        for call in _calls(records, cases)
    ]


def _calls(records: Iterable[Record], cases: Sequence[str]) -> list[list[Record]]:
    """The calls that these cases belong to, once each and in their order."""
    calls = by_call(records if cases else ())
    owner = {record.case: name for name, call in calls.items() for record in call}
    return [calls[name] for name in dict.fromkeys(map(owner.get, cases)) if name]


def _faults(record: Record) -> list[str]:
    values, faults = record.values, []
    unfound = any(key.endswith("_without_evidence") for key in values)
    if unfound or (is_retrieval(record) and values.get("hit") == 0):
        faults.append(_NOT_RETRIEVED)
    if record.status != "scored":
        return [*faults, _STATUSES[record.status]]
    if record.score == 1:
        return faults
    declined = values.get("abstained", 1 - values.get("verdict", 1))
    unsettled = "verdict" in values and record.tags.get("condition", "gold") != "gold"
    if unsettled or record.tags.get("task") == "unanswerable":
        if not declined:
            faults.append(_NOT_DECLINED)
    elif declined:
        faults.append(_DECLINED)
    elif values.get("correct") == 0:
        faults.append(_WRONG)
    if values.get("faithful") == 0:
        faults.append(_UNSUPPORTED)
    return [*faults, *(f"the check {k.removeprefix(PREFIX)} failed" for k in failed_checks(values))]
