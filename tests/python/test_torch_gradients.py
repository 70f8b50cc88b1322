"""Gradients are right, and their bits depend on neither the batch nor the device."""

import monofold as mf
import numpy as np
import pytest
from monofold._gradients import rules
from support import backends, definition, exponentials, inputs, marks, scans, sparse, tensors
from support.checks import assert_same_bits
from support.tensors import assert_same_tensors, inexact, leaves, with_gradients

torch = pytest.importorskip("torch")
pytestmark = marks.on("torch-cpu", "torch-cuda")

OTHERS = (
    *("vecdot", "recurrence", "recurrence_exclusive", "recurrence_numbers"),
    *("spmv", "spmv_transposed", "spmv_constant", "spmv_beta"),
)
REAL_OTHERS = (
    *("softmax", "log_softmax", "top_k", "segment_softmax", "segment_log_softmax"),
    *("min_plus", "max_times"),
)


def check_derivatives(function, given):
    def finite(*arrays):
        """Too few elements give infinities and NaN, which have no slope to measure."""
        return tuple(torch.where(each.isfinite(), each, 0) for each in inexact(function(*arrays)))

    torch.manual_seed(0)
    options = {"fast_mode": True, "atol": 1e-6, "rtol": 1e-5}
    assert torch.autograd.gradcheck(finite, given, **options)
    assert torch.autograd.gradgradcheck(finite, given, check_undefined_grad=False, **options)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, "float64") for name in tensors.OPS),
        *(pytest.param(name, "complex128", marks=marks.slow) for name in tensors.COMPLEX_OPS),
    ],
)
def test_gradcheck_of_every_form(backend, name, dtype):
    for function in tensors.forms(backend, tensors.OPS[name]).values():
        check_derivatives(function, tensors.arrays(backend, dtype))


@pytest.mark.parametrize("name", tensors.COMPLEX_OPS)
def test_gradcheck_of_complex_reductions(backend, name):
    function = tensors.forms(backend, tensors.OPS[name])["axes"]
    check_derivatives(function, tensors.arrays(backend, "complex128"))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*((name, "float64") for name in OTHERS + REAL_OTHERS), *((n, "complex128") for n in OTHERS)],
)
def test_gradcheck_of_the_other_functions(backend, name, dtype):
    check_derivatives(tensors.others(backend)[name], tensors.arrays(backend, dtype))


def all_calls(backend, ops, forms=None):
    for name in ops:
        for form, function in tensors.forms(backend, tensors.OPS[name]).items():
            if forms is None or form in forms:
                yield f"{name} {form}", function


# In shares, since a GPU compiles a kernel for nearly every call.
@pytest.mark.parametrize("share", range(8))
def test_recording_changes_no_result(backend, share):
    given = tensors.arrays(backend, "float32")
    calls = *all_calls(backend, tensors.OPS), *tensors.others(backend).items()
    for case, function in calls[share::8]:
        recorded = function(*given)
        assert all(each.requires_grad for each in inexact(recorded)), case
        with torch.no_grad():
            plain = function(*given)
        assert type(recorded) is type(plain), case
        assert_same_tensors(recorded, plain, case)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64", "complex64"])
def test_a_gpu_and_its_steps_give_the_cpus_bits(backend, monkeypatch, dtype):
    is_complex = dtype == "complex64"
    ops = tensors.COMPLEX_OPS if is_complex else tensors.OPS

    def compute(place):
        calls = dict(all_calls(place, ops, ("axes", "scan", "segments")))
        others = tensors.others(place, dtype)
        calls |= {name: others[name] for name in (OTHERS if is_complex else others)}
        given = tensors.arrays(place, dtype)
        return {case: with_gradients(place, function, given) for case, function in calls.items()}

    on_cpu = compute(backends.load("torch-cpu"))
    tensors.skip_no_step(monkeypatch)
    for case, on_gpu in compute(backend).items():
        assert_same_tensors(on_gpu, on_cpu[case], case)


def gradient(backend, function, x, grad):
    tensor = backend.put(x).requires_grad_()
    return backend.get(torch.autograd.grad(inexact(function(tensor)), tensor, backend.put(grad))[0])


def test_gradients_are_the_manuals_formulas_in_the_tree_order(backend):
    x, grad = inputs.values((3, 5003)), inputs.values((3, 5003), seed=1)
    y, log_y = exponentials.softmax(x), exponentials.log_softmax(x)

    def total(values):
        return definition.sum(values, axis=1, keepdims=True)

    def of(function):
        return gradient(backend, function, x, grad)

    assert_same_bits(of(lambda t: mf.cumsum(t, 1)), scans.cumsum(grad, axis=1, reverse=True))
    assert_same_bits(of(mf.softmax), y * (grad - total(grad * y)))
    assert_same_bits(of(mf.log_softmax), grad - exponentials.softmax(log_y) * total(grad))
    column = grad[:, :1].copy()
    lse = gradient(backend, lambda t: mf.logsumexp(t, 1, keepdims=True), x, column)
    assert_same_bits(lse, column * y)


def test_a_broadcast_is_undone_in_the_tree_order(backend):
    x, w, grad = inputs.values((5003, 4)), inputs.values(4, seed=1), inputs.values(5003, seed=2)
    actual = gradient(backend, lambda t: mf.vecdot(backend.put(x), t), w, grad)
    assert_same_bits(actual, definition.sum(grad[:, None] * x, axis=0))


def test_a_products_gradient_is_the_product_of_the_transpose(backend):
    host = sparse.with_row_lengths([3, 0, 700, 40] * 30, 50)
    matrix, grad = host.on(backend), inputs.values(120)
    actual = gradient(backend, lambda t: matrix @ t, inputs.values(50), grad)
    assert_same_bits(actual, backend.get(matrix.T @ backend.put(grad)))


@pytest.mark.parametrize(
    "function", [mf.var, mf.logsumexp, mf.prod, mf.vector_norm, mf.logcumsumexp, mf.log_softmax]
)
def test_a_rows_gradient_is_the_same_in_any_batch(backend, function):
    x = (1 + tensors.random(backend, (9, 3001), "float32") / 64).requires_grad_()
    grad = tensors.random(backend, function(x, 1).shape, "float32", 1)
    (together,) = torch.autograd.grad(function(x, 1), x, grad)
    (alone,) = torch.autograd.grad(function(x[4], 0), x, grad[4])
    assert_same_tensors(alone[4], together[4])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("function", [mf.mean, mf.var, mf.logsumexp, mf.cumsum, mf.cumprod])
def test_a_16_bit_gradient_is_that_of_float32_rounded_once(backend, function, dtype):
    x = tensors.random(backend, 301, dtype).requires_grad_()
    wide = x.detach().float().requires_grad_()
    grad = tensors.random(backend, function(x).shape, dtype, 1)
    function(x).backward(grad)
    function(wide).backward(grad.float())
    assert_same_tensors(x.grad, wide.grad.to(x.dtype))


def test_a_saved_tensor_that_monofold_overwrites_is_noticed(backend):
    x = tensors.random(backend, 5).requires_grad_().clone()
    result = mf.var(x)
    with torch.no_grad():
        mf.cumsum(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.backward()


def test_out_carries_the_gradient(backend):
    x = torch.tensor([1.0, 5.0, 3.0], device=backend.device, requires_grad=True)
    out = torch.empty((), dtype=torch.int64, device=x.device), torch.empty((), device=x.device)
    result = mf.argmax_margin(x, out=out)
    assert (result.index is out[0], result.margin is out[1]) == (True, True)
    out[1].backward()
    assert x.grad.tolist() == [0, 1, -1]


def test_segments_outlive_their_owner_and_its_array(backend):
    x, ids = tensors.random(backend, 3).requires_grad_(), tensors.integers(backend, [1, 0, 1])
    sums = mf.segment_reduce("sum", x, mf.Segments.from_ids(ids, 2))
    ids.zero_()
    sums.backward(torch.tensor([5.0, 7.0]).to(sums))
    assert x.grad.tolist() == [7, 5, 7]


@pytest.mark.parametrize("kind", ["csr", "coo"])
def test_a_matrix_follows_values_that_are_trained(backend, kind):
    weights, x = torch.nn.Parameter(tensors.random(backend, 7)), tensors.random(backend, 5)
    matrix = tensors.matrix(backend, weights, kind).T.packed()
    for _ in range(2):
        mf.sum(matrix @ x).backward()
        with torch.no_grad():
            weights -= weights.grad
            assert_same_tensors(matrix @ x, tensors.matrix(backend, weights.clone(), kind).T @ x)
    weights.data = torch.zeros_like(weights)
    with torch.no_grad():
        assert not (matrix @ x).any()


@pytest.mark.parametrize("kind", ["csr", "coo"])
@pytest.mark.parametrize("starts_frozen", [False, True])
def test_a_matrix_follows_weights_that_are_frozen(backend, kind, starts_frozen):
    first, later, x = (tensors.random(backend, size, seed=i) for i, size in enumerate((7, 7, 4)))
    weights = torch.nn.Parameter(first, False) if starts_frozen else first.requires_grad_()
    with torch.no_grad():
        matrices = [tensors.matrix(backend, weights, kind)]
        matrices.append(matrices[0].with_data(weights))
        weights.copy_(later)
    weights.requires_grad_(False)
    for matrix in matrices:
        assert_same_tensors(matrix @ x, tensors.matrix(backend, later, kind) @ x)


@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
@pytest.mark.parametrize("layout", ["csr", "coo"])
def test_a_sparse_tensor_gets_its_gradient(backend, layout):
    dense = torch.tensor([[0, 2.0, 3.0], [4.0, 0, 0]], device=backend.device)
    tensor = dense.to_sparse(layout=getattr(torch, f"sparse_{layout}")).requires_grad_()
    (mf.CsrMatrix(tensor) @ torch.tensor([5.0, 6.0, 7.0]).to(dense)).sum().backward()
    assert tensor.grad.to_dense().tolist() == [[0, 6, 7], [5, 0, 0]]


def test_torch_func(backend):
    x, y = (each.detach() for each in tensors.arrays(backend))
    batch = torch.stack([x, x.flip(0) + 1], dim=1)
    calls = all_calls(backend, ("var", "vecdot", "fused"), ("axes", "exclusive", "segment_initial"))
    for case, function in (*calls, *tensors.others(backend).items()):
        if case == "spmv_beta":
            continue  # vmap cannot write a batch into an out that has none

        def loss(x, y, function=function):
            return sum(mf.nansum(each.sin()) for each in inexact(function(x, y)))

        per_sample = torch.vmap(torch.func.grad(loss, (0, 1)), (1, None))(batch, y)
        results = leaves(torch.vmap(function, (1, None))(batch, y))
        given = [batch[:, 1].requires_grad_(), y.clone().requires_grad_()]
        assert_same_tensors([each[1] for each in results], function(*given), case)
        alone = torch.autograd.grad(loss(*given), given, materialize_grads=True)
        for mapped, expected in zip(per_sample, alone, strict=True):
            np.testing.assert_allclose(mapped[1].cpu(), expected.cpu(), rtol=1e-12, atol=1e-13)


def test_a_pullback_may_be_called_later(backend):
    x, grad = tensors.random(backend, 5).requires_grad_(), tensors.random(backend, 5, seed=1)
    _, pullback = torch.func.vjp(mf.softmax, x)
    assert_same_tensors(pullback(grad), torch.autograd.grad(mf.softmax(x), x, grad))


@marks.on("torch-cpu")
def test_a_jacobian_in_one_pass(backend):
    x, y = (each.detach() for each in tensors.arrays(backend))
    jacobian, hessian = torch.autograd.functional.jacobian, torch.autograd.functional.hessian
    calls = all_calls(backend, tensors.OPS, ("axes", "exclusive", "segment_reverse"))
    for case, function in (*calls, *tensors.others(backend).items()):

        def some(x, y, function=function):
            return inexact(function(x, y))[0].flatten()[-3:]

        expected = jacobian(some, (x, y))
        torch.testing.assert_close(jacobian(some, (x, y), vectorize=True), expected, msg=case)
    by_ids, column = tensors.segments(backend)[1], x[:, 0, 0]
    for function in mf.std, lambda x: mf.sum(mf.segment_reduce("logsumexp", x, by_ids, empty=0)):
        expected = hessian(function, column)
        torch.testing.assert_close(hessian(function, column, vectorize=True), expected)


def test_functionalize(backend):
    x, y = tensors.arrays(backend)
    for case, function in tensors.others(backend).items():
        if case != "spmv_beta":  # PyTorch has no gradient for the copy into out there.
            actual = with_gradients(backend, torch.func.functionalize(function), [x, y])
            assert_same_tensors(actual, with_gradients(backend, function, [x, y]), case)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_tangent_is_never_dropped_in_silence(backend):
    x, forward = tensors.random(backend, 3), torch.autograd.forward_ad
    with forward.dual_level():
        assert_same_tensors(mf.sum(x), mf.sum(x.clone()))
        with pytest.raises(NotImplementedError, match="only in reverse mode"):
            mf.sum(forward.make_dual(x, x))
    with pytest.raises(NotImplementedError, match="only in reverse mode"):
        torch.func.jvp(mf.softmax, (x,), (x,))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: mf.sum(x, 2), np.exceptions.AxisError, "axis 2 is out of bounds"),
        (lambda x: mf.sum(x, (0, -2)), ValueError, "names an axis twice"),
        (lambda x: mf.sum(x, True), TypeError, "axis must be one integer"),
        (lambda x: mf.sum(x, dtype="U1"), TypeError, "dtype"),
        (lambda x: mf.sum((x, x)), TypeError, "x is a tuple of tensors"),
        (lambda x: mf.sum(x, stream="s"), TypeError, "stream must be a torch.cuda.Stream"),
        (lambda x: mf.sum(x, device="cuda"), ValueError, "device is given"),
        (lambda x: mf.sum(x, out=x.new_empty(1)), ValueError, r"out has shape \(1,\)"),
        (lambda x: mf.sum(x, out=x.new_empty(()).float()), TypeError, "out has dtype"),
        (lambda x: mf.reduce("median", x), ValueError, "op must be one of"),
        (lambda x: mf.reduce((), x), ValueError, "at least one operator"),
        (lambda x: mf.reduce(3, x), TypeError, "op must be a name"),
        (lambda x: mf.cumsum(x), ValueError, "a scan needs its axis"),
        (lambda x: mf.vecdot(x, x[:, :1]), ValueError, "differ in length"),
        (lambda x: mf.top_k(x, 4), ValueError, "k is 4"),
        (lambda x: mf.top_k(x, 1, mode="best"), ValueError, "mode must be"),
        (lambda x: mf.softmax(x.to_sparse()), TypeError, "x must be a dense tensor"),
        (lambda x: mf.Accumulator("sum").scan(x[0]), RuntimeError, "chunk requires grad"),
    ],
)
def test_bad_arguments_are_named(backend, call, error, message):
    with pytest.raises(error, match=message):
        call(tensors.random(backend, (2, 3)).requires_grad_())


def test_an_operator_without_a_rule_says_so(backend, monkeypatch):
    monkeypatch.delitem(rules.RULES, "prod")
    x = torch.full((3,), 2.0, device=backend.device, requires_grad=True)
    result = mf.prod(x)
    assert result.item() == 8
    with pytest.raises(NotImplementedError, match="prod has no gradient"):
        result.backward()
