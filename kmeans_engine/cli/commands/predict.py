"""The `predict` command."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kmeans_engine.cli.loading import opened, selected
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.request import Input
from kmeans_engine.cli.terminal import listing, progress
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel
from kmeans_engine.tables.table import Table


def run(arguments: Namespace) -> None:
    request = Input.of(arguments)
    outputs = Outputs([arguments.file, arguments.model], rows=arguments.output)
    model = KMeansModel.load(arguments.model)
    finds_by_name = model.columns is not None and not request.selection.columns
    if finds_by_name:
        request = _with_columns_of(model, request)
    with opened(request) as table:
        if finds_by_name:
            _require_columns(table, request.selection.columns)
            if table.is_sparse and as_metric(model.metric).spherical:
                model = _with_every_feature(model, table)
                request = _with_columns_of(model, request)
        width = model.centroids.shape[1]
        if not request.selection.columns:
            table.expect_width(width)
        data = selected(table, request.selection, model.metric)
        if len(data.names) != width:
            raise ValueError(f"The model has {width} columns, not {len(data.names)}; name them with --columns.")
        with progress(f"Labelling {data.rows:,} rows"):
            labels = model.predict(data.points, workers=arguments.workers)
        outputs.write(rows=(data, labels))
        outputs.say_written()


def _with_columns_of(model: KMeansModel, request: Input) -> Input:
    return replace(request, selection=replace(request.selection, columns=model.columns or ()))


def _require_columns(table: Table, names: Sequence[str]) -> None:
    table.expect_names(names)
    present = {column.name for column in table.columns}
    if absent := [name for name in names if name not in present]:
        raise ValueError(
            f"The model needs columns that the file lacks: {listing(absent)}. "
            f"If the file has other names for them, pass all {len(names)} to --columns, "
            f"in this order: {listing(names)}."
        )


def _with_every_feature(model: KMeansModel, table: Table) -> KMeansModel:
    """The model with zeros for a sparse file's other features, so that a row with only those has a direction."""
    names = model.columns or ()
    known = set(names)
    others = [column.name for column in table.columns if column.role is None and column.name not in known]
    centroids = np.pad(model.centroids, [(0, 0), (0, len(others))])
    return KMeansModel(centroids, columns=[*names, *others], metric=model.metric)
