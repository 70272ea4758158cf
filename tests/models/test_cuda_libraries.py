"""A CUDA wheel on a machine that has only the driver, imitated by two small libraries."""

import os
import shutil
import subprocess
import sys

import pytest

CUDA_WHEEL = """
import ctypes, pathlib, sys
try:
    ctypes.CDLL(str(pathlib.Path(__file__).with_name("libllama.so")))
except OSError as error:
    raise RuntimeError(f"Failed to load shared library: {error}")
sys.exit("It loaded.")
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
def test_it_loads_with_nvidias_packages_and_names_them_if_not(tmp_path):
    def compile_to(file, code, *flags):
        file.parent.mkdir(parents=True, exist_ok=True)
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-o", file, *flags]
        subprocess.run(command, input=code, text=True, check=True)

    def load():
        command = [sys.executable, "-c", "import pytest_rageval.models.llama.library"]
        paths = os.pathsep.join([str(tmp_path), *sys.path])
        done = subprocess.run(command, env={"PYTHONPATH": paths}, capture_output=True, text=True)
        return done.stderr.splitlines()[-1]

    runtime = tmp_path / "nvidia/cuda_runtime/lib/libcudart.so.99"
    compile_to(runtime, "void cuda(void) {}", f"-Wl,-soname,{runtime.name}")
    compile_to(tmp_path / "libllama.so", "void cuda(void); void run(void) { cuda(); }", runtime)
    (tmp_path / "llama_cpp.py").write_text(CUDA_WHEEL)
    assert load() == "It loaded."
    runtime.unlink()
    assert "libcudart.so.99" in load() and "pip install nvidia-cuda-runtime-cu12" in load()
