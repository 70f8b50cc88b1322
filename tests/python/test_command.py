"""The command's operations, its .npy files and its output."""

import csv
import gzip
import io
import os
import pickle
import re
import shlex
import signal
import subprocess
import sys
import tomllib

import monofold as mf
import numpy as np
import pytest
from monofold._cli import output
from monofold._cli.operations import OPERATIONS
from support import command, inputs, marks
from support.checks import assert_same_bits, definition_of
from support.processes import REPOSITORY

pytestmark = pytest.mark.usefixtures("backend")
on_cpu = marks.on("numpy")

SALES = "day,amount,units\nMon,1.5,3\nTue,4.0,2\nWed,2.0,7\n"
MONOFOLD = [sys.executable, "-m", "monofold"]


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def header_bytes(shape):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


@on_cpu
def test_every_reduction_and_scan_is_a_command():
    modules = ("_reductions", "_extremes", "_scans", "_softmax", "_top_k")
    functions = {
        name
        for name in mf.__all__
        if name.islower() and getattr(getattr(mf, name), "__module__", "").endswith(modules)
    }
    others = {"reduce", "scan", "average", "cumulative_sum", "cumulative_prod"}
    assert {each.function for each in OPERATIONS} == functions - others


@on_cpu
@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.command)
def test_an_operation_gives_the_librarys_result(tmp_path, operation):
    arrays = [inputs.values((5, 37), "float32", seed) for seed in range(operation.inputs)]
    paths = [command.file(tmp_path, array, f"{i}.npy") for i, array in enumerate(arrays)]
    words, options = {
        (): ([], {}),
        ("ddof",): (["--ddof", "1"], {"ddof": 1}),
        ("ord",): (["--ord", "inf"], {"ord": np.inf}),
        ("exclusive", "reverse"): (["--reverse"], {"reverse": True}),
        ("k", "mode"): (["-k", "3", "--mode", "smallest"], {"k": 3, "mode": "smallest"}),
    }[operation.options]
    for axis in (0, -1):
        actual = command.saved(tmp_path, operation.command, *paths, "--axis", axis, *words)
        assert_same_bits(actual, getattr(mf, operation.function)(*arrays, axis=axis, **options))


@marks.on("numpy", "driver", "emulated")
@pytest.mark.parametrize("function", ["argmax_margin", "cumsum", "softmax"])
def test_each_device_gives_the_definitions_bits(tmp_path, backend, function):
    x = inputs.values((9, 1000), "float32")
    words = function, command.file(tmp_path, x), "--axis=1", "--device", command.device_of(backend)
    assert_same_bits(command.saved(tmp_path, *words), definition_of(function)(x, axis=1))


@on_cpu
@pytest.mark.parametrize(
    ("content", "words", "result"),
    [
        (SALES, "sum", "column,sum\namount,7.5\nunits,12.0\n"),
        (SALES, "sum --axis 1", "4.5\n6.0\n9.0\n"),
        (SALES, "sum --axis all", "19.5\n"),
        (SALES, "argmax-margin", "index,margin\n1,1.5\n0,2.0\n1,5.0\n"),
        (SALES, "argmax_margin --columns amount", "column,index,margin\namount,1,2.0\n"),
        (SALES, "cumsum --columns units --exclusive", "units\n0\n3\n5\n"),
        (SALES, "top-k -k 1", "value_0,index_0\n3.0,1\n4.0,0\n7.0,1\n"),
        (SALES, "top-k -k 1 --columns units", "value_units,index_units\n7,2\n"),
        (SALES, "vecdot", "26.5\n"),
        (SALES, "linear-recurrence", "3.0\n14.0\n35.0\n"),
        (np.eye(2), "sum", "2.0\n"),
        (np.eye(2), "any --axis 0 --columns 1", "True\n"),
        (np.array(5), "max", "5\n"),
        (np.zeros((0, 3)), "sum --axis 0", "0.0\n0.0\n0.0\n"),
        (np.zeros(0), "cumsum", ""),
        (np.arange(8).reshape(2, 2, 2), "cumsum --axis 2", "0,1\n2,5\n4,9\n6,13\n"),
        (np.array([2048, 1], "f2"), "sum --dtype float32", "2049.0\n"),
        (np.array([[1, 2], [3, 4]], ">i2", order="F"), "cumsum --axis 1", "1,3\n3,7\n"),
        (np.array([(1, 0.5)], [("n", "i4"), ("σ", "f4")]), "max", "column,max\nn,1.0\nσ,0.5\n"),  # noqa: RUF001
        (gzip.compress(npy_bytes(np.arange(4)), mtime=0), "sum", "6\n"),
    ],
)
@pytest.mark.filterwarnings("ignore:Stored array in format")
def test_what_is_printed(tmp_path, content, words, result):
    name, *options = words.split()
    assert command.printed(name, command.file(tmp_path, content), *options) == result


@on_cpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16", "i8", "u8"])
def test_printed_digits_read_back_as_the_same_bits(tmp_path, dtype):
    x = np.frombuffer(np.random.default_rng(0).bytes(4096), dtype)
    x = np.append(x[np.isfinite(x)], np.array([0, -0.0], dtype))[:, None]
    text = command.printed("sum", command.file(tmp_path, x), "--axis", "1")
    assert_same_bits(np.loadtxt(io.StringIO(text), dtype), x.ravel())


@on_cpu
@pytest.mark.parametrize(
    ("content", "words", "cause"),
    [
        (npy_bytes(np.ones(4))[:-1], "sum", "claims 32 bytes"),
        (npy_bytes(np.ones(4)) * 2, "sum", "more than one array"),
        (npy_bytes(np.ones(4))[:30], "sum", "header is damaged"),
        (header_bytes((10**9, 10**9)), "sum", "cut short"),
        (gzip.compress(header_bytes((10**15,)), mtime=0), "sum", "cut short"),
        (header_bytes((-1, -8)) + bytes(64), "sum", "header is damaged"),
        (header_bytes((10**15, 0)), "sum --axis 1", "memory"),
        (b"1,2\n", "sum", "does not start as a .npy file"),
        (np.array(["a"]), "sum", "<U1"),
        (np.ones(2, "M8[s]"), "sum", "datetime64"),
        (np.ones((2, 2)), "cumsum", "--axis"),
        (np.ones((2, 2)), "cumsum --axis all", "one axis"),
        (np.ones((2, 2)), "sum --axis 2", "no axis 2"),
        (np.ones((2, 2)), "sum --header", "--header is for CSV"),
        (np.ones((2, 3)), "vecdot", "two files, or two columns"),
        (np.ones(2), "sum --columns 0", "two axes"),
        (np.ones(2), "top-k -k 3", "k"),
        (np.ones(0), "max", "max"),
        (np.ones(2, complex), "argmax", "complex128"),
    ],
)
def test_a_bad_array_is_refused(tmp_path, content, words, cause):
    name, *options = words.split()
    assert cause in command.refused(name, command.file(tmp_path, content, "x.npy"), *options)


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@on_cpu
def test_no_pickle_is_loaded(tmp_path):
    witness = MakesFolder(tmp_path / "loaded")
    records = np.array([(1, witness)], [("a", int), ("b", object)])
    for content in (np.array([witness]), records, pickle.dumps(witness)):
        assert "pickle" in command.refused("sum", command.file(tmp_path, content, "x.npy"))
    assert not witness.path.exists()


@on_cpu
@pytest.mark.parametrize(
    "name", ["=a", "+a", "-a", "@a", "\t=a", "a;=b", 'a;"=b', "a\n=b", "\uff1da"]
)
@pytest.mark.parametrize("operation", ["sum", "cumsum"])
@pytest.mark.filterwarnings("ignore:Stored array in format")
def test_a_name_cannot_become_a_formula(tmp_path, name, operation):
    text = command.printed(operation, command.file(tmp_path, np.ones(1, [(name, "i8")])))
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@\uff1d"))]
    assert name[-1] in text


@on_cpu
def test_a_message_carries_no_control_characters(tmp_path):
    path = command.file(tmp_path, "a\x1b[2J,b\nx,1\n", "\x1b[2J.csv")
    assert "\x1b" not in command.refused("sum", path, "--columns", "c")


@on_cpu
def test_output_replaces_a_file_whole_and_keeps_its_mode_and_links(tmp_path):
    source, path = command.file(tmp_path, SALES), command.file(tmp_path, "old", "old.tsv")
    path.chmod(0o640)
    (tmp_path / "link.tsv").symlink_to(path)
    assert command.printed("cumsum", source, "-o", tmp_path / "link.tsv") == ""
    assert path.read_text() == "amount\tunits\n1.5\t3.0\n5.5\t5.0\n7.5\t12.0\n"
    assert path.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(tmp_path)) == ["link.tsv", "old.tsv", "x.csv"]


@on_cpu
def test_an_output_that_is_an_input_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, other = command.file(tmp_path, np.eye(2)), command.file(tmp_path, np.eye(2), "y.npy")
    os.symlink(path, "soft.npy")
    os.link(path, "hard.npy")
    for out in (path, "x.npy", "soft.npy", "hard.npy"):
        for words in (["sum", path], ["vecdot", other, "soft.npy"], ["spmv", path, other]):
            assert "is the input" in command.refused(*words, "-o", out)
    with path.open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert "is the input" in command.refused("sum", "-", "-o", path)
    with path.open("a") as stdout:
        words = [*MONOFOLD, "sum", path]
        ran = subprocess.run(words, stdout=stdout, stderr=subprocess.PIPE, timeout=180)
    assert ran.returncode == 1
    assert b"standard output is the input" in ran.stderr
    assert path.read_bytes() == other.read_bytes()


@on_cpu
def test_only_tables_need_pyarrow(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for content in (SALES, b"PAR1\x15", b"ARROW1\0\0"):
        [message] = command.refused("sum", command.file(tmp_path, content)).splitlines()
        assert "needs pyarrow: pip install 'monofold[cli]'" in message
    script = "import sys; from monofold._cli import main; main(sys.argv[1:]); print(*sys.modules)"
    path = command.file(tmp_path, np.ones(2, [("a", int)]))
    words = subprocess.check_output([sys.executable, "-c", script, "sum", path], text=True).split()
    assert "a,2" in words
    assert "pyarrow" not in words


@on_cpu
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_disk(_):
        raise OSError(28, "No space left on device")

    path, old = command.file(tmp_path, SALES), command.file(tmp_path, "old", "out.csv")
    monkeypatch.setattr(output, "_digits", fill_disk)
    assert "No space left" in command.refused("cumsum", path, "-o", old)
    assert old.read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["out.csv", "x.csv"]


@on_cpu
def test_bad_paths_are_named(tmp_path):
    path = command.file(tmp_path, SALES)
    (tmp_path / "folder.csv").mkdir()
    assert "absent.csv: No such file" in command.refused("sum", tmp_path / "absent.csv")
    assert "Is a directory" in command.refused("sum", tmp_path)
    assert "must end in" in command.refused("sum", path, "-o", tmp_path / "out.txt")
    assert "its folder" in command.refused("sum", path, "-o", tmp_path / "absent/out.csv")
    assert "not an ordinary file" in command.refused("sum", path, "-o", tmp_path / "folder.csv")


@on_cpu
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("argmaxmargin x", "did you mean argmax-margin"),
        ("sum", "FILE"),
        ("sum x --axis one", "an integer or 'all'"),
        ("sum x --ddof 1", "--ddof"),
        ("sum x --skip-lines 3-1", "line numbers"),
        ("sum x --delimiter ab", "a character"),
        ("bench --megabytes 0", "positive"),
    ],
)
def test_bad_words_give_status_2(words, cause):
    status, out, err = command.run(*words.split())
    assert (status, out) == (2, "")
    assert cause in err.splitlines()[-1]


@on_cpu
def test_help_and_version():
    assert command.printed("--version") == f"monofold {mf.__version__}\n"
    overview = command.printed()
    for name in [*(each.command for each in OPERATIONS), "spmv", "info", "verify", "bench"]:
        assert name in overview
        assert f"monofold {name}" in command.printed(name, "--help")


@on_cpu
def test_the_installed_script_reads_a_pipe_in_an_ascii_locale():
    script = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = script["monofold"].split(":")
    process = subprocess.run(
        [sys.executable, "-c", f"from {module} import {function}; {function}()", "cumsum", "-"],
        input=gzip.compress("Größe\n1\n2\n".encode()),
        env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
        timeout=180,
    )
    assert (process.returncode, process.stdout.decode()) == (0, "Größe\n1\n3\n"), process.stderr


@on_cpu
def test_a_reader_that_stops_early_is_no_error(tmp_path):
    words = [*MONOFOLD, "cumsum", command.file(tmp_path, np.arange(200_000))]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"0\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait(180)) == (b"", 128 + signal.SIGPIPE)


@on_cpu
def test_a_signal_leaves_no_file(tmp_path):
    os.mkfifo(tmp_path / "in")
    words = [*MONOFOLD, "sum", tmp_path / "in", "-o", tmp_path / "out.npy"]
    # Opening the pipe waits for the command, which has made its temporary file by then.
    with subprocess.Popen(words, stderr=subprocess.PIPE) as process, open(tmp_path / "in", "wb"):
        assert len(os.listdir(tmp_path)) == 2
        process.terminate()
        assert (process.stderr.read(), process.wait(180)) == (b"", 128 + signal.SIGTERM)
    assert os.listdir(tmp_path) == ["in"]


@on_cpu
def test_the_manuals_sessions(tmp_path, monkeypatch):
    """`cat` shows a file, which is made from what it shows."""
    pytest.importorskip("scipy.io")
    monkeypatch.chdir(tmp_path)
    page = (REPOSITORY / "docs/command.md").read_text()
    sessions = "".join(re.findall(r"(?s)```console\n(.*?)```", page))
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", sessions)
    assert steps
    for line, shown in steps:
        program, *words = shlex.split(line, comments=True)
        if program == "cat":
            command.file(tmp_path, shown, words[0])
        else:
            _, out, err = command.run(*words)
            assert (err + out).split() == shown.split(), line
