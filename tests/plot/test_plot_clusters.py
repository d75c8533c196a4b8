"""The pictures of clusters and of scores show the right things in the right places."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from oracle import KINDS
from processes import run
from scipy.sparse import csr_array

from kmeans_engine import BisectingKMeansClustering, KMeansClustering, Preparation, choose_k, plot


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


def test_the_legend_gives_each_colour_its_name_and_size():
    result = fit(200, 2, k=30)[1].with_names([f"_${n}$" for n in range(30)])

    ax = rendered(plot.scatter(result)).axes[0]

    legend = ax.get_legend()
    assert legend.get_texts()[7].get_text() == rf"7 _\$7\$: {result.sizes[7]} rows"
    colours = np.array([to_rgb(handle.get_color()) for handle in legend.legend_handles])
    assert len(np.unique(colours, axis=0)) == 30
    np.testing.assert_allclose(ax.collections[0].get_facecolors()[:, :3], colours[result.labels])


def test_a_principal_axis_names_its_main_columns():
    first, second, noise = np.random.default_rng(0).normal(size=(3, 500))
    frame = pd.DataFrame({"noise": noise, "debt": -8 * first, "income": 9 * first, "age": 4 * second})
    ax = plot.scatter(KMeansClustering(3).fit(frame)).axes[0]
    assert [label.splitlines()[1] for label in (ax.get_xlabel(), ax.get_ylabel())] == [
        "more income; less debt",
        "more age",
    ]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_two_columns_are_chosen_by_name_or_place(form):
    points = fit(100, 5)[0]
    result = KMeansClustering(3).fit(form(points))

    ax = plot.scatter(result, columns=list("abcde"), x="d", y=1).axes[0]

    np.testing.assert_array_equal(ax.collections[0].get_offsets(), points[:, [3, 1]])
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), result.centroids[:, [3, 1]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("d", "b")


def test_a_logged_column_keeps_its_unit_and_a_category_gets_strips():
    frame = pd.DataFrame({"plan": ["free", "free", "gold"], "age": [1, 2, 3], "spend": [0, 10, 1000]})
    result = KMeansClustering(2, prepare=Preparation(categories=["plan"], log=["spend"])).fit(frame)

    ax = rendered(plot.scatter(result, x="spend", y="plan")).axes[0]

    x, y = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(x, frame["spend"])
    assert [ax.get_yticklabels()[round(strip)].get_text() for strip in y] == list(frame["plan"])


def test_places_are_drawn_as_a_map_that_the_date_line_does_not_part():
    result = KMeansClustering(2, metric="haversine").fit([[-17.0, 177], [-18, 178], [-16, -179]])
    dots = plot.scatter(result).axes[0].collections[0].get_offsets()
    np.testing.assert_array_equal(dots, [[177, -17], [178, -18], [181, -16]])


@pytest.mark.parametrize("shape", [(3000, 2), (3000, 6)])
def test_skewed_points_fill_the_picture(shape):
    result = KMeansClustering(4).fit(np.random.default_rng(0).lognormal(0, 2, shape))

    def fullest_ninth(ax):
        x, y = ax.transAxes.inverted().transform(ax.transData.transform(ax.collections[0].get_offsets())).T
        return max(np.mean((abs(x - a) < 1 / 6) & (abs(y - b) < 1 / 6)) for a in (1 / 6, 5 / 6) for b in (1 / 6, 5 / 6))

    ax = rendered(plot.scatter(result)).axes[0]

    assert fullest_ninth(ax) < 0.6
    assert "uneven scale" in ax.get_xlabel()
    assert len(ax.get_xticks()) >= 4
    assert plot.scatter(result, stretch=False).axes[0].get_xscale() == "linear"


def test_a_figure_draws_itself_for_a_notebook_without_pyplot():
    script = """
        import sys
        from kmeans_engine.plot.canvas import new_figure
        print(new_figure(1, 1)._repr_png_()[1:4], "matplotlib.pyplot" in sys.modules)
    """
    assert run(script) == "b'PNG' False"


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
    with pytest.raises(ValueError, match="'d' is not a clustered column; choose from a, b, c"):
        plot.scatter(result, columns=["a", "b", "c"], x="a", y="d")
    with pytest.raises(ValueError, match="x=3 is not a column"):
        plot.scatter(result, x=3)
    with pytest.raises(ValueError, match="pass x too"):
        plot.scatter(result, y=1)
    with pytest.raises(TypeError, match="ndarray"):
        plot.scatter(points)
    with pytest.raises(ValueError, match="0 clusterings"):
        plot.side_by_side([])
