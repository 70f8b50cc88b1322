"""A backward pass saves only what it reads, and saved programs keep loading."""

import gc

import monofold as mf
import pytest
from support import marks, tensors
from support.tensors import assert_same_tensors, inexact

torch = pytest.importorskip("torch")
from support import exported  # noqa: E402
from torch.multiprocessing.reductions import StorageWeakRef  # noqa: E402

pytestmark = marks.on("torch-cpu", "torch-cuda")


def check_reads(backend, function, trained, read, dtype="float32"):
    """Of x, y and the result r, those not in `read` may be edited, and are not kept alive."""

    def forward():
        leaves = dict(zip("xy", tensors.arrays(backend, dtype), strict=True))
        named = {name: x.requires_grad_(name in trained).clone() for name, x in leaves.items()}
        named["r"] = inexact(function(named["x"], named["y"]))[0]
        total = (named["r"] + 0).flatten()[::2].sum()
        return total, [leaves[name] for name in trained], named

    total, leaves, _ = forward()
    expected = torch.autograd.grad(total, leaves)

    total, leaves, named = forward()
    for name in named.keys() - set(read):
        named[name].detach().fill_(torch.nan)
    storages = {name: StorageWeakRef(x.untyped_storage()) for name, x in named.items()}
    del named
    assert {name for name, storage in storages.items() if not storage.expired()} == set(read)
    assert_same_tensors(torch.autograd.grad(total, leaves), expected)


@pytest.mark.parametrize("form", ["axes", "scan", "segments", "segment_scan"])
@pytest.mark.parametrize(
    ("op", "trained", "read"),
    [
        (("argmax", "sum", "mean"), "x", ""),
        (mf.ops.vector_norm(ord=0), "x", ""),
        ("logsumexp", "x", "x"),
        ("vecdot", "x", "y"),
        ("vecdot", "y", "x"),
        ("vecdot", "xy", "xy"),
        ("linear_recurrence", "x", "xy"),
        ("linear_recurrence", "y", "x"),
    ],
    ids=str,
)
def test_what_a_fold_saves(backend, form, op, trained, read):
    check_reads(backend, tensors.forms(backend, op)[form], trained, read)


@pytest.mark.parametrize(
    ("name", "trained", "read"),
    [
        ("top_k", "x", ""),
        ("softmax", "x", "r"),
        ("log_softmax", "x", "r"),
        ("segment_softmax", "x", "r"),
        ("recurrence", "x", "y"),
        ("recurrence", "y", "xy"),
        ("recurrence_exclusive", "y", "x"),
        ("recurrence_numbers", "x", ""),
        ("spmv", "x", "y"),
        ("spmv", "y", "x"),
        ("spmv_constant", "x", ""),
        ("min_plus", "x", "xy"),
    ],
)
def test_what_the_other_functions_save(backend, name, trained, read):
    check_reads(backend, tensors.others(backend)[name], trained, read)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "segment_softmax"])
def test_a_16_bit_softmax_saves_one_copy_of_its_own(backend, name):
    function, sizes = tensors.others(backend)[name], []
    check_reads(backend, function, "x", "", "bfloat16")
    x, y = tensors.arrays(backend, "bfloat16")
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.nbytes), id):
        function(x, y)
    assert [size for size in sizes if size > 16] == [x.nbytes]


@pytest.mark.parametrize("largest", [False, True])
def test_pytorchs_topk_saves_its_indices_alone(backend, largest):
    function = mf.torch.reproducible()(lambda x, y: x.topk(2, largest=largest))
    check_reads(backend, function, "x", "")


def test_a_plan_outlives_hooks_that_copy_what_is_saved(backend):
    x = tensors.random(backend, 8).requires_grad_()
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda copy: copy):
        sums = mf.segment_reduce("sum", x, tensors.segments(backend)[1])
    gc.collect()
    sums.backward(torch.arange(4.0).to(x))
    assert x.grad.tolist() == tensors.IDS


@marks.on("torch-cpu")
@pytest.mark.filterwarnings("ignore:The given buffer is not writable")
def test_a_program_that_the_first_release_exported(backend):
    import monofold.torch  # noqa: F401

    program = torch.export.load(exported.FOLDER / "exported1.pt2")
    names = "reduce", "scan", "linear_recurrence", "softmax", "log_softmax", "top_k"
    assert all(f"monofold.{name}.default" in program.graph_module.code for name in names)
    given = [each.requires_grad_() for each in exported.inputs()]
    assert_same_tensors(
        tensors.with_gradients(backend, program.module(), given),
        tensors.with_gradients(backend, exported.DenseCalls(), given),
    )
