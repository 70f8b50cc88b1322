"""The families of kernels that there are, and those that a process has compiled."""

import re

from support.processes import REPOSITORY


def families():
    headers = (REPOSITORY / "include" / "monofold" / "cuda").iterdir()
    found = {path.name for path in headers if "kMaxThreads =" in path.read_text()}
    assert len(found) > 10
    return found


def keys_in(cache):
    """The options and sources of the kernels in a disk cache."""
    return "".join(file.read_text("latin-1").partition("\0")[0] for file in cache.iterdir())


def families_in(cache):
    return set(re.findall(r"#include <monofold/cuda/(.*)>", keys_in(cache)))
