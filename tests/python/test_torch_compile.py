"""torch.compile, torch.export and CUDA graphs give the bits of direct calls, gradients included."""

import contextlib
import gc
import importlib
import weakref

import monofold as mf
import numpy as np
import pytest
from monofold._arrays.handles import plan_of
from support import marks, tensors
from support.frameworks import framework_of
from support.processes import REPOSITORY, run_python
from support.tensors import assert_same_tensors, leaves, with_gradients

torch = pytest.importorskip("torch")
pytestmark = marks.on("torch-cpu", "torch-cuda")

COMPILERS = ["aot_eager", pytest.param("inductor", marks=marks.slow)]


def compiled(function, compiler="aot_eager", **options):
    torch.compiler.reset()
    return torch.compile(function, backend=compiler, fullgraph=True, **options)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_every_operator_in_one_graph(backend, compiler):
    calls = [*tensors.others(backend).values()]
    for op in tensors.OPS["fused"], tensors.OPS["var"]:
        forms = tensors.forms(backend, op)
        calls += [forms[name] for name in ("axes", "exclusive", "segments", "segment_initial")]
    # Each has its own arrays, since PyTorch adds up the gradients of shared ones in its own order.
    given = [array for _ in calls for array in tensors.arrays(backend, "float32")]

    def function(*arrays):
        return [call(*arrays[2 * i : 2 * i + 2]) for i, call in enumerate(calls)]

    expected = with_gradients(backend, function, given)
    assert_same_tensors(with_gradients(backend, compiled(function, compiler), given), expected)


@pytest.mark.parametrize("dynamic", [None, True])
def test_the_axis_may_be_an_argument(backend, dynamic):
    def function(x, axis):
        return [mf.sum(x, (axis, 0)), mf.softmax(x, axis), mf.cumsum(x, axis)]

    x = torch.arange(60.0, device=backend.device).reshape(3, 4, 5)
    fast = compiled(function, dynamic=dynamic)
    for axis in 1, 2, -2:
        assert_same_tensors(fast(x, axis), function(x, axis))


@pytest.mark.parametrize("compiler", COMPILERS)
def test_one_graph_serves_every_size_and_every_plan(backend, compiler):
    def function(x, segments, matrix):
        values = mf.top_k(mf.cumsum(x, 1, include_initial=True), x.shape[1] - 2).values
        return mf.segment_reduce("mean", mf.spmv(matrix.T, values), segments, empty=-1)

    fast = compiled(function, compiler, dynamic=True)
    for i, (rows, columns, size, count) in enumerate([(5, 6, 7, 3), (11, 9, 13, 4)]):
        x = tensors.random(backend, (rows, columns)).requires_grad_()
        ids, row = (tensors.integers(backend, np.arange(size) % n) for n in (count, rows))
        entries = tensors.random(backend, size), (row, torch.arange(size, device=x.device))
        plans = mf.Segments.from_ids(ids, count), mf.CsrMatrix(entries, (rows, size))
        with torch.compiler.set_stance("fail_on_recompile" if i else "default"):
            actual = with_gradients(backend, lambda x, plans=plans: fast(x, *plans), [x])
        expected = with_gradients(backend, lambda x, plans=plans: function(x, *plans), [x])
        assert_same_tensors(actual, expected)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_plans_that_are_built_in_the_graph(backend, compiler):
    def function(x, data, ids, indices, indptr):
        segments = mf.Segments.from_ids(ids, 4, validate=False)
        matrix = mf.CsrMatrix((data, indices + 0, indptr + 0), tensors.MATRIX_SHAPE)
        totals = mf.segment_reduce("logsumexp", x, segments, empty=0)
        return mf.spmv(matrix, totals), segments, matrix

    given = [tensors.random(backend, size, seed=size).requires_grad_() for size in (8, 7)]
    rest = [tensors.integers(backend, a) for a in (tensors.IDS, tensors.INDICES, tensors.INDPTR)]
    fast = compiled(function, compiler)
    actual = with_gradients(backend, lambda *given: fast(*given, *rest)[0], given)
    expected = with_gradients(backend, lambda *given: function(*given, *rest)[0], given)
    assert_same_tensors(actual, expected)

    _, segments, matrix = fast(*given, *rest)
    with torch.no_grad():
        totals = mf.segment_reduce("logsumexp", given[0], segments, empty=0)
        assert_same_tensors(matrix @ totals, expected[0])
    plan = weakref.ref(plan_of(segments._handle))
    del _, segments
    gc.collect()
    assert plan() is None


def test_a_product_by_the_matmul_sign_runs_between_graphs(backend):
    matrix, x = tensors.matrix(backend, tensors.random(backend, 7)), tensors.random(backend, 4)
    for mode in contextlib.nullcontext(), mf.torch.reproducible():
        torch.compiler.reset()
        with mode:
            actual = torch.compile(lambda x: matrix @ (x + 1), backend="eager")(x)
        assert_same_tensors(actual, mf.spmv(matrix, x + 1))


def test_arguments_of_every_kind(backend):
    def function(x, out):
        return (
            mf.sum(x, dtype=np.float64),
            mf.mean(x, (0, 1), keepdims=True, dtype="float16"),
            mf.std(x, 1, correction=1),
            mf.vector_norm(x, ord=np.inf),
            mf.argmin_margin(x.int()).margin,
            mf.any(x),
            mf.cumsum(x, 0, out=out),
        )

    x, outs = (
        tensors.random(backend, (3, 4), "float32"),
        torch.empty(2, 3, 4, device=backend.device),
    )
    assert_same_tensors(compiled(function)(x, outs[0]), function(x, outs[1]))
    assert_same_tensors(outs[0], outs[1])
    assert_same_tensors(compiled(mf.softmax)(x), mf.softmax(x))


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
def test_an_operator_of_ones_own_runs_between_graphs(backend):
    norm = mf.Operator(combine="a + b", identity="0", lift="x * x", finish="sqrt(a)")
    function = torch.compile(lambda x: mf.reduce(norm, x + 1) + 1, backend="eager")
    assert function(backend.put(np.float32([2, 3]))) == 6


@marks.slow
def test_the_compiler_needs_no_import_of_the_subpackage(backend):
    program = REPOSITORY / "tests/python/programs/torch_compile_first.py"
    assert run_python(program, backend.device).split() == ["False", "6.0"]


class Model(torch.nn.Module):
    def __init__(self, backend):
        super().__init__()
        self.segments = tensors.segments(backend)[1]
        self.weights = torch.nn.Parameter(tensors.random(backend, 7))
        self.matrix = tensors.matrix(backend, self.weights.detach())

    def forward(self, x):
        sums = mf.segment_reduce("sum", mf.log_softmax(x), self.segments)
        return mf.top_k(self.matrix.with_data(self.weights) @ sums, 2).values


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
def test_other_tracers_record_the_calls(backend):
    from torch.fx.experimental.proxy_tensor import make_fx

    model, (x, other) = Model(backend), (tensors.random(backend, (8, 3), seed=i) for i in range(2))
    with torch.no_grad():
        exported = torch.export.export(model, (x,))
        assert "torch.ops.monofold.spmv" in exported.graph_module.code
        assert_same_tensors(exported.module()(other), model(other))
        assert_same_tensors(make_fx(model)(x)(other), model(other))
        traced = torch.jit.trace(lambda x: mf.softmax(x), x, check_trace=False)
        assert_same_tensors(traced(other), mf.softmax(other))


def test_torch_func_inside_the_graph(backend):
    function = torch.vmap(torch.func.grad(lambda row: mf.var(mf.softmax(row))))
    x = tensors.random(backend, (3, 5))
    assert_same_tensors(compiled(function)(x), function(x))


def test_a_handle_whose_plan_is_gone_is_refused(backend):
    importlib.import_module("monofold.torch")
    handle = torch.from_numpy(tensors.segments(backend)[0]._handle).clone()
    gc.collect()
    with pytest.raises(RuntimeError, match=r"Segments or CsrMatrix .* is gone"):
        torch.ops.monofold.segment_softmax(handle, tensors.random(backend, 8), None, 4)


def test_a_tensor_without_memory_is_never_read(backend):
    with torch._subclasses.FakeTensorMode():
        x = torch.ones(3, device=backend.device)
        assert mf.cumsum(x, include_initial=True).shape == (4,)
        with pytest.raises((ValueError, RuntimeError), match=r"null pointer|data pointer"):
            mf.Accumulator("sum").scan(x)


@marks.slow
def test_opcheck(backend):
    from torch.utils._python_dispatch import TorchDispatchMode

    calls = {}

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if func.namespace == "monofold":
                calls[func] = args
            return func(*args, **(kwargs or {}))

    functions = [*tensors.others(backend).values(), *tensors.forms(backend, "vecdot").values()]
    with Recorder():
        for function in functions:
            function(*tensors.arrays(backend))
    assert len(calls) == 11
    for operator, arguments in calls.items():
        copies = [
            x.detach().clone().requires_grad_(x.is_floating_point()) if torch.is_tensor(x) else x
            for x in arguments
        ]
        torch.library.opcheck(operator, copies)


@marks.on("torch-cuda")
def test_a_cuda_graph_of_both_passes(backend):
    calls = [*tensors.others(backend).values(), *tensors.forms(backend, "var").values()]
    framework, given = framework_of(backend), tensors.arrays(backend, "float32")

    def step():
        results = [tensors.inexact(call(*given)) for call in calls]
        return [
            (each, torch.autograd.grad(each, given, each, materialize_grads=True))
            for each in results
        ]

    side = framework.new_stream()
    side.wait_stream(torch.cuda.current_stream())
    with framework.inside(side):
        step()
    torch.cuda.synchronize()
    with framework.capture() as replay:
        captured = [each.detach() for each in leaves(step())]
    for seed in range(2):
        with torch.no_grad():
            given[0].copy_(tensors.random(backend, given[0].shape, "float32", 10 + seed))
        replay()
        assert_same_tensors(captured, step())


@marks.on("torch-cuda")
def test_a_named_stream_carries_the_gradient(backend):
    x, stream = tensors.random(backend, 5).requires_grad_(), torch.cuda.Stream()
    torch.cuda.synchronize()
    mf.cumsum(x, stream=stream).backward(torch.ones_like(x))
    torch.cuda.synchronize()
    assert x.grad.tolist() == [5, 4, 3, 2, 1]


@marks.slow
@marks.on("torch-cuda")
def test_the_compilers_own_cuda_graphs_heed_another_plan(backend):
    def function(x, segments):
        return mf.cumsum(mf.segment_reduce("sum", mf.softmax(x), segments), 0)

    fast, plans = compiled(function, "inductor", mode="reduce-overhead"), tensors.segments(backend)
    for seed in range(6):
        x, segments = tensors.random(backend, (8, 50), "float32", seed), plans[seed % 2]
        assert_same_tensors(fast(x, segments), function(x, segments))


@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_csr"])
def test_a_matrix_from_a_sparse_tensor_with_autocast_and_without(backend, layout):
    dense = torch.tensor([[1.0, 2], [0, 3]], device=backend.device)
    matrix = mf.CsrMatrix(dense.to_sparse(layout=getattr(torch, layout)))
    multiply = compiled(lambda A, x: mf.spmv(A, x), "aot_eager")
    assert_same_tensors(multiply(matrix, dense), dense @ dense)
    with torch.autocast(backend.device, torch.bfloat16):
        assert_same_tensors(multiply(matrix, dense.bfloat16()), dense @ dense.bfloat16())
