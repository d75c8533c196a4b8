"""The record of one iteration."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Iteration:
    """One round of assigning every point and moving each centroid to its cluster's centre: by default, the mean.

    Attributes:
        number: Counts from 1.
        moved: How many rows of positive weight changed cluster: all of them in the first iteration.
        moving_rate: Their share of the total weight.
        cost: The weighted sum of what the rows cost about their new centroids: by default, squared distances.
        max_shift: The longest distance that a centroid moved.
        seconds: The time that this iteration took.
        elapsed: The time since the first iteration began.
        evaluations: How many distances from a row to a centroid it worked out, in any precision.
    """

    number: int
    moved: int
    moving_rate: float
    cost: float
    max_shift: float
    seconds: float
    elapsed: float
    evaluations: int = 0

    def __str__(self) -> str:
        return (
            f"iteration {self.number}: {self.moved:,} moved ({self.moving_rate:.2%}), "
            f"cost {self.cost:.8g}, largest shift {self.max_shift:.3g}"
        )
