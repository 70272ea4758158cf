"""The `rageval` command. Each verb is a module with `add_arguments` and `run`."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from pytest_rageval.core.config import load_settings, parse_override
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.project import upwards
from pytest_rageval.core.text import printable

_VERBS = {
    "init": "write evals/ and the settings into a project",
    "questions": "have a model write a question file from your documents",
    "data": "show what is understood of a data source, and what is dropped",
    "plan": "explain how a model is fitted into GPU memory",
    "audit": "check, with no model, whether a task can be short-circuited",
    "baseline": "save a run as a compact baseline file to commit",
    "compare": "compare stored runs, and exit like the gate",
    "drill": "damage a stored run's answers, to see which faults its gates catch",
    "merge": "join the shards of a run, and apply the gates",
    "score": "score a stored run again, with no model under test",
    "label": "label a random sample of a run, to check and correct its judged rates",
    "show": "print one case whole, with the command that runs it again",
    "history": "show the headline figures across runs",
    "report": "print a stored run's summary, and write its reports again",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exits with 0, with 1 for a failed gate or run, and with 2 for bad input."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = _parser(words[0] if words else "").parse_args(words)
    try:
        overrides = [parse_override(text, "--set") for text in args.set]
        status: int = args.run(args, load_settings(upwards(Path.cwd()), overrides))
        sys.stdout.flush()
    except RagevalError as error:
        print("rageval:", "\n  ".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough; Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rageval", description="Tools around pytest-rageval. Evals themselves run in pytest."
    )
    parser.add_argument("--version", action="version", version=version("pytest-rageval"))
    verbs = parser.add_subparsers(title="verbs", metavar="VERB", required=True)
    for verb, text in _VERBS.items():
        verb_parser = verbs.add_parser(verb, help=text, description=f"{text[0].upper()}{text[1:]}.")
        if verb == chosen:
            module = importlib.import_module(f"{__name__}.{verb}")
            module.add_arguments(verb_parser)
            verb_parser.add_argument(
                "--set",
                action="append",
                default=[],
                metavar="KEY=VALUE",
                help="override a key of [tool.rageval]; repeatable",
            )
            verb_parser.set_defaults(run=module.run)
    return parser
