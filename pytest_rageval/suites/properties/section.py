"""The summary's section for property tests. `rageval.check` makes its records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_rageval.core.findings import Excerpt, Findings
from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.records import Record
from pytest_rageval.suites.base import Evaluation


class Properties(Evaluation):
    """It has no metrics: a search for failures is no sample of anything."""

    name = "properties"

    @dataclass(frozen=True)
    class Options:
        examples: int = 25
        """Inputs tried in the search for a failure."""
        calls: int = 60
        """Requests that shrinking may make, cached or not."""

    @classmethod
    def findings(cls, records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
        records = sorted(records, key=lambda record: record.case)
        failed = [record for record in records if record.outcome == "counterexample"]
        notes = [
            f"{record.unit}: no counterexample in {record.details['examples']} distinct examples."
            for record in records
            if record.outcome == "held"
        ]
        warnings = [
            f"{record.unit}: it held on a reply with no answer, which shows nothing. "
            "For a model that thinks aloud, raise extra_reply_tokens."
            for record in records
            if record.status in ("unparsed", "truncated")
        ]
        if failed:
            notes.append("Counterexamples are searched for, so they count in no metric.")
        return Findings([_excerpt(record) for record in failed], notes, warnings)


def _excerpt(record: Record) -> Excerpt:
    details = record.details
    lines = [details["counterexample"]]
    shown = ("expected", "actual", "assertion")
    lines += [f"{f'{key}:':<9} {details[key]}" for key in shown if key in details]
    if details["cut_short"]:
        lines.append("Shrinking was cut short; with more properties.calls it may get smaller.")
    return Excerpt(f"{record.unit}: smallest counterexample found", "\n".join(lines))
