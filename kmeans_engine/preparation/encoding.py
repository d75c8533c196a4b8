"""A preparation with the details that it learned from the training rows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.plugins.text import shortened
from kmeans_engine.preparation.cells import Cells, cells_of
from kmeans_engine.preparation.columns import Category, Commonest, Number
from kmeans_engine.preparation.settings import Preparation
from kmeans_engine.rows.arrays import as_weights
from kmeans_engine.rows.frames import is_dataset
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.limits import check_dense_columns, check_memory
from kmeans_engine.runtime.naming import check_distinct, column_names
from kmeans_engine.runtime.types import Array


@dataclass(frozen=True)
class Encoding:
    """Turns rows of a table into coordinates, and centroids back into the table's terms.

    Attributes:
        preparation: What was asked for.
        columns: The table's columns, in order.
        named: Whether the training table had names, by which a later one's columns are then found.
    """

    preparation: Preparation
    columns: tuple[Number | Category, ...]
    named: bool

    @classmethod
    def learn(cls, preparation: Preparation, cells: Cells, weights: ArrayLike | None) -> "Encoding":
        for name in (*preparation.categories, *preparation.log):
            if name not in cells.columns:
                listed = shortened(str(list(cells.columns)), 200)
                raise ValueError(f"The Preparation names a column {name!r} that points lacks; choose from {listed}.")
        rows = len(next(iter(cells.columns.values())))
        factors = np.ones(rows) if weights is None else as_weights(weights, rows)
        columns = (
            Category.learn(name, values, factors, missing=preparation.missing)
            if name in preparation.categories
            else Number.learn(name, values, factors, logged=name in preparation.log, missing=preparation.missing)
            for name, values in cells.columns.items()
        )
        return cls(preparation, tuple(columns), cells.named)

    @property
    def names(self) -> tuple[str, ...] | None:
        """Those of the table's columns."""
        return tuple(column.name for column in self.columns) if self.named else None

    @cached_property
    def coordinates(self) -> tuple[str, ...]:
        """A name for each, such as `age`, `log(income)` and `region=north`."""
        return tuple(name for column in self.columns for name in column.coordinates)

    @property
    def numbers(self) -> list[int]:
        """The coordinates that stand for amounts, not for categories."""
        return [span.start for column, span in self.spans() if isinstance(column, Number)]

    def renamed(self, names: Sequence[str]) -> "Encoding":
        """The same, for a table whose columns have these names."""
        checked = column_names(names, len(self.columns))
        new = {column.name: name for column, name in zip(self.columns, checked, strict=True)}
        asked = self.preparation
        preparation = Preparation(
            [new[old] for old in asked.categories], asked.missing, [new[old] for old in asked.log]
        )
        return Encoding(preparation, tuple(replace(column, name=new[column.name]) for column in self.columns), True)

    def spans(self) -> Iterator[tuple[Number | Category, slice]]:
        """Each column, and which coordinates are its own."""
        start = 0
        for column in self.columns:
            stop = start + len(column.coordinates)
            yield column, slice(start, stop)
            start = stop

    def encode(self, points: Any) -> Array:
        """The coordinates of a table's rows, or of one row."""
        if is_dataset(points) and self.named:
            points = points.frame(self.names, self.preparation.categories)
        return self.written(cells_of(points, self.names, len(self.columns)))

    def written(self, cells: Cells) -> Array:
        rows = len(next(iter(cells.columns.values())))
        d = len(self.coordinates)
        check_dense_columns(d)
        check_memory(16 * rows * d, f"A table of {d:,} coordinates", "pass fewer rows, or categories of fewer values")
        by_column = np.zeros((rows, d), order="F")
        for (column, span), values in zip(self.spans(), cells.columns.values(), strict=True):
            column.write(values, by_column[:, span])
        return by_column[0] if cells.single else np.ascontiguousarray(by_column)

    def unseen(self, coordinates: Array) -> dict[Category, Array]:
        """For each category, which of these rows have a value that training did not see."""
        categories = ((column, span) for column, span in self.spans() if isinstance(column, Category))
        return {column: np.asarray(~coordinates[:, span].any(axis=1)) for column, span in categories}

    def centres(self, centroids: Array) -> dict[str, list[float] | list[Commonest]]:
        """For each of the table's columns, every cluster's centre in that column's own terms."""
        return {column.name: column.centres(centroids[:, span]) for column, span in self.spans()}

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Encoding":
        """The inverse of `to_json`. Other text gets a ValueError."""
        try:
            saved = json.loads(text, parse_int=float)
            columns = tuple(map(_column_of, saved["columns"]))
            encoding = cls(Preparation(**saved["preparation"]), columns, bool(saved["named"]))
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"encoding must be the JSON that a model writes ({error!r}).") from None
        categories = {column.name for column in columns if isinstance(column, Category) and column.values}
        logged = {column.name for column in columns if isinstance(column, Number) and column.logged}
        if (categories, logged) != (set(encoding.preparation.categories), set(encoding.preparation.log)):
            raise ValueError("encoding must be one whose columns are those that its preparation names.")
        check_distinct([column.name for column in columns])
        return encoding


def _column_of(saved: dict[str, Any]) -> Number | Category:
    if "values" in saved:
        return Category(str(saved["name"]), tuple(map(str, saved["values"])), bool(saved["filled"]))
    return Number(str(saved["name"]), bool(saved["logged"]), saved["fill"])
