"""Work and memory as k grows, counted and not timed. And what a user sees of a long call."""

import itertools
import logging
import sys
import threading
import tracemalloc

import numpy as np
import pytest

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    FitCancelled,
    KMeansClustering,
    StreamingKMeans,
    calinski_harabasz_score,
    choose_k,
    davies_bouldin_score,
    squared_silhouette_score,
)

POINTS = np.random.default_rng(0).random((8000, 2))

CALLS = {
    "fit": lambda k: KMeansClustering(k, workers=1, stop="max-iterations(2)").fit(POINTS),
    "kmeans||": lambda k: KMeansClustering(k, workers=1, policy="kmeans||", stop="max-iterations(1)").fit(POINTS),
    "bisecting": lambda k: BisectingKMeansClustering(k // 2, workers=1).fit(POINTS),
    "stream": lambda k: StreamingKMeans(k, workers=1).update(POINTS),
    "davies-bouldin": lambda k: davies_bouldin_score(POINTS, np.arange(8000) % k, workers=1),
    "calinski-harabasz": lambda k: calinski_harabasz_score(POINTS, np.arange(8000) % k, workers=1),
    "silhouette": lambda k: squared_silhouette_score(POINTS, np.arange(8000) % k, workers=1),
}


@pytest.mark.parametrize("call", CALLS)
def test_no_table_of_k_by_k_is_held(call):
    """One of float32 would take 64 MB."""
    CALLS[call](400)
    tracemalloc.start()
    try:
        CALLS[call](4000)
        assert tracemalloc.get_traced_memory()[1] < 16e6
    finally:
        tracemalloc.stop()


def test_the_steps_of_bisecting_grow_in_proportion_to_k():
    def steps(k):
        """The lines of Python that are run."""
        counter, previous = itertools.count(), sys.gettrace()

        def trace(*_):
            next(counter)
            return trace

        sys.settrace(trace)
        try:
            BisectingKMeansClustering(k, workers=1).fit(POINTS[: 4 * k])
        finally:
            sys.settrace(previous)
        return next(counter)

    BisectingKMeansClustering(2000, workers=1).fit(POINTS)
    assert steps(2000) < 11 * steps(200)


@pytest.mark.parametrize("block", [POINTS, POINTS[:0]], ids=["rows", "empty"])
@pytest.mark.parametrize(
    "call",
    [
        KMeansClustering(3).fit,
        BisectingKMeansClustering(3).fit,
        lambda source, cancel: choose_k(source, [2, 3], cancel=cancel),
    ],
    ids=["fit", "bisecting", "choose_k"],
)
def test_a_cancel_does_not_wait_for_a_source_to_end(call, block):
    cancel, read = threading.Event(), []

    def source():
        for number in range(100):
            read.append(number)
            if number == 3:
                cancel.set()
            yield block

    with pytest.raises(FitCancelled):
        call(source(), cancel=cancel)
    assert read == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "clustering",
    [
        KMeansClustering(20, refine=Breathing()),
        KMeansClustering(20, policy="kmeans||"),
        KMeansClustering(20, sample=500),
        BisectingKMeansClustering(20),
    ],
    ids=["refine", "kmeans||", "sample", "bisecting"],
)
def test_only_the_users_own_iterations_are_logged(clustering, caplog):
    seen = []
    with caplog.at_level(logging.INFO, "kmeans_engine"):
        result = clustering.fit(POINTS, on_iteration=seen.append)
    assert caplog.messages == list(map(str, seen))
    assert [iteration.number for iteration in seen].count(1) == (2 if clustering.refine else 1)
    assert set(result.history) <= set(seen)


def test_the_start_of_a_stream_logs_nothing(caplog):
    with caplog.at_level(logging.INFO, "kmeans_engine"):
        StreamingKMeans(20).update(POINTS), StreamingKMeans(20, policy="kmeans||").update(POINTS)
    assert caplog.messages == []
