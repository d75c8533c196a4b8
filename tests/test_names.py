"""The names and the order of clusters and of columns."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from kmeans_engine import KMeansClustering, Preparation
from kmeans_engine.sklearn import KMeans, MiniBatchKMeans

PLACES = pd.DataFrame(np.random.default_rng(0).uniform(-80, 80, (40, 2)), columns=["lat", "lon"])


@pytest.mark.parametrize("prepare", [None, Preparation(missing="mean")])
def test_names_need_an_order(prepare):
    model = KMeansClustering(2, prepare=prepare).fit(PLACES).model

    assert model.with_names(name for name in "ab").names == ("a", "b")
    assert model.with_columns(pd.Index(["a", "b"])).columns == ("a", "b")
    for names in ({"a", "b"}, "ab", 2):
        with pytest.raises(TypeError, match="list of strings"):
            model.with_names(names)
        with pytest.raises(ValueError, match="2 strings"):
            model.with_columns(names)


@pytest.mark.parametrize("order", [[0, 0, 1], [1, 0], [1, 2, 3], [0.0, 1.0, 2.0]])
def test_renumbering_takes_each_id_once(order):
    with pytest.raises(ValueError, match="each id from 0 to 2 once"):
        KMeansClustering(3).fit(PLACES).renumbered(order)


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
def test_a_frame_that_is_read_by_place_cannot_put_the_longitude_first(form):
    model = KMeansClustering(2, metric="haversine").fit(PLACES.to_numpy()).model
    calls = [
        model.predict,
        KMeansClustering.from_model(model).fit,
        KMeansClustering(2, metric="haversine", prepare=Preparation()).fit,
        KMeans(2, metric="haversine").fit,
        MiniBatchKMeans(2, metric="haversine").fit,
    ]
    for call in calls:
        call(form(PLACES))
        with pytest.raises(ValueError, match="latitude first"):
            call(form(PLACES[["lon", "lat"]]))
