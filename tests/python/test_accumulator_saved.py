"""A saved Accumulator goes on where it stopped, in any later release and on any device."""

import base64
import contextlib
import json
import os
import pickle
import struct
import zlib

import monofold as mf
import numpy as np
import pytest
from support import chunked, definition, dtypes, inputs, marks, saved
from support.checks import assert_same_bits, fetch
from support.chunked import accumulated

X = inputs.values((1001, 3))
host = marks.on("numpy")


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


def test_it_resumes_from_a_file_and_a_pickle(backend, tmp_path):
    running = accumulated(backend, "sum", [X[:77]])
    running.save(tmp_path / "job")
    restored = mf.Accumulator("sum")
    restored.restore(tmp_path / "job")
    for resumed in (
        mf.Accumulator.load(tmp_path / "job"),
        pickle.loads(pickle.dumps(running)),
        restored,
    ):
        assert (resumed.op, resumed.count) == ("sum", 77)
        resumed.update(backend.put(X[77:].copy()))
        assert_same_bits(fetch(backend, resumed.result()), definition.sum(X, 0))
    assert [file.name for file in tmp_path.iterdir()] == ["job"]


@host
def test_the_bytes_are_those_that_the_manual_gives(backend):
    def text(name):
        return struct.pack("<I", len(name)) + name

    totals = [
        definition.sum(X[start : start + length], 0)
        for start, length in [(0, 1), (1, 2), (3, 4), (7, 2)]
    ]
    body = (
        b"\x89MFACC\r\n"
        + struct.pack("<IqqII", 2, 5, 9, 1, 0)
        + text(b"sum")
        + struct.pack("<d", 0)
    )
    body += text(b"") + struct.pack("<I", 1) + text(b"float32") + struct.pack("<IqI", 1, 3, 4)
    assert accumulated(backend, "sum", [X[:9]], 5).to_bytes() == sealed(
        body + np.array(totals).tobytes()
    )


def announced(may_differ):
    return pytest.warns(match="version 1.*may differ") if may_differ else contextlib.nullcontext()


def assert_goes_on(actual, expected, has_drifted, name):
    if not has_drifted:
        assert_same_bits(actual, expected, name)
        return
    for pair in zip(*(x if isinstance(x, tuple) else [x] for x in (actual, expected)), strict=True):
        error = 8 * float(dtypes.finfo(pair[1].dtype).eps)
        np.testing.assert_allclose(*(np.complex128(x) for x in pair), rtol=error, err_msg=name)


@pytest.mark.filterwarnings("error")
@marks.on("numpy", "cupy")
@pytest.mark.parametrize("version", saved.versions(), ids=lambda path: path.stem)
def test_what_each_version_saved_still_goes_on(backend, version):
    samples = json.loads(version.read_text())
    assert len(samples) > 100
    for name, encoded in samples.items():
        case = saved.Case.named(name)
        if backend.name != "numpy" and case.dtype != "float32":
            continue
        is_product = case.name in ("prod", "linear_recurrence") and dtypes.is_inexact(case.dtype)
        has_drifted = is_product and version.stem == "version1"
        with announced(has_drifted):
            resumed = mf.Accumulator.from_bytes(base64.b64decode(encoded))
        resumed.update(case.rows(backend.put, saved.SAVED_ROWS, None))
        expected = mf.reduce(case.op, case.rows(np.asarray, 0, None), 0)
        assert_goes_on(fetch(backend, resumed.result()), expected, has_drifted, name)


@pytest.mark.filterwarnings("error")
@host
@pytest.mark.parametrize("version", saved.versions("jobs"), ids=lambda path: path.stem)
@pytest.mark.parametrize("name", saved.jobs())
def test_what_each_version_pickled_still_goes_on_and_merges(backend, version, name):
    job, is_first = saved.jobs()[name], version.stem == "jobs1"
    has_drifted = is_first and name.startswith(("prod", "linear")) and job.end > 1
    is_lost = is_first and name.endswith("flowed")
    with announced(has_drifted or is_lost):
        loaded = pickle.loads(base64.b64decode(json.loads(version.read_text())[name]))
    assert (loaded.offset, loaded.count) == (job.offset, job.end - job.offset)
    resumed = job.accumulated(0, job.offset)
    resumed.merge(pickle.loads(pickle.dumps(loaded)))
    resumed.update(job.rows(job.end, None))
    expected = mf.reduce(job.op, job.rows(0, None), 0, dtype=job.dtype)
    if not is_lost:
        assert_goes_on(resumed.result(), expected, has_drifted, name)
    elif "overflowed" in name:
        assert np.isposinf(resumed.result()).all()
    else:
        np.testing.assert_allclose(resumed.result(), expected, rtol=0.05)


@host
def test_one_without_a_chunk_is_saved_too(backend):
    resumed = pickle.loads(pickle.dumps(mf.Accumulator(mf.ops.var(ddof=1), 9, dtype="float64")))
    assert (resumed.op, resumed.offset, resumed.count) == (mf.ops.var(ddof=1), 9, 0)


@host
def test_an_operator_of_ones_own_is_pickled_but_never_read_from_a_file(backend):
    x, op = inputs.values(100, "uint32"), chunked.HASHES.op
    running = accumulated(backend, op, [x[:7]])
    with pytest.raises(ValueError, match="must be given"):
        mf.Accumulator.from_bytes(running.to_bytes())
    with pytest.raises(ValueError, match="saved Accumulator"):
        mf.Accumulator.from_bytes(running.to_bytes(), "sum")
    for resumed in (
        pickle.loads(pickle.dumps(running)),
        mf.Accumulator.from_bytes(running.to_bytes(), op),
    ):
        resumed.update(x[7:])
        assert resumed.result() == mf.reduce(op, x)


@host
def test_a_bad_file_changes_nothing(backend, tmp_path):
    running = accumulated(backend, "sum", [X[:77]])
    good = running.to_bytes()
    newer = sealed(good[:8] + struct.pack("<I", 3) + good[12:-4])
    other = accumulated(backend, "max", [X]).to_bytes()
    bad = [(b"", "not a saved"), (b"PK\3\4" * 20, "not a saved"), (newer, "version 3.*newer")]
    bad += [(other, "max"), (good + b"\0", "damaged"), (sealed(good[:-4] + b"\0"), "damaged")]
    bad += [(good[:length], "damaged") for length in range(1, len(good))]
    bad += [
        (good[:at] + bytes([good[at] ^ 16]) + good[at + 1 :], cause)
        for at, cause in enumerate(
            ["not a saved"] * 8 + ["version"] * 4 + ["damaged"] * (len(good) - 12)
        )
    ]
    for data, message in bad:
        (tmp_path / "job").write_bytes(data)
        with pytest.raises(ValueError, match=message):
            running.restore(tmp_path / "job")
    assert running.to_bytes() == good


@pytest.mark.filterwarnings("ignore:.*may differ")
@host
@pytest.mark.parametrize("op", ["sum", "prod", ("argmax_margin", mf.ops.var(ddof=1), "logsumexp")])
def test_damage_under_a_right_checksum_gives_an_error_or_a_sound_accumulator(backend, op):
    rng = np.random.default_rng(0)
    good = accumulated(backend, op, [X[:77]]).to_bytes()[:-4]
    numbers = [0, 1, 2, 33, 255, 2**31 - 1, 2**32 - 1, 2**40, 2**62, 2**63, 2**64 - 1]
    outcomes = set()
    for _ in range(1500):
        at, width = rng.integers(8, min(len(good), 160)), rng.choice([1, 4, 8])
        patch = struct.pack("<Q", numbers[rng.integers(len(numbers))])[:width]
        try:
            loaded = mf.Accumulator.from_bytes(sealed(good[:at] + patch + good[at + width :]))
            count = loaded.count
            loaded.update(X)
            assert mf.Accumulator.from_bytes(loaded.to_bytes()).count == count + len(X)
            loaded.result()
            outcomes.add("sound")
        except (TypeError, ValueError):
            outcomes.add("refused")
    assert outcomes == {"sound", "refused"}


@host
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_saving_over_a_file_keeps_its_mode(backend, mode, tmp_path):
    file = tmp_path / "job"
    file.touch()
    file.chmod(mode)
    accumulated(backend, "sum", [X]).save(file)
    assert (file.stat().st_mode & 0o777, mf.Accumulator.load(file).count) == (mode, len(X))


@host
def test_only_an_ordinary_file_is_replaced(backend, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not an ordinary file"):
        mf.Accumulator("sum").save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
