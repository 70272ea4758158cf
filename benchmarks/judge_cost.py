"""What a judged answer costs, against the reading of its prompts' distinct tokens.

    python benchmarks/judge_cost.py LOG [--judge SPEC] [--rows N]

LOG is a file for the `logs` suite. Its rows are judged in the batches of a run, then again from the
cache. The yardstick is the same model reading plain prompts of as many tokens, in the same run.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_rageval.core.exchange import Message, Request
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.llama.prefixes import shared_length
from pytest_rageval.models.roles import Roles
from pytest_rageval.running.dialogue import Batch, Dialogue
from pytest_rageval.running.plan import in_batches
from pytest_rageval.running.sample import draw_sample
from pytest_rageval.suites.logs import Logs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("--judge", default="default", metavar="SPEC", help="a GGUF model")
    parser.add_argument("--rows", type=int, default=32)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    settings = Settings(judge=args.judge, threads=args.threads)
    suite = Logs(replace(settings, data={"logs": args.log}, limit=args.rows))
    entries = draw_sample(suite).entries
    path = str(Roles(settings)["judge"]._header.parts[0])
    with tempfile.TemporaryDirectory() as cache:
        model = Roles(replace(settings, judge=path, cache_dir=Path(cache)))["judge"]

        def judge_all() -> Sequence[Request]:
            asked = []
            for cases in ([entry.case for entry in batch] for batch in in_batches(entries)):
                dialogues = [Dialogue(suite.judge(case, [case.reply])) for case in cases]
                batch = Batch(model.stream, dialogues)
                for dialogue in dialogues:
                    batch.finish(dialogue)
                batch.close()
                asked += batch.replies
            return asked

        def timed(work):
            tokens, start = model.prompt_tokens_computed, time.process_time()
            result = work()
            return result, model.prompt_tokens_computed - tokens, time.process_time() - start

        def read(texts: Sequence[str]) -> None:
            list(model.stream([Request((Message("user", text),), 1) for text in texts]))

        read(["Load the weights. " * 200])
        requests, computed, seconds = timed(judge_all)
        _, again, _ = timed(judge_all)
        prompts = sorted(model.tokenizer.prompt(request.messages).tokens for request in requests)
        pairs = zip([(), *prompts], prompts, strict=False)
        distinct = sum(len(one) - shared_length(before, one) for before, one in pairs)
        whole = [" ".join(message.content for message in one.messages) for one in requests]
        share = whole[:: max(1, sum(map(len, prompts)) // distinct)]
        _, plain, reading = timed(lambda: read([f"{n}. {text}" for n, text in enumerate(share)]))
    texts = ((e.case.item.question, *e.case.item.references, e.case.reply.text) for e in entries)
    passages = (text for entry in entries for text in entry.case.reply.passages or ())
    own = sum(map(model.tokenizer.count, {*passages, *(text for row in texts for text in row)}))
    print(f"{len(entries)} answers, {len(requests)} requests, {distinct:,} distinct prompt tokens")
    print(f"tokens computed: {computed / distinct:.2f} times the distinct ones")
    print(f"processor time:  {seconds / (reading * distinct / plain):.2f} times their reading")
    print(f"the rows' own text is {own:,} tokens, so {computed / own:.2f} are computed for each")
    print(f"tokens computed for unchanged answers: {again}")


if __name__ == "__main__":
    main()
