"""Every pair of settings and kinds of input either works, as the oracle sees it, or is refused with the reason."""

import io
import pickle

import numpy as np
import pytest
from doors import ESTIMATORS, as_kind, coordinates_of, settings_of, table_of, through_door
from oracle import squares
from pairs import all_pairs, covering, pairs_in
from programmes import best_saving

from kmeans_engine import KMeansModel
from kmeans_engine.metrics.names import as_metric

CONVERGED = "unchanged-centroids"

CHOICES = {  # the first of each goes with everything, and None leaves a setting out
    "door": ["fit", "fit_many", "bisecting", "stream", "choose_k", *ESTIMATORS],
    "kind": [
        *("float64", "float32", "float16", "int8", "fortran", "pandas", "polars", "sparse"),
        *("mapped float32", "mapped int32"),
    ],
    "shape": [(300, 3, 4), (1500, 70, 40)],  # n, d and k. Some metrics and policies take a width of their own
    "weights": [None, True],
    "from_model": [None, True],
    "trace": [None, True],
    "metric": [None, "cosine", "manhattan", "haversine", "own"],
    "standardize": [None, True],
    "prepare": [None, "log", "categories"],
    "policy": [None, "kmeans++(trials=1)", "kmeans||", "random", "optimal", "hierarchical", "given", "own"],
    "stop": [
        *(None, CONVERGED, "max-iterations(0)", "max-iterations(2)", "centroid-shift(0.01, relative=true)"),
        *("patience(cost-improvement(0.01), 2)", "own"),
    ],
    "calculator": [None, "own"],
    "size_limits": [None, "equal", "weight"],
    "sample": [None, 200],
    "restarts": [None, 2],
    "refine": [None, True],
    "workers": [None, 1, 3],
}

ANY = "any but the first"
WITHOUT_MEANS = ["manhattan", "own"]
BISECTING = ["bisecting", "BisectingKMeans"]
UNKNOWN = "unexpected keyword argument"

REASONS = [  # part of the error, and the two choices that get it
    (UNKNOWN, {"door": ["fit_many"], "weights": ANY}),
    (UNKNOWN, {"door": ["fit_many", "stream", "choose_k", *ESTIMATORS], "trace": ANY}),
    (UNKNOWN, {"door": ESTIMATORS, "from_model": ANY}),
    *(
        (UNKNOWN, {"door": ["stream", *ESTIMATORS], name: ANY})
        for name in ("standardize", "prepare", "calculator", "size_limits", "sample")
    ),
    (UNKNOWN, {"door": ["stream"], "restarts": ANY}),
    (UNKNOWN, {"door": ["stream", "MiniBatchKMeans"], "stop": ANY}),
    (UNKNOWN, {"door": ["stream", "BisectingKMeans", "MiniBatchKMeans"], "refine": ANY}),
    ("rests on means", {"door": ["stream", "MiniBatchKMeans"], "metric": WITHOUT_MEANS}),
    ("each split needs its own", {"door": BISECTING, "policy": ["given"]}),
    ("off the tree of splits", {"door": ["bisecting"], "refine": ANY}),
    ("two clusters at a time", {"door": ["bisecting"], "calculator": ANY}),
    ("all k clusters at once", {"door": ["bisecting"], "size_limits": ANY}),
    ("from the root", {"door": ["bisecting"], "from_model": ANY}),
    ("read result.tree", {"door": ["bisecting"], "trace": ANY}),
    ("has 4 rows, but k=2", {"door": ["choose_k"], "policy": ["given"]}),
    ("cannot know what noise is", {"door": ["choose_k"], "metric": ["own"]}),
    ("would force the sizes", {"door": ["choose_k"], "size_limits": ANY}),
    ("fixes the clusters", {"door": ["choose_k"], "from_model": ANY}),
    ("needs dense points", {"kind": ["sparse"], "standardize": ANY}),
    ("needs the whole table", {"kind": ["sparse"], "prepare": ANY}),
    ("reads dense rows", {"kind": ["sparse"], "metric": ["haversine", *WITHOUT_MEANS]}),
    ("cannot be set in a refit", {"from_model": ANY, "policy": ANY}),
    ("do not go together", {"metric": ["cosine", "haversine", "own"], "standardize": ANY}),
    ("do not go together", {"metric": ["haversine"], "prepare": ["log"]}),
    ("do not go together", {"metric": ANY, "prepare": ["categories"]}),
    ("Euclidean|takes two", {"metric": ANY, "policy": ["optimal"]}),
    ("one column", {"prepare": ["categories"], "policy": ["optimal"]}),
    ("must see all rows", {"calculator": ANY, "size_limits": ANY}),
]
REFUSED = {
    pair: reason
    for reason, two in REASONS
    for pair in all_pairs({name: CHOICES[name][1:] if two[name] is ANY else two[name] for name in two})
}
CASES = list(covering(CHOICES, REFUSED))


def name_of(items):
    return " ".join(name if value is True else f"{name}={value}" for name, value in dict(items).items() if value)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


@pytest.fixture(autouse=True)
def narrow_rows_stay_narrow(monkeypatch):
    monkeypatch.setattr("kmeans_engine.rows.narrow._FEW_VALUES", 0)


def test_every_pair_is_in_a_case_or_else_refused():
    met = {pair for case in CASES for pair in pairs_in(case)}
    assert met == set(all_pairs(CHOICES)) - REFUSED.keys()
    assert REFUSED.keys() <= set(all_pairs(CHOICES))


@pytest.mark.parametrize("pair", REFUSED, ids=name_of)
def test_pairs_are_refused(pair, tmp_path):
    case = {name: values[0] for name, values in CHOICES.items()} | dict(pair)
    with pytest.raises((ValueError, TypeError), match=REFUSED[pair]):
        through_door(case, as_kind(case["kind"], table_of(case)[0], tmp_path))


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_pairs_work(case, tmp_path):
    points, given_weights = table_of(case)
    given = as_kind(case["kind"], points, tmp_path)
    outcome = through_door(case, given)

    model = copy_of(outcome.model)
    metric = as_metric(settings_of(case).get("metric", "euclidean"))
    rows = coordinates_of(case, points)
    weights = np.ones(len(rows)) if given_weights is None else given_weights
    k = case["shape"][2]
    assert as_metric(model.metric) == metric
    assert len(model.centroids) in ([k - 2, k] if case["door"] == "choose_k" else [k])
    assert_scaled(case, model, rows, weights)

    if case["metric"] is None:
        costs = squares(rows, model.centroids, model.scale)
    else:
        costs = metric.costs(rows * model.scale, model.centroids * model.scale)
    assert_measures(case, model, given, given_weights, costs)
    assert_labelled(case, outcome.labels, model.predict(given), costs, weights)
    own_costs = costs[np.arange(len(rows)), outcome.labels]
    close(outcome.cost, weights @ own_costs)
    if outcome.result is not None:
        assert_describes(case, outcome.result, own_costs, weights)
    iterates_on_all_rows = case["door"] in ("fit", "fit_many", "choose_k", "KMeans") and not case["sample"]
    if iterates_on_all_rows and case["stop"] == CONVERGED:
        for cluster in np.unique(outcome.labels[weights > 0]):
            own = (outcome.labels == cluster) & (weights > 0)
            close(model.centroids[cluster], metric.centre(rows[own], weights[own]))

    # Neither the kind of dense rows nor the workers show in a result, and fit_many gives what fit does.
    plain = case | {"workers": 1, "door": case["door"].removesuffix("_many")}
    again = through_door(plain, given if case["kind"] == "sparse" else points)
    assert again.model.centroids.tobytes() == model.centroids.tobytes()


def copy_of(model):
    """By way of a file, which can name only a registered metric."""
    if not isinstance(model.metric, str):
        return pickle.loads(pickle.dumps(model))
    model.save(file := io.BytesIO())
    return KMeansModel.load(file)


def assert_scaled(case, model, rows, weights):
    """On the columns of numbers."""
    numbers = slice(-3 if case["prepare"] == "categories" else None)
    variances = np.average((rows - np.average(rows, 0, weights)) ** 2, 0, weights)
    usual = np.full(rows.shape[1], 0.5 if case["metric"] == "cosine" else 1.0)
    close(model.scale[numbers] ** 2, (1 / variances if case["standardize"] else usual)[numbers])


def assert_measures(case, model, given, weights, costs):
    if case["metric"] is None and case["kind"] != "sparse":  # the oracle adds as the engine does, so even ties agree
        np.testing.assert_array_equal(model.predict(given), costs.argmin(axis=1))
    close(costs[np.arange(len(costs)), model.predict(given)], costs.min(axis=1))
    close(model.cost(given, weights), (costs.min(axis=1) * (1 if weights is None else weights)).sum())
    to_costs = as_metric(model.metric).to_costs
    close(to_costs(model.distances(given)), costs)
    ids, distances = model.nearest(given, 2)
    close([to_costs(distances), np.take_along_axis(costs, ids, 1)], [np.sort(costs)[:, :2]] * 2)


def assert_labelled(case, labels, nearest, costs, weights):
    n, k = costs.shape
    if case["size_limits"] == "equal":
        assert np.ptp(np.bincount(labels, minlength=k)) <= 1
        assert best_saving(costs * weights[:, None], labels, n // k, -(-n // k)) <= 1e-9 * costs.mean()
    elif case["size_limits"] == "weight":
        assert np.bincount(labels, weights).max() <= settings_of(case)["size_limits"].max_weight
    else:
        np.testing.assert_array_equal(labels, nearest)


def assert_describes(case, result, own_costs, weights):
    k = len(result.centroids)
    np.testing.assert_array_equal(result.sizes, np.bincount(result.labels, minlength=k))
    close(result.cluster_weights, np.bincount(result.labels, weights, k))
    close(result.cluster_costs, np.bincount(result.labels, weights * own_costs, k))
    close(result.points.metric.to_costs(result.distances), own_costs)
    assert (result.trace is not None) == bool(case["trace"])
    if case["trace"]:
        assert result.trace.shape == (1 + len(result.history), *result.centroids.shape)
        kept = np.setdiff1d(np.arange(k), result.reseeded)
        close(result.trace[-1, kept], result.centroids[kept])
