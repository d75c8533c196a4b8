"""NumPy's .npz archives. Nothing in them is unpickled."""

import math
import shutil
from tempfile import TemporaryFile
from zipfile import ZipFile

from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.formats.arrays import ArrayTable, mapped_npy, read_npy_header
from kmeans_engine.tables.formats.foreign import zipped_names
from kmeans_engine.tables.formats.sparse import ScipyTable
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.wording import listing


def is_npz(source: Source) -> bool:
    names = zipped_names(source)
    return bool(names) and all(name.endswith(".npy") for name in names)


def table_in(source: Source) -> Table:
    """The array that `--array` names, or else the largest; or the matrix that `scipy.sparse.save_npz` wrote."""
    with ZipFile(source.binary()) as archive:
        sizes = {name.removesuffix(".npy"): _count_numbers(archive, name, source) for name in archive.namelist()}
    wanted = source.options.array
    if wanted is None and {"format", "shape", "data"} <= sizes.keys():
        return ScipyTable(source)
    if wanted is None and {"format", "version", "centroids"} <= sizes.keys():
        raise ValueError(f"{source.name} is a saved model, not data; to cluster its centres, pass --array centroids.")
    names = listing([repr(name) for name in sizes])
    if wanted is not None and wanted not in sizes:
        raise ValueError(f"There is no array {wanted!r}; pass one of {names} to --array.")
    chosen = wanted or max(sizes, key=sizes.__getitem__)
    notes = [f"Read the array {chosen!r}, of {names}; --array picks another."] if len(sizes) > 1 else []
    return ArrayTable([source], lambda source: _extracted(source, chosen), notes)


def _count_numbers(archive: ZipFile, name: str, source: Source) -> int:
    with archive.open(name) as member:
        shape, _, dtype = read_npy_header(member, source.name)
    return math.prod(shape) if dtype.kind in "fiub" else 0


def _extracted(source: Source, name: str) -> Array:
    with ZipFile(source.binary()) as archive, archive.open(f"{name}.npy") as member, TemporaryFile() as scratch:
        shutil.copyfileobj(member, scratch)
        scratch.seek(0)
        return mapped_npy(scratch, f"The array {name!r} of {source.name}")
