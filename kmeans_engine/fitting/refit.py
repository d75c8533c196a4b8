"""Going on from a model, so that its clusters keep their meaning."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.model import KMeansModel
from kmeans_engine.points.local import GivenPoints, LocalPoints, at_scale
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.preparation.points import EncodedPoints, encoding_of
from kmeans_engine.result import ClusteringResult
from kmeans_engine.rows.frames import weights_for
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool


class ModelCentroids(GivenCentroids):
    """A model's centroids, and after them as many more as k asks for, drawn as k-means++ would go on."""

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        if k == len(self.centroids):
            return self.centroids
        nearest = points.nearest(self.centroids)
        nearest.fill(k, rng)
        return nearest.centroids


def settings_of(model: KMeansModel) -> dict[str, Any]:
    """The settings that a model decides for its refits."""
    if not isinstance(model, KMeansModel):
        raise TypeError(f"model is a {type(model).__name__}; pass result.model, or KMeansModel.load(path).")
    return {
        "policy": ModelCentroids(model.centroids),
        "metric": model.metric,
        "standardize": model.standardized,
        "prepare": model.preparation,
    }


def check_settings(model: KMeansModel, settings: Any) -> None:
    """Refuse settings under which the model's ids would mean something else."""
    for name, kept in settings_of(model).items():
        if (given := getattr(settings, name)) != kept:
            raise ValueError(
                f"{name}={given} cannot be set in a refit, which keeps the model's centroids, metric, scaling and "
                f"preparation; call from_model without {name}, or fit afresh."
            )
    if settings.k < len(model.centroids):
        raise ValueError(
            f"k={settings.k} is below the model's {len(model.centroids)} clusters, so their ids cannot be kept; "
            "raise k, or fit afresh."
        )


def points_for(model: KMeansModel, points: Any, weights: ArrayLike | None, pool: WorkerPool) -> LocalPoints:
    """New rows, with the model's columns and preparation."""
    rows, _ = model.read(points)
    checked = GivenPoints(rows, weights_for(points, weights), metric=model.metric, pool=pool)
    if model.encoding is not None:
        return EncodedPoints(checked, model.encoding)
    return LocalPoints(checked.blocks.but(columns=model.columns), checked.metric)


def check_point_set(model: KMeansModel, points: LocalPoints) -> None:
    """Its columns are fixed, so they cannot be matched to the model's as a frame's are."""
    renamed = model.encoding is None and model.columns and points.columns and points.columns != model.columns
    if renamed or encoding_of(points) != model.encoding:
        raise ValueError("points is a PointSet with other columns than the model's; pass the table itself.")


def refuse_few_rows(rows: str, k: int) -> NoReturn:
    raise ValueError(
        f"points has only {rows}, too few to keep {k} clusters under their ids; "
        "pass more rows, or let StreamingKMeans.from_model take these."
    )


def scaled_as(model: KMeansModel, points: LocalPoints) -> LocalPoints:
    if points.dimension != len(model.scale):
        raise ValueError(f"points has {points.dimension} columns, but the model has {len(model.scale)}; pass those.")
    return at_scale(points, model.scale)


def inheriting(model: KMeansModel, result: ClusteringResult, k: int) -> ClusteringResult:
    """The result of a refit, with the model's names."""
    if len(result.centroids) < k:
        refuse_few_rows(f"{len(result.centroids)} distinct row(s)", k)
    return replace(result, names=names_after(model.names, k, result.reseeded))


def names_after(names: tuple[str, ...] | None, k: int, reseeded: Iterable[int]) -> tuple[str, ...] | None:
    """A cluster that is new, or began again, goes by its number."""
    if names is None:
        return None
    unnamed = {*reseeded, *range(len(names), k)}
    return tuple(f"cluster {id_}" if id_ in unnamed else names[id_] for id_ in range(k))
