"""The `predict` command."""

from argparse import Namespace
from typing import Any

import numpy as np

from kmeans_engine.cli.for_model import loaded_for
from kmeans_engine.cli.labelling import RowWriter
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.request import Input, size_limits_of
from kmeans_engine.cli.terminal import progress, say
from kmeans_engine.fitting.refit import points_for, scaled_as
from kmeans_engine.model import KMeansModel
from kmeans_engine.monitoring.drift import Drift
from kmeans_engine.rows import passes
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.dataset import Dataset
from kmeans_engine.workers.pool import WorkerPool

_NO_BASELINE = "The model does not know how far its training rows lay from their centres"
_REMEDY = "fit those rows again with --start-from and --model"


def run(arguments: Namespace) -> None:
    outputs = Outputs.of(arguments)
    model = KMeansModel.load(arguments.saved_model)
    limits = size_limits_of(arguments)
    if limits is not None:
        limits.check_clusters(len(model.centroids))
    if arguments.outlier_score and model.baseline is None:
        raise ValueError(f"{_NO_BASELINE}, which --outlier-score needs; {_REMEDY}.")
    with loaded_for(model, Input.of(arguments)) as (model, data):
        rows = RowWriter(arguments, data)
        rows.check(named=model.names is not None)
        with progress(f"Labelling {data.rows:,} rows"):
            labels, distances = (each[:, 0] for each in model.nearest(data.points, workers=arguments.workers))
            drift = _drift(model, data, labels, distances)
            if limits is not None:
                labels = model.assign(data.points, limits, data.weights, workers=arguments.workers)
                distances = _distances(model, data.points, labels)
        sizes = np.bincount(labels, minlength=len(model.centroids))
        outputs.write(
            rows=lambda file: rows.write(file, model, labels, lambda: distances, lambda: _clusters(model, sizes)),
            summary=lambda: {"sizes": sizes.tolist(), "drift": _as_data(drift)} | data.summary(),
        )
        say(f"{_NO_BASELINE}, so drift is not checked; {_REMEDY}." if drift is None else str(drift))
        outputs.say_written()


def _drift(model: KMeansModel, data: Dataset, labels: Array, distances: Array) -> Drift | None:
    """What `model.drift` gives, without labelling the rows again."""
    if model.baseline is None:
        return None
    encoding = model.encoding
    unseen = encoding.unseen(encoding.encode(data.points)) if encoding and data.categories else None
    return model.baseline.drift(labels, distances, data.weights, model.names, unseen)


def _distances(model: KMeansModel, points: Any, labels: Array) -> Array:
    """From each row to the centroid of its label, which under a limit need not be the nearest."""
    rows = scaled_as(model, points_for(model, points, None, WorkerPool()))
    return rows.metric.to_distances(passes.squares(rows.blocks, np.array(model.centroids), labels))


def _clusters(model: KMeansModel, sizes: Array) -> list[dict[str, Any]]:
    """This file's rows in each cluster."""
    return [
        {
            "cluster": cluster,
            **({} if model.names is None else {"name": model.names[cluster]}),
            "rows": size,
            "share": size / int(sizes.sum()),
        }
        for cluster, size in enumerate(sizes.tolist())
    ]


def _as_data(drift: Drift | None) -> dict[str, Any] | None:
    if drift is None:
        return None
    return {
        "drifted": bool(drift.drifted),
        "farther": bool(drift.farther),
        "shifted": bool(drift.shifted),
        "unseen": dict(drift.unseen),
        "outlier_share": drift.outlier_share,
        "shares": drift.shares.tolist(),
        "training_shares": drift.training_shares.tolist(),
    }
