"""All that the sections of a report draw on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.evaluation.stability import firmness
from kmeans_engine.plot.colours import PALETTE
from kmeans_engine.report.origin import Origin
from kmeans_engine.report.texts import TextColumn
from kmeans_engine.result import ClusteringResult
from kmeans_engine.rows.arrays import as_vector
from kmeans_engine.summary.markup import Content, Html, tag
from kmeans_engine.summary.measure import Measure

_MOST_CLUSTERS = 100
_MOST_TEXT_TRAITS = 3


class Findings:
    """A result, its summary, and what its origin adds.

    Attributes:
        shown: The ids of the clusters that the page describes: all, or if they are too many, the largest.
        stability: Each cluster's overlap with its match in refits, if that was measured.
    """

    def __init__(
        self, result: ClusteringResult, origin: Origin, columns: Sequence[object] | None, stability: ArrayLike | None
    ) -> None:
        for name, cells in origin.texts.items():
            if len(cells) != len(result.labels):
                raise ValueError(f"Text column {name!r} has {len(cells):,} cells; pass one for each clustered row.")
        self.result = result
        self.origin = origin
        self.summary = result.summary(columns)
        self.k = len(result.sizes)
        self.shown: list[int] = np.sort(np.argsort(-self.summary.shares, kind="stable")[:_MOST_CLUSTERS]).tolist()
        self.stability = None if stability is None else as_vector("stability", stability, self.k)
        self.texts = [TextColumn(name, cells, result) for name, cells in origin.texts.items()]

    def text_traits(self, cluster: int) -> list[Measure]:
        """The values of unused columns that set a cluster apart, the strongest first."""
        found = [trait for column in self.texts if (trait := column.trait(cluster))]
        return sorted(found, key=lambda measure: -measure.scores[cluster])[:_MOST_TEXT_TRAITS]

    def name(self, cluster: int) -> str:
        return f"Cluster {cluster}" if self.result.names is None else self.result.names[cluster]

    def colour(self, cluster: int) -> str:
        """As in the picture. Where clusters are too many to have a colour each, all are grey."""
        return PALETTE[cluster] if self.k <= len(PALETTE) else "#6b7b8c"

    def badge(self, cluster: int) -> Html:
        """The cluster's id in a ring of its colour, as the picture has it."""
        return tag("span", str(cluster), class_="badge", style=f"border-color:{self.colour(cluster)}")

    def firmness(self, cluster: int) -> Content:
        if self.stability is None:
            return ""
        overlap = self.stability[cluster]
        word = firmness(overlap)
        return tag("span", f"{word}, {overlap:.0%}", class_=f"firmness {word}")
