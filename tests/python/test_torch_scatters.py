"""Inside `reproducible()`, PyTorch's scatters, gathers and CSR products get monofold's bits."""

import re
import warnings
from functools import partial

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks, segments, sparse, tensors
from support.checks import assert_same_bits
from support.processes import run_program
from support.segments import HostSegments

torch = pytest.importorskip("torch")
from monofold.torch import NotReproducibleWarning, reproducible  # noqa: E402

F = torch.nn.functional
pytestmark = [
    marks.on("torch-cpu", "torch-cuda"),
    pytest.mark.filterwarnings("error::monofold.torch.NotReproducibleWarning"),
    pytest.mark.filterwarnings("ignore:Sparse|index_reduce:UserWarning"),
]

HOST = HostSegments([3, 0, 40, 700, 2]).shuffled()
SIZE, WIDTH = len(HOST.lengths), 6

# Each adds the rows of x into `zeros`, or has that as its gradient.
SUMS = re.split(
    r" \| |\n",
    """\
zeros.index_add(0, ids, x) | zeros.index_add_(0, ids.int(), x)
torch.index_add(zeros.T, 1, ids, x.T).T
zeros.scatter_add(0, wide, x) | zeros.scatter_add_(0, wide.contiguous(), x)
zeros.scatter_reduce(0, wide, x, "sum")
zeros.scatter_reduce_(0, wide, x, "sum", include_self=False)
zeros.index_put((ids,), x, accumulate=True) | zeros.index_put_((ids[:, None] - 5, columns), x, True)
torch.stack([torch.bincount(ids, each, 5) for each in x.T], 1)
torch.segment_reduce(x[order], "sum", lengths=torch.bincount(ids))
csr @ x | torch.sparse.mm(csr, x) | (x.T @ csr.t()).T | torch.addmm(zeros, csr, x)
torch.stack([csr.mv(each) for each in x.T], 1)
back(lambda w: F.embedding(ids, w)) | back(lambda w: w[ids])
back(lambda w: w[None, ids.tolist()][0])
back(lambda w: w.gather(0, wide)) | back(lambda w: w.gather(0, wide.contiguous()))
back(lambda w: w.index_select(0, ids)) | back(lambda w: w.T[..., ids].T)
back(lambda w: w[ids[:, None], columns]) | back(lambda w: csr.t() @ w)""",
)


@pytest.mark.parametrize("call", SUMS)
def test_every_spelling_of_a_scattered_sum_has_one_result(backend, call):
    values = inputs.values((HOST.size, WIDTH))
    x, ids, order = map(backend.put, (values, np.int64(HOST.ids), HOST.order))
    zeros = x.new_zeros(SIZE, WIDTH)

    def back(function):
        return torch.autograd.grad(function(zeros.requires_grad_()), zeros, x)[0]

    names = {
        "torch": torch,
        "F": F,
        "x": x,
        "ids": ids,
        "order": order,
        "zeros": zeros,
        "back": back,
    }
    names["wide"], names["columns"] = ids[:, None].expand(x.shape), torch.arange(WIDTH).to(ids)
    offsets, ones = backend.put(HOST.offsets), x.new_ones(len(x))
    names["csr"] = torch.sparse_csr_tensor(offsets, order, ones, (SIZE, len(x)))
    with reproducible():
        result = eval(call, names)
    assert_same_bits(backend.get(result.detach()), segments.reduced("sum", values, HOST))


INDICES = re.split(
    r" \| |\n",
    """\
i | i, i | ..., i | :, i | :, i, i | i, :, i | None, i | i, None | 1, i | :, 0, i
i[:, None], i | -i | i, ..., 1:3 | ::2, i | mask, i[:2] | [0, 0, 2], [1, 1, 1]
i.numpy(force=True) | :, [[0], [0]], None | i[:0]""",
)


@pytest.mark.parametrize("index", INDICES)
def test_indexing_keeps_its_meaning(backend, index):
    x = tensors.random(backend, (3, 4, 5)).requires_grad_()
    i, mask = (tensors.integers(backend, each) for each in ([2, 0, 2, 2], [True, False, True]))

    def both():
        y = eval(f"x[{index}]", {"x": x, "i": i, "mask": mask})
        return y, *torch.autograd.grad(y, x, y.detach())

    expected = both()
    with reproducible():
        torch.testing.assert_close(both(), expected)


@pytest.mark.parametrize("size", [1, 99], ids=["all places", "few places"])
@pytest.mark.parametrize(
    ("call", "dtype", "own", "source", "expected"),
    [
        ("x.scatter_add(0, ids, source)", "bfloat16", -256, [256, 1], 1),
        ("x.index_add_(0, ids, source)", "float16", -6e4, [6e4, 6e4], 6e4),
        ("x.index_add_(0, ids, source, alpha=4)", "float16", -49152, [16384, 0], 16384),
        ("x.scatter_reduce_(0, ids, source, 'prod')", "float16", 2**-10, [512, 512], 256),
        ("x.index_reduce(0, ids, source, 'prod')", "float32", 0, [1e30, 1e30], 0),
        ("by_lengths(source, 'prod', initial=0)", "float64", 0, [1e300, 1e300], 0),
    ],
)
def test_a_total_is_not_lost_before_it_meets_what_was_there(
    backend, size, call, dtype, own, source, expected
):
    source = torch.tensor(source, dtype=getattr(torch, dtype), device=backend.device)
    names = {"x": source.new_full((size,), own), "source": source}
    names["ids"] = tensors.integers(backend, [0, 0])
    names["by_lengths"] = partial(torch.segment_reduce, lengths=tensors.integers(backend, [2]))
    with reproducible():
        assert eval(call, names)[0] == expected


@pytest.mark.parametrize(
    "call",
    [
        "x.index_add_(0, ids, rows)",
        "x.T.index_add_(1, ids.int(), rows.T).T",
        "x.scatter_add_(0, wide, rows)",
        "x.index_put_((ids, ids % 2), rows[:, 0], True)",
        "x.index_reduce_(0, ids, rows, 'amax')",
        "x.index_reduce_(0, ids, rows, 'mean', include_self=False)",
        "x.scatter_reduce_(0, wide, rows, 'prod')",
    ],
)
def test_changing_few_places_gives_the_bits_of_the_whole_call(backend, call):
    x, rows = (backend.put(inputs.values((n, WIDTH))) for n in (200, 7))
    names = {"rows": rows, "ids": tensors.integers(backend, [90, 3, 90, 199, 3, 90, 0])}
    names["wide"] = names["ids"][:, None].repeat(1, WIDTH)
    with reproducible():
        expected = eval(call.replace("_(", "("), names | {"x": x})
        eval(call, names | {"x": x})
    tensors.assert_same_tensors(x.contiguous(), expected.contiguous())


def test_a_result_is_contiguous_where_pytorchs_is(backend):
    x, ids = tensors.random(backend, (3, 2)).T, tensors.integers(backend, [0, 0, 1])
    with reproducible():
        assert x.index_add(1, ids, x).is_contiguous()
        assert x.scatter_reduce(1, ids.expand(2, 3), x, "prod").is_contiguous()


def test_an_input_that_beta_leaves_out_gets_a_gradient_of_zero(backend):
    eye = torch.eye(2, device=backend.device)
    unread = torch.full_like(eye, torch.nan, requires_grad=True)
    with reproducible():
        result = torch.addmm(unread, eye.to_sparse_csr(), eye, beta=0)
    assert torch.equal(result, eye)
    assert torch.autograd.grad(result.sum(), unread)[0].eq(0).all()


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
def test_the_old_tracer_gets_pytorchs_scatter(backend):
    x, ids = torch.ones(2, device=backend.device), tensors.integers(backend, [0, 0])
    with pytest.warns(NotReproducibleWarning, match="jit"), reproducible():
        traced = torch.jit.trace(lambda x: x.index_add(0, ids, x), x)
    assert traced(x).tolist() == [3, 1]


def test_a_padding_row_is_read_but_not_trained(backend):
    table = torch.nn.Embedding(4, 3, padding_idx=-3).to(backend.device)
    torch.nn.init.ones_(table.weight)
    with reproducible():
        rows = table(tensors.integers(backend, [[1, 0], [0, 3]]))
        rows.sum().backward()
    assert rows.eq(1).all()
    assert table.weight.grad[:, 0].tolist() == [2, 0, 0, 1]


@marks.on("torch-cpu")
@pytest.mark.parametrize("bad", [5, -6])
@pytest.mark.parametrize(
    "call", [call for call in SUMS if re.search("ids[,)]|wide", call) and "count" not in call]
)
def test_an_id_out_of_range_fails_as_in_pytorch(backend, call, bad):
    x, ids, zeros = torch.ones(2, WIDTH), torch.tensor([0, bad]), torch.zeros(SIZE, WIDTH)
    names = {"torch": torch, "F": F, "x": x, "ids": ids, "zeros": zeros}
    names["wide"], names["back"] = ids[:, None].expand(x.shape), lambda f: f(zeros.requires_grad_())
    with pytest.raises((IndexError, RuntimeError)) as theirs:
        eval(call, names)
    with reproducible(), pytest.raises(theirs.type, match=re.escape(str(theirs.value))):
        eval(call, names)


@marks.on("torch-cuda")
def test_on_a_gpu_that_is_an_assertion(backend):
    assert "device-side assert" in run_program("torch_bad_id")


def test_a_sparse_tensor_is_planned_again_after_a_change(backend):
    host, x = sparse.from_rows([[(0, 2)], [(1, 3)]], 2), backend.put(np.float32([1, 10]))
    offsets, columns, values = map(backend.put, host[2::-1])
    matrix = torch.sparse_csr_tensor(offsets, columns, values, host.shape)
    with reproducible():
        assert (matrix @ x).tolist() == [2, 30]
        matrix.col_indices()[0] = 1
        matrix.values().mul_(2)
        assert (matrix @ x).tolist() == [40, 60]
        columns[1] = 0
        assert (matrix @ x).tolist() == [40, 6]


def test_a_matrixs_values_get_pytorchs_gradient(backend):
    host = sparse.from_rows([[(0, 2), (2, 1)], [], [(1, 3)]], 3, "float64")
    offsets, columns, values = map(backend.put, host[2::-1])
    x = tensors.random(backend, (3, 8)).requires_grad_()

    def both():
        matrix = torch.sparse_csr_tensor(offsets, columns, values.requires_grad_(), host.shape)
        return torch.autograd.grad(torch.sparse.mm(matrix, x).square().sum(), (values, x))

    expected = both()
    with reproducible():
        torch.testing.assert_close(both(), expected)


def test_what_is_left_to_pytorch_says_so(backend):
    table = torch.nn.Embedding(4, 3, sparse=True).to(backend.device)
    with warnings.catch_warnings(record=True) as caught, reproducible():
        warnings.simplefilter("always")
        table(tensors.integers(backend, [1, 1]))
    assert [each.category for each in caught] == [NotReproducibleWarning]


def test_a_compiled_layer_has_the_same_bits(backend):
    table = backend.put(inputs.values((SIZE, WIDTH))).requires_grad_()
    ids = backend.put(np.int64(HOST.ids))

    def layer(x):
        messages = F.embedding(ids, x) * x[ids.flip(0)]
        return mf.take(x, ids[:SIZE]).index_add(0, ids, messages) @ torch.eye(WIDTH).to(x)

    results = []
    for function in layer, torch.compile(layer, fullgraph=True, backend="aot_eager"):
        with reproducible():
            results.append((y := function(table), *torch.autograd.grad(y, table, y.detach())))
    tensors.assert_same_tensors(results[1][0], results[0][0])
    torch.testing.assert_close(results[1][1], results[0][1])
