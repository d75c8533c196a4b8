"""What other programs write."""

import json

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from commands import run
from saved import POINTS, read_saved

from kmeans_engine.tables import read

SHOPS = "shop,x,y / a,0,1 / b,2,3 / c,20,21 / d,22,23"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_cells(cells):
    return read_saved(" / ".join(["n,cell", *(f'3,"{cell}"' for cell in cells)]), exclude="n").points.tolist()


@pytest.mark.parametrize(
    ("cell", "value"), [("%12,5", 0.125), ("12\uff05", 0.12), ("\u200f1,200.00 \u200f₪", 1200), ("\u200e$3.50", 3.5)]
)
def test_amounts_of_other_scripts(cell, value):
    assert read_cells([cell, cell]) == [[value], [value]]


@pytest.mark.parametrize("cell", ["1,200.00Cr", "▲300", "R300.00", "$1,000.00 USD"])
def test_an_amount_that_is_not_read_is_not_taken_for_text(cell):
    with pytest.raises(ValueError, match=r"is not a finite number\. Correct the cell, or leave"):
        read_saved(f'x,amount / 1,"{cell}" / 5,"{cell}"')


@pytest.mark.parametrize(
    "form",
    [
        "[np.float64({}), np.float32({})]",
        "array([{}, {}], dtype=float32)",
        "tensor([[{}, {}]], device='cuda:0')",
        "c({}, {})",
        "[[{}, {}]]",
    ],
)
def test_printed_vectors(form):
    assert read_cells(form.format(*point) for point in POINTS) == POINTS


def test_vectors_that_numpy_cut_short():
    with pytest.raises(ValueError, match="cut short when they were printed"):
        read_cells(["[0.1 0.2 ... 0.3 0.4]"] * 2)


@pytest.mark.parametrize(
    "table",
    [
        {"columns": ["x", "y"], "index": [0, 1, 2, 3], "data": POINTS},
        {"schema": {}, "data": [{"x": 0, "y": 1}]},
        {"0": {"x": 0, "y": 1}, "1": {"x": 2, "y": 3}},
        {"x": {"4": 0, "7": 2}, "y": {"4": 1, "7": 3}},
    ],
)
def test_a_frame_in_one_json_record_is_refused(table):
    with pytest.raises(ValueError, match="a whole table in one record"):
        read_saved(json.dumps(table))


def test_orange_types_and_flags():
    rows = " / 0,1,5,6,7 / 2,3,8,9,4"
    assert read_saved("C#x,y,mS#a,cD#b,T#c" + rows).names == ["C#x", "y"]
    assert read_saved("x,y,a,b,c / c,c,c,t,s / ,,weight,," + rows).names == ["x", "y"]
    assert read_saved("S#1,S#2 / 0,1 / 2,3").names == ["S#1", "S#2"]


def test_the_remedy_for_row_names_works():
    table = '"x"\t"y" / "1"\t0\t1 / "7"\t2\t3'
    with pytest.raises(ValueError, match="start it with a separator"):
        read_saved(table)
    assert read_saved("\t" + table).points.tolist() == POINTS[:2]


@pytest.mark.parametrize("ending", [",44,48", "Total (4 shops),44,48", "South Total,42,44", "Итого,44,48"])
def test_totals_under_other_names(ending):
    with pytest.raises(ValueError, match=r"Row 6 .*Remove it"):
        read_saved(f"{SHOPS} / {ending}")


def test_a_total_in_the_first_row():
    with pytest.raises(ValueError, match="Row 2 is the sum of the rows below it"):
        read_saved(SHOPS.replace("y / ", "y / Total,45,49 / e,1,1 / "))
    assert len(read_saved(SHOPS.replace("y / ", "y / Total,40,9 / e,1,1 / "))) == 6


@pytest.mark.parametrize("ending", [",42,44", "Total Wine,90,48"])
def test_a_last_row_that_is_no_sum_stays(ending):
    assert len(read_saved(f"{SHOPS} / {ending}")) == 5


def test_an_arrow_stream_that_claims_a_huge_batch():
    table = pa.table({"x": [1.0, 2.0, 3.0, 4.0, 5.0]})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    content = sink.getvalue().to_pybytes().replace((40).to_bytes(8, "little"), (2**60).to_bytes(8, "little"))
    with pytest.raises(ValueError, match="table is damaged"):
        read_saved(content)


def test_a_pivot_table_may_have_numbers_for_names():
    table = "shop,7,9 / a,1.5,2.0 / b,8.0,9.0 / c,3.0,3.5"
    with pytest.raises(ValueError, match="Row 1 may be data, or a header of numbers"):
        read_saved(table)
    assert read_saved(table, header=True).names == ["7", "9"]


def test_categories_as_polars_saves_them():
    kinds = pa.DictionaryArray.from_arrays(pa.array([1, 0, 1, 0], pa.uint32()), pa.array(["a", "b"], pa.string_view()))
    pyarrow.feather.write_feather(pa.table({"x": [0.5, 2.5, 20.5, 22.5], "kind": kinds}), "table")
    assert read("table", categories="kind").points["kind"].to_pylist() == list("baba")
    run("fit table -k 2 -o copy.parquet")
    assert pyarrow.parquet.read_table("copy.parquet")["kind"].to_pylist() == list("baba")
