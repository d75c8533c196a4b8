"""The `compare` command."""

import math
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from kmeans_engine.cli.defaults import asked_settings, set_up
from kmeans_engine.cli.loading import loaded
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.request import Input
from kmeans_engine.cli.terminal import progress
from kmeans_engine.convergence.criteria import as_criterion
from kmeans_engine.engine.policy import as_policy
from kmeans_engine.evaluation.comparisons.criteria import compare_criteria
from kmeans_engine.evaluation.comparisons.policies import compare_policies
from kmeans_engine.plot.convergence import convergence_curves, cost_against_time

USUAL_RULES = [
    "moving-rate(0.01)",
    "moving-rate(0.001)",
    "cost-improvement(0.0001)",
    "max-iterations(20)",
    "unchanged-centroids",
]


def run(arguments: Namespace) -> None:
    """Compare whichever is given more than once. Of the other, one may be given, and holds for every fit."""
    k = arguments.k
    stops = arguments.stops or []
    policies = arguments.policies or []
    if len(stops) > 1 and len(policies) > 1:
        raise ValueError("--stop and --policy are both repeated; compare one kind at a time.")
    stops = list(map(as_criterion, stops))
    policies = list(map(as_policy, policies))
    asked_settings(arguments)
    outputs = Outputs.of(arguments)
    with loaded(Input.of(arguments)) as data, progress("Comparing"):
        data, points, settings = set_up(arguments, data)
        settings |= {"seeds": arguments.seeds, "weights": data.weights}
        comparison: Any
        draw: Any
        if len(policies) > 1:
            comparison = compare_policies(points, k, policies, **settings, **_only("stop", stops))
            draw = cost_against_time
        else:
            comparison = compare_criteria(points, k, stops or USUAL_RULES, **settings, **_only("policy", policies))
            draw = convergence_curves
        records = [
            {name: None if value == math.inf else value for name, value in asdict(record).items()}
            for record in comparison
        ]
        outputs.write(plot=lambda: draw(comparison), summary=lambda: {"records": records} | data.summary())
    outputs.show(str(comparison))
    outputs.say_written()


def _only(name: str, values: Sequence[Any]) -> dict[str, Any]:
    return {name: values[0]} if values else {}
