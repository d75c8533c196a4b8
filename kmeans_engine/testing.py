"""Conformance checks for the authors of plug-ins. Each raises AssertionError, and needs no test framework."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import (
    CRITERION,
    AllOf,
    AnyOf,
    ConvergenceCriterion,
    CriterionLike,
    Patience,
    as_criterion,
)
from kmeans_engine.convergence.history import History
from kmeans_engine.engine.calculator import CalculatorLike
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.policy import POLICY, PolicyLike, SelectInitialCentroidsPolicy, as_policy, initial_centroids
from kmeans_engine.plugins.kinds import Kind
from kmeans_engine.points.local import GivenPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.policies.random_points import RandomPoints
from kmeans_engine.runtime.types import Array


class _Case(NamedTuple):
    name: str
    k: int
    points: PointSet


def check_policy(policy: PolicyLike, *, k: int | None = None, dimension: int | None = None) -> None:
    """Check that a policy keeps the engine's promises.

    On plain and awkward points it must return 1 to k finite rows, give the same bits for the same
    seed whatever ran before and however many workers there are, and ignore rows of zero weight.
    Pass `k` or `dimension` for a policy that suits only one.
    """
    checked = as_policy(policy)
    if isinstance(checked, GivenCentroids):
        k, dimension = checked.centroids.shape
    cases = list(_cases(k, dimension))
    firsts = [_select(checked, case, workers=1) for case in cases]
    for case, first in zip(reversed(cases), reversed(firsts), strict=True):
        where = case.name
        same = np.array_equal(first, _select(checked, case, workers=1))
        _require(same, checked, f"gave two answers for one seed on {where}; keep no state, and draw only from `rng`")
        same = np.array_equal(first, _select(checked, case, workers=4))
        _require(same, checked, f"depends on the workers on {where}; combine blocks with `points.fold`")
    _check_weights(checked, k or 8, dimension or 3)
    _check_text(POLICY, checked)


def check_criterion(criterion: CriterionLike) -> None:
    """Check that a rule keeps the engine's promises.

    After every iteration of plain and awkward fits it must answer with a bool, leave the history
    and itself as they were, and answer alike when asked again or while other fits share it.
    """
    rule = as_criterion(criterion)
    cases = [(name, _snapshots(k, points)) for name, k, points in _cases(None, None)]
    alone = [list(_answers(rule, *case, times=1)) for case in cases]
    state = repr(getattr(rule, "__dict__", None))
    together = itertools.zip_longest(*(_answers(rule, *case, times=2) for case in cases))
    same = list(together) == list(itertools.zip_longest(*alone)) and state == repr(getattr(rule, "__dict__", None))
    _require(same, rule, "depends on what it was asked before; keep no state, and read only `history`")
    _check_text(CRITERION, rule)


def check_calculator(calculator: CalculatorLike, *, k: int | None = None, points: ArrayLike | None = None) -> None:
    """Check that a calculator keeps the engine's promises.

    On plain and awkward points it must return a label from 0 to k - 1 for each row, and a fit must give the same
    bits each time and on any number of workers. Pass `k` or `points` for a calculator that suits only those.
    """
    name = getattr(calculator, "__name__", "The calculator")
    cases = _cases(k, None) if points is None else [_Case("the given points", k or 8, GivenPoints(points))]
    for where, clusters, rows in cases:
        outcomes = []
        for workers in (1, 1, 4):
            with _blaming(name, where):
                settings = KMeansClustering(clusters, stop="max-iterations(5)", workers=workers, calculator=calculator)
                with settings.open(rows) as prepared:
                    result = settings.fit_opened(prepared)
            outcomes.append((result.labels.tobytes(), result.centroids.tobytes()))
        first, again, shared = outcomes
        _require(again == first, name, f"gave two answers on {where}; share no state, and draw no numbers")
        _require(shared == first, name, f"depends on the workers on {where}; go by this block alone")


def _cases(k: int | None, dimension: int | None) -> Iterator[_Case]:
    rng = np.random.default_rng(0)
    usual = k or 8
    d = dimension or 3
    rows = rng.normal(size=(max(600, 4 * usual), d))
    yield _Case("plain points", usual, GivenPoints(rows))
    yield _Case("float32 points", usual, GivenPoints(rows.astype(np.float32)))
    yield _Case("weighted points", usual, GivenPoints(rows, rng.integers(4, size=len(rows)) / 7))
    yield _Case("points far from zero", usual, GivenPoints(rows + 1e9))
    yield _Case("a subset of the rows", usual, GivenPoints(rows).subset(np.arange(0, len(rows), 2)))
    yield _Case("scaled columns", usual, GivenPoints(rows).scaled(np.linspace(0.5, 2, d)))
    yield _Case("one column", usual, GivenPoints(rows[:, : dimension or 1]))
    yield _Case("k=1", k or 1, GivenPoints(rows))
    yield _Case("as many points as clusters", usual, GivenPoints(rows[:usual]))
    yield _Case("fewer distinct rows than k", usual, GivenPoints(rows[np.arange(len(rows)) % 3]))
    yield _Case("identical rows", usual, GivenPoints(np.ones_like(rows)))
    yield _Case("many blocks", usual, GivenPoints(rng.normal(size=(len(rows) + 500_000 // d, d))))


def _select(policy: SelectInitialCentroidsPolicy, case: _Case, workers: int, seed: int = 0) -> Array:
    name, k, points = case
    with _blaming(policy, name), KMeansClustering(k, workers=workers).open(points) as prepared:
        return initial_centroids(policy, k, prepared, np.random.default_rng(seed))


def _check_weights(policy: SelectInitialCentroidsPolicy, k: int, d: int) -> None:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40 * k, d))
    weights = rng.integers(2, size=40 * k)
    elsewhere = np.where(weights[:, None], rows, 100 * rng.normal(size=rows.shape))
    for seed in range(12):
        one = _select(policy, _Case("zero weights", k, GivenPoints(rows, weights)), 1, seed)
        other = _select(policy, _Case("zero weights", k, GivenPoints(elsewhere, weights)), 1, seed)
        same = one.shape == other.shape and np.allclose(one, other)
        _require(same, policy, "is swayed by rows of zero weight; draw with `points.draw`, or use `block.weights`")


class _Snapshot:
    """A fit as it stood after one iteration, to show to a rule later."""

    def __init__(self, history: History) -> None:
        self.iteration = history[-1]
        self._centroids = history.centroids
        self._previous = history.previous_centroids
        self._labels = history.labels
        self._scale = history.scale
        self._sizes = history.sizes
        self._weights = history.weights
        self._shifts = history.shifts
        self._variance = history.variance

    def latest_centroids(self) -> Array:
        return self._centroids

    def previous_centroids(self) -> Array:
        return self._previous

    def latest_labels(self) -> Array:
        return self._labels

    def scale(self) -> Array:
        return self._scale

    def latest_sizes(self) -> Array:
        return self._sizes.copy()

    def latest_weights(self) -> Array:
        return self._weights.copy()

    def latest_shifts(self) -> Array:
        return self._shifts.copy()

    def variance(self) -> float:
        return self._variance


def _snapshots(k: int, points: PointSet) -> list[_Snapshot]:
    snapshots = []

    def record(history: History) -> bool:
        snapshots.append(_Snapshot(history))
        return len(history) == 60

    run_fit(points, initial_centroids(RandomPoints(), k, points, np.random.default_rng(0)), record)
    return snapshots


def _answers(rule: ConvergenceCriterion, name: str, snapshots: list[_Snapshot], times: int) -> Iterator[bool]:
    """The rule's answer after each iteration of a fit whose clock is fixed, so that it repeats exactly."""
    history = History()
    for snapshot in snapshots:
        iteration = replace(snapshot.iteration, seconds=0.25, elapsed=0.25 * snapshot.iteration.number)
        history.append(iteration)
        history.fit = snapshot
        before = list(history)
        where = f"iteration {iteration.number} on {name}"
        for _ in range(times):
            with _blaming(rule, where):
                answer = rule.is_met(history)
            _require(isinstance(answer, bool | np.bool_), rule, f"returned {answer!r} at {where}; return a bool")
            _require(history == before, rule, f"changed the history at {where}; only read it")
        with _blaming(rule, where):
            fired = rule.fired(history) is not None
        _require(fired == answer, rule, f"changed its answer at {where}; keep no state, and let `fired` match `is_met`")
        yield bool(answer)


def _check_text(kind: Kind[Any], plugin: object) -> None:
    """A plug-in that has a name must come back from its text form. A wrapper may hold one that has none."""
    text = str(plugin)
    if text.partition("(")[0] in kind.names and not isinstance(plugin, AnyOf | AllOf | Patience):
        with _blaming(plugin, "reading its text form (keep each argument in an attribute of the same name)"):
            again = str(kind.convert("text", text))
        _require(again == text, plugin, f"comes back from its text form as {again}; keep arguments as they are given")


def _require(condition: bool, plugin: object, fault: str) -> None:
    if not condition:
        raise AssertionError(f"{plugin} {fault}.")


@contextmanager
def _blaming(plugin: object, where: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise AssertionError(f"{plugin} failed on {where}: {type(error).__name__}: {error}") from error
