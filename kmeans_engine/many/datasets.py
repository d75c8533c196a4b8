"""Giving each dataset the quickest way to its result: a seat, one worker, or all of them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from kmeans_engine.many.seats import Recipe, fit_small
from kmeans_engine.many.sharing import side_by_side, suits_one_worker
from kmeans_engine.result import ClusteringResult
from kmeans_engine.rows.arrays import FLOAT32, FLOAT64, as_numbers
from kmeans_engine.rows.frames import is_frame
from kmeans_engine.workers.pool import WorkerPool

_FEWEST_SEATED = 3  # datasets of one shape that repay setting up a seat


def named(datasets: Any) -> dict[Any, Any]:
    """Each dataset under its key, or its place."""
    if isinstance(datasets, Mapping):
        return dict(datasets)
    is_one_table = is_frame(datasets) or len(getattr(datasets, "shape", ())) == 2
    if is_one_table or isinstance(datasets, str) or not isinstance(datasets, Iterable):
        raise TypeError(
            f"datasets is a {type(datasets).__name__} that holds no tables; pass a list, a dict or a 3-D array "
            "of them, or call fit for one table."
        )
    return dict(enumerate(datasets))


def fit_each(
    datasets: dict[Any, Any], k: int, fit: Callable[[Any], ClusteringResult], recipe: Recipe | None, pool: WorkerPool
) -> dict[Any, ClusteringResult]:
    """`fit` of each dataset. There is a `recipe` if the settings allow seats."""
    results: dict[Any, Any] = dict.fromkeys(datasets)
    if recipe is not None:
        for (own_k, _, _), tables in _seated(datasets, recipe).items():
            if len(tables) >= _FEWEST_SEATED:
                results.update(
                    zip(tables, fit_small(list(tables.values()), recipe._replace(k=own_k), pool), strict=True)
                )

    def fit_one(key: Any) -> None:
        try:
            results[key] = fit(datasets[key])
        except Exception as error:
            if type(error) in (ValueError, TypeError):
                raise type(error)(f"In dataset {key!r}, {error}") from error
            raise

    left = [key for key, result in results.items() if result is None]
    list(side_by_side(fit_one, [key for key in left if _suits_one_worker(datasets[key], k)], pool))
    for key in left:
        if results[key] is None:
            fit_one(key)
    return results


def _seated(datasets: dict[Any, Any], recipe: Recipe) -> dict[tuple[int, int, np.dtype], dict[Any, Any]]:
    """The datasets that are small enough for a seat, as C-ordered floats, by their k, width and type."""
    batches: dict[tuple[int, int, np.dtype], dict[Any, Any]] = {}
    most_rows: dict[int, int] = {}
    for key, table in datasets.items():
        if type(table) is not np.ndarray or table.ndim != 2 or not table.size:
            continue
        n, d = table.shape
        if d not in most_rows:
            most_rows[d] = recipe.most_rows(d)
        if n > most_rows[d] or table.dtype.kind not in "fiub":
            continue
        if not (table.flags.carray and (table.dtype is FLOAT32 or table.dtype is FLOAT64)):
            table = as_numbers("points", table)
        batches.setdefault((min(recipe.k, n), d, table.dtype), {})[key] = table
    return batches


def _suits_one_worker(dataset: Any, k: int) -> bool:
    shape: Any = getattr(dataset, "shape", ())
    return len(shape) == 2 and suits_one_worker(shape[0], shape[1], k)
