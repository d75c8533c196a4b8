"""The pictures of studies."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from kmeans_engine import Comparison, KMeansClustering, compare_criteria, compare_policies, plot, run_study
from kmeans_engine.plot.paths import centroid_paths

POINTS = np.random.default_rng(0).random((1500, 3))
DRAWINGS = [plot.convergence_curves, plot.cost_against_time]


def words(legend):
    return [text.get_text() for text in legend.texts]


def test_the_curves_mark_each_stop():
    comparison = compare_criteria(POINTS, 8, ["moving-rate(0.02)", "max-iterations(999)"], seeds=3)
    figure = plot.convergence_curves(comparison)
    *curves, stops, never = figure.axes[0].lines
    assert list(stops.get_xdata()) == [record.iterations for record in comparison[:3]]
    assert [curve.get_ydata()[int(x) - 1] for curve, x in zip(curves, stops.get_xdata(), strict=True)] == list(
        stops.get_ydata()
    )
    assert len(never.get_xdata()) == 0
    assert words(figure.legends[0])[1:] == ["max-iterations(999) (never fired)", "one seed's fit", "where it stops"]


@pytest.mark.parametrize(("effort", "factor"), [("seconds", 1000), ("evaluations", 1)])
def test_cost_against_time_shows_each_fit_and_the_intervals_of_the_summary(effort, factor):
    comparison = compare_criteria(POINTS, 8, ["moving-rate(0.02)"], seeds=3)
    [row] = comparison.summary()
    ax = plot.cost_against_time(comparison, effort=effort).axes[0]
    fits, *_, mean = ax.lines
    across, upright = (bars.get_segments()[0] for bars in ax.collections)
    np.testing.assert_allclose(
        fits.get_xydata(), [(factor * getattr(r, effort), 100 * r.excess_cost) for r in comparison]
    )
    np.testing.assert_allclose(mean.get_xydata()[0], fits.get_xydata().mean(axis=0))
    np.testing.assert_allclose(across[:, 0] / factor, [row[f"{effort}_low"], row[f"{effort}_high"]])
    np.testing.assert_allclose(upright[:, 1] / 100, [row["excess_cost_low"], row["excess_cost_high"]])


@pytest.mark.parametrize("draw", DRAWINGS)
def test_filtered_and_reloaded_records_are_drawn_in_panels_or_on_an_ax(draw, tmp_path):
    data = {"a": POINTS, "b": POINTS[:500]}
    study = run_study(data, 5, ["random", "kmeans++"], ["moving-rate(0.05)"], 2, store=tmp_path / "store")
    assert [ax.get_title() for ax in draw(study).axes] == ["a, k = 5", "b, k = 5"]
    frame = pd.DataFrame(study)
    drawn = []
    for records in (
        [record for record in study if record.dataset == "b"],
        frame[frame.dataset == "b"],
        Comparison.load(tmp_path / "store").where(dataset="b"),
    ):
        ax = (figure := Figure()).add_subplot()
        assert draw(records, ax=ax) is figure
        assert words(ax.get_legend())[:2] == ["random, moving-rate(0.05)", "kmeans++, moving-rate(0.05)"]
        drawn.append(sorted(line.get_xydata().tolist() for line in ax.lines))
    assert drawn[0] == drawn[1] == drawn[2]
    with pytest.raises(ValueError, match="records is empty"):
        draw([])


@pytest.mark.parametrize("draw", DRAWINGS)
@pytest.mark.parametrize(("points", "seeds"), [(POINTS, 1), (POINTS[:4], 2)], ids=["one seed", "no cost"])
def test_pictures_render_and_labels_stay_text(draw, points, seeds):
    label = r"_$\bad{$"
    for comparison in (
        compare_criteria(points, 4, {label: "max-iterations(1)"}, seeds=seeds),
        compare_policies(points, 4, {label: "random"}, seeds=seeds),
    ):
        (figure := draw(comparison)).savefig(io.BytesIO())
        assert words(figure.legends[0])[0] == r"_\$\bad{\$"


@pytest.mark.parametrize("n", [1500, 31_000], ids=["dots", "density"])
def test_the_paths_follow_the_trace(n):
    points = np.resize(POINTS, (n, 3))
    result = KMeansClustering(4, policy="random").fit(points, trace=True)
    ax = (figure := Figure()).add_subplot()
    assert centroid_paths(result, x=2, y=0, ax=ax) is figure
    paths, starts = ax.lines
    np.testing.assert_array_equal(
        paths.get_xydata().reshape(4, -1, 2)[:, :-1], result.trace[..., [2, 0]].swapaxes(0, 1)
    )
    np.testing.assert_array_equal(starts.get_xydata(), result.trace[0][:, [2, 0]])
    centroid_paths(result).savefig(io.BytesIO())
    with pytest.raises(ValueError, match="trace=True"):
        centroid_paths(KMeansClustering(4).fit(points))
