"""What a column of text says about clusters that were formed without it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.result import ClusteringResult
from kmeans_engine.summary.measure import Measure, scores_of, strengths_of_values

EMPTY = "(empty)"

_MOST_VALUES = 200  # the commonest; the others are not described
_FEWEST_ROWS = 5  # that must have a value, in all and in a cluster that it sets apart
_LEAST_STANDARD_ERRORS = 3  # a smaller excess may be chance


class TextColumn:
    """The share of each cluster's weight that has each of the common values. An id or free text has none.

    Attributes:
        measures: One for each of those values, the commonest first.
    """

    def __init__(self, name: str, cells: Any, result: ClusteringResult) -> None:
        texts = pc.utf8_trim_whitespace(cells.cast(pa.large_string()).fill_null(""))
        counted = pc.value_counts(texts)
        counts = counted.field("counts").to_numpy()
        commonest = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
        values = counted.field("values").take(commonest[counts[commonest] >= _FEWEST_ROWS])

        k = len(result.sizes)
        width = len(values) + 1  # the last place stands for all other values
        places = np.asarray(pc.index_in(texts, values).fill_null(len(values)))
        pairs = result.labels.astype(np.int64) * width + places
        weights = result.points.weights_at(np.arange(len(pairs)))
        totals = np.bincount(pairs, weights, k * width).reshape(k, width)[:, :-1]
        rows = np.bincount(pairs, weights > 0, k * width).reshape(k, width)
        overall = totals.sum(axis=0) / result.cluster_weights.sum()
        shares = totals / np.where(result.cluster_weights > 0, result.cluster_weights, np.inf)[:, None]

        deviations = np.sqrt(np.maximum(overall * (1 - overall), 0))
        self._extra_shares = shares - overall
        scores = scores_of(self._extra_shares, deviations)
        standard_errors = scores * np.sqrt(rows.sum(axis=1, keepdims=True))
        self._trusted_scores = scores * ((rows[:, :-1] >= _FEWEST_ROWS) & (standard_errors >= _LEAST_STANDARD_ERRORS))
        self.measures = [
            Measure(name, value or EMPTY, shares[:, at].tolist(), overall[at], scores[:, at], deviations[at])
            for at, value in enumerate(values.to_pylist())
        ]

    def trait(self, cluster: int) -> Measure | None:
        """The value that sets this cluster apart, if one does."""
        if not self.measures:
            return None
        strengths = strengths_of_values(self._extra_shares[cluster], self._trusted_scores[cluster])
        return self.measures[strengths.argmax()] if strengths.any() else None
