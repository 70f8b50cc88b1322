"""The five jobs with NumPy alone, for an environment that has nothing else."""

import sys

import monofold as mf
import numpy as np

assert mf.__file__.startswith(sys.prefix), f"{mf.__file__} is not the installed one"

# Whole numbers, whose sums are exact in any order.
x = np.random.default_rng(0).permutation(3000).reshape(100, 30).astype(np.float32)

index, margin = mf.argmax_margin(x, axis=1)
assert np.array_equal(index, x.argmax(axis=1))
assert np.array_equal(margin, np.diff(np.sort(x))[:, -1])

assert mf.argmax(x) == x.argmax()

assert np.array_equal(mf.sum(np.asfortranarray(x), axis=0), x.sum(axis=0))

running = mf.Accumulator("sum")
chunks = [running.scan(chunk) for chunk in np.array_split(x.ravel(), 7)]
assert np.array_equal(np.concatenate(chunks), x.cumsum())

kept = x > 2000
matrix = mf.CsrMatrix((x[kept], np.nonzero(kept)), shape=x.shape)
weights = np.arange(30, dtype=np.float32)
assert np.array_equal(matrix @ weights, (x * kept) @ weights)

print("All five are right.")
