"""The CPU's vector loops compile for Arm, whose portable forms no x86-64 build sees."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMPILER = shutil.which("aarch64-linux-gnu-g++")


@pytest.mark.skipif(COMPILER is None, reason="needs aarch64-linux-gnu-g++")
def test_the_vector_loops_compile_for_neon():
    flags = ["-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-Iinclude", "-Isrc"]
    names = ["-DMONOFOLD_VECTOR_BYTES=16", "-DMONOFOLD_TABLE=kBaseline"]
    names.append("-DMONOFOLD_MOVES=kBaselineMoves")
    command = [COMPILER, *flags, *names, "src/simd/loops.cpp", "src/simd/moves.cpp"]
    compiled = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr
