"""The controller: it takes iterations until a criterion is met."""

import logging
from collections.abc import Callable

from kmeans_engine.convergence.criteria import ConvergenceCriterion, UnchangedCentroids
from kmeans_engine.convergence.history import History
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.convergence.triggers import ALWAYS, triggers_of
from kmeans_engine.engine.state import RunState

Observer = Callable[[Iteration], object]

_LOGGER = logging.getLogger("kmeans_engine")
_UNCHANGED = UnchangedCentroids()


def run_until(
    state: RunState, stop: ConvergenceCriterion, on_iteration: Observer | None
) -> tuple[tuple[Iteration, ...], ConvergenceCriterion]:
    """Iterate until `stop` is met or nothing changes. Returns the history and the rule that fired.

    Unless someone watches, the calculators go on by themselves until a rule could be met.
    """
    history = History(fit=state)
    while True:
        history += state.iterate(triggers_of(stop, history) if on_iteration is None else ALWAYS)
        if on_iteration is not None:
            on_iteration(history[-1])
        if (reason := reason_to_stop(stop, history)) is not None:
            return tuple(history), reason


def reason_to_stop(stop: ConvergenceCriterion, history: History) -> ConvergenceCriterion | None:
    """As `(stop | UnchangedCentroids()).fired(history)`."""
    reason = stop.fired(history)
    if _UNCHANGED.is_met(history) and (reason is None or reason.is_budget):
        return _UNCHANGED
    return reason


def with_logging(on_iteration: Observer | None) -> Observer | None:
    """For a user's own fit: an observer that also logs each iteration, if the log would show it."""
    if not _LOGGER.isEnabledFor(logging.INFO):
        return on_iteration

    def observe(iteration: Iteration) -> None:
        _LOGGER.info("%s", iteration)
        if on_iteration is not None:
            on_iteration(iteration)

    return observe
