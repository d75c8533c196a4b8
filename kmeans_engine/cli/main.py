"""The commands and their options. Each imports its work only when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

from kmeans_engine.cli import options as o
from kmeans_engine.cli.request import Input, ReadOptions, Selection, given
from kmeans_engine.cli.terminal import plain_errors, progress, say

app = typer.Typer(
    help="Exact, reproducible k-means for files of any size.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


@app.command()
@plain_errors()
def fit(
    file: o.File,
    k: o.K,
    policy: o.Policy = None,
    stop: o.Stop = None,
    restarts: Annotated[
        int | None, o.clustering(metavar="N", help="Keep the best of N starts. Default: 10 up to 100,000 rows, else 1.")
    ] = None,
    refine: Annotated[bool, o.clustering("--refine", help="Search for a lower cost by breathing k-means.")] = False,
    bisect: Annotated[bool, o.clustering("--bisect", help="Split one cluster at a time until there are k.")] = False,
    metric: o.Metric = "euclidean",
    standardize: o.Standardize = False,
    seed: o.Seed = 0,
    workers: o.Workers = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    weights: o.Weights = None,
    drop_missing: o.DropMissing = False,
    output: o.Output = None,
    model: Annotated[Path | None, o.writing(metavar="PATH", help="The model, for `predict` and the library.")] = None,
    plot: o.Plot = None,
    json: o.Json = None,
    encoding: o.Encoding = "utf-8",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header: o.Header = None,
    skip_rows: o.SkipRows = 0,
    sheet: o.Sheet = None,
) -> None:
    """Cluster the rows of a file, and describe the clusters."""
    from kmeans_engine import BisectingKMeansClustering, Breathing, KMeansClustering
    from kmeans_engine.cli.fit import run
    from kmeans_engine.cli.outputs import Outputs

    reading = ReadOptions(encoding, separator, decimal, header, skip_rows, sheet)
    source = Input(file, reading, Selection(columns or (), exclude or (), weights, drop_missing))
    settings = given(
        policy=policy, stop=stop, restarts=restarts, metric=metric, standardize=standardize, seed=seed, workers=workers
    )
    outputs = Outputs([file], rows=output, model=model, plot=plot, json=json)
    kind = BisectingKMeansClustering if bisect else KMeansClustering
    run(source, kind(k, refine=Breathing() if refine else None, **settings), outputs, choose_restarts=restarts is None)


@app.command()
@plain_errors()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="What `fit --model` or `KMeansModel.save` wrote.")],
    file: o.File,
    workers: o.Workers = None,
    columns: Annotated[
        list[str] | None, o.columns(metavar="A,B", help="Use these, in the model's order. Default: the model's names.")
    ] = None,
    drop_missing: o.DropMissing = False,
    output: o.Output = Path("-"),
    encoding: o.Encoding = "utf-8",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header: o.Header = None,
    skip_rows: o.SkipRows = 0,
    sheet: o.Sheet = None,
) -> None:
    """Write a file's rows with their nearest clusters in a saved model."""
    from kmeans_engine.cli.outputs import Outputs
    from kmeans_engine.cli.predict import run

    reading = ReadOptions(encoding, separator, decimal, header, skip_rows, sheet)
    source = Input(file, reading, Selection(columns or (), drop_missing=drop_missing))
    run(model, source, Outputs([file, model], rows=output), workers)


@app.command()
@plain_errors()
def choose_k(
    file: o.File,
    min_k: Annotated[int, typer.Option(min=1, metavar="N", help="The lowest k to try.")] = 2,
    max_k: Annotated[int, typer.Option(min=2, metavar="N", help="The highest k to try.")] = 20,
    policy: o.Policy = None,
    stop: o.Stop = None,
    metric: o.Metric = "euclidean",
    standardize: o.Standardize = False,
    seed: o.Seed = 0,
    workers: o.Workers = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    weights: o.Weights = None,
    drop_missing: o.DropMissing = False,
    plot: o.Plot = None,
    json: o.Json = None,
    encoding: o.Encoding = "utf-8",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header: o.Header = None,
    skip_rows: o.SkipRows = 0,
    sheet: o.Sheet = None,
) -> None:
    """Score a range of k, and recommend one."""
    from kmeans_engine.cli.choose_k import run
    from kmeans_engine.cli.outputs import Outputs

    reading = ReadOptions(encoding, separator, decimal, header, skip_rows, sheet)
    source = Input(file, reading, Selection(columns or (), exclude or (), weights, drop_missing))
    settings = given(policy=policy, stop=stop, metric=metric, standardize=standardize, seed=seed, workers=workers)
    run(source, min_k, max_k, settings, Outputs([file], plot=plot, json=json))


@app.command()
@plain_errors()
def compare(
    file: o.File,
    k: o.K,
    stop: Annotated[
        list[str] | None, o.clustering(metavar="TEXT", help="Repeat it to compare rules. Default: five usual ones.")
    ] = None,
    policy: Annotated[list[str] | None, o.clustering(metavar="TEXT", help="Repeat it to compare policies.")] = None,
    seeds: Annotated[int, o.clustering(min=1, metavar="N", help="How many seeds to average over. Default: 5.")] = 5,
    metric: o.Metric = "euclidean",
    standardize: o.Standardize = False,
    workers: o.Workers = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    weights: o.Weights = None,
    drop_missing: o.DropMissing = False,
    plot: o.Plot = None,
    json: o.Json = None,
    encoding: o.Encoding = "utf-8",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header: o.Header = None,
    skip_rows: o.SkipRows = 0,
    sheet: o.Sheet = None,
) -> None:
    """Compare stopping rules, or policies, by their time and cost."""
    from kmeans_engine.cli.compare import run
    from kmeans_engine.cli.outputs import Outputs

    reading = ReadOptions(encoding, separator, decimal, header, skip_rows, sheet)
    source = Input(file, reading, Selection(columns or (), exclude or (), weights, drop_missing))
    settings = given(seeds=seeds, metric=metric, standardize=standardize, workers=workers)
    run(source, k, stop or (), policy or (), settings, Outputs([file], plot=plot, json=json))


@app.command()
@plain_errors()
def plugins() -> None:
    """List the policies and stopping rules that --policy and --stop accept."""
    from kmeans_engine.cli.report import plugin_list
    from kmeans_engine.cli.terminal import show

    show(plugin_list())


@app.command()
@plain_errors()
def warm_up() -> None:
    """Compile the kernels ahead of time, as in an image build."""
    import kmeans_engine

    with progress("Warming up"):
        kmeans_engine.warm_up()
    say("The kernels are ready.")
