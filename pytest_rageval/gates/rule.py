"""What green means: all that is gated was measured, and nothing measured is established as worse.

Each gate tests whatever was measured, and says what was not. Only here does that become a verdict.
"""

from dataclasses import dataclass

from pytest_rageval.core.settings import Settings
from pytest_rageval.runs.results import Change, Verdict


@dataclass(frozen=True)
class Evidence:
    """What one gate found."""

    verdict: Verdict
    """On what was measured; `not_run` when the command line left out all of it."""
    reason: str
    change: Change | None = None
    gap: str | None = None
    """Why that was only a part of what is gated."""
    ungated: bool = False
    """No result could fail against this baseline, so it is only shown."""
    deferred: bool = False
    """Not run by the user's own choice, as in a shard."""
    workings: str = ""
    """As in `GateResult`."""

    @property
    def unmeasured(self) -> bool:
        return self.verdict == "not_run" or (self.gap is not None and self.verdict != "fail")


def not_gated(why: str, change: Change | None = None) -> Evidence:
    return Evidence("inconclusive", f"Not gated: {why}", change, ungated=True)


def conclusion(found: Evidence, settings: Settings, *, asked_for: bool) -> Evidence:
    """`asked_for` marks a gate that the command line named, which must not go unmeasured."""
    if found.unmeasured:
        why = found.gap or found.reason
        if settings.require_gates:
            return Evidence("fail", f"It is not_run, and require_gates is set. {why}")
        return Evidence("fail" if asked_for and not found.deferred else "not_run", why)
    if found.verdict == "fail":
        partly = f" {found.gap} What did run is enough to fail." if found.gap else ""
        return Evidence("fail", found.reason + partly, found.change)
    if found.verdict == "inconclusive" and settings.fail_inconclusive and not found.ungated:
        why = f"Inconclusive, and fail_inconclusive is set. {found.reason}"
        return Evidence("fail", why, found.change)
    return found
