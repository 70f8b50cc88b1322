"""`monofold sum` beside `pandas.read_csv` on tables of 50 MB, whole process against whole process.

Run `python -m bench.reading`. It needs pandas and the `cli` extra.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

CELLS = 100_000  # that are drawn, and then repeated to fill the file
WORDS = ("north", "south", "east", "west", "centre")


class Case(NamedTuple):
    name: str
    spell: Callable[[float], str]  # a standard normal number
    width: int = 10
    delimiter: str = ","
    texts: int = 0  # columns
    options: str = ""  # what pandas must be told


CASES = (
    Case("Floats of 17 digits", repr),
    Case("Floats of 2 decimals", lambda x: f"{100 * x:.2f}"),
    Case("Integers of 1 or 2 digits", lambda x: f"{abs(x) * 8:.0f}"),
    Case("Integers of 9 digits", lambda x: f"{abs(x) * 1e9:.0f}"),
    Case("A text column", lambda x: f"{x:.6f}", width=4, texts=1),
    Case("Six text columns", lambda x: f"{x:.6f}", width=2, texts=6),
    Case(
        "Semicolons and decimal commas",
        lambda x: f"{x:.6f}".replace(".", ","),
        delimiter=";",
        options="decimal=','",
    ),
    Case("Spaces", lambda x: f"{x:.18e}", delimiter=" "),
    Case("Quoted cells", lambda x: f'"{x:.6f}"'),
    Case("Missing cells", lambda x: "" if x > 1.5 else "NA" if x < -1.5 else f"{x:.6f}"),
    Case("Groups of thousands", lambda x: f'"{1e5 * x:,.2f}"', options="thousands=','"),
    Case("1,000 columns", lambda x: f"{x:.6f}", width=1000),
    Case("5,000 columns", lambda x: f"{x:.6f}", width=5000),
    Case("20,000 columns", lambda x: f"{x:.6f}", width=20_000),
)


def write(case: Case, path: Path, size: int) -> Any:
    """Gives the sums of its columns."""
    drawn = np.random.default_rng(0).normal(size=(CELLS // case.width, case.width))
    rows = [[*map(case.spell, row)] for row in drawn.tolist()]
    text = "".join(
        case.delimiter.join([WORDS[i % len(WORDS)]] * case.texts + row) + "\n"
        for i, row in enumerate(rows)
    )
    repeats = max(size // len(text), 1)
    with path.open("w") as file:
        print(*(f"c{i}" for i in range(case.texts + case.width)), sep=case.delimiter, file=file)
        file.writelines([text] * repeats)
    comma = "." if case.delimiter == ";" else ""
    plain = [[x.strip('"NA').replace(",", comma) or "nan" for x in row] for row in rows]
    return repeats * np.nansum(np.array(plain, float), axis=0)


def cost(*words: str | Path) -> tuple[float, float]:
    """A Python process's CPU seconds, and its peak memory in MB."""
    process = subprocess.Popen([sys.executable, *words], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--only", default="", help="the cases whose names have this")
    options = parser.parse_args()
    print("| Table | CPU s | pandas | Ratio | Peak MB | pandas | Ratio |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "table.csv"), Path(folder, "sums.npy")
        for case in (each for each in CASES if options.only in each.name):
            sums = write(case, path, int(options.megabytes * 1e6))
            peer = (
                f"import pandas; pandas.read_csv('{path}', sep='{case.delimiter}', {case.options})"
            )
            # They take turns, so that other work on the machine slows both alike.
            rounds = [
                (cost("-m", "monofold", "nansum", path, "-o", out), cost("-c", peer))
                for _ in range(options.rounds)
            ]
            np.testing.assert_allclose(np.load(out), sums, rtol=1e-9, atol=1e-6)
            cells = [case.name]
            for i, form in enumerate((".2f", ".0f")):
                ratio = statistics.median(ours[i] / theirs[i] for ours, theirs in rounds)
                sides = (statistics.median(each[side][i] for each in rounds) for side in (0, 1))
                cells += [*(format(each, form) for each in sides), f"{ratio:.2f}"]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
