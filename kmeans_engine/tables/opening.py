"""Opening a file of any format. Its content decides, not its name, so that pipes work too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kmeans_engine.runtime.forks import import_module
from kmeans_engine.tables.formats import arff, arrays, foreign, json_records, libsvm, npz, vecs, workbook
from kmeans_engine.tables.formats.delimited import read_delimited
from kmeans_engine.tables.read_options import ReadOptions
from kmeans_engine.tables.selection import Selection
from kmeans_engine.tables.shards import files_in, is_folder, partition_of
from kmeans_engine.tables.source import Source, damage_named
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.wording import NO_ROWS

_COLUMNAR = (b"PAR1\x15", b"ARROW1\x00\x00", b"FEA1\x00\x00\x00\x00", b"\xff\xff\xff\xff")
"""How Parquet, Feather, its first version and an Arrow stream start."""


@contextmanager
def open_table(
    paths: Sequence[Path], options: ReadOptions, selection: Selection, *, to_copy: bool = False
) -> Iterator[Table]:
    """The surveyed table in a file, or in shards. It is opened `to_copy` if its rows will be written out again."""
    sources = [Source(file, options, selection.unused_columns()) for file in files_in(paths)]
    try:
        for source in sources if to_copy or selection.categories else []:
            source.remember_content()
        with damage_named(sources[0]):
            is_sharded = len(paths) > 1 or is_folder(paths[0])
            table = _table_in_shards(sources, paths) if is_sharded else _table_in(sources[0])
        if not table.columns or not len(table):
            raise ValueError(NO_ROWS)
        yield table
    finally:
        for source in sources:
            source.release()


def _table_in(source: Source) -> Table:
    if _is_columnar(source):
        return _columnar_table([source], [{}])
    if load := _array_loader(source):
        return arrays.ArrayTable([source], load).surveyed()
    if npz.is_npz(source):
        return npz.table_in(source).surveyed()
    if workbook.is_workbook(source):
        return workbook.WorkbookTable(source).surveyed()
    foreign.refuse_foreign(source)
    if arff.is_arff(source):
        return arff.ArffTable(source).surveyed()
    if json_records.is_json(source):
        return json_records.JsonTable(source).surveyed()
    return libsvm.LibsvmTable(source).surveyed() if libsvm.is_libsvm(source) else read_delimited(source)


def _table_in_shards(sources: Sequence[Source], paths: Sequence[Path]) -> Table:
    kinds = []
    for source in sources:
        with damage_named(source):
            kinds.append("columnar" if _is_columnar(source) else _array_loader(source))
        source.release()
        if kinds[-1] is None:
            raise ValueError(
                f"{source.name} is no Parquet, Feather, .npy or .fvecs file, or is damaged. Only those are read as "
                "shards; pass it alone, or join the files into one."
            )
        if kinds[-1] != kinds[0]:
            raise ValueError(f"{sources[0].name} and {source.name} differ in format; pass the shards of one table.")
    table: Table
    if callable(kinds[0]):
        table = arrays.ArrayTable(sources, kinds[0]).surveyed()
    else:
        table = _columnar_table(sources, [partition_of(source.path, paths) for source in sources])
    if len(sources) > 1:
        table.notes.append(f"Read {len(sources):,} files as one table, from {sources[0].name} to {sources[-1].name}.")
    return table


def _is_columnar(source: Source) -> bool:
    return source.head().startswith(_COLUMNAR)


def _columnar_table(sources: Sequence[Source], partitions: Sequence[dict[str, str | None]]) -> Table:
    columnar = import_module("kmeans_engine.tables.formats.columnar")  # slow to import
    table: Table = columnar.ColumnarTable(sources, partitions).surveyed()
    return table


def _array_loader(source: Source) -> arrays.Loader | None:
    if source.head().startswith(b"\x93NUMPY"):
        return arrays.load_npy
    return vecs.load_vecs if vecs.is_vecs(source) else None
