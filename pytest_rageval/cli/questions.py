"""Write a question file from documents; exits with 1 when it holds no question."""

import argparse
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Request
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import counted, printable
from pytest_rageval.models import open_model
from pytest_rageval.models.cache import Replies
from pytest_rageval.models.roles import writer_settings
from pytest_rageval.questions.file import WrittenFile
from pytest_rageval.questions.passages import Chunk, read_passages
from pytest_rageval.questions.writing import fill


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("docs", type=Path, metavar="DOCS", help="a folder of documents, or one document")
    add("--out", type=Path, required=True, metavar="FILE", help="a .jsonl file to write or extend")
    add("--limit", type=int, default=30, metavar="N", help="rows that the file should have (30)")
    add("--model", default="default", metavar="SPEC", help="the writer (the default judge's model)")


def run(args: argparse.Namespace, settings: Settings) -> int:
    if args.limit < 1:
        raise RagevalError(f"--limit is {args.limit}. Ask for at least 1 question.")
    file = WrittenFile(args.out)
    before = len(file.rows)
    notes: list[str] = []
    passages = read_passages(args.docs, notes, settings.encoding)
    _say(notes)
    dropped: Counter[str] = Counter()
    if before < args.limit:
        dropped = _write(file, passages, args.limit, writer_settings(settings, args.model))

    rows = len(file.rows)
    lines = [
        f"{args.out}: {counted(rows, 'question')}, {file.unanswerable:,} unanswerable, "
        f"{rows - before:,} new.",
        *(f"  dropped {count:,}: {reason}" for reason, count in dropped.most_common()),
    ]
    if rows < args.limit:
        lines.append(
            f"That is fewer than the {args.limit:,} asked for. "
            "Add documents, or name a stronger writer with --model."
        )
    if rows:
        data = shlex.quote(f"pipeline={args.out}")
        lines.append(f"The rows are model-written. Review them, then use --rageval-data {data}")
    _say(lines)
    return 0 if rows else 1


def _write(
    file: WrittenFile, passages: Sequence[Chunk], limit: int, settings: Settings
) -> Counter[str]:
    dropped: Counter[str] = Counter()
    with closing(open_model(settings)) as model:
        info = model.info()
        file.writer = info.name
        documents = counted(len({passage.source for passage in passages}), "document")
        _say([f"{info.name} writes questions about {documents}.", *info.warnings])
        # Rows come in bursts, so the pace is the mean since the start.
        bar = tqdm(total=limit, initial=len(file.rows), unit="row", smoothing=0, miniters=0)

        def writer(requests: Sequence[Request]) -> Replies:
            extra = settings.thought_tokens
            longer = [replace(each, max_tokens=each.max_tokens + extra) for each in requests]
            with closing(model.stream(longer)) as replies:
                for reply in replies:
                    bar.update(0)  # A batch's first row can take minutes; the clock shows life.
                    yield reply

        with bar:
            for reason in fill(file, passages, writer, limit, settings.seed):
                dropped.update([reason] if reason else [])
                bar.set_postfix(dropped=dropped.total(), refresh=False)
                bar.update(reason is None)
    return dropped


def _say(lines: Sequence[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)
