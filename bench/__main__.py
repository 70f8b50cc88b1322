"""Checks and times monofold and its peers on a GPU, and writes tables, JSON and charts."""

import argparse
import json
import math
import re
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from monofold._bench.case import Case

from bench import BUILD_DIR, tables
from bench.cases import fixed_cases
from bench.contenders import PEERS, TITLES
from bench.first_call import first_call_rows
from bench.native.build import build, library_names
from bench.processes import ChildFailed
from bench.results import Machine, Results, Row, merged, roof_share
from bench.schedule import Schedule
from bench.supervisor import measure_all
from bench.warm_up import configure_caches, warm_up

GROUPS = tuple(tables.SECTIONS)
FIRST_CALL_SECONDS = 30
WARM_UP_SHARE_OF_TIME = 0.3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)

    def add_list(flag: str, choices: tuple[str, ...], default: str, what: str) -> None:
        def names(text: str) -> tuple[str, ...]:
            chosen = {"all": choices, "none": ()}.get(text, tuple(text.split(",")))
            if unknown := set(chosen) - set(choices):
                raise argparse.ArgumentTypeError(f"unknown: {', '.join(sorted(unknown))}")
            return tuple(name for name in choices if name in chosen)

        text = f"{what}: all, none, or some of {','.join(choices)} (default: {default})"
        parser.add_argument(flag, type=names, default=default, metavar="LIST", help=text)

    add = parser.add_argument
    add_list("--groups", GROUPS, "all", "groups of cases")
    add("--cases", type=re.compile, default="", metavar="REGEX", help="only the names that match")
    add_list("--peers", PEERS, "all", "peers")
    add(
        "--seconds",
        type=float,
        default=math.inf,
        help="end in about this time: slow peers are left out, and then cases",
    )
    add("--batch-ms", type=float, default=20, metavar="MS", help="a batch's length (default: 20)")
    add("--no-warm-up", action="store_true", help="do not compile ahead in parallel processes")
    add("--out", type=Path, default=BUILD_DIR / "results", metavar="FOLDER", help="for the results")
    add("--list", action="store_true", help="print the chosen cases and stop")
    add("--build-only", action="store_true", help="compile the C++ peers and stop; needs no GPU")
    add("--report", type=Path, nargs="+", metavar="JSON", help="merge and report earlier runs")
    return parser.parse_args()


def chosen_cases(arguments: argparse.Namespace) -> list[Case]:
    cases = [c for c in fixed_cases() if c.group in arguments.groups]
    cases = [case for case in cases if arguments.cases.search(case.name)]
    if absent := [c for c in cases if c.matrix_file and not c.matrix_file.is_file()]:
        print(f"{len(absent)} cases need real matrices: set MONOFOLD_TEST_DATA", file=sys.stderr)
    return [case for case in cases if case not in absent]


def save(results: Results, folder: Path) -> None:
    """Writes by renaming, so that a run killed at any moment leaves whole files."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {"results.json": json.dumps(results) + "\n", "results.md": tables.markdown(results)}
    for name, text in files.items():
        (folder / "unfinished").write_text(text, encoding="utf-8")
        (folder / "unfinished").replace(folder / name)


def run(cases: list[Case], arguments: argparse.Namespace, results: Results) -> None:
    start = saved = time.monotonic()

    def progress(text: str) -> None:
        nonlocal saved
        if time.monotonic() > saved + 1:
            save(results, arguments.out)
            saved = time.monotonic()
        print(f"{time.monotonic() - start:4.0f} s  {text}", file=sys.stderr, flush=True)

    def on_machine(machine: Machine) -> None:
        results["machine"] = machine
        progress(
            ", ".join(f"{way} {rate / 1e12:.3f} TB/s" for way, rate in machine["roofs"].items())
        )

    def on_row(row: Row) -> None:
        results["rows"].append(row)
        times = [f"{name} {text}" for name in TITLES if (text := tables.time_text(row, name))]
        share = "" if row["group"].startswith("small") else tables.percent(roof_share(row))
        progress(f"{row['name']}: {', '.join(times)}  {share}")

    timed = [case for case in cases if not case.is_first_call]
    first_calls = [case for case in cases if case.is_first_call]

    def compile_ahead() -> None:
        seconds = WARM_UP_SHARE_OF_TIME * arguments.seconds
        warm_up([] if arguments.no_warm_up else timed, arguments.peers, seconds)
        progress("compiled")

    configure_caches()
    measure_all(
        timed,
        Schedule(arguments.peers, arguments.seconds - FIRST_CALL_SECONDS * bool(first_calls)),
        arguments.batch_ms / 1e3,
        warm_up=compile_ahead,
        on_machine=on_machine,
        on_row=on_row,
    )
    save(results, arguments.out)
    if first_calls:
        results["rows"] += first_call_rows(first_calls)
        progress("first calls timed")


def report(results: Results, folder: Path) -> None:
    save(results, folder)
    print(tables.markdown(results), flush=True)
    from bench import charts  # last, so that the figures never depend on matplotlib

    charts.draw(results, folder)


def main() -> int:
    """Fails if the run was cut short or any of monofold's results is wrong or missing."""
    arguments = parse_arguments()
    if arguments.build_only:
        with ThreadPoolExecutor() as pool:
            print(*pool.map(build, set(library_names()) - {"flashinfer"}), sep="\n")
        return 0
    if arguments.report:
        runs = [json.loads(path.read_text(encoding="utf-8")) for path in arguments.report]
        report(merged(runs), arguments.out)
        return 0
    cases = chosen_cases(arguments)
    if not cases:
        sys.exit("No case matches. --list shows them all.")
    if arguments.list:
        print(*(f"{case.group:<11}{case.name}" for case in cases), sep="\n")
        return 0

    results = Results(
        commands=[shlex.join(["python", "-m", "bench", *sys.argv[1:]])], machine=None, rows=[]
    )
    try:
        run(cases, arguments, results)
    except ChildFailed as failure:
        print(f"The benchmark was cut short: {failure}", file=sys.stderr)
    report(results, arguments.out)
    cells = [cell for row in results["rows"] for cell in row["cells"]]
    failed = any("error" in cell and cell["contender"] not in PEERS for cell in cells)
    return int(failed or len(results["rows"]) < len(cases))


if __name__ == "__main__":
    sys.exit(main())
