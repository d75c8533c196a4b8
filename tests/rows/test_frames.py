"""pandas and polars frames and Arrow tables."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import bits

from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel, Preparation
from kmeans_engine import sklearn as layer
from kmeans_engine.rows.frames import read_frame

each_library = pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"]
)
RNG = np.random.default_rng(0)
COLUMNS = {"mass": RNG.normal(size=300), "legs": RNG.integers(9, size=300), "flies": RNG.random(300) < 0.5}


@each_library
def test_a_frame_fits_like_its_array_and_is_matched_by_name(frame):
    array, file = np.column_stack(list(COLUMNS.values())), io.BytesIO()
    result = KMeansClustering(5).fit(frame(COLUMNS))
    assert bits(result) == bits(KMeansClustering(5).fit(array))
    result.model.save(file)
    model = KMeansModel.load(file)
    assert model.columns == ("mass", "legs", "flies")
    shuffled = frame({"name": ["x"] * 300} | dict(reversed(COLUMNS.items())))
    np.testing.assert_array_equal(model.predict(shuffled), result.labels)
    np.testing.assert_array_equal(model.predict(array), result.labels)


@each_library
def test_a_bad_column_is_named(frame):
    model = KMeansClustering(5).fit(frame(COLUMNS)).model
    with pytest.raises(ValueError, match="no column 'legs'"):
        model.predict(frame({"mass": [1.0], "flies": [True]}))
    for call in (KMeansClustering(1).fit, model.predict):
        with pytest.raises(TypeError, match="'legs'"):
            call(frame({"mass": [1.0], "legs": ["four"], "flies": [True]}))
        with pytest.raises(ValueError, match="missing value in row 1, column 'legs'"):
            call(frame({"mass": [1.0, 2.0], "legs": [4, None], "flies": [True, False]}))


@each_library
@pytest.mark.parametrize(("n", "d"), [(2500, 70), (30, 4000)])
def test_long_and_wide_frames_keep_every_value_in_place(frame, n, d):
    array, names = RNG.random((n, d), np.float32), [f"x{j}" for j in range(d)]
    table, found = read_frame(frame({name: array[:, j].copy() for j, name in enumerate(names)}), names[::-1])
    np.testing.assert_array_equal(table, array[:, ::-1], strict=True)
    assert list(found) == names[::-1]


@each_library
def test_a_long_frame_of_mixed_types_keeps_every_value_in_place(frame):
    array = RNG.integers(2, size=(17_000, 67)).astype(float)
    columns = {f"x{j}": column.astype(("f8", "i2", "?", "f4")[j % 4]) for j, column in enumerate(array.T)}
    np.testing.assert_array_equal(read_frame(frame(columns))[0], array, strict=True)


@each_library
@pytest.mark.parametrize("source", [list, iter])
def test_blocks_of_frames_are_matched_by_name(frame, source):
    top, rest = ({name: values[span] for name, values in COLUMNS.items()} for span in (slice(99), slice(99, None)))
    result = KMeansClustering(5).fit(source([frame(top), frame(dict(reversed(rest.items())))]))
    assert result.model.columns == tuple(COLUMNS)
    assert bits(result) == bits(KMeansClustering(5).fit(frame(COLUMNS)))


@each_library
def test_a_model_that_repeats_a_name_refuses_a_frame(frame):
    with pytest.raises(ValueError, match="'a' 2 times"):
        KMeansModel([[1.0, 2.0]], columns=["a", "a"]).predict(frame({"a": [1.0]}))


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table], ids=["pandas", "arrow"])
def test_a_frame_that_repeats_a_name_is_refused(frame):
    sound = frame(COLUMNS)
    names = ["mass", "mass", "flies"]
    repeating = sound.set_axis(names, axis=1) if frame is pd.DataFrame else sound.rename_columns(names)
    for settings in KMeansClustering(2), KMeansClustering(2, prepare=Preparation(missing="median")):
        for call in settings.fit, settings.fit(sound).model.predict:
            with pytest.raises(ValueError, match="repeats a column name"):
                call(repeating)
    for estimator in layer.KMeans, layer.MiniBatchKMeans, layer.BisectingKMeans:
        for call in estimator(2).fit, estimator(2).fit(sound).predict:
            with pytest.raises(ValueError, match="'mass' 2 times"):
                call(repeating)


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table], ids=["polars", "arrow"])
def test_the_first_column_that_holds_no_numbers_is_named(frame):
    columns = {"price": [Decimal("1.5")], "rate": [Decimal("0.125")], "sizes": [[1.0]], "words": [["a"]]}
    np.testing.assert_array_equal(read_frame(frame(columns), ["rate", "price"])[0], [[0.125, 1.5]])
    with pytest.raises(TypeError, match="Column 'sizes'"):
        read_frame(frame(columns))


def test_a_lazy_frame_must_be_collected():
    with pytest.raises(TypeError, match="collect"):
        KMeansClustering(2).fit(pl.LazyFrame(COLUMNS))


def test_pandas_particulars():
    array = RNG.random((50, 2))
    unnamed = KMeansClustering(3).fit(pd.DataFrame(array))
    assert unnamed.model.columns is None
    nullable = pd.DataFrame(array, columns=["a", "b"]).convert_dtypes()
    model = KMeansClustering(3).fit(nullable).model
    np.testing.assert_array_equal(model.predict(pd.DataFrame(array)), unnamed.labels)
    assert model.predict(nullable.iloc[7][["b", "a"]]) == unnamed.labels[7]
    nullable.loc[4, "b"] = pd.NA
    with pytest.raises(ValueError, match="row 4, column 'b'"):
        model.predict(nullable)
    with pytest.raises(ValueError, match="row 4, column 'b'"):
        model.predict(nullable.convert_dtypes(dtype_backend="pyarrow"))
    nested = pd.DataFrame(array, columns=pd.MultiIndex.from_product([["a"], ["x", "y"]]))
    assert bits(KMeansClustering(3).fit(nested.astype({("a", "x"): "Float64"}))) == bits(unnamed)


@pytest.mark.parametrize("arrow", [pa.Table.from_pandas, pa.RecordBatch.from_pandas])
def test_a_stored_pandas_index_is_not_clustered(arrow):
    filtered = pd.DataFrame(COLUMNS).query("mass > 0")
    result = KMeansClustering(5).fit(arrow(filtered))
    assert result.model.columns == tuple(COLUMNS)
    assert bits(result) == bits(KMeansClustering(5).fit(filtered))


@each_library
def test_integers_that_float64_rounds_are_taken(frame):
    assert KMeansClustering(1).fit(frame({"time": [2**60 + 1, 3 * 2**60]})).centroids == 2.0**61


def test_given_centroids_are_matched_to_a_frame_by_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)) * [1, 5, 25], columns=list("abc"))
    fits = [KMeansClustering(4, policy=GivenCentroids(frame[:4][list(order)])).fit(frame) for order in ("abc", "cab")]
    np.testing.assert_array_equal(fits[0].centroids, fits[1].centroids)
    assert fits[0].history[0].cost == fits[1].history[0].cost
    with pytest.raises(ValueError, match="centroids has no column 'b'"):
        KMeansClustering(4, policy=GivenCentroids(frame[:4].rename(columns={"b": "x"}))).fit(frame)


def test_objects_and_series_get_remedies_that_suit_them():
    frame = pd.DataFrame({"x": [1.0, 2.0]})

    with pytest.raises(TypeError, match="if they are numbers, convert"):
        KMeansClustering(1).fit(frame.astype(object))
    with pytest.raises(ValueError, match="to_frame"):
        KMeansClustering(1).fit(frame.x)
