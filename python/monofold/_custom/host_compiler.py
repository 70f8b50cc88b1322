"""Compiles C++ for the CPU with the system's compiler, and loads it."""

import ctypes
import functools
import itertools
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from monofold import _core

COMPILERS = ("c++", "g++", "clang++")
FLAGS = (
    *("-std=c++20", "-O3", "-shared", "-fPIC", "-fvisibility=hidden", "-Werror=return-type"),
    # A GPU's arithmetic.
    *("-ffp-contract=off", "-fno-fast-math", "-fno-math-errno", "-fwrapv", "-fno-strict-aliasing"),
    "-fno-trapping-math",  # or no loop with a branch is vectorised
    *("-D__host__=", "-D__device__=", "-D__forceinline__=inline"),
)
# GCC otherwise gives up on vectorising an operator with more than a few branches, or adds its own.
GCC_FLAGS = ("--param=max-tree-if-conversion-phi-args=64", "-fno-tree-pre")

_loaded = itertools.count()


def _find_compiler() -> tuple[str, ...]:
    need = "an Operator on the CPU needs a C++20 compiler"
    if named := shlex.split(os.environ.get("CXX", "")):
        if shutil.which(named[0]) is None:
            raise RuntimeError(f"{need}, but CXX names {named[0]!r}, which was not found")
        return tuple(named)
    for name in COMPILERS:
        if path := shutil.which(name):
            return (path,)
    raise RuntimeError(
        f"{need}, but none of {', '.join(COMPILERS)} is on the PATH: install one, or set CXX"
    )


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    # Messages are searched for the user's line, so they have to be in English.
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )


@functools.cache
def _version(compiler: tuple[str, ...]) -> str:
    answer = _run(*compiler, "--version")
    if answer.returncode != 0:
        raise RuntimeError(f"the C++ compiler {shlex.join(compiler)} does not run: {answer.stderr}")
    return answer.stdout


def compile_for_cpu(source: str) -> bytes:
    """A shared library, through the disk cache. Raises `_core.CompileFailure` with the log."""
    compiler = _find_compiler()
    is_gcc = "Free Software Foundation" in _version(compiler)
    command = (*compiler, *FLAGS, *GCC_FLAGS * is_gcc)
    parts = (platform.machine(), _version(compiler), *command, _core.headers_digest, source)
    key = "\n".join(parts)
    if (cached := _core.load_from_cache(key)) is not None:
        return cached
    with tempfile.TemporaryDirectory(prefix="monofold-") as folder:
        for name, text in (_core.headers() | {"operator.cpp": source}).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        library = Path(folder, "operator.so")
        answer = _run(*command, "-I", folder, f"{folder}/operator.cpp", "-o", str(library))
        if answer.returncode != 0:
            raise _core.CompileFailure(answer.stderr.replace(f"{folder}/", ""))
        binary = library.read_bytes()
    _core.store_in_cache(key, binary)
    return binary


def load(binary: bytes) -> ctypes.CDLL:
    """The library stays loaded until the process ends."""
    # The dynamic linker takes a path that it has seen for the same library.
    with tempfile.NamedTemporaryFile(prefix=f"monofold-{next(_loaded)}-", suffix=".so") as file:
        file.write(binary)
        file.flush()
        try:
            return ctypes.CDLL(file.name)
        except OSError as error:
            raise RuntimeError(
                f"a compiled operator cannot be loaded ({error}): TMPDIR must allow programs to run"
            ) from None
