"""The cheapest assignment under limits, as a linear programme."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def squares(points, centroids):
    return ((np.asarray(points, float)[:, None] - centroids) ** 2).sum(axis=2)


def least_cost(costs, min_rows=0, max_rows=None, weights=None, max_weight=None):
    """For n x k costs. Rows may be split, which under limits on rows alone saves nothing."""
    n, k = costs.shape
    weights = np.ones(n) if weights is None else weights
    sizes = sparse.kron(np.ones((1, n)), sparse.eye(k))
    sums = [-sizes, sizes]
    limits = [-np.broadcast_to(min_rows, k), np.broadcast_to(n if max_rows is None else max_rows, k)]
    if max_weight is not None:
        sums.append(sparse.kron(weights[None], sparse.eye(k)))
        limits.append(np.broadcast_to(max_weight, k))
    whole_rows = sparse.kron(sparse.eye(n), np.ones((1, k))), np.ones(n)
    return linprog((costs * weights[:, None]).ravel(), sparse.vstack(sums), np.concatenate(limits), *whole_rows).fun


def cost_of(costs, labels, weights=1.0):
    return (costs[np.arange(len(labels)), labels] * weights).sum()


def best_saving(costs, labels, min_rows, max_rows):
    """The most that a closed chain of moves saves, or near enough to tell it from zero. For too many rows for HiGHS.

    The limits' node k lets a chain start at a cluster above its least and end at one below its most.
    """
    k = costs.shape[1]
    steps = np.full((k + 1, k + 1), np.inf)
    np.minimum.at(steps[:k, :k], labels, costs - costs[np.arange(len(labels)), labels, None])
    sizes = np.bincount(labels, minlength=k)
    steps[:k, k][sizes < max_rows] = 0
    steps[k, :k][sizes > min_rows] = 0
    steps += 1e-12 * cost_of(costs, labels) / len(labels)  # so that rounding is not summed round and round
    for middle in range(k + 1):
        steps = np.minimum(steps, steps[:, [middle]] + steps[middle])
    return max(0.0, -steps.diagonal().min())
