"""What is particular to PyTorch tensors."""

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks
from support.checks import check
from support.jobs import Job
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
