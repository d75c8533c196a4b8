"""A few cases in which every two choices meet: a covering array, built greedily."""

import random
from itertools import combinations, product


def all_pairs(choices):
    """Each as two (name, value) items, in the order of the names."""
    items = [[(name, value) for value in values] for name, values in choices.items()]
    return [pair for two in combinations(items, 2) for pair in product(*two)]


def pairs_in(case):
    return combinations(case.items(), 2)


def covering(choices, refused, seed=0):
    """Cases that hold every pair but the `refused`, and none of those. The first value of a name must go with all."""
    rng = random.Random(seed)
    forbidden = set(map(frozenset, refused))
    unmet = dict.fromkeys(frozenset(pair) for pair in all_pairs(choices) if pair not in refused)
    while unmet:
        case = dict(next(iter(unmet)))
        for name in rng.sample(list(choices), len(choices)):
            if name not in case:
                new = {value: {frozenset([(name, value), item]) for item in case.items()} for value in choices[name]}
                allowed = [value for value in choices[name] if new[value].isdisjoint(forbidden)]
                case[name] = max(allowed, key=lambda value: (len(new[value] & unmet.keys()), rng.random()))
        for pair in pairs_in(case):
            unmet.pop(frozenset(pair), None)
        yield {name: case[name] for name in choices}
