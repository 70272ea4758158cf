"""Finds a suite: by the name under which a package registers it, or as MODULE:CLASS."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.importing import import_object
from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.base import Evaluation, Suite


@cache
def registered() -> dict[str, EntryPoint]:
    """Each is imported on demand, so that a run pays only for the suites that it uses."""
    return {point.name: point for point in entry_points(group="pytest_rageval.suites")}


def find(spec: str, root: Path) -> type[Evaluation]:
    if ":" in spec:
        found = import_object(spec, root)
    elif spec in registered():
        found = registered()[spec].load()
    else:
        raise RagevalError(
            f"Unknown suite '{spec}'. {suggestion(spec, registered())} "
            "Name your own as MODULE:CLASS."
        )
    if not (isinstance(found, type) and issubclass(found, Evaluation) and hasattr(found, "name")):
        raise RagevalError(f"{spec} is not a suite: subclass pytest_rageval.Suite and set `name`.")
    return found


def open_suite(spec: str, settings: Settings) -> Suite:
    suite = find(spec, settings.root)(settings)
    if not isinstance(suite, Suite):
        raise RagevalError(
            f"{spec} has no cases or data of its own: leave out the marker, and call the "
            "fixture `rageval` in a plain test."
        )
    return suite
