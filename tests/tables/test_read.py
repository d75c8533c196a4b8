"""`tables.read` gives the library what the command line reads."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from processes import run
from scipy import sparse

from kmeans_engine import KMeansClustering, KMeansModel, Preparation, StreamingKMeans
from kmeans_engine.rows import sources
from kmeans_engine.runtime.limits import is_mapped
from kmeans_engine.tables import read

SHOPS = "id,x,kind,y,w,open\n7,0,a,1,1,TRUE\n3,2, b ,3,3,true\n9,20,a,21,1,False\n1,22,None,23,1,FALSE\n"
POINTS = [[0, 1], [2, 3], [20, 21], [22, 23]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shops.csv").write_text(SHOPS)


def test_a_fit_keeps_the_names_and_uses_the_weights():
    data = read("shops.csv", weights="w")
    result = KMeansClustering(2).fit(data)

    assert (data.names, data.left_out["id"], np.asarray(data).tolist()) == (["x", "y"], "an id", POINTS)
    assert result.model.columns == ("x", "y")
    assert sorted(result.centroids.tolist()) == [[1.5, 2.5], [21, 22]]
    assert result.model.cost(data) == pytest.approx(result.cost)
    assert KMeansClustering.from_model(result.model).fit(data).cost == result.cost
    assert sorted(StreamingKMeans(2).update(data).weights) == [2, 4]


def test_predict_finds_a_models_columns_by_name_even_if_they_were_left_out():
    model = KMeansModel([[1, 7], [23, 1]], columns=["y", "id"])
    assert model.predict(read("shops.csv")).tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="no column 'z'"):
        model.with_columns(["z", "y"]).predict(read("shops.csv"))


def test_a_vector_and_a_file_without_names_are_matched_by_place():
    np.save("points.npy", POINTS)
    model = KMeansModel([[1, 2], [21, 22]], columns=["embedding[0]", "embedding[1]"])
    assert model.predict(read("points.npy")).tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="no column 'x'"):
        model.with_columns(["x", "y"]).predict(read("points.npy"))


def test_find_says_why_a_column_is_not_there():
    assert read("shops.csv").find(["Y,x"]) == ["y", "x"]
    with pytest.raises(ValueError, match=r"'kind' is not clustered \(text\); name one of x, y, w"):
        read("shops.csv").find(["kind"])


def test_categories_and_gaps_reach_a_preparation():
    Path("gaps.csv").write_text(SHOPS + "5,,NA,4,1,\n")
    data = read("gaps.csv", columns="x", categories=["kind,open", "w"], keep_missing=True)
    assert data.frame().to_pydict() == {
        "x": [0, 2, 20, 22, None],
        "kind": ["a", "b", "a", "None", None],
        "open": ["true", "true", "false", "false", None],
        "w": ["1", "3", "1", "1", "1"],
    }
    assert read("gaps.csv", columns="y", categories="kind", drop_missing=True).rows == 4

    result = KMeansClustering(2, prepare=Preparation(categories=["kind"])).fit(read("shops.csv"))
    assert result.model.columns == ("x", "y", "w", "kind")
    np.testing.assert_array_equal(result.model.predict(read("shops.csv")), result.labels)


def test_gaps_in_a_column_that_only_a_model_wants():
    Path("gaps.csv").write_text(SHOPS.replace("20,a", "20,").replace("3,2,", ",2,"))
    data = read("gaps.csv", drop_missing=True)
    filled = KMeansClustering(2, prepare=Preparation(categories=["kind"], missing="mean")).fit(data)
    np.testing.assert_array_equal(filled.model.predict(data), filled.labels)

    model = KMeansModel([[1, 7], [23, 1]], columns=["y", "id"])
    with pytest.raises(ValueError, match="Name the model's columns with columns=, and pass drop_missing=True"):
        model.predict(data)
    assert model.predict(read("gaps.csv", columns=model.columns, drop_missing=True)).tolist() == [0, 1, 1]


def test_reading_loads_no_pandas_and_changes_no_setting():
    Path("untidy.csv").write_text(SHOPS.replace("\n", "\n\n") + f"5,1,{'a' * 200_000},2,3,\n")
    Path("lines.json").write_text('{"x": 1.5, "s": "a"}\n{"x": null}\n{"x": 2}\n')
    Path("pairs.svm").write_text("1 1:2 3:4\n0 2:5\n")
    script = f"""
        import csv, pathlib, sys
        from kmeans_engine.tables import read
        limit = csv.field_size_limit()
        rows = [len(read(path, drop_missing=True)) for path in sorted(pathlib.Path({os.getcwd()!r}).iterdir())]
        print(rows, "pandas" in sys.modules, csv.field_size_limit() == limit)
    """
    assert run(script) == "[2, 2, 4, 5] False True"


def test_a_table_of_text_alone_is_read_for_its_categories():
    Path("text.csv").write_text("Mushrooms\ncap;smell\nflat;none\nbell;foul, strong\n")
    assert read("text.csv", categories="cap,smell").frame()["smell"].to_pylist() == ["none", "foul, strong"]
    with pytest.raises(ValueError, match="name columns with categories="):
        read("text.csv")


def test_text_columns_and_row_numbers_are_those_of_the_kept_rows():
    Path("gaps.csv").write_text(SHOPS.replace("2, b ", ", b ").replace("20,a", "20,"))
    data = read("gaps.csv", categories="open", drop_missing=True)
    assert data.text_columns() == {"kind": pa.array(["a", None, "None"])}
    assert data.row_numbers().tolist() == [2, 4, 5]

    Path("gaps.csv").write_text(SHOPS)
    with pytest.raises(ValueError, match="changed while"):
        data.text_columns()


def test_places_come_latitude_first():
    Path("places.csv").write_text("name,Longitude,Latitude\na,8.5,47.5\nb,2.5,48.5\n")
    assert read("places.csv").as_places().points.tolist() == [[47.5, 8.5], [48.5, 2.5]]
    assert read("shops.csv").as_places() is None


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="it counts descriptors as Linux lists them")
def test_shards_stay_on_disk_and_hold_few_files_open(monkeypatch):
    monkeypatch.setattr(sources, "MOST_BYTES_IN_MEMORY", 1000)
    points = np.random.default_rng(0).random((600, 4), np.float32)
    for number, part in enumerate(np.split(points, 30)):
        np.save(f"part-{number}.npy", part)
    before = len(os.listdir("/proc/self/fd"))

    data = read(".")

    assert len(os.listdir("/proc/self/fd")) <= before + 2
    assert is_mapped(data.points)
    assert KMeansClustering(5).fit(data).cost == KMeansClustering(5).fit(points).cost


def test_a_sparse_file_stays_sparse():
    matrix = sparse.random_array((30, 500), density=0.1, rng=np.random.default_rng(0), format="csr")
    sparse.save_npz("words.npz", matrix)
    data = read("words.npz")
    result = KMeansClustering(3).fit(data)
    assert sparse.issparse(data.points)
    assert result.cost == KMeansClustering(3).fit(matrix).cost
    np.testing.assert_array_equal(result.model.predict(data), result.labels)


def test_importing_the_package_loads_no_heavy_library():
    script = """
        import sys, kmeans_engine.tables
        print(sorted({"numpy", "numba", "pyarrow"} & sys.modules.keys()))
    """
    assert run(script) == "[]"


@pytest.mark.parametrize("cells", [[{"a": 1}, {"a": 2}], [b"\xff", b"\xfe"]])
def test_cells_without_text_are_no_category(cells):
    pq.write_table(pa.table({"x": [0.5, 2.5], "odd": cells}), "odd.parquet")
    with pytest.raises(ValueError, match="'odd' cannot be a category"):
        read("odd.parquet", categories="odd")
