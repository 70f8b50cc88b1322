"""The `monofold` command."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from monofold._cli import arguments
from monofold._cli.messages import Refusal, note

FAILED = 1


def main(words: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    options = arguments.parse(words)
    try:
        status: int = importlib.import_module(f"monofold._cli.{options.module}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        place = "" if error.filename is None else f"{error.filename}: "
        note(f"error: {place}{error.strerror or error}")
    except MemoryError as error:
        note(f"error: out of memory: {error}".rstrip(": "))
    except (Refusal, RuntimeError, TypeError, ValueError) as error:  # the last three: the library's
        note(f"error: {error}")
    else:
        return status
    return FAILED


def run() -> NoReturn:
    """The whole process. A signal unwinds the stack, so that no half-written file stays."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    gc.set_threshold(1_000_000)  # It would walk the modules and a table's rows again and again.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = main(sys.argv[1:])
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    if status:
        # What could not be written would fail again when the interpreter exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # which spares the exit a last walk
    sys.exit(status)
