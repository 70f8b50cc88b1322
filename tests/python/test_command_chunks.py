"""A large file goes through the command in chunks, and gives the bits of one call."""

import sys
import tracemalloc

import monofold as mf
import numpy as np
import pytest
from monofold._cli import chunks, output
from monofold._cli.operations import OPERATIONS
from support import command, inputs, marks
from support.checks import assert_same_bits, definition_of

pytestmark = pytest.mark.usefixtures("backend", "small_chunks")
on_cpu = marks.on("numpy")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4096)
    monkeypatch.setattr(output, "_LARGEST_IN_MEMORY", 4096)


def check(folder, operation, arrays, axis, **options):
    paths = [command.file(folder, array, f"{i}.npy") for i, array in enumerate(arrays)]
    words = [f"--axis={'all' if axis is None else axis}"]
    for name, value in options.items():
        words.append(f"--{name}" if value is True else f"{'-' * (1 + (name != 'k'))}{name}={value}")
    native = [array.astype(array.dtype.newbyteorder("=")) for array in arrays]
    expected = getattr(mf, operation)(*native, axis=axis, **options)
    case = f"{operation} of {arrays[0].shape}, {words}"
    assert_same_bits(command.saved(folder, operation, *paths, *words), expected, case)


@on_cpu
@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.command)
def test_every_operation(tmp_path, operation):
    arrays = [inputs.values((301, 11), "float32", seed) for seed in range(operation.inputs)]
    options = {name: 3 for name in operation.options if name in ("k", "ddof", "ord")}
    for axis in [0, 1] + [None] * (operation.kind == "reduction"):
        check(tmp_path, operation.function, arrays, axis, **options)


@on_cpu
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(3001,), (2, 1500), (1500, 2), (13, 7, 35)])
def test_every_layout_and_axis(tmp_path, shape, order):
    x = np.asarray(inputs.values(shape, "float32"), ">f4" if order == "F" else "<f4", order)
    for axis in range(len(shape)):
        check(tmp_path, "argmax_margin", [x], axis)
        check(tmp_path, "softmax", [x], axis)
        check(tmp_path, "cumsum", [x], axis, exclusive=True)
        check(tmp_path, "cumsum", [x], axis, reverse=True)
        check(tmp_path, "cumsum", [x], axis, exclusive=True, reverse=True)
    check(tmp_path, "sum", [x], None)
    check(tmp_path, "argmax", [x], None)


@marks.on("numpy", "driver", "emulated")
@pytest.mark.parametrize("function", ["sum", "cumsum"])
def test_each_device_gives_the_definitions_bits(tmp_path, backend, function):
    x = inputs.values(3001, "float32")
    words = function, command.file(tmp_path, x), "--device", command.device_of(backend)
    assert_same_bits(command.saved(tmp_path, *words), definition_of(function)(x))


@on_cpu
def test_a_large_result_prints(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_CELLS_AT_ONCE", 100)
    x = np.arange(3000).reshape(-1, 3)
    text = command.printed("cumsum", command.file(tmp_path, x), "--axis", "0")
    assert np.array_equal(np.loadtxt(text.splitlines(), int, delimiter=","), x.cumsum(0))


@on_cpu
@pytest.mark.parametrize(("name", "shape"), [("cumsum", (1 << 20,)), ("sum", (2, 1 << 19))])
def test_neither_the_file_nor_the_result_is_held_in_memory(tmp_path, monkeypatch, name, shape):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1 << 16)
    x = np.ones(shape, ">f8", order="F")
    words = name, command.file(tmp_path, x), "-o", tmp_path / "out.npy"
    tracemalloc.start()
    try:
        command.printed(*words)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert np.load(tmp_path / "out.npy").flat[-1] == x.size


@on_cpu
def test_only_a_terminal_sees_progress(tmp_path, monkeypatch):
    pytest.importorskip("tqdm")
    words = "sum", command.file(tmp_path, np.ones((1000, 2))), "--axis", "1"
    result = "2.0\n" * 1000
    assert command.run(*words) == (0, result, "")
    status, out, err = command.run(*words, stderr=command.Terminal)
    assert (status, out) == (0, result)
    assert "/16.0k" in err

    monkeypatch.setitem(sys.modules, "tqdm", None)
    status, out, err = command.run(*words, stderr=command.Terminal)
    assert (status, out) == (0, result)
    assert "monofold[cli]" in err
