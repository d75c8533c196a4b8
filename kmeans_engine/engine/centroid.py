"""A centroid as a value."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kmeans_engine.runtime.types import Array


@dataclass(frozen=True, order=True)
class Centroid:
    """A cluster's centre. Centroids sort by `id`, which is the label of the cluster's points."""

    id: int
    coordinates: tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "coordinates", tuple(map(float, self.coordinates)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.coordinates, dtype)
