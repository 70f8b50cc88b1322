"""The elementwise functions against exact arithmetic, over the whole range of each type."""

import itertools

import monofold as mf
import mpmath as mp
import numpy as np
import pytest
from monofold import _core, _frozen
from support import definition, dtypes, inputs, marks
from support.checks import assert_same_bits
from support.exact_fma import fma
from support.isas import present_isas, settings_restored


def logistic(x):
    return 1 / (1 + mp.exp(-x))


def gelu_tanh(x):
    return x * logistic(2 * mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


EXACT = {
    **{
        name: getattr(mp, name)
        for name in ["sqrt", "exp", "expm1", "log", "log1p", "log10", "sin", "cos", "tanh", "erf"]
    },
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "exp2": lambda x: 2**x,
    "log2": lambda x: mp.log(x, 2),
    "sigmoid": logistic,
    "silu": lambda x: x * logistic(x),
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "gelu": lambda x: x * mp.ncdf(x),
    "gelu_tanh": gelu_tanh,
    "pow": mp.power,
}
ULPS = {"softplus": 3, "gelu": 3}
OF_ANY_SIZE = ("sqrt", "rsqrt", "log", "log1p", "log2", "log10", "sin", "cos")
SPECIAL = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 1e30, -1e30, np.inf, -np.inf, np.nan]


def mapped(function, *arrays, number=None, place=None):
    return _core.elementwise(arrays, function, None, number, place, None, None, None)


def arguments(function, dtype):
    rng, info = np.random.default_rng(0), dtypes.finfo(dtype)
    highest = info.maxexp if function in OF_ANY_SIZE else 4
    sizes = [
        np.ldexp(1.0, rng.integers(info.minexp - 20, highest, 80)),
        1,
        6,
        40,
        0.8 * info.maxexp,
    ]
    x = np.concatenate([rng.uniform(-1, 1, 80) * size for size in sizes]).astype(dtype)
    x = x[x != 0]
    if function == "pow":
        return abs(x), (rng.uniform(-0.7, 0.7, len(x)) * info.maxexp / np.log(abs(x))).astype(dtype)
    return (abs(x) if function.startswith(("log", "sqrt", "rsqrt")) else x,)


@marks.on("numpy")
@pytest.mark.parametrize("function", EXACT)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_accuracy(backend, function, dtype):
    given, info = arguments(function, dtype), dtypes.finfo(dtype)
    with mp.workprec(100):
        for result, *point in zip(mapped(function, *given), *given, strict=True):
            exact = EXACT[function](*(mp.mpf(float(x)) for x in point))
            exponent = max(mp.frexp(exact)[1] if exact else -9999, info.minexp + 1)
            error = abs(mp.mpf(float(result)) - exact) / mp.ldexp(1, exponent - info.nmant - 1)
            assert error <= ULPS.get(function, 2) or (np.isinf(result) and exact > info.max), point


@marks.on("numpy")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@np.errstate(all="ignore")
def test_special_arguments(backend, dtype):
    x = np.array(SPECIAL, dtype)
    for name in [
        "exp",
        "exp2",
        "expm1",
        "log",
        "log1p",
        "log2",
        "log10",
        "sin",
        "cos",
        "tanh",
        "pow",
    ]:
        given = np.meshgrid(x, x) if name == "pow" else [x]
        expected = definition.finished(getattr(np, name)(*given), dtype)
        is_plain = np.isfinite(expected) & (expected != np.round(expected))
        assert_same_bits(mapped(name, *given)[~is_plain], expected[~is_plain], name)
    ends = x[[1, -5, -4, -3, -2, -1]]
    for name in "silu", "gelu", "gelu_tanh":
        assert_same_bits(
            mapped(name, ends), np.array([-0.0, 1e30, -0.0, np.inf, -0.0, np.nan], dtype)
        )
        assert mapped(f"{name}_gradient", np.ones(5, dtype), ends[:5]).tolist() == [0.5, 1, 0, 1, 0]


@marks.on("cupy", "emulated")
@marks.each("function", [*EXACT, "gelu_gradient"], emulated=["sin", "pow"])
@marks.types(dtypes.FLOATS)
def test_a_gpu_has_the_bits_of_the_cpu(backend, function, dtype):
    given = arguments(function, "float64" if dtype == "float64" else "float32")
    with np.errstate(over="ignore"):
        given = [np.append(x, SPECIAL).astype(dtype) for x in given] * (
            1 + ("gradient" in function)
        )
    assert_same_bits(
        backend.get(mapped(function, *map(backend.put, given))), mapped(function, *given)
    )


@marks.sweep
@marks.types(dtypes.FLOATS, emulated=["bfloat16"])
def test_a_number_is_not_rounded_to_16_bits(backend, dtype):
    arrays = [inputs.values((5, 304), dtype, seed) for seed in range(3)]
    a, b, c = map(definition.widened, arrays)
    number = a.dtype.type(0.1)
    for function, count, place, expected in [
        ("add_product", 3, 3, fma(number * b, c, a)),
        ("divide", 1, 0, number / a),
    ]:
        actual = mapped(function, *map(backend.put, arrays[:count]), number=0.1, place=place)
        assert_same_bits(backend.get(actual), definition.finished(expected, dtype))


@marks.on("numpy", "cupy")
def test_a_users_operator_calls_them(backend):
    x = inputs.values(300)
    op = mf.Operator(combine="a + b", identity="0", lift="gelu(x) * sin(x) + pow(tanh(x), 2)")
    terms = mapped("gelu", x) * mapped("sin", x) + mapped(
        "pow", mapped("tanh", x), number=2, place=1
    )
    assert_same_bits(backend.get(mf.reduce(op, backend.put(x))), definition.sum(terms))


@marks.on("numpy")
def test_the_bits_are_frozen_on_every_instruction_set(backend):
    def results():
        parts = []
        for dtype, function in itertools.product(["float32", "float64"], EXACT):
            x = _frozen.inputs.values((_frozen.inputs.HARD_ROWS, 301), dtype, 0, hard=True)
            parts.append(mapped(function, x, x[::-1]) if function == "pow" else mapped(function, x))
        return parts

    with settings_restored():
        for isa in present_isas():
            mf.set_cpu_isa(isa)
            assert _frozen.digest(results()) == "ab6c4b784f0c6e3a", isa
