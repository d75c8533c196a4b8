"""The `fit` command."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kmeans_engine.cli import outcome
from kmeans_engine.cli.defaults import Setup, Tell, asked_settings, set_up, tell_preparation
from kmeans_engine.cli.effort import with_effort
from kmeans_engine.cli.firmness import overlaps_of
from kmeans_engine.cli.for_model import loaded_for
from kmeans_engine.cli.labelling import RowWriter
from kmeans_engine.cli.loading import loaded
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.request import Input, size_limits_of
from kmeans_engine.cli.terminal import progress, say
from kmeans_engine.cli.values import AUTO, names_in
from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.model import KMeansModel, checked_names
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.refinement.breathing import Breathing
from kmeans_engine.result import ClusteringResult
from kmeans_engine.tables.dataset import Dataset
from kmeans_engine.variants.bisecting import BisectingKMeansClustering


def run(arguments: Namespace) -> None:
    outputs = Outputs.of(arguments)
    model = KMeansModel.load(arguments.start_from) if arguments.start_from else None
    _check_settings(arguments, model)
    notes: list[str] = []

    def tell(note: str) -> None:
        notes.append(note)
        say(note)

    with _set_up(arguments, model, tell) as (setup, model):
        data = setup.data
        axes = _axes(arguments, data)
        rows = RowWriter(arguments, data)
        rows.check(named=bool(arguments.names or (model and model.names)))

        clustering, result, details = _fitted(arguments, setup, model, tell)
        if arguments.no_renumber is None and not _sets_ids(clustering):
            tell("Numbered from the largest cluster (--no-renumber to undo).")
            result = result.by_size()
        if model is not None:
            tell(outcome.kept_ids(result, len(model.centroids)))
        if arguments.names:
            result = result.with_names(_names(arguments, len(result.centroids)))
        overlaps = overlaps_of(result, clustering, arguments, data)
        if overlaps is not None:
            details["stability"] = overlaps.tolist()

        def page() -> str:
            from kmeans_engine.cli.page import page_of  # slow to import

            return page_of(arguments, setup, result, notes=notes, overlaps=overlaps, axes=axes)

        def plot() -> Any:
            from kmeans_engine.plot.clusters import scatter  # slow to import

            return scatter(result, columns=data.names, **axes)

        with progress("Writing"):
            outputs.write(
                rows=lambda file: rows.write(
                    file, result.model, result.labels, lambda: result.distances, lambda: result.summary(data.names)
                ),
                model=lambda: result.model.with_columns(data.names),
                page=page,
                plot=plot,
                summary=lambda: outcome.as_data(result, clustering, data.names) | details | data.summary(),
            )
        outputs.show(outcome.described(result, clustering.restarts, data.names, overlaps))
        outputs.say_written()


def _check_settings(arguments: Namespace, model: KMeansModel | None) -> None:
    """Refuse what is wrong whatever the file holds."""
    if arguments.plot_columns and len(names_in(arguments.plot_columns)) != 2:
        raise ValueError("--plot-columns takes two columns, as in --plot-columns income,age.")
    if arguments.k == AUTO:
        from kmeans_engine.cli.choosing import check_options  # slow to import

        check_options(arguments)
        return
    clustering = _clustering(arguments, arguments.k, asked_settings(arguments), model)
    if arguments.names:
        _names(arguments, clustering.k)


@contextmanager
def _set_up(arguments: Namespace, model: KMeansModel | None, tell: Tell) -> Iterator[tuple[Setup, KMeansModel | None]]:
    """The file, and any model to start from under the file's names for its columns."""
    if model is None:
        with loaded(Input.of(arguments)) as data:
            yield set_up(arguments, data, tell), None
    else:
        with loaded_for(model, Input.of(arguments)) as (model, data):
            if model.preparation is not None:
                tell_preparation(model.preparation, tell)
            if model.baseline is not None:  # a refit would absorb a change of unit without a sign
                tell(str(model.drift(data.points, data.weights, workers=arguments.workers)))
            yield Setup(data, data.points, asked_settings(arguments)), model


def _clustering(
    arguments: Namespace, k: int | None, settings: dict[str, Any], model: KMeansModel | None
) -> KMeansClustering:
    settings = {
        **settings,
        "refine": Breathing() if arguments.refine else None,
        "size_limits": size_limits_of(arguments),
    }
    if model is not None:
        return KMeansClustering.from_model(model, k=k or len(model.centroids), **settings)
    assert k is not None
    return (BisectingKMeansClustering if arguments.bisect else KMeansClustering)(k, **settings)


def _fitted(
    arguments: Namespace, setup: Setup, model: KMeansModel | None, tell: Tell
) -> tuple[KMeansClustering, ClusteringResult, dict[str, Any]]:
    """The settings, their result, and what `--json` is to say of the choice of k."""
    data, points, settings = setup
    if arguments.k == AUTO:
        from kmeans_engine.cli.choosing import choice_summary, choose

        choice = choose(arguments, setup, tell)
        tell(choice.verdict)
        clustering = _clustering(arguments, choice.k, settings, None)
        return clustering, choice.result, {"choice": choice_summary(choice)}
    clustering = with_effort(_clustering(arguments, arguments.k, settings, model), arguments, data, tell)
    with progress(f"Clustering {data.rows:,} rows") as show:
        return clustering, clustering.fit(points, data.weights, on_iteration=show), {}


def _sets_ids(clustering: KMeansClustering) -> bool:
    """Whether a number stands for a centroid that was given, or for a limit of its own."""
    limits = () if clustering.size_limits is None else vars(clustering.size_limits).values()
    return isinstance(clustering.policy, GivenCentroids) or any(isinstance(limit, tuple) for limit in limits)


def _names(arguments: Namespace, k: int) -> tuple[str, ...]:
    names = names_in(arguments.names)
    if len(names) != k:
        raise ValueError(f"--names has {len(names):,} names, but k is {k:,}; pass one for each cluster.")
    return checked_names(names, k)


def _axes(arguments: Namespace, data: Dataset) -> dict[str, Any]:
    if not arguments.plot_columns:
        return {}
    x, y = (data.find([name])[0] for name in names_in(arguments.plot_columns))
    return {"x": x, "y": y}
