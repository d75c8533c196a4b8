"""What other programs write."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from commands import run
from saved import POINTS, read_saved

from kmeans_engine.tables import read
from kmeans_engine.tables.formats import columnar, stretches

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


@pytest.mark.parametrize("cell", ["1,200.00Cr", "▲300", "R300.00", "$1,000.00 USD", "1.2K", "15k", "3,5 M"])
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


def test_records_with_few_keys_in_common_are_refused():
    with pytest.raises(ValueError, match="few of their 5,000 keys in common"):
        read_saved("\n".join(json.dumps({f"word{row}": 1}) for row in range(5000)))


def test_sparse_vectors_are_filled_in_a_few_at_a_time(monkeypatch):
    def save(size):
        fields = {"type": [0] * 4, "size": [size] * 4, "indices": [[row] for row in range(4)], "values": [[1.0]] * 4}
        vectors = pa.record_batch(fields).to_struct_array()  # in Spark's order, where inferring a type may sort them
        pyarrow.parquet.write_table(pa.table({"x": [0.5, 2, 9, 4], "v": vectors}), "table")

    monkeypatch.setattr(columnar, "_MOST_FILLED_VALUES", 8)
    save(4)
    data = read("table")
    assert data.points.tolist() == np.eye(4).tolist()
    assert [len(batch.row_numbers) for batch in data.table.batches()] == [2, 2]
    save(2**18)
    with pytest.raises(ValueError, match=r"length 262,144\. Shorten them to 250,000"):
        read("table", columns="v")
    assert read("table", exclude="v").shape == (4, 1)


def test_a_name_may_look_like_a_number_beside_other_names():
    assert read_saved("inf,10K,age / 0.5,41,30 / 2.5,55,27").names == ["inf", "10K", "age"]
    with pytest.raises(ValueError, match="Row 1, column 'column1': 'inf' is not"):
        read_saved("inf,NA / 0.5,41 / 2.5,55")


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
    with pytest.raises(ValueError, match="Row 2 is marked 'Total', and is the sum"):
        read_saved(SHOPS.replace("y / ", "y / Total,45,49 / e,1,1 / "))
    assert len(read_saved(SHOPS.replace("y / ", "y / Total,40,9 / e,1,1 / "))) == 6


@pytest.mark.parametrize("stretch", [2**22, 9])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,0,1 / b,2,3 / Subtotal,2,4 / c,20,21 / d,22,23", "Row 4 is marked 'Subtotal'"),
        ("a,1,1 / b,2,3 / North Total,3,4 / c,20,21 / d,22,23 / South Total,42,44 / e,5,5", "Row 4 .* so are these: 7"),
        ("z,9,9 / Total North,3,4 / a,1,1 / b,2,3 / Total South,42,44 / c,20,21 / d,22,23", "Row 3 .* so are these: 6"),
    ],
)
def test_subtotals_in_the_middle(content, message, stretch, monkeypatch):
    monkeypatch.setattr(stretches, "_STRETCH", stretch)
    with pytest.raises(ValueError, match=message):
        read_saved(f"shop,x,y / {content}")


def test_a_name_in_the_middle_is_no_subtotal():
    assert len(read_saved("shop,x / a,9 / b,1 / c,2 / Total Wine,3 / d,20 / e,22")) == 6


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
