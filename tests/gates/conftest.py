"""Runs made straight from scores, so that a gate's arithmetic needs no pytest run."""

import json
from dataclasses import replace

import pytest

from pytest_rageval.cli import main
from pytest_rageval.core.manifest import Cell, Manifest, SuiteInfo
from pytest_rageval.core.metrics import Auroc, Difference, Metric
from pytest_rageval.core.records import Record
from pytest_rageval.core.settings import Settings
from pytest_rageval.gates.decide import decide_gates, prepare_gates
from pytest_rageval.runs.folder import Run, RunWriter
from pytest_rageval.runs.serial import record_line

MODEL = {"name": "big", "kind": "gguf", "hash": "aa", "engine": {"slots": 4, "device": "cpu"}}


def _metrics(suite, sides):
    metrics = [
        Metric(f"{suite}.{side}.rate", {"side": side}, better=better, headline=True)
        for side in sides
        for better in ["lower" if side == "misled" else "higher"]
    ]
    metrics.append(Metric(f"{suite}.all.rate"))
    if "other" in sides:
        first, second = f"{suite}.clean.rate", f"{suite}.other.rate"
        metrics.append(Difference(f"{suite}.gap.rate", first, second))
        metrics.append(Auroc(f"{suite}.gap.auroc", "x", {"side": "clean"}, {"side": "other"}))
    return [replace(m, value="x") if isinstance(m, Metric) else m for m in metrics]


def _record(suite, side, unit, value):
    """A value is a number, a status, or None for a case outside the denominator."""
    status = value if isinstance(value, str) else "scored"
    number = 0.0 if isinstance(value, str) else value
    measured = status not in ("overflow", "error")
    return Record(
        *(f"{suite}/u{unit}/{side}", suite, f"u{unit}", f"content{unit}", {"side": side}, status),
        outcome="answer",
        score=(number or 0.0) if measured else None,
        values={"x": number, "unused": 0.123} if measured and number is not None else {},
        problem=None if measured else "it broke",
        exchanges=[{"messages": [{"role": "user", "content": "PROMPT"}], "reply": "REPLY"}],
    )


class Lab:
    def __init__(self, path, capsys):
        self.path, self._capsys, self._saved = path, capsys, 0

    def run(self, suite="s", deselected=None, info=None, manifest=None, **sides):
        """Each keyword is a slice with a value per unit. `misled` is better lower."""
        count = max(map(len, sides.values()))
        records = [
            _record(suite, side, unit, values[unit])
            for unit in range(count)
            for side, values in sides.items()
            if unit < len(values)
        ]
        cells = [
            Cell(
                {"side": side},
                [record.case for record in records if record.tags["side"] == side],
                (deselected or {}).get(side, 0),
            )
            for side in sides
        ]
        units = {record.unit: record.content for record in records}
        made = SuiteInfo(suite, "test", "data", "p", {}, _metrics(suite, sides), cells, units)
        whole = Manifest("1", "", "finished", MODEL, 0, {}, {}, [replace(made, **(info or {}))])
        return Run(replace(whole, **(manifest or {})), records)

    def save(self, run):
        self._saved += 1
        writer = RunWriter(self.path / f"stored{self._saved}", run.manifest)
        for record in run.records:
            writer.append(record_line(record))
        writer.close()
        return writer.folder

    def prepare(self, run, before=None, open_metrics=False, **keys):
        if before is not None:
            keys["baseline"] = self.save(before) if isinstance(before, Run) else before
        return prepare_gates(Settings(**keys), run.manifest, open_metrics)

    def report(self, run, before=None, **keys):
        return decide_gates(self.prepare(run, before, **keys), run)

    def verdicts(self, run, before=None, **keys):
        return [result.verdict for result in self.report(run, before, **keys).results]

    def only(self, run, before=None, **keys):
        (result,) = self.report(run, before, **keys).results
        return result

    def cli(self, *words):
        """The exit status, and the output on one line, or parsed with --json."""
        self._capsys.readouterr()
        status = main(list(map(str, words)))
        out, err = self._capsys.readouterr()
        return status, json.loads(out) if "--json" in words else " ".join((out + err).split())


@pytest.fixture
def lab(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path, capsys)
