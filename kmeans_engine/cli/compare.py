"""The `compare` command."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from kmeans_engine.cli.loading import loaded
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.request import Input, given
from kmeans_engine.cli.terminal import progress
from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.experiments.criteria import compare_criteria
from kmeans_engine.experiments.policies import compare_policies
from kmeans_engine.plot.convergence import convergence_curves, cost_against_time

USUAL_RULES = [
    "moving-rate(0.01)",
    "moving-rate(0.001)",
    "cost-improvement(0.0001)",
    "max-iterations(20)",
    "unchanged-centroids",
]


def run(
    source: Input, k: int, stops: Sequence[str], policies: Sequence[str], settings: dict[str, Any], outputs: Outputs
) -> None:
    """Compare whichever is given more than once. Of the other, one may be given, and holds for every fit."""
    if len(stops) > 1 and len(policies) > 1:
        raise ValueError("--stop and --policy are both repeated; compare one kind at a time.")
    for setting in [*({"stop": stop} for stop in stops), *({"policy": policy} for policy in policies)]:
        KMeansClustering(k, **given(**setting))  # a slip is better found before a long read
    with loaded(source, settings["metric"]) as data, progress("Comparing"):
        common: dict[str, Any] = settings | {"weights": data.weights}
        comparison: Any
        if len(policies) > 1:
            comparison = compare_policies(data.points, k, policies, **given(stop=_only(stops)), **common)
            outputs.write_plot(lambda: cost_against_time(comparison))
        else:
            rules = stops or USUAL_RULES
            comparison = compare_criteria(data.points, k, rules, **given(policy=_only(policies)), **common)
            outputs.write_plot(lambda: convergence_curves(comparison))
        records = [
            {name: None if value == math.inf else value for name, value in asdict(record).items()}
            for record in comparison
        ]
        outputs.write_json({"records": records} | data.summary())
    outputs.show(str(comparison))
    outputs.say_written()


def _only(texts: Sequence[str]) -> str | None:
    return texts[0] if texts else None
