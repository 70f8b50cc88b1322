"""The layout tests mean something only if a back end keeps the layout that it is given."""

import numpy as np
import pytest
from support import dtypes, inputs, marks
from support.checks import assert_same_bits


def test_every_type_comes_back_unchanged(backend):
    for dtype in dtypes.ALL:
        for shape in [(), (0, 3), (5, 3)]:
            x = inputs.values(shape, dtype)
            assert_same_bits(backend.get(backend.put(x)), x)


@marks.sweep
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_strides_are_kept(backend, layout):
    x = inputs.values((5, 7))
    placed = backend.put(layout(x))
    assert placed.strides == layout(x).strides
    assert_same_bits(backend.get(placed), x)


@marks.on("numpy")
def test_misalignment_is_kept(backend):
    assert backend.put(inputs.misaligned(np.ones(9, np.float32), 3)).ctypes.data % 256 == 12
