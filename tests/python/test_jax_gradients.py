"""JAX has PyTorch's gradients, with the same bits, under jit too."""

import functools

import monofold as mf
import numpy as np
import pytest
from support import backends, definition, dtypes, extremes, inputs, marks, scans, tensors
from support.checks import assert_same_bits

torch = pytest.importorskip("torch")
pytestmark = marks.on("jax-cpu", "jax-cuda")

FORMS = ("axes", "exclusive", "segments", "segment_initial")


def with_one_nan(array):
    """Arithmetic gives each device's own."""
    return tensors.on_host(
        torch.from_numpy(array.astype(np.result_type(array.dtype.name.lstrip("b"), np.float32)))
    )


def cotangents(results):
    pairs = enumerate(results)
    return [
        inputs.values(each.shape, str(each.dtype).removeprefix("torch."), seed)
        for seed, each in pairs
    ]


def check_against_pytorch(backend, functions, arrays, compiled=True):
    """One program holds all the functions."""
    __tracebackhide__ = True
    jax, cpu = backend.jax, backends.load("torch-cpu")
    leaves, expected, weights = [cpu.put(x).requires_grad_() for x in arrays], {}, {}
    for name, function in functions.items():
        results = tensors.inexact(function(*leaves))
        weights[name] = cotangents(results)
        grads = [cpu.put(each) for each in weights[name]]
        expected[name] = torch.autograd.grad(results, leaves, grads, materialize_grads=True)

    def gradients(arrays, weights):
        def of(name):
            def results(*arrays):
                each = jax.tree.leaves(functions[name](*arrays))
                return [y for y in each if jax.dtypes.issubdtype(y.dtype, np.inexact)]

            # JAX's convention for complex numbers is the conjugate of PyTorch's.
            pull_back = jax.vjp(results, *arrays)[1]
            return [each.conj() for each in pull_back([each.conj() for each in weights[name]])]

        return {name: of(name) for name in functions}

    with jax.enable_x64(arrays[0].real.dtype == np.float64):
        given = jax.tree.map(backend.put, (arrays, weights))
        actual = (jax.jit(gradients) if compiled else gradients)(*given)
    for name, own in actual.items():
        for got, wanted in zip(map(backend.get, own), map(cpu.get, expected[name]), strict=True):
            assert got.dtype == wanted.dtype, name
            # An array that no result reads gets a zero, whose conjugate has a sign.
            if wanted.any() or not dtypes.is_complex(wanted.dtype):
                assert_same_bits(with_one_nan(got), with_one_nan(wanted), name)
            else:
                assert not got.any(), name


def two_arrays(dtype):
    return [inputs.values((8, 2, 3), dtype), inputs.values((8, 1, 3), dtype, seed=1)]


def forms_of(name, forms):
    every = tensors.forms(backends.load("torch-cpu"), tensors.OPS[name])
    return {form: every[form] for form in (every if marks.RUNS_SLOW else forms)}


@pytest.mark.parametrize("name", tensors.OPS)
def test_every_operator(backend, name):
    check_against_pytorch(backend, forms_of(name, FORMS), two_arrays("float32"))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        pytest.param(name, dtype, marks=() if name in ("prod", "std") else marks.slow)
        for dtype in ("float16", "bfloat16", "float64", "complex64", "complex128")
        for name in (tensors.COMPLEX_OPS if "complex" in dtype else tensors.OPS)
    ],
)
def test_the_other_types(backend, name, dtype):
    check_against_pytorch(backend, forms_of(name, FORMS[:1]), two_arrays(dtype))


@pytest.mark.parametrize("compiled", [True, pytest.param(False, marks=marks.slow)])
@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=marks.slow)])
def test_the_other_functions(backend, dtype, compiled):
    functions = tensors.others(backends.load("torch-cpu"))
    del functions["spmv_beta"]  # JAX's arrays cannot be written.
    check_against_pytorch(backend, functions, two_arrays(dtype), compiled)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    "dtype",
    [
        "float32",
        "float64",
        *(pytest.param(each, marks=marks.slow) for each in ("bfloat16", "float16", "complex64")),
    ],
)
def test_the_whole_range_though_xla_flushes_subnormals(backend, dtype):
    names = ["prod", "var", "nanvar", "norm_2", "norm_3", "vecdot", "average", "linear_recurrence"]
    functions = {"softmax": lambda x, y: mf.softmax(x), "log": lambda x, y: mf.log_softmax(x)}
    if dtypes.is_complex(dtype):
        functions.clear()
    for name in names if dtypes.is_complex(dtype) else [*names, "logsumexp"]:
        for fold in (mf.reduce, mf.scan) if marks.RUNS_SLOW else (mf.reduce,):
            takes_two = name in ("vecdot", "average", "linear_recurrence")
            functions[f"{name} {fold.__name__}"] = (
                lambda x, y, fold=fold, name=name, two=takes_two: fold(
                    tensors.OPS[name], (x, y) if two else x, 1
                )
            )
    check_against_pytorch(backend, functions, [extremes.rows(seed, 6, dtype) for seed in (0, 1)])


def test_each_sample_under_vmap_gets_its_own_gradient(backend):
    jax, x = backend.jax, inputs.values((3, 8))
    segments = mf.Segments.from_ids(backend.put(np.int32(tensors.IDS)), 4)

    def loss(x):
        return mf.var(mf.segment_reduce("logsumexp", mf.cumprod(x), segments, empty=0))

    together = backend.get(jax.jit(jax.vmap(jax.grad(loss)))(backend.put(x)))
    alone = jax.jit(jax.grad(loss))
    assert_same_bits(together, np.stack([backend.get(alone(backend.put(row))) for row in x]))


@pytest.mark.parametrize(
    "function",
    [
        mf.std,
        mf.prod,
        mf.logcumsumexp,
        mf.softmax,
        functools.partial(mf.vector_norm, ord=3),
        functools.partial(mf.cross_entropy, target=1),
        mf.layer_norm,
    ],
)
def test_second_derivatives(backend, function):
    jax, x = backend.jax, inputs.values(5, "float64")

    def loss(x):
        return mf.sum(function(x) ** 2)

    with jax.enable_x64(True):
        hessian = backend.get(jax.jit(jax.jacrev(jax.grad(loss)))(backend.put(x)))
    expected = torch.autograd.functional.hessian(loss, torch.from_numpy(x)).numpy()
    np.testing.assert_allclose(hessian, expected, rtol=1e-9, atol=1e-12)


def test_the_gradient_by_a_python_number(backend):
    assert backend.jax.grad(mf.sum)(1.0) == 1


def test_in_a_loop_and_a_checkpoint(backend):
    jax, x = backend.jax, inputs.values((4, 9))

    def loss(x):
        rows = jax.lax.map(jax.checkpoint(lambda row: mf.prod(mf.softmax(row))), x)
        return mf.sum(rows)

    leaf = torch.from_numpy(x).requires_grad_()
    mf.sum(mf.prod(mf.softmax(leaf), 1)).backward()
    assert_same_bits(backend.get(jax.jit(jax.grad(loss))(backend.put(x))), leaf.grad.numpy())


def test_an_array_that_vmap_shares_gets_the_tree_sum_of_its_gradients(backend):
    jax, x, w = backend.jax, inputs.values((5003, 4)), inputs.values(4, seed=1)

    def loss(w, x):
        return mf.sum(jax.vmap(mf.vecdot, (0, None))(x, w))

    actual = jax.jit(jax.grad(loss))(backend.put(w), backend.put(x))
    assert_same_bits(backend.get(actual), definition.sum(x, axis=0))


def test_linear_functions_have_transposes(backend):
    jax, x = backend.jax, inputs.values(9)
    (back,) = jax.linear_transpose(mf.cumsum, x)(backend.put(x))
    assert_same_bits(backend.get(back), scans.cumsum(x, reverse=True))
    for function in mf.softmax, mf.cumprod:
        with pytest.raises(TypeError, match="is not linear"):
            jax.linear_transpose(function, x)(backend.put(x))


def test_forward_mode_is_refused(backend):
    jax, x = backend.jax, backend.put(inputs.values(5))
    for call in jax.jacfwd(mf.sum), jax.jit(lambda x: jax.jvp(mf.softmax, (x,), (x,))):
        with pytest.raises(TypeError, match="only in reverse mode"):
            call(x)
