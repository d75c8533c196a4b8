"""float16, bfloat16, int8 and uint8 rows are read in place, and give the bits that their float32 copy gives."""

import gc
import tracemalloc

import numpy as np
import processes
import pytest
from commands import run

from kmeans_engine import (
    BisectingKMeansClustering,
    KMeansClustering,
    KMeansModel,
    PointSet,
    SizeLimits,
    StreamingKMeans,
    squared_silhouette_score,
    tables,
)
from kmeans_engine.rows.narrow import is_narrow, largest_narrow, widened
from kmeans_engine.runtime.limits import is_mapped

TYPES = ["float16", "bfloat16", "int8", "uint8"]


def dtype_of(name):
    return np.dtype(pytest.importorskip("ml_dtypes").bfloat16 if name == "bfloat16" else name)


def rows_of(name, n, d):
    rng = np.random.default_rng(d)
    values = (rng.normal(size=(12, d))[rng.integers(12, size=n)] + rng.normal(size=(n, d))) * 12
    rows = np.clip(values + 100 * (name == "uint8"), -128 * (name != "uint8"), 127).astype(dtype_of(name))
    rows[~rows.any(axis=1)] = 1  # a direction for the cosine metric
    assert is_narrow(rows)
    return rows


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours.centroids, theirs.centroids)
    np.testing.assert_array_equal(ours.labels, theirs.labels)
    assert ours.cost == theirs.cost


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("d", [1, 3, 4, 7, 15, 16, 17, 40])
def test_every_value_is_widened_exactly(name, d):
    dtype = dtype_of(name)
    every = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    for rows in (np.resize(every, (len(every) // d + 1, d)), np.resize(every, (len(every), d + 1))[::-1, 1:]):
        wide = rows.astype(np.float32)
        np.testing.assert_array_equal(widened(rows), wide)
        np.testing.assert_array_equal(np.signbit(widened(rows)), np.signbit(wide))


def test_float16_is_widened_exactly_without_an_instruction_for_it(monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    script = """
        import numpy as np
        from kmeans_engine.kernels.compiler.levels import FAMILY
        from kmeans_engine.rows.narrow import widened
        for d in (1, 4, 16):
            rows = np.arange(2**16).astype(np.uint16).view(np.float16).reshape(-1, d)[::-1]
            assert np.array_equal(widened(rows), rows.astype(np.float32), equal_nan=True)
            assert np.array_equal(np.signbit(widened(rows)), np.signbit(rows))
        print(FAMILY)
    """
    assert processes.run(script) == "portable"


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("values", [[1, 2], [-3, 2], [-2, 3], [-128, -1], [0, 0]])
def test_the_largest_magnitude(name, values):
    rows = np.array([values]).astype(dtype_of(name))
    assert largest_narrow(rows) == np.abs(rows.astype(float)).max()


SHAPES = [(20_000, 2, 5), (20_000, 2, 300), (9000, 12, 40), (6000, 50, 30), (3000, 130, 100)]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("case", "shape"), list(enumerate(SHAPES)))
def test_fits_and_models_give_the_bits_of_float32(case, shape, metric):
    n, d, k = shape
    rows = rows_of(TYPES[(case + (metric == "cosine")) % 4], n, d)
    wide = rows.astype(np.float32)
    weights = np.random.default_rng(0).integers(3, size=n) if case % 2 else None
    settings = {"metric": metric, "stop": "max-iterations(12)"}

    result = KMeansClustering(k, workers=2, **settings).fit(rows, weights)

    assert_same(result, KMeansClustering(k, workers=1, **settings).fit(wide, weights))
    model = result.model
    np.testing.assert_array_equal(model.predict(rows), result.labels)
    np.testing.assert_array_equal(model.distances(rows), model.distances(wide))
    np.testing.assert_array_equal(model.nearest(rows, 2), model.nearest(wide, 2))
    assert model.cost(rows) == model.cost(wide)
    scores = [squared_silhouette_score(each, result.labels, metric=metric) for each in (rows, wide)]
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    "settings",
    [
        {"standardize": True},
        {"sample": 1500},
        {"metric": "manhattan"},
        {"policy": "kmeans||"},
        {"size_limits": SizeLimits.equal()},
    ],
    ids=str,
)
def test_other_settings_give_the_bits_of_float32(settings):
    rows = rows_of("int8", 4000, 20)
    clustering = KMeansClustering(6, stop="max-iterations(4)", **settings)
    assert_same(clustering.fit(rows), clustering.fit(rows.astype(np.float32)))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_bisecting_and_streams_give_the_bits_of_float32(metric):
    rows = rows_of("float16", 5000, 120)
    wide = rows.astype(np.float32)
    assert_same(*(BisectingKMeansClustering(5, metric=metric).fit(each) for each in (rows, wide)))
    weights = np.random.default_rng(0).integers(3, size=len(rows))
    streams = [StreamingKMeans(8, metric=metric).update(each).update(each[::-1], weights) for each in (rows, wide)]
    assert streams[0].model == streams[1].model


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_mapped_rows_with_gaps_are_not_copied(tmp_path, metric):
    np.save(tmp_path / "rows.npy", np.tile(rows_of("uint8", 4000, 68), (50, 1)))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")[:, 4:]
    clustering = KMeansClustering(100, stop="max-iterations(2)", metric=metric, workers=1)
    clustering.fit(rows[:9000]).model.predict(rows[:9000])  # loads the kernels

    tracemalloc.start()
    try:
        result = clustering.fit(rows)
        result.model.predict(rows, workers=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 4 * rows.size
    assert np.shares_memory(result.points.blocks.stored.array, rows)
    assert "data" not in vars(result.points.blocks.stored)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_named(name, value, word):
    rows = rows_of(name, 40_000, 30)
    rows[39_000, 7] = value
    for call in (PointSet, KMeansModel(np.eye(30)).predict):
        with pytest.raises(ValueError, match=f"{word}.* in row 39000, column 7"):
            call(rows)


def test_blocks_keep_their_rows_alive():
    blocks = PointSet(rows_of("int8", 4000, 20)).blocks.cut(1.0).blocks
    gc.collect()
    stager, stored = blocks.requests.base.holding
    assert stager.address == blocks.stager
    assert stored.shape == (4000, 20)


def test_a_few_bfloat16_values_are_numbers_too():
    rows = np.array([[0, 1], [9, 8]]).astype(dtype_of("bfloat16"))
    assert KMeansModel(rows).predict(rows[1]) == 1


def test_a_tensor_is_read_in_place_too():
    rows = rows_of("float16", 4000, 20)

    class Tensor:
        ndim = 2
        __dlpack__ = rows.__dlpack__

        def __array__(self, dtype=None, copy=None):
            return rows

    assert np.shares_memory(PointSet(Tensor()).blocks.stored.array, rows)
    assert np.shares_memory(KMeansModel(rows[:3]).read(Tensor())[0].array, rows)


@pytest.mark.parametrize("name", ["rows.npy", "rows.bvecs"])
def test_files_are_read_in_place(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    rows = rows_of("uint8", 4000, 20)
    np.save("rows.npy", rows)
    np.c_[np.full((len(rows), 1), 20, "<i4").view(np.uint8), rows].tofile("rows.bvecs")
    data = tables.read(name)
    assert PointSet(data).blocks.stored.narrow
    assert is_mapped(data.points)

    run(f"fit {name} -k 4 --model model.npz")

    np.save("wide.npy", rows.astype(np.float32))
    run("fit wide.npy -k 4 --model wide.npz")
    assert KMeansModel.load("model.npz") == KMeansModel.load("wide.npz")
