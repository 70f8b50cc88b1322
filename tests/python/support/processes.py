"""Fresh interpreters, for what happens once a process."""

import os
import subprocess
import sys
from pathlib import Path

SUITE = Path(__file__).resolve().parents[1]
REPOSITORY = SUITE.parents[1]


def environment_with(**settings):
    path = os.pathsep.join(filter(None, [str(SUITE), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, **settings}


def run_python(*arguments, timeout=180, **environment):
    """Returns what the process printed, which must end well. The timeout only catches a hang."""
    process = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=environment_with(**environment),
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()


def run_program(name, *arguments, **environment):
    return run_python(SUITE / "programs" / f"{name}.py", *arguments, **environment)
