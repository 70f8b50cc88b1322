"""Segments and sparse products in programs that JAX traces."""

import gc

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks, sparse
from support.checks import assert_same_bits, fetch
from support.segments import HostSegments, reduced

pytestmark = marks.on("jax-cpu", "jax-cuda")

LENGTHS = np.int32([3, 0, 700, 1, 40])
BY_IDS = HostSegments(LENGTHS).shuffled()
POSITIONS = {
    "lengths": LENGTHS,
    "offsets": np.cumsum([0, *LENGTHS], dtype=np.int32),
    "ids": BY_IDS.ids.astype(np.int32),
}


def make(kind, positions):
    return getattr(mf.Segments, f"from_{kind}")(positions, *[len(LENGTHS)] * (kind == "ids"))


def on_segments(x, segments):
    return (
        *mf.segment_reduce((mf.ops.var(ddof=1), "argmax"), x, segments, empty=(0.5, -7)),
        mf.segment_reduce("vecdot", (x, x[:, :1]), segments),
        mf.segment_scan("sum", x, segments, exclusive=True, reverse=True),
        mf.segment_log_softmax(x, segments),
    )


@pytest.mark.parametrize("kind", POSITIONS)
def test_segments_that_are_planned_elsewhere_or_traced(backend, kind):
    jit, x, positions = backend.jax.jit, inputs.values((sum(LENGTHS), 3)), POSITIONS[kind]
    own, on_host, given = make(kind, backend.put(positions)), make(kind, positions), backend.put(x)
    for results in (
        jit(lambda x: on_segments(x, own))(given),
        jit(lambda x: on_segments(x, on_host))(given),
        jit(lambda x, p: on_segments(x, make(kind, p)))(given, backend.put(positions)),
        jit(lambda p: on_segments(given, make(kind, p)))(backend.put(positions)),
    ):
        assert_same_bits(fetch(backend, results), on_segments(x, on_host))


def test_a_program_outlives_its_plans(backend):
    x, host = inputs.values(sum(LENGTHS)), sparse.with_row_lengths([2, 0, 300], 5)

    def call(x):
        return host.on(backend) @ mf.segment_reduce(
            "sum", x, make("ids", backend.put(POSITIONS["ids"]))
        )

    program = backend.jax.jit(call).lower(backend.put(x)).compile()
    backend.jax.clear_caches()
    gc.collect()
    expected = sparse.product(host, reduced("sum", x, BY_IDS))
    assert_same_bits(backend.get(program(backend.put(x))), expected)


def test_vmap_over_the_values_and_over_the_ids(backend):
    jax, x = backend.jax, inputs.values((2, sum(LENGTHS), 3))
    ids = np.stack([POSITIONS["ids"], POSITIONS["ids"][::-1]])

    def call(x, ids):
        return on_segments(x, make("ids", ids))

    for axis in None, 0:
        given = backend.put(x), backend.put(ids if axis == 0 else ids[0])
        results = fetch(backend, jax.jit(jax.vmap(call, (0, axis)))(*given))
        for i in range(2):
            assert_same_bits([each[i] for each in results], call(x[i], ids[i if axis == 0 else 0]))


def products(A, x, y):
    return A @ x, mf.spmv(A.T, y, alpha=-0.5), mf.spmv(A, x[:, 0], semiring="min_plus"), y @ A


@pytest.mark.parametrize("kind", ["csr", "coo"])
def test_matrices_that_are_planned_elsewhere_or_traced(backend, kind):
    jit, host = backend.jax.jit, sparse.with_row_lengths([3, 0, 700, 40], 50)
    data, indices, indptr = host[:3]
    rows = np.repeat(np.arange(4, dtype=np.int32), np.diff(indptr))
    arrays = (data, indices, indptr) if kind == "csr" else (data, (rows[::-1], indices))
    x, y = inputs.values((50, 2)), inputs.values(4)
    put, given = backend.jax.tree.map(backend.put, (arrays, (x, y)))
    own, on_host = mf.CsrMatrix(put, host.shape), mf.CsrMatrix(arrays, host.shape)
    packed = own.T.packed()
    for results in (
        jit(lambda x, y: products(own, x, y))(*given),
        jit(lambda x, y: products(on_host, x, y))(*given),
        jit(lambda data: products(own.with_data(data), *given))(put[0]),
        jit(lambda arrays: products(mf.CsrMatrix(arrays, host.shape), *given))(put),
        jit(lambda rest: products(mf.CsrMatrix((put[0], *rest), host.shape), *given))(put[1:]),
    ):
        assert_same_bits(fetch(backend, results), products(on_host, x, y))
    assert_same_bits(backend.get(jit(lambda y: packed @ y)(given[1])), on_host.T @ y)


def test_vmap_over_vectors_and_over_a_matrixs_values(backend):
    jax, host = backend.jax, sparse.with_row_lengths([3, 0, 700, 40], 50)
    matrix, x, data = host.on(backend), inputs.values((3, 50)), inputs.values((3, 743), seed=1)
    on_host = mf.CsrMatrix(tuple(host[:3]), host.shape)
    by_vector = jax.jit(jax.vmap(lambda x: matrix @ x))
    assert "while" not in by_vector.lower(backend.put(x)).as_text()
    assert_same_bits(backend.get(by_vector(backend.put(x))), np.stack([on_host @ v for v in x]))
    actual = jax.vmap(lambda d, x: matrix.with_data(d) @ x)(backend.put(data), backend.put(x))
    expected = [on_host.with_data(d) @ v for d, v in zip(data, x, strict=True)]
    assert_same_bits(backend.get(actual), np.stack(expected))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x, i: mf.segment_softmax(x, mf.Segments.from_lengths([2])), ValueError, "span 2"),
        (
            lambda x, i: mf.segment_reduce("max", i, mf.Segments.from_ids(i, 2), empty=0.5),
            ValueError,
            "empty is not a value of int32",
        ),
        (lambda x, i: mf.Segments.from_ids(x, 2), TypeError, "ids has dtype float32"),
        (lambda x, i: mf.Segments.from_ids(i[None], 2), ValueError, "must be a vector"),
        (lambda x, i: mf.Segments.from_ids(i, i[0]), TypeError, "num_segments is being traced"),
        (lambda x, i: mf.CsrMatrix((x, (i, i)), (4, 4)) @ x, ValueError, r"must have \(4,\)"),
        (
            lambda x, i: mf.spmv(mf.CsrMatrix((x, (i, i)), (3, 3)), x, beta=1),
            ValueError,
            "out is needed",
        ),
    ],
)
def test_bad_arguments_are_refused_as_the_call_is_traced(backend, call, error, words):
    with pytest.raises(error, match=words):
        backend.jax.eval_shape(call, inputs.values(3), np.int32([0, 1, 1]))


def test_bad_traced_ids_are_found_when_the_program_runs(backend):
    call = backend.jax.jit(lambda ids: mf.segment_reduce("sum", ids, mf.Segments.from_ids(ids, 2)))
    with pytest.raises((RuntimeError, ValueError), match=r"ids\[1\] is 5"):
        call(backend.put(np.int32([0, 5]))).block_until_ready()


def test_an_empty_index_that_int32_cannot_hold(backend):
    segments = mf.Segments.from_lengths(backend.put(np.int32([0, 2])))
    found = mf.segment_reduce("argmax", backend.put(np.float32([1, 2])), segments, empty=2**40)
    assert backend.get(found).tolist() == [2**40, 1]


@pytest.mark.parametrize("solver", ["cg", "bicgstab", "gmres"])
def test_jaxs_solvers_take_a_matrix(backend, solver):
    solve = getattr(backend.jax.scipy.sparse.linalg, solver)
    entries = np.float32([4, 1, 1, 3]), (np.int32([0, 0, 1, 1]), np.int32([0, 1, 0, 1]))
    A = mf.CsrMatrix(backend.jax.tree.map(backend.put, entries), (2, 2))
    total = backend.jax.value_and_grad(lambda b: solve(lambda v: A @ v, b)[0].sum())
    value, gradient = fetch(backend, total(backend.put(np.float32([5, 4]))))
    np.testing.assert_allclose([value, *gradient], [2, 2 / 11, 3 / 11], rtol=1e-4)


def test_a_wider_matrix_promotes_a_vector_whatever_the_mode(backend):
    host, x = sparse.with_row_lengths([3, 40], 50), inputs.values(50)
    arrays = host.data.astype(np.float64), *host[1:3]
    A, expected = (
        mf.CsrMatrix(tuple(map(backend.put, arrays)), host.shape),
        mf.CsrMatrix(arrays, host.shape) @ x,
    )
    for call in A.matvec, backend.jax.jit(A.matvec):
        assert_same_bits(backend.get(call(backend.put(x))), expected)
