"""Calls inside jax.jit and JAX's other transformations, which go through XLA's FFI."""

import functools
import os
import subprocess

import monofold as mf
import numpy as np
import pytest
from support import definition, dtypes, exponentials, inputs, marks, operators, scans, top_k
from support.checks import assert_same_bits, definition_of, fetch
from support.processes import REPOSITORY, SUITE, run_program

pytestmark = marks.on("jax-cpu", "jax-cuda")

REDUCTIONS = (
    *("sum", "nansum", "prod", "mean", "nanmean", "var", "std", "logsumexp", "vector_norm"),
    "entropy",
    *("any", "all", "min", "max", "nanmin", "nanmax", "argmin", "argmax", "nanargmin"),
    *("nanargmax", "argmin_margin", "argmax_margin", "nanvar", "var_mean"),
)
SCANS = ("cumsum", "cumprod", "cumulative_min", "cumulative_max", "logcumsumexp")
ON_ONE_ARRAY = (*REDUCTIONS, *SCANS, "softmax", "log_softmax")


def defined(name):
    return top_k.top_k if name == "top_k" else definition_of(name)


def jitted(backend, function, *arrays):
    return backend.jax.jit(function)(*map(backend.put, arrays))


def check_calls(backend, calls, *arrays):
    """`calls(f, *arrays)` makes a list of calls of `f(name)`. One program holds them all."""
    __tracebackhide__ = True
    results = jitted(backend, functools.partial(calls, functools.partial(getattr, mf)), *arrays)
    for i, (result, expected) in enumerate(zip(results, calls(defined, *arrays), strict=True)):
        assert_same_bits(fetch(backend, result), expected, f"call {i}")


def test_every_function_along_each_axis(backend):
    def calls(f, x):
        along = [f(name)(x, axis) for name in ON_ONE_ARRAY for axis in (0, -1)]
        return [*along, f("top_k")(x, 3, 0), f("top_k")(x, 7, mode="smallest")]

    check_calls(backend, calls, inputs.values((5, 131)))


def test_input_that_takes_many_blocks_or_threads(backend):
    def calls(f, x):
        return [f("sum")(x), f("cumsum")(x), f("argmax_margin")(x), f("top_k")(x, 20)]

    check_calls(backend, calls, inputs.values(300_001))


def test_options(backend):
    def calls(f, x):
        return [
            f("sum")(x),
            f("sum")(x, ()),
            f("sum")(x, (2, 0), keepdims=True),
            f("sum")(x, np.int32(1), dtype=np.float64),
            f("argmax")(x, (0, 1)),
            f("var")(x, 1, ddof=1),
            f("vector_norm")(x, 2, ord=-np.inf),
            f("cumsum")(x, 1, exclusive=True, reverse=True),
            f("cumsum")(x, 2, include_initial=True),
            f("softmax")(x, (0, 2), dtype=np.float16),
            f("log_softmax")(x, None),
            f("top_k")(x, 0, 1),
        ]

    check_calls(backend, calls, inputs.values((3, 4, 5)))


@pytest.mark.parametrize("x64", [False, True])
def test_every_type(backend, x64):
    kept = backend.jax.dtypes.canonicalize_dtype
    with backend.jax.enable_x64(x64):
        arrays = [inputs.values((2, 37), dtype) for dtype in dtypes.ALL_AND_COMPLEX]
        arrays = [x for x in arrays if kept(x.dtype) == x.dtype]
        check_calls(backend, lambda f, *arrays: [f("sum")(x, 1) for x in arrays], *arrays)


def test_no_elements_and_no_axes(backend):
    def calls(f, none, one):
        with_initial = f("cumsum")(none, 0, include_initial=True)
        return [f("sum")(none, 0), f("sum")(none, 1), with_initial, f("max")(one)]

    check_calls(backend, calls, inputs.values((0, 3)), inputs.values(()))


def test_subnormals_are_kept_though_xla_flushes_them(backend):
    def calls(f, x):
        recurrence = f("linear_recurrence")(1.0, x, initial=1e-40)
        return [f("sum")(x), f("cumsum")(x), recurrence]

    check_calls(backend, calls, np.full(70_001, 1e-44, np.float32))


def test_vecdot(backend):
    def calls(f, x, y, z):
        pairs = [(x, x, -1), (x, y, -2), (x, z, 1), (z, x, 1), (x[:, 0, 0], x, 0)]
        return [f("vecdot")(*pair) for pair in pairs]

    check_calls(backend, calls, *map(inputs.values, [(3, 40, 5), (40, 1), (5, 40)]))


def test_linear_recurrence_with_arrays_and_numbers(backend):
    def calls(f, a, b, start, whole):
        run = f("linear_recurrence")
        return [
            run(a, b, 1),
            run(a[0], b, 1, initial=start, include_initial=True),
            run(a, b[0], -1, initial=start[0], reverse=True),
            run(0.9, b, 1, initial=start, exclusive=True),
            run(a, b, 0, initial=3),
            run(np.float32(0.5), b[0], initial=0.0, include_initial=True),
            run(np.float32(0.5), b[0], initial=-0.0, include_initial=True),
            run(0.5 + 0.25j, b.astype(np.complex64), 1),
            run(3, whole, initial=2**62 + 1),
        ]

    a, b = np.tanh(inputs.values((3, 50), seed=1)), inputs.values((3, 50))
    check_calls(backend, calls, a, b, inputs.values(3), inputs.values(9, "int32"))


def test_several_operators_in_one_pass_and_named_results(backend):
    def calls(x):
        reduced = mf.reduce(("max", "argmax_margin", mf.ops.var(ddof=1)), x, 1)
        return reduced, mf.scan(("sum", "max"), x, 1), mf.reduce("vecdot", (x, x[0]), 1)

    x = inputs.values((4, 33))
    (largest, best, variance), running, products = jitted(backend, calls, x)
    assert_same_bits(
        fetch(backend, (largest, best.index, best.margin, variance, *running, products)),
        (
            operators.max(x, 1),
            *definition.argmax_margin(x),
            operators.var(x, 1, ddof=1),
            scans.cumsum(x, 1),
            scans.cumulative_max(x, 1),
            operators.vecdot(x, x[0]),
        ),
    )


def test_constants_and_tuples_of_traced_arrays(backend):
    x, wide = inputs.values(20), inputs.values(20, "float64", seed=1)
    fixed = backend.put(x)

    def calls(f, x, fixed):
        pair = (x, x) if f is not defined else np.stack([x, x])
        products = f("vecdot")(wide, x), f("vecdot")(x, fixed)
        return *products, f("sum")(fixed), f("sum")(pair, 1), f("softmax")(pair)

    results = jitted(backend, lambda x: calls(functools.partial(getattr, mf), x, fixed), x)
    assert_same_bits(fetch(backend, results), calls(defined, x, x))


def test_between_xlas_own_operations_and_in_a_loop(backend):
    jax = backend.jax

    def step(carry, rows):
        running = mf.cumsum(-rows.T, 1)
        return carry + mf.sum(running), rows[0, mf.argmax(rows[0])]

    x = inputs.values((6, 9000, 3))
    total, best = jitted(backend, lambda x: jax.lax.scan(step, np.float32(0), x), x)
    totals = [definition.sum(scans.cumsum(-rows.T, 1)) for rows in x]
    assert_same_bits(fetch(backend, (total, best)), (sum(totals), x[:, 0].max(1)))


@pytest.mark.parametrize("compiled", [False, True])
def test_vmap_gives_each_member_its_own_bits(backend, compiled):
    def calls(f, x, shared):
        return (
            f("mean")(f("argmax")(x, 0)),
            f("sum")(x),
            *f("argmax_margin")(x, 0),
            f("cumsum")(x, 0),
            f("softmax")(x),
            *f("top_k")(x, 2),
            f("vecdot")(shared, x),
            f("linear_recurrence")(x, shared, 1),
            f("linear_recurrence")(0.5, shared, initial=x[0, 0], include_initial=True),
        )

    jax, x, shared = backend.jax, inputs.values((4, 2, 9, 3)), inputs.values(9)
    inner = jax.vmap(functools.partial(calls, functools.partial(getattr, mf)), (1, None))
    mapped = jax.vmap(jax.jit(inner) if compiled else inner, (3, None))
    results = fetch(backend, mapped(backend.put(x), backend.put(shared)))
    for i, j in np.ndindex(3, 2):
        assert_same_bits([each[i, j] for each in results], calls(defined, x[:, j, :, i], shared))


def test_vmap_makes_one_call(backend):
    program = backend.jax.jit(backend.jax.vmap(mf.cumsum)).lower(backend.put(inputs.values((5, 9))))
    assert program.as_text().count("@monofold_function") == 1
    assert "while" not in program.as_text()


@marks.on("jax-cpu")
def test_sharded_arrays_and_shard_map(backend):
    assert run_program("jax_on_two_devices", JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2") == "ok"


def test_indices_pass_through_a_loops_carry(backend):
    def step(best, row):
        return mf.argmax(row), best

    x = inputs.values((6, 50))
    last, earlier = jitted(backend, lambda x: backend.jax.lax.scan(step, -1, x), x)
    assert [*backend.get(earlier), backend.get(last)] == [-1, *x.argmax(1)]


def test_indices_and_stopped_gradients_pass_through_grad(backend):
    jax, x = backend.jax, inputs.values(9)

    def loss(x):
        return x[mf.argmax(x)] * mf.logsumexp(jax.lax.stop_gradient(x))

    expected = np.where(x == x.max(), exponentials.logsumexp(x), np.float32(0))
    assert_same_bits(backend.get(jitted(backend, jax.grad(loss), x)), expected)


BAD_CALLS = [
    lambda x: mf.sum(x, 2),
    lambda x: mf.sum(x, (0, -2)),
    lambda x: mf.sum(x, True),
    lambda x: mf.sum(x, [0]),
    lambda x: mf.sum(x, dtype="text"),
    lambda x: mf.reduce("median", x),
    lambda x: mf.reduce((), x),
    lambda x: mf.reduce(("sum", "vecdot"), x),
    lambda x: mf.reduce("vecdot", (x, x.T)),
    lambda x: mf.argmax_margin(x[:, :1]),
    lambda x: mf.max(x[:0], 0),
    lambda x: mf.max(x.astype(np.complex64)),
    lambda x: mf.vecdot(x, x[:, :1]),
    lambda x: mf.vecdot(x, x[0], 1),
    lambda x: mf.cumsum(x),
    lambda x: mf.cumsum(x, 0, exclusive=True, include_initial=True),
    lambda x: mf.linear_recurrence(x[:2], x, 1),
    lambda x: mf.linear_recurrence(0.5, x, 1, initial=x),
    lambda x: mf.linear_recurrence(0.5, x, 1, initial=x[0]),
    lambda x: mf.linear_recurrence(None, x, 1),
    lambda x: mf.softmax(x, dtype=np.int32),
    lambda x: mf.top_k(x, 6),
    lambda x: mf.top_k(x, 1.0),
    lambda x: mf.top_k(x, 1, mode="best"),
]


@pytest.mark.parametrize("call", BAD_CALLS, ids=range(len(BAD_CALLS)))
def test_tracing_raises_the_error_that_a_direct_call_does(backend, call):
    x = inputs.values((3, 5))
    with pytest.raises((TypeError, ValueError)) as direct:
        call(x)
    with pytest.raises(direct.type) as traced:
        backend.jax.eval_shape(call, x)
    assert str(traced.value) == str(direct.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mf.cumsum(x, out=x), "out is given, but JAX is tracing"),
        (lambda x: mf.softmax(x, stream=0), "stream is given, but JAX is tracing"),
        (lambda x: mf.sum(x, device="cuda"), "device is given, but JAX is tracing"),
        (lambda x: mf.top_k(x, x.argmax()), "k is being traced"),
        (lambda x: mf.sum(x, x.argmax()), "axis is being traced"),
        (lambda x: mf.sum(x.astype("float8_e5m2")), "float8_e5m2 is not supported"),
        (lambda x: mf.reduce(mf.Operator("a + b", "0"), x), "op is an Operator"),
        (lambda x: mf.vecdot(x, np.ma.ones(3)), "y is a masked array"),
        (lambda x: mf.Accumulator("sum").scan(x), "traced by JAX|JAX is tracing"),
    ],
)
def test_what_cannot_be_traced_says_so(backend, call, message):
    with pytest.raises(TypeError, match=message):
        backend.jax.eval_shape(call, inputs.values(3))


def test_the_declarations_of_the_interface_are_jaxlibs(backend):
    folders = REPOSITORY / "include", REPOSITORY / "python/bindings", backend.jax.ffi.include_dir()
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only"]
    command += [*(f"-I{folder}" for folder in folders), SUITE / "programs/xla_api.cc"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
