"""How hard a command searches, where no option says. It follows from a file's shape and format, never from a clock."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from kmeans_engine.cli.defaults import Tell
from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import MaxIterations, UnchangedCentroids
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.policies.optimal import Optimal
from kmeans_engine.refinement.breathing import Breathing
from kmeans_engine.tables.dataset import Dataset

SMALL_ROWS = 100_000
RESTARTS = 10
UNTIL_UNCHANGED = UnchangedCentroids() | MaxIterations(10_000)

# Rough times in nanoseconds, of which only the ratios count. A term is one column of one centroid.
_PARSING_A_CELL = 30
_LOADING_A_CELL = 2
_BREATHING_A_ROW = 270
_BREATHING_A_TERM = 1.6
_FINISHING_A_ROW = 40
_FINISHING_A_TERM = 0.6

_MOST_RESTARTED_VALUES = 10_000_000  # in all the starts together
_MOST_OPTIMAL_ROWS = 2_000_000  # which take 300 MB
_LEAST_SAMPLE = 10_000
_LEAST_SAMPLE_A_CLUSTER = 100


def stopping(arguments: Namespace, data: Dataset, tell: Tell) -> dict[str, Any]:
    """The setting that runs a small file's fits until nothing changes, if that is wanted."""
    if arguments.stop is not None or data.rows > SMALL_ROWS:
        return {}
    tell("Run until no row changes cluster, so that each centre is that of its rows (--stop RULE to undo).")
    return {"stop": UNTIL_UNCHANGED}


def with_effort(clustering: KMeansClustering, arguments: Namespace, data: Dataset, tell: Tell) -> KMeansClustering:
    """The settings with the restarts, the refinement and the stopping rule that this file affords."""
    drawn_start = not isinstance(clustering.policy, GivenCentroids)
    if drawn_start and arguments.policy is None and not arguments.bisect and _has_optimum(clustering, data):
        tell("Solved for the lowest possible cost, since there is one column (--policy kmeans++ to undo).")
        return replace(clustering, policy=Optimal())
    changes: dict[str, Any] = {}
    may_restart = arguments.restarts is None and drawn_start and data.rows <= SMALL_ROWS
    if may_restart:
        changes["restarts"] = RESTARTS
    if arguments.bisect:
        return replace(clustering, **changes)
    left_open = arguments.refine is None and arguments.stop is None
    if left_open and drawn_start and clustering.k > 1 and clustering.size_limits is None:
        changes["refine"] = _refinement(clustering, data, tell)
        if may_restart:  # beside refinement, further starts gain too little to be worth a long wait
            changes["restarts"] = min(max(1, _MOST_RESTARTED_VALUES // _values_in(data)), RESTARTS)
    if arguments.max_weight is None:  # its assignments are not the cheapest, so they may never come to rest
        changes |= stopping(arguments, data, tell)
    return replace(clustering, **changes)


def _values_in(data: Dataset) -> int:
    return max(1, getattr(data.points, "nnz", data.rows * len(data.names)))


def _has_optimum(clustering: KMeansClustering, data: Dataset) -> bool:
    one_amount = len(data.names) == 1 and not data.categories and data.rows <= _MOST_OPTIMAL_ROWS
    return one_amount and as_metric(clustering.metric) == EUCLIDEAN and clustering.size_limits is None


def _refinement(clustering: KMeansClustering, data: Dataset, tell: Tell) -> Breathing | None:
    rows = data.rows if data.rows <= SMALL_ROWS else _affordable_rows(clustering, data)
    if rows >= data.rows:
        tell("Refined, in search of a lower cost (--no-refine to undo).")
        return Breathing()
    if rows >= max(_LEAST_SAMPLE, _LEAST_SAMPLE_A_CLUSTER * clustering.k):
        tell(f"Refined on a sample of {rows:,} rows, and then on all, in search of a lower cost (--no-refine to undo).")
        return Breathing(sample=rows)
    tell("Not refined, since that would take longer than reading the file (--refine to undo).")
    return None


def _affordable_rows(clustering: KMeansClustering, data: Dataset) -> int:
    """How many rows can be refined in about the time that the file took to read, the last run on all rows included."""
    if not as_metric(clustering.metric).has_means:  # its iterations skip no work, and take many times as long
        return 0
    table = data.table
    if hasattr(data.points, "nnz"):
        cells = data.points.nnz
        coordinates = cells / data.rows
    else:
        cells = len(table) * len(table.columns)
        coordinates = len(data.names) + sum(len(data.points[name].unique()) - 1 for name in data.categories)
    reading = cells * (_PARSING_A_CELL if table.is_parsed else _LOADING_A_CELL)
    terms = clustering.k * coordinates
    breathing_a_row = _BREATHING_A_ROW + _BREATHING_A_TERM * terms
    if breathing_a_row * data.rows <= reading:
        return data.rows
    finishing = data.rows * (_FINISHING_A_ROW + _FINISHING_A_TERM * terms)
    return int(round((reading - finishing) / breathing_a_row, -3))
