"""The text form of rules and policies."""

import pickle
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest

from kmeans_engine import (
    CentroidShift,
    ConvergenceCriterion,
    CostImprovement,
    GivenCentroids,
    KMeansClustering,
    KMeansParallel,
    KMeansPlusPlus,
    MaxIterations,
    MovingPointRate,
    Patience,
    RandomPoints,
    TimeLimit,
    UnchangedCentroids,
    as_criterion,
    as_policy,
)
from kmeans_engine.plugins.text import parse, written

RATE, BUDGET, SAME = MovingPointRate(0.01), MaxIterations(50), UnchangedCentroids()


@pytest.mark.parametrize(
    ("setting", "text", "value"),
    [
        ("stop", "moving-rate(0.01) | max-iterations(50)", RATE | BUDGET),
        ("stop", "unchanged-centroids | moving-rate(0.01) & max-iterations(50)", SAME | RATE & BUDGET),
        ("stop", "(unchanged-centroids | moving-rate(0.01)) & max-iterations(50)", (SAME | RATE) & BUDGET),
        ("stop", "centroid-shift(1e-07, relative=True)", CentroidShift(1e-7, relative=True)),
        ("stop", "cost-improvement(0.0001) | time-limit(2.5)", CostImprovement() | TimeLimit(np.float64(2.5))),
        ("stop", "patience(moving-rate(0.01) | unchanged-centroids, iterations=4)", Patience(RATE | SAME, 4)),
        ("policy", "kmeans++", KMeansPlusPlus()),
        ("policy", "kmeans++(trials=1)", KMeansPlusPlus(np.int64(1))),
        ("policy", "kmeans||(steps=5, oversampling=2.0)", KMeansParallel(5)),
        ("policy", "random", RandomPoints()),
        ("policy", "given(centroids=[[0.1, -2e+20], [3.0, 0.0]])", GivenCentroids([[0.1, -2e20], [3, 0]])),
    ],
)
def test_text_goes_both_ways(setting, text, value):
    settings = KMeansClustering(2, **{setting: text})
    assert str(value) == text
    assert getattr(settings, setting) == value
    assert pickle.loads(pickle.dumps(settings)) == replace(KMeansClustering(2), **{setting: value}) == settings


def test_random_rules_come_back_from_their_text():
    rng = np.random.default_rng(0)

    def rule(depth):
        if depth == 0:
            return MovingPointRate(rng.random() ** 40)
        left, right = rule(depth - 1), rule(rng.integers(depth))
        return [left | right, left & right, Patience(left, 2)][rng.integers(3)]

    for made in [rule(4) for _ in range(50)]:
        assert as_criterion(str(made)) == made


def test_other_spellings():
    assert as_criterion(" moving-rate( rate = .01 )|\nmax-iterations(+50) ") == RATE | BUDGET
    assert as_criterion("centroid-shift(1E-3,true)") == CentroidShift(0.001, True)
    assert as_criterion("patience((moving-rate()), 2)") == Patience(MovingPointRate(), 2)
    assert as_policy("kmeans||") == KMeansParallel()
    assert as_policy("kmeans++(none)") == KMeansPlusPlus()


@pytest.mark.parametrize("value", ['a "b" \\ é, (', "", -np.inf, None, False, ((), (1, 2.5))])
def test_values_come_back(value):
    assert parse(f"f({written(value)})", lambda name, values, keywords: values, "") == [value]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the end at character 1, where a name"),
        ("moving-rate(0.01", r"the end at character 17, where '\)'"),
        ("moving-rate |", "where a name"),
        ("moving-rate max-iterations", "'max-iterations' at character 13"),
        ("moving-rate(1%)", "'%' at character 14"),
        ("moving-rate(,)", "where a value"),
        ("moving-rate(rate=0.1, rate=0.2)", "a new keyword"),
        ("centroid-shift(relative=true, 0.1)", "a new keyword"),
        ("moving-rate(speed=1)", r"moving-rate takes \(rate=0.001\).*'speed'"),
        ("time-limit", r"time-limit takes \(seconds\)"),
        ("moving-rate(2)", "rate=2 is out of range"),
        ("moving_rate", "No criterion is named 'moving_rate'; pass one of: moving-rate, .*time-limit"),
        ("__import__('os').getcwd()", "No criterion is named '__import__'"),
        ("max-iterations(2**3)", r"'\*' at character 17"),
        ("time-limit(infe5)", "character 12, where a valid number"),
        ('moving-rate("\\x")', "character 13, where a valid string"),
        pytest.param(f"max-iterations({'9' * 5000})", "where a valid number", id="digits"),
        pytest.param("(" * 100_000, "more than 32 brackets", id="deep"),
        pytest.param("moving-rate | " * 100_000, "more than 256 names", id="long"),
    ],
)
def test_bad_text_says_what_is_wrong(text, message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        KMeansClustering(2, stop=text)
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": "k-means++"}, r"pass one of: kmeans\+\+, kmeans\|\|, random"),
        ({"policy": "random | kmeans++"}, "where the end should be"),
        ({"policy": RandomPoints}, r"pass an instance, RandomPoints\(...\)"),
        ({"policy": BUDGET}, "is not a policy"),
        ({"policy": np.eye(2)}, "GivenCentroids"),
        ({"policy": lambda points: 0}, r"called with \(k, points, rng\)"),
        ({"stop": f"time-limit({10**400})"}, "is out of range"),
        ({"stop": f"max-iterations({10**400})"}, "is out of range"),
        ({"refine": "breathing(1, 2, 3)"}, r"breathing takes \(effort=1, sample=None\)"),
        ({"stop": None}, "stop=None is not a criterion"),
    ],
)
def test_bad_settings_say_what_to_pass(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        KMeansClustering(2, **settings)


def test_plugins_without_a_name_are_written_with_their_arguments():
    @dataclass(frozen=True)
    class Few(ConvergenceCriterion):
        rows: int | None = None
        after: int = 2

        def is_met(self, history):
            return False

    def few(history, rows=5, *, after=2):
        return False

    assert (str(Few(7)), str(Few())) == ("Few(7, after=2)", "Few(after=2)")
    assert str(few | SAME) == "few(5, after=2) | unchanged-centroids"
    assert str(as_criterion(partial(few, after=9))) == "few(5, after=9)"


def test_built_in_names_read_no_metadata():
    code = """
import importlib.metadata, kmeans_engine.clustering
del importlib.metadata.entry_points
settings = kmeans_engine.KMeansClustering(2, policy="random", stop="patience(moving-rate)")
print(settings.policy, settings.stop)
"""
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output == "random patience(moving-rate(0.001), iterations=3)\n"
