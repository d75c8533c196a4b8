"""The `fit` command."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from kmeans_engine.cli import report
from kmeans_engine.cli.loading import loaded
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.request import Input, engine_settings
from kmeans_engine.cli.terminal import progress
from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.plot.clusters import scatter
from kmeans_engine.refinement.breathing import Breathing
from kmeans_engine.result import ClusteringResult
from kmeans_engine.variants.bisecting import BisectingKMeansClustering

MOST_ROWS_FOR_RESTARTS = 100_000
RESTARTS = 10


def run(arguments: Namespace) -> None:
    kind = BisectingKMeansClustering if arguments.bisect else KMeansClustering
    clustering = kind(arguments.k, refine=Breathing() if arguments.refine else None, **engine_settings(arguments))
    outputs = Outputs(
        [arguments.file], rows=arguments.output, model=arguments.model, plot=arguments.plot, json=arguments.json
    )
    with loaded(Input.of(arguments), clustering.metric) as data:
        if arguments.restarts is None and data.rows <= MOST_ROWS_FOR_RESTARTS:
            clustering = replace(clustering, restarts=RESTARTS)
        with progress(f"Clustering {data.rows:,} rows") as tell:
            result = clustering.fit(data.points, data.weights, on_iteration=tell)
        with progress("Writing"):
            outputs.write(
                rows=(data, result.labels),
                model=lambda: result.model.with_columns(data.names),
                plot=lambda: scatter(result, columns=data.names),
                summary=lambda: _summary(result) | data.summary(),
            )
        deviations = report.deviations_of(data, clustering.metric)
        described = report.clusters(result, data.names, deviations)
        outputs.show(f"{report.outcome(result, clustering.restarts)}\n\n{described}")
        if not clustering.standardize and as_metric(clustering.metric).scalable:
            report.advise_on_scale(data.names, deviations)
        outputs.say_written()


def _summary(result: ClusteringResult) -> dict[str, Any]:
    return {
        "centroids": result.centroids.tolist(),
        "sizes": result.sizes.tolist(),
        "cost": result.cost,
        "iterations": len(result.history),
        "stop_reason": str(result.stop_reason),
        "converged": result.converged,
        "seed": result.seed,
    }
