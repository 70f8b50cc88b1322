"""The command on Parquet and Feather."""

import gzip
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from monofold._cli.operations import OPERATIONS
from pyarrow import feather, parquet
from support import command, definition, inputs, marks
from support.checks import assert_same_bits

pytestmark = [marks.on("numpy"), pytest.mark.usefixtures("backend")]


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "Parquet": lambda table, path: parquet.write_table(table, path, row_group_size=2),
    "Feather": lambda table, path: feather.write_feather(table, path, chunksize=2),
    "stream": write_stream,
}


@pytest.fixture(params=list(WRITERS))
def file(request, tmp_path):
    def write(**columns):
        WRITERS[request.param](pa.table(columns), str(tmp_path / "table"))
        return tmp_path / "table"

    return write


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64", "uint64"])
def test_columns_keep_their_type(tmp_path, file, dtype):
    x = abs(inputs.values((37, 2), "float64") * 20).astype(dtype)
    path = file(a=x[:, 0].copy(), b=x[:, 1].copy())
    assert_same_bits(command.saved(tmp_path, "sum", path), definition.sum(x, axis=0))
    assert_same_bits(command.saved(tmp_path, "max", path), x.max(axis=0))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_narrow_integers_give_what_they_give_in_csv(tmp_path, file, dtype):
    x = np.array([[np.iinfo(dtype).max // 4, 40], [1, np.iinfo(dtype).max], [90, 2]], dtype)
    text = command.file(tmp_path, "a,b\n" + "".join(f"{a},{b}\n" for a, b in x))
    table, array = file(a=x[:, 0].copy(), b=x[:, 1].copy()), command.file(tmp_path, x)
    for each in OPERATIONS:
        options = ["--axis=0", *["-k2"] * ("k" in each.options)]
        expected = command.saved(tmp_path, each.command, text, *options)
        for path in (table, array):
            np.testing.assert_equal(command.saved(tmp_path, each.command, path, *options), expected)
    assert command.printed("vecdot", table) == f"{sum(a * b for a, b in x.tolist())}\n"


@pytest.mark.parametrize(
    ("left", "right", "common"),
    [("i2", "f4", "f8"), ("i1", "f2", "f8"), ("f2", "f4", "f8"), ("i1", "u1", "i8")],
)
def test_mixed_types_take_64_bits(tmp_path, file, left, right, common):
    a, b = np.full(1001, 30001 if left == "i2" else 127, left), np.full(1001, 3, right)
    sums = np.array([1001 * int(a[0]), 3003], common)
    assert_same_bits(command.saved(tmp_path, "sum", file(a=a, b=b)), sums)
    records = command.file(tmp_path, np.rec.fromarrays([a, b]))
    assert_same_bits(command.saved(tmp_path, "sum", records), sums)
    first = file(a=a).rename(tmp_path / "first")
    assert command.printed("vecdot", first, file(b=b)) == f"{3 * sums[0]}\n"


def test_an_index_a_period_and_a_duration_are_no_numbers(tmp_path):
    """As pandas writes them."""
    period = pa.field("month", pa.int64(), metadata={"ARROW:extension:name": "example.period"})
    fields = [period, ("wait", pa.duration("s")), ("id", pa.decimal128(38)), ("a", pa.int64())]
    schema = pa.schema([*fields, ("size", pa.int64())], {"pandas": '{"index_columns": ["size"]}'})
    table = pa.table([[600, 601], [1, 2], [10**20, 1], [5, 7], [36, 42]], schema=schema)
    for write in WRITERS.values():
        write(table, str(path := tmp_path / "table"))
        status, out, err = command.run("sum", path)
        assert (status, out) == (0, "column,sum\na,12\n")
        for said in ("(example.period)", "(duration[s])", "too large for int64", "pandas' index"):
            assert said in err
        assert command.printed("max", path, "--columns=size") == "column,max\nsize,42\n"


def test_what_is_no_number_is_left_out(tmp_path, file):
    path = file(
        code=pa.array(["01", "02", "07"], pa.large_string()),
        kind=pa.array(["x", "y", "x"]).dictionary_encode(),
        day=np.arange(3).astype("M8[ns]"),
        ok=[True, False, True],
        parts=[[1], [2, 3], []],
        units=[1, None, 7],
        price=[Decimal("0.10"), Decimal("1.25"), None],
        __index_level_0__=[4, 8, 9],
    )
    status, out, err = command.run("nansum", path)
    assert (status, out) == (0, "column,nansum\nunits,8.0\nprice,1.35\n")
    for said in ("'code', 'kind' (text)", "'day' (timestamp", "'ok' (bool)", "index", "2 missing"):
        assert said in err
    assert command.printed("sum", path, "--columns", "ok,code") == "column,sum\nok,2\ncode,10\n"
    assert "not a number" in command.refused("sum", path, "--columns", "kind")
    assert "--columns of numbers" in command.refused("sum", path, "--columns", "parts")
    assert (
        command.printed("nansum", command.file(tmp_path, gzip.compress(path.read_bytes()))) == out
    )


def test_totals_are_refused(file):
    x = np.array([0.1, 0.7, 0.8], "f4")
    path = file(k=["A", "B", "All"], x=x, y=[10, None, 10], z=[200, 500, 700])
    assert "row 3 looks like totals" in command.refused("sum", path, "--columns=z")
    assert command.printed("sum", path, "--columns=z", "--skip-lines=3") == "column,sum\nz,700\n"
    assert command.printed("sum", path, "--columns=z", "--keep-totals") == "column,sum\nz,1400\n"
    assert "it says 'Total'" in command.refused("sum", file(k=["Total", "B"], x=[5, 1]))


def test_integers_neither_round_nor_wrap(file):
    assert "rounded" in command.refused("max", file(a=[2**53 + 1, None]))
    assert "rounded" in command.refused("max", file(a=[2**53 + 1], b=[0.5]))
    assert "rounded" in command.refused("max", file(a=np.array([2**64 - 1], "u8"), b=[-1]))
    assert "rounded" in command.refused("max", file(a=[Decimal(10**30 + 1)]), "--columns=a")
    assert "64-bit" in command.refused("sum", file(a=[2**62, 2**62]))
    large = np.full(3, 2**31 - 1, "i4")
    for operation in ("vecdot", "prod", "cumprod", "linear-recurrence"):
        assert "64-bit" in command.refused(operation, file(a=large, b=large))


def test_what_cannot_be_read_is_refused(tmp_path, file):
    path = file(a=[1, 2, 4])
    assert "--decimal is for CSV" in command.refused("sum", path, "--decimal=,")
    assert "row 9" in command.refused("sum", path, "--skip-lines=9")
    assert "damaged" in command.refused("sum", command.file(tmp_path, path.read_bytes()[:-20]))
    assert "no column has numbers" in command.refused("sum", file(a=["x"]))
    assert command.printed("sum", file(a=pa.array([], pa.int64()))) == "column,sum\na,0\n"
