"""What the pool runs."""

from collections.abc import Sequence

import numpy as np

from kmeans_engine.kernels.queue.jobs import Step


class Plan:
    """Steps to take in order. Each begins when all blocks of the one before are done.

    Attributes:
        repeats: Whether the first step follows the last, until one that decides says to stop.
        shared: Whether any step has blocks for a second worker.
        table: The steps as the queue reads them.
    """

    def __init__(self, steps: Sequence[Step], *, repeats: bool = False, holding: object = None) -> None:
        """`holding` is whatever else the jobs reach by address."""
        self._held = steps, holding
        self.repeats = repeats
        self.shared = any(step.count > 1 for step in steps)
        self.table = np.array([(step.job.address, step.count, step.first, step.decides) for step in steps], np.int64)
