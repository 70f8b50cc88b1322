"""Segments and matrices can be pickled and copied, as the modules that hold them are."""

import base64
import copy
import json
import pickle

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks, saved_plans, sparse
from support.checks import assert_same_bits
from support.segments import HostSegments, reduced

pytestmark = marks.on("numpy", "torch-cpu", "cupy", "torch-cuda")

LENGTHS = [0, 3, 0, 0, 300, 1, 0]


def restored(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("lengths", [LENGTHS, [0, 0], [5]], ids=str)
@pytest.mark.parametrize("shuffled", [False, True])
def test_segments(backend, shuffled, lengths, validate):
    host = HostSegments(lengths).shuffled() if shuffled else HostSegments(lengths)
    segments, x = restored(host.on(backend, validate=validate)), inputs.values(host.size)
    assert (segments.num_segments, segments.size) == (len(lengths), host.size)
    sums = mf.segment_reduce("sum", backend.put(x), segments)
    assert_same_bits(backend.get(sums), reduced("sum", x, host))


def test_segments_whose_array_has_changed(backend):
    ids = backend.put(np.array([1, 0, 1]))
    segments = mf.Segments.from_ids(ids, 2)
    ids[:] = 0
    sums = mf.segment_reduce("sum", backend.put(np.array([1, 2, 4])), copy.deepcopy(segments))
    assert sums.tolist() == [2, 5]


@pytest.mark.parametrize("lengths", [LENGTHS, [0, 0]], ids=str)
@pytest.mark.parametrize("kind", ["csr", "coo"])
def test_a_matrix_and_those_derived_from_it(backend, kind, lengths):
    host = sparse.with_row_lengths(lengths, 50)
    matrix, other = host.on(backend), backend.put(inputs.values(len(host.data), seed=2))
    if kind == "coo":
        data, row, col = (backend.put(a[::-1].copy()) for a in (host.data, host.row, host.indices))
        matrix = mf.CsrMatrix((data, (row, col)), host.shape)
    for each in matrix, matrix.T, matrix.T.packed(), matrix.T.packed().T, matrix.with_data(other):
        x, twin = backend.put(inputs.values(each.shape[1])), restored(each)
        assert (twin.shape, twin.nnz, twin.dtype) == (each.shape, each.nnz, each.dtype)
        assert_same_bits(backend.get(twin @ x), backend.get(each @ x))
        assert_same_bits(*(backend.get(a.with_data(other) @ x) for a in (twin, each)))


@marks.on("torch-cpu", "torch-cuda")
def test_a_copied_module_trains_its_own_values(backend):
    torch = backend.torch
    module, positions = torch.nn.Module(), backend.put(np.array([1, 0]))
    module.weights = torch.nn.Parameter(backend.put(np.float32([2, 3])))
    module.matrix = mf.CsrMatrix((module.weights, (positions, positions)), (2, 2))
    twin = copy.deepcopy(module)
    mf.sum(twin.matrix @ backend.put(np.float32([5, 7]))).backward()
    assert (twin.weights.grad.tolist(), module.weights.grad) == ([7, 5], None)


@marks.on("numpy", "torch-cpu")
@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
@pytest.mark.parametrize("file", saved_plans.files(), ids=lambda file: file.stem)
def test_what_a_release_pickled(backend, file):
    pickles = json.loads(file.read_text())
    for name, _, host in saved_plans.plans(backend):
        plan = pickle.loads(base64.b64decode(pickles[name]))
        if isinstance(host, HostSegments):
            x = inputs.values(host.size)
            actual = mf.segment_reduce("sum", backend.put(x), plan)
            expected = reduced("sum", x, host)
        else:
            x = inputs.values(host.shape[1])
            actual, expected = plan @ backend.put(x), sparse.product(host, x)
        assert getattr(actual, "requires_grad", False) == ("weights" in name)
        assert_same_bits(
            backend.get(actual.detach() if "weights" in name else actual), expected, name
        )
