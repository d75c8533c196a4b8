"""Checking a calculator."""

from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.engine.calculator import CalculatorLike
from kmeans_engine.points.local import GivenPoints
from kmeans_engine.testing.cases import Case, blaming, require, usual_cases


def check_calculator(calculator: CalculatorLike, *, k: int | None = None, points: ArrayLike | None = None) -> None:
    """Check that a calculator keeps the engine's promises.

    On plain and awkward points it must return a label from 0 to k - 1 for each row, and a fit must give the same
    bits each time and on any number of workers. Pass `k` or `points` for a calculator that suits only those.
    """
    name = getattr(calculator, "__name__", "The calculator")
    cases = usual_cases(k, None) if points is None else [Case("the given points", k or 8, GivenPoints(points))]
    for where, clusters, rows in cases:
        outcomes = []
        for workers in (1, 1, 4):
            with blaming(name, where):
                settings = KMeansClustering(clusters, stop="max-iterations(5)", workers=workers, calculator=calculator)
                with settings.open(rows) as prepared:
                    result = settings.fit_opened(prepared)
            outcomes.append((result.labels.tobytes(), result.centroids.tobytes()))
        first, again, shared = outcomes
        require(again == first, name, f"gave two answers on {where}; share no state, and draw no numbers")
        require(shared == first, name, f"depends on the workers on {where}; go by this block alone")
