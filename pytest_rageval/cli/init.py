"""`rageval init`: the eval files and the settings, overwriting nothing."""

import argparse
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.paths import bundled
from pytest_rageval.core.project import is_toml, read_toml
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.text import printable

_SETTINGS = """\
[tool.rageval]
# With no model named, a small starter model is downloaded, to try the tool.
# model = "models/your-model-Q4_K_M.gguf"  # or hf:OWNER/REPO:QUANT, ollama:NAME, http://HOST/v1
# limit = 200  # units per suite; a small run cannot see a small regression
# data = { grounding = "evals/questions.csv" }
# gate = ["grounding.distractor.abstention>=0.8"]
# baseline = "evals/baseline.json"  # written by `rageval baseline`
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: this one")


def run(args: argparse.Namespace, settings: Settings) -> int:
    pyproject, evals = args.folder / "pyproject.toml", args.folder / "evals"
    addition = _addition(pyproject)
    lines = []
    try:
        evals.mkdir(parents=True, exist_ok=True)
        for template in sorted(bundled("evals").glob("test_*.py")):
            target = evals / template.name
            try:
                with target.open("xb") as file:
                    file.write(template.read_bytes())
                lines.append(f"wrote {target}")
            except FileExistsError:
                lines.append(f"kept  {target}")
        if addition:
            with pyproject.open("ab") as file:
                file.write(addition)
        lines.append(f"{'wrote' if addition else 'kept '} [tool.rageval] in {pyproject}")
    except OSError as error:
        raise RagevalError(
            f"Cannot write {error.filename}: {error.strerror}. Clear the way, and run it again."
        ) from None
    print("\n".join(map(printable, lines)))
    place = "" if args.folder.resolve() == Path.cwd().resolve() else f", in {args.folder}"
    print("\n" + printable(f'Next{place}: pytest evals/ -k "gold or distractor"'))
    print("To keep evals out of a plain `pytest`, set testpaths in pytest's configuration.")
    return 0


def _addition(pyproject: Path) -> bytes:
    """What to append, in the file's own line endings; nothing if it has our table."""
    if not pyproject.exists():
        return _SETTINGS.encode()
    if "rageval" in read_toml(pyproject).get("tool", {}):
        return b""
    present = pyproject.read_bytes()
    addition = ("\n" if present.endswith(b"\n") else "\n\n") + _SETTINGS
    if not is_toml(present.decode("utf-8-sig") + addition):
        raise RagevalError(
            f"{pyproject} has `tool` as an inline table, so [tool.rageval] cannot be appended. "
            "Add `rageval = {}` to it, and run this again."
        )
    return addition.replace("\n", "\r\n" if b"\r\n" in present else "\n").encode()
