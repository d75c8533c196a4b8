"""What every point set, its row values and its assigner must do, against plain numpy.

The points in this process take the tests here. Spark's take them in tests/spark/local/, which has a session.
Nearly every call is a job there, so each test makes few.
"""

from typing import NamedTuple

import numpy as np
import oracle
import pytest
from scipy.sparse import csr_array, issparse

from kmeans_engine import CentroidCalculator, PointSet
from kmeans_engine.engine.multiset import MergedMultiset
from kmeans_engine.engine.threads import assigner_for
from kmeans_engine.points.values import NearestDistances
from kmeans_engine.workers.pool import WorkerPool

START = [3, 10, 20]
"""The rows that serve as first centroids."""


class Case(NamedTuple):
    """A point set, and the rows and weights that it should hold."""

    points: PointSet
    rows: np.ndarray
    weights: np.ndarray

    def squares(self, centroids):
        return oracle.squares(self.rows, centroids, self.points.scale)


def rows_and_weights(n):
    """Half the values are zero, and some weights. Rows 1 and n - 1 are the same far point, and row 2 is farther."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n, 6)) * (rng.random((n, 6)) < 0.5)
    rows[:, 0] += 1 + rng.random(n)
    weights = rng.integers(4, size=n) / 3
    rows[[1, -1]] = -30
    weights[[1, -1]] = 1
    rows[2] = -40
    weights[2] = 0
    return rows, weights


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def dense(rows):
    return rows.toarray() if issparse(rows) else rows


def rows_at_shares(masses, shares):
    return np.searchsorted(np.cumsum(masses), shares * masses.sum(), "right")


class Contract:
    """A subclass supplies the fixture `case`."""

    def test_it_describes_its_rows(self, case):
        points, rows, weights = case
        assert (len(points), points.dimension) == rows.shape
        assert points.total_weight == pytest.approx(weights.sum())
        assert points.weighted == (weights != 1).any()
        assert points.extent >= np.abs(rows * points.scale).max()
        assert points.most_entries >= np.count_nonzero(rows, axis=1).max()

    def test_it_gives_rows_by_index(self, case):
        points, rows, weights = case
        wanted = np.array([[-1, 5], [1, 5]])
        taken = points.take(wanted)
        assert taken.dtype == np.float64
        close(taken, rows[wanted])
        close(points.weights_at(wanted), weights[wanted])
        close(points.take_distinct(wanted.ravel()), rows[[-1, 5]])
        with pytest.raises(IndexError):
            points.take([len(rows)])

    def test_it_makes_other_sets(self, case):
        points, rows, weights = case
        mask = np.arange(len(rows)) % 7 == 1
        part = points.subset(mask).gathered()
        close(part.take(np.arange(len(part))), rows[mask])
        assert part.total_weight == pytest.approx(weights[mask].sum())
        other = points.like(rows[:9], np.arange(9))
        assert (other.metric, other.sparse) == (points.metric, points.sparse)
        close(other.nearest(rows[START]).total, np.arange(9) @ case.squares(rows[START])[:9].min(axis=1))

    def test_its_blocks_cover_the_rows_in_order(self, case):
        points, rows, weights = case
        blocks = list(points.map(lambda block: (block.start, block.rows, block.weights, block.indices)))
        starts, tables, block_weights, indices = zip(*blocks, strict=True)
        assert len(starts) > 1
        assert list(starts) == np.cumsum([0, *map(len, block_weights)])[:-1].tolist()
        close(np.concatenate([dense(table) for table in tables]), rows)
        close(np.concatenate(block_weights), weights)
        assert (np.diff(np.concatenate(indices)) > 0).all()
        assert points.fold(lambda block: [block.start]) == list(starts)

    def test_it_draws_by_weight(self, case):
        points, _, weights = case
        indices, probabilities = points.draw(40, np.random.default_rng(1))
        np.testing.assert_array_equal(indices, rows_at_shares(weights, np.random.default_rng(1).random(40)))
        close(probabilities, weights[indices] / weights.sum())

    def test_row_values(self, case):
        points, rows, weights = case
        values = points.values(lambda block: (block.start + np.arange(len(block.weights))) % 5).apply(np.square)
        expected = (np.arange(len(rows)) % 5) ** 2
        masses = weights * expected
        assert values.total == pytest.approx(masses.sum())
        close(values.at([-2, 4, 4]), expected[[-2, 4, 4]])

        indices, probabilities = values.draw(40, np.random.default_rng(1))
        np.testing.assert_array_equal(indices, rows_at_shares(masses, np.random.default_rng(1).random(40)))
        close(probabilities, masses[indices] / masses.sum())

        chances = np.random.default_rng(np.random.default_rng(2).integers(2**63)).random(len(rows))
        winners = np.flatnonzero(chances < 30 * masses / masses.sum())
        np.testing.assert_array_equal(values.sample(30, np.random.default_rng(2)), winners)

    def test_row_values_refuse_what_cannot_be_drawn_from(self, case):
        with pytest.raises(ValueError, match="zero or more"):
            case.points.values(lambda block: -np.ones(len(block.weights))).at([0])
        with pytest.raises(ValueError, match="draw only while"):
            case.points.ones().apply(np.zeros_like).draw(1, np.random.default_rng(0))

    def test_nearest_distances(self, case):
        points, rows, weights = case
        centroids = rows[[*START, 30]]
        nearest = points.nearest(centroids[:1])
        nearest.add(centroids[1:3])
        nearest.add(centroids[3:])
        table = case.squares(centroids)
        squares = table.min(axis=1)
        assert nearest.count == 4
        close(nearest.centroids, centroids)
        close(nearest.total, weights @ squares)
        close(nearest.cluster_weights, np.bincount(table.argmin(axis=1), weights))

        _, first_copies = np.unique(rows, axis=0, return_index=True)
        eligible = np.sort(first_copies[weights[first_copies] > 0])
        farthest = eligible[np.argsort(-squares[eligible], kind="stable")[:4]]
        indices, values = nearest.largest(4)
        np.testing.assert_array_equal(indices, farthest)
        close(values, squares[farthest])

    def test_candidates(self, case):
        points, rows, weights = case
        nearest = points.nearest(rows[START])
        squares = case.squares(rows[START]).min(axis=1)
        stock = nearest.candidates(6, np.random.default_rng(1))
        drawn = rows_at_shares(weights * squares, np.random.default_rng(1).random(6))
        close(stock.squares(), squares[drawn])
        assert stock.draw(2).tolist() == [0, 1]

        lowered = np.minimum(squares[:, None], case.squares(rows[drawn[:2]]))
        close(stock.gains([0, 1]), weights @ (squares[:, None] - lowered))
        stock.add(1)
        close(nearest.centroids, rows[[*START, drawn[1]]])
        close(stock.squares(), lowered[drawn, 1])
        close(nearest.total, weights @ lowered[:, 1])
        assert stock.draw(5) is None

    def test_growing_picks_the_rows_of_the_plain_loop(self, case):
        points, rows, weights = case
        nearest = points.nearest(rows[:1])
        nearest.grow(3, 2, np.random.default_rng(1))
        plain = PointSet(rows, weights, metric=points.metric).nearest(rows[:1])
        NearestDistances.grow(plain, 3, 2, np.random.default_rng(1))
        assert nearest.count == 3
        close(nearest.centroids, plain.centroids)

    def test_its_assigner(self, case):
        self.check_assigner(case, CentroidCalculator)

    def check_assigner(self, case, calculator):
        points, rows, weights = case
        assigner = assigner_for(points, rows[START], calculator, False)
        clusters = MergedMultiset(np.zeros((3, rows.shape[1])), points, spherical=False)

        def check_clusters():
            close(clusters.weights, np.bincount(labels, weights))
            np.testing.assert_array_equal(clusters.counts, np.bincount(labels[weights > 0]))
            means = [np.average(rows[labels == id], axis=0, weights=weights[labels == id]) for id in range(3)]
            close(clusters.place(centroids, to_means=True).centroids, means)

        for centroids in (rows[START], rows[[3, 10, 30]]):  # the second pass merges only the rows that move
            assigner.assign(clusters, centroids)
            labels = case.squares(centroids).argmin(axis=1)
            np.testing.assert_array_equal(assigner.centroids, centroids)
            check_clusters()

        wanted = np.array([True, False, True])
        clusters.forget(wanted, centroids[wanted])
        assigner.recount(clusters, wanted)
        check_clusters()
        np.testing.assert_array_equal(assigner.sizes(), np.bincount(labels))
        others = rows[[4, 5, 6]]
        every = np.arange(len(rows))
        close(assigner.squares(others).at(every), case.squares(others)[every, labels])
        return assigner, labels


class TestInThisProcess(Contract):
    @pytest.fixture(scope="class", params=["memory", "unweighted float32", "subset", "sparse", "mapped", "cosine"])
    @staticmethod
    def case(request, tmp_path_factory):
        rows, weights = rows_and_weights(30_000)
        with WorkerPool(2) as pool:
            match request.param:
                case "memory":
                    points = PointSet(rows, weights, pool=pool)
                case "unweighted float32":
                    points = PointSet(rows.astype(np.float32), pool=pool)
                    rows = rows.astype(np.float32).astype(np.float64)
                    weights = np.ones(len(rows))
                case "subset":
                    whole = PointSet(np.repeat(rows, 2, axis=0), np.repeat(weights, 2), pool=pool)
                    points = whole.subset(np.arange(1, len(whole), 2))
                case "sparse":
                    points = PointSet(csr_array(rows), weights, pool=pool)
                case "mapped":
                    path = tmp_path_factory.mktemp("mapped") / "rows.npy"
                    np.save(path, rows)
                    points = PointSet(np.load(path, mmap_mode="r"), weights, pool=pool)
                case "cosine":
                    points = PointSet(rows, weights, metric="cosine", pool=pool)
                    rows = points.take(np.arange(len(rows)))
                    close(np.linalg.norm(rows, axis=1), 1)
            yield Case(points, rows, weights)

    @pytest.mark.parametrize("calculator", [CentroidCalculator, type("PlugIn", (CentroidCalculator,), {})])
    def test_its_assigner(self, case, calculator):
        assigner, labels = self.check_assigner(case, calculator)
        np.testing.assert_array_equal(assigner.labels, labels)
