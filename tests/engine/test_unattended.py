"""Iterations that run with no word from Python, and merging in waves, never show in a result."""

import numpy as np
import pytest
from oracle import KINDS, bits
from scipy.sparse import csr_array

from kmeans_engine import (
    CentroidShift,
    CostImprovement,
    GivenCentroids,
    KMeansClustering,
    MaxIterations,
    MovingPointRate,
    Patience,
    TimeLimit,
    UnchangedCentroids,
)
from kmeans_engine.convergence.criteria import AllOf, AnyOf, TotalShift
from kmeans_engine.engine import multiset
from kmeans_engine.engine.lloyd import Lloyd

SEEDS = range(40)
POINTS = np.random.default_rng(0).random((3000, 3))
FORMS = {
    "dense": (np.asarray, {}),
    "scaled": (np.asarray, {"standardize": True}),
    "cosine": (np.asarray, {"metric": "cosine"}),
    "sparse": (csr_array, {}),
}


def random_rule(rng, history, depth=3):
    """Limits are often the very values that an iteration reaches, where a trigger could be a hair late."""
    if depth and rng.random() < 0.7:
        a, b = (random_rule(rng, history, depth - 1) for _ in range(2))
        return a | b if rng.random() < 0.5 else a & b
    at = int(rng.integers(1, len(history)))
    before, now = history[at - 1 : at + 1]
    rules = [
        MaxIterations(at),
        UnchangedCentroids(),
        MovingPointRate(now.moving_rate),
        CostImprovement(min(1, max(0, (before.cost - now.cost) / before.cost))),
        CentroidShift(now.max_shift),
        CentroidShift(10 ** rng.uniform(-6, -1), relative=True),
        TotalShift(now.max_shift**2 * rng.choice([1, 3])),
        TimeLimit(rng.choice([0, 1e9])),
        Patience(MovingPointRate(now.moving_rate), 2),
    ]
    return rules[rng.integers(len(rules))]


def everything(result):
    return bits(result), result.stop_reason, [iteration.evaluations for iteration in result.history]


@pytest.fixture
def returns(monkeypatch):
    """How many iterations had been taken each time that the engine came back to the controller."""
    counts, iterate = [], Lloyd.iterate

    def counted(lloyd, triggers):
        iterations = iterate(lloyd, triggers)
        counts.append(iterations[-1].number)
        return iterations

    monkeypatch.setattr(Lloyd, "iterate", counted)
    return counts


@pytest.mark.parametrize("form", FORMS)
def test_an_unattended_fit_equals_a_watched_one(form):
    convert, settings = FORMS[form]
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        n, d, k = rng.integers(300, 2000), rng.integers(2, 20), rng.integers(2, 25)
        rows = KINDS[rng.choice(["uniform", "clustered", "heavy tails", "far away"])](rng, n, d)
        given = convert(rows), rng.integers(3, size=n) * rng.random(n) if seed % 2 else None
        start = GivenCentroids(rows[rng.integers(n if seed % 3 else k, size=k)])  # repeats leave clusters empty
        whole = KMeansClustering(k, policy=start, stop=MaxIterations(60), **settings).fit(*given).history
        stop = random_rule(rng, whole) | MaxIterations(60)
        clustering, seen = KMeansClustering(k, policy=start, stop=stop, **settings), []
        watched = clustering.fit(*given, on_iteration=seen.append)
        assert tuple(seen) == watched.history
        assert everything(clustering.fit(*given)) == everything(watched), (seed, stop)


def test_the_default_rule_needs_python_only_at_the_end(returns):
    history = KMeansClustering(20).fit(POINTS).history
    assert returns == [len(history)]
    assert len(history) > 10


def test_a_fit_may_outlast_the_log(returns, monkeypatch):
    monkeypatch.setattr("kmeans_engine.kernels.update.review.MOST_ENTRIES", 4)
    clustering = KMeansClustering(20, stop=MaxIterations(10))
    unattended = clustering.fit(POINTS)
    assert returns == [4, 8, 10]
    assert everything(unattended) == everything(clustering.fit(POINTS, on_iteration=lambda _: None))


@pytest.mark.parametrize(
    ("base", "arguments"),
    [
        (MaxIterations, [300]),
        (MovingPointRate, [0]),
        (UnchangedCentroids, []),
        (CentroidShift, [0]),
        (CostImprovement, [0]),
        (TimeLimit, [1e9]),
        (TotalShift, [0]),
        (AnyOf, [(MaxIterations(300), MovingPointRate(0))]),
        (AllOf, [(MaxIterations(300), MovingPointRate(0))]),
    ],
)
@pytest.mark.parametrize(
    "join", [lambda rule: rule, lambda rule: rule | MaxIterations(9), lambda rule: rule & MaxIterations(4)]
)
def test_a_subclass_of_a_built_in_rule_is_asked_after_every_iteration(base, arguments, join):
    asked = []

    class Own(base):
        def fired(self, history):
            asked.append(len(history))
            return self if len(history) == 5 else None

    assert len(KMeansClustering(20, stop=join(Own(*arguments))).fit(POINTS).history) == 5
    assert asked == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("join", [MaxIterations(7).__or__, MaxIterations(7).__and__, lambda rule: Patience(rule, 1)])
def test_a_plain_function_is_asked_after_every_iteration(join):
    asked = []
    KMeansClustering(20, stop=join(lambda history: asked.append(len(history)) or len(history) == 7)).fit(POINTS)
    assert asked == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sample", [None, 3000])
def test_waves_of_any_size_give_the_same_bits(form, sample, monkeypatch):
    convert, settings = FORMS[form]
    rng = np.random.default_rng(0)
    rows = KINDS["islands"](rng, 5000, 12) * (rng.random((5000, 12)) < 0.7)
    given = convert(rows), rng.integers(3, size=5000) * rng.random(5000)
    waves, steps = set(), multiset.LocalMultisets.steps

    def counted(*arguments):
        found = steps(*arguments)
        waves.add(len(found) // 2)
        return found

    def fit(workers):
        return bits(KMeansClustering(40, stop=MaxIterations(5), workers=workers, sample=sample, **settings).fit(*given))

    monkeypatch.setattr(multiset.LocalMultisets, "steps", counted)
    expected = fit(1)
    monkeypatch.setattr(multiset, "_SLOT_BYTES_A_WORKER", 0)
    for workers, blocks in [(1, 1), (2, 1), (3, 1), (7, 1), (2, 3), (3, 1000)]:
        monkeypatch.setattr(multiset, "_BLOCKS_A_WORKER", blocks)
        assert fit(workers) == expected
    assert len(waves) >= 3
