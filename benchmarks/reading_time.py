"""Whether the time to read a reply grows faster than its length.

python benchmarks/reading_time.py

A model that loops writes one thing thousands of times, and no reader may stall on that. Growth is
the time per character of a long reply over that of a short one: 1 is linear, and 16 is quadratic.
"""

import random
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace

from pytest_rageval.core.exchange import Reply
from pytest_rageval.scoring.answers import read_answer
from pytest_rageval.scoring.replies import answer_text
from pytest_rageval.suites.conflict import reading as conflict
from pytest_rageval.suites.coverage import arms
from pytest_rageval.suites.grounding.parsing import read_citations, read_verdict
from pytest_rageval.suites.idk.reading import read_choice
from pytest_rageval.suites.latent_list import scoring as latent_list
from pytest_rageval.suites.mrcr.grading import score_copy

WORDS = "a|the |A |one |not |but |Austen |theatre |supported |answer: |passage 1|March |a.pop("
BITS = [*WORDS.split("|"), *' \n*_.,-1[("{文は부بก', "1,", "[1", "](", "<think>", "I do not know "]
NAMES = SimpleNamespace(question="Who?", options=(), answers=("theatre",), foils=("Austen",))
OPTIONS = SimpleNamespace(
    question="Who?", options=(("A", "theatre"), ("B", "Austen")), answer="theatre", foil="Austen"
)
READERS: dict[str, Callable[[Reply], object]] = {
    "answer": lambda reply: read_answer(reply, ["Jane Austen", "7 days", "the theatres"], "Who?"),
    "yes_or_no": lambda reply: read_answer(reply, ["yes"]),
    "sentence": lambda reply: read_answer(reply, ["one play is not shown at theatre number 7"]),
    "verdict": lambda reply: (read_verdict(answer_text(reply)), read_citations(reply.text)),
    "conflict": lambda reply: [conflict.read_answer(item, reply) for item in (NAMES, OPTIONS)],
    "idk": lambda reply: read_choice(reply.text, ("theatre", "Austen", "one"), complete=False),
    "latent_list": lambda reply: [
        latent_list.read_answer(reply, SimpleNamespace(name=view)) for view in ("print", "sum")
    ],
    "mrcr": lambda reply: score_copy(reply, "A play at the theatre, by Austen.", "a", ["Another"]),
    "coverage": lambda reply: arms.named(reply.text, ["Austen", "A"]),
}
SHORT, TIMES, REPLIES = 800, 16, 10


def looping_replies(seed: str) -> Iterator[Callable[[int], Reply]]:
    """Functions from a length to a reply."""
    rng = random.Random(seed)
    for _ in range(REPLIES):
        start, end = ("".join(rng.choices(BITS, k=rng.randrange(3))) for _ in range(2))
        loop = "".join(rng.choices(BITS, k=rng.choice([1, 1, 2, 3])))
        yield lambda size, s=start, body=loop, e=end: Reply(s + body * (size // len(body)) + e)


def seconds(read: Callable[[Reply], object], make: Callable[[int], Reply], size: int) -> float:
    """The least of three tries. Each has a new length, so that none is cached."""
    tries = []
    for reply in map(make, (size, size + 20, size + 40)):
        start = time.process_time()
        read(reply)
        tries.append(time.process_time() - start)
    return min(tries)


def main() -> None:
    print(f"{'reader':12} {'growth':>6} {'ms':>7}  the reply with the most growth")
    for name, read in READERS.items():
        rows = []
        for make in looping_replies(name):
            short, long = (seconds(read, make, size) for size in (SHORT, SHORT * TIMES))
            rows.append((long / short / TIMES, long, make(30).text))
        growth, long, text = max(rows)
        print(f"{name:12} {growth:6.1f} {long * 1000:7.1f}  {text!r}")


if __name__ == "__main__":
    main()
