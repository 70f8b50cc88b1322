"""What the benchmarks share: the type of a case, each library's calls, and the timing.

`monofold bench` is one of them, and the checkout's `bench` folder has the others. A contender is a
module with `version` and `forms`, and is imported only when it is to run. A peer's also has `put`
and `get`, which take a NumPy array to a device and back.
"""

OURS = "monofold"
# The peers, by the name of the package.
TITLES = {"numpy": "NumPy", "cupy": "CuPy", "torch": "PyTorch", "jax": "JAX"}
