"""From a path to points, telling the user what was made of the file."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kmeans_engine.cli.request import Input
from kmeans_engine.cli.terminal import progress, say
from kmeans_engine.runtime.wording import by_reason
from kmeans_engine.tables.choice import choose_columns
from kmeans_engine.tables.dataset import Dataset, dataset_of
from kmeans_engine.tables.opening import open_table
from kmeans_engine.tables.selection import Selection
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.wording import listing


@contextmanager
def opened(request: Input) -> Iterator[Table]:
    paths = [request.path] if isinstance(request.path, Path) else request.path
    with ExitStack() as stack:
        with progress(f"Reading {listing([str(path) for path in paths])}"):
            table = stack.enter_context(open_table(paths, request.reading, request.selection, to_copy=request.to_copy))
        for note in table.notes:
            say(note)
        yield table


def selected(table: Table, selection: Selection) -> Dataset:
    choice = choose_columns(table, selection)
    names = [table.columns[index].name for index in choice.used]
    say(f"Columns used ({len(names):,}): {listing(names)}")
    left_out = "; ".join(f"{listing(group)} ({reason})" for reason, group in by_reason(choice.left_out).items())
    say(f"Columns left out: {left_out or 'none'}")
    dataset = dataset_of(table, choice, selection)
    if dataset.rows < len(table):
        say(f"Rows left out for a missing value: {len(table) - dataset.rows:,} of {len(table):,}")
    return dataset


@contextmanager
def loaded(request: Input) -> Iterator[Dataset]:
    with opened(request) as table:
        yield selected(table, request.selection)
