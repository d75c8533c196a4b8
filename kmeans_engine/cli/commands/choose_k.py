"""The `choose-k` command."""

import math
import warnings
from argparse import Namespace

from kmeans_engine.cli import report
from kmeans_engine.cli.loading import loaded
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.request import Input, engine_settings
from kmeans_engine.cli.terminal import progress
from kmeans_engine.evaluation.choosing import KRecord, NoClearClustersWarning, choose_k
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.plot.scores import scores_against_k

_SCORES = ["cost", "silhouette", "calinski_harabasz", "davies_bouldin"]


def run(arguments: Namespace) -> None:
    lowest, highest = arguments.min_k, arguments.max_k
    settings = engine_settings(arguments)
    outputs = Outputs([arguments.file], plot=arguments.plot, json=arguments.json)
    if lowest > highest:
        raise ValueError(f"--min-k {lowest} exceeds --max-k {highest}; raise --max-k.")
    with loaded(Input.of(arguments), settings["metric"]) as data:
        if data.rows <= max(2, lowest):
            raise ValueError(f"There are too few rows ({data.rows}) to score {max(2, lowest)} clusters; pass more.")
        ks = range(lowest, min(highest, data.rows - 1) + 1)
        with (
            progress("Trying each k") as tell,
            warnings.catch_warnings(action="ignore", category=NoClearClustersWarning),  # the verdict says it
        ):
            choice = choose_k(data.points, ks, data.weights, on_record=lambda done: tell(f"k={done.k}"), **settings)
        records = [_summary(record) for record in choice.records]
        summary = {"k": choice.k, "clear": choice.clear, "records": records} | data.summary()
        outputs.write(plot=lambda: scores_against_k(choice), summary=lambda: summary)
        outputs.show(str(choice))
        if not settings["standardize"] and as_metric(settings["metric"]).scalable:
            report.advise_on_scale(data.names, report.deviations_of(data, settings["metric"]))
        outputs.say_written()


def _summary(record: KRecord) -> dict[str, float | None]:
    """JSON has no NaN or infinity."""
    scores = {name: getattr(record, name) for name in _SCORES}
    return {"k": record.k} | {name: score if math.isfinite(score) else None for name, score in scores.items()}
