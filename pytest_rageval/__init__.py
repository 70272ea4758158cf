"""RAG evals as pytest cases. The names here are the public API; every module is private,
but for `pytest_rageval.strategies`.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_rageval.core.errors import RagevalError
    from pytest_rageval.core.exchange import Message, Reply, Request, Tokenizer
    from pytest_rageval.core.findings import Findings, Table
    from pytest_rageval.core.metrics import Difference, Figure, Metric
    from pytest_rageval.core.records import Record
    from pytest_rageval.core.seeding import digest, seeded_order, seeded_random
    from pytest_rageval.plugin.fixture import Rageval
    from pytest_rageval.scoring.checks import Criterion
    from pytest_rageval.scoring.grade import Grade
    from pytest_rageval.scoring.question import Answer
    from pytest_rageval.scoring.replies import answer_text, garbled_status
    from pytest_rageval.suites.audit import Event
    from pytest_rageval.suites.audit_report import AuditReport
    from pytest_rageval.suites.audit_task import audit_task
    from pytest_rageval.suites.base import Case, Dataset, Outcome, Suite, Unit

__all__ = [
    "Answer",
    "AuditReport",
    "Case",
    "Criterion",
    "Dataset",
    "Difference",
    "Event",
    "Figure",
    "Findings",
    "Grade",
    "Message",
    "Metric",
    "Outcome",
    "Rageval",
    "RagevalError",
    "Record",
    "Reply",
    "Request",
    "Suite",
    "Table",
    "Tokenizer",
    "Unit",
    "answer_text",
    "audit_task",
    "digest",
    "garbled_status",
    "seeded_order",
    "seeded_random",
]

# Loaded on first use: pytest imports this package in every project that has it installed.
_HOMES = {
    "core.errors": ("RagevalError",),
    "core.exchange": ("Message", "Reply", "Request", "Tokenizer"),
    "core.findings": ("Findings", "Table"),
    "core.metrics": ("Difference", "Figure", "Metric"),
    "core.records": ("Record",),
    "core.seeding": ("digest", "seeded_order", "seeded_random"),
    "plugin.fixture": ("Rageval",),
    "suites.audit": ("Event",),
    "suites.audit_report": ("AuditReport",),
    "suites.audit_task": ("audit_task",),
    "suites.base": ("Case", "Dataset", "Outcome", "Suite", "Unit"),
    "scoring.checks": ("Criterion",),
    "scoring.grade": ("Grade",),
    "scoring.question": ("Answer",),
    "scoring.replies": ("answer_text", "garbled_status"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
