"""llama.cpp itself: started once, with its log kept off the terminal during our calls."""

import ctypes
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pytest_rageval.core.errors import RagevalError

CUDA_PACKAGES = "pip install nvidia-cuda-runtime-cu12 nvidia-cublas-cu12"
_CUDA_LIBRARIES = ("cudart", "cublasLt", "cublas")
"""What the maintainer's CUDA wheels need and do not hold, in the order of loading."""


def _load_cuda_packages() -> None:
    """The system's loader does not look in NVIDIA's packages, but takes what is already loaded."""
    found = find_spec("nvidia")
    for folder in (found and found.submodule_search_locations) or ():
        for name in _CUDA_LIBRARIES:
            for pattern in (f"*/lib/lib{name}.so.*", f"*/bin/{name}64_*.dll"):
                for file in Path(folder).glob(pattern):
                    ctypes.CDLL(str(file))


try:
    try:
        import llama_cpp
    except RuntimeError:
        _load_cuda_packages()
        import llama_cpp
except (ImportError, OSError, RuntimeError) as error:
    raise RagevalError(
        f"llama-cpp-python cannot be loaded ({error}). A CUDA 12 build needs the driver and "
        f"`{CUDA_PACKAGES}`. Otherwise install it again: see docs/how-to/install.md."
    ) from error

api: Any = llama_cpp
"""Untyped, because its ctypes signatures do not describe what ctypes accepts."""

_ERROR_LEVEL = 4
_TENSOR_TYPES = range(44)
"""Up to GGML_TYPE_COUNT of the pinned engine, which aborts when asked about others."""
_errors: list[str] = []
_lines: list[str] = []


def _log(level: int, text: bytes, _: object) -> None:
    _lines.append(text.decode(errors="replace"))
    if level == _ERROR_LEVEL:
        _errors.append(_lines[-1].strip())


_listen = api.llama_log_callback(_log)
# A C function that ignores its arguments: a Python callback would swallow a Ctrl-C.
_ignore = ctypes.cast(api.llama_cpp._lib.llama_max_devices, api.llama_log_callback)
_theirs = api.llama_log_callback(), ctypes.c_void_p()
_calls: dict[object, Any] = {}
"""The callback that each of our calls wants, on any thread."""
_changing = threading.RLock()


def _route_log() -> None:
    if _calls:
        api.llama_log_set(_listen if _listen in _calls.values() else _ignore, None)
    else:
        api.llama_log_set(*_theirs)


@contextmanager
def quiet(callback: Any = _ignore) -> Iterator[None]:
    """A process has one log callback, which the user's own models need back after our calls."""
    call = object()
    try:
        with _changing:
            if not _calls:
                api.llama_log_get(*map(ctypes.byref, _theirs))
            _calls[call] = callback
            _route_log()
        yield
    finally:
        with _changing:
            if _calls.pop(call, None):
                _route_log()


with quiet():
    api.llama_backend_init()
free_model = quiet()(api.llama_model_free)


@contextmanager
def listening() -> Iterator[list[str]]:
    """Collects what llama.cpp logs meanwhile. A Ctrl-C takes effect afterwards."""
    _errors.clear()
    _lines.clear()
    interrupts: list[int] = []
    handler = signal.getsignal(signal.SIGINT)
    defers = callable(handler) and threading.current_thread() is threading.main_thread()
    if defers:
        signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    try:
        with quiet(_listen):
            yield _lines
    finally:
        if defers:
            signal.signal(signal.SIGINT, handler)
        if interrupts:
            signal.raise_signal(signal.SIGINT)


def last_error() -> str:
    """The first complaint of the latest `listening`, which names the cause."""
    return _errors[0] if _errors else "no reason given"


def c_function(name: str, result: Any, *arguments: Any) -> Any:
    """A function of ggml's public API that llama-cpp-python does not bind."""
    prototype = ctypes.CFUNCTYPE(result, *arguments)
    try:
        return prototype((name, api.llama_cpp._lib))
    except AttributeError:
        pass
    # Windows does not look into a library's dependencies.
    for library in ("ggml", "ggml-base"):
        handle = api.llama_cpp.load_shared_library(library, api.llama_cpp._base_path)
        if hasattr(handle, name):
            return prototype((name, handle))
    raise RagevalError(f"This build of llama-cpp-python lacks {name}. Install it again.")


@cache
def tensor_type(number: int) -> tuple[str, int, int] | None:
    """A type's name, and the values and bytes of one block; None if the engine lacks it."""
    if number not in _TENSOR_TYPES:
        return None
    name = c_function("ggml_type_name", ctypes.c_char_p, ctypes.c_int)(number)
    block = c_function("ggml_blck_size", ctypes.c_int64, ctypes.c_int)(number)
    size = c_function("ggml_type_size", ctypes.c_size_t, ctypes.c_int)(number)
    return (name.decode().upper(), block, size) if block else None


def version() -> str:
    return f"llama-cpp-python {api.__version__}"


@quiet()
def kernels() -> str:
    """The instruction sets and backends in use, which decide the order of sums."""
    listed = str(api.llama_print_system_info().decode())
    return " ".join(listed.replace(" = 1 |", "").replace(" :", ":").split())
