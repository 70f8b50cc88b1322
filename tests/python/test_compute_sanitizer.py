"""NVIDIA's compute-sanitizer finds nothing in any family of kernels."""

import collections
import itertools
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import kernels, marks
from support.processes import SUITE, environment_with, run_program

SANITIZER = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
TOOLS = {
    # With padding, an overrun cannot land in the next allocation.
    "memcheck": ["--padding", "256"],
    "racecheck": [],
    "initcheck": [],
    "synccheck": [],
}
# Processes, since racecheck is slow, and stalls or loses launches when several threads make them.
SHARES = 4

pytestmark = [
    marks.slow,
    marks.on("driver"),
    pytest.mark.skipif(SANITIZER is None, reason="needs compute-sanitizer"),
]


def findings(tool, program, *arguments, **environment):
    """Each kind of finding once, with its count."""
    options = ["--error-exitcode", "9", "--show-backtrace", "no", "--print-limit", "100000"]
    program = [sys.executable, SUITE / "programs" / f"{program}.py", *map(str, arguments)]
    process = subprocess.run(
        [SANITIZER, "--tool", tool, *TOOLS[tool], *options, *program],
        env=environment_with(**environment),
        capture_output=True,
        text=True,
        timeout=600,
    )
    if process.returncode == 0 and re.search(r"SUMMARY: 0 (errors|hazards)", process.stdout):
        return ""
    reports = re.sub(r".*(by thread|Address 0x|is \d+ bytes|located at).*\n", "", process.stdout)
    counts = collections.Counter(re.split(r"=+ *\n", reports))
    listed = [f"{count} x {report}" for report, count in counts.items()][:60]
    return f"{tool} ended with {process.returncode}:\n{''.join(listed)}{process.stderr[-2000:]}"


def test_a_fault_is_noticed(backend):
    assert re.search(
        r"Uninitialized __global__.*monofold_", findings("initcheck", "read_unwritten"), re.S
    )


@pytest.mark.parametrize("portable", ["0", "1"], ids=["own", "fallback"])
def test_every_family(backend, tmp_path, portable):
    environment = {"MONOFOLD_PORTABLE_KERNELS": portable, "MONOFOLD_CACHE_DIR": str(tmp_path)}

    def compile_kernels(share):
        return run_program("every_kernel", share, SHARES * len(TOOLS), **environment)

    def sanitize(tool_and_share):
        tool, share = tool_and_share
        return findings(tool, "every_kernel", share, SHARES, **environment)

    with ThreadPoolExecutor(SHARES * len(TOOLS)) as pool:
        outputs = set(pool.map(compile_kernels, range(SHARES * len(TOOLS))))
        assert outputs == {"Every call gave the CPU's bits"}
        assert kernels.families() - kernels.families_in(tmp_path) == set()
        found = "".join(pool.map(sanitize, itertools.product(TOOLS, range(SHARES))))
    if found:
        pytest.fail(found, pytrace=False)
