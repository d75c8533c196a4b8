"""The clusters of a fit as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kmeans_engine.points.local import LocalPoints
from kmeans_engine.preparation.columns import Category
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array
from kmeans_engine.runtime.wording import numbered_apart
from kmeans_engine.summary.columns import Column, Columns
from kmeans_engine.summary.grid import Grid
from kmeans_engine.summary.markup import joined, tag
from kmeans_engine.summary.measure import LEAST_FAINT_SCORE, LEAST_SCORE, Measure, scores_of, strengths_of_values
from kmeans_engine.summary.whole import Whole

NO_TRAITS = "near the average"

_MOST_TRAITS = 3
_MOST_FAINT_TRAITS = 2
_MOST_CENTRE_COLUMNS = 32
_MOST_ECHOED = 200  # clusters, where a prompt or a notebook shows a summary unasked


class Summary(Sequence[dict[str, Any]]):
    """A record for each cluster, as `pandas.DataFrame` and `polars.DataFrame` take them. It prints as tables.

    A record holds `cluster`, `name` if there are names, `rows`, `share` (of the weight), `traits` (what sets the
    cluster apart) and the centre in each of the table's columns. A category gives its commonest value, and that
    value's share under `COLUMN share`. A key that is taken gets a number, as in `rows (2)`.

    Attributes:
        columns: The table's columns.
        deviations: Each coordinate's weighted standard deviation; in a large table, that of a sample.
        scores: How many of those each centroid lies above the centre of all rows: k x d.
    """

    def __init__(
        self,
        points: LocalPoints,
        centroids: Array,
        sizes: Array,
        weights: Array,
        names: Sequence[str] | None = None,
        columns: Sequence[object] | None = None,
    ) -> None:
        self.columns = Columns(points, columns)
        self.names = names
        self.sizes = sizes
        self.shares = weights / weights.sum()
        self._centroids = centroids
        self._overall, self.deviations = Whole.of(points, centroids, self.shares)
        self.scores = scores_of(points.metric.gaps(centroids, self._overall), self.deviations)
        self._measures: dict[int, Measure] = {}

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return list(map(self._record, chosen)) if isinstance(chosen, range) else self._record(chosen)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return _as_text(self._parts(_MOST_ECHOED), None)

    def _repr_html_(self) -> str:
        return self.html()

    def html(self, *notes: str) -> str:
        """The tables for a notebook, and any notes below them."""
        parts = [*self._parts(_MOST_ECHOED), *notes]
        return joined(part.html() if isinstance(part, Grid) else tag("p", part) for part in parts)

    def text(self, width: int | None = None) -> str:
        """Each cluster's share and traits, then the centres, in panels of at most this width."""
        return _as_text(self._parts(len(self)), width)

    def traits(self, cluster: int, most: int = _MOST_TRAITS) -> list[Measure]:
        """What sets a cluster apart, the strongest first; or if nothing clearly does, where it leans."""
        clear = self._strongest(cluster, LEAST_SCORE, most)
        return clear or self._strongest(cluster, LEAST_FAINT_SCORE, _MOST_FAINT_TRAITS)

    def measure(self, coordinate: int) -> Measure:
        """One coordinate of every centroid, in the table's terms."""
        if coordinate not in self._measures:
            column, value = self.columns.meaning(coordinate)
            centre = self._overall[coordinate]
            deviation = self.deviations[coordinate]
            numbers = np.append(self._centroids[:, coordinate], [centre, centre - deviation, centre + deviation])
            *centres, overall, below, above = (
                numbers.tolist() if isinstance(column.kind, Category) else column.kind.centres(numbers[:, None])
            )
            spread = min(overall - below, above - overall)
            scores = self.scores[:, coordinate]
            self._measures[coordinate] = Measure(column.name, value, centres, overall, scores, spread)
        return self._measures[coordinate]

    def _strongest(self, cluster: int, least: float, most: int) -> list[Measure]:
        strengths = np.abs(self.scores[cluster])
        for column in self.columns.categories():
            extra_shares = self._centroids[cluster, column.span] - self._overall[column.span]
            strengths[column.span] = strengths_of_values(extra_shares, strengths[column.span], least)
        found = np.flatnonzero(strengths >= least)
        return list(map(self.measure, found[np.argsort(-strengths[found], kind="stable")[:most]].tolist()))

    def _described(self, cluster: int) -> str:
        return ", ".join(measure.trait(cluster) for measure in self.traits(cluster)) or NO_TRAITS

    def _record(self, cluster: int) -> dict[str, Any]:
        name = [] if self.names is None else [self.names[cluster]]
        values = [cluster, *name, int(self.sizes[cluster]), float(self.shares[cluster]), self._described(cluster)]
        return dict(zip(self._keys, values + self.columns.read(self._centroids[cluster]), strict=True))

    @cached_property
    def _keys(self) -> list[str]:
        keys = ["cluster", *([] if self.names is None else ["name"]), "rows", "share", "traits"]
        for column in self.columns.all():
            keys += [column.name, f"{column.name} share"] if isinstance(column.kind, Category) else [column.name]
        return numbered_apart(keys)

    def _parts(self, most: int) -> list[Grid | str]:
        """The tables of the first clusters, and notes on what they leave out."""
        shown = range(min(most, len(self)))
        parts: list[Grid | str] = [self._overview(shown)]
        if len(self.columns) <= _MOST_CENTRE_COLUMNS:
            columns = ([column.name, *self._centres(column, shown)] for column in self.columns.all())
            headings, *rows = zip(["centre", *map(str, shown), "all"], *columns, strict=True)
            parts.append(Grid(headings, rows))
        else:
            parts.append(f"The centres have {len(self.columns):,} columns, too many to show.")
        if len(shown) < len(self):
            parts.append(f"These are the first {len(shown)} of {len(self):,} clusters; print() shows them all.")
        return parts

    def _overview(self, clusters: range) -> Grid:
        headings = ["cluster", *([] if self.names is None else ["name"]), "rows", "share", "what sets it apart"]
        rows = [
            [
                str(cluster),
                *([] if self.names is None else [self.names[cluster]]),
                f"{self.sizes[cluster]:,}",
                f"{self.shares[cluster]:.1%}",
                self._described(cluster),
            ]
            for cluster in clusters
        ]
        return Grid(headings, rows, left=[3] if self.names is None else [1, 4])

    def _centres(self, column: Column, clusters: range) -> list[str]:
        """Those of these clusters, then that of all rows."""
        if isinstance(column.kind, Category):
            shares = np.vstack([self._centroids[: len(clusters), column.span], self._overall[column.span]])
            return [f"{value} ({share:.0%})" for value, share in column.kind.centres(shares)]
        measure = self.measure(column.span.start)
        return list(map(measure.written, [*measure.centres[: len(clusters)], measure.overall]))


def _as_text(parts: Sequence[Grid | str], width: int | None) -> str:
    """The first table is never cut, since its traits belong beside the sizes."""
    texts = (
        part.text(width if place else None) if isinstance(part, Grid) else part for place, part in enumerate(parts)
    )
    return "\n\n".join(texts)
