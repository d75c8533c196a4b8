"""Settings as plain data."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    CentroidCalculator,
    GivenCentroids,
    KMeansClustering,
    KMeansParallel,
    MovingPointRate,
    Patience,
    Preparation,
)

TABLE = pd.DataFrame({"x": [0.1, 0.3, 5, 7], "kind": list("aabb")})


def through_json(settings):
    return type(settings).from_dict(json.loads(json.dumps(settings.to_dict(), allow_nan=False)))


@pytest.mark.parametrize(
    "settings",
    [
        KMeansClustering(np.int64(3)),
        KMeansClustering(3, policy=KMeansParallel(), stop=Patience(MovingPointRate(0.1)) | "time-limit(2)", seed=None),
        KMeansClustering(3, refine=Breathing(2), restarts=4, sample=100, workers=7, standardize=np.True_),
        KMeansClustering(2, policy=GivenCentroids(pd.DataFrame({"b": [0.1, 1 / 3], "a": [2, 3]})), metric="cosine"),
        KMeansClustering(2, prepare=Preparation(["kind"], "median", ["x"])),
        BisectingKMeansClustering(4, split="largest"),
    ],
    ids=range(6),
)
def test_settings_read_back_equal(settings):
    assert through_json(settings) == settings == type(settings)(**settings.to_dict())


def test_a_refit_reads_back_equal():
    model = KMeansClustering(2, prepare={"categories": ["kind"]}, standardize=True).fit(TABLE).model
    settings = KMeansClustering.from_model(model.with_names(["a", "b"]), k=3, refine="breathing")
    assert through_json(settings) == settings != KMeansClustering.from_model(model, k=3, refine="breathing")


def test_the_forms_are_those_that_a_person_would_write():
    written = {"k": 3, "stop": "max-iterations(5)", "refine": "breathing(effort=2)"}
    assert KMeansClustering(**written).to_dict() == written
    assert KMeansClustering(3, refine="breathing", calculator="nearest") == KMeansClustering(3, refine=Breathing())


@pytest.mark.parametrize(
    ("name", "value"),
    [("stop", lambda history: True), ("policy", lambda k, points, rng: 0), ("calculator", partial(CentroidCalculator))],
)
def test_a_plug_in_without_a_name_is_refused(name, value):
    with pytest.raises(ValueError, match=f"{name}=.*register it"):
        KMeansClustering(3, **{name: value}).to_dict()


@pytest.mark.parametrize("refine", ["breath", "breathing(effort=0)", "breathing(depth=1)", "breathing(", True])
def test_bad_refinements_are_refused(refine):
    with pytest.raises((ValueError, TypeError), match=r"(?i)breathing|effort"):
        KMeansClustering(3, refine=refine)


@pytest.mark.parametrize(("variable", "workers"), [("3", 3), (" 2,4", 2), ("64", 8), ("0", 8), ("", 8), ("all", 8)])
def test_omp_num_threads_lowers_the_default_workers(monkeypatch, variable, workers):
    monkeypatch.setattr("kmeans_engine.runtime.cpus.available_cpus", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert KMeansClustering(2).workers == KMeansClustering(2, workers=None).workers == workers
    assert KMeansClustering(2, workers=5).workers == 5
