"""From a path to points, telling the user what was made of the file."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kmeans_engine.cli.columns import choose_columns
from kmeans_engine.cli.dataset import Dataset, dataset_of, refuse_zero_rows
from kmeans_engine.cli.request import Input, Selection
from kmeans_engine.cli.terminal import listing, progress, say
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.tables.formats import open_table
from kmeans_engine.tables.table import Table


@contextmanager
def opened(request: Input) -> Iterator[Table]:
    selection = request.selection
    unused_columns = None if selection.columns else len(selection.names())
    with ExitStack() as stack:
        with progress(f"Reading {request.path}"):
            table = stack.enter_context(
                open_table(request.path, request.reading, unused_columns=unused_columns, to_copy=request.to_copy)
            )
        for note in table.notes:
            say(note)
        yield table


def selected(table: Table, selection: Selection, metric: str) -> Dataset:
    choice = choose_columns(table, selection)
    names = [table.columns[index].name for index in choice.used]
    say(f"Columns used ({len(names):,}): {listing(names)}")
    by_reason = defaultdict(list)
    for name, reason in choice.left_out.items():
        by_reason[reason].append(name)
    left_out = "; ".join(f"{listing(group)} ({reason})" for reason, group in by_reason.items())
    say(f"Columns left out: {left_out or 'none'}")
    dataset = dataset_of(table, choice, selection.drop_missing)
    if dataset.rows < len(table):
        say(f"Rows left out for a missing value: {len(table) - dataset.rows:,} of {len(table):,}")
    if as_metric(metric).spherical:
        refuse_zero_rows(dataset)
    return dataset


@contextmanager
def loaded(request: Input, metric: str = "euclidean") -> Iterator[Dataset]:
    with opened(request) as table:
        yield selected(table, request.selection, metric)
