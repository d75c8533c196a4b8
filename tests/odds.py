"""The exact odds of a seeding, and a test that draws follow them."""

import itertools
from collections import Counter

import numpy as np
import oracle
from scipy import stats

SIX = np.repeat([[0], [0.1], [0.2], [9], [9.1], [9.2]], 3, axis=1)


def assert_distributed(counts, probabilities):
    """A chi-squared test, with the outcomes that are too rare for it pooled."""
    assert all(probabilities.get(outcome, 0) > 0 for outcome in counts)
    observed = np.array([counts[outcome] for outcome in probabilities])
    expected = np.array(list(probabilities.values())) * observed.sum()
    rare = expected <= np.sort(expected)[np.searchsorted(np.sort(expected).cumsum(), 5)].clip(min=5)
    pooled = [np.append(values[~rare], values[rare].sum()) for values in (observed, expected)]
    assert stats.chisquare(*pooled).pvalue > 1e-4


def plus_plus_odds(rows, weights, k, trials):
    """The exact probability of each sequence of rows that k-means++ can choose."""
    table, odds = oracle.squares(rows, rows), {(row,): w / weights.sum() for row, w in enumerate(weights)}
    for _ in range(k - 1):
        longer = Counter()
        for chosen, probability in odds.items():
            nearest = table[:, chosen].min(axis=1)
            shares, costs = weights * nearest / (weights @ nearest), weights @ np.minimum(nearest[:, None], table)
            for drawn in itertools.product(np.flatnonzero(shares), repeat=trials):
                longer[*chosen, min(drawn, key=costs.__getitem__)] += probability * shares[list(drawn)].prod()
        odds = longer
    return odds
