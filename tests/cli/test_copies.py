"""`--output` changes no cell that was not clustered, and pairs no row with another row's cluster."""

import codecs
import csv
import gzip
import io
import json
import os
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import cells, run

from kmeans_engine import KMeansModel
from kmeans_engine.cli import labelling
from kmeans_engine.cli.copies import labelled
from kmeans_engine.tables import batch
from kmeans_engine.tables.formats import stretches

X = [0.5, 2.5, 20.5, 22.5]
FIT = "-k 2 --columns x --restarts 1"
TEXTS = {
    "breaks": ["a\rb", "c\r\nd", 'e" \n f', "\tg\t"],
    "spaces": ["  a", "b  ", ' "c" ', 'd, "e" ,f'],
    "marks": ["a,b", "c;d", "\ufeffe", "Köln\u2028\x85\x0c"],
    "phones": ["+15551234567", "+15551234568", "5", "6"],
    "exponents": ["12E3", "1e5", "7", "8"],
    "versions": ["1.10", "1.1", "2.0", "3"],
    "zeros": ["000", "0", "-0", "1"],
    "gaps": ["1", "NA", "", "1152921504606846977"],
    "commas": ["1,5", "2,50", "3", "4"],
}


@pytest.fixture(autouse=True, params=["by column", "as a grid"])
def folder(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if request.param == "as a grid":
        monkeypatch.setattr(batch, "_FEWEST_WIDE_COLUMNS", 1)


def save(kind, columns):
    """Write the file `in`, in place."""
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    file = io.BytesIO()
    if kind == "parquet":
        pq.write_table(pa.table(columns), file)
    elif kind == "npy":
        np.save(file, np.array(rows[1:]))
    elif kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(file)
    elif kind == "libsvm":
        file.write("".join(f"0 1:{row[0]}\n" for row in rows[1:]).encode())
    else:
        text = io.StringIO()
        csv.writer(text, delimiter="," if kind == "gz" else kind).writerows(rows)
        content = text.getvalue().encode()
        file.write(gzip.compress(content) if kind == "gz" else content)
    Path("in").write_bytes(file.getvalue())


def copied(name):
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pydict()
    separator = "\t" if name.endswith(".tsv") else ","
    return {
        column[0]: list(column[1:]) for column in zip(*cells(Path(name).read_bytes().decode(), separator), strict=True)
    }


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.parquet"])
@pytest.mark.parametrize("kind", [",", "\t", " ", "gz", "parquet"])
def test_text_is_copied_as_it_is(kind, output):
    texts = {
        name: [f"{cell} " if kind == " " and (not cell or "\t" in cell) else cell for cell in column]
        for name, column in TEXTS.items()
    }
    save(kind, {"x": X} | texts)
    run(f"fit in {FIT} -o {output}", *(["--separator", "space"] if kind == " " else []))
    copy = copied(output)
    assert {name: copy[name] for name in texts} == texts
    assert [float(cell) for cell in copy["x"]] == X
    assert copy["cluster"][0] == copy["cluster"][1] != copy["cluster"][2] == copy["cluster"][3]


def test_spaces_stay_in_a_file_with_empty_rows():
    output = run(f"fit - {FIT} -o -", stdin='x, note\n1.5,  a\n\n2.5,bob 5" \n9.5, "c, d" \n').stdout
    assert [row[1] for row in cells(output)] == [" note", "  a", 'bob 5" ', "c, d"]


def test_a_formula_after_a_line_break_stays_in_its_cell():
    save(",", {"x": X, "a\r=2+2": ["a\r=1+1", "\r=1+1", "\t@b", "c"]})
    run(f"fit in {FIT} -o out.csv")
    assert copied("out.csv")["a\r=2+2"] == ["a\r=1+1", "'\r=1+1", "'\t@b", "c"]


def test_empty_and_repeated_names_are_kept():
    assert cells(run(f"fit - {FIT} -o -", stdin=",x,a,a\n7,1.5,b,c\n3,9.5,d,e\n").stdout)[0] == [
        "",
        "x",
        "a",
        "a",
        "cluster",
    ]


def test_plain_integers_are_stored_as_integers():
    ids = [1152921504606846977, -3, 0, 12]
    save(",", {"x": X, "id": ids})
    run(f"fit in {FIT} -o out.parquet")
    assert copied("out.parquet")["id"] == ids


def test_a_sheet_keeps_the_types_of_its_cells():
    columns = {
        "x": X,
        "codes": ["1", "2", "3", "4"],
        "amounts": [1.5, None, 3.0, 1e-7],
        "counts": [5, 3, 8, 1],
        "flags": [True, False, None, True],
        "days": [date(2024, 1, day) for day in (1, 2, 3, 4)],
        "times": [datetime(2024, 1, 2, hour, 30) for hour in (1, 2, 3, 4)],
    }
    save("xlsx", columns)
    run(f"fit in {FIT} --decimal , -o out.parquet")
    copy = copied("out.parquet")
    assert {name: copy[name] for name in columns} == columns


@pytest.mark.parametrize("index", [pd.Index(list("abcd"), name="key"), pd.RangeIndex(10, 18, 2)])
def test_pandas_reads_back_its_own_frame(index):
    frame = pd.DataFrame(
        {
            "x": X,
            "id": pd.array([1152921504606846977, None, 3, 4], "Int64"),
            "size": pd.Categorical(list("slls"), list("sml"), ordered=True),
            "when": pd.date_range("2024", periods=4, tz="Europe/Berlin"),
        },
        index,
    )
    frame.to_parquet("in")
    run(f"fit in {FIT} -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").drop(columns="cluster"), frame)


def test_pandas_reads_a_copy_of_numbered_columns():
    pd.DataFrame({0: X}).to_parquet("in")
    run("fit in -k 2 -o out.parquet")
    assert list(pd.read_parquet("out.parquet")) == ["0", "cluster"]


def test_a_spark_file_keeps_its_fields_and_its_far_dates():
    key = b"org.apache.spark.sql.parquet.row.metadata"
    field = pa.field("x", pa.float64(), nullable=False, metadata={"unit": "kg"})
    schema = pa.schema(
        [field, ("until", pa.timestamp("us"))], {key: '{"fields": [{"name": "x", "type": "double"}]}', "owner": "me"}
    )
    until = [datetime(9999, 12, 31)] * 4
    pq.write_table(pa.table([X, until], schema=schema), "in", use_deprecated_int96_timestamps=True)
    run(f"fit in {FIT} -o out.parquet")
    copy = pq.read_table("out.parquet")
    assert copy.schema.field("x").equals(field, check_metadata=True)
    assert (copy["until"].to_pylist(), copy.schema.metadata[b"owner"]) == (until, b"me")
    assert [added["name"] for added in json.loads(copy.schema.metadata[key])["fields"]] == ["x", "cluster"]


@pytest.mark.parametrize(
    ("encoding", "option", "marked"),
    [("utf-8", "utf-8", False), ("utf-8-sig", "utf-8", True), ("utf-16", "utf-16", True), ("cp1252", "cp1252", True)],
)
def test_a_byte_order_mark_tells_excel_the_encoding(encoding, option, marked):
    Path("in").write_bytes("city,x\nKöln,1.5\nBonn,9.5\n".encode(encoding))
    run(f"fit in {FIT} --encoding {option} -o out.csv")
    assert Path("out.csv").read_bytes().startswith(codecs.BOM_UTF8 * marked + "city,x,cluster\nKöln,".encode())


def rewrite(kind, values):
    before = os.stat("in")
    save(kind, {"x": values})
    os.utime("in", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("command", ["fit in -k 2 --model new.npz --json new.json", "predict m.npz in"])
@pytest.mark.parametrize(("output", "values"), [("out.csv", X[::-1]), ("out.parquet", X[:2]), ("-", X[::-1])])
@pytest.mark.parametrize("kind", [",", "gz", "parquet", "npy", "libsvm"])
def test_a_file_rewritten_between_the_reads_leaves_no_output(kind, output, values, command, monkeypatch):
    def rewrite_and_write(*arguments):
        rewrite(kind, values)
        labelled.write_labelled(*arguments)

    save(kind, {"x": X})
    KMeansModel([[1], [21]]).save("m.npz")
    monkeypatch.setattr(labelling, "write_labelled", rewrite_and_write)
    result = run(f"{command} -o {output}", status=1)
    assert "Error: in changed while it was being read" in result.stderr
    assert (result.stdout, sorted(os.listdir())) == ("", ["in", "m.npz"])


@pytest.mark.parametrize("values", [X[::-1], X[:2], X * 2, ['"'] * 4])
def test_a_file_rewritten_during_the_copy_leaves_no_output(values, monkeypatch):
    def rewrite_and_write(*arguments):
        rewrite(",", values)
        write_text(*arguments)

    save(",", {"x": X})
    write_text = labelled.write_text
    monkeypatch.setattr(labelled, "write_text", rewrite_and_write)
    assert "in changed while" in run("fit in -k 2 -o out.csv", status=1).stderr
    assert os.listdir() == ["in"]


@pytest.mark.parametrize("workers", [1, 3])
def test_a_copy_of_many_batches_keeps_their_order_and_counts_every_formula(workers, monkeypatch):
    monkeypatch.setattr(stretches, "_STRETCH", 100)
    Path("in").write_text("x,note\n" + "".join(f"{row}.5,=A{row}\n" for row in range(500)))
    KMeansModel([[100], [400]], columns=["x"]).save("m.npz")
    assert "now start with ': 500" in run(f"predict m.npz in -o out.csv --workers {workers}").stderr
    assert Path("out.csv").read_text().split()[1:] == [f"{row}.5,'=A{row},{int(row >= 250)}" for row in range(500)]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("separator", "output", "written"), [(",", "csv", ","), (";", "csv", ";"), (",", "tsv", "\t")])
@pytest.mark.parametrize("last_break", [True, False])
def test_plain_lines_are_copied_as_those_that_are_not(ending, separator, output, written, last_break, monkeypatch):
    """A few stretches hold a quote, a formula, a comment or an empty line, and the rest are plain."""
    monkeypatch.setattr(stretches, "_STRETCH", 100)
    notes = {100: '"q"', 200: "=A1", 300: "Köln\x0c "}
    lines = [f"{row}{separator}{notes.get(row, 'a')}" for row in range(400)]
    lines[150:150] = ["# a comment", ""]
    Path("in").write_bytes((ending.join([f"x{separator}note", *lines]) + ending * last_break).encode())
    KMeansModel([[0], [399]], columns=["x"], names=["near", 'far,;\t"']).save("m.npz")
    run(f"predict m.npz in -o out.{output}")
    notes |= {100: "q", 200: "'=A1"}
    clusters = [["0", "near"]] * 200 + [["1", '"far,;\t"""']] * 200
    expected = [written.join([str(row), notes.get(row, "a"), *clusters[row]]) for row in range(400)]
    assert Path(f"out.{output}").read_bytes().decode().split("\n")[1:] == [*expected, ""]


def test_a_duration_keeps_its_unit_and_a_period_is_not_copied_as_a_count():
    frame = pd.DataFrame({"x": X, "wait": pd.to_timedelta([90, 0.5, None, 86_400], "s")})
    frame.to_parquet("in.parquet")
    run(f"fit in.parquet {FIT} -o out.csv")
    assert pd.to_timedelta(pd.read_csv("out.csv").wait).astype(frame.wait.dtype).equals(frame.wait)

    frame.assign(month=pd.period_range("2024-01", periods=4, freq="M")).to_parquet("in.parquet")
    for copy in ("out.csv", "out.xlsx"):
        assert "'month' holds periods" in run(f"fit in.parquet {FIT} -o {copy}", status=1).stderr
    run(f"fit in.parquet {FIT} -o out.parquet")
    assert str(pd.read_parquet("out.parquet").month[0]) == "2024-01"
