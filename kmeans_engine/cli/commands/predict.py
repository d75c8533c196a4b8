"""The `predict` command."""

from argparse import Namespace
from dataclasses import replace

from kmeans_engine.cli.dataset import listing
from kmeans_engine.cli.loading import opened, selected
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.terminal import progress
from kmeans_engine.model import KMeansModel
from kmeans_engine.tables.request import Input


def run(arguments: Namespace) -> None:
    source, outputs = Input.of(arguments), Outputs([arguments.file, arguments.model], rows=arguments.output)
    model, selection = KMeansModel.load(arguments.model), source.selection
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
            labels = model.predict(data.points, workers=arguments.workers)
        outputs.write_rows(data, labels)
        outputs.say_written()
