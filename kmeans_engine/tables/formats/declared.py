"""The Arrow type for a column whose values came from a sheet or from JSON."""

from datetime import date, datetime

import pyarrow as pa

_TYPES_THAT_HOLD: list[tuple[set[type], pa.DataType]] = [
    ({int}, pa.int64()),
    ({float, int}, pa.float64()),
    ({bool}, pa.bool_()),
    ({date}, pa.date32()),
    ({date, datetime}, pa.timestamp("us")),
    ({list}, pa.list_(pa.float64())),
]


def type_that_holds(found: set[type]) -> pa.DataType:
    return next((kind for held, kind in _TYPES_THAT_HOLD if found and found <= held), pa.string())
