"""What a model remembers of its training rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.monitoring.drift import Batch, Drift, Tally, compared
from kmeans_engine.monitoring.leaving_out import left_out
from kmeans_engine.monitoring.quantiles import LEVELS, Observations, quantiles_of, scores_of
from kmeans_engine.monitoring.sample import Fitted, measured
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.preparation.columns import Category
from kmeans_engine.rows.arrays import NO_WEIGHTS, as_numbers, as_vector, as_weights, check_squares, read_only
from kmeans_engine.runtime.checks import real_number
from kmeans_engine.runtime.storage import single
from kmeans_engine.runtime.types import Array

_LARGEST = 1e300  # of a distance, so that drift can take multiples of it


class Digest(NamedTuple):
    """k x levels of quantiles, and the training rows' tally."""

    quantiles: Array
    tally: Tally


class Baseline:
    """The quantiles of each cluster's distances, and its share of the rows. It holds none of those rows.

    That of a fit begins as a bounded sample of distances, which is summed up when it is first used, saved or pickled.
    """

    def __init__(self, k: int, summary: Digest | Callable[[], Digest]) -> None:
        self.k = k
        self._summary = summary

    def __reduce__(self) -> tuple[Any, ...]:
        return Baseline.read, (self.entries(), self.k)

    def __repr__(self) -> str:
        return f"<Baseline of {self.k:,} clusters>"

    @classmethod
    def of_fit(cls, points: LocalPoints, labels: Array | None, clusters: Fitted) -> "Baseline | None":
        """From the rows that made the centroids, unless they have changed. Pass `labels` only if they are nearest."""
        sample = measured(points, labels, clusters)
        if sample is None:
            return None
        k = len(clusters.centroids)
        metric = points.metric
        # Copies that can outlive the result, and no second set of centroids.
        kept = Fitted(np.empty((k, 0)), clusters.sizes.copy(), clusters.costs.copy(), clusters.weights.copy())
        exact = labels is not None

        def summary() -> Digest:
            rows = left_out(sample, kept, metric)
            tally = Tally.of(sample.labels, sample.weights, k)
            tally = tally._replace(sizes=kept.sizes, weights=kept.weights) if exact else tally
            return Digest(read_only(quantiles_of(rows, k)), tally)

        return cls(k, summary)

    @classmethod
    def of_new_rows(cls, labels: Array, distances: Array, weights: ArrayLike | None, k: int) -> "Baseline":
        """From rows that had no part, or a negligible one, in making the centroids."""
        kept, factors = _with_weight(weights, len(labels))
        quantiles = quantiles_of(Observations.of(labels[kept], distances[kept], factors), k)
        return cls(k, Digest(read_only(quantiles), Tally.of(labels[kept], factors, k)))

    @classmethod
    def read(cls, entries: Mapping[str, Array], k: int) -> "Baseline | None":
        """From a file's entries, if it has those of a baseline."""
        if "quantiles" not in entries:
            return None
        quantiles = as_numbers("quantiles", entries["quantiles"]).astype(np.float64)
        if quantiles.shape != (k, len(LEVELS)) or not quantiles.max() < _LARGEST:
            raise ValueError(f"quantiles must be {k} x {len(LEVELS)} finite distances.")
        if quantiles.min() < 0 or (quantiles[:, 1:] < quantiles[:, :-1]).any():
            raise ValueError("quantiles must not fall from one level to the next, nor be negative.")
        sizes = as_counts("baseline_sizes", entries["baseline_sizes"], k)
        weights = as_vector("baseline_weights", entries["baseline_weights"], k)
        rows = real_number("baseline_rows", single(entries, "baseline_rows"), least=0.5, most=2.0**62)
        if not (sizes.any() and 0 < weights.max() < 1e308 / k):
            raise ValueError("baseline_sizes and baseline_weights must be those of at least one row, with finite sums.")
        return cls(k, Digest(read_only(quantiles), Tally(sizes, weights, rows)))

    def entries(self) -> dict[str, Array]:
        quantiles, tally = self._summed_up()
        return {
            "quantiles": quantiles,
            "baseline_sizes": tally.sizes.astype(np.int64),
            "baseline_weights": tally.weights,
            "baseline_rows": np.asarray(tally.rows),
        }

    @property
    def quantiles(self) -> Array:
        """k x 15: the distances within which each cluster's new rows fall, at the `LEVELS`."""
        return self._summed_up().quantiles

    def scores(self, labels: Array, distances: Array) -> Array:
        """The outlier scores of rows at these distances from the centroids of these labels."""
        return scores_of(self.quantiles, labels, distances)

    def drift(
        self,
        labels: Array,
        distances: Array,
        weights: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        unseen: Mapping[Category, Array] | None = None,
    ) -> Drift:
        """The drift of such rows. `names` are the clusters', and `unseen` is what `Encoding.unseen` gives."""
        kept, factors = _with_weight(weights, len(labels))
        lacking = {category: rows[kept] for category, rows in (unseen or {}).items()}
        return compared(*self._summed_up(), Batch(labels[kept], distances[kept], factors, lacking), names)

    def _summed_up(self) -> Digest:
        summary = self._summary
        if not isinstance(summary, Digest):
            summary = self._summary = summary()  # threads that race get equal ones
        return summary


def as_counts(name: str, given: ArrayLike, k: int) -> Array:
    """The rows in each cluster, as read-only int64."""
    counts = as_vector(name, given, k)
    if counts.max() > 2.0**62 / k:
        raise ValueError(f"{name} must be numbers of rows, but has {counts.max():.3g}.")
    return read_only(counts.astype(np.int64))


def required(baseline: Baseline | None) -> Baseline:
    if baseline is None:
        raise ValueError(
            "This model has no baseline: the quantiles of its training rows' distances. Streams, Spark, the "
            "scikit-learn classes, KMeansModel(...) and files of earlier releases leave it out, as does a result whose "
            "rows changed before its model was read. Use model.with_baseline(rows), with some thousands of ordinary "
            "rows, or fit again with KMeansClustering."
        )
    return baseline


def _with_weight(weights: ArrayLike | None, rows: int) -> tuple[Array | slice, Array]:
    """Which rows have a positive weight, and their checked weights."""
    if weights is None:
        return slice(None), NO_WEIGHTS
    factors = as_weights(weights, rows)
    check_squares("weights", float(factors.max()) ** 0.5, rows)
    kept = factors > 0
    return kept, factors[kept]
