"""What a result says of each row, and its other numberings."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array

from kmeans_engine import BisectingKMeansClustering, CentroidCalculator, KMeansClustering

ROWS = np.random.default_rng(0).normal(size=(400, 3)) * [1, 3, 9]


@pytest.mark.parametrize(
    ("settings", "kind"),
    [({}, np.asarray), ({}, csr_array), ({"standardize": True}, np.asarray), ({"metric": "cosine"}, np.asarray)],
)
def test_distances_and_representatives(settings, kind):
    result = KMeansClustering(6, **settings).fit(kind(ROWS))

    expected = result.model.distances(ROWS)[np.arange(400), result.labels]
    np.testing.assert_allclose(result.distances, expected, atol=1e-12)
    for n in (1, 3, 1000):
        for id_, found in enumerate(result.representatives(n)):
            own = np.flatnonzero(result.labels == id_)
            np.testing.assert_array_equal(found, own[np.argsort(expected[own])][:n])


def test_small_results_have_them_too():
    [result, *_] = KMeansClustering(2).fit_many([[[0.0], [2.0], [10.0]] * np.ones(1)] * 3)
    assert pickle.loads(pickle.dumps(result)).distances.tolist() == [1, 1, 0]
    assert result.by_size().with_names(["pair", "one"]).model.predict([11.0]) == 1


def test_a_cluster_by_its_id():
    result = KMeansClustering(4).fit(ROWS)
    np.testing.assert_array_equal(
        result.clusters[result.labels[0]].indices, np.flatnonzero(result.labels == result.labels[0])
    )
    assert [result.clusters[id_] for id_ in range(4)] == list(result.clusters.values())
    assert result.clusters.get(3) is result.clusters[3]
    for absent in (4, -1, "0"):
        assert absent not in result.clusters
        with pytest.raises(KeyError):
            result.clusters[absent]


@pytest.mark.parametrize("kind", [KMeansClustering, BisectingKMeansClustering])
def test_numbering_by_size_keeps_the_clusters_and_their_names(kind):
    result = kind(7).fit(ROWS).with_names(list("abcdefg"))

    ordered = result.by_size()

    assert ordered.sizes.tolist() == sorted(result.sizes, reverse=True)
    np.testing.assert_array_equal(np.take(ordered.model.names, ordered.labels), np.take(result.names, result.labels))
    np.testing.assert_array_equal(ordered.model.predict(ROWS), ordered.labels)


def test_numbering_by_size_gives_a_tied_row_the_lowest_id():
    rows = np.array([[-1.0], [1.0], [2.0], [2.0], [2.0]])
    result = KMeansClustering(2, policy="given([[0], [2]])").fit(rows)
    assert result.labels.tolist() == [0, 0, 1, 1, 1]
    assert result.by_size().labels.tolist() == result.by_size().model.predict(rows).tolist() == [1, 0, 0, 0, 0]


def test_numbering_by_size_keeps_the_labels_of_a_calculator():
    class ByIndex(CentroidCalculator):
        def assign(self, block, centroids):
            return (block.indices >= 100).astype(int)

    result = KMeansClustering(2, calculator=ByIndex).fit(ROWS).by_size()
    np.testing.assert_array_equal(result.labels, np.arange(400) < 100)


def test_a_trace_has_the_start_and_every_iteration():
    result = KMeansClustering(3, policy=lambda k, points, rng: points.take([0, 1, 2])).fit(ROWS, trace=True)

    assert result.trace.shape == (len(result.history) + 1, 3, 3)
    np.testing.assert_array_equal(result.trace[[0, -1]], [ROWS[:3], result.centroids])
    np.testing.assert_array_equal(result.by_size().trace[-1], result.by_size().centroids)
    assert KMeansClustering(3).fit(ROWS).trace is None
    with pytest.raises(ValueError, match=r"result\.tree"):
        BisectingKMeansClustering(3).fit(ROWS, trace=True)


@pytest.mark.parametrize(("names", "error"), [("abc", TypeError), ([1, 2, 3], TypeError), (["a", "b"], ValueError)])
def test_names_are_one_string_for_each_cluster(names, error):
    result = KMeansClustering(3).fit(ROWS)
    for named in (result, result.model):
        with pytest.raises(error, match="in order of id"):
            named.with_names(names)


def test_a_row_of_zero_weight_represents_no_cluster():
    result = KMeansClustering(1).fit([[0], [1], [2], [3]], [3, 0, 1, 0])

    assert result.representatives(3)[0].tolist() == [0, 2]
