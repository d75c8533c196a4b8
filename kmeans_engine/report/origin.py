"""What a report needs to know beyond the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kmeans_engine.runtime.types import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Origin:
    """Where a clustering came from.

    Attributes:
        title: What to call the table, such as its file's name.
        command: What repeats the clustering.
        points: The rows as the fit was given them: an array, a SciPy matrix or an Arrow table.
        left_out: Why each other column was not used.
        dropped_rows: How many rows were left out for a missing value.
        texts: Unused columns of text, each an Arrow array with a cell for every clustered row.
        row_numbers: Each clustered row's number in the file. By default they count from 1.
        notes: Sentences on how the file was read and the settings were chosen.
    """

    title: str
    command: str
    points: Any
    left_out: Mapping[str, str] = field(default_factory=dict)
    dropped_rows: int = 0
    texts: Mapping[str, Any] = field(default_factory=dict)
    row_numbers: Array | None = None
    notes: Sequence[str] = ()
