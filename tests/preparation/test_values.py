"""The types of column, and the forms of table, that a preparation reads."""

from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kmeans_engine import GivenCentroids, KMeansClustering, Preparation
from kmeans_engine.tables import read

KIND = KMeansClustering(2, prepare=Preparation(categories="kind", missing="mean"))
AMOUNTS = KMeansClustering(2, prepare=Preparation(categories=None, missing="mean", log=None))
DAYS = pd.to_datetime(["2024-01-01", "2024-02-01", None])
TENTHS = np.array([0.1, 0.3, np.nan])


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (pd.cut([1, 7, np.nan], [0, 5, 10]), ("(0, 5]", "(5, 10]")),
        (DAYS.to_period("M"), ("2024-01", "2024-02")),
        (DAYS, ("2024-01-01", "2024-02-01")),
        (pd.to_timedelta([1, 2, None], "h"), ("1:00:00", "2:00:00")),
        (np.float32(TENTHS), ("0.1", "0.3")),
        ([1, "a", pd.NA], ("1", "a")),
        (pd.Series([2**70, 2**70 + 1, None], dtype=object), (str(2**70), str(2**70 + 1))),
        ([UUID(int=1), UUID(int=2), None], (str(UUID(int=1)), str(UUID(int=2)))),
    ],
)
def test_a_category_has_the_values_that_the_frame_shows(column, values):
    result = KIND.fit(pd.DataFrame({"kind": column}))

    assert result.model.encoding.columns[0].values == values
    assert result.labels[0] == result.labels[2] != result.labels[1]


@pytest.mark.parametrize(
    "forms",
    [
        [DAYS.as_unit("ns"), DAYS.as_unit("s"), DAYS.date, DAYS.strftime("%Y-%m-%d"), pd.Categorical(DAYS)],
        [(DAYS + pd.Timedelta("1h")).as_unit(unit) for unit in ("ns", "us", "s")],
        [DAYS.tz_localize("UTC"), DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo").as_unit("s")],
        [(DAYS - DAYS[0]).as_unit(unit) for unit in ("ns", "s")],
        [DAYS.to_period("M"), DAYS.strftime("%Y-%m")],
        [TENTHS, np.float32(TENTHS), ["0.10", "0.3", None]],
    ],
)
def test_a_later_frame_may_hold_a_category_in_another_type(forms):
    encoding = KIND.fit(pd.DataFrame({"kind": forms[0]})).model.encoding
    expected = encoding.encode(pd.DataFrame({"kind": forms[0]}))

    assert (expected.sum(axis=1) == 1).all()
    for form in forms:
        frame = pd.DataFrame({"kind": form})
        np.testing.assert_array_equal(encoding.encode(frame), expected)
        np.testing.assert_array_equal(encoding.encode(pa.table(frame)), expected)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": pd.arrays.SparseArray([1, 3, np.nan])}),
        pd.DataFrame({"x": [Decimal(1), 3.0, pd.NA]}),
        pd.DataFrame({"x": [True, 3.0, None]}),
        pl.DataFrame({"x": pl.Series([1, 3, None], dtype=getattr(pl, "Int128", pl.Int64))}),  # its widest integer
        pl.DataFrame({"x": pl.Series([1, 3.0, None], dtype=pl.Object)}),
        np.array([[1], [3], [np.nan]], ">f8"),
        np.array([[1], [3], [np.nan]], np.longdouble),
        np.array([[1], [3], [np.nan]]).view(np.matrix),
        np.ma.masked_equal([[1], [3], [9]], 9),
    ],
)
def test_numbers_of_any_type_are_numbers(table):
    assert AMOUNTS.fit(table).points.take(np.arange(3)).tolist() == [[1], [3], [2]]


@pytest.mark.parametrize("times", [DAYS, DAYS + pd.Timedelta("1h"), DAYS.tz_localize("Asia/Tokyo")])
def test_a_file_and_a_frame_agree_on_times(times, tmp_path):
    frame = pd.DataFrame({"kind": times, "x": [1, 2, 3]})
    frame.to_parquet(tmp_path / "rows.parquet")
    data = read(tmp_path / "rows.parquet", keep_missing=True)

    for first, later in ((frame, data), (data, frame)):
        encoding = KIND.fit(first).model.encoding
        np.testing.assert_array_equal(encoding.encode(later), encoding.encode(first))


def test_an_interval_keeps_its_spelling_beside_a_gap():
    bands = pd.DataFrame({"kind": pd.cut([1, 7, np.nan], [0, 5, 10])})
    encoding = KIND.fit(bands[:2]).model.encoding

    assert encoding.encode(bands).tolist() == [[1, 0], [0, 1], [1, 0]]
    assert encoding.encode(pa.table(bands)).tolist() == [[1, 0], [0, 1], [1, 0]]


def test_a_frames_column_goes_by_its_label_where_that_is_a_number():
    frame = pd.DataFrame([[0, 5, 1.5], [1, 7, 2.5], [2, 7, 3.5]]).drop(columns=0)

    result = KMeansClustering(2, prepare=Preparation(categories=[1])).fit(frame)

    assert result.model.encoding.coordinates == ("1=7", "1=5", "2")
    np.testing.assert_array_equal(result.model.predict(frame), result.labels)


def test_a_model_takes_a_list_of_mappings_but_no_mapping_of_lists():
    frame = pd.DataFrame({"x": [0.0, 1.0], "y": [10.0, 11.0]})
    result = AMOUNTS.fit(frame)

    np.testing.assert_array_equal(result.model.predict(frame[["y", "x"]].to_dict("records")), result.labels)
    with pytest.raises(TypeError, match="several values under 'x'"):
        result.model.predict(frame.to_dict("list"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.LazyFrame({"x": [1, 2]}), "collect"),
        ({"x": [1, 2]}, "pass a frame"),
        ([{"x": 1}, {"x": 2}], "pass a frame"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=[1, "1"]), "same as text"),
        (pd.DataFrame({"x": [1j, 2]}), "'x' of points holds complex"),
        (pd.DataFrame({"x": [1, "a"]}), "'x' of points holds str"),
    ],
)
def test_other_tables_are_refused_with_the_cause(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        AMOUNTS.fit(table)


def test_a_fit_starts_from_encoded_rows():
    frame = pd.DataFrame({"kind": ["a", "b", "b"]})
    start = GivenCentroids(KIND.fit(frame).model.encoding.encode(frame[:2]))

    assert KMeansClustering(2, prepare=KIND.prepare, policy=start).fit(frame).labels.tolist() == [0, 1, 1]
