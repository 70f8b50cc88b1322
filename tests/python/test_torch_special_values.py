"""Gradients at ties, zeros, masks and the ends of the range, of the first and second order."""

import importlib
import math

import monofold as mf
import pytest
from monofold._gradients.elementary import power_of_two
from support import marks, tensors
from support.tensors import assert_same_tensors, inexact

torch = pytest.importorskip("torch")
pytestmark = marks.on("torch-cpu", "torch-cuda")

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (mf.max, [1, 3, 3], [0, 1, 0]),
        (mf.min, [1, NAN, NAN], [0, 1, 0]),
        (mf.nanmax, [NAN, 1, 2], [0, 0, 1]),
        (mf.nanmin, [NAN, NAN], [0, 0]),
        (mf.nansum, [NAN, 1], [0, 1]),
        (mf.nanmean, [NAN, 1, 2], [0, 0.5, 0.5]),
        (mf.argmax_margin, [3, 1, 3, 3], [1, 0, -1, 0]),
        (mf.argmax_margin, [3, -INF, -INF], [1, -1, 0]),
        (mf.cumulative_max, [1, 1, 2, 0, 2], [2, 0, 3, 0, 0]),
        (mf.prod, [2, 0, 3], [0, 6, 0]),
        (mf.prod, [0, 0, 3], [0, 0, 0]),
        (mf.prod, [2.0**100, 2.0**100, 2.0**-100, 2.0**-100], [2.0**-100] * 2 + [2.0**100] * 2),
        (mf.prod, [0, 0] + [2.0**100] * 20, [0] * 22),
        (mf.cumprod, [2, 0, 3], [1, 8, 0]),
        (mf.std, [5, 5], [0, 0]),
        (mf.var, [2**23, 2**23 + 1], [-0.5, 0.5]),
        (mf.vector_norm, [0, 0], [0, 0]),
        (lambda x: mf.vector_norm(x, ord=0), [0, 2], [0, 0]),
        (lambda x: mf.vector_norm(x, ord=0.5), [0, -1], [0, -1]),
        (mf.logsumexp, [1e30, -INF, 1e30], [0.5, 0, 0.5]),
        (mf.logcumsumexp, [-INF, -INF, 1e30, -INF], [0, 0, 2, 0]),
        (lambda x: mf.log_softmax(x)[0], [7, -INF, 7], [0.5, 0, -0.5]),
        (lambda x: mf.top_k(x, 2), [1, 1, 1], [1, 1, 0]),
        (
            lambda x: mf.logsumexp(mf.logsumexp(x.view(2, 2), 1)),
            [-INF, -INF, 0, 0],
            [0, 0, 0.5, 0.5],
        ),
        (mf.logsumexp, [-INF, -INF], [0, 0]),
        (lambda x: mf.softmax(x.view(2, 2))[1, 0], [-INF, -INF, 0, 0], [0, 0, 0.25, -0.25]),
        (lambda x: mf.cumprod(x)[1], [2, 3, NAN], [3, 2, 0]),
        (lambda x: mf.logcumsumexp(x)[1], [0, 0, INF], [0.5, 0.5, 0]),
        (lambda x: mf.logcumsumexp(x)[3], [1e30] * 4, [0.25] * 4),
        (lambda x: mf.scan("var", x)[1], [1, 2, 3e38], [-0.5, 0.5, 0]),
        (lambda x: mf.linear_recurrence(INF, x)[0], [1, 2], [1, 0]),
        (mf.prod, [INF, 2], [2, INF]),
        (mf.var, [3e38, 3e38], [0, 0]),
        (mf.var, [3e38] * 7, [0] * 7),
        (mf.std, [3e38, -3e38], [0.5, -0.5]),
        (mf.sum, [], []),
        (mf.var, [], []),
        (mf.cumprod, [], []),
        (lambda x: mf.linear_recurrence(x, x), [], []),
        (lambda x: mf.linear_recurrence(x.double(), x), [], []),
        (lambda x: mf.sum(x, dtype=torch.complex128).real, [1, 2], [1, 1]),
        (
            lambda x: mf.vecdot(x, [3, 4]) if x.is_cpu else mf.vecdot(x, x.detach().int() + 2),
            [1, 2],
            [3, 4],
        ),
    ],
)
def test_special_values(backend, monkeypatch, function, x, expected):
    x = torch.tensor(x, dtype=torch.float32, device=backend.device, requires_grad=True)
    assert gradient(lambda x: inexact(function(x))[0].sum(), x).tolist() == expected
    tensors.skip_no_step(monkeypatch)
    assert gradient(lambda x: inexact(function(x))[0].sum(), x).tolist() == expected


def tensor(backend, values, dtype="float32"):
    options = {"dtype": getattr(torch, dtype), "device": backend.device}
    return torch.tensor(values, **options, requires_grad=True)


def gradient(function, x, **options):
    return torch.autograd.grad(function(x), x, **options)[0]


@pytest.mark.parametrize(
    ("dtype", "size"), [("float32", 1e19), ("float32", 1e-23), ("float64", 1e300)]
)
def test_a_norm_whose_squares_leave_the_range(backend, dtype, size):
    x = tensor(backend, [3 * size, 4 * size], dtype)
    assert gradient(mf.vector_norm, x).tolist() == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("factor", [2.0, 0.5])
def test_a_product_whose_halves_leave_every_range(backend, dtype, factor):
    x = tensor(backend, [factor] * 3000 + [1 / factor] * 3000, dtype)
    for function in mf.prod, lambda x: mf.cumprod(x)[-1]:
        assert gradient(lambda x, f=function: f(x).real, x).tolist() == (1 / x).tolist()


@pytest.mark.parametrize(("dtype", "half"), [("float32", 2.0**70), ("float64", 2.0**600)])
def test_a_gate_between_a_tiny_state_and_a_huge_gradient(backend, dtype, half):
    a, b = tensor(backend, [1, 1, half, half], dtype), tensor(backend, [1 / half, 0, 0, 0], dtype)
    assert gradient(lambda a: mf.linear_recurrence(a, b)[-1], a).tolist() == [0, half, 1, 1]


@pytest.mark.parametrize("gate_is_a_tensor", [False, True])
def test_a_gate_is_not_narrowed_to_the_results_type(backend, gate_is_a_tensor):
    a = tensor(backend, [0.999]) if gate_is_a_tensor else 0.999
    b = tensor(backend, [1] * 4000, "bfloat16")
    first = gradient(lambda b: mf.linear_recurrence(a, b, dtype=torch.bfloat16)[-1], b)[0]
    assert first.item() == pytest.approx(0.999**3999, rel=2**-8)


def test_a_long_rising_logcumsumexp_does_not_drift(backend):
    x = torch.linspace(0, 20, 200_000, device=backend.device, requires_grad=True)
    actual = gradient(lambda x: mf.logcumsumexp(x)[-1], x)
    torch.testing.assert_close(actual.double(), x.double().softmax(0), rtol=5e-6, atol=0)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("function", [mf.softmax, mf.log_softmax])
def test_a_16_bit_softmax_has_the_gradient_of_its_unrounded_result(backend, function, dtype):
    x = (6 * tensors.random(backend, (8, 500), dtype)).requires_grad_()
    grad = -torch.eye(8, 500).to(x)
    wide = x.detach().double().requires_grad_()
    expected = gradient(
        lambda x: getattr(torch, function.__name__)(x, 1), wide, grad_outputs=grad.double()
    )
    info = torch.finfo(x.dtype)
    torch.testing.assert_close(
        gradient(function, x, grad_outputs=grad).double(),
        expected,
        rtol=0.51 * info.eps,
        atol=info.tiny * info.eps,
    )


def test_the_losers_of_a_semiring_get_zero_whatever_they_are(backend):
    data, x = tensor(backend, [2, -INF, 1]), tensor(backend, [3, 1, -INF])
    indices, indptr = tensors.integers(backend, [0, 1, 2]), tensors.integers(backend, [0, 3])
    mf.spmv(mf.CsrMatrix((data, indices, indptr), (1, 3)), x, semiring="max_times").backward()
    assert (data.grad.tolist(), x.grad.tolist()) == ([3, 0, 0], [2, 0, 0])


def hessian(function, x):
    return torch.autograd.functional.hessian(function, x)


def one_result(backend, op, form):
    """Of the first three elements of four, in which the last is a sequence or a result apart."""
    halves = mf.Segments.from_ids(tensors.integers(backend, [0, 0, 0, 1]), 2)

    def function(x):
        x = (x, x) if op in ("vecdot", "average", "linear_recurrence") else x
        if form == "scan":
            return inexact(mf.scan(op, x))[0][2]
        return inexact(mf.segment_reduce(op, x, halves))[0][0]

    return function


@pytest.mark.parametrize("form", ["scan", "segments"])
@pytest.mark.parametrize(("dtype", "exponent"), [("float32", 100), ("float64", 900)])
@pytest.mark.parametrize(("name", "degree"), [("var", 2), ("std", 1), ("norm_2", 1)])
def test_the_second_order_scales_with_the_input(backend, name, degree, dtype, exponent, form):
    function, x = (
        one_result(backend, tensors.OPS[name], form),
        tensor(backend, [1, -2, 4, 3], dtype),
    )
    for scale in 2.0**exponent, 2.0**-exponent:
        actual = hessian(function, x * scale) * scale ** (2 - degree)
        torch.testing.assert_close(actual, hessian(function, x))


@pytest.mark.parametrize("form", ["scan", "segments"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "name", [name for name in tensors.OPS if name != "fused" and "min" not in name]
)
def test_an_unread_element_changes_neither_order(backend, name, dtype, form):
    function, largest = (
        one_result(backend, tensors.OPS[name], form),
        torch.finfo(getattr(torch, dtype)).max,
    )

    def derivatives(last):
        x = tensor(backend, [1.5, -2, 0.25, last], dtype)
        return gradient(function, x) + 0, hessian(function, x) + 0

    expected = derivatives(1)
    for last in NAN, INF, -INF, 0, largest, 1 / largest:
        assert_same_tensors(derivatives(last), expected, last)


@pytest.mark.parametrize("function", [mf.logsumexp, mf.softmax, mf.log_softmax, mf.logcumsumexp])
def test_the_second_order_of_a_masked_row_is_zero(backend, function):
    x = tensor(backend, [[-INF] * 3, [0, -INF, 1]])
    actual = hessian(lambda x: function(x, 1)[1].flatten()[-1], x)
    assert not actual[0].any()
    assert not actual[:, :, 0].any()
    assert_same_tensors(actual[1, :, 1], hessian(lambda x: function(x, 0).flatten()[-1], x[1]))


@pytest.mark.parametrize("name", ["prod", "std", "norm_3", "logsumexp", "linear_recurrence"])
@pytest.mark.parametrize("form", ["scan", "segments"])
def test_a_gradient_of_zero_can_be_differentiated(backend, name, form):
    """That is how torch.autograd.functional.jvp works."""
    function, x = one_result(backend, tensors.OPS[name], form), tensor(backend, [1, -2, 4, NAN])
    _, slope = torch.autograd.functional.jvp(function, x, torch.ones_like(x))
    torch.testing.assert_close(slope, gradient(function, x).sum())


@pytest.mark.parametrize(("dtype", "most"), [("float32", 126), ("float64", 1022)])
def test_the_scales_are_exact(backend, dtype, most):
    importlib.import_module("monofold.torch")
    exponents = range(-most, most + 1)
    given = tensors.integers(backend, exponents), getattr(torch, dtype)
    assert power_of_two(*given).tolist() == [2.0**e for e in exponents]


def test_a_number_that_starts_a_recurrence_is_not_narrowed_for_the_gradient(backend):
    a = torch.ones(3, dtype=torch.bfloat16, device=backend.device, requires_grad=True)
    states = mf.linear_recurrence(a, torch.tensor([-0.3, 0, 0]).to(a), initial=0.3)
    assert torch.autograd.grad(states[1], a)[0][1] == states[0] != 0


def test_a_recurrence_is_mapped_over_more_axes_than_its_kernel_has(backend):
    x = torch.linspace(0, 1, 512, device=backend.device).view([2] * 9)
    gradient = torch.func.grad(lambda a: mf.linear_recurrence(a, a, -1).sum())
    assert torch.equal(torch.vmap(gradient)(x), gradient(x.view(-1, 2)).view(x.shape))
