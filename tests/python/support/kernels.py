"""The families of kernels that there are, and those that a process has compiled."""

import re

from support.processes import REPOSITORY


def families():
    root = REPOSITORY / "include/monofold/detail"
    headers = [path for path in root.glob("*/*.cuh") if "kMaxThreads =" in path.read_text()]
    found = {str(path.relative_to(root)) for path in headers}
    assert len(found) > 10
    return found


def keys_in(cache):
    """The options and sources of the kernels in a disk cache."""
    return "".join(file.read_text("latin-1").partition("\0")[0] for file in cache.iterdir())


def families_in(cache):
    return set(re.findall(r"#include <monofold/detail/(.*)>", keys_in(cache)))
