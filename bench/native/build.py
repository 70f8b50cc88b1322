"""Compiles each .cu file of this folder into a shared object. Needs nvcc, but no GPU."""

import functools
import hashlib
import importlib.metadata
import os
import subprocess
from pathlib import Path

from bench import BUILD_DIR

SOURCE_DIR = Path(__file__).parent
LINK_FLAGS = {"cublas": ["-lcublas"], "cusparse": ["-lcusparse"]}
# The Python package that has a library's headers, and their folder.
HEADERS = {
    "cub_latest": ("cuda-cccl", "cuda/cccl/headers/include"),
    "flashinfer": ("flashinfer-python", "flashinfer/data/include"),
}
# The runtime is linked in and hidden, and NVIDIA's libraries are found by name among those that
# PyTorch has loaded. So a shared object works on another machine than the one that built it.
FLAGS = [
    "-std=c++20",
    "-O3",
    "-shared",
    "-cudart=static",
    "-DCCCL_IGNORE_DEPRECATED_API",
    "-Xcompiler=-fPIC,-fvisibility=hidden",
    "-Xlinker=--exclude-libs=ALL",
]


def library_names() -> list[str]:
    return sorted(source.stem for source in SOURCE_DIR.glob("*.cu"))


@functools.cache
def architecture() -> str:
    """$MONOFOLD_BENCH_ARCH, or else that of the first GPU, or else the H100's."""
    if chosen := os.environ.get("MONOFOLD_BENCH_ARCH"):
        return chosen
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        capabilities = subprocess.run(query, capture_output=True, text=True, check=True).stdout
        return f"sm_{int(capabilities.split()[0].replace('.', ''))}"
    except (OSError, subprocess.CalledProcessError, IndexError, ValueError):
        return "sm_90"


def build(name: str) -> Path:
    """The shared object of `name`.cu, compiled unless one of the same source and flags exists."""
    source = SOURCE_DIR / f"{name}.cu"
    flags = [*FLAGS, f"-arch={architecture()}", *LINK_FLAGS.get(name, [])]
    key = source.read_bytes() + (SOURCE_DIR / "common.cuh").read_bytes() + " ".join(flags).encode()
    target = BUILD_DIR / "native" / f"{name}-{hashlib.sha256(key).hexdigest()[:12]}.so"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_suffix(f".{os.getpid()}.tmp")
        command = ["nvcc", str(source), "-o", str(unfinished), *flags]
        if name in HEADERS:
            package, folder = HEADERS[name]
            command.append(f"-I{importlib.metadata.distribution(package).locate_file(folder)}")
        compiler = subprocess.run(command, capture_output=True, text=True, check=False)
        if compiler.returncode:
            raise RuntimeError(f"nvcc failed on {source.name}: {compiler.stderr}")
        unfinished.replace(target)
    return target
