"""From a path to points, telling the user what was made of the file."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kmeans_engine.cli.dataset import Dataset, choose_columns, dataset_of, listing, refuse_zero_rows
from kmeans_engine.cli.terminal import progress, say
from kmeans_engine.tables.formats import open_table
from kmeans_engine.tables.request import Input, Selection
from kmeans_engine.tables.table import Table


@contextmanager
def opened(source: Input) -> Iterator[Table]:
    with ExitStack() as stack:
        with progress(f"Reading {source.path}"):
            table = stack.enter_context(open_table(source.path, source.reading))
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
    say(f"Columns left out: {'; '.join(f'{listing(some)} ({why})' for why, some in by_reason.items()) or 'none'}")
    dataset = dataset_of(table, choice, selection.drop_missing)
    if dataset.rows < len(table):
        say(f"Rows left out for a missing value: {len(table) - dataset.rows:,} of {len(table):,}")
    if metric == "cosine":
        refuse_zero_rows(dataset)
    return dataset


@contextmanager
def loaded(source: Input, metric: str = "euclidean") -> Iterator[Dataset]:
    with opened(source) as table:
        yield selected(table, source.selection, metric)
