"""NumPy arrays, things that NumPy would convert, and arrays of libraries we have never met."""

import array
import ctypes
import types

import monofold as mf
import numpy as np
import pytest
from support import definition, device_array, inputs, scans
from support.checks import assert_same_bits
from support.processes import run_python


def test_a_result_of_no_dimensions_is_a_numpy_scalar():
    x = inputs.values(5)
    assert type(mf.sum(x)) is np.float32
    assert type(mf.argmax(x)) is np.int64
    assert [type(part) for part in mf.argmax_margin(x)] == [np.int64, np.float32]
    assert type(mf.sum(x, keepdims=True)) is np.ndarray


def test_results_are_ordinary_writable_arrays():
    result = mf.sum(inputs.values((4, 5, 6)), axis=1)
    assert type(result) is np.ndarray
    assert result.flags.writeable


@pytest.mark.parametrize(
    "x",
    [[1, 2, 3], (0.5, 1.5), [[1, 2], [3, 4]], [True, True], [], range(5), 7, array.array("f", [1])],
    ids=repr,
)
def test_array_likes_are_taken_as_numpy_takes_them(x):
    assert_same_bits(mf.sum(x), np.sum(x))


def test_read_only_input():
    x = np.frombuffer(inputs.values(100).tobytes(), np.float32)
    assert_same_bits(mf.cumsum(x), scans.cumsum(x))


def test_a_file_mapped_into_memory(tmp_path):
    x = inputs.values((30, 40))
    np.save(tmp_path / "x.npy", x)
    assert_same_bits(mf.sum(np.load(tmp_path / "x.npy", mmap_mode="r"), 0), definition.sum(x, 0))


def test_a_field_of_packed_records():
    """Neither the address nor the stride is a multiple of the element's size."""
    records = np.zeros(1001, [("tag", "u1"), ("value", "f4")])
    records["value"] = x = inputs.values(1001)
    assert_same_bits(mf.sum(records["value"]), definition.sum(x))
    assert_same_bits(mf.cumsum(records["value"]), scans.cumsum(x))


class Foreign:
    """Offers DLPack and a namespace, and nothing that NumPy could convert."""

    device = "the one device"

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()

    def __array_namespace__(self, *, api_version=None):
        return types.SimpleNamespace(empty=self.empty, float32=np.float32, int64=np.int64)

    @staticmethod
    def empty(shape, *, dtype, device):
        assert device == Foreign.device
        return Foreign(np.empty(shape, dtype))


def test_a_foreign_array_gets_results_from_its_own_namespace():
    x = inputs.values((4, 5))
    index, margin = mf.argmax_margin(Foreign(x.T))
    assert_same_bits((index.values, margin.values), definition.argmax_margin(x.T))
    assert_same_bits(mf.sum(Foreign(x)).values, definition.sum(x))


def test_a_foreign_out_is_never_a_copy():
    class Copying(Foreign):
        def __dlpack__(self, *, copy=None, **options):
            return self.values.__dlpack__(copy=copy is not False, **options)

    out = Copying(np.zeros(3, np.float32))
    mf.cumsum(Foreign(np.ones(3, np.float32)), out=out)
    assert out.values.tolist() == [1, 2, 3]


def test_foreign_booleans_that_are_not_bytes():
    class Packed(Foreign):
        def __dlpack__(self, **options):
            capsule = self.values.__dlpack__(**options)
            device_array.field_of(capsule, ctypes.c_uint8, device_array.TYPE_BITS_OFFSET).value = 1
            return capsule

    with pytest.raises(TypeError, match="bool1"):
        mf.sum(Packed(np.ones(8, bool)))


def test_numpy_users_import_no_other_framework():
    program = (
        "import sys, monofold; monofold.sum([1.0]);"
        "print(sorted({'cupy', 'jax', 'scipy', 'torch'} & set(sys.modules)))"
    )
    assert run_python("-c", program) == "[]"


def test_cuda_available_answers_on_any_machine():
    assert isinstance(mf.cuda_available(), bool)


def test_a_list_whose_class_claims_any_private_attribute():
    class Obliging(type):
        def __getattr__(cls, name):
            if name.startswith("__"):
                raise AttributeError(name)
            return 0

    class Numbers(list, metaclass=Obliging):
        pass

    assert mf.sum(Numbers([1, 2, 3])) == 6


def swapped(x):
    return x.astype(x.dtype.newbyteorder())


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64", "complex64"])
def test_the_other_byte_order(dtype):
    x, running = inputs.values((30, 7), dtype), mf.Accumulator("sum")
    assert_same_bits(mf.sum(swapped(x).T, 1), definition.sum(x, 0))
    assert_same_bits(running.scan(swapped(x)), scans.cumsum(x, 0))
    assert_same_bits(mf.vecdot(x, swapped(x)), mf.vecdot(x, x))
    assert_same_bits(mf.sum(swapped(x), dtype=swapped(x).dtype), mf.sum(x, dtype=dtype))
    with pytest.raises(TypeError, match="out has swapped bytes"):
        mf.cumsum(x, 0, dtype=dtype, out=swapped(x))


def test_and_plans_of_such_arrays():
    data, indices, indptr = map(swapped, map(np.array, ([2.0, 3, 4], [0, 1, 1], [0, 2, 3])))
    assert mf.segment_reduce("sum", data, mf.Segments.from_offsets(indptr)).tolist() == [5, 4]
    matrix = mf.CsrMatrix((data, indices, indptr), (2, 2))
    data *= 2
    assert (matrix @ swapped(np.float32([1, 10]))).tolist() == [64, 80]
