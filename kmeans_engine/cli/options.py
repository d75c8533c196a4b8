"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _group(title: str) -> Any:
    return lambda *names, **details: Option(*names, rich_help_panel=title, show_default=False, **details)


clustering, columns, reading, writing = map(_group, ["Clustering", "Columns and rows", "Reading", "Writing"])

File = Annotated[
    Path, Argument(metavar="FILE", help="CSV, TSV (also gzipped), .npy, Parquet, xlsx or LIBSVM. - reads a pipe.")
]
K = Annotated[int, Option("-k", min=1, metavar="N", help="The number of clusters.")]

Policy = Annotated[str | None, clustering(metavar="TEXT", help="How to start: kmeans++ (default), 'kmeans||', random.")]
Stop = Annotated[str | None, clustering(metavar="TEXT", help="When to stop: 'moving-rate(0.01) | max-iterations(50)'.")]
Workers = Annotated[int | None, clustering(metavar="N", help="The most threads to use. It never changes a result.")]
Seed = Annotated[int, clustering(metavar="N", help="Fixes every random choice. Default: 0.")]
Metric = Annotated[str, clustering(metavar="NAME", help="euclidean (default), or cosine to cluster by direction.")]
Standardize = Annotated[bool, clustering("--standardize", help="Give every column the same variance.")]

Columns = Annotated[list[str] | None, columns(metavar="A,B", help="Use only these. Default: all numeric columns.")]
Exclude = Annotated[list[str] | None, columns(metavar="A,B", help="Leave these columns out.")]
Weights = Annotated[str | None, columns(metavar="COLUMN", help="Weigh each row by this column.")]
DropMissing = Annotated[bool, columns("--drop-missing", help="Give no cluster to rows with a missing value.")]

Encoding = Annotated[str, reading(metavar="NAME", help="Such as cp1252 or utf-16. Default: utf-8.")]
Separator = Annotated[str | None, reading(metavar="CHAR", help="A character, 'tab' or 'space'.")]
Decimal = Annotated[str | None, reading(metavar="CHAR", help="'.' or ','. The other then parts thousands.")]
Header = Annotated[bool | None, reading("--header/--no-header", help="Whether the first row names the columns.")]
SkipRows = Annotated[int, reading(min=0, metavar="N", help="Ignore this many rows at the top.")]
Sheet = Annotated[str | None, reading(metavar="NAME", help="Default: the sheet with the most numbers.")]

Output = Annotated[
    Path | None,
    writing("--output", "-o", metavar="PATH", help="The rows with their clusters: .csv, .tsv, .parquet or -."),
]
Plot = Annotated[Path | None, writing(metavar="PATH", help="A picture: .png, .svg or .pdf.")]
Json = Annotated[Path | None, writing("--json", metavar="PATH", help="A summary for programs. - is standard output.")]
