"""Other numbers for the plans, so that small inputs take the paths of large ones."""

import contextlib

from monofold import _core


@contextlib.contextmanager
def tuned(numbers):
    try:
        for name, value in numbers.items():
            _core.set_tuning(name, value)
        yield
    finally:
        _core.reset_tuning()
