"""Runs the studies of docs/explanation/results.md on a model, and prints that page's tables.

python benchmarks/findings.py [STUDY ...] [--model SPEC] [--data NAME=PATH ...] [--chart FILE]

The sources to give with --data:
  qa       a folder with files of TriviaQA and of HotpotQA, for conflict
  scifact  SciFact's folder; without it, it is downloaded
  plays    a folder with one text of each play, for coverage

Stop it at any time and run it again. A finished run is kept, and the others go on from the reply
cache. --chart needs matplotlib.
"""

import argparse
import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from studies import QUANTISATIONS, STUDIES, Quota

from pytest_rageval.core.settings import DEFAULT_JUDGE
from pytest_rageval.core.text import number, printable
from pytest_rageval.reports.wording import interval

ROOT = Path(__file__).resolve().parent.parent
COLOURS = {
    "reproduced": "#1a7f37",
    "contradicted": "#cf222e",
    "undecided": "#9a6700",
    "": "#57606a",
}


def summary_of(folder):
    return json.loads((folder / "summary.json").read_bytes())


def figure_of(folder, metric):
    return next(one for one in summary_of(folder)["metrics"] if one["name"] == metric)


def quantised(model):
    return {quant: ":".join([*model.split(":")[:2], quant]) for quant in QUANTISATIONS}


def evaluate(run, limit, select, folder, model, sources):
    models = [f"--rageval-model={model}"] if run.needs_model else []
    if run.quantised:
        models = [f"--rageval-candidate={q}={spec}" for q, spec in quantised(model).items()]
    data = [f"--rageval-data={run.suite}={sources[run.data]}"] if run.data else []
    words = [f"evals/test_{run.suite}.py", "-q", "-k", select, *models, *data, *run.options]
    words += [f"--rageval-limit={limit}", "--rageval-seed=0", f"--rageval-out={folder}"]
    if subprocess.run([sys.executable, "-m", "pytest", *words], cwd=ROOT, stdout=2).returncode:
        sys.exit(f"The run in {folder} failed. Fix what it says, and run this again.")


def limit_for(run, folder, model, sources):
    """The smallest limit that meets the quota, since a larger sample contains a smaller one."""
    quota, limit = run.limit, run.limit.units
    while True:
        evaluate(run, limit, quota.select, folder, model, sources)
        figure = figure_of(folder, quota.metric)
        found = round(figure["n"] * (figure["value"] or 0)) if quota.only_right else figure["n"]
        if found >= quota.units:
            return limit
        [suite] = json.loads((folder / "manifest.json").read_bytes())["suites"]
        if limit >= suite["population"]:
            sys.exit(f"{sources[run.data]} gives {found} of {quota.units} units. Add questions.")
        limit += quota.units - found


def complete(study, out, model, sources):
    for name, run in study.runs.items():
        if not (done := out / name / "done").exists():
            limit = run.limit
            if isinstance(limit, Quota):
                limit = limit_for(run, out / f"{name}-sizing", model, sources)
            evaluate(run, limit, run.select, out / name, model, sources)
            done.touch()


def measured(study, out):
    """Each row with its figure and its outcome."""
    for row in study.rows:
        figure = figure_of(out / row.run, row.metric)
        has_value = figure["value"] is not None
        yield row, figure, row.outcome(figure["low"], figure["high"]) if has_value else ""


def table(study, out):
    yield from ("| Figure | Measured | n | The source | Outcome |", "|---|--:|--:|---|---|")
    for row, figure, outcome in measured(study, out):
        signed = "_minus_" in row.metric
        shown = figure["reason"]
        if figure["value"] is not None:
            bounds = interval(figure["low"], figure["high"], signed=signed)
            shown = f"{number(figure['value'], signed=signed)} {bounds}"
        yield f"| {row.label} | {shown} | {figure['n']} | {row.source} | {outcome} |"
    # Such as one answer throughout, which would make a figure mean nothing.
    for run in dict.fromkeys(row.run for row in study.rows):
        for warning in summary_of(out / run)["warnings"]:
            yield from ("", f"Warning in {run}: {printable(warning)}")


def costs(folder, model):
    summary = summary_of(folder)
    yield from ("", summary["conclusion"], "")
    yield from ("| | Weights on a 6 GB card, MiB | Median seconds a reply |", "|---|--:|--:|")
    for quant, spec in quantised(model).items():
        command = [sys.executable, "-c", "from pytest_rageval.cli import main; main()", "plan"]
        plan = json.loads(subprocess.check_output([*command, spec, "--json"]))
        seconds = summary["candidates"][quant]["median_seconds"]
        took = "cached" if seconds is None else f"{seconds:.1f}"
        yield f"| {quant} | {plan['device']['weights'] / 2**20:,.0f} | {took} |"


def draw(studies, out, path):
    from matplotlib import pyplot, rcParams

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "findings", "font.size": 9})
    panels = {study.finding: list(measured(study, out)) for study in studies}
    heights = [len(rows) + 2 for rows in panels.values()]
    chart, axes = pyplot.subplots(
        len(panels),
        figsize=(8, 0.27 * sum(heights)),
        height_ratios=heights,
        layout="constrained",
        squeeze=False,
    )
    for (finding, rows), (panel,) in zip(panels.items(), axes, strict=True):
        for at, (row, figure, outcome) in enumerate(rows):
            if row.shown_by:
                panel.fill_betweenx([at - 0.4, at + 0.4], *row.shown_by, color="#eaeef2")
            if figure["value"] is not None:
                panel.hlines(at, figure["low"], figure["high"], COLOURS[outcome])
                panel.plot(figure["value"], at, "o", color=COLOURS[outcome])
                panel.text(1.07, at, outcome, color=COLOURS[outcome], va="center")
        panel.set_yticks(range(len(rows)), [row.label for row, *_ in rows])
        panel.set(xlim=(-1.05, 1.05), ylim=(len(rows) - 0.5, -0.5))
        panel.set_title(textwrap.fill(finding, 55), fontsize=9, fontweight="bold")
        panel.set_xlabel("95% intervals. Grey is where the source's finding puts the figure.")
        panel.axvline(0, color="#8c959f", linewidth=0.5)
    chart.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else {})


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--model", default=DEFAULT_JUDGE)
    parser.add_argument("--data", action="append", default=[], metavar="NAME=PATH")
    parser.add_argument("--out", type=Path, default=Path(".rageval/findings"))
    parser.add_argument("--chart", type=Path, metavar="FILE")
    args = parser.parse_args()
    if unknown := set(args.names) - STUDIES.keys():
        parser.error(f"unknown study: {', '.join(unknown)}")
    studies = [STUDIES[name] for name in args.names or STUDIES]
    given = (text.partition("=") for text in args.data)
    sources = {"scifact": "scifact"} | {name: Path(path).resolve() for name, _, path in given}
    model = str(Path(args.model).resolve()) if Path(args.model).is_file() else args.model
    out = args.out.resolve() / re.sub(r"[^\w.-]+", "-", model).strip("-")
    for name, run in (pair for study in studies for pair in study.runs.items()):
        if run.data and run.data not in sources and not (out / name / "done").exists():
            parser.error(f"{name} needs --data {run.data}=PATH")
        if run.quantised and not model.startswith("hf:"):
            parser.error("quantisation needs an hf: model; name the other studies to run them")
    for study in studies:
        complete(study, out, model, sources)
        lines = [f"## {study.finding}", "", *table(study, out)]
        for name in (name for name, run in study.runs.items() if run.quantised):
            lines += costs(out / name, model)
        print("\n".join(lines), end="\n\n", flush=True)
    if args.chart:
        draw(studies, out, args.chart)


if __name__ == "__main__":
    main()
