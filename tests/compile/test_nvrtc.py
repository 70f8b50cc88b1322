"""The real NVRTC compiles the kernels for every architecture. It needs no GPU.

The kernels are those that the emulated tests left in their cache, so those tests run first.
MONOFOLD_BUILD_DIR names the build folder.
"""

import contextlib
import os
import resource
import subprocess
from pathlib import Path

import pytest
from cuda.pathfinder import load_nvidia_dynamic_lib
from recorded import covering_sample, included, recorded_kernels

REPOSITORY = Path(__file__).resolve().parents[2]
INCLUDE = REPOSITORY / "include"
BUILD = Path(os.environ.get("MONOFOLD_BUILD_DIR", REPOSITORY / "build" / "dev"))


def compile_kernel(*arguments, source="", nvrtc=""):
    return subprocess.run(
        [BUILD / "tests" / "compile" / "compile_kernel", *arguments],
        input=source.encode(),
        env=os.environ | {"MONOFOLD_NVRTC": nvrtc},
        capture_output=True,
    )


KERNELS = recorded_kernels(BUILD / "emulator" / "cache", compile_kernel().stdout.decode())


@pytest.fixture(scope="session")
def nvrtc():
    return load_nvidia_dynamic_lib("nvrtc").abs_path


def test_the_emulated_tests_reached_every_kernel_header():
    reached = set()
    pending = set().union(*(included(kernel.source) for kernel in KERNELS))
    while pending:
        reached.add(header := pending.pop())
        pending |= included((INCLUDE / header).read_text()) - reached
    paths = [path for path in INCLUDE.glob("monofold/detail/*/*.cuh") if path.parent.name != "nvcc"]
    headers = {str(path.relative_to(INCLUDE)) for path in paths}
    assert len(headers) > 40
    assert headers - reached == set()


@pytest.mark.parametrize(
    ("kernel", "target"),
    [pytest.param(k, target, id=f"{k.family}-{target}") for k, target in covering_sample(KERNELS)],
)
def test_compiles_to_machine_code(kernel, target, nvrtc):
    arguments = [str(target.architecture), *["portable"] * target.portable]
    compiled = compile_kernel(*arguments, source=kernel.source, nvrtc=nvrtc)
    assert compiled.returncode == 0, compiled.stderr.decode()
    assert compiled.stdout.startswith(b"\x7fELF")


def test_a_gpu_newer_than_nvrtc_gets_ptx(nvrtc):
    compiled = compile_kernel("990", source=KERNELS[0].source, nvrtc=nvrtc)
    assert b".entry monofold_" in compiled.stdout, compiled.stderr.decode()


def test_an_error_carries_the_compilers_message(nvrtc):
    compiled = compile_kernel("90", source="int x = undeclared;", nvrtc=nvrtc)
    assert compiled.returncode == 1
    assert b'"undeclared" is undefined' in compiled.stderr


def test_the_callers_rounding_mode_changes_no_constant(nvrtc):
    source = "__global__ void k(double* root) { *root = sqrtf(2.0f); }"
    usual, up = (compile_kernel("90", *o, source=source, nvrtc=nvrtc) for o in ([], ["round_up"]))
    assert usual.stdout.startswith(b"\x7fELF")
    assert up.stdout == usual.stdout


def test_the_stack_limit_is_left_alone(nvrtc):
    limits = set()
    with subprocess.Popen(
        [BUILD / "tests" / "compile" / "compile_kernel", "90"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"MONOFOLD_NVRTC": nvrtc},
    ) as process:
        process.stdin.write(KERNELS[0].source.encode())
        process.stdin.close()
        while process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                limits.add(resource.prlimit(process.pid, resource.RLIMIT_STACK))
    assert process.returncode == 0
    assert limits == {resource.getrlimit(resource.RLIMIT_STACK)}
