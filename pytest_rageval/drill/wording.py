"""A drill's findings in words, for the terminal and the run's report alike."""

from collections.abc import Iterator

from pytest_rageval.core.findings import Findings, Table
from pytest_rageval.core.text import counted
from pytest_rageval.drill.trials import Drill, Finding
from pytest_rageval.runs.results import Section


def tables(found: Drill) -> Iterator[Table]:
    """For each suite, the faults under its title, and then the harmless changes."""
    for suite, units in dict.fromkeys((each.suite, each.units) for each in found.findings):
        title = f"{suite}: {counted(units, 'question')}, {counted(len(found.gates), 'gate')}"
        for harmless, header in (
            (False, ["fault", "caught from"]),
            (True, ["harmless", "the run"]),
        ):
            own = [f for f in found.findings if (f.suite, f.harmless) == (suite, harmless)]
            rows = [[each.change, _caught(each), each.gate or ""] for each in own]
            yield Table("" if harmless else title, [*header, "gate"], rows)


def remedies(found: Drill) -> list[str]:
    return [f"{each.change.capitalize()}: {each.remedy}" for each in found.findings if each.failed]


def verdict(found: Drill) -> str:
    if not (failures := [each for each in found.findings if each.failed]):
        return (
            "drill passed: from the share shown, each fault turns the run red four times in five."
        )
    never = sum(not each.harmless for each in failures)
    alarms = counted(len(failures) - never, "false alarm")
    return f"drill FAILED: {counted(never, 'fault')} never caught, {alarms}."


def drill_section(found: Drill) -> Section:
    more = [f"It applied these gates, with this run as baseline: {', '.join(found.gates)}."]
    findings = Findings([*tables(found)], found.notes, remedies(found), more)
    return Section("drill", verdict(found).removeprefix("drill "), (), {}, findings)


def _caught(finding: Finding) -> str:
    if not finding.applies_to:
        return "does not apply"
    if finding.harmless:
        return "RED" if finding.red_at else "stays green"
    if not finding.red_at:
        return "never"
    return f"{100 * finding.red_at / finding.units:.3g}% ({finding.red_at:,})"
