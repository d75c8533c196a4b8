"""Opening a file of any format. Its content decides, not its name, so that pipes work too."""

import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from kmeans_engine.tables.delimited import DelimitedTable
from kmeans_engine.tables.libsvm import LibsvmTable, is_libsvm
from kmeans_engine.tables.npy import NpyTable
from kmeans_engine.tables.read_options import STANDARD_STREAM, ReadOptions
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.workbook import WorkbookTable


@contextmanager
def open_table(path: Path, options: ReadOptions, *, unused_columns: int | None, to_copy: bool) -> Iterator[Table]:
    """The surveyed table. A pipe is first copied to a scratch file that has no name.

    `unused_columns` is as in `Source`. A table is opened `to_copy` if its rows will be read a second time.
    """
    with ExitStack() as files:
        file = sys.stdin.buffer if path == STANDARD_STREAM else files.enter_context(path.open("rb"))
        is_pipe = path == STANDARD_STREAM or not file.seekable()
        if is_pipe:
            scratch = files.enter_context(TemporaryFile())
            shutil.copyfileobj(file, scratch)
            file = scratch
        source = Source(file, "The input" if path == STANDARD_STREAM else str(path), options, unused_columns)
        if to_copy and not is_pipe:
            source.remember_content()
        try:
            table = _table_in(source)
            for column in table.columns:
                column.decimal = options.decimal
                column.grouped = options.decimal is not None
            table.survey()
        except (EOFError, zlib.error):
            raise ValueError(f"{source.name} is damaged or cut short; save or copy it again.") from None
        if not table.columns or not len(table):
            raise ValueError("The file has no rows.")
        yield table


def _table_in(source: Source) -> Table:
    if source.starts_with(b"\x93NUMPY"):
        return NpyTable(source)
    if source.starts_with(b"PAR1\x15"):
        from kmeans_engine.tables.parquet import ParquetTable  # slow to import

        return ParquetTable(source)
    if source.starts_with(b"PK\x03\x04") or source.starts_with(b"\xd0\xcf\x11\xe0"):
        return WorkbookTable(source)
    return LibsvmTable(source) if is_libsvm(source) else DelimitedTable(source)
