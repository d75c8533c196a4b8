"""Choosing k for a file. `choose-k` and `fit -k auto` both do it here, so that they agree."""

import warnings
from argparse import Namespace
from typing import Any

from kmeans_engine.cli.defaults import Setup, Tell, asked_settings
from kmeans_engine.cli.effort import stopping
from kmeans_engine.cli.options import HIGHEST_K, LOWEST_K
from kmeans_engine.cli.outputs import for_json
from kmeans_engine.cli.terminal import progress, say
from kmeans_engine.engine.policy import as_policy
from kmeans_engine.evaluation.choosing import KChoice, NoClearClustersWarning, choose_k
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.refinement.breathing import Breathing

_SCORES = ["k", "cost", "silhouette", "calinski_harabasz", "davies_bouldin"]


def check_options(arguments: Namespace) -> None:
    """Refuse what is wrong whatever the file holds."""
    asked_settings(arguments)
    lowest, highest = _bounds(arguments)
    if lowest > highest:
        raise ValueError(f"--min-k {lowest} exceeds --max-k {highest}; raise --max-k.")
    if arguments.policy is not None and isinstance(as_policy(arguments.policy), GivenCentroids):
        raise ValueError("--policy gives the centroids, which leaves no choice of k; pass their number to fit -k.")


def choose(arguments: Namespace, setup: Setup, tell: Tell = say) -> KChoice:
    data, points, settings = setup
    lowest, highest = _bounds(arguments)
    if data.rows <= max(2, lowest):
        raise ValueError(f"There are too few rows ({data.rows}) to score {max(2, lowest)} clusters; pass more.")
    ks = range(lowest, min(highest, data.rows - 1) + 1)
    settings = settings | stopping(arguments, data, tell)
    if getattr(arguments, "refine", None):
        settings["refine"] = Breathing()
    with (
        progress("Trying each k") as show,
        warnings.catch_warnings(action="ignore", category=NoClearClustersWarning),  # the verdict says it
    ):
        return choose_k(points, ks, data.weights, on_record=lambda done: show(f"k={done.k}"), **settings)


def choice_summary(choice: KChoice) -> dict[str, Any]:
    records = [for_json({name: getattr(record, name) for name in _SCORES}) for record in choice.records]
    return {"k": choice.k, "clear": choice.clear, "shortlist": choice.shortlist, "records": records}


def _bounds(arguments: Namespace) -> tuple[int, int]:
    return arguments.min_k or LOWEST_K, arguments.max_k or HIGHEST_K
