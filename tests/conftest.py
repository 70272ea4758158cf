import importlib
import json
import os
import sys
import textwrap
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import pytest
import xdist.plugin
from hypothesis import HealthCheck, settings

from pytest_rageval.core.paths import cache_folder
from pytest_rageval.core.settings import DEFAULT_ENTAILMENT, Settings

TINY_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0"
# Read before any test redirects it: converted models are kept between test runs.
USER_CACHE = cache_folder(Settings())

NESTED_OPTIONS = "-p no:randomly -p no:rerunfailures -p no:timeout -p no:pytest-split -p standin"
STANDIN = Path(__file__).parent / "standin"

# By default, Hypothesis fails a test whose examples take long, as any do on a busy machine.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")

# llama.cpp's threads spin while they wait for each other, which is very slow on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

EVAL = """
import pytest

@pytest.mark.rageval({spec!r})
def test_{name}(case, rageval):
    rageval.run(case)
"""


# They start a whole pytest run or a browser, read large files, or build an environment.
SLOW_FIXTURES = {"pytester", "browser", "shared_data", "dev"}


def pytest_itemcollected(item):
    if not (SLOW_FIXTURES & set(item.fixturenames) or item.get_closest_marker("real_model")):
        item.add_marker("quick")


class Result:
    """One pytest run, and its run folder."""

    def __init__(self, outcome, folder):
        self.ret = outcome.ret
        self.text = "\n".join([*outcome.outlines, *outcome.errlines])
        self.last_line = outcome.outlines[-1] if outcome.outlines else ""
        self.folder = folder

    def __repr__(self):
        return self.text

    @property
    def flat(self):
        """The output without its line wrapping."""
        return " ".join(self.text.split())

    @cached_property
    def summary(self):
        assert (self.folder / "summary.json").exists(), self.text
        return json.loads((self.folder / "summary.json").read_text(encoding="utf-8"))

    @cached_property
    def manifest(self):
        return json.loads((self.folder / "manifest.json").read_text(encoding="utf-8"))

    @cached_property
    def metrics(self):
        return {metric["name"]: metric for metric in self.summary["metrics"]}

    @cached_property
    def records(self):
        assert (self.folder / "records.jsonl").exists(), self.text
        return [
            json.loads(line) for line in (self.folder / "records.jsonl").read_text().splitlines()
        ]


class Project:
    """A user's project in a temporary folder."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        self._runs = 0
        pytester.makeini("[pytest]")

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def arguments(self, *args, suite=None, model=None):
        """Writes the eval files and the scripted model; gives the flags and the run folder."""
        self._runs += 1
        for spec in [suite] if isinstance(suite, str) else suite or ():
            name = spec.rpartition(":")[2].lower()
            self.write(f"evals/test_{name}.py", EVAL.format(spec=spec, name=name))
        folder = self.path / f"run{self._runs}"
        flags = [f"--rageval-out={folder}", "-p", "no:cacheprovider"]
        if model is not None:
            self.write("scripted.py", model)
            flags.append("--rageval-model=python:scripted:reply")
        return [*flags, *map(str, args)], folder

    def run(self, *args, suite=None, model=None, subprocess=False):
        flags, folder = self.arguments(*args, suite=suite, model=model)
        pytester = self.pytester
        run = pytester.runpytest_subprocess if subprocess else pytester.runpytest_inprocess
        return Result(run(*flags), folder)


@pytest.fixture
def pytester(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", NESTED_OPTIONS)  # which pytester has just cleared
    return pytester


@pytest.fixture
def project(pytester, monkeypatch):
    def forget_project_modules(_snapshot):
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if (file and Path(file).is_relative_to(pytester.path)) or name.split(".")[0] == "evals":
                del sys.modules[name]

    # pytester would forget every module after a run, and NumPy cannot be imported twice.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", forget_project_modules)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return Project(pytester)


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RAGEVAL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("PYTEST_ADDOPTS", NESTED_OPTIONS)
    monkeypatch.syspath_prepend(STANDIN)
    monkeypatch.setenv("PYTHONPATH", str(STANDIN), prepend=os.pathsep)
    # xdist gives its workers the path that it saw when it was imported.
    monkeypatch.setattr("xdist.plugin._sys_path", [str(STANDIN), *xdist.plugin._sys_path])
    importlib.import_module("standin")
    monkeypatch.setattr("pytest_rageval.core.secrets._given", set())
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout, in ../shared/data")
    return folder


@pytest.fixture(params=["sample", "real"])
def data_folder(request):
    """Our own small samples, then the real sets where present, under the same names."""
    real = request.param == "real"
    path = request.getfixturevalue("shared_data") if real else Path(__file__).parent / "samples"
    return SimpleNamespace(path=path, real=real)


@pytest.fixture(scope="session")
def tiny_model():
    from pytest_rageval.models import resolve_gguf

    return resolve_gguf(TINY_MODEL, Settings(cache_dir=USER_CACHE))


@pytest.fixture(scope="session")
def entailment_model():
    """The default entailment model. It is converted once and kept, and its replies are not."""
    from pytest_rageval.core.exchange import Claim
    from pytest_rageval.models.entailment import EntailmentModel

    model = EntailmentModel(
        Settings(entailment=DEFAULT_ENTAILMENT, cache_dir=USER_CACHE, no_cache=True)
    )
    list(model.stream([Claim("It rains.", "It is wet.")]))
    return model


@pytest.fixture
def real_entailment(entailment_model, _isolated, monkeypatch):
    """Lets the test's own runs use the default entailment model without converting it again."""
    monkeypatch.setenv("REAL_ENTAILMENT", "1")
    models = cache_folder(Settings()) / "models"
    models.mkdir(exist_ok=True)
    (models / "entailment").symlink_to(USER_CACHE.absolute() / "models" / "entailment")
