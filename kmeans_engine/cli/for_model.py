"""Reading a file in a saved model's columns, as `predict` and `fit --start-from` do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from kmeans_engine.cli.loading import opened, selected
from kmeans_engine.cli.request import Input
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel
from kmeans_engine.preparation.columns import Category
from kmeans_engine.tables.choice import choose_columns
from kmeans_engine.tables.dataset import Dataset, refuse_zero_rows
from kmeans_engine.tables.family import only_number
from kmeans_engine.tables.selection import Selection
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.wording import listing


@contextmanager
def loaded_for(model: KMeansModel, request: Input) -> Iterator[tuple[KMeansModel, Dataset]]:
    """The model under the file's names for its columns, and the file's rows in those columns."""
    fills = model.preparation is not None and model.preparation.missing != "refuse"
    finds_by_name = model.columns is not None and not request.selection.columns
    columns = request.selection.columns or model.columns or ()
    selection = replace(request.selection, columns=columns, keep_missing=fills, for_model=True)
    with opened(replace(request, selection=selection)) as table:
        spherical = as_metric(model.metric).spherical
        if finds_by_name and _matches_by_place(table, columns):
            selection = replace(selection, columns=())
        elif finds_by_name:
            _require_columns(table, columns)
            if table.is_sparse and spherical and model.encoding is None:
                model = _with_every_feature(model, table)
                selection = replace(selection, columns=model.columns or ())
        data = selected(table, _matched(selection, model, table))
        if spherical:
            refuse_zero_rows(data)
        yield model.with_columns(data.names), data


def _matches_by_place(table: Table, names: Sequence[str]) -> bool:
    """Whether a model of a vector, or of unnamed columns, meets another such."""
    if table.is_sparse or not only_number(names) or set(names) <= {column.name for column in table.columns}:
        return False
    return bool(table.vectors) or table.columns[0].header is None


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
    return model.but(centroids=centroids, columns=[*names, *others], scale=None)


def _matched(selection: Selection, model: KMeansModel, table: Table) -> Selection:
    """The selection, checked to give as many columns as the model has, with its categories in the model's places."""
    kinds = () if model.encoding is None else model.encoding.columns
    width = len(kinds) or model.centroids.shape[1]
    if not selection.columns:
        table.expect_width(width)
    choice = choose_columns(table, selection)
    names = [table.columns[index].name for index in choice.used]
    if needed := [name for name in selection.columns if choice.left_out.get(name) == "excluded"]:
        raise ValueError(f"The model needs {listing(needed)}; --exclude only columns that it does not use.")
    if len(names) != width:
        raise ValueError(f"The model has {width} columns, not {len(names)}; name them with --columns.")
    categories = [names[place] for place, kind in enumerate(kinds) if isinstance(kind, Category)]
    return replace(selection, columns=names, categories=categories) if categories else selection
