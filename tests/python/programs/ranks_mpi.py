"""Under mpirun: the checks on the first 1, 2, 3 and 5 ranks, and the manual's example."""

import re
import sys

import numpy as np
import pytest
from monofold import mpi
from mpi4py import MPI
from support import backends, ranks
from support.processes import REPOSITORY

world, backend = MPI.COMM_WORLD, backends.load(sys.argv[1])
for size in (1, 2, 3, 5):
    comm = world.Split(0 if world.rank < size else MPI.UNDEFINED)
    if not comm:
        with pytest.raises(ValueError, match="comm is null"):
            mpi.allreduce("sum", [1], comm=comm)
        continue
    # A receive that the program has under way must get none of monofold's messages.
    own = np.zeros(1, np.uint8)
    waiting = comm.Irecv(own, MPI.ANY_SOURCE, MPI.ANY_TAG)
    for check in (ranks.check_vectors, ranks.check_axes, ranks.check_errors):
        check(ranks.Rank(comm, comm.rank, size, backend))
    comm.Send(np.array([7], np.uint8), comm.rank)
    waiting.Wait()
    assert own[0] == 7
    comm.Free()

blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/distributed.md").read_text(), re.S)
(example,) = (block for block in blocks if "mpi4py" in block)
exec(example)
if (finished := world.reduce(1)) is not None:
    print(f"{finished} ranks")
