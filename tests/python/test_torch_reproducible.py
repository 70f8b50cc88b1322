"""Inside `reproducible()`, PyTorch's calls keep their meaning and get monofold's bits."""

import math
import re
import threading
import warnings

import monofold as mf
import numpy as np
import pytest
from support import definition, exponentials, inputs, marks, scans, tensors
from support.checks import assert_same_bits
from support.tensors import assert_same_tensors, leaves

torch = pytest.importorskip("torch")
from monofold.torch import NotReproducibleWarning, reproducible  # noqa: E402

F = torch.nn.functional
pytestmark = [
    marks.on("torch-cpu", "torch-cuda"),
    pytest.mark.filterwarnings("error::monofold.torch.NotReproducibleWarning"),
]

CALLS = re.split(
    r" \| |\n",
    """\
x.sum() | torch.sum(x, 1) | x.sum((0, -1), True) | x.sum([]) | x.sum(dim=None, keepdim=True)
torch.sum(input=x, axis=0, keepdims=True) | x.sum(0, dtype=torch.float64) | x.sum(dtype=torch.int16)
x.sum(dtype=torch.complex128) | x.sum(dtype=torch.bool) | x.sum(3) | x.sum((0, 0)) | x.sum(0, 1)
torch.sum(x, 0, out=empty(torch.float64)) | x.sum(np.int64(0)) | x.sum(x.shape[:0])
x.mean() | torch.mean(x, -1, True) | x.mean(dtype=torch.float64) | x.mean((0,), dtype=torch.int32)
x.mean(dtype=torch.complex128) | torch.mean(x, 0, out=empty(x.dtype))
x.var() | x.var(False) | x.var(0) | torch.var(x, 0, False, True) | x.var(dim=(0, 1), correction=0.5)
x.var(unbiased=False) | x.var(0, keepdim=True) | x.var(0, True, correction=2)
x.var(correction=None) | x.cumsum(0) | torch.cumsum(x, dim=-1, dtype=torch.float64) | x.cumsum(None)
x.clone().cumsum_(0) | torch.cumsum(x, 0, out=empty(x.dtype)) | x.cumsum(axis=0) | x.cumsum((0,))
x.cumsum() | x.logsumexp(0) | torch.logsumexp(x, (0, 1), True) | torch.special.logsumexp(x, -1)
x.logsumexp(None) | x.softmax(0) | torch.softmax(x, -1, torch.float64) | F.softmax(x, dim=-1)
torch.nn.Softmax(0)(x) | torch.special.softmax(x, 0) | x.softmax((0,)) | x.softmax(None)
x.log_softmax(-1) | torch.log_softmax(x, dim=0) | F.log_softmax(x, 0, dtype=torch.float32)
torch.special.log_softmax(x, 0) | x.topk(1) | torch.topk(x, 2, 0, False) | x.topk(k=0) | x.topk(9)
x.topk(-1) | x.topk(1, sorted=False) | torch.topk(x, 1, out=(empty(x.dtype), empty(torch.int64)))
x.topk(1).indices""",
)
TYPES = ("float32", "float64", "bfloat16", "int32", "uint8", "bool", "complex64")


def outcome(call, x):
    def empty(dtype):
        return torch.empty(0, dtype=dtype, device=x.device)

    try:
        return eval(call, {"torch": torch, "F": F, "np": np, "x": x, "empty": empty})
    except (RuntimeError, TypeError, IndexError) as error:
        return type(error)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("shape", [(3, 4), (), (2, 0)], ids=str)
@pytest.mark.parametrize("dtype", TYPES)
def test_results_and_errors_are_pytorchs(backend, dtype, shape):
    # Distinct, since PyTorch leaves the order of ties open.
    values = np.random.default_rng(0).permutation(math.prod(shape)).reshape(shape)
    x = torch.tensor(values, device=backend.device).to(getattr(torch, dtype))
    tolerance = 0.02 if dtype == "bfloat16" else 1e-5
    for call in CALLS:
        expected = outcome(call, x)
        with warnings.catch_warnings(record=True) as caught, reproducible():
            warnings.simplefilter("always")
            actual = outcome(call, x)
        declined = [w for w in caught if w.category is NotReproducibleWarning]
        if isinstance(expected, type):
            assert (actual, declined) == (expected, []), call
            continue
        assert type(actual) is type(expected), call
        assert not declined or dtype in ("complex64", "bool") or shape != (3, 4), call
        if shape == () and call == "x.topk(k=0)":
            continue  # PyTorch's CUDA kernel leaves these results unwritten.
        for got, wanted in zip(leaves(actual), leaves(expected), strict=True):
            torch.testing.assert_close(
                got,
                wanted,
                equal_nan=True,
                rtol=tolerance,
                atol=tolerance,
                msg=lambda m, c=call: f"{c}: {m}",
            )


def test_the_bits_are_monofolds(backend):
    values = inputs.values((3, 5003))
    x = backend.put(values)
    with reproducible():
        results = x.sum(1), torch.cumsum(x, 1), x.logsumexp(1), x.softmax(1), F.log_softmax(x, 1)
        moments = x.mean(1), x.var(1)
    expected = (
        definition.sum(values, axis=1),
        scans.cumsum(values, axis=1),
        exponentials.logsumexp(values, axis=1),
        exponentials.softmax(values),
        exponentials.log_softmax(values),
    )
    assert_same_bits(tuple(map(backend.get, results)), expected)
    assert_same_tensors(moments, (mf.mean(x, 1), mf.var(x, 1, ddof=1)))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_nan_is_the_largest_and_ties_go_to_the_first(backend, dtype):
    values = [math.nan, math.inf, 0.0, -0.0, -math.nan, -2, -math.inf, 0.0, 1]
    x = torch.tensor(values, dtype=getattr(torch, dtype), device=backend.device, requires_grad=True)
    with reproducible():
        smallest, largest = x.topk(9, largest=False), x.topk(9)
        x.topk(2, largest=False).values.sum().backward()
    assert smallest.indices.tolist() == [6, 5, 2, 3, 7, 8, 1, 0, 4]
    assert largest.indices.tolist() == [0, 4, 1, 8, 2, 3, 7, 5, 6]
    assert_same_tensors(smallest.values, x[smallest.indices])
    assert x.grad.tolist() == [0, 0, 0, 0, 0, 1, 1, 0, 0]


class Subclass(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda x: x.to_sparse().sum(), "sum .* input is not dense"),
        (lambda x: x.as_subclass(Subclass).mean(), "mean .* input is a Subclass"),
        (lambda x: (x * 1j).logsumexp(0), "logsumexp .* the dtype is torch.complex128"),
        (lambda x: torch.func.jvp(torch.sum, (x,), (x,)), "sum .* only in reverse mode"),
    ],
)
def test_a_call_that_is_left_to_pytorch_warns_once(backend, call, reason):
    x = tensors.random(backend, 5000)
    with pytest.warns(NotReproducibleWarning, match=reason) as caught, reproducible():
        results = call(x), call(x)
    assert [w.category for w in caught].count(NotReproducibleWarning) == 1
    assert_same_tensors(results[1], call(x))


def test_the_warning_names_the_callers_line(backend):
    with pytest.warns(NotReproducibleWarning) as caught, reproducible():
        tensors.random(backend, 5, "complex64").logsumexp(0)
    assert caught[0].filename == __file__


def is_ours(x):
    return type(x.sum().grad_fn).__name__.startswith("Monofold")


def test_it_ends_with_its_block_and_keeps_to_its_thread(backend):
    x, elsewhere = tensors.random(backend, 3).requires_grad_(), []
    with reproducible():
        with pytest.raises(IndexError), reproducible():
            x.sum(5)
        thread = threading.Thread(target=lambda: elsewhere.append(is_ours(x)))
        thread.start()
        thread.join()
        assert is_ours(x)
    assert (is_ours(x), elsewhere, reproducible()(is_ours)(x)) == (False, [False], True)


def test_the_example_keeps_every_row_in_every_batch_and_on_every_device(backend, tmp_path, capsys):
    import token_probabilities

    logits = 4 * np.random.default_rng(0).standard_normal((7, 50_257), dtype=np.float32)
    np.save(tmp_path / "logits.npy", logits)
    token_probabilities.main([str(tmp_path / "logits.npy")])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    changed = [line[3:] for line in lines if line[:2] == ["monofold", backend.device]]
    assert changed == [["0", "0", "0"]] * 3
    running = scans.cumsum(-np.sort(-exponentials.softmax(logits)), axis=1)
    assert list(map(int, lines[-1][2:])) == ((running < 0.9).sum(axis=1) + 1).tolist()


def loss(x):
    values = F.log_softmax(x, -1).topk(3, largest=False).values
    return (values.cumsum(1).var(1) + x.logsumexp(1)).mean()


def test_a_training_step_is_pytorchs_to_within_rounding(backend):
    x = tensors.random(backend, (4, 50)).requires_grad_()
    with reproducible():
        actual = tensors.with_gradients(backend, loss, [x])
    torch.testing.assert_close(actual, tensors.with_gradients(backend, loss, [x]))


def test_around_and_inside_a_compiled_function(backend):
    def inside(x):
        with reproducible():
            return loss(x)

    x = tensors.random(backend, (4, 500), "float32").requires_grad_()
    expected = tensors.with_gradients(backend, inside, [x])
    options = {"backend": "aot_eager", "fullgraph": True}
    assert_same_tensors(
        tensors.with_gradients(backend, torch.compile(inside, **options), [x]), expected
    )
    with reproducible():
        assert_same_tensors(torch.compile(loss, **options)(x.detach()), expected[0])
        with pytest.warns(NotReproducibleWarning, match="the dtype is"):
            torch.compile(lambda x: x.logsumexp(0), **options)(x.detach() * 1j)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "int32"])
def test_result_types_under_autocast(backend, dtype):
    x = tensors.random(backend, (3, 4), dtype)
    calls = "x.sum()", "x.mean(0)", "x.var()", "x.cumsum(0)", "x.logsumexp(0)", "x.softmax(0)"
    calls += "F.log_softmax(x, 0)", "x.topk(2)[0]", "x.sum(dtype=torch.float16)"

    def types():
        return [getattr(outcome(call, x), "dtype", None) for call in calls]

    with torch.autocast(backend.device, torch.bfloat16):
        expected = types()
        assert reproducible()(types)() == expected
