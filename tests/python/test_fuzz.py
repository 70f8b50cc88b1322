"""A call with spoilt arguments gives the bits of the definition, or an error with nothing written.

Each seed makes one call. MONOFOLD_SLOW_TESTS takes ten times as many.
"""

import contextlib
import random
import warnings

import monofold as mf
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import backends, definition, marks, random_calls
from support.backends import owner_of
from support.checks import assert_same_bits
from support.jobs import map_parts

SEEDS = range(3000 if marks.RUNS_SLOW else 300)
every_kind = pytest.mark.parametrize("kind", random_calls.KINDS, ids=lambda kind: kind.__name__)

WILD = [
    *(None, True, 0, 1, -1, 3, -4, 2**38 + 1, 2**63 - 1, -(2**63), 2**64, 10**400),
    *(0.0, 1.5, np.nan, np.inf, 1j, np.int8(1), np.uint64(2**64 - 1), np.float32(2), np.array(1)),
    *("", "sum", "top_k", "float64", "int64", "complex128", ">f4", "\0", "\ud800", b"sum"),
    *(
        (),
        (0,),
        (0, 0),
        (1, 0),
        (None,),
        (0.5, 2),
        (2**62, 2**62),
        (-1, 5),
        (0,) * 40,
        ("sum",) * 9,
    ),
    *([], [0], [1, 2], [[1], [2, 3]], [None], {}, {0}, range(2), slice(1), ..., object(), len),
    *(float, object, np.longdouble, mf.ops.Op("var", "1"), mf.ops.Op(None), mf.ops.Op("sum", 1)),
]


def read_only(x):
    view = x.view()
    view.flags.writeable = False
    return view


def with_one_wild_element(rng, x):
    x = x.copy()
    if x.size and x.dtype.kind == "i":
        limits = np.iinfo(x.dtype)
        x.put(rng.randrange(x.size), rng.choice([-1, 0, 1, 5, limits.min, limits.max]))
    return x


def spoilt_array(rng, x):
    return rng.choice(
        [
            lambda: x.astype(x.dtype.newbyteorder()),
            lambda: definition.widened(x.real).astype(
                rng.choice(["O", "U3", "m8[s]", "g", "f2", "c16", "?", "u8"])
            ),
            lambda: np.ma.masked_array(x, True),
            lambda: read_only(x),
            lambda: x.tolist(),
            lambda: x[None],
            lambda: x.T,
            lambda: x.reshape(x.shape + (1,) * (33 - x.ndim)),
            lambda: np.atleast_1d(x)[rng.choice([np.s_[1:], np.s_[:0], np.s_[:1], np.s_[::-1]])],
            lambda: x.ravel()[:1].reshape(()) if x.size else x,
            lambda: as_strided(x, strides=[0] * x.ndim),
            lambda: as_strided(x.copy(), strides=[x.itemsize] * x.ndim),
            lambda: np.broadcast_to(np.zeros((), x.dtype), (0, 2**50)),
            lambda: with_one_wild_element(rng, x),
            lambda: with_one_wild_element(rng, x),
        ]
    )()


def arrays_in(value):
    if isinstance(value, dict | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [array for part in parts for array in arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) else []


def overlapping(rng, out, other):
    """An array like `out` in the memory of another, if that has room."""
    if (out.dtype, out.shape) == (other.dtype, other.shape) and rng.random() < 0.5:
        return other
    memory = owner_of(other)
    if memory.nbytes < out.nbytes or not memory.flags.c_contiguous or memory.dtype.hasobject:
        return out
    offset = rng.choice([0, memory.nbytes - out.nbytes])
    return np.ndarray(out.shape, out.dtype, memory, offset)


def spoil(rng, arguments):
    def spoilt(value):
        if isinstance(value, tuple) and value and rng.random() < 0.7:
            i = rng.randrange(len(value))
            return (*value[:i], spoilt(value[i]), *value[i + 1 :])
        if not isinstance(value, np.ndarray) or value.dtype.kind in "OUm" or rng.random() < 0.2:
            return rng.choice(WILD)
        if name == "out" and rng.random() < 0.5:
            return overlapping(rng, value, rng.choice(arrays_in(arguments)))
        return spoilt_array(rng, np.asarray(value))

    name = rng.choice([*arguments, *["out"] * 2 * ("out" in arguments), "stream"])
    arguments[name] = spoilt(arguments.get(name))


def blank_results(call):
    return map_parts(np.zeros_like, call.define(**call.arguments))


def copied(value):
    if isinstance(value, tuple):
        return tuple(map(copied, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def check_accepted(call, arguments, results):
    assert arguments.pop("stream", None) is None
    if not call.reads_out:
        arguments.pop("out", None)
    if any(map(np.ma.isMaskedArray, arrays_in(arguments))):  # which spoil() masks wholly
        assert all(np.ma.getmaskarray(part).all() for part in arrays_in(results[0]))
        return
    # The definition raises these for what it leaves out, and any other error for bad arguments.
    with contextlib.suppress(NotImplementedError, MemoryError):
        expected = call.define(**arguments)
        for result in results:
            assert_same_bits(result, expected)


def check_call(rng, call):
    """Returns whether the call was accepted."""
    arguments = call.arguments
    if not call.reads_out and rng.random() < 0.5:
        arguments["out"] = blank_results(call)
    spoils = rng.choice([0, 1, 1, 1, 2])
    for _ in range(spoils):
        spoil(rng, arguments)
    before = {name: copied(value) for name, value in arguments.items()}
    written, result = [], None
    try:
        result = call.run(**arguments)
        written = arrays_in(arguments.get("out"))
    except (TypeError, ValueError, OverflowError, MemoryError):
        if spoils == 0:
            raise
    assert all(out.flags.writeable for out in written)
    for array, copy in zip(arrays_in(arguments), arrays_in(before), strict=True):
        if not any(np.shares_memory(array, out) for out in written):
            assert np.asarray(array).tobytes() == np.asarray(copy).tobytes()
    if result is not None:
        check_accepted(call, before, [result, arguments["out"]] if written else [result])
    return result is not None


@marks.on("numpy")
@every_kind
def test_spoilt_arguments(backend, kind):
    accepted = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        call = kind(rng)
        try:
            with warnings.catch_warnings(action="ignore"):
                accepted += check_call(rng, call)
        except Exception as error:
            error.add_note(f"{seed=}, {call.run}: {ascii(call.arguments)[:2000]}")
            raise
    assert 0.2 < accepted / len(SEEDS) < 0.8


@marks.raw_cuda
@every_kind
def test_one_array_on_the_other_device(backend, kind):
    rng, host = random.Random(0), backends.load("numpy")
    call = kind(rng)
    arguments = {**call.arguments, "out": blank_results(call)}
    for stray in arrays_in(arguments):

        def put(value, stray=stray):
            is_array = isinstance(value, np.ndarray)
            return (backend if value is stray else host).put(value) if is_array else value

        with pytest.raises(ValueError, match=r"GPU 0.*CPU|CPU.*GPU 0"):
            call.run(**{name: map_parts(put, value) for name, value in arguments.items()})


ENDLESS = np.broadcast_to(np.int64(0), 2**50)
AT_THE_LIMIT = ENDLESS[: 2**38]


@marks.on("numpy")
@pytest.mark.parametrize(
    "call",
    [
        lambda: mf.Segments.from_ids(ENDLESS, 1),
        lambda: mf.Segments.from_ids(AT_THE_LIMIT, 1),
        lambda: mf.Segments.from_ids([0], 2**38),
        lambda: mf.Segments.from_lengths(ENDLESS),
        lambda: mf.Segments.from_lengths([2**38] * 3),
        lambda: mf.Segments.from_offsets(ENDLESS),
        lambda: mf.CsrMatrix((ENDLESS.view("f8"), (ENDLESS, ENDLESS)), (1, 1)),
        lambda: mf.CsrMatrix(([1.0], ([0], [0])), (2**38, 1)),
        lambda: mf.CsrMatrix(([1.0], [0], [0, 1]), (1, 2**38)).T,
    ],
)
def test_a_stated_limit_is_refused_before_any_work(backend, call):
    with pytest.raises(ValueError, match=r"2\^38"):
        call()
