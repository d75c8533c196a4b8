"""Past a limit, or without the memory, the answer is a refusal that allocates nothing. Below, it is right."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from kmeans_engine import BisectingKMeansClustering, KMeansClustering, KMeansModel, StreamingKMeans, choose_k
from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.runtime import limits
from kmeans_engine.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans

FITS = {
    "fit": lambda points, k: KMeansClustering(k).fit(points),
    "bisecting": lambda points, k: BisectingKMeansClustering(k).fit(points),
    "streaming": lambda points, k: StreamingKMeans(k).update(points),
    "choose_k": lambda points, k: choose_k(points, [2, k]),
    "KMeans": lambda points, k: KMeans(k).fit(points),
    "BisectingKMeans": lambda points, k: BisectingKMeans(k).fit(points),
    "MiniBatchKMeans": lambda points, k: MiniBatchKMeans(k).fit(points),
}


def refuses(error, words, function, *arguments):
    tracemalloc.start()
    try:
        with pytest.raises(error, match=words):
            function(*arguments)
        return tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()


@pytest.fixture
def small_container(monkeypatch):
    monkeypatch.setattr(limits, "memory_left", lambda: 2**27)


def test_the_manual_states_the_limits():
    section = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8").partition("## Limits")[2]
    stated = {int(number.replace(",", "")) for number in re.findall(r"\d+(?:,\d{3})+", section)}
    assert stated == {value for name, value in vars(limits).items() if name.startswith("MOST_")}


def test_sizes_past_the_limits():
    tall, wide = sparse.coo_array((limits.MOST_ROWS + 1, 2)), sparse.csr_array((2, limits.MOST_COLUMNS + 1))
    assert refuses(ValueError, "2,000,000,001 rows, and the limit", KMeansClustering(2).fit, tall)
    assert refuses(ValueError, "16,777,217 columns", KMeansClustering(2).fit, wide)
    assert refuses(ValueError, "limit of 16,777,216 clusters", StreamingKMeans, limits.MOST_CLUSTERS + 1)
    assert refuses(ValueError, "limit of 16,777,216 clusters", KMeansModel, np.zeros((limits.MOST_CLUSTERS + 1, 1)))


@pytest.mark.usefixtures("small_container")
@pytest.mark.parametrize("door", FITS)
def test_dense_centroids_of_sparse_rows_must_fit(door):
    points = sparse.eye_array(500, 200_000, format="csr")
    assert refuses(MemoryError, "400 dense centroids of 200,000 columns .* 1.29 GB.* 0.13 GB", FITS[door], points, 400)


@pytest.mark.usefixtures("small_container")
@pytest.mark.filterwarnings("ignore:No clear clusters")
@pytest.mark.parametrize("door", FITS)
def test_columns_that_no_sparse_row_uses_count_only_in_the_start_and_the_result(door):
    points = sparse.eye_array(60, 200_000, format="csr")
    FITS[door](points, 30)  # five whole tables would take twice the room


@pytest.mark.usefixtures("small_container")
def test_a_sparse_fit_that_works_in_all_columns_counts_them_all():
    class Own(CentroidCalculator):
        pass

    few = sparse.eye_array(60, 200_000, format="csr")
    most = sparse.hstack([sparse.eye_array(50)] * 4000, format="csr")
    assert refuses(MemoryError, "0.27 GB", KMeansClustering(30, calculator=Own).fit, few)
    assert refuses(MemoryError, "0.27 GB", KMeansClustering(30).fit, most)


@pytest.mark.usefixtures("small_container")
def test_rows_copies_and_results_must_fit():
    model, points = KMeansModel(np.arange(2000.0)[:, None]), np.zeros((100_000, 1))
    assert refuses(MemoryError, "Clustering 20,000,000 rows", FITS["fit"], np.zeros((20_000_000, 1), np.float32), 2)
    assert refuses(MemoryError, "A copy of points", FITS["fit"], np.broadcast_to(1, (10**9, 8000)), 2)
    assert refuses(ValueError, "the limit is 2,000,000,000", FITS["fit"], np.broadcast_to(1, (10**12, 8)), 2)
    assert refuses(MemoryError, "`distances` takes about 1.60 GB", model.distances, points)
    assert refuses(MemoryError, "`nearest` takes about 1.20 GB", model.nearest, points, 1000)


def test_the_room_is_the_quota_less_what_is_held(monkeypatch):
    assert refuses(MemoryError, "can get only", KMeansModel(np.zeros((10**6, 1))).distances, np.zeros((10**7, 1)))
    monkeypatch.setattr(limits, "memory_quota", lambda: 2**32)
    before, held = limits.memory_left(), np.ones(2**24)
    assert before <= 2**32
    if Path("/proc/self/statm").exists():
        assert before - limits.memory_left() == pytest.approx(held.nbytes, rel=0.2)


def test_small_calls_do_not_ask_the_system(monkeypatch):
    monkeypatch.delattr(limits, "memory_left")
    points = np.random.default_rng(0).integers(99, size=(1000, 8))
    assert KMeansClustering(5).fit(points).model.distances(points).shape == (1000, 5)


@pytest.mark.parametrize(("d", "k"), [(2, 70_000), (8, 70_000), (30, 70_000), (limits.MOST_DENSE_COLUMNS, 20)])
def test_ids_and_columns_past_16_bits(d, k):
    rng = np.random.default_rng(0)
    centroids, wanted = rng.random((k, d)), k - 1 - rng.integers(min(k, 4000), size=70)
    points = centroids[wanted] + 1e-7 * rng.random((70, d))
    np.testing.assert_array_equal(KMeansModel(centroids).predict(points), wanted)
