"""The cores, memory and GPU that this process may use."""

import ctypes
import platform
import shutil
from contextlib import suppress
from dataclasses import dataclass

import psutil

from pytest_rageval.models.cores import CGROUP
from pytest_rageval.models.cores import cores as cores
from pytest_rageval.models.llama.library import CUDA_PACKAGES, c_function, quiet

_GPU, _INTEGRATED_GPU = 1, 2
_WHEELS = "https://abetlen.github.io/llama-cpp-python/whl"


@dataclass(frozen=True)
class Gpu:
    name: str
    free: int
    handle: int | None
    """The ggml device; None for a card that is only imagined."""
    total: int = 0

    @property
    def shares_memory(self) -> bool:
        """Apple's has none of its own: `free` is the share of the host's that Metal recommends."""
        return self.name.startswith("Apple ")


@quiet()
def find_gpu() -> Gpu | None:
    """The card with the most free memory, among those that this build can drive."""
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    found = []
    for index in range(c_function("ggml_backend_dev_count", size)()):
        device = c_function("ggml_backend_dev_get", pointer, size)(index)
        kind = c_function("ggml_backend_dev_type", ctypes.c_int, pointer)(device)
        if kind in (_GPU, _INTEGRATED_GPU):
            found.append((kind == _GPU, describe_gpu(device)))
    return max(found, key=lambda pair: (pair[0], pair[1].free))[1] if found else None


@quiet()
def describe_gpu(device: int) -> Gpu:
    pointer = ctypes.c_void_p
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    c_function("ggml_backend_dev_memory", None, pointer, pointer, pointer)(
        device, ctypes.byref(free), ctypes.byref(total)
    )
    name = c_function("ggml_backend_dev_description", ctypes.c_char_p, pointer)(device)
    return Gpu(name.decode(errors="replace"), free.value, device, total.value)


def unused_gpu_advice() -> str | None:
    """For a build that found no GPU: how to get one that drives this machine's."""
    if shutil.which("nvidia-smi"):
        card, build = "an NVIDIA driver", "cu124"
    elif platform.system() == "Darwin" and platform.machine() == "arm64":
        card, build = "an Apple GPU", "metal"
    elif shutil.which("rocm-smi") or shutil.which("amd-smi"):
        card, build = "an AMD GPU driver", "vulkan"
    else:
        return None
    more = f" Without the CUDA toolkit, also run: {CUDA_PACKAGES}" if build == "cu124" else ""
    return (
        f"This machine has {card}, but llama-cpp-python finds no GPU, so the model runs on the "
        "CPU. For a GPU build: pip install --force-reinstall --no-deps --only-binary :all: "
        f"llama-cpp-python==0.3.38 --index-url {_WHEELS}/{build}{more}"
    )


def free_host_memory() -> int:
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError, KeyError):
        used = dict(line.split() for line in (CGROUP / "memory.stat").read_text().splitlines())
        limits.append(int((CGROUP / "memory.max").read_text()) - int(used["anon"]))
    return int(min(limits))
