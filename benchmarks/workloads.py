"""The evals that the speed benchmarks run. It is also the eval file of the judge's workload."""

import json
from dataclasses import dataclass

import pytest
from engine_probe import ROOT, TINY_MODEL


@dataclass(frozen=True)
class Workload:
    suite: str
    units: int
    options: tuple = ()
    model: str = TINY_MODEL

    def arguments(self, model, folder, scale=1.0):
        """For pytest. `folder` takes the data that is written for the run."""
        units = max(1, round(self.units * scale))
        common = [*self.options, f"--rageval-limit={units}", "--rageval-no-cache"]
        common.append("--rageval-set=entailment=none")  # The rivals score nothing.
        if self.suite != "logs":
            return [f"evals/test_{self.suite}.py", *common]
        log = _write_log(folder / "log.jsonl")
        return [__file__, f"--rageval-data=logs={log}", f"--rageval-judge={model}", *common]


def _write_log(path):
    """Answers of three sentences to the starter questions."""
    lines = (ROOT / "fixtures/grounding/graded.jsonl").read_text("utf-8").splitlines()
    with path.open("w", encoding="utf-8") as log:
        for row in map(json.loads, lines):
            if "question" in row:
                passages = row["evidence"] + row["distractors"]
                response = (
                    f"It should be {row['answers'][0]}, or something close to that. "
                    f"The help pages also mention this: {passages[-1].split('. ')[0].rstrip('.')}. "
                    "Older versions may behave differently."
                )
                logged = {"id": row["id"], "question": row["question"], "response": response}
                print(
                    json.dumps(logged | {"reference": row["answers"], "contexts": passages}),
                    file=log,
                )
    return path


@pytest.mark.rageval("logs")
def test_logs(case, rageval):
    rageval.run(case)
