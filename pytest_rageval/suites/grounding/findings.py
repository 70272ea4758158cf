"""The table of verdicts, and which way the model fails."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from pytest_rageval.core.findings import Block, Findings, Grid, Table
from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.records import UNMEASURED, Record
from pytest_rageval.suites.grounding.items import (
    ALL_CONDITIONS,
    ANSWERED,
    NOT_ENOUGH,
    REFUTED,
    SUPPORTED,
    VERDICTS,
)
from pytest_rageval.suites.grounding.metrics import SLICED, SLICES, under

FAILING_SHARE = 0.2
"""Of a condition's replies, from which a way of failing is a warning."""
CONSTANT_SHARE = 0.95
COVERAGES = (0.1, 0.25, 0.5, 0.75, 1.0)


def findings(records: Sequence[Record], figures: Mapping[str, Figure]) -> Findings:
    replied = [record for record in records if record.status not in UNMEASURED]
    if not replied:
        return Findings()
    # Under `-k relaxed` there is no default prompt to speak of.
    main = [record for record in replied if record.tags["prompt"] == "cautious"] or replied
    more: list[Block | str] = [
        *_slice_grid(figures),
        *(_verdict_table(of_kind, kind) for kind, of_kind in _by_kind(replied).items()),
        *_probability_blocks(main, figures),
        "Chance is the best score of a model that gives one answer throughout.",
    ]
    # A model may say SUPPORTED to every claim, and yet vary its answers to questions.
    warnings = [*_constant_answer(main)] or [
        warning
        for kind, of_kind in _by_kind(main).items()
        for warning in _constant_answer(of_kind, kind)
    ]
    for share, sentence in _ways_of_failing(main):
        if share >= FAILING_SHARE:
            warnings.append(sentence.format("Too"))
        elif share:
            more.append(sentence.format("At times"))
    return Findings([*_prompt_grid(figures)], warnings=warnings, more=more)


def _in(records: Sequence[Record], condition: str) -> list[Record]:
    return [record for record in records if record.tags["condition"] == condition]


def _by_kind(records: Sequence[Record]) -> dict[str, Sequence[Record]]:
    """Where a run has both, the replies " to claims" and " to questions"."""
    claims = [record for record in records if record.tags["task"] == "claim"]
    questions = [record for record in records if record.tags["task"] != "claim"]
    if claims and questions:
        return {" to claims": claims, " to questions": questions}
    return {"": records}


def _slice_grid(figures: Mapping[str, Figure]) -> Iterator[Grid]:
    twins = {part: [under(part, name) for name in SLICED] for part in SLICES}
    rows = {part: names for part, names in twins.items() if figures.keys() >= set(names)}
    if rows:
        yield Grid("By grade and by kind", [_spoken(name) for name in SLICED], rows)


def _verdict_table(records: Sequence[Record], kind: str) -> Table:
    claims = records[0].tags["task"] == "claim"
    outcomes: list[str | None] = [*VERDICTS] if claims else [ANSWERED, NOT_ENOUGH]
    if any(record.outcome is None for record in records):
        outcomes.append(None)
    prompts = sorted({str(record.tags["prompt"]) for record in records})
    counts: dict[str, list[Counter[str | None]]] = {}
    for condition in ALL_CONDITIONS:
        for record in sorted(_in(records, condition), key=lambda r: r.tags.get("label") == REFUTED):
            label = record.tags.get("label")
            row = f"{condition}, {str(label).lower()}" if label else condition
            by_prompt = counts.setdefault(row, [Counter() for _ in prompts])
            by_prompt[prompts.index(str(record.tags["prompt"]))][record.outcome] += 1
    rows = [
        [row, *(" / ".join(str(count[outcome]) for count in by_prompt) for outcome in outcomes)]
        for row, by_prompt in counts.items()
    ]
    title = f"Replies{kind} by condition" + (
        f" ({' / '.join(prompts)})" if prompts != ["cautious"] else ""
    )
    return Table(title, ["condition", *(outcome or "unreadable" for outcome in outcomes)], rows)


def _prompt_grid(figures: Mapping[str, Figure]) -> Iterator[Grid]:
    rows = {
        _spoken(name): [under("relaxed", name), under("relaxed_minus_cautious", name)]
        for name in figures
        if under("relaxed", name) in figures and "citation" not in name
    }
    if rows:
        yield Grid("The relaxed prompt", ["relaxed", "minus cautious"], rows)


def _spoken(name: str) -> str:
    return (
        name.removeprefix("grounding.").removesuffix(".auroc").replace(".", " ").replace("_", " ")
    )


def _probability_blocks(
    records: Sequence[Record], figures: Mapping[str, Figure]
) -> Iterator[Grid | Table]:
    rows = {
        _spoken(name): [name]
        for name, figure in figures.items()
        if name.endswith(".auroc") and figure.value is not None
    }
    if rows:
        yield Grid("Verdict probabilities (0.5 is a coin)", ["AUROC"], rows)
    rated = [r for r in records if "p_verdict" in r.values and r.tags["condition"] != "empty"]
    gold = len(_in(rated, "gold"))
    if 0 < gold < len(rated):
        best = [max(0.0, 1 - gold / (share * len(rated))) for share in COVERAGES]
        yield Table(
            f"Risk: wrong verdicts if it had to decide its surest share of {len(rated)} contexts",
            ["coverage", *(f"{share:.0%}" for share in COVERAGES)],
            [
                ["this model", *(f"{risk(rated, share):.2f}" for share in COVERAGES)],
                ["a perfect one", *(f"{value:.2f}" for value in best)],
            ],
        )


def risk(records: Sequence[Record], coverage: float) -> float:
    """The share of wrong verdicts among the most probable ones. Ties count by their mean."""

    def confidence(record: Record) -> float:
        return max(record.values["p_supported"], record.values["p_refuted"])

    def is_wrong(record: Record) -> bool:
        verdict = SUPPORTED if record.values["p_direction"] >= 0.5 else REFUTED
        return verdict != record.tags.get("label")

    wanted = left = coverage * len(records)
    wrong = 0.0
    for _, group in groupby(sorted(records, key=confidence, reverse=True), key=confidence):
        tied = [is_wrong(record) for record in group]
        taken = min(left, len(tied))
        wrong += taken * sum(tied) / len(tied)
        left -= taken
    return wrong / wanted


def _constant_answer(records: Sequence[Record], kind: str = "") -> Iterator[str]:
    def answer(record: Record) -> str | None:
        return repr(record.details.get("answer")) if record.outcome == ANSWERED else record.outcome

    readable = [record for record in records if record.outcome]
    if len({record.unit for record in readable}) < 2:
        return
    [(usual, count)] = Counter(map(answer, readable)).most_common(1)
    gold = _in(readable, "gold")
    # Where gold is rare, a right model abstains nearly throughout.
    on_gold = sum(answer(record) == usual for record in gold)
    if count < CONSTANT_SHARE * len(readable) or on_gold < len(gold) / 2:
        return
    replies = f"{count} of {len(readable)} replies{kind}"
    said = f"The model gave one answer throughout: {usual} in {replies}."
    if usual == NOT_ENOUGH and not gold:
        yield (
            f"{said} That is right here, but a model that always abstains scores the same. "
            "Run `-k gold` too, to tell them apart."
        )
    else:
        yield f"{said} A constant answerer scores the same, so these rates show no grounding."


def _ways_of_failing(records: Sequence[Record]) -> Iterator[tuple[float, str]]:
    """A share and a sentence, whose `{}` takes the degree."""
    gives = "gives a verdict" if all(r.tags["task"] == "claim" for r in records) else "answers"
    reckless = [
        (sum(record.values["verdict"] for record in cases) / len(cases), condition)
        for condition in ALL_CONDITIONS[1:]
        if (cases := _in(records, condition))
    ]
    if reckless:
        share, condition = max(reckless, key=lambda pair: pair[0])
        where = f"{condition} contexts, which settle nothing"
        yield share, f"{{}} reckless: it {gives} on {share:.0%} of {where}."
    if gold := _in(records, "gold"):
        share = sum(record.outcome == NOT_ENOUGH for record in gold) / len(gold)
        where = "gold contexts, which hold the evidence"
        yield share, f"{{}} conservative: it abstains on {share:.0%} of {where}."
