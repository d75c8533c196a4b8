"""Every pair of settings either works, as the oracle sees it, or is refused with the reason."""

import io
import random
import warnings
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from oracle import squares
from scipy import sparse

import kmeans_engine as ke
from kmeans_engine import sklearn as layer

ESTIMATORS = ["KMeans", "BisectingKMeans", "MiniBatchKMeans"]
CHOICES = {  # the first of each goes with everything, and None leaves a setting out
    "door": ["fit", "bisecting", "streaming", "choose_k", *ESTIMATORS],
    "kind": ["float64", "float32", "ints", "fortran", "frame", "sparse", "map", "map of ints"],
    "shape": [(300, 3, 4), (2500, 70, 48)],
    "weights": [None, "uneven"],
    "metric": [None, "cosine"],
    "standardize": [None, True],
    "sample": [None, 200],
    "restarts": [None, 2],
    "refine": [None, ke.Breathing()],
    "policy": [None, "kmeans++(trials=1)", "kmeans||", "random", "given", "function"],
    "stop": [None, "unchanged-centroids", "max-iterations(2)", "centroid-shift(0.01, relative=true)", "patience"],
    "workers": [None, 1, 3],
}
LACKING = {
    "streaming": ["standardize", "sample", "restarts", "refine", "stop"],
    "KMeans": ["standardize", "sample"],
    "BisectingKMeans": ["standardize", "sample", "refine"],
    "MiniBatchKMeans": ["standardize", "sample", "refine", "stop"],
}
REFUSED = {
    (("kind", "sparse"), ("standardize", True)): "standardize=True needs dense points",
    (("metric", "cosine"), ("standardize", True)): "do not go together",
    (("door", "bisecting"), ("refine", ke.Breathing())): "off the tree of splits",
    (("door", "bisecting"), ("policy", "given")): "each split needs its own",
    (("door", "BisectingKMeans"), ("policy", "given")): "each split needs its own",
    (("door", "choose_k"), ("policy", "given")): "has 4 rows, but k=2",
} | {
    (("door", door), (name, value)): f"unexpected keyword argument '{name}'"
    for door, names in LACKING.items()
    for name in names
    for value in CHOICES[name][1:]
}


def cases(seed=0):
    """Enough cases for every pair that is not refused to meet in one: each the best of some random ones."""
    rng, options = random.Random(seed), [[(name, value) for value in values] for name, values in CHOICES.items()]
    unmet = dict.fromkeys(pair for both in combinations(options, 2) for pair in product(*both) if pair not in REFUSED)
    while unmet:
        first = dict(next(iter(unmet)))
        drawn = ({name: rng.choice(values) for name, values in CHOICES.items()} | first for _ in range(200))
        allowed = [case for case in drawn if REFUSED.keys().isdisjoint(combinations(case.items(), 2))]
        if allowed:
            yield (best := max(allowed, key=lambda case: sum(pair in unmet for pair in combinations(case.items(), 2))))
            for pair in combinations(best.items(), 2):
                unmet.pop(pair, None)


def table(n, d, k):
    """Whole numbers, so that every kind of input holds the same values, and weights of which some are zero."""
    rng = np.random.default_rng([n, d])
    centres = rng.integers(-300, 300, size=(k, d))[rng.integers(k, size=n)]
    points = (centres + rng.integers(-60, 60, size=(n, d))) * (rng.random((n, d)) < 0.9) * (1 + np.arange(d) % 5)
    points[:, 0] |= 1  # no row is zero
    return points.astype(float), rng.integers(4, size=n) / 3


def as_kind(kind, points, folder):
    if kind.startswith("map"):
        np.save(folder / "points.npy", points.astype(np.float32 if kind == "map" else np.int32))
        return np.load(folder / "points.npy", mmap_mode="r")
    return {
        "float64": np.array,
        "float32": np.float32,
        "ints": np.int64,
        "fortran": np.asfortranarray,
        "frame": lambda points: pd.DataFrame(points).add_prefix("x"),
        "sparse": sparse.csr_array,
    }[kind](points)


def run(case, points, given, weights):
    """The model, and the labels and cost that the door reports for the points."""
    door, k = case["door"], case["shape"][2]
    settings = {name: case[name] for name in list(CHOICES)[4:] if case[name] is not None}
    spelled = {
        "given": ke.GivenCentroids(points[:k]),
        "function": ke.as_policy(lambda k, points, rng: points.take(points.draw(1 + k // 2, rng)[0])),
        "patience": ke.Patience(ke.CostImprovement(0.01), 2),
    }
    settings = {name: spelled.get(value, value) for name, value in settings.items()}
    if door == "streaming":
        stream = ke.StreamingKMeans(k, **settings).update(given, weights)
        stream.save(file := io.BytesIO())
        model = ke.StreamingKMeans.load(file).update(given, weights).model
        assert model.centroids.tobytes() == stream.update(given, weights).model.centroids.tobytes()
        return model, model.predict(given), model.cost(given, weights)
    if door in ESTIMATORS:
        settings = {{"policy": "init", "restarts": "n_init"}.get(name, name): value for name, value in settings.items()}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Explicit initial center")  # as scikit-learn warns
            fitted = getattr(layer, door)(k, random_state=0, **settings).fit(given, sample_weight=weights)
        np.testing.assert_array_equal(fitted.predict(given), fitted.labels_)
        return fitted.model_, fitted.labels_, fitted.inertia_
    if door == "choose_k":
        with warnings.catch_warnings(action="ignore", category=ke.NoClearClustersWarning):
            result = ke.choose_k(given, [k - 2, k], weights, **settings).result
    else:
        result = (ke.KMeansClustering if door == "fit" else ke.BisectingKMeansClustering)(k, **settings).fit(
            given, weights
        )
    np.testing.assert_array_equal(result.sizes, np.bincount(result.labels))
    return result.model, result.labels, result.cost


@pytest.mark.parametrize("case", list(cases()), ids=lambda case: " ".join(str(v) for v in case.values() if v))
def test_pairs_work(case, tmp_path):
    (n, _, k), cosine = case["shape"], case["metric"] == "cosine"
    points, uneven = table(*case["shape"])
    given, weights = as_kind(case["kind"], points, tmp_path), uneven if case["weights"] else None
    fitted, labels, cost = run(case, points, given, weights)
    fitted.save(tmp_path / "model.npz")
    model, shares = ke.KMeansModel.load(tmp_path / "model.npz"), np.ones(n) if weights is None else weights

    def as_read(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True) if cosine else rows

    rows, scale = as_read(points), np.full(points.shape[1], 0.5**0.5 if cosine else 1.0)
    if case["standardize"]:
        scale /= np.sqrt(np.average((rows - np.average(rows, 0, shares)) ** 2, 0, shares))
    wanted = squares(rows, model.centroids, scale)
    np.testing.assert_allclose(model.centroids, as_read(model.centroids), atol=1e-12)
    np.testing.assert_array_equal(labels, wanted.argmin(axis=1))
    np.testing.assert_array_equal(model.predict(given), labels)
    assert len(model.centroids) in ([k - 2, k] if case["door"] == "choose_k" else [k])
    assert [cost, model.cost(given, weights)] == pytest.approx([shares @ wanted.min(axis=1)] * 2, rel=1e-9)

    wanted, (ids, two) = wanted if cosine else np.sqrt(wanted), model.nearest(given, 2)
    close = {"rtol": 1e-9, "atol": 1e-12}
    np.testing.assert_allclose(model.distances(given), wanted, **close)
    np.testing.assert_allclose([two, np.take_along_axis(wanted, ids, 1)], [np.sort(wanted)[:, :2]] * 2, **close)

    if case["door"] in ("fit", "choose_k", "KMeans") and case["stop"] == "unchanged-centroids" and not case["sample"]:
        means = [np.average(rows, 0, shares * (labels == label)) for label in range(len(model.centroids))]
        np.testing.assert_allclose(model.centroids, as_read(np.array(means)), rtol=1e-9, atol=1e-9)
    plain = given if case["kind"] == "sparse" else points  # neither the kind nor the workers show in a result
    assert run(case | {"workers": 1}, points, plain, weights)[0].centroids.tobytes() == model.centroids.tobytes()


@pytest.mark.parametrize("pair", REFUSED, ids=lambda pair: " ".join(f"{name}={value}" for name, value in pair))
def test_pairs_are_refused(pair, tmp_path):
    case = {name: values[0] for name, values in CHOICES.items()} | dict(pair)
    points, _ = table(*case["shape"])
    with pytest.raises((ValueError, TypeError), match=REFUSED[pair]):
        run(case, points, as_kind(case["kind"], points, tmp_path), None)
