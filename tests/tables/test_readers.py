"""Each form of a file gives the numbers that are in it, or a message that says what to do."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from sklearn.datasets import dump_svmlight_file

from kmeans_engine.cli.loading import loaded
from kmeans_engine.cli.request import Input
from kmeans_engine.rows import sources
from kmeans_engine.tables import batch
from kmeans_engine.tables.formats import libsvm
from kmeans_engine.tables.formats import stretches as text_stretches
from kmeans_engine.tables.read_options import ReadOptions
from kmeans_engine.tables.selection import Selection

CLEAN = "name,x,y\nann,1.5,2000\nbob,-0.25,31\ncy,7,1234.5\n"
VALUES = [[1.5, 2000], [-0.25, 31], [7, 1234.5]]


@pytest.fixture(params=["by column", "as a grid"])
def read(tmp_path, request, monkeypatch):
    if request.param == "as a grid":
        monkeypatch.setattr(batch, "_FEWEST_WIDE_COLUMNS", 1)

    def read(content, selection=None, **options):
        path = tmp_path / "table"
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with loaded(Input(path, ReadOptions(**options), selection or Selection())) as data:
            return data

    return read


@pytest.fixture(params=[2**22, 5], ids=["whole", "in stretches"])
def stretches(request, monkeypatch):
    monkeypatch.setattr(text_stretches, "_STRETCH", request.param)


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "one space": CLEAN.replace(",", " "),
    "runs of spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces after commas": CLEAN.replace(",", ", ").replace("bob", '"b, b"'),
    "spaces around quoted cells": CLEAN.replace(",", " | ").replace("bob", '"b | b"'),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'name,x,y\nann,"1,5",2000\nbob,"-0,25",31\ncy,7,"1234,5"\n',
    "quoted": "".join('"' + line.replace(",", '","') + '" \n' for line in CLEAN.split()),
    "thousands spaces": CLEAN.replace("2000", "2\u202f000").replace("1234", "1'234"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "title": "Survey of 2024, final\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "group names": "who,size,\n" + CLEAN,
    "comment": "# made in 2024 by me\n" + CLEAN.replace(",", " "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("y,\n", "y\n"),
    "line break in a cell": CLEAN.replace("bob", '"b\n9,9,9\nb"'),
    "inch mark": CLEAN.replace("bob", 'bob 5"'),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "hash in the first cell": CLEAN.replace("ann", "#1"),
    "numbers within text": CLEAN.replace(",", "\t").replace("\n", "\nRoute 66 ").removesuffix("Route 66 "),
    "lists within text": "name,x,y\n1;22;333;a,1.5,2000\n1;22;333;b,-0.25,31\n1;22;333;c,7,1234.5\n",
    "savetxt": "# x y\n1.5e+00 2e+03\n-2.5e-01 3.1e+01\n7e+00 1.2345e+03\n",
    "r": '"x" "y"\n"1" 1.5 2000\n"2" -0.25 31\n"3" 7 1234.5\n',
    "pandas index": ",x,y\n0,1.5,2000\n4,-0.25,31\n9,7,1234.5\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_clean_numbers(form, read, stretches):
    data = read(FORMS[form])
    assert (data.names, data.points.tolist()) == (["x", "y"], VALUES)


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("1.5,2\n3,4\n", {}, [[1.5, 2], [3, 4]]),
        ("1,5;2,5\n3,5;4,5\n", {}, [[1.5, 2.5], [3.5, 4.5]]),
        ("1,5 2,5\n3,5 4,5\n", {}, [[1.5, 2.5], [3.5, 4.5]]),
        ("a,7,5\nb,3,4\n", {}, [[7, 5], [3, 4]]),
        ("my value\n3\n1\n", {}, [[3], [1]]),
        ("x,y\n1.234,2\n5.678,3\n", {}, [[1.234, 2], [5.678, 3]]),
        ("x;y\n1,234;2,5\n5,678;3\n", {}, [[1.234, 2.5], [5.678, 3]]),
        ('x\n"1,234"\n"5,678.5"\n', {}, [[1234], [5678.5]]),
        ("x;y\n1.234;1\n5.678,5;7\n", {}, [[1234, 1], [5678.5, 7]]),
        ("x;y\n1,234;2\n950;3\n", {"decimal": "."}, [[1234, 2], [950, 3]]),
        ("x;y\n1,234;2\n1.950;3\n", {"decimal": ","}, [[1.234, 2], [1950, 3]]),
        ("x\n1,5\n2,5\n", {"separator": ";"}, [[1.5], [2.5]]),
        ("land,2019,2020\na,1.5,2\nb,3,4\n", {"header": True}, [[1.5, 2], [3, 4]]),
        ("0,1\n1.5,2\n", {"header": False}, [[0, 1], [1.5, 2]]),
        ("rows,2\nx,y,z\n1,2,3\n4,5,6\n", {"skip_rows": 1}, [[1, 2, 3], [4, 5, 6]]),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}, VALUES),
        ("x\n0.000000000000000000123\n0.1\n", {}, [[1.23e-19], [0.1]]),
    ],
)
def test_numbers(content, options, values, read):
    assert read(content, **options).points.tolist() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("31", "3l"), r"Row 3, column 'y': '3l' is not"),
        (CLEAN.replace("\nbob", '\n\n"b\nb"').replace("7", "inf"), r"Row 6, column 'x': 'inf'"),
        ("#DIV/0!,2\n3,4\n5,6\n", "missing: 1 in 'column1'"),
        ("x,y\n#DIV/0!,2\n3,4\n5,6\n", "missing: 1 in 'x'"),
        ("x,y\n3 kg,1\n4 kg,5\n", "Row 2, column 'x': '3 kg'"),
        ("x,y\nmm,-\n3,1\n4,5\n", r"Row 2, column 'x': 'mm'"),
        ('x,y\n"1,234",2.5\n950,3\n', r"Row 2, column 'x': '1,234' may be 1.234 or 1234.*--decimal"),
        ("x;y\n1.234;2\n950;3\n", r"'1.234' may be.*--decimal"),
        ("x;y\n1.234;2,5\n950;3\n", r"'1.234' may be.*--decimal"),
        ("x;y\n1.234;2\n2.345;3\n1,5;7\n", r"Row 4, column 'x': '1,5'.*--decimal"),
        ("x\n1,5\n2,5\n", "--separator"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "--separator"),
        ("land,2019,2020\na,1.5,2\nb,3,4\n", "--header or --no-header"),
        ("0,1\n1.5,2\n3,4\n", "--header or --no-header"),
        ("7,5\n1,2,3\n4,5,6\n", "Row 1 has 2 cells.*--skip-rows"),
        ("rows,2\nx,y,z\n1,2,3\n4,5,6\n", "Row 1 has numbers.*--skip-rows 1"),
        (CLEAN + "dee,1\n", "Row 5 has 2 cells, but the table has 3"),
        (CLEAN + "dee,1,2,3\n", "Row 5 has 4 cells"),
        ('x,name\n1,"a\n2,b\n3,"c"\n', "Row 2 has a quote"),
        (CLEAN + "Total,8.25,3265.5\n", "Row 5 is marked 'Total'"),
        ("name,x,y\nann,NA,\nbob,,2\ncy,3,4\n", "2 in 'x', 1 in 'y'.*--drop-missing"),
        ("NA,NA\n1,2\n3,4\n", "1 in 'column1', 1 in 'column2'"),
        ("a,Delta 15 N,b\n", "no column of numbers"),
        ("", "no rows"),
        (CLEAN.replace("ann", "é").encode("cp1252"), "--encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"PK\x03\x04 and so on", "cut short"),
        (b"PAR1\x15 and so on", "cut short"),
        ("0 1:2\n1 1:x\n", "Row 2, index 1: 'x'"),
        ("0 1:2\n1 1:3 1:4\n", "Row 2 has index 1 twice"),
        ("0 1:2\n0 1:3\n1 1:3 7\n", "Row 3 is not"),
        ("0 1:2\n1 99999999999:3\n", "the limit is 2,000,000"),
    ],
)
def test_refusals(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_column_is_judged_on_the_whole_file(read, stretches):
    late = "x,y\n" + "1.5,\n" * 300 + "2.5,7\n"
    assert read(late, Selection(drop_missing=True)).points.tolist() == [[2.5, 7]]
    with pytest.raises(ValueError, match="Row 2, column 'y': 'soon'"):
        read("x,y\n" + "1.5,soon\n" * 300 + "2.5,7\n" * 301)
    with pytest.raises(ValueError, match="--decimal"):
        read("x;y\n" + "1.234;1\n" * 300 + "1,5;1\n")


def test_ids_and_counters_are_left_out_unless_asked_for(read, capsys):
    samples = [*range(1, 13), *range(1, 9)]
    rows = [f"{sample},{7919 * row % 101},{row * row},{row % 3}," for row, sample in enumerate(samples)]
    content = "\n".join(["Visit,customerID,x,humid,note", *rows])

    assert read(content).names == ["x", "humid"]
    assert "Visit (a row counter); customerID (an id); note (empty)" in capsys.readouterr().err
    assert read(content, Selection(columns=["x,Visit"])).points[:, 1].tolist() == samples
    assert read("x,cluster,cluster (2)\n1.5,0,1\n2.5,1,\n").names == ["x"]
    assert read("x\n1\n2\n3\n4\n5\n6\n").names == ["x"]


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_read_back_exactly(seed, read, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(text_stretches, "_STRETCH", int(rng.integers(50, 3000)))
    monkeypatch.setattr(sources, "MOST_BYTES_IN_MEMORY", 1000)
    values = rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-20, 20, size=3)
    words = rng.choice(["a", "b c", "d,e", "f;g", 'h"i', "j\nk", "", "é"], 300, p=[0.86, *[0.02] * 7])
    separator, decimal = ",;\t"[seed % 3], ".,"[seed % 2]
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    writer.writerow(["x", "y", "z", "word"])
    for row, word in zip(values.tolist(), words, strict=True):
        writer.writerow([*(repr(value).replace(".", decimal) for value in row), word])

    np.testing.assert_array_equal(read(text.getvalue()).points, values)


@pytest.mark.usefixtures("stretches")
def test_plain_columns_beside_others_keep_their_places_marks_and_tallies(read):
    content = "late;point;name;comma;code\n1;0.5;a;2,5;7\n4;1.25;b;3,75;12\n1 000;7;c;4;09\n9;2.5;d;-1,5;3\n"
    data = read(content)
    assert data.points.tolist() == [[1, 0.5, 2.5, 7], [4, 1.25, 3.75, 12], [1000, 7, 4, 9], [9, 2.5, -1.5, 3]]
    assert [column.decimal for column in data.table.columns] == [None, ".", None, ",", None]
    assert [column.numbers for column in data.table.columns] == [4, 4, 0, 4, 4]
    assert data.table.columns[-1].is_code


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F"), (">i4", "C"), ("f2", "C")])
def test_npy(dtype, order, read, monkeypatch):
    monkeypatch.setattr(sources, "_SLICE_VALUES", 50)
    values = np.random.default_rng(0).integers(100, size=(90, 3)).astype(dtype, order=order)
    np.save(file := io.BytesIO(), values)
    np.testing.assert_array_equal(read(file.getvalue()).points, values)
    np.testing.assert_array_equal(read(None, Selection(exclude=["column2"])).points, values[:, ::2])
    with pytest.raises(ValueError, match="cut short"):
        read(file.getvalue()[:-8])


def test_npy_with_a_counter(read):
    np.save(file := io.BytesIO(), np.column_stack([np.arange(20), np.arange(20) % 10, np.ones(20)]))
    assert read(file.getvalue()).names == ["column2", "column3"]


def test_npy_with_gaps(read, monkeypatch):
    monkeypatch.setattr(sources, "_SLICE_VALUES", 50)
    values = np.random.default_rng(0).random((90, 3))
    values[[40, 80], [1, 2]] = np.nan, np.inf
    np.save(file := io.BytesIO(), values)
    with pytest.raises(ValueError, match="Row 81, column 'column3': 'inf'"):
        read(file.getvalue())
    data = read(None, Selection(exclude=["column3"], drop_missing=True))
    np.testing.assert_array_equal(data.points, np.delete(values[:, :2], 40, axis=0))


def test_parquet(read, tmp_path):
    columns = {"x": [1.5, None, 7], "tags": [["a"], [], None], "y": ["2000", "31", "5"], "n": pa.array([3, 1, 2], "i1")}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "table", row_group_size=2)
    data = read(None, Selection(drop_missing=True))
    assert (data.names, data.points.tolist()) == (["x", "y", "n"], [[1.5, 2000, 3], [7, 5, 2]])


def test_workbook(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", 1])
    sheet = book.create_sheet("Data")
    for row in [[], [None, "A title"], [None, "name", "x", "y"], *([None, "a", *row] for row in VALUES)]:
        sheet.append(row)
    book.save(tmp_path / "table")
    assert read(None).points.tolist() == read(None, decimal=",").points.tolist() == VALUES
    with pytest.raises(ValueError, match="no sheet 'data'"):
        read(None, sheet="data")
    sheet["C5"] = "oops"
    book.save(tmp_path / "table")
    with pytest.raises(ValueError, match="Row 5, column 'x'"):
        read(None)


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_matches_scikit_learn(zero_based, read, monkeypatch):
    monkeypatch.setattr(libsvm, "_STRETCH", 200)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 9)).round(3) * (rng.random((60, 9)) < 0.2)
    labels = rng.integers(1, 4, size=60)
    dump_svmlight_file(values, labels, file := io.BytesIO(), zero_based=zero_based, comment="a", query_id=labels)

    data = read(file.getvalue(), Selection(weights="label"))

    np.testing.assert_array_equal(data.points[:], values)
    np.testing.assert_array_equal(data.weights, labels)


def test_a_long_run_of_spaces_is_read_at_once(read):
    assert read("0" + " " * 100_000 + "x:\n").points.tolist() == [[0]]
