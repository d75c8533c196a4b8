"""Copies with several added columns, and copies as workbooks."""

import io
from datetime import UTC, date, datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import cells
from saved import read_saved

from kmeans_engine.cli.copies import sheets
from kmeans_engine.cli.copies.labelled import check_copy, write_labelled
from kmeans_engine.tables import batch, read

ADDED = {
    "cluster": np.array([0, 1], np.int32),
    "cluster_name": np.array(["=low", "high, very"], object),
    "distance": np.array([0.25, 1.5]),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copy_of(data, suffix, added=ADDED, clusters=()):
    check_copy([suffix], data, len(added))
    write_labelled(file := io.BytesIO(), [suffix], data, added, clusters)
    return io.BytesIO(file.getvalue())


def rows_of(sheet):
    assert "f" not in {cell.data_type for row in sheet.rows for cell in row}
    return [list(row) for row in sheet.values]


@pytest.mark.parametrize("fewest_wide_columns", [1, 4096])
def test_added_columns_skip_the_rows_that_were_left_out(fewest_wide_columns, monkeypatch):
    monkeypatch.setattr(batch, "_FEWEST_WIDE_COLUMNS", fewest_wide_columns)
    data = read_saved("x,distance / 1.5,far / NA,near / 9.5,far", drop_missing=True)
    header = ["x", "distance", "cluster", "cluster_name", "distance (2)"]
    typed = [[1.5, "far", 0, "=low", 0.25], [None, "near", None, None, None], [9.5, "far", 1, "high, very", 1.5]]

    assert cells(copy_of(data, ".csv").read().decode()) == [
        header,
        ["1.5", "far", "0", "'=low", "0.25"],
        ["NA", "near", "", "", ""],
        ["9.5", "far", "1", "high, very", "1.5"],
    ]
    assert pq.read_table(copy_of(data, ".parquet")).to_pylist() == [
        dict(zip(header, row, strict=True)) for row in typed
    ]
    assert rows_of(openpyxl.load_workbook(copy_of(data, ".xlsx"))["Rows"]) == [header, *typed]


def test_an_amount_that_reads_as_a_cell_is_defused():
    data = read_saved("x,note / 1.5,-A$1 / 5.5,-$5 / 7.5,a / 8.5,b / 9.5,c")
    copy = copy_of(data, ".csv", {"cluster": np.zeros(5, np.int32)}).read().decode()
    assert [row[1] for row in cells(copy)[1:3]] == ["'-A$1", "-$5"]


def test_text_stays_text_in_a_workbook():
    content = "x,=A1,zip,id,version / $1.50,=1+1,01234,1152921504606846977,1.10 / $2,<r><t>a</t></r>,99999,7,2.5"
    data = read_saved(content, columns="x")
    clusters = [["cluster", "name"], [np.int32(0), "{=SUM(A1)}"], [1, "https://example.com"]]

    book = openpyxl.load_workbook(copy_of(data, ".xlsx", {"cluster": ADDED["cluster"]}, clusters))

    assert rows_of(book["Rows"]) == [
        ["x", "=A1", "zip", "id", "version", "cluster"],
        [1.5, "=1+1", "01234", "1152921504606846977", "1.10", 0],
        [2, "<r><t>a</t></r>", "99999", 7, 2.5, 1],
    ]
    assert rows_of(book["Clusters"]) == clusters


def test_typed_cells_keep_their_types_where_a_sheet_has_them():
    columns = {
        "x": pa.array([0.1, 2], pa.float32()),
        "day": [date(2024, 1, 2), date(1850, 1, 2)],
        "at": [datetime(2024, 1, 2, 3, tzinfo=UTC), None],
        "open": [True, False],
    }
    pq.write_table(pa.table(columns), "table")
    assert rows_of(openpyxl.load_workbook(copy_of(read("table"), ".xlsx", {"cluster": ADDED["cluster"]})).active)[
        1:
    ] == [
        [0.1, datetime(2024, 1, 2), "2024-01-02 03:00:00+00:00", True, 0],
        [2, "1850-01-02", None, False, 1],
    ]


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MOST_ROWS", "not 2"), ("MOST_COLUMNS", "not 3"), ("MOST_CHARACTERS", "Row 3, column 'note' has more than")],
)
def test_a_sheets_limits_are_refused_before_the_fit(limit, message, monkeypatch):
    monkeypatch.setattr(sheets, limit, 2)
    with pytest.raises(ValueError, match=rf"{message}.*\.csv or \.parquet"):
        check_copy([".xlsx"], read_saved("x,note / 1.5,a / 9.5,long"))
