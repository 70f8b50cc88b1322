"""Checks and times a seeded draw from operation x type x layout x size, beside the peers."""

import argparse
import dataclasses
import json
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from bench import BUILD_DIR
from bench.cpu.__main__ import describe_machine, thread_counts
from bench.draw import measure, report
from bench.draw.cases import OPERATIONS, drawn_cases
from bench.operators import WrongResult
from bench.results import error_text
from bench.roofs import measure_roofs
from bench.warm_up import configure_caches, warm_up

# How many cases each operation gets in each group.
ROUNDS = {"cuda": {"large": 14, "small": 9}, "cpu": {"cpu": 10}}
BATCH_MS = {"cuda": 2, "cpu": 15}


def parse_arguments(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.draw", description=__doc__)
    add = parser.add_argument
    add("--device", choices=ROUNDS, default="cuda" if torch.cuda.is_available() else "cpu")
    add("--seed", type=int, default=0)
    add("--rounds", type=int, metavar="N", help="cases of each operation in each group of sizes")
    add("--cases", type=re.compile, default="", metavar="REGEX", help="only the names that match")
    add("--threads", type=thread_counts, default="1,2", metavar="LIST", help="default: 1,2")
    add("--batch-ms", type=float, metavar="MS", help="default: 2 on a GPU, 15 on the CPU")
    add("--out", type=Path, default=BUILD_DIR / "results", metavar="FOLDER", help="for the results")
    add("--report", type=Path, metavar="JSON", help="report an earlier run")
    return parser.parse_args(words)


def measured_rows(arguments: argparse.Namespace, machine: dict[str, str]) -> Iterator[measure.Row]:
    cases = [
        case
        for group, rounds in ROUNDS[arguments.device].items()
        for case in drawn_cases(
            group, (arguments.rounds or rounds) * len(OPERATIONS), arguments.seed
        )
        if arguments.cases.search(case.name)
    ]
    seconds = (arguments.batch_ms or BATCH_MS[arguments.device]) / 1e3
    if arguments.device == "cuda":
        configure_caches()
        warm_up(cases, (), seconds=300)
        roofs = measure_roofs()
        machine["GPU"] = torch.cuda.get_device_name()
        machine |= {f"{way} roof": f"{rate / 1e12:.2f} TB/s" for way, rate in roofs.items()}
    for case in cases:
        print(case.name, file=sys.stderr, flush=True)
        try:
            if arguments.device == "cuda":
                yield measure.on_gpu(case, roofs, seconds)
            else:
                yield from measure.on_cpu(case, arguments.threads, seconds)
        except WrongResult as error:
            yield dataclasses.replace(measure.new_row(case), error=error_text(error))


def main(words: Sequence[str] | None = None) -> int:
    """Fails if any of monofold's results is wrong."""
    arguments = parse_arguments(words)
    arguments.out.mkdir(parents=True, exist_ok=True)
    if arguments.report:
        results = json.loads(arguments.report.read_text())
        machine, rows = results["machine"], [measure.Row(**row) for row in results["rows"]]
    else:
        machine = describe_machine() | {"seed": str(arguments.seed)}
        rows = [*measured_rows(arguments, machine)]
        results = {"machine": machine, "rows": [*map(dataclasses.asdict, rows)]}
        (arguments.out / f"draw-{arguments.device}.json").write_text(json.dumps(results) + "\n")
    print(", ".join(f"{key}: {value}" for key, value in machine.items()), end="\n\n")
    print(report.markdown(rows), flush=True)
    if any(row.group == "large" for row in rows):
        report.draw_chart(rows, machine["GPU"], arguments.out / "headline.svg")
    return int(any(row.error for row in rows))


if __name__ == "__main__":
    sys.exit(main())
