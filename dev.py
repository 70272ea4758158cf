"""Runs a command in this checkout's own environment, which it sets up first if need be.

python3 dev.py pytest evals/ -k distractor
"""

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
WHEELS = os.environ.get("LLAMA_WHEELS", "https://abetlen.github.io/llama-cpp-python/whl")
CUDA_WHEELS = ("11.8", "12.1", "12.2", "12.3", "12.4", "12.5", "13.0", "13.2")
SECONDS_BETWEEN_LINES = 20


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def succeeds(doing: str, *command: str, **options: object) -> bool:
    """Runs a command, and shows now and then that it is still at work."""
    say(f"{doing}...")
    began = time.monotonic()
    with subprocess.Popen(command, **options) as process:
        while True:
            try:
                return process.wait(SECONDS_BETWEEN_LINES) == 0
            except subprocess.TimeoutExpired:
                minutes, seconds = divmod(round(time.monotonic() - began), 60)
                say(f"  still at it, {minutes}:{seconds:02d}")


def wheel_kinds() -> "list[str]":
    """The maintainer's builds that may fit this machine, best first."""
    if os.environ.get("CMAKE_ARGS"):
        return []  # A wheel would ignore them.
    if (sys.platform, platform.machine()) == ("darwin", "arm64"):
        return ["metal", "cpu"]
    if shutil.which("nvidia-smi") and shutil.which("nvcc"):
        text = subprocess.run(["nvcc", "--version"], capture_output=True, text=True).stdout
        for major, minor in re.findall(r"release (\d+)\.(\d+)", text):
            fitting = [v for v in CUDA_WHEELS if v[:2] == major and int(v[3:]) <= int(minor)]
            return [*(f"cu{version.replace('.', '')}" for version in fitting[-1:]), "cpu"]
    return ["cpu"]


def install_wheel(python: str, requirement: str) -> "str | None":
    """The kind of the prebuilt llama.cpp that was installed, and loads."""
    pip = (python, "-m", "pip", "--quiet")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for kind in wheel_kinds():
        install = ("install", "--no-deps", "--only-binary=:all:", "--retries=1", "--timeout=10")
        index = f"--index-url={WHEELS}/{kind}"
        if not succeeds(f"Looking for a {kind} wheel", *pip, *install, index, requirement, **quiet):
            continue
        # A wheel may need instructions or libraries that this machine lacks.
        load = "import llama_cpp; llama_cpp.llama_backend_init()"
        completed = succeeds("Installing what it needs", *pip, "install", requirement)
        if completed and succeeds("Trying it", python, "-c", load, **quiet):
            return kind
        succeeds("It does not load here. Removing it", *pip, "uninstall", "-y", "llama-cpp-python")
    return None


def set_up() -> None:
    project = (ROOT / "pyproject.toml").read_bytes()
    stamp = ENVIRONMENT / "installed-from"
    wanted = hashlib.sha256(project + bytes(ROOT)).hexdigest()
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    say("Setting up .venv, once.")
    if Path(sys.prefix).resolve() != ENVIRONMENT:  # A running Python cannot be written over.
        venv.create(ENVIRONMENT, with_pip=True)
    python = str(PROGRAMS / "python")
    requirement = re.search(r"llama-cpp-python==[\d.]+", project.decode())[0]
    installed = subprocess.run([python, "-m", "pip", "freeze"], capture_output=True, text=True)
    doing = "Installing pytest-rageval"
    present = requirement in installed.stdout.replace("_", "-").split()
    if not (present or install_wheel(python, requirement)):
        doing += " and compiling llama.cpp, which takes some minutes"
    include = shlex.quote(f"-DCMAKE_PROJECT_INCLUDE={ROOT.as_posix()}/lean.cmake")
    cmake = f"{include} {os.environ.get('CMAKE_ARGS', '')}"
    install = (python, "-m", "pip", "install", "--quiet", "-e", f"{ROOT}[dev]")
    if not succeeds(doing, *install, env={**os.environ, "CMAKE_ARGS": cmake}):
        sys.exit("The install failed. Compiling needs a C++ compiler: see docs/how-to/install.md.")
    stamp.write_text(wanted)


def main(command: "list[str]") -> None:
    if not command:
        sys.exit(__doc__)
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("pytest-rageval needs Python 3.10 or later.")
    set_up()
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    os.environ["VIRTUAL_ENV"] = str(ENVIRONMENT)
    try:
        if os.name == "nt":
            sys.exit(subprocess.call(command))
        os.execvp(command[0], command)
    except FileNotFoundError:
        sys.exit(f"There is no command '{command[0]}'. Try pytest, rageval, ruff or mypy.")


if __name__ == "__main__":
    main(sys.argv[1:])
