"""The estimators keep to the limits on threads that scikit-learn keeps to."""

import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kmeans_engine import Breathing
from kmeans_engine.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans, k_means, kmeans_plusplus, threads

X = np.random.default_rng(0).random((60_000, 16))


@pytest.fixture(autouse=True)
def _eight_cpus(monkeypatch):
    monkeypatch.setattr("kmeans_engine.runtime.cpus.available_cpus", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


@pytest.fixture
def started(monkeypatch):
    """The threads that start during the test."""
    found = []
    start = threading.Thread.start

    def noted_start(thread):
        found.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", noted_start)
    return found


def test_no_thread_starts_under_a_limit_of_one(started):
    with threadpool_limits(1):
        for estimator in KMeans(8, refine=Breathing()), BisectingKMeans(8), MiniBatchKMeans(8):
            estimator.set_params(max_iter=2, tol=1e-4, random_state=0).fit(X, sample_weight=X[:, 0])
            estimator.predict(X)
            estimator.transform(X)
            estimator.score(X)
        estimator.partial_fit(X)
        k_means(X, 8, max_iter=2)
        kmeans_plusplus(X, 8)
        assert not started
        KMeans(64, max_iter=5, workers=2).fit(X)
        assert started


@pytest.mark.parametrize(("limit", "workers"), [(1, 1), (3, 3), (20, 8)])
def test_a_limit_caps_the_default_workers_while_it_lasts(limit, workers):
    with threadpool_limits(6):
        with threadpool_limits(limit):
            assert threads.default_workers() == workers
        assert threads.default_workers() == 6


def test_a_limit_on_blas_alone_does_not_count():
    if any(pool.get("threading_layer") == "openmp" for pool in threadpool_info()):
        pytest.skip("A BLAS on OpenMP, such as that of FAISS, passes its limit on to scikit-learn too.")
    with threadpool_limits(4), threadpool_limits(1, user_api="blas"):
        assert threads.default_workers() == 4


@pytest.mark.parametrize(("variable", "workers"), [("1", 1), ("2", 2), ("6", 4), ("0", 4), ("", 4)])
def test_a_worker_process_keeps_to_its_share_of_threads(monkeypatch, variable, workers):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    with threadpool_limits(4):
        assert KMeans()._workers == workers
        assert KMeans(workers=3)._workers == 3
