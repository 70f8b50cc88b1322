"""Settings and inputs for property-based tests."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st

quick = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,  # An example may compile a kernel.
    suppress_health_check=list(HealthCheck),
)
seeds = st.integers(0, 2**16)


@st.composite
def views(draw, make_values):
    """A sliced, reversed and transposed view of up to four dimensions."""
    shape = draw(np_st.array_shapes(min_dims=0, max_dims=3, max_side=7))
    x = make_values((*shape, draw(st.integers(1, 150))), seed=draw(seeds))
    for axis, length in enumerate(x.shape):
        start = draw(st.integers(0, min(length - 1, 2)))
        step = draw(st.sampled_from([1, 1, 2, -1]))
        x = x[(slice(None),) * axis + (slice(start, None),)]
        x = x[(slice(None),) * axis + (slice(None, None, step),)]
    return x.transpose(draw(st.permutations(range(x.ndim))))
