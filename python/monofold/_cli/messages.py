"""What the command says beside its results. All of it goes to standard error."""

import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

WRAPS = "the numbers grow too large for a 64-bit integer: give --dtype float64"
_LONGEST_QUOTE = 40
_LONGEST_LIST = 8

Advance = Callable[[int], object]  # takes each number of bytes done


class Refusal(Exception):
    """The message names the cause and, where there is one, the option that settles it."""


def note(message: str) -> None:
    """A file's bytes may be in it, so control characters are escaped."""
    safe = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message)
    print(f"monofold: {safe}", file=sys.stderr)


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def listed(items: Sequence[object]) -> str:
    more = len(items) - _LONGEST_LIST
    return ", ".join(map(str, items[:_LONGEST_LIST])) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def from_extra(module: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise Refusal(f"{purpose} needs {package}: pip install 'monofold[cli]'") from error


@contextmanager
def progress(label: str, total_bytes: int, *, wanted: bool = True) -> Iterator[Advance]:
    """Only a terminal sees the bar."""
    bar = None
    if wanted and sys.stderr.isatty():
        try:
            tqdm = from_extra("tqdm", "the progress bar").tqdm
            bar = tqdm(desc=label, total=total_bytes, unit="B", unit_scale=True, leave=False)
        except Refusal as refusal:
            note(str(refusal))
    if bar is None:
        yield lambda _: None
    else:
        with bar:
            yield bar.update
