"""A clustering in words and tables, in the file's own units and names."""

import math
import shutil
from collections.abc import Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len

from kmeans_engine.cli.dataset import Dataset
from kmeans_engine.cli.terminal import say
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array

_SAMPLE_VALUES = 2**20
_FEWEST_SAMPLE_ROWS = 1000
_MOST_CENTRE_COLUMNS = 32
_MOST_TRAITS = 3
_LEAST_TRAIT = 0.5
"""How many standard deviations from the mean set a cluster apart."""


def deviations_of(data: Dataset, metric: str) -> Array:
    """Each column's weighted standard deviation, as the metric sees the rows. In a large table, that of a sample."""
    rows = _sample_of_rows(data)
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    shares = (weights / weights.sum())[:, None]
    dense = isinstance(data.points, np.ndarray)
    origin = _as_seen(data.points[rows[:1]], metric) if dense else None
    step = 1 + _SAMPLE_VALUES // data.points.shape[1] if dense else len(rows)
    means = np.zeros(data.points.shape[1])
    mean_squares = np.zeros(data.points.shape[1])
    for start in range(0, len(rows), step):
        own = slice(start, start + step)
        block = _as_seen(data.points[rows[own]], metric)
        if dense:
            block -= origin  # keeps the digits of columns that lie far from zero
        means += (block * shares[own]).sum(axis=0)
        mean_squares += (block * block * shares[own]).sum(axis=0)
    return np.asarray(np.sqrt(np.maximum(mean_squares - means**2, 0)))


def _sample_of_rows(data: Dataset) -> Array:
    """The places of the rows that have weight, or of some of them if the table is large and dense."""
    weighted = None if data.weights is None else np.flatnonzero(data.weights)
    count = data.rows if weighted is None else len(weighted)
    most = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES // data.points.shape[1])
    if count <= most or not isinstance(data.points, np.ndarray):
        drawn = np.arange(count)
    else:
        drawn = np.sort(np.random.default_rng(0).integers(count, size=most))
    return drawn if weighted is None else weighted[drawn]


def _as_seen(points: Any, metric: str) -> Any:
    """A float64 copy of dense or sparse rows, at unit length under the cosine metric."""
    points = points.astype(np.float64)
    return points / np.sqrt((points * points).sum(axis=1))[:, None] if as_metric(metric).spherical else points


def outcome(result: ClusteringResult, restarts: int) -> str:
    starts = f", the best of {restarts} starts" if restarts > 1 else ""
    ending = "Converged" if result.converged else "Stopped without converging"
    return (
        f"{_counted(len(result.centroids), 'cluster')} of {_counted(len(result.labels), 'row')}, "
        f"cost {result.cost:.8g}{starts}.\n"
        f"{ending} after {_counted(len(result.history), 'iteration')}: {result.stop_reason}."
    )


def clusters(result: ClusteringResult, names: Sequence[str], deviations: Array) -> str:
    """Each cluster's share and the columns that set it apart, then the centres."""
    shares = result.cluster_weights / result.cluster_weights.sum()
    mean = np.average(result.centroids, 0, shares)
    gaps = result.centroids - mean
    scores = gaps / np.where(deviations > 0, deviations, np.inf)
    ids = ["cluster", *map(str, range(len(shares)))]

    def traits(cluster: int) -> str:
        strongest = np.argsort(-np.abs(scores[cluster]), kind="stable")[:_MOST_TRAITS]
        found = (
            f"{'high' if scores[cluster, i] > 0 else 'low'} {names[i]} "
            f"({_number(result.centroids[cluster, i], deviations[i])})"
            for i in strongest
            if abs(scores[cluster, i]) >= _LEAST_TRAIT
        )
        return ", ".join(found) or "near the average"

    sizes = _aligned([ids, ["rows", *(f"{n:,}" for n in result.sizes)], ["share", *(f"{s:.1%}" for s in shares)]])
    lines = map("  ".join, zip(sizes, ["what sets it apart", *map(traits, range(len(shares)))], strict=True))
    if len(names) > _MOST_CENTRE_COLUMNS:
        return "\n".join([*lines, "", f"The centres have {len(names):,} columns; --json writes them all."])
    centres = [
        [name, *(_number(value, deviation) for value in values)]
        for name, values, deviation in zip(names, np.vstack([result.centroids, mean]).T, deviations, strict=True)
    ]
    return "\n\n".join(["\n".join(lines), *_panels(["centre", *ids[1:], "all"], centres)])


def advise_on_scale(names: Sequence[str], deviations: Array) -> None:
    """Speak up if one column holds most of the variance, and three times that of any other."""
    if len(names) < 2 or not deviations.any():
        return
    variances = (deviations / deviations.max()) ** 2
    if variances.sum() < 2 and np.sort(variances)[-2] <= 1 / 3:
        say(
            f"\n{names[int(variances.argmax())]!r} holds {math.floor(1000 / variances.sum()) / 10:g}% of the variance, "
            "so it outweighs the other columns. To give each an equal say, pass --standardize."
        )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _number(value: float, deviation: float) -> str:
    """With the digits that show a hundredth of the column's spread."""
    scale = deviation or abs(value)
    if not scale:
        return "0"
    if not 1e-5 < scale < 1e12:
        return f"{value:.6g}"
    return f"{value:z,.{max(0, 2 - math.floor(math.log10(scale)))}f}"


def _aligned(columns: Sequence[Sequence[str]]) -> list[str]:
    def padded(column: Sequence[str]) -> list[str]:
        width = max(map(cell_len, column))
        return [" " * (width - cell_len(cell)) + cell for cell in column]

    return list(map("  ".join, zip(*map(padded, columns), strict=True)))


def _panels(first: list[str], columns: list[list[str]]) -> list[str]:
    """A table cut into parts that fit the terminal, each with the first column."""
    limit = shutil.get_terminal_size((120, 0)).columns
    panels = [[first]]
    for column in columns:
        if len(panels[-1]) > 1 and sum(2 + max(map(cell_len, part)) for part in [*panels[-1], column]) > limit:
            panels.append([first])
        panels[-1].append(column)
    return ["\n".join(_aligned(panel)) for panel in panels]
