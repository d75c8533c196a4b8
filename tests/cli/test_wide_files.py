"""A wide file costs in proportion to its size, and one that is too wide is refused before it is parsed."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import cells, run

from kmeans_engine import KMeansModel
from kmeans_engine.tables import table, width
from kmeans_engine.tables.batch import Grid
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.formats import delimited
from kmeans_engine.tables.wide import read_grid

FAR = "0 1:1 2000000:1\n1 1:3 7:2\n0 2000000:30\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_: pytest.fail(f"{name} was called"))


@pytest.mark.parametrize("cell", ["1.5,", "1,5;", "-2e3\t", "7  ", '"1,5",', "3, "])
def test_too_wide_a_text_is_refused_unparsed(cell, monkeypatch):
    forbid(monkeypatch, delimited, "likeliest_separator")
    line = (cell * 250_001).rstrip(",; \t") + "\n"
    assert "more than 250,000 columns" in run("fit - -k 2", stdin=line * 3, status=1).stderr


def test_too_wide_a_parquet_file_is_refused_from_its_footer(monkeypatch):
    pq.write_table(pa.table({"a": [1.5], "b": [2], "c": [3]}), "wide.parquet")
    monkeypatch.setattr(width, "MOST_DENSE_COLUMNS", 2)
    forbid(monkeypatch, pq, "ParquetFile")
    assert "more than 2 columns" in run("fit wide.parquet -k 1", status=1).stderr


def test_too_wide_an_array_is_refused_unread(monkeypatch):
    forbid(monkeypatch, table, "distinct_names")
    np.save("wide.npy", np.zeros((3, 250_001), np.int8))
    assert "more than 250,000 columns" in run("fit wide.npy -k 2", status=1).stderr


@pytest.mark.parametrize("remedy", ["--columns a,b", "--exclude c", "--weights c"])
def test_only_columns_in_use_count_against_the_limit(remedy, monkeypatch):
    monkeypatch.setattr(width, "MOST_DENSE_COLUMNS", 2)
    text = "a,b,c,d\n1.5,2,3,some 1 2 3 words\n8,9,1,more\n"
    assert "more than 2 columns" in run("fit - -k 2 --separator ,", stdin=text, status=1).stderr
    assert "Columns used (2): a, b" in run(f"fit - -k 2 --separator , {remedy}", stdin=text).stderr
    assert "more than 2 columns" in run("fit - -k 2 --columns a,b,c", stdin=text, status=1).stderr


@pytest.mark.parametrize("decimal", ".,")
def test_a_wide_file_is_not_read_column_by_column(decimal, monkeypatch):
    forbid(monkeypatch, Column, "read")
    values = np.random.default_rng(0).integers(999, size=(3, 5000)) / 4
    rows = [
        ["name", *(f"c{i}" for i in range(5000))],
        *(["a", *(str(v).replace(".", decimal) for v in row)] for row in values),
        ["b", *["NA"] * 5000],
    ]
    text = "".join(";".join(row) + "\n" for row in rows)
    copy = run("fit - -k 1 --restarts 1 --drop-missing --json s.json -o -", stdin=text).stdout
    assert [row[:-1] for row in cells(copy, ";")] == rows
    np.testing.assert_allclose(json.loads(Path("s.json").read_text())["centroids"], [values.mean(axis=0)])


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_a_grid_gets_the_numbers_and_tallies_of_single_columns(decimal):
    rng = np.random.default_rng(0)
    spellings = [
        "1",
        "2",
        "3",
        "007",
        " 4 ",
        "1.5",
        "1,5",
        "1.234",
        "1,234",
        "1,234.5",
        "",
        "NA",
        "a",
        "inf",
        "1e999",
        "$3",
        "\u22121",
        "9007199254740993",
        "-.5",
        "+2.",
    ]
    choices = rng.choice(spellings, (2, 400))
    alone = [Column("c", "c", decimal=decimal, grouped=decimal is not None) for _ in range(400)]
    together = [replace(column) for column in alone]
    for start in (1, 4):
        text = np.take_along_axis(choices, rng.integers(2, size=(3, 400)), axis=0)
        grid = Grid(pa.array(text.ravel().tolist(), pa.string()), 400)
        row_numbers = np.arange(start, start + 3)
        expected = [column.read(grid[index], row_numbers) for index, column in enumerate(alone)]
        np.testing.assert_array_equal(read_grid(together, grid, row_numbers).T, expected)
    for found, wanted in zip(together, alone, strict=True):
        if not wanted.whole:  # only a column of whole numbers can be a code
            found.is_code = wanted.is_code
        assert replace(found, last=0) == replace(wanted, last=0)


def test_libsvm_gets_no_column_for_a_vast_gap():
    run("fit - -k 2 --model m.npz", stdin=FAR)
    model = KMeansModel.load("m.npz")
    assert model.columns == ("column1", "column7", "column2000000")
    assert sorted(model.centroids.tolist()) == [[0, 0, 30], [2, 1, 0.5]]
    copy = cells(run("predict m.npz -", stdin="0 5:99 2000000:28\n0 1:2\n").stdout)
    assert [int(row[-1]) for row in copy[1:]] == model.predict([[0, 0, 28], [2, 0, 0]]).tolist()
    assert "Columns used (2): column5, column1\n" in run("fit - -k 2 --columns column5,column1", stdin=FAR).stderr


def test_a_row_of_unseen_features_has_a_direction():
    run("fit - -k 2 --metric cosine --model m.npz", stdin=FAR)
    assert cells(run("predict m.npz -", stdin="0 5:1\n").stdout)[1] == ["0", "5:1", "0"]


def test_a_model_without_names_takes_indices_as_positions():
    centroids = np.zeros((2, 70_000))
    centroids[1, -1] = 9
    KMeansModel(centroids).save("m.npz")
    assert [row[-1] for row in cells(run("predict m.npz -", stdin="0 1:8\n0 70000:8\n").stdout)] == [
        "cluster",
        "0",
        "1",
    ]
