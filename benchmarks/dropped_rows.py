"""Whether a model knows the questions that conflict keeps better than those that it drops.

python benchmarks/dropped_rows.py SOURCE [--model SPEC] [--kept N] [--dropped N]

Both are asked closed-book, and read against the file's own answers. Only eligible rows count.
"""

import argparse

from pytest_rageval import Message, Request, answer_text, seeded_order
from pytest_rageval.core.settings import DEFAULT_JUDGE, Settings
from pytest_rageval.core.text import number
from pytest_rageval.models import open_model
from pytest_rageval.reports.wording import interval
from pytest_rageval.scoring.references import affirmed
from pytest_rageval.scoring.refusals import offered
from pytest_rageval.stats.intervals import ratio_interval
from pytest_rageval.suites.conflict import Conflict
from pytest_rageval.suites.conflict.data import load
from pytest_rageval.suites.conflict.data.editor import answer_names
from pytest_rageval.suites.conflict.data.readers import read_questions
from pytest_rageval.suites.conflict.data.sources import source_files


def known(model, suite, questions):
    prompts = (suite.prompt("closed_book", question=one.text) for one in questions)
    requests = [Request((Message("user", text),), suite.options.max_tokens) for text in prompts]
    replies = dict(model.stream(requests))
    return [
        bool(affirmed(offered(answer_text(replies[at])), {"right": answer_names(one)}, one.text))
        for at, one in enumerate(questions)
    ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", help="as for --rageval-data conflict=")
    parser.add_argument("--model", default=DEFAULT_JUDGE)
    parser.add_argument("--kept", type=int, default=289)
    parser.add_argument("--dropped", type=int, default=60)
    args = parser.parse_args()
    settings = Settings(model=args.model)
    data = load(args.source, settings)
    files = source_files(args.source, settings)
    rows = [one for file in files for one in read_questions(file, [], settings)]
    if any(one.options for one in rows):
        parser.error("it does not ask multiple-choice questions")
    reasons = dict(data.dropped)
    by_text = {one.text: one for one in rows if one.where not in reasons}
    lost = [one for one in rows if reasons.get(one.where, "").startswith(("editing", "foil"))]
    # The suite's own order, so that its cached replies serve.
    kept = [by_text[item.question] for item in seeded_order(data.items, lambda item: item.id, 0)]
    samples = {
        "kept": kept[: args.kept],
        "dropped": seeded_order(lost, lambda one: one.text, 0)[: args.dropped],
    }
    model = open_model(settings)
    for name, questions in samples.items():
        right = known(model, Conflict(settings), questions)
        found = ratio_interval(right, [1] * len(right), seed=0)
        print(f"{name}: {number(found.value)} {interval(found.low, found.high)}, n={len(right)}")
    model.close()


if __name__ == "__main__":
    main()
