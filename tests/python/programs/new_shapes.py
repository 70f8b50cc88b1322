"""Sums three shapes that each want a kernel of their own, forks, and ends at once."""

import os
import sys
import warnings

from support import backends, inputs
from support.checks import check

backend = backends.load(sys.argv[1])
for shape, axis in [((64, 40), 1), ((40, 64), 0), ((3, 5001), 1)]:
    check(backend, "sum", inputs.values(shape), axis=axis)

# The child has no thread that compiles, and must not wait for one.
with warnings.catch_warnings(action="ignore"):
    child = os.fork()
if child == 0:
    sys.exit()
os.waitpid(child, 0)
print("done")
