"""`project/` holds the documented examples of release 0.1.0, and `format1/` what that release
wrote when it ran them. `project2/` is laid over them for release 0.2.0, which wrote `format2/`.
None of these is ever edited."""

import shutil
from pathlib import Path

import pytest


def copied(project, monkeypatch, *parts):
    (project.path / "tox.ini").unlink()
    for part in parts:
        shutil.copytree(Path(__file__).parent / part, project.path, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(project.path)
    return project


@pytest.fixture
def released(project, monkeypatch):
    """The examples and the stored runs of 0.1.0, as a project in the working folder."""
    return copied(project, monkeypatch, "project", "format1")


@pytest.fixture
def released2(project, monkeypatch):
    """The same for 0.2.0."""
    return copied(project, monkeypatch, "project", "project2", "format2")
