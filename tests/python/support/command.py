"""Runs the `monofold` command in this process."""

import contextlib
import io
from typing import NamedTuple

import numpy as np
from monofold import _cli


class Ran(NamedTuple):
    status: int
    out: str
    err: str


class Terminal(io.StringIO):
    def isatty(self):
        return True


def run(*words, stderr=io.StringIO):
    out, err = io.StringIO(), stderr()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = _cli.main([*map(str, words)])
        except SystemExit as stop:
            status = stop.code
    return Ran(status, out.getvalue(), err.getvalue())


def printed(*words):
    __tracebackhide__ = True
    status, out, err = run(*words)
    assert status == 0, err
    return out


def refused(*words):
    """The message. Nothing may have been printed."""
    __tracebackhide__ = True
    status, out, err = run(*words)
    assert (status, out) == (1, ""), err
    return err


def saved(folder, *words):
    """The result, by way of a .npy file."""
    __tracebackhide__ = True
    assert printed(*words, "-o", folder / "result.npy") == ""
    result = np.load(folder / "result.npy")
    return tuple(result[name] for name in result.dtype.names or ()) or result


def file(folder, content, name=None):
    """Holds text, bytes or an array."""
    if isinstance(content, np.ndarray):
        path = folder / (name or "x.npy")
        np.save(path, content)
    else:
        path = folder / (name or "x.csv")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def device_of(backend):
    return "cpu" if backend.name == "numpy" else "cuda"
