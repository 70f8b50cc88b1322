"""Checks and times monofold and its peers on the CPU, and writes tables and JSON."""

import argparse
import dataclasses
import json
import platform
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import monofold as mf
import numpy as np
import scipy
import torch

from bench import BUILD_DIR
from bench.cpu import measure, report
from bench.cpu.cases import CASES, shrunk

QUICK_SHRINK = 32
QUICK_SECONDS = 0.01


def thread_counts(text: str) -> list[int]:
    return [*dict.fromkeys(map(int, text.split(",")))]


def parse_arguments(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.cpu", description=__doc__)
    add = parser.add_argument
    every_cpu = f"1,{mf.get_num_threads()}"
    add("--threads", type=thread_counts, default=every_cpu, metavar="LIST", help=every_cpu)
    add("--cases", type=re.compile, default="", metavar="REGEX", help="only the names that match")
    add("--seconds", type=float, default=0.3, help="spent on each timing (default: %(default)s)")
    add("--shrink", type=int, default=1, metavar="N", help="make the inputs N times smaller")
    add("--quick", action="store_true", help=f"--shrink {QUICK_SHRINK} --seconds {QUICK_SECONDS}")
    add("--out", type=Path, default=BUILD_DIR / "cpu.json", metavar="FILE", help="for the JSON")
    arguments = parser.parse_args(words)
    if arguments.quick:
        arguments.shrink, arguments.seconds = QUICK_SHRINK, QUICK_SECONDS
    if min(arguments.shrink, *arguments.threads) < 1:
        parser.error("--shrink and --threads must be at least 1")
    arguments.cases = [case for case in CASES if arguments.cases.search(case.name)]
    if not arguments.cases:
        parser.error("--cases matches no case")
    return arguments


def describe_machine() -> dict[str, str]:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = {"monofold": mf, "NumPy": np, "SciPy": scipy, "PyTorch": torch}
    return {
        "processor": names[0] if names else platform.machine(),
        "instruction set": mf.get_cpu_isa(),
        **{name: library.__version__ for name, library in libraries.items()},
    }


def main(words: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(words)
    threads, shrink, seconds = arguments.threads, arguments.shrink, arguments.seconds
    machine = describe_machine()
    print(", ".join(f"{key}: {value}" for key, value in machine.items()), end="\n\n")

    roofs = {count: measure.find_roofs(count, shrink, seconds) for count in threads}
    rows: list[measure.Row] = []
    for case in arguments.cases:
        print(case.name, file=sys.stderr, flush=True)
        rows += measure.measure_case(shrunk(case, shrink), roofs, seconds)
    print(report.of_cases(rows), end="\n\n")
    small_calls = measure.measure_small_calls()
    print(report.of_small_calls(small_calls))

    results = {
        "machine": machine,
        "cases": [{"name": row.case.name, **dataclasses.asdict(row)} for row in rows],
        "small_calls": small_calls,
    }
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    arguments.out.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
