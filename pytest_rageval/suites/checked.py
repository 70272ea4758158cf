"""What a run shows of failed checks, and keeps of checks that it cannot make again."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_rageval.core.findings import Excerpt
from pytest_rageval.core.records import UNMEASURED, Record, question_of
from pytest_rageval.core.text import counted, printable
from pytest_rageval.scoring.checks import FAILED, PREFIX

_SHOWN = 2
_LINE = 180


def failed_checks(values: Mapping[str, float]) -> list[str]:
    return [key for key, value in values.items() if key.startswith(PREFIX) and value < 1]


def reply_start(text: str) -> str:
    """A summary reads no transcripts, so the record of a failed check keeps this."""
    return printable(" ".join(text.split()), _LINE)


def check_excerpts(records: Sequence[Record]) -> Iterator[Excerpt]:
    """The first failures of each check, each to another question."""
    failures: dict[str, list[Record]] = {}
    for record in records:
        for key in failed_checks(record.values):
            failures.setdefault(key, []).append(record)
    for key, failed in sorted(failures.items()):
        lines = []
        for record in list({record.unit: record for record in failed}.values())[:_SHOWN]:
            lines.append(f"question: {printable(question_of(record), _LINE)}")
            lines.append(f"  reply:  {record.details.get('reply', '')}")
            lines.append(f"  reason: {record.details.get('reasons', {}).get(key, '')}")
        title = f"The check {key.removeprefix(PREFIX)} failed on {counted(len(failed), 'answer')}"
        yield Excerpt(
            title + (", such as" if len(lines) < 3 * len(failed) else ""), "\n".join(lines)
        )


def with_kept_checks(new: Record, old: Record, keys: Collection[str]) -> Record:
    """A record that was scored again, with the stored values of these checks."""
    if not keys or new.status in UNMEASURED:
        return new
    if lacking := [key for key in keys if key not in old.values]:
        why = f"It has no stored value of {lacking[0]}, so run the evals again. "
        return new.as_error(why + (old.problem or "").removeprefix(why))
    kept = {key: old.values[key] for key in keys}
    new = replace(new, values={**new.values, **kept})
    if not (failed := failed_checks(kept)):
        return new
    reasons = {key: old.details.get("reasons", {}).get(key, "") for key in failed}
    details = {
        **new.details,
        "reasons": {**new.details.get("reasons", {}), **reasons},
        "reply": old.details.get("reply", ""),
    }
    return replace(new, details=details, score=0.0, outcome=FAILED if new.score else new.outcome)
