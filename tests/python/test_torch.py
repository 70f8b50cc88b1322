"""What is particular to PyTorch tensors."""

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks, sparse
from support.checks import assert_same_bits, check, fetch
from support.jobs import Job, every_job
from support.processes import run_python

pytestmark = marks.on("torch-cpu", "torch-cuda")


def test_a_gradient_is_never_dropped_in_silence(backend):
    x = backend.put(np.float32([3, 4])).requires_grad_()
    norm = mf.Operator(combine="a + b", identity="0", lift="x * x", finish="sqrt(a)")
    with pytest.raises(RuntimeError, match="x requires grad, but an Operator"):
        mf.reduce(norm, x)
    with pytest.raises(RuntimeError, match="out requires grad"):
        mf.cumsum(x.detach(), out=x)
    with backend.torch.no_grad():
        assert mf.reduce(norm, x) == 5


def test_a_position_has_no_gradient_to_drop(backend):
    job = Job("argmax", backend, 100)
    job.check(job.run(job.input().requires_grad_()))


def test_a_parameter_in_inference_mode(backend):
    job = Job("sum", backend, 100)
    parameter = backend.torch.nn.Parameter(job.input())
    with backend.torch.inference_mode():
        job.check(job.run(parameter))


def test_unsigned_input_sums_to_int64_as_in_torch(backend):
    assert check(backend, "sum", inputs.values(5003, "uint8")).dtype == np.int64


def test_a_lazily_negated_view_is_read_with_its_sign(backend):
    x = backend.put(np.array([1 + 1j, 1 + 2j], np.complex64)).conj().imag
    assert x.is_neg()
    assert backend.get(mf.sum(x)) == -3


def test_a_lazily_conjugated_view_is_read_with_its_sign(backend):
    x = backend.put(np.array([1 + 1j, 1 + 2j], np.complex64)).conj()
    assert backend.get(mf.sum(x)) == 2 - 3j


def test_the_result_is_on_the_inputs_device_and_not_the_default_one(backend):
    job = Job("cumsum", backend, 100)
    x = job.input()
    with backend.torch.device("meta"):
        result = job.run(x)
    job.check(result)


def test_a_result_is_like_one_of_pytorchs(backend):
    x = backend.put(np.ones((2, 3), np.float32))
    result = mf.cumsum(x, 1)
    assert (result.stride(), result.device, result.is_inference()) == ((3, 1), x.device, False)
    assert result.resize_(1000)[:3].tolist() == [1, 2, 3]
    with backend.torch.inference_mode():
        assert mf.cumsum(x, 1).is_inference()


def test_a_result_that_is_too_large_raises_pytorchs_error(backend):
    x = backend.put(np.ones((1, 1), np.float32)).expand(2**48, 2)
    with pytest.raises(RuntimeError, match="memory"):
        mf.sum(x, 1)


def test_a_pytorch_without_the_quick_allocators(backend):
    program = f"""
import torch, monofold
del torch._C._dynamo.guards._empty_strided_cpu, torch._C._dynamo.guards._empty_strided_cuda
x = torch.ones(2, 3, dtype=torch.float64, device="{backend.device}")
with torch.device("meta"):
    y = monofold.cumsum(x, 1)
print(y.tolist(), y.dtype, y.device == x.device)
"""
    assert run_python("-c", program) == "[[1.0, 2.0, 3.0], [1.0, 2.0, 3.0]] torch.float64 True"


def test_a_tensor_on_a_device_of_another_kind_is_refused(backend):
    meta = backend.torch.ones(3, device="meta")
    with pytest.raises(ValueError, match="x is on the device meta"):
        mf.sum(meta)
    with pytest.raises(ValueError, match="out is on the device meta"):
        mf.cumsum(backend.put(np.ones(3, np.float32)), out=meta)


@marks.on("torch-cpu")
def test_importing_monofold_leaves_pytorch_alone(backend):
    program = "import sys, monofold; monofold.sum([1]); print('torch' in sys.modules)"
    assert run_python("-c", program) == "False"


@every_job
def test_the_version_of_out_changes_only_if_it_is_written(backend, name):
    job = Job(name, backend, 100)
    out = job.new_out()
    first = out[0] if isinstance(out, tuple) else out
    before, x = first._version, job.input()
    with pytest.raises((ValueError, TypeError)):
        job.run(x, out=(first, x) if isinstance(out, tuple) else first[None])
    assert first._version == before
    job.run(x, out=out)
    assert first._version == before + 1


def test_nor_if_it_overlaps_the_input(backend):
    x = backend.put(np.ones(5, np.float32))
    before = x._version
    with pytest.raises(ValueError, match="overlaps"):
        mf.cumsum(x[1:], out=x[:-1])
    assert x._version == before


@every_job
def test_an_inference_tensor_is_written_only_in_that_mode(backend, name):
    job = Job(name, backend, 100)
    with backend.torch.inference_mode():
        out = job.new_out()
    with pytest.raises(RuntimeError, match="is an inference tensor"):
        job.run(job.input(), out=out)
    assert_same_bits(fetch(backend, out), job.blank())
    with backend.torch.inference_mode():
        job.check(job.run(job.input(), out=out))


@pytest.mark.parametrize("kind", ["csr", "coo", "weights"])
def test_a_16_bit_product_under_autocast(backend, kind):
    torch, host = backend.torch, sparse.with_row_lengths([3, 0, 40], 50)
    host = sparse.from_entries(host.data, host.row, host.indices, host.shape)
    x, data = inputs.values((50, 2), "bfloat16"), backend.put(host.data)
    given, positions = backend.put(x), (backend.put(host.row), backend.put(host.indices))
    data.requires_grad_(kind == "weights")
    matrix = host.on(backend) if kind == "csr" else mf.CsrMatrix((data, positions), host.shape)
    with pytest.raises(TypeError, match="x has dtype bfloat16"):
        matrix @ given
    with torch.autocast(backend.device, torch.bfloat16):
        product, transposed = matrix @ given, matrix.T @ given[:3]
    rounded = host._replace(data=host.data.astype(x.dtype))
    assert_same_bits(backend.get(product.detach()), sparse.product(rounded, x))
    assert_same_bits(backend.get(transposed.detach()), sparse.product(rounded.transposed(), x[:3]))
    if kind == "weights":
        product[:, 0].sum().backward()
        assert_same_bits(backend.get(data.grad), x[host.indices, 0].astype(np.float32))
