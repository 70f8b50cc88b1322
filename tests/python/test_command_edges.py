"""Neither a row of names nor a row of totals is taken for data in silence."""

import re

import numpy as np
import pytest
from support import command, marks

pytestmark = [marks.on("numpy"), pytest.mark.usefixtures("backend")]


def table(folder, rows):
    return command.file(folder, rows.replace(" / ", "\n") + "\n")


def sums(folder, path, *options):
    return command.saved(folder, "nansum", path, *options).tolist()


@pytest.mark.parametrize(
    ("rows", "result"),
    [
        ("Product,1,2,3 / A,10,20,30 / B,40,50,60", [50, 70, 90]),
        ("Product,1,2 / A,10,20 / B,40,50", [50, 70]),
        ("shop,202401,202402,202403 / north,1,2,4 / east,4,5,9", [5, 7, 13]),
        (",7,3 / A,10,20 / B,40,50", [50, 70]),
        ("date,101,205 / 2024-01-01,10,20 / 2024-01-02,40,50", [50, 70]),
        ("land,1850,1900 / Peru,1,2 / Chile,3,5", [4, 7]),
        ("land,2019.0,2020.0 / Peru,1,2 / Chile,3,5", [4, 7]),
        ("land,2020,2010 / Peru,2000,2 / Chile,3,5", [2003, 7]),
        ("land,2019 / Peru,1 / Chile,3", [4]),
        ("2019,2020 / 1,2 / 3,5", [4, 7]),
        ("400,410,420,430,440 / .5,.5,.5,.5,.5 / 1,1,1,1,2", [1.5, 1.5, 1.5, 1.5, 2.5]),
        ("Year,1,2 / 2019,10,20 / 2020,40,50", [4039, 50, 70]),
        ("Sales / Product,1,2,3 / A,10,20,30 / B,40,50,60", [50, 70, 90]),
        ("Sales,,, / Product,1,2,3 / A,10,20,30 / B,40,50,60", [50, 70, 90]),
        ('"2020" "2021" / "1" 3 4 / "2" 8 3', [11, 7]),
        ('"a" "2021" / "A" 3 4 / "B" 8 3', [11, 7]),
        ('"x" / "1" 3 / "2" 8', [11]),
        ("2020,2021 / 1,3,4 / 2,8,3", [11, 7]),
        ("Sales / 4\t6 / A\t3\t4 / B\t8\t3", [11, 7]),
        ("# by month / Product,1,2,3 / A,10,20,30 / B,40,50,60", [50, 70, 90]),
    ],
)
def test_likely_names_are_refused(tmp_path, rows, result):
    path = table(tmp_path, rows)
    assert "--header" in command.refused("sum", path)
    assert sums(tmp_path, path, "--header") == result


@pytest.mark.parametrize(
    ("rows", "option"),
    [
        ("size,42,38 / north,10,20 / east,40,50", "--header"),
        ("a,1,2,3 / b,10,20,30", "--header"),
        ("1,2,3 / 10,20,30 / 40,50,60", "--header"),
        (",10,30 / 5,1,2 / 7,3,5", "--header"),
        ("17,4 / 0.5,0.25 / 0.5,0.75 / 1.5,0.5", "--header"),
        ("1007,1001 / 5,6 / 7,6 / 4,9", "--header"),
        ("2019 / 5 / 6", "--header"),
        ("land,sales,sales / name,7,3 / Peru,1,2", "--skip-lines 1 --header"),
        ("1.0-101 2.5-101 / 1.0 2.0 / 3.0 4.5", "--no-header"),
        ("1.5D+02,2.5D+02 / 1,2", "--no-header"),
        ("x,<0.1,<0.5 / y,1,2", "--no-header"),
        ("n.a.,n.a. / 1,2", "--no-header"),
        ("k,x / A,10 / B,40 / All,50", "--skip-lines 4"),
        ("k,x,y / A,10,20 / All,10,20", "--skip-lines 3"),
        ("x,y / 10,20 / 40,50 / 50,70", "--skip-lines 4"),
        ("k,x,y / A,103,207 / B,404,502 / Yhteensä,508,708", "--skip-lines 4"),
        ("k,x,y / A,1.23e6,4.56e7 / B,2.341e6,1.1e7 / Z,3.57e6,5.661e7", "--skip-lines 4"),
        ("k,x,y / A,10,20 / B,40,50 / Keskiarvo,25,35", "--skip-lines 4"),
        ("k,x,y / a,1,0 / b,0,1 / c,1,1", "--skip-lines 4"),
        ("0 / 5.5 / 7.25 / 9.0", "--header"),
        ("0 / 5 / 0 / 9", "--header"),
        ("Betrag, EUR / 1,5 / 2,25 / 3,75", "--delimiter none"),
        ("Betrag,EUR / 1,05 / 2,25 / 7,75", "--delimiter none"),
        ("k,x,y / A,1200,2500 / B,4100,5700 / C,1300,1900 / D,6700,10000", "--skip-lines 5 "),
        ("k,x / World,1110 / A,100 / B,400 / C,610", "--skip-lines 2 "),
        ("k,x / East,30 / a,10 / b,20 / West,12 / a,5 / b,7", "--skip-lines 2,5 "),
        ("k,x / a,10 / b,20 / East,30 / a,5 / b,7 / West,12", "--skip-lines 4,7 "),
        ("k,x,y / EU,500,1160 / A,100,250 / B,400,910 / US,610,1100", "--skip-lines 2 "),
        ("k;x / Ost;30 / West;12 / Nord;11 / Gesamtergebnis;19,2", "--skip-lines 5 "),
        ("k;x / Itä;30 / Länsi;12 / Etelä;11 / Kaikki yhteensä;19,2", "--skip-lines 5 "),
        ("k,v / East,30 / North,12 / West,11 / All,19.2", "--skip-lines 5 "),
        ("k,v / ale,3 / gin,9 / rum,4 / tea,1 / wine,8 / alla,5.5", "--skip-lines 7 "),
        ("k,u,Alla / Nord,20,21 / Syd,40,65 / Alla,26.7,32.8", "--skip-lines 4 "),
        ("k,x,y / A,12,25 / B,41,57 / C,13,19 / Max,41,57 / Min,12,19", "--skip-lines 5,6 "),
        *[
            (f"k,x,y / Peru,12,57 / Chile,41,25 / Cuba,13,19 / {footer}", "--skip-lines 5 ")
            for footer in ("Count,3,3", "Anzahl,3,3", "Suurin,41,57", "Pienin,12,19", "Source: x,,")
        ],
        ("k,x,y / A,12,57 / B,41,25 / Note 1,, / Note 2,,", "--skip-lines 4,5 "),
        *[
            (f"k,n,x,y / A,1,10,20 / B,3,40,50 / C,4,20,{rest}", "--skip-lines 5 ")
            for rest in ("10 / Z,8,26.25,26.25", " / Z,8,26.25,42.5", "10 / Gewichtet,8,31,17")
        ],
    ],
)
def test_a_weaker_doubt_gets_a_note(tmp_path, rows, option):
    status, _, err = command.run("sum", table(tmp_path, rows))
    assert status == 0
    assert option in err


@pytest.mark.parametrize(
    ("rows", "lines", "result"),
    [
        *[
            (f"k,x,y / A,10,20 / B,40,50 / {label},50,70", "4", [50, 70])
            for label in ("All", "Yhteensä", "Σύνολο", "총계", "")
        ],
        ("k,x,y / A,1,2 / B,1,1 / Z,2,3", "4", [2, 3]),
        ("x,y,k / 10,20,A / 40,50,B / 50,70,Z", "4", [50, 70]),
        ("k,x,y / A,10, / B,NA,50 / C,5,1 / Z,15,51", "5", [15, 51]),
        ("k,x,y,z / A,10,20,3 / B,40,50,4 / Z,50,70,", "4", [50, 70, 7]),
        ("k,x,y / A,-10,20 / B,40,-50 / Z,30,-30", "4", [30, -30]),
        ("k;x;y / A;1,25;10,5 / B;2,25;20,5 / C;0,5;1,0 / Z;4,01;31,9", "5", [4, 32]),
        ("k,x,y / A,1.125,20.25 / B,2.25,30.5 / Z,3.4,50.8", "4", [3.375, 50.75]),
        ("k,x,y,a,b,c / A,100,200,1,1,1 / B,400,500,1,0,0 / Z,500,700,1,0,0", "4", None),
        ("k,x,y / A,10,20 / B,40,50 / Z,50,70 / n,2,2", "4", [52, 72]),
        ("k,x,y / A,10,20 / B,40,50 / Z,50,70 / C,11,2 / D,3,14 / Z,14,16", "4,7", [64, 86]),
        ("k,x,y / World,1110,2260 / A,100,250 / B,400,910 / C,610,1100", "2", [1110, 2260]),
        ("k,x,y / E,30,71 / a,10,30 / b,20,41 / W,12,19 / a,5,6 / b,7,13", "2,5", [42, 90]),
        ("k,x,y / E,30,71 / a,30,71 / W,12,19 / a,5,6 / b,7,13", "2,4", [42, 90]),
        ("k,x,y / a,5,6 / b,7,13 / W,12,19 / a,30,71 / E,30,71", "4,6", [42, 90]),
        ("k,x,y,All / A,20,20,20 / B,40,90,65 / C,,7,7 / All,26.67,39,32.83", "5", [60, 117, 92]),
    ],
)
def test_totals_are_told_by_their_numbers(tmp_path, rows, lines, result):
    path = table(tmp_path, rows)
    for options in ([], ["--columns", "x"], ["--dtype", "float32"]):
        assert f"--skip-lines {lines}," in command.refused("sum", path, *options)
    kept, skipped = (
        sums(tmp_path, path, "--keep-totals"),
        sums(tmp_path, path, "--skip-lines", lines),
    )
    assert kept != skipped
    assert result is None or skipped == result


@pytest.mark.parametrize(
    ("rows", "result"),
    [
        (
            "Row Labels,x,y / East,30,71 / a,10,30 / b,20,41 / West,12,19 / a,5,6 / b,7,13 / "
            "Grand Total,42,90",
            [42, 90],
        ),
        (
            "k,x,y / East,70,171 / tea,30,71 / a,10,30 / b,20,41 / gin,40,100 / a,15,45 / "
            "b,25,55 / West,33,59 / tea,12,19 / a,5,6 / b,7,13 / gin,21,40 / a,9,17 / b,12,23",
            [103, 230],
        ),
        *[
            (f"year,x,y / 2019,40,31 / 2020,41,30 / {label},81,61", [4039, 81, 61])
            for label in ("All", "Kaikki")
        ],
    ],
)
def test_following_the_advice_counts_nothing_twice(tmp_path, rows, result):
    path, options = table(tmp_path, rows), []
    for _ in range(4):
        if advice := re.search(r"error: .*?(--\S+ \S+\b)", command.run("sum", path, *options).err):
            options += advice[1].split()
    assert sums(tmp_path, path, *options) == result


def test_an_unnamed_first_column_has_labels(tmp_path):
    path = table(tmp_path, ",x / count,4 / mean,2.5 / 25%,1.75 / 50%,2.5 / max,9")
    assert command.printed("max", path) == "column,max\nx,9.0\n"


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        ("k,x,y,Razem / A,12,25,37 / B,41,57,98 / C,13,19,32", "Razem"),
        ("k,both,x,y / A,37,12,25 / B,41,41, / C,32,13,19", "both"),
        ("k,x,y,All / A,12,25,20 / B,41,57,44 / C,13,19,15", "All"),
    ],
)
def test_a_column_of_totals_gets_a_note_along_the_rows(tmp_path, rows, name):
    path = table(tmp_path, rows)
    for axis in ("1", "all"):
        assert f"column '{name}' may be a total" in command.run("sum", path, "--axis", axis).err
    assert "total" not in command.run("sum", path).err
    assert "total" not in command.run("sum", path, "--axis=1", "--columns=x,y").err


@pytest.mark.parametrize("count", [3, 50, 20_000])
@pytest.mark.parametrize("form", ["%.2f", "%g", "%r"])
def test_totals_of_numbers_that_were_rounded_in_print(tmp_path, count, form):
    x = np.random.default_rng(count).uniform(-20, 100, (count, 3))
    rows = [*x.tolist(), x.sum(axis=0).tolist()]
    text = "".join(f"r{i},{form % a},{form % b},{form % c}\n" for i, (a, b, c) in enumerate(rows))
    path = command.file(tmp_path, "k,a,b,c\n" + text)
    assert f"line {count + 2} looks like totals" in command.refused("sum", path)


@pytest.mark.parametrize("has_labels", [False, True])
def test_ordinary_data_is_not_refused(tmp_path, has_labels):
    rng = np.random.default_rng(0)
    for _ in range(60):
        shape, places = (rng.integers(5, 40), rng.integers(1, 30)), rng.integers(0, 4)
        x = (rng.uniform(-0.3, 1, shape) * 10 ** rng.integers(1, 5)).round(places)
        rows = [
            [f"r{i}"] * has_labels + [f"{v:.{places}f}" for v in row] for i, row in enumerate(x)
        ]
        path = command.file(tmp_path, "".join("\t".join(row) + "\n" for row in rows))
        assert np.array_equal(command.saved(tmp_path, "max", path), x.max(axis=0))


@pytest.mark.parametrize(
    "rows",
    [
        "1,2,3 / 4,5,6 / 7,8,9",
        "0,0 / 0.1,0.5 / 0.2,0.75",
        "5.1,3.5,setosa / 4.9,3.0,setosa / 7.0,3.2,versicolor",
        "2019;5 / 2020;7 / 2021;4",
        "name,start,end / a,2019,2020 / b,2001,2005",
        "day,x,y / 2024-01-01,1,50 / 2024-01-02,7,20 / 2024-01-03,4,30 / 2024-01-04,,",
        "k,a,b,c / a,1,0.5,0.2 / b,0.5,1,0.1 / c,0.2,0.1,1",
        "k,x,y / Peru,12,57 / Chile,41,25 / Cuba,13,19 / Brazil,30,22",
        "0.0 / 0.5 / 0.75",
        "k,x,y / a,0,0 / b,0,0 / c,0,0",
        "k,x,y / a,5,5 / b,5,5 / c,5,5",
    ],
)
def test_plain_data_raises_no_doubt(tmp_path, rows):
    status, _, err = command.run("sum", table(tmp_path, rows))
    assert status == 0
    assert "--" not in err
