"""Checking a stopping rule."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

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
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.policy import initial_centroids
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.random_points import RandomPoints
from kmeans_engine.runtime.types import Array
from kmeans_engine.testing.cases import blaming, cases_in_other_units, check_text, require, usual_cases


def check_criterion(criterion: CriterionLike, *, fixed_units: bool = False) -> None:
    """Check that a rule keeps the engine's promises.

    After every iteration of plain and awkward fits it must answer with a bool, leave the history
    and itself as they were, and answer alike when asked again or while other fits share it. In a
    standardized fit, a column's unit must not change its answer. Pass `fixed_units=True` for a rule
    that is meant for data in known units.
    """
    rule = as_criterion(criterion)
    cases = [(name, _snapshots(k, points)) for name, k, points in usual_cases(None, None)]
    alone = [list(_answers(rule, *case, times=1)) for case in cases]
    state = repr(getattr(rule, "__dict__", None))
    together = itertools.zip_longest(*(_answers(rule, *case, times=2) for case in cases))
    same = list(together) == list(itertools.zip_longest(*alone)) and state == repr(getattr(rule, "__dict__", None))
    require(same, rule, "depends on what it was asked before; keep no state, and read only `history`")
    if not fixed_units:
        _check_units(rule)
    if not isinstance(rule, AnyOf | AllOf | Patience):  # these may hold a rule that has no name
        check_text(CRITERION, rule)


def _check_units(rule: ConvergenceCriterion) -> None:
    cases = (case for case, _ in cases_in_other_units(None, None))
    first, *others = (list(_answers(rule, name, _snapshots(k, points), times=1)) for name, k, points in cases)
    require(
        all(other == first for other in others),
        rule,
        "changes its answer with a column's unit under standardize=True; measure with `history.distances` or "
        "`history.costs`, or multiply differences by `history.scale`",
    )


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
        assert history.fit is not None
        self.costs_between = history.fit.costs_between
        self.distances_between = history.fit.distances_between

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
            with blaming(rule, where):
                answer = rule.is_met(history)
            require(isinstance(answer, bool | np.bool_), rule, f"returned {answer!r} at {where}; return a bool")
            require(history == before, rule, f"changed the history at {where}; only read it")
        with blaming(rule, where):
            fired = rule.fired(history) is not None
        require(fired == answer, rule, f"changed its answer at {where}; keep no state, and let `fired` match `is_met`")
        yield bool(answer)
