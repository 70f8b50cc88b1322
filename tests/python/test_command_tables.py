"""The command reads a table as the clean file, or says why it cannot and what would settle it."""

import bz2
import csv
import gzip
import io
import lzma
import re
import shlex

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from monofold._cli import lines
from support import command, definition, marks
from support.checks import assert_same_bits
from support.data import data_file

pytestmark = [marks.on("numpy"), pytest.mark.usefixtures("backend")]

CLEAN = "day,amount,units\nMon,1250.5,3\nTue,-20.25,1200\nWed,0.125,7\n"
BODY = CLEAN.split("\n", 1)[1]
SUMS = "amount,units\n1250.5,3.0\n1230.25,1203.0\n1230.375,1210.0\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_AS_CLEAN = {
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"').replace("1200", '"1,200"'),
    "thousands points": GERMAN.replace("1250", "1.250").replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1250", "1\u00a0250"),
    "thousands spaces and commas": CLEAN.replace("1250", "1 250"),
    "currency": CLEAN.replace("1250.5", '"$1,250.50"').replace("-20", "-$20"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "exponents": CLEAN.replace("1250.5", "1.2505E+03"),
    "Excel's hint": "sep=;\n" + GERMAN,
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces around quotes": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "title": "Sales of week 12\n" + CLEAN,
    "title with a comma": "Sales, all regions\n\n" + CLEAN,
    "title with commas over semicolons": "Sales, 2024, north\n" + GERMAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "details": "Exported,2024-01-05\nRows,3\n\n" + CLEAN,
    "groups' names": ",Totals,\n" + CLEAN,
    "comments": "# made in 2024, by a script\n" + CLEAN + "# 3 rows\n",
    "empty rows": "\n" + CLEAN.replace("Tue", "\n  \n,,\nTue") + ",,\n\n",
    "delimiter after each row": CLEAN.replace("\n", ",\n"),
    "delimiter after each row of data": "day,amount,units\n" + BODY.replace("\n", ",\n"),
    "line break in text": CLEAN.replace("Tue", '"Tue,\n5; 6"'),
    "semicolons in text": CLEAN.replace("Mon", "a;b").replace("Tue", "c;d").replace("Wed", "e;f"),
    "long text": CLEAN.replace("Tue", "x" * 140_000),
    "numbers in text": CLEAN.replace("Mon", "Room 1").replace("Tue", "Room 2"),
    "row names of R": CLEAN.replace("day,", "").replace(",", "\t"),
    "row numbers of R": '"amount" "units"\n"1" 1250.5 3\n"2" -20.25 1200\n"3" 0.125 7\n',
    "lists in text": re.sub(r"[A-Z]\w\w", "1000,2000,3000,4000,5000,6000", GERMAN),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quoted groups": GERMAN.replace("1250,5", ' "1.250,5"'),
    "signs": CLEAN.replace(",3", ",+3"),
    "hexadecimal in text": CLEAN.replace("Tue", "0x1F"),
    "an inch's sign": CLEAN.replace("Tue", '5" pipe'),
    "quotes and line breaks in text": CLEAN.replace("Tue", '"a ""b""\n\n# c\n,,"'),
    "a row that is commented out": CLEAN.replace("Tue", "# 1,2,3\nTue"),
    "UTF-32": CLEAN.encode("utf-32"),
    "row numbers of pandas": re.sub(r"(?m)^[A-Z]", r"0,\g<0>", "," + CLEAN),
}


@pytest.fixture(params=["whole", "a row at a time"])
def blocks(request, monkeypatch):
    """The second is how a large file meets what its first rows did not show."""
    if request.param != "whole":
        monkeypatch.setattr(lines, "BLOCK_BYTES", 1)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=list(SAME_AS_CLEAN))
def test_a_variant_gives_the_clean_files_result(tmp_path, content):
    assert command.printed("cumsum", command.file(tmp_path, content)) == SUMS


@pytest.mark.parametrize(
    ("content", "result", "note"),
    [
        (BODY, SUMS.split("\n", 1)[1], "left out column 0 (text)"),
        ("1\n2\n", "1\n3\n", ""),
        ("1,2,3\n4,5,6\n", "1,2,3\n5,7,9\n", ""),
        ("1,5\n2,5\n", "1,5\n3,10\n", "--decimal ,"),
        ("1,5;2,5\n1,5;1\n", "1.5,2.5\n3.0,3.5\n", ""),
        ("1,5 2,5\n1,5 1,0\n", "1.5,2.5\n3.0,3.5\n", ""),
        ("100 200\n300 400\n", "100,200\n400,600\n", "--delimiter none"),
        ("amount\n1 200\n5\n", "amount\n1200\n1205\n", ""),
        ("amount\n100 200\n", "amount\n100200\n", "--delimiter space"),
        ("net amount\n1.5\n2\n", "net amount\n1.5\n3.5\n", ""),
        ("Title\n\namount\n1\n2\n", "amount\n1\n3\n", "line 1: 'Title'"),
        ("Title\n1,2,3\n1,1,1\n", "1,2,3\n2,3,4\n", "line 1: 'Title'"),
        ("Sales,,\nnorth,1,5\nsouth,2,7\n", "1,5\n3,12\n", "'Sales'; --no-header makes it data"),
        ("Sales;\nWeek 12;\n;\nnorth;1\nsouth;5\n", "1\n6\n", "line 1, 2: 'Sales'"),
        ("2024-01-09,\n2024-01-10,5\n", "nan\nnan\n", "line 1 as data, not a title"),
        ("# a b\n1.0e+00 2.0e+00\n", "a,b\n1.0,2.0\n", ""),
        ("# a,b\n1,2.5\n", "a,b\n1.0,2.5\n", ""),
        ("# 3 runs of the model\n1 2\n#\n3 4\n", "1,2\n4,6\n", "from line 3"),
        ("room,size\nRoom 1,5\nRoom 2,6\n", "size\n5\n11\n", "'room' (text)"),
        ("1,2,3\n", "1,2,3\n", "--axis 1"),
        ("#,a\n1,5\n2,7\n", "#,a\n1,5\n3,12\n", ""),
        ("0, 0, 5\n1, 0, 7\n", "0,0,5\n1,0,12\n", ""),
        ('a\n"1,5"\n"2,25"\n', "a\n1.5\n3.75\n", ""),
        ("k,v\nvans,1\n# of cars,2\n", "v\n1\n3\n", "line 3 as data, not a comment"),
        ("a\n1\n# so far\n2\n", "a\n1\n3\n", "from line 3"),
        ("a,b\n-0,-0\nNA,0.5\n", "a,b\n-0.0,-0.0\nnan,0.5\n", "1 missing value"),
        ("name,ok\nx,TRUE\ny,FALSE\nz,TRUE\n", "ok\n1\n1\n2\n", "'name' (text)"),
        (",0,1\n0,5,6\n1,7,8\n", "0,1\n5,6\n12,14\n", "row numbers"),
        ("0,1,2\n3,4,5\n", "0,1,2\n3,5,7\n", "--header"),
        ("a\tb\n1.234\t2\n", "a,b\n1.234,2.0\n", "--decimal ,"),
        ("a,b\nx,NA\ny,2\n", "b\nnan\nnan\n", "1 missing value"),
        ("a,b\n1,\n2,3\n", "a,b\n1.0,nan\n3.0,nan\n", "1 missing value"),
        ("a,b\nNA,NA\n2,3\n", "a,b\nnan,nan\nnan,nan\n", "2 missing values"),
        ("nan,nan\n2,3\n", "nan,nan\nnan,nan\n", "2 missing values"),
        ("a,b\n1,NA\n", "a,b\n1.0,nan\n", "1 missing value"),
        ('a\n""\n2\n', "a\nnan\nnan\n", "1 missing value"),
        ('a\n1\n""\n2\n""\n', "a\n1.0\nnan\nnan\nnan\n", "2 missing values"),
        ("?\n1\n2\n", "?\n1\n3\n", "--no-header"),
        ("a,b\nGood,1\nPoor,3\nAverage,7\n", "b\n1\n4\n11\n", "'a' (text)"),
        (f"{2**63 - 2}\n1\n", f"{2**63 - 2}\n{2**63 - 1}\n", ""),
        ("a\n1\n\n2\n", "a\n1\n3\n", "from line 3"),
        ("a,b,c\n1,,-inf\n", "a,c\n1.0,-inf\n", "'b' (empty)"),
        ("a\n1\n2\n4\n7\n", "a\n1\n3\n7\n14\n", "line 5 may be the sum"),
        ("a\n9007199254740993\n2\n", "a\n9007199254740993\n9007199254740995\n", ""),
    ],
)
@pytest.mark.usefixtures("blocks")
def test_what_is_assumed_or_left_out_is_said(tmp_path, content, result, note):
    status, out, err = command.run("cumsum", command.file(tmp_path, content))
    assert (status, out) == (0, result), err
    assert note in err if note else not err


@pytest.mark.parametrize(
    ("content", "cause", "option", "result"),
    [
        ("a;b\n1.234;2\n", "'1.234' in column 'a', line 2", "--decimal ,", "a,b\n1234,2\n"),
        ("a;b\n1,234;2\n", "'1,234' in column 'a', line 2", "--decimal ,", "a,b\n1.234,2.0\n"),
        ('a,b\n"1,234",2\n', "decimals or thousands", "--decimal .", "a,b\n1234,2\n"),
        ("a\n1,5\n2,5\n", "one number or several", "--decimal ,", "a\n1.5\n4.0\n"),
        ("1,5\n2\n", "one number or several", "--decimal ,", "1.5\n3.5\n"),
        ("1,05\n2,25\n", "one number or several", "--delimiter ,", "1,5\n3,30\n"),
        ("x 564,5\ny 1,5\n", "at spaces or at commas", "--delimiter space", "564.5\n566.0\n"),
        ("1,5 200,5\n", "at spaces or at commas", "--delimiter space", "1.5,200.5\n"),
        ("a;b\n1.5;2,5\n", "'2,5' in column 'b', line 2", "--columns b", "b\n2.5\n"),
        ("a,b\n1,5,2,5\n", "line 1 has 2 fields", "--skip-lines 1", "1,5,2,5\n"),
        ("a,b\n1,2\n3\n4,5\n", "line 3 has 1 field", "--skip-lines 3", "a,b\n1,2\n5,7\n"),
        (CLEAN + "Total,1230.375,1210\n", "it says 'Total'", "--skip-lines 5", SUMS),
        (CLEAN + ",1230.375,1210\n", "the sum of the rows", "--skip-lines 5", SUMS),
        (CLEAN + "Total sales,1230.375,1210\n", "the sum of the rows", "--skip-lines 5", SUMS),
        (CLEAN + "Average,410.13,403\n", "the mean of the rows", "--skip-lines 5", SUMS),
        ("a,b\n1,2\n3\n", "line 3 has 1 field", "--skip-lines 3", "a,b\n1,2\n"),
        ("a,b\nx,1,5\ny,2,5\n", "line 1 has 2 fields", "--skip-lines 1", "1,5\n3,10\n"),
        ("a,b\nx,#DIV/0!\ny,2\n", "'#DIV/0!'", "--skip-lines 2", "b\n2\n"),
        ("firm,a\nTotal,1\n", "looks like totals", "--keep-totals", "a\n1\n"),
        (CLEAN.replace("Mon", "name,EUR,each\nMon"), "lines 1 and 2", "--skip-lines 2", SUMS),
        (CLEAN.replace("Mon", ",EUR,each\nMon"), "lines 1 and 2", "--skip-lines 2", SUMS),
        (CLEAN.replace("Wed", "day,amount,units\nWed"), "line 4", "--skip-lines 4", SUMS),
        (CLEAN + "Source: our books\n", "line 5 has 1 field", "--skip-lines 5", SUMS),
        (CLEAN.replace("Tue", '"Mon,1,1\nTue'), "line 3 has a quote", "--skip-lines 3", SUMS),
        ('a\n1\n"12"3\n', "line 3 has a quote", "--skip-lines 3", "a\n1\n"),
        ("land,2019,2020\nx,5,6\n", "names or data", "--header", "2019,2020\n5,6\n"),
        ("0,1\n0.5,2\n", "names or data", "--no-header", "0.0,1.0\n0.5,3.0\n"),
        ("a,7\n1,2\n", "'a' in column 0, line 1", "--header", "a,7\n1,2\n"),
        ("a\n1\n-\n", "'-' in column 'a', line 3", "--missing=-", "a\n1.0\nnan\n"),
        ("a,b\n1,2\n#DIV/0!,3\n", "'#DIV/0!'", "--columns b", "b\n2\n5\n"),
        ("a,b\nabout 1,2\n5,3\n", "'about 1'", "--skip-lines 2", "a,b\n5,3\n"),
        ("a,b\n5%,2\n6%,3\n", "no unit", "--columns b", "b\n2\n5\n"),
        ("a,b\n(5.5),2\n", "brackets", "--columns b", "b\n2\n"),
        ("a,b\n$5,2\n€5,2\n", "both $ and €", "--columns b", "b\n2\n4\n"),
        ("a\n1\n1_000\n", "'1_000'", "--skip-lines 3", "a\n1\n"),
        ("a\n18446744073709551617\n", "rounded", "--dtype float64", "a\n1.8446744073709552e+19\n"),
        ("a,b\n9007199254740993,0.5\n", "rounded", "--columns a", "a\n9007199254740993\n"),
        (f"{2**62}\n{2**62}\n", "64-bit", "--dtype float64", f"{2.0**62}\n{2.0**63}\n"),
        ("Größe\n1\n".encode("cp1252"), "line 1 is not utf-8", "--encoding cp1252", "Größe\n1\n"),
        ("a:b\n1:2\n", "no column has numbers", "--delimiter :", "a,b\n1,2\n"),
    ],
)
@pytest.mark.usefixtures("blocks")
def test_a_doubt_is_refused_with_the_option_that_settles_it(
    tmp_path, content, cause, option, result
):
    path = command.file(tmp_path, content)
    message = command.refused("cumsum", path)
    assert str(path) in message or "64-bit" in message
    assert cause in message
    assert re.split("[ =]", option)[0] in message
    assert command.printed("cumsum", path, *shlex.split(option)) == result


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", "", "it is empty"),
        ("a,b\n", "", "no rows of data"),
        (b"\x01\x00\x00\x00\x02\x00\x00\x00\x00", "--encoding latin-1", "binary data"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "", "cannot be decompressed"),
        ("[1, 2, 3]\n", "", "it is JSON"),
        (b"PK\x03\x04....", "", "zip archive"),
        (b'\xc8\0\0\0\0\0\0\0{"x":{"dtype":"F32"}}\x80', "", "safetensors file, which is not a"),
        (b"\x28\xb5\x2f\xfd\x04\x58\x91", "", "not a format that monofold reads"),
        (np.arange(9.0).tobytes(), "", "not a format that monofold reads"),
        (np.random.default_rng(0).bytes(300), "", "not a format that monofold reads"),
        (CLEAN, "--columns price", "no column 'price', only 'day', 'amount', 'units'"),
        (CLEAN, "--columns 3", "out of range"),
        (CLEAN, "--columns day", "'Mon' in column 'day', line 2 is not a number"),
        (CLEAN, "--decimal ,", "'1250.5' in column 'amount', line 2"),
        (CLEAN, "--encoding nothing", "unknown encoding"),
        (CLEAN, "--skip-lines 99", "line 99"),
        (BODY, "--columns amount", "no header"),
        ("a,a\n1,2\n", "--columns a", "columns 0, 1 are each called 'a'"),
        ("a\n1e300\n", "--dtype float32", "too large"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, content, options, cause):
    assert cause in command.refused("sum", command.file(tmp_path, content), *options.split())


@pytest.mark.parametrize(
    ("columns", "result"),
    [
        (["Net Price"], "net_price\n1\n"),
        (["a,b"], '"a,b"\n2\n'),
        (["7"], "7\n3\n"),
        (["2,0", "0-1"], '7,net_price,net_price,"a,b"\n3,1,1,2\n'),
        (["ok"], "ok\n1\n"),
    ],
)
def test_columns_are_chosen_by_name_or_number(tmp_path, columns, result):
    path = command.file(tmp_path, 'net_price,"a,b",7,ok\n1,2,3,TRUE\n')
    options = [f"--columns={each}" for each in columns]
    assert command.printed("cumsum", path, "--header", *options) == result


@pytest.mark.parametrize(
    ("early", "late", "options", "result"),
    [
        ("1,2", "1,0.5", "", [300, 598.5]),
        ("1,2", f"1,{2**60 + 1}", "", [300, 2**60 + 599]),
        ("1,2", "1, NA ", "", [300, 598.0]),
        ("1,2", "1,  -999", "--missing=-999", [300, 598.0]),
        ("1,", "1,7", "", [300, 7.0]),
        ("1,", "1,a remark", "", [300]),
        ("1,2", "1,2,,", "", [300, 600]),
        ("1,2.5", '1,"$1,000.5"', "", [300, 1748.0]),
        ("1;2,5", "1;1.000,5", "", [300, 1748.0]),
        ("1;1.000", "1;0,5", "", [300, 299_000.5]),
        ("1;1.000", "1;0.5", "", [300, 299.5]),
        ("1,2", "1,0x1F", "", "'0x1F' in column 'b', line 301"),
        ("1,2.5", "1,oops", "", "'oops' in column 'b', line 301"),
        ("1;2.5", "1;2,5", "", "'2,5' in column 'b', line 301"),
        ("1;2", "1;1.000", "", "decimals or thousands"),
        ("1,2", '1,"1,000"', "", "decimals or thousands"),
        ("0.5,2", f"1,{2**53 + 1}", "", "rounded"),
        ("1,2", f"1,{2**64 + 1}", "", "rounded"),
        ("1,x", "1,Total", "", "line 301 looks like totals"),
        ("1,2", "1", "", "line 301 has 1 field"),
        ("1,x", '1,"x\n1,"x"\n1,x', "", "line 301 has a quote"),
        *[("1,2", f"1,{cell}", "", "line 301 has a quote") for cell in ('"12"3', '""3', '"1" 234')],
        ("1\t2", '1\t"1".5', "", "line 301 has a quote"),
        ('1,"1,000.5"', '1,"0,125"', "", "'0,125' in column 'b', line 301"),
        ('1,"1,000.5"', '1,"10,00.5"', "", "'10,00.5' in column 'b', line 301"),
        ('1,"1,000.5"', '1," 100,000 "', "", [300, 399_149.5]),
    ],
)
@pytest.mark.parametrize("size", [100, 10_000])
def test_the_last_row_may_differ_from_the_first(
    tmp_path, monkeypatch, size, early, late, options, result
):
    monkeypatch.setattr(lines, "BLOCK_BYTES", size)
    header = "a" + early[1] + "b\n"
    words = "nansum", command.file(tmp_path, header + f"{early}\n" * 299 + late), *options.split()
    if isinstance(result, str):
        assert result in command.refused(*words)
    else:
        assert_same_bits(command.saved(tmp_path, *words), np.array(result))


@pytest.mark.parametrize("zero", ["-0", "-00", '"-0"', " -0 ", "-$0", "\u22120"])
@pytest.mark.parametrize(
    ("last", "options"), [("1,0.5", ""), ("1,NA", ""), ("0.5,1", ""), ("1,1", "--dtype=float64")]
)
@pytest.mark.parametrize("size", [100, 10_000])
def test_a_late_minus_zero_keeps_its_sign(tmp_path, monkeypatch, size, last, options, zero):
    monkeypatch.setattr(lines, "BLOCK_BYTES", size)
    rows = "1,2\n" * 250
    path = command.file(tmp_path, f"a,b\n{rows}1,{zero}\n{rows}{last}\n")
    smallest = command.saved(tmp_path, "nanmin", path, *options.split())
    assert_same_bits(smallest[1:], np.array([-0.0]))


def test_a_padded_title_is_data_on_request(tmp_path):
    path = command.file(tmp_path, "west,,\nnorth,1,5\n")
    status, out, err = command.run("argmax", path, "--no-header")
    assert (status, out) == (0, command.printed("argmax", command.file(tmp_path, "NA,NA\n1,5\n")))
    assert "2 missing values" in err
    assert "--skip-lines 1" in err


@pytest.mark.parametrize("spell", [str, lambda x: x.replace(".", ","), lambda x: f"${x}"])
def test_floats_are_rounded_correctly(tmp_path, spell):
    drawn = np.frombuffer(np.random.default_rng(0).bytes(8000))
    hard = ["9007199254740993", "2.2250738585072011e-308", "2.4703282292062328e-324", "1e999", "-0"]
    hard += ["1.00000000000000011102230246251565404236316680908203125" + x for x in ("", "1")]
    cells = [f"{x:.{i % 25}e}" for i, x in enumerate(drawn[np.isfinite(drawn)])] + hard
    path = command.file(tmp_path, "a;b\n" + "".join(f"x;{spell(cell)}\n" for cell in cells))
    actual = command.saved(tmp_path, "max", path, "--axis=1")
    assert_same_bits(actual, np.array([*map(float, cells)]))


def test_a_wrap_is_noticed_where_float64_cancels(tmp_path):
    path = command.file(tmp_path, f"x,y\n{2**62},{2**62}\n{2**62 + 4},{-(2**62)}\n")
    assert "64-bit" in command.refused("vecdot", path)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    rows=st.integers(1, 5),
    width=st.integers(1, 4),
    decimals=st.sampled_from([0, 1, 3]),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,", " .", " ,"]),
    has_header=st.booleans(),
    has_text=st.booleans(),
    title=st.sampled_from(["", "Report\n", "Report 2024\n\n"]),
    seed=st.integers(0, 99),
)
def test_no_table_is_misread_in_silence(
    tmp_path_factory, rows, width, decimals, style, has_header, has_text, title, seed
):
    delimiter, mark = style
    rng = np.random.default_rng(seed)
    values = rng.uniform(-0.2, 1, (rows, width)) * 10.0 ** rng.integers(1, 5)
    cells = [[f"{value:.{decimals}f}" for value in row] for row in values]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerows([["name"] * has_text + list("abcd"[:width])] * has_header)
    writer.writerows(["x"] * has_text + [c.replace(".", mark) for c in row] for row in cells)

    folder = tmp_path_factory.getbasetemp()
    path, out = command.file(folder, title + text.getvalue()), folder / "out.npy"
    status, _, err = command.run("cumulative-max", path, "-o", out)
    expected = np.maximum.accumulate(np.array(cells, float))
    if status or not np.array_equal(np.load(out), expected):
        assert re.search("--(decimal|delimiter|header|skip-lines)", err), text.getvalue()


@pytest.mark.parametrize(
    ("name", "columns", "header"),
    [
        ("penguins.csv", [2, 3, 4, 5, 7], 1),
        ("daily-min-temperatures.csv", [1], 1),
        ("digits.csv", range(65), 0),
    ],
)
def test_public_tables(tmp_path, name, columns, header):
    path = data_file(f"tables/{name}")
    kind = float if header else np.int64
    x = np.genfromtxt(path, kind, delimiter=",", skip_header=header, usecols=columns, ndmin=2)
    assert_same_bits(command.saved(tmp_path, "sum", path), definition.sum(x, axis=0))
    assert_same_bits(command.saved(tmp_path, "nanargmax", path), np.nanargmax(x, axis=0))
    rows = command.saved(tmp_path, "nanmax", path, "--axis", "1")
    np.testing.assert_array_equal(rows, np.nanmax(x, axis=1))


def test_public_scores_give_their_authors_labels(tmp_path):
    scores = data_file("tables/cifar10_test_set_pyx.npy")
    labels = data_file("tables/cifar10_test_set_pyx_argmax_predicted_labels.npy")
    out = command.printed("argmax-margin", scores)
    index, margin = np.loadtxt(io.StringIO(out), delimiter=",", skiprows=1).T
    assert np.array_equal(index, np.load(labels))
    assert_same_bits(margin, np.diff(np.sort(np.load(scores))[:, -2:]).ravel())
    assert command.printed("sum", labels) == f"{np.load(labels).sum()}\n"
