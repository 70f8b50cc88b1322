"""The command line's grammar."""

import argparse
import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monofold import __version__
from monofold._bench import TITLES
from monofold._cli.operations import OPERATIONS, Operation

_EXAMPLES = """examples:
  monofold argmax-margin scores.npy
  monofold cumsum sales.csv --columns amount -o running.csv
  monofold spmv A.mtx.gz x.npy --device cuda
  monofold COMMAND --help"""

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "none": "\x1f"}  # which no text has

# Those that go to a function, by the name of its argument.
_FUNCTION_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "ddof": ("--ddof", {"type": float, "default": 0, "help": "divide by the count less this"}),
    "ord": ("--ord", {"type": float, "default": 2, "help": "the norm's order (default: 2)"}),
    "exclusive": ("--exclusive", {"action": "store_true", "help": "leave out element i"}),
    "reverse": ("--reverse", {"action": "store_true", "help": "start from the end"}),
    "k": ("-k", {"type": int, "required": True, "help": "how many"}),
    "mode": ("--mode", {"choices": ("largest", "smallest"), "default": "largest"}),
}


def _axis(text: str) -> int | str:
    if not re.fullmatch(r"all|-?[0-9]{1,9}", text):
        raise argparse.ArgumentTypeError(f"must be an integer or 'all', but is {text!r}")
    return text if text == "all" else int(text)


def _delimiter(text: str) -> str:
    if text not in _DELIMITERS and (len(text) != 1 or text in '"\r\n'):
        raise argparse.ArgumentTypeError(f"must be a character, tab, space or none, not {text!r}")
    return _DELIMITERS.get(text, text)


def _lines(text: str) -> list[range]:
    found = [re.fullmatch(r"([1-9]\d*)(?:-(\d+))?", part.strip()) for part in text.split(",")]
    ranges = [range(int(m[1]), int(m[2] or m[1]) + 1) if m else range(0) for m in found]
    if not all(ranges):
        raise argparse.ArgumentTypeError(f"must be line numbers, such as 1-3,17, but is {text!r}")
    return ranges


def _megabytes(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or float(text) == 0:
        raise argparse.ArgumentTypeError(f"must be a positive number, but is {text!r}")
    return float(text)


def _add_device(parser: argparse.ArgumentParser, default: str | None) -> None:
    text = f"where to run (default: {default or 'each that is available'})"
    parser.add_argument("--device", choices=("cpu", "cuda"), default=default, help=text)


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    _add_device(parser, "cpu")
    add = parser.add_argument
    add("--dtype", choices=("float32", "float64"), help="convert the numbers to this type first")
    add("-o", "--output", type=Path, metavar="OUT", help="a .npy, .csv or .tsv file to write")
    add = parser.add_argument_group(
        "tables (the layout is detected; these settle doubts)"
    ).add_argument
    add("--columns", action="append", metavar="A,B", help="names, or numbers from 0, or 0-9")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="a character, tab, space or none")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row has names")
    add(
        "--skip-lines",
        type=_lines,
        action="extend",
        default=[],
        metavar="1-3,17",
        help="lines to leave out",
    )
    add("--missing", action="append", default=[], metavar="TEXT", help="another spelling of NA")
    add("--keep-totals", action="store_true", help="take a row that looks like totals as data")
    add("--encoding", help="such as cp1252 (default: UTF-8, or as a byte-order mark says)")


def _add_operation(parser: argparse.ArgumentParser, operation: Operation) -> None:
    parser.set_defaults(module="fold", operation=operation, second=None)
    parser.add_argument("file", metavar="FILE", help="an array, table or matrix; - for stdin")
    if operation.inputs == 2:
        text = "the second input (default: FILE has two columns, one for each)"
        parser.add_argument("second", nargs="?", metavar="FILE2", help=text)
    array = "all" if operation.kind == "reduction" else "a vector's own"
    default = "the last" if operation.along_rows else f"0 for a table, or else {array}"
    text = f"0 runs down each column, 1 along each row (default: {default})"
    parser.add_argument("--axis", type=_axis, metavar="N", help=text)
    for name in operation.options:
        flag, settings = _FUNCTION_OPTIONS[name]
        parser.add_argument(flag, **settings)
    _add_file_options(parser)


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Exits with status 2 if the words make no sense."""
    parser = argparse.ArgumentParser(
        prog="monofold",
        description="Reductions, scans and sparse products of files: the same bits everywhere.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"monofold {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    first, *rest = words or ["--help"]
    if not first.startswith("-"):
        first = first.replace("_", "-")  # so that Python's spelling works too

    # The others would only slow the start.
    for operation in [each for each in OPERATIONS if each.command == first] or OPERATIONS:
        command = add(operation.command, operation.summary)
        if operation.command == first:
            _add_operation(command, operation)

    command = add("spmv", "a sparse matrix times a vector")
    command.set_defaults(module="spmv")
    command.add_argument("matrix", metavar="A", help="a Matrix Market file, or a dense matrix")
    command.add_argument(
        "second", nargs="?", metavar="X", help="a vector, or columns (default: ones)"
    )
    _add_file_options(command)

    add("info", "the devices, compiler and cache in use").set_defaults(module="info")

    command = add("verify", "check this machine's bits against the frozen ones")
    command.set_defaults(module="verify")
    _add_device(command, None)
    text = "every case on the GPU too, which compiles a kernel for each"
    command.add_argument("--all", action="store_true", help=text)

    command = add("bench", "a short benchmark beside the libraries that are installed")
    command.set_defaults(module="bench")
    _add_device(command, None)
    text = "the size of each input (default: 64 on the CPU, 256 on a GPU)"
    command.add_argument("--megabytes", type=_megabytes, metavar="N", help=text)
    text = "compare with this one alone; may be repeated"
    command.add_argument("--peer", action="append", choices=tuple(TITLES), help=text)

    if not first.startswith("-") and first not in commands.choices:
        near = difflib.get_close_matches(first, commands.choices)
        advice = f"did you mean {' or '.join(near)}?" if near else "--help lists them"
        parser.error(f"there is no command {first!r}: {advice}")
    return parser.parse_args([first, *rest])
