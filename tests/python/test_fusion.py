"""Several operators in one pass."""

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks
from support.checks import assert_same_bits, definition_of, fetch


def check_fused(backend, names, x, axis):
    results = mf.reduce(names, backend.put(x), axis)
    for name, result in zip(names, results, strict=True):
        assert_same_bits(fetch(backend, result), definition_of(name)(x, axis), name)


@marks.types(["int16", "bfloat16", "float32"], emulated=["bfloat16"])
@pytest.mark.parametrize("names", [("min", "max", "mean"), ("argmax_margin", "logsumexp")])
def test_each_result_has_the_bits_that_it_has_alone(backend, names, dtype):
    check_fused(backend, names, inputs.values((5, 3001), dtype), axis=1)


@marks.sweep
@pytest.mark.parametrize(
    "names", [("argmin", "nanmax"), ("var", "std", "prod", "argmax_margin", "any", "sum", "min")]
)
def test_every_kernel(backend, names):
    cases = [((3, 20_001), 1), ((9001, 7), 0), ((100_003, 7), 1), ((100_003, 7), 0)]
    for shape, axis in [*cases, ((3001, 256), 0), ((701, 901), None)]:
        if np.prod(shape) <= backend.max_elements:
            x = inputs.values(shape)
            check_fused(backend, names, x.T if axis is None else x, axis)


@marks.sweep
def test_each_operator_has_its_own_parameter(backend):
    x = backend.put(np.float32([3, -4]))
    results = mf.reduce((mf.ops.var(), mf.ops.vector_norm(ord=1), mf.ops.var(ddof=1)), x)
    assert [backend.get(result) for result in results] == [12.25, 7, 24.5]


@marks.writable
def test_out_has_the_form_of_the_result(backend):
    index, margin, total = (backend.put(np.zeros(1, dtype)) for dtype in ("i8", "f4", "f4"))
    x = backend.put(np.float32([[1, 5, 3]]))
    mf.reduce(("argmax_margin", "sum"), x, 1, out=((index, margin), total))
    assert [backend.get(part).item() for part in (index, margin, total)] == [1, 2, 9]
    with pytest.raises(ValueError, match="overlaps"):
        mf.reduce(("min", "max"), x, 1, out=(total, total))


@marks.on("numpy")
@pytest.mark.parametrize(
    ("op", "error", "message"),
    [
        ("median", ValueError, "op must be one of"),
        ((), ValueError, "at least one"),
        (("sum",) * 9, ValueError, "at most 8"),
        (("sum", "vecdot"), ValueError, "vecdot takes 2 arrays"),
        (np.sum, TypeError, "op must be a name"),
    ],
)
def test_wrong_operators(backend, op, error, message):
    with pytest.raises(error, match=message):
        mf.reduce(op, np.ones(3))
