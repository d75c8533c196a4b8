"""Every format gives the same points, can be copied, and is named for what it is if it cannot be read."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from saved import POINTS, read_saved
from scipy import sparse

from kmeans_engine import KMeansModel
from kmeans_engine.cli.copies.labelled import write_labelled
from kmeans_engine.tables import read
from kmeans_engine.tables.formats import json_records, stretches

ARRAY = np.array(POINTS)
TABLE = pa.table({"name": list("abcd"), "x": ARRAY[:, 0], "y": ARRAY[:, 1]})
CSV = b"name,x,y\na,0,1\nb,2,3\nc,20,21\nd,22,23\n"
ARFF = "@relation demo / @attribute x real / @attribute y real / @attribute class {0,100} / @data / "


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    return written(lambda file: pq.write_table(pa.table(columns), file))


def vecs(dtype):
    return b"".join(np.int32(2).tobytes() + row.astype(dtype).tobytes() for row in ARRAY)


def stream(file):
    with pa.ipc.new_stream(file, TABLE.schema) as writer:
        writer.write_table(TABLE, 3)


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("sales.csv", CSV)


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("sales.csv"))


def lines(records):
    return "\n".join(map(json.dumps, records))


SPARK_VECTORS = pa.array(
    [(0, 2, [1], [1.0]), *((1, None, None, row) for row in POINTS[1:])],
    pa.struct(
        {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    ),
)
FILES = {
    "bz2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd in two frames": b"".join(pa.compress(part, "zstd", asbytes=True) for part in (CSV[:20], CSV[20:])),
    "gzipped npy": gzip.compress(written(lambda file: np.save(file, ARRAY))),
    "npz": written(lambda file: np.savez_compressed(file, y=np.arange(4), X=ARRAY, about=np.array(["a" * 99] * 9))),
    "sparse npz": written(lambda file: sparse.save_npz(file, sparse.coo_matrix(ARRAY))),
    "fvecs": vecs("f4"),
    "ivecs": vecs("i4"),
    "bvecs": vecs("u1"),
    "feather": written(lambda file: pyarrow.feather.write_feather(TABLE, file)),
    "polars ipc": written(pl.from_arrow(TABLE).write_ipc),
    "arrow stream": written(stream),
    "json lines": lines({"id": 7 * x, "at": {"x": x, "y": y}, "tags": ["a"], "ok": True} for x, y in POINTS),
    "json with a late key": lines(
        [{"x": 0, "y": 1}, {"y": "3", "x": 2.0}, {"x": 20, "y": 21}, {"x": 22, "y": 23, "z": "a"}]
    ),
    "json document": json.dumps(TABLE.to_pylist(), indent=2),
    "json lists": lines(POINTS),
    "json vectors": lines({"text": "a", "n": 9, "v": row} for row in POINTS),
    "arff": ARFF + "0,1,0 / 2,3,100 / 20,21,0 / 22,23,100",
    "untidy arff": "% by hand / @RELATION 'a b' / @ATTRIBUTE\t'the x' NUMERIC % cm / @attribute note string / "
    "@attribute y integer[0,99] / @attribute c{a, 'b, c'} / @DATA / % first / 0, 'it\\'s, 5%', 1, a /  / "
    "2 \"b\" 3 'b, c' % second / {0 20, 2 21} / 22,?,23,?,",
    "parquet vectors": parquet(id=[1, 2, 3, 4], text=list("abcd"), n_tokens=[5, 9, 2, 7], embedding=POINTS),
    "fixed vectors": parquet(v=pa.array(POINTS, pa.list_(pa.float32(), 2))),
    "tensors": parquet(v=pa.FixedShapeTensorArray.from_numpy_ndarray(ARRAY)),
    "nested vectors": parquet(v=[[row] for row in POINTS]),
    "spark vectors": parquet(features=SPARK_VECTORS),
    "vectors in csv": "text,n,v / " + " / ".join(f'a,{9 - x},"{[x, y]}"' for x, y in POINTS),
    "printed by numpy": "v / " + " / ".join(str(row.astype(float)) for row in ARRAY),
    "unquoted vectors": " / ".join(f"word\t[{x}, {y}]" for x, y in POINTS),
    "tuples": " / ".join(f"({x}, {y})" for x, y in POINTS),
}


@pytest.mark.parametrize("kind", FILES)
def test_each_format_gives_the_points_and_is_copied(kind, monkeypatch):
    monkeypatch.setattr(stretches, "_STRETCH", 10)
    monkeypatch.setattr(json_records, "_LINES_IN_A_GLANCE", 1)
    data = read_saved(FILES[kind])
    assert np.asarray(data).tolist() == POINTS

    for suffix in (".csv", ".parquet", ".xlsx"):
        copy = written(partial(write_labelled, suffixes=[suffix], data=data, added={"cluster": np.array([0, 0, 1, 1])}))
        assert read_saved(copy, "copy", columns="cluster").points.ravel().tolist() == [0, 0, 1, 1]
        if kind != "sparse npz" and (suffix == ".parquet" or kind not in ("spark vectors", "nested vectors")):
            assert read("copy", columns=data.names).points.tolist() == POINTS


@pytest.mark.parametrize("kind", ["bz2", "xz", "zstd in two frames", "npz", "feather", "parquet vectors", "fvecs"])
def test_a_file_that_is_cut_short_says_so(kind):
    with pytest.raises(ValueError, match="cut short"):
        read_saved(FILES[kind][:-9], "table.fvecs")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        (pickle.dumps(ARRAY), "a Python pickle"),
        (b"SQLite format 3\x00", "an SQLite database"),
        (b"%PDF-1.7", "a PDF document"),
        (b"<!DOCTYPE html>\n<td>1,2</td>", "a web page"),
        (written(zipped), "a zip archive of sales.csv"),
        (written(tarred), "a tar archive"),
        (np.random.default_rng(0).bytes(999), "a binary file of unknown format"),
        (written(KMeansModel(POINTS).save), "a saved model"),
        (written(lambda file: np.savez(file, images=np.zeros((4, 2, 2)), y=np.arange(4))), "reshape"),
        (TABLE.to_pandas().to_json(), "holds a whole table in one record"),
        ('{"x": 1} / {"x": 2', "Row 2 is not whole JSON"),
        ('// by hand / {"x": 1} / {"x": 2}', "Row 1 lies above JSON.*skip_rows=1"),
        ("[1, 2] / [3, 4, 5]", "Row 2 is not a list of 2 values"),
        (ARFF + "0,1,0 / 2,3", "Row 7 has 2 cells"),
        (ARFF + "0,1,0 / ?,3,0", "missing: 1 in 'x'"),
        (ARFF.replace("y real", "y relational"), "Row 3 declares no attribute"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(content, message):
    with pytest.raises(ValueError, match=message):
        read_saved(content)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"v": POINTS, "a": [1, 5, 2, 7], "b": [4, 4, 0, 1]}, r"'v' \(vectors of length 2\).*columns=: v, a, b"),
        ({"v": POINTS, "w": POINTS}, "columns=: v, w"),
        ({"v": POINTS, "tokens": [[1], [2, 3], [4], [5]]}, "unequal lengths, such as 1 and 2.*columns=: v"),
    ],
)
def test_other_files_with_vectors_ask(columns, message):
    with pytest.raises(ValueError, match=message):
        read_saved(parquet(**columns))
    assert read("table", columns="v").points.tolist() == POINTS
    assert read("table", exclude=list(columns)[1:]).names == ["v[0]", "v[1]"]


def test_vectors_join_other_columns_in_the_order_asked_for():
    data = read_saved(
        parquet(a=[1, 5, 2, 7], v=[*POINTS[:3], None], b=[4, 4, 0, 1]), columns="b,v,a", drop_missing=True
    )
    assert data.points.tolist() == [[4, 0, 1, 1], [4, 2, 3, 5], [0, 20, 21, 2]]
    with pytest.raises(ValueError, match=r"missing: 1 in 'v'\."):
        read("table", columns="v")
    with pytest.raises(ValueError, match=r"Row 2, column 'v': '\.\.\.' is not a finite number"):
        read_saved("v / [1. 2. ... 9.] / [3. 4. ... 7.]")


@pytest.mark.parametrize("save", ["to_parquet", "to_feather"])
def test_columns_that_are_no_features_are_left_out(save):
    frame = pd.DataFrame(POINTS, pd.Index([70, 10, 50, 30], name="shop"), ["x", "y"])
    frame["stay"] = pd.to_timedelta([5, 1, 9, 2], "D")
    frame["month"] = pd.PeriodIndex(["2024-05", "2024-01", "2024-09", "2024-02"], freq="M")
    frame["size"] = pd.Categorical([10, 30, 10, 20])
    getattr(frame, save)("table")
    data = read("table")
    assert data.points.tolist() == POINTS
    assert data.left_out == {"stay": "a duration", "month": "a date or time", "size": "a category", "shop": "the index"}
    assert data.text_columns()["size"].to_pylist() == ["10", "30", "10", "20"]


def test_parquet_shards_are_matched_by_name_and_keep_their_partition():
    for name, part in {
        "day=2/part-10": TABLE[3:],
        "day=2/part-9": TABLE[2:3].select([2, 0, 1]),
        "day=1/a": TABLE[:2],
    }.items():
        Path("parts", name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(part, f"parts/{name}.parquet")
    Path("parts/_SUCCESS").touch()
    data = read("parts")
    assert (data.points.tolist(), data.text_columns()["day"].to_pylist()) == (POINTS, ["1", "1", "2", "2"])
    assert read(["parts/day=2/part-9.parquet", "parts/day=1/a.parquet"]).rows == 3

    Path("parts/day=2/z.parquet").write_bytes(parquet(name=["e"], x=[1.5], y=[np.inf]))
    with pytest.raises(ValueError, match=r"Row 1 of parts.day=2.z\.parquet, column 'y'"):
        read("parts")
    Path("parts/day=2/z.parquet").write_bytes(parquet(name=["e"], x=[1]))
    with pytest.raises(ValueError, match=r"z\.parquet has y;"):
        read("parts")
    Path("parts/day=2/z.parquet").write_bytes(parquet(name=["e"], x=[1], y=[2])[:-9])
    with pytest.raises(ValueError, match=r"z\.parquet is damaged"):
        read("parts")
    Path("parts/_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        read("parts")


def test_npy_shards_must_be_of_one_width():
    np.save("a.npy", ARRAY[:1].astype(np.int8))
    np.save("b.npy", ARRAY[:0])
    np.save("c.npy", ARRAY[1:] + 0.0)
    assert read(".").points.tolist() == POINTS
    np.save("labels.npy", np.arange(4))
    with pytest.raises(ValueError, match=r"labels\.npy has 1 columns, but a\.npy has 2"):
        read(".")


def workbook(rows, hidden=()):
    book = openpyxl.Workbook()
    lookup = book.create_sheet("Lookup")
    lookup.sheet_state = "hidden"
    for sheet, content in ((book.active, rows), (lookup, hidden)):
        for row in content:
            sheet.append(row)
    return written(book.save)


def test_a_hidden_sheet_is_read_only_by_name():
    assert read_saved(workbook([["x", "y"], *POINTS], hidden=[[5, 7, 9]] * 9)).points.tolist() == POINTS
    assert read("table", sheet="Lookup").shape == (9, 3)


def test_only_text_cells_can_leave_a_sheets_decimal_mark_in_doubt():
    assert read_saved(workbook([["x", "y"], [1.234, "20%"], [2.345, 0.3]])).points.tolist() == [
        [1.234, 0.2],
        [2.345, 0.3],
    ]
    assert read_saved(workbook([["x"], [1.234], ["1.234,5"]])).points.tolist() == [[1.234], [1234.5]]
    with pytest.raises(ValueError, match=r"Row 3, column 'x': '100\.000' may be 100\.000 or 100000"):
        read_saved(workbook([["x", "y"], [2.5, 1.5], ["100.000", 2]]))
    assert read("table", decimal=",").points.tolist() == [[2.5, 1.5], [100_000, 2]]
    assert read("table", decimal=".").points.tolist() == [[2.5, 1.5], [100, 2]]
