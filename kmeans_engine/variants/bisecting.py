"""Bisecting k-means."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, fields
from enum import StrEnum
from itertools import islice
from threading import Event
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sortedcontainers import SortedKeyList

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import (
    CRITERION,
    ConvergenceCriterion,
    CostImprovement,
    CriterionLike,
    MaxIterations,
    MovingPointRate,
    UnchangedCentroids,
)
from kmeans_engine.convergence.history import History
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.convergence.triggers import ALWAYS, triggers_of
from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.engine.controller import Observer
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.policy import POLICY, PolicyLike, SelectInitialCentroidsPolicy, filled
from kmeans_engine.plugins.kinds import Converted
from kmeans_engine.points.compact import UsedColumns, compacted, ignores_zero_columns
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array
from kmeans_engine.variants.halving import Halves, HartiganHalves
from kmeans_engine.variants.tree import ClusterNode, Split, SplitTree, centroids_of

DEFAULT_POLICY = HartiganHalves()
DEFAULT_STOP = (MovingPointRate(0.02) & CostImprovement(0.01)) | UnchangedCentroids() | MaxIterations(300)


class SplitOrder(StrEnum):
    """Which cluster is split next: that of the highest cost, or that of the highest total weight."""

    COSTLIEST = "costliest"
    LARGEST = "largest"


@dataclass(frozen=True, eq=False)
class BisectingResult(ClusteringResult):
    """The usual result, and the `tree` of splits. `history` has one record for the root and one for each split."""

    tree: SplitTree = field(repr=False, kw_only=True)

    def cut(self, k: int) -> "BisectingResult":
        """The result that the same settings give for a smaller k, for the price of one assignment."""
        self.tree.cut(k)  # refuses a k that the tree does not have
        tree = SplitTree(self.tree.root, self.tree.splits[: k - 1])
        return self._of_leaves(tree, k, self.points, self.history[:k], self.seed)

    @classmethod
    def _of_leaves(
        cls, tree: SplitTree, k: int, points: LocalPoints, history: tuple[Iteration, ...], seed: int
    ) -> "BisectingResult":
        """Give each row its nearest leaf, which need not be the one that the splits led it to."""
        centroids = centroids_of(tree.cut(len(tree.splits) + 1))
        reasons = (split.stop_reason for split in tree.splits)
        reason = max(reasons, key=lambda reason: reason.is_budget, default=UnchangedCentroids())
        flat = ClusteringResult.of(run_fit(points, filled(centroids, k, points), None), points, seed, history, reason)
        return cls(**{part.name: getattr(flat, part.name) for part in fields(flat)}, tree=tree)


@dataclass(frozen=True)
class BisectingKMeansClustering(KMeansClustering):
    """Splits one cluster in two until there are k, then labels each row with its nearest centroid.

    `policy`, `stop` and `restarts` apply to each split. `on_iteration` is called once for each new cluster.

    Attributes:
        split: Which cluster goes next: "costliest" or "largest".
    """

    _: KW_ONLY
    policy: Converted[PolicyLike, SelectInitialCentroidsPolicy] = Converted(POLICY, DEFAULT_POLICY)  # noqa: RUF009
    stop: Converted[CriterionLike, ConvergenceCriterion] = Converted(CRITERION, DEFAULT_STOP)  # noqa: RUF009
    split: SplitOrder | str = SplitOrder.COSTLIEST

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.split not in list(SplitOrder):
            raise ValueError(f"split={self.split!r} is not an order of splits; pass 'costliest' or 'largest'.")
        if self.refine is not None:
            raise ValueError("refine would move the centroids off the tree of splits; leave it out, or do not bisect.")
        if self.calculator is not CentroidCalculator:
            raise ValueError("calculator would see two clusters at a time, not k; leave it out, or do not bisect.")
        if self.model is not None:
            raise ValueError("Bisecting builds its tree from the root; refit with KMeansClustering.from_model.")
        if self.size_limits is not None:
            raise ValueError("size_limits is for all k clusters at once, not a split; leave it out, or do not bisect.")
        if isinstance(self.policy, GivenCentroids) and self.k > 2:
            raise ValueError("policy holds given centroids, but each split needs its own; pass a policy that draws.")

    if TYPE_CHECKING:

        def fit(
            self,
            points: ArrayLike | PointSet,
            weights: ArrayLike | None = None,
            *,
            on_iteration: Observer | None = None,
            cancel: Event | None = None,
            trace: bool = False,
        ) -> BisectingResult: ...

    def _search(
        self, points: LocalPoints, rng: np.random.Generator, seed: int, on_iteration: Observer | None, trace: bool
    ) -> BisectingResult:
        if trace:
            raise ValueError("trace=True follows k centroids, but bisecting has one more each time; read result.tree.")
        fitted = self._sampled(points, rng)
        began = perf_counter()
        whole = run_fit(fitted, fitted.take([0]), MaxIterations(1), on_iteration=on_iteration, last_assignment=False)
        history = list(whole.history)
        root = ClusterNode(0, whole.centroids[0], fitted.total_weight, whole.cost)
        splits = []
        costs = _LeafCosts(root)
        for split, moved in islice(self._splits(fitted, root, rng), self.k - 1):
            splits.append(split)
            elapsed = perf_counter() - began
            iteration = Iteration(
                number=len(history) + 1,
                moved=moved,
                moving_rate=split.halves[1].weight / root.weight,
                cost=costs.total_after(split),
                max_shift=_shift(split, points),
                seconds=elapsed - history[-1].elapsed,
                elapsed=elapsed,
            )
            history.append(iteration)
            if on_iteration is not None:
                on_iteration(history[-1])
        k = self._clusters_after(len(splits))
        return BisectingResult._of_leaves(SplitTree(root, tuple(splits)), k, points, tuple(history), seed)

    def _clusters_after(self, splits: int) -> int:
        """How many the result should have. If the splits gave fewer, the farthest rows make up the rest."""
        return self.k

    def _splits(self, points: LocalPoints, root: ClusterNode, rng: np.random.Generator) -> Iterator[tuple[Split, int]]:
        """Each split and the rows that it moves, for as long as a cluster has two distinct rows."""
        largest = self.split == SplitOrder.LARGEST
        # Rules that compiled code can watch from the start read no coordinate, nor the number of columns.
        compacting = ignores_zero_columns(self.policy) and triggers_of(self.stop, History()) is not ALWAYS
        next_id = 1
        queue = SortedKeyList(key=lambda leaf: leaf.node.weight if largest else leaf.node.cost)
        queue.add(_Leaf(root, points, None))
        while queue:
            leaf = queue.pop()
            rows, used = leaf.rows(compacting=compacting)
            tries = (Halves.of(rows, self.policy, self.stop, rng) for _ in range(self.restarts))
            two = min(tries, key=lambda halves: sum(halves.costs))
            if len(two.centroids) == 2:
                ids = leaf.node.id, next_id
                halves = tuple(map(ClusterNode, ids, two.centroids, two.weights, two.costs, (used, used)))
                next_id += 1
                second = two.labels == 1
                moved = np.count_nonzero(rows.given_weights[second] if rows.weighted else second)
                yield Split(leaf.node, halves, two.stop_reason), int(moved)
                for half, members in zip(halves, (~second, second), strict=True):
                    if half.cost > 0:
                        queue.add(_Leaf(half, rows, members))


class _Leaf(NamedTuple):
    """A cluster that may be split."""

    node: ClusterNode
    parent_rows: LocalPoints  # in the node's columns
    members: Array | None  # a mask of its own rows among those, or None for all

    def rows(self, *, compacting: bool) -> tuple[LocalPoints, UsedColumns | None]:
        """Its rows, and the columns that they are given in. The fewer sparse rows are, the fewer they use."""
        rows = self.parent_rows if self.members is None else self.parent_rows.subset(self.members.nonzero()[0])
        if compacting and (compact := compacted(rows, 2)):
            return compact.points, compact.used.within(self.node.used)
        return rows, self.node.used


class _LeafCosts:
    """The total cost of the leaves, in constant time for each split.

    A running total keeps the rounding of its largest terms, so it is added up afresh whenever it has halved.
    """

    def __init__(self, root: ClusterNode) -> None:
        self._costs = {root.id: root.cost}
        self._total = root.cost
        self._last_added_up = root.cost

    def total_after(self, split: Split) -> float:
        self._costs |= {half.id: half.cost for half in split.halves}
        self._total += sum(half.cost for half in split.halves) - split.parent.cost
        if self._total < self._last_added_up / 2:
            self._total = math.fsum(self._costs.values())
            self._last_added_up = self._total
        return self._total


def _shift(split: Split, points: LocalPoints) -> float:
    """The longer of the two steps from a cluster's centroid to those of its halves."""
    halves = np.array([half.coordinates for half in split.halves])
    parent = split.parent.coordinates_in(split.halves[0].used)
    return float(points.metric.shifts(np.array([parent, parent]), halves, points.scale[: len(parent)]).max())
