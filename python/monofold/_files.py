"""Files that appear whole or not at all."""

import functools
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def replacing(target: Path) -> Iterator[IO[bytes]]:
    """A new file, which takes the target's place if the block ends well. Resolve links first.

    It has the target's permissions and, as far as the system allows, its owners.
    """
    old = target.stat() if target.exists() else None
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(f"{target} is not an ordinary file")
    unfinished = target.with_name(f".monofold-{os.urandom(8).hex()}")
    # No one may open it who could not open the target.
    opener = functools.partial(os.open, mode=0o600 if old else 0o666)
    try:
        with open(unfinished, "x+b", opener=opener) as file:
            if old:
                for owners in (-1, old.st_gid), (old.st_uid, -1):
                    with suppress(OSError):
                        os.fchown(file.fileno(), *owners)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
