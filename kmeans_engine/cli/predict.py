"""The `predict` command."""

from dataclasses import replace
from pathlib import Path

from kmeans_engine.cli.dataset import listing
from kmeans_engine.cli.loading import opened, selected
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.request import Input
from kmeans_engine.cli.terminal import progress
from kmeans_engine.model import KMeansModel


def run(model_path: Path, source: Input, outputs: Outputs, workers: int | None) -> None:
    model, selection = KMeansModel.load(model_path), source.selection
    with opened(source) as table:
        if model.columns is not None and not selection.columns:
            table.expect(model.columns)
            present = {column.name for column in table.columns}
            if absent := [name for name in model.columns if name not in present]:
                raise ValueError(
                    f"The model needs columns that the file lacks: {listing(absent)}. "
                    f"If the file has other names for them, pass all {len(model.columns)} to --columns, "
                    f"in this order: {listing(model.columns)}."
                )
            selection = replace(selection, columns=model.columns)
        data = selected(table, selection, model.metric)
        if len(data.names) != (width := model.centroids.shape[1]):
            raise ValueError(f"The model has {width} columns, not {len(data.names)}; name them with --columns.")
        with progress(f"Labelling {data.rows:,} rows"):
            labels = model.predict(data.points, workers=workers)
        outputs.write_rows(data, labels)
        outputs.say_written()
