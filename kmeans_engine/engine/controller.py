"""The controller: it takes iterations until a criterion is met."""

import logging
from collections.abc import Callable

from kmeans_engine.convergence.criteria import ConvergenceCriterion, UnchangedCentroids
from kmeans_engine.convergence.history import History
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.lloyd import Lloyd

logger = logging.getLogger("kmeans_engine")

_UNCHANGED = UnchangedCentroids()


def run_until(
    lloyd: Lloyd, stop: ConvergenceCriterion, on_iteration: Callable[[Iteration], object] | None = None
) -> tuple[tuple[Iteration, ...], ConvergenceCriterion]:
    """Iterate until `stop` is met or nothing changes. Returns the history and the rule that fired."""
    rules, iterations = stop | _UNCHANGED, lloyd.iterations()
    history = History(lloyd=lloyd)
    while True:
        history.record(iteration := next(iterations))
        logger.info("%s", iteration)
        if on_iteration is not None:
            on_iteration(iteration)
        if (reason := rules.fired(history)) is not None:
            return tuple(history), reason
