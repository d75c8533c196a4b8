"""The `--report` page, with all that the command knows of where the clusters came from."""

import shlex
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from kmeans_engine.cli.defaults import Setup
from kmeans_engine.report.origin import Origin
from kmeans_engine.report.page import report_page
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array


def page_of(
    arguments: Namespace,
    setup: Setup,
    result: ClusteringResult,
    *,
    notes: Sequence[str],
    overlaps: Array | None,
    axes: dict[str, str],
) -> str:
    """A page is handed on, so it shows no cell of a column that was excluded."""
    data = setup.data
    origin = Origin(
        title=Path(data.table.source.name).name,
        command=shlex.join(["kmeans-engine", *arguments.words]),
        points=setup.points,
        left_out=data.left_out,
        dropped_rows=len(data.table) - data.rows,
        texts={name: cells for name, cells in data.text_columns().items() if data.left_out.get(name) != "excluded"},
        row_numbers=data.row_numbers(),
        notes=[*data.notes, *notes],
    )
    return report_page(result, origin, columns=data.names, stability=overlaps, **axes)
