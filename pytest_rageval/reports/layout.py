"""A summary as tables and sentences, for the terminal and Markdown alike.

Each part is shown at once, or is `more`: for `-v`, and folded away in Markdown.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_rageval.core.findings import Block, Excerpt, Grid, Table
from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.records import question_of
from pytest_rageval.core.text import printable, shown_path
from pytest_rageval.reports import wording
from pytest_rageval.runs.results import GateResult, Miss, Section, Summary

_MOST_ROWS = 9
"""A suite with more metrics shows only the headline and gated ones at once."""
_CASES_SHOWN = 3
_CAUSE_LINES = 4
"""The rarest causes share the last."""


@dataclass(frozen=True)
class Text:
    text: str
    kind: Literal["note", "warning", "verdict", "gate", "cause", "case", "command"] = "note"
    verdict: str = ""


Part = Text | Table | Excerpt


def section_heading(summary: Summary, section: Section, *, verbose: bool) -> str:
    """What follows the suite's name."""
    hidden = 0 if verbose else len(_rows(summary, section)[1])
    more = f" ({hidden:,} more in the report)" if hidden else ""
    return wording.section_text(section) + more


def section_parts(summary: Summary, section: Section) -> tuple[list[Part], list[Part]]:
    """What is shown at once, and the rest."""
    (first, rest), found = _rows(summary, section), section.findings
    main = [*_figure_table(summary, first, ""), *_as_text(summary, found.blocks)]
    more = [*_figure_table(summary, rest, "More figures"), *_as_text(summary, found.more)]
    (more if _fell(summary) else main).extend(map(Text, found.notes))
    return [*main, *(Text(warning, "warning") for warning in found.warnings)], more


def run_parts(summary: Summary) -> tuple[list[Part], list[Part]]:
    """On the run as a whole: what is shown at once, and the rest."""
    main: list[Part] = [runs_table(summary)] if summary.kind == "history" else []
    more: list[Part] = [Text(text) for text in wording.methods(summary)]
    (more if _fell(summary) else main).extend(map(Text, summary.notes))
    main += map(Text, summary.gates.notes)
    (more if summary.failed else main).extend(map(Text, summary.advice))
    main += (Text(text, "warning") for text in (*summary.warnings, *summary.gates.warnings))
    if summary.partial:
        main.append(Text(f"Partial run: {'; '.join(summary.partial)}.", "warning"))
    for gate in summary.gates.results:
        change = f", {wording.change_text(gate.change)}" if gate.change else ""
        more.append(_gate_text(gate.verdict, wording.gate_title(gate) + change, gate.reason))
    return main, more


def verdict_parts(summary: Summary, folder: str, *, verbose: bool = False) -> Iterator[Text]:
    """What failed, why, and what to do. `folder` names the run in a command."""
    for name, run in summary.runs.items():
        verdict, words = wording.standing(run)
        if verdict != "none":
            yield Text(" ".join([f"{name}: {words}.", *wording.faults(run)]), "gate", verdict)
    if not verbose:
        yield from _gate_remarks(summary)
    for problem in summary.problems:
        yield Text(f"run FAILED: {problem}", "verdict", "fail")
    if text := wording.verdict_text(summary):
        yield Text(text, "verdict", wording.standing(summary)[0])
    if misses := wording.misses_to_explain(summary):
        yield from _cause_lines(misses)
        case = next(iter(wording.by_cause(misses).values()))[0].record.case
        yield Text(shlex.join(["rageval", "show", folder, case]), "command")
    elif summary.kind == "run" and not (summary.gates.results or summary.failed or summary.partial):
        yield Text("No gate is set. To catch a drop from here, save this run: `rageval baseline`.")


def runs_table(summary: Summary) -> Table:
    """The runs of a history, or the candidates, without the columns that say nothing."""
    rows = []
    for name, run in summary.every_run.items():
        row = {"": name, "verdict": wording.standing(run)[1], "model": run.title}
        if summary.kind == "history":
            row |= {
                "started (UTC)": run.started[:16].replace("T", " "),
                "commit": wording.commit(run),
                "branch": str(run.revision.get("branch", "")),
                "label": run.label,
                "folder": shown_path(run.folder) if run.folder else "",
            }
        rows.append(row)
    header = [key for key in rows[0] if any(row[key] for row in rows)]
    if len({row["model"] for row in rows}) == 1:
        header.remove("model")
    title = "Runs, oldest first" if summary.kind == "history" else "Candidates"
    return Table(title, header, [[row[key] for key in header] for row in rows])


def _fell(summary: Summary) -> bool:
    """Such a run's screen is kept for what got worse, and why."""
    return summary.failed and bool(summary.worse)


def _rows(summary: Summary, section: Section) -> tuple[list[str], list[str]]:
    """The metrics that are shown at once, and the rest."""
    names = wording.rows_of(summary, section)
    gated = {gate.metric for gate in summary.gates.results}
    first = [name for name in names if name in gated or summary.metrics[name].headline]
    if len(names) <= _MOST_ROWS or not first:
        return names, []
    return first, [name for name in names if name not in first]


def _figure_table(summary: Summary, names: Sequence[str], title: str) -> Iterator[Table | Text]:
    """Without the columns that nothing fills."""
    rows = []
    for name in names:
        figure, signed = summary.figures[name], wording.is_signed(summary, name)
        gates = [gate for gate in summary.gates.results if gate.metric == name]
        lower = summary.metrics[name].better == "lower" and not (figure.unit or figure.reason)
        rows.append(
            [
                wording.label(name),
                wording.number(figure.value, signed=signed),
                wording.interval(figure.low, figure.high, signed=signed),
                "" if figure.value is None else str(figure.n),
                "" if figure.chance is None else wording.number(figure.chance),
                ", ".join(_gate_cell(gate, figure) for gate in gates if gate.kind == "regression"),
                ", ".join(_gate_cell(gate, figure) for gate in gates if gate.kind == "threshold"),
                wording.remarks(figure) or ("lower is better" if lower else ""),
            ]
        )
    header = ["", "value", "95% interval", "n", "chance", "vs baseline", "threshold", ""]
    if kept := [i for i in range(len(header)) if any(row[i] for row in rows)]:
        yield Table(title, [header[i] for i in kept], [[row[i] for i in kept] for row in rows])
    if any("*" in row[header.index("vs baseline")] for row in rows):
        yield Text("* with unreadable replies as the worst value, as gates count them")


def _gate_cell(gate: GateResult, figure: Figure) -> str:
    verdict = wording.VERDICT_WORDS[gate.verdict]
    if gate.kind == "threshold":
        return f"{gate.rule} {verdict}"
    if change := gate.change:
        moved, was = wording.number(change.value, signed=True), wording.number(change.before)
        now = wording.number(change.after)
        if figure.garbled and now != wording.number(figure.value):
            return f"{moved} ({was} to {now}*) {verdict}"
        return f"{moved} (was {was}) {verdict}"
    return verdict


def _as_text(summary: Summary, blocks: Sequence[Block | str]) -> Iterator[Part]:
    """Charts are for HTML."""
    for block in blocks:
        if isinstance(block, str):
            yield Text(block)
        elif isinstance(block, Grid):
            yield _grid_table(summary, block)
        elif isinstance(block, Table | Excerpt):
            yield block


def _grid_table(summary: Summary, grid: Grid) -> Table:
    def cell(name: str | None) -> str:
        if name is None:
            return ""
        return wording.figure_cell(summary.figures[name], signed=wording.is_signed(summary, name))

    rows = [[label, *map(cell, names)] for label, names in grid.rows.items()]
    figures = [summary.figures[name] for names in grid.rows.values() for name in names if name]
    asides = [f"n/a: {reason}" for reason in dict.fromkeys(f.reason for f in figures if f.reason)]
    if any(text.endswith("*") for row in rows for text in row[1:]):
        asides.append("*: some cases are left out")
    title = f"{grid.title} ({'; '.join(asides)})".strip() if asides else grid.title
    return Table(title, ["", *grid.columns], rows)


def _gate_text(verdict: str, names: str, reason: str) -> Text:
    return Text(f"{wording.VERDICT_WORDS[verdict]}: {names}. {reason}", "gate", verdict)


def _gate_remarks(summary: Summary) -> Iterator[Text]:
    """What the gates' rows do not tell. Gates with the same reason share a line."""
    alike: dict[tuple[str, str], list[str]] = {}
    for gate in summary.gates.results:
        reason = gate.reason
        for said in (gate.workings, *summary.problems):
            reason = reason.replace(said, "")
        if (reason := " ".join(reason.split())) and (gate.verdict == "fail" or not _fell(summary)):
            alike.setdefault((gate.verdict, reason), []).append(wording.gate_title(gate))
    for (verdict, reason), names in alike.items():
        every = len(names) == len(summary.gates.results) > 1
        yield _gate_text(verdict, "every gate" if every else ", ".join(names), reason)
    open_gates = [g for g in summary.gates.results if g.verdict == "inconclusive" and g.workings]
    if (changes := [gate.change for gate in open_gates if gate.change]) and not summary.failed:
        text = "Inconclusive: a drop is neither shown nor ruled out."
        if all(change.detectable for change in changes):
            text += f" One under {max(c.detectable or 0 for c in changes):.2f} can go unseen."
        if all(change.units_needed for change in changes):
            text += f" About {max(c.units_needed or 0 for c in changes):,} units would settle it."
        yield Text(text, "note", "inconclusive")


def _cause_lines(misses: Sequence[Miss]) -> Iterator[Text]:
    """Each cause with its count, and the first cases of the commonest causes."""
    grouped = wording.by_cause(misses)
    each = 1 if len(grouped) > 1 else _CASES_SHOWN
    shown: set[str] = set()
    counts = [f"{cause}: {len(own):,}" for cause, own in grouped.items()]
    counts[_CAUSE_LINES - 1 :] = ["; ".join(counts[_CAUSE_LINES - 1 :])]
    for count, own in zip(counts, grouped.values(), strict=False):
        yield Text(count, "cause")
        questions = dict.fromkeys(question_of(miss.record) for miss in own)
        for question in [text for text in questions if text not in shown][:each]:
            if len(shown) < min(_CASES_SHOWN, max(1, 5 - len(grouped))):
                shown.add(question)
                yield Text(printable(question, 88), "case")
