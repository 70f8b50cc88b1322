"""The command on Matrix Market files, and `monofold spmv`."""

import gzip
import sys

import numpy as np
import pytest
from support import command, marks, sparse
from support.checks import assert_same_bits
from support.data import data_file

scipy_io = pytest.importorskip("scipy.io")

pytestmark = pytest.mark.usefixtures("backend")
on_cpu = marks.on("numpy")

BANNER = "%%MatrixMarket matrix "
CLEAN = BANNER + "coordinate real general\n% two by three\n2 3 3\n1 3 150\n2 2 -0.5\n1 1 2\n"


def matrix_file(folder, content):
    return command.file(folder, content, "A.mtx")


@on_cpu
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n").replace("2 2", "\t2\t2"),
        CLEAN.strip(),
        CLEAN.upper(),
        CLEAN[1:],
        CLEAN.replace(" ", "\u00a0", 1),
        "\ufeff" + CLEAN,
        CLEAN.replace("150", "1.5D+02"),
        CLEAN.replace("150", "+1.5e+2 % the largest\n% more follow"),
        gzip.compress(CLEAN.encode(), mtime=0),
        BANNER + "array real general\n2 3\n2\n0\n0\n-.5\n150\n0\n",
    ],
)
def test_a_variant_gives_the_clean_files_result(tmp_path, content):
    path = matrix_file(tmp_path, content)
    assert command.printed("spmv", path) == "152.0\n-0.5\n"
    assert command.printed("max", path, "--axis", "0") == "2.0\n0.0\n150.0\n"


@on_cpu
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("coordinate real general\n2 2 1\n1 1 1,5\n", "line 3 is '1 1 1,5'"),
        ("coordinate real general\n2 2 1\n1 1 1.5 2\n", "a column and a real number"),
        ("coordinate real general\n2 2 1\n1 1.5 2\n", "line 3"),
        ("coordinate real general\n2 2 1\n1 1 1.5e\n", "line 3"),
        ("coordinate integer general\n%\n\n2 2 1\n\n1 1 1e3\n", "line 6"),
        ("coordinate integer general\n2 2 1\n1 1 99999999999999999999\n", "out of range"),
        ("coordinate pattern general\n2 2 1\n1 1 7\n", "no value"),
        ("coordinate real general\n%\n2 2 1\n0 1 1\n", "Line 4: Row index out of bounds"),
        ("coordinate real general\n2 2 1\n1 1 1\n2 2 1\n", "claims 1 value, but 2 follow"),
        ("coordinate real general\n9 9 1000000000000\n1 1 1\n", "but 1 follow"),
        ("coordinate real general\n1000000000000 1000000000000 1\n1 1 1\n", "GB of memory"),
        ("coordinate real general\n-2 2 1\n1 1 1\n", "the sizes"),
        ("coordinate real general\n", "the sizes"),
        ("coordinate real general\n%\n1 1 1.5\n2 2 1\n", "line 3 is '1 1 1.5', not the sizes"),
        ("coordinate pattern general\n1 1\n2 2\n", "line 2 is '1 1', not the sizes"),
        ("coordinate integer general\n1 1 5\n2 2 3\n", "line 2, taken for the sizes"),
        ("array real general\n1 1 1\n1\n", "line 2 is '1 1 1', not the sizes"),
        ("array integer general\n1\n2\n", "line 2 is '1', not the sizes"),
        ("coordinate quaternion general\n1 1 0\n", "quaternion"),
        ("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "both (2, 1) and (1, 2)"),
        ("coordinate real symmetric\n2 3 1\n1 1 1\n", "2 x 3"),
        ("coordinate real skew-symmetric\n2 2 1\n1 1 3\n", "diagonal"),
        (f"coordinate integer skew-symmetric\n2 2 1\n2 1 {-(2**63)}\n", "cannot negate"),
        (f"array integer skew-symmetric\n2 2\n{-(2**63)}\n", "cannot negate"),
        ("array real general\n1000000000 1000000000\n1\n", "but 1 follow"),
        ("array real symmetric\n2 2\n1\n2\n", "claims 3 values"),
        ("array real skew-symmetric\n2 2\n1\n2\n", "claims 1 value"),
        ("array pattern general\n1 1\n", "pattern"),
    ],
)
def test_a_file_that_scipy_would_misread_or_choke_on_is_refused(tmp_path, content, cause):
    path = matrix_file(tmp_path, BANNER + content)
    assert cause in command.refused("spmv", path)
    assert cause in command.refused("sum", path)


@on_cpu
@pytest.mark.parametrize(
    ("kind", "entries"),
    [
        ("integer general", [2**62, 2**62]),
        ("integer general", [2**62] * 4),
        ("integer general", [-(2**63), -1]),
        ("integer symmetric", [2**63 - 1, 1]),
        ("integer skew-symmetric", [-(2**62), -(2**62)]),
        ("unsigned-integer general", [2**63, 2**63]),
    ],
)
def test_repeated_integers_do_not_wrap_around(tmp_path, kind, entries):
    lines = "".join(f"2 1 {each}\n" for each in entries)
    path = matrix_file(tmp_path, f"{BANNER}coordinate {kind}\n2 2 {len(entries)}\n{lines}")
    for operation in ("sum", "max", "mean"):
        assert "--dtype float64" in command.refused(operation, path)
    rows = command.saved(tmp_path, "sum", path, "--axis=1", "--dtype=float64")
    assert rows[1] == command.saved(tmp_path, "spmv", path)[1] == float(sum(entries))


@on_cpu
def test_repeated_integers_may_cancel(tmp_path):
    lines = "".join(f"1 1 {each}\n" for each in (2**62, 2**62, 1 - 2**62))
    path = matrix_file(tmp_path, f"{BANNER}coordinate integer general\n1 1 3\n{lines}")
    assert command.printed("sum", path) == f"{2**62 + 1}\n"


@on_cpu
def test_a_file_without_its_banner_is_not_taken_for_a_table(tmp_path):
    assert "banner" in command.refused("spmv", matrix_file(tmp_path, "2 2 1\n1 1 1\n"))


@on_cpu
@pytest.mark.parametrize("option", ["--columns=0", "--skip-lines=4", "--decimal=,"])
def test_a_tables_option_is_not_ignored(tmp_path, option):
    assert option.split("=")[0] in command.refused("sum", matrix_file(tmp_path, CLEAN), option)


@on_cpu
def test_without_scipy_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    assert "monofold[cli]" in command.refused("spmv", matrix_file(tmp_path, CLEAN))


@on_cpu
@pytest.mark.parametrize(
    ("x", "result"),
    [
        (np.array([1, 2, 3]), "452.0\n-1.0\n"),
        (np.array([1, 2, 3], ">f4"), "452.0\n-1.0\n"),
        (np.array([1j, 2, 3]), "450.0+2.0j\n-1.0+0.0j\n"),
        ("1\n2\n3\n", "452.0\n-1.0\n"),
        ("1,2,3\n", "452.0\n-1.0\n"),
        ("u,v\n1,0\n2,4\n3,1\n", "u,v\n452.0,150.0\n-1.0,-2.0\n"),
        (BANNER + "array real general\n3 1\n1\n2\n3\n", "452.0\n-1.0\n"),
    ],
)
def test_x_comes_from_any_file(tmp_path, x, result):
    assert (
        command.printed("spmv", matrix_file(tmp_path, CLEAN), command.file(tmp_path, x)) == result
    )


@on_cpu
def test_shapes_must_agree(tmp_path):
    x = command.file(tmp_path, np.ones(2))
    assert "has 3 columns" in command.refused("spmv", matrix_file(tmp_path, CLEAN), x)
    assert "not a matrix" in command.refused("spmv", x)


@marks.on("numpy", "driver", "emulated")
def test_a_product_has_the_definitions_bits_on_each_device(tmp_path, backend):
    matrix = sparse.with_row_lengths([3, 0, 300, 40], columns=50, dtype="float64")
    entries = zip(matrix.row + 1, matrix.indices + 1, matrix.data, strict=True)
    lines = "".join(f"{row} {column} {value}\n" for row, column, value in entries)
    path = matrix_file(tmp_path, f"{BANNER}coordinate real general\n4 50 343\n{lines}")
    x = np.random.default_rng(0).normal(size=50)
    options = command.file(tmp_path, x), "--device", command.device_of(backend)
    in_order = sparse.from_entries(matrix.data, matrix.row, matrix.indices, matrix.shape)
    assert_same_bits(command.saved(tmp_path, "spmv", path, *options), sparse.product(in_order, x))


def check_public_matrix(folder, path):
    found = scipy_io.mmread(path, spmatrix=False)
    if isinstance(found, np.ndarray):
        entries = found.ravel(), *np.indices(found.shape).reshape(2, -1)
    else:
        entries = found.data, found.row, found.col
    values = entries[0].astype(np.result_type(found.dtype, float))
    matrix = sparse.from_entries(values, *entries[1:], found.shape)
    x = np.random.default_rng(0).normal(size=found.shape[1]).astype(values.dtype)
    actual = command.saved(folder, "spmv", path, command.file(folder, x))
    assert_same_bits(actual, sparse.product(matrix, x), path.name)


@on_cpu
def test_public_files_of_every_form(tmp_path):
    paths = sorted(data_file("mtx_format/karate.mtx").parent.glob("*.mtx"))
    for path in [*paths, data_file("matrices/rajat01.mtx.gz")]:
        check_public_matrix(tmp_path, path)
    limits = data_file("mtx_format/matrix_int64.mtx")
    assert command.printed("max", limits) == f"{2**63 - 1}\n"
    assert "rounded to float64" in command.run("spmv", limits).err
