"""Writes reference/options.md's tables from the code: python docs/tables.py"""

import argparse
import ast
import dataclasses
import importlib
import inspect
import json
import re
import textwrap
from itertools import pairwise
from pathlib import Path

from pytest_rageval.cli import _VERBS
from pytest_rageval.core.config import KEYS
from pytest_rageval.core.settings import JUDGING_TABLE, Settings
from pytest_rageval.plugin.options import _OPTIONS, _flag
from pytest_rageval.scoring.judge.question import JudgeQuestion
from pytest_rageval.suites.registry import registered

PAGE = Path(__file__).resolve().parent / "reference" / "options.md"
_FORMS = {None: "{}", "?": "[{}]", "+": "{}...", "*": "[{}...]"}


def meanings(owner):
    """Each field's docstring, which is the text after it in its class or a parent."""
    found = {}
    for parent in filter(dataclasses.is_dataclass, reversed(owner.__mro__)):
        [tree] = ast.parse(textwrap.dedent(inspect.getsource(parent))).body
        for field, after in pairwise(tree.body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[field.target.id] = " ".join(after.value.value.split())
    return found


def key_rows(tables):
    """A row for each field of these dataclasses. Tables that share a field share its row."""
    rows = {}
    for prefix, owner in tables:
        said = meanings(owner)
        for field in dataclasses.fields(owner):
            if prefix or (field.name in KEYS and field.name not in _OPTIONS):
                unset = field.default in (dataclasses.MISSING, None, ())
                default = "" if unset else f"`{json.dumps(field.default)}`"
                row = (field.name, default, said[field.name])
                rows.setdefault(row, []).append(f"`{prefix}{field.name}`")
    return [(", ".join(keys), default, meaning) for (_, default, meaning), keys in rows.items()]


def flag_rows():
    for key, (value, meaning) in _OPTIONS.items():
        yield f"`{_flag(key)} {value}`" if value else f"`{_flag(key)}`", meaning


def verb_rows():
    for verb, meaning in _VERBS.items():
        parser = argparse.ArgumentParser(prog=verb, add_help=False)
        importlib.import_module(f"pytest_rageval.cli.{verb}").add_arguments(parser)
        names = [action.option_strings[0] for action in parser._actions if action.option_strings]
        values = [
            _FORMS[action.nargs].format((action.metavar or action.dest).upper())
            for action in parser._get_positional_actions()
        ]
        yield f"`{' '.join([verb, *values])}`", " ".join(f"`{name}`" for name in names), meaning


def filled(page):
    """The page, with the table under each of these headings written anew."""
    suites = [(f"{name}.", point.load().Options) for name, point in sorted(registered().items())]
    suites = [pair for pair in suites if pair[1].__module__.startswith("pytest_rageval.")]
    for heading, rows in {
        "Flags": flag_rows(),
        "Keys without a flag": key_rows([("", Settings)]),
        "Keys of the suites": key_rows(suites),
        "Keys of the judge": key_rows([(f"{JUDGING_TABLE}.NAME.", JudgeQuestion)]),
        "The `rageval` command": verb_rows(),
    }.items():
        table = re.search(rf"## {heading}\n(?s:.*?)\|---.*\n((?:\|.*\n)*)", page)
        body = "".join(f"| {' | '.join(row)} |\n".replace("|  |", "| |") for row in rows)
        page = page[: table.start(1)] + body + page[table.end(1) :]
    return page


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
