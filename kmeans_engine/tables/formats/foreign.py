"""Naming a file that is not read, and saying how to get a table out of it."""

import re
from zipfile import ZipFile

from kmeans_engine.tables.source import Source
from kmeans_engine.tables.wording import listing

_EXPORT = "export its table as CSV or Parquet"
_SAVE_ARRAY = "load it, and save the array with numpy.save"
_UNPACK = "unpack it, and pass the table or the folder of shards in it"
_KINDS = [
    (rb"\x89HDF\r\n", "an HDF5 file", _SAVE_ARRAY),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", _SAVE_ARRAY),
    (rb"MATLAB [0-9.]+ MAT-file", "a MATLAB file", _SAVE_ARRAY),
    (rb"\x80[\x02-\x05]", "a Python pickle", "load it if you trust it, and save it as Parquet or .npy"),
    (rb".{4}\x00{4}\{\s*\"", "a safetensors file", _SAVE_ARRAY),
    (rb"\x00\x00[\x08-\x0e][\x01-\x04]\x00", "an IDX file", _SAVE_ARRAY),
    (rb"SQLite format 3\x00", "an SQLite database", _EXPORT),
    (rb".{8}DUCK.\x00", "a DuckDB database", _EXPORT),
    (rb"\x00\x01\x00\x00Standard (Jet|ACE) DB", "an Access database", _EXPORT),
    (rb"ORC[\x00-\x08\x0a-\x1f].*\x00", "an ORC file", _EXPORT),
    (rb"Obj\x01", "an Avro file", _EXPORT),
    (rb"\$FL[23]@", "an SPSS file", _EXPORT),
    (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00", "a Stata file", _EXPORT),
    (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", _EXPORT),
    (rb"RD[XAB][23]\n|X\n\x00\x00\x00[\x02\x03]", "an R data file", _EXPORT),
    (rb"PAR[1E].*\x00", "an empty or encrypted Parquet file", "pass one that has rows and is not encrypted"),
    (rb"%PDF-", "a PDF document", "pass the file that its table came from"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|RIFF.{4}WEBP", "an image", "save its pixels as rows in .npy"),
    (rb"(\xef\xbb\xbf)?\s*<(?i:!doctype html|html|table)\b", "a web page", _EXPORT),
    (rb"(\xef\xbb\xbf)?\s*<\?xml", "an XML file", _EXPORT),
    (rb"%%MatrixMarket", "a Matrix Market file", "read it with scipy.io.mmread, and save it as .npz"),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the file itself with git lfs pull"),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", "unpack it"),
    (rb"\x1f\x9d", "compressed with compress (.Z)", "unpack it"),
    (rb"\x1f\x8b|\xfd7zXZ|BZh[1-9]1AY|\x28\xb5\x2f\xfd", "compressed twice", "unpack it once"),
]
_ZIPPED_KINDS = [
    (r"word/.*|ppt/.*", "an Office document", "copy its table into a spreadsheet"),
    (r".*/data\.pkl", "a PyTorch file", _SAVE_ARRAY),
    (r"Index/.*\.iwa", "a Numbers spreadsheet", "export it as CSV or xlsx"),
]
_CONTROL_CODES = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_MOST_SHARE_OF_CONTROL_CODES = 0.01


def zipped_names(source: Source) -> list[str]:
    """What it holds, if it is a zip archive."""
    if not source.head().startswith(b"PK\x03\x04"):
        return []
    with ZipFile(source.binary()) as archive:
        return archive.namelist()


def refuse_foreign(source: Source) -> None:
    """For a file that no binary reader has claimed. Let it pass if it may be a table as text."""
    if found := _kind_of(source):
        raise ValueError(f"{source.name} is {found[0]}, which is not read; {found[1]}.")


def _kind_of(source: Source) -> tuple[str, str] | None:
    if names := zipped_names(source):
        for pattern, kind, remedy in _ZIPPED_KINDS:
            if any(re.fullmatch(pattern, name) for name in names):
                return kind, remedy
        return f"a zip archive of {listing(names)}", _UNPACK
    head = source.head()
    for signature, kind, remedy in _KINDS:
        if re.match(signature, head, re.DOTALL):
            return kind, remedy
    is_binary = len(_CONTROL_CODES.findall(head)) > max(2, _MOST_SHARE_OF_CONTROL_CODES * len(head))
    if not is_binary or not source.is_utf8 or source.options.separator or source.has_byte_order_mark():
        return None
    return "a binary file of unknown format", "save it as CSV, Parquet or .npy, or if it is text, pass its --encoding"
