"""The element types, by name."""

import ml_dtypes
import numpy as np

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
COMPLEX = ("complex64", "complex128")
ALL = ("bool", *INTEGERS, *FLOATS)
ALL_AND_COMPLEX = (*ALL, *COMPLEX)

bfloat16 = np.dtype(ml_dtypes.bfloat16)  # Importing ml_dtypes also teaches NumPy the name.
finfo = ml_dtypes.finfo


def is_float(dtype):
    return np.dtype(dtype).name in FLOATS


def is_complex(dtype):
    return np.dtype(dtype).name in COMPLEX


def is_inexact(dtype):
    return is_float(dtype) or is_complex(dtype)


def from_parts(real, imag):
    """Unlike real + 1j * imag, this keeps infinities and the signs of zeros."""
    result = np.empty(np.shape(real), np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


def bits_of(array):
    return array.view(f"u{array.itemsize}")


def from_bits(bits, dtype):
    return np.array(bits, f"u{np.dtype(dtype).itemsize}").view(dtype)
