"""How dev.py chooses a prebuilt llama.cpp, against an index of small stand-in wheels."""

import importlib.util
import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

REQUIREMENT = "llama-cpp-python==0.0.1"


@pytest.fixture
def dev(monkeypatch, tmp_path):
    spec = importlib.util.spec_from_file_location("dev", Path(__file__).parents[1] / "dev.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.WHEELS = (tmp_path / "index").as_uri()
    monkeypatch.delenv("CMAKE_ARGS", raising=False)
    monkeypatch.setattr(module.platform, "machine", lambda: "x86_64")
    return module


def publish(index, kind, code, tag="py3-none-any"):
    folder = index / kind / "llama-cpp-python"
    folder.mkdir(parents=True)
    name, info = f"llama_cpp_python-0.0.1-{tag}.whl", "llama_cpp_python-0.0.1.dist-info"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        wheel.writestr("llama_cpp.py", f"KIND = {kind!r}\ndef llama_backend_init(): {code}")
        about = "Metadata-Version: 2.1\nName: llama-cpp-python\nVersion: 0.0.1\n"
        wheel.writestr(f"{info}/METADATA", about)
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")
    (folder / "index.html").write_text(f'<a href="{name}">{name}</a>')


def test_it_takes_the_first_wheel_that_fits_and_loads(dev, tmp_path, monkeypatch):
    import pip

    publish(tmp_path / "index", "other_machine", "pass", "py3-none-linux_s390")
    publish(tmp_path / "index", "crashing", "import os; os.abort()")
    publish(tmp_path / "index", "cpu", "pass")
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    python = str(tmp_path / "env" / dev.PROGRAMS.name / "python")
    # Borrows pip alone, which is quicker than installing it.
    (tmp_path / "borrowed").mkdir()
    (tmp_path / "borrowed/pip").symlink_to(Path(pip.__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "borrowed"))

    dev.wheel_kinds = lambda: ["other_machine", "crashing"]
    assert dev.install_wheel(python, REQUIREMENT) is None
    dev.wheel_kinds = lambda: ["cpu"]
    assert dev.install_wheel(python, REQUIREMENT) == "cpu"
    said = subprocess.check_output([python, "-c", "import llama_cpp; print(llama_cpp.KIND)"])
    assert said.strip() == b"cpu"


@pytest.mark.parametrize(
    ("release", "kinds"),
    [("12.8", ["cu125", "cpu"]), ("13.0", ["cu130", "cpu"]), ("11.2", ["cpu"])],
)
def test_a_card_gets_the_newest_build_that_its_toolkit_can_load(
    dev, tmp_path, monkeypatch, release, kinds
):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert dev.wheel_kinds() == ["cpu"]
    for name in ("nvidia-smi", "nvcc"):
        (tmp_path / name).write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {release}'")
        (tmp_path / name).chmod(0o755)
    assert dev.wheel_kinds() == kinds
    monkeypatch.setenv("CMAKE_ARGS", "-DGGML_VULKAN=on")
    assert dev.wheel_kinds() == []


def test_a_long_step_shows_that_it_is_working(dev, capsys):
    dev.SECONDS_BETWEEN_LINES, say = 0.01, dev.say
    reading, writing = os.pipe()
    with open(reading) as waits_on, open(writing, "w") as pipe:

        def end_the_step_once_shown(line):
            say(line)
            if "Waiting" not in line:
                pipe.close()

        dev.say = end_the_step_once_shown
        step = (sys.executable, "-c", "import sys; sys.stdin.read()")
        assert dev.succeeds("Waiting", *step, stdin=waits_on)
    assert "still at it" in capsys.readouterr().err
