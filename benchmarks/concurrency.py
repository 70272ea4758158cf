"""300 questions to an app that waits 0.5 s, 16 at once, against the ideal time and a serial run.

python benchmarks/concurrency.py

Answering is the sum, over the batches, of the time from the first call's start to the last one's
end. The second figure adds what pytest and the scoring rules do between batches. The serial run
only checks results, and does not wait.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

QUESTIONS, WAIT, AT_ONCE = 300, 0.5, 16
EVAL = """
import asyncio, os, time, pytest

WAIT = float(os.environ["WAIT"])

def reply(question, began):
    with open("times.txt", "a") as log:
        log.write(f"{{os.environ['PYTEST_CURRENT_TEST']}},{{began}},{{time.time()}}\\n")
    n = int(question.split()[-1][:-1])
    found = [f"Door {{n}} opens with code{{n}}x."] if n % 4 else ["Doors are green."]
    return f"code{{n}}x" if n % 3 else "I don't know.", found

def plain(question):
    began = time.time()
    time.sleep(WAIT)
    return reply(question, began)

async def asynchronous(question):
    began = time.time()
    await asyncio.sleep(WAIT)
    return reply(question, began)

@pytest.fixture
def fixture():
    return lambda question: plain(question)

@pytest.mark.rageval("pipeline", pipeline={pipeline})
def test_app(case, rageval):
    rageval.run(case)
"""


def run(folder: Path, pipeline: str, at_once: int, wait: float) -> tuple[float, float, dict]:
    """The seconds of answering, those from the first call to the last, and the results."""
    (folder / "test_app.py").write_text(EVAL.format(pipeline=pipeline))
    (folder / "times.txt").write_text("")
    flags = [
        "--rageval-data=pipeline=doors.csv",
        "--rageval-out=run",
        "--rageval-set=entailment=none",
    ]
    flags += [f"--rageval-set=pipeline.concurrency={at_once}"]
    subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-q", *flags],
        cwd=folder,
        env={**os.environ, "WAIT": str(wait)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    batches: dict[str, list[float]] = {}
    for line in (folder / "times.txt").read_text().splitlines():
        test, *ends = line.split(",")
        batches.setdefault(test, []).extend(map(float, ends))
    times = [time for batch in batches.values() for time in batch]
    assert len(times) == 2 * QUESTIONS
    answering = sum(max(batch) - min(batch) for batch in batches.values())
    results = {}
    for record in map(json.loads, (folder / "run" / "records.jsonl").read_text().splitlines()):
        del record["values"]["seconds"]
        results[record["case"]] = record["exchanges"][0]["reply"], record["values"]
    return answering, max(times) - min(times), results


def main() -> None:
    ideal = QUESTIONS * WAIT / AT_ONCE
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [
            f"What opens door {n}?,code{n}x,Door {n} opens with code{n}x." for n in range(QUESTIONS)
        ]
        (folder / "doors.csv").write_text("\n".join(["question,answer,context", *rows]))
        *_, serial = run(folder, "plain", 1, 0)
        for pipeline in ("plain", "asynchronous", '"fixture"'):
            seconds, whole, results = run(folder, pipeline, AT_ONCE, WAIT)
            same = "equal" if results == serial else "DIFFER FROM"
            print(
                f"{pipeline}: {seconds:.1f} s, {seconds / ideal:.2f} times the ideal "
                f"{ideal:.1f} s; {whole:.1f} s in all; results {same} the serial run's"
            )


if __name__ == "__main__":
    main()
