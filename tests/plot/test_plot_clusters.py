"""The pictures of clusters and of scores show the right things in the right places."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from oracle import KINDS

from kmeans_engine import BisectingKMeansClustering, KMeansClustering, choose_k, plot


def fit(n, d, k=4, kind="clustered", **settings):
    points = KINDS[kind](np.random.default_rng(0), n, d)
    return points, KMeansClustering(k, **settings).fit(points)


def rendered(figure):
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return figure


def test_two_columns_are_drawn_as_they_are_under_their_names():
    (points, result), ax = fit(200, 2), Figure().subfigures(1, 2)[0].add_subplot()

    figure = rendered(plot.scatter(result, columns=[r"$\broken$", 7], ax=ax))

    dots, centroids = ax.collections
    assert figure.axes == [ax]
    np.testing.assert_array_equal(dots.get_offsets(), points)
    np.testing.assert_array_equal(centroids.get_offsets(), result.centroids)
    assert len(np.unique(np.column_stack([dots.get_facecolors(), result.labels]), axis=0)) == 4
    assert len(np.unique(dots.get_facecolors(), axis=0)) == 4
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$\broken\$", "7")


@pytest.mark.parametrize("standardize", [False, True])
def test_more_columns_are_projected_on_their_principal_axes(standardize):
    points, result = fit(300, 6, standardize=standardize)

    dots = plot.scatter(result).axes[0].collections[0].get_offsets()

    variances = np.linalg.eigvalsh(np.cov((points * result.model.scale).T))[::-1]
    np.testing.assert_allclose(np.cov(dots.T), np.diag(variances[:2]), atol=1e-9)


def test_many_points_become_an_image_that_shows_a_lone_one():
    points = np.vstack([np.random.default_rng(0).random((100_000, 2)), [[2, 0.5]]])

    ax = rendered(plot.scatter(KMeansClustering(50).fit(points))).axes[0]

    opacity = ax.images[0].get_array()[..., 3]
    rows, columns = opacity[:, 250:].nonzero()
    assert (len(rows), len(ax.collections)) == (1, 1)
    assert (rows[0], columns[0] + 250) == pytest.approx((200, 388), abs=1)


def test_far_points_are_counted_and_do_not_squeeze_the_rest():
    points = np.vstack([np.random.default_rng(0).random((2000, 2)), [[1e6, 0]]])
    ax = plot.scatter(KMeansClustering(3).fit(points)).axes[0]
    assert ax.get_xlim()[1] < 2
    assert "out of view: 1 of the points, 1 of the centroids" in ax.get_title()


@pytest.mark.parametrize("points", [[[1.0]], [[1.0, 2, 3]], [[0.0], [5]], np.ones((5, 2)), np.eye(2, 9) + 1e15])
def test_degenerate_points_are_in_view(points):
    ax = rendered(plot.scatter(KMeansClustering(1).fit(points))).axes[0]
    assert len(ax.collections[0].get_offsets()) == len(points)


def test_side_by_side_shares_one_view():
    result = BisectingKMeansClustering(50).fit(fit(500, 5)[0])
    axes = rendered(plot.side_by_side(result.cut(k) for k in (5, 10, 20, 50))).axes
    assert [len(ax.collections[1].get_offsets()) for ax in axes] == [5, 10, 20, 50]
    assert len({(ax.get_xlim(), ax.get_ylim()) for ax in axes}) == 1


def test_scores_are_drawn_against_k():
    choice = choose_k(fit(400, 6)[0], range(1, 16))
    figure = rendered(plot.scores_against_k(choice))
    assert figure.get_suptitle() == choice.verdict
    for ax, name in zip(figure.axes, ["cost", "silhouette", "calinski_harabasz", "davies_bouldin"], strict=True):
        np.testing.assert_array_equal(ax.lines[0].get_xydata(), [(r.k, getattr(r, name)) for r in choice.records])
        assert ax.lines[1].get_xdata()[0] == choice.k


def test_bad_arguments_are_named():
    points, result = fit(20, 3)
    with pytest.raises(ValueError, match="3 columns"):
        plot.scatter(result, columns=["a"])
    with pytest.raises(TypeError, match="ndarray"):
        plot.scatter(points)
    with pytest.raises(ValueError, match="0 clusterings"):
        plot.side_by_side([])
