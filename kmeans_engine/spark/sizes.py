"""How partitions are bundled and answers merged. Bytes alone decide, so any cluster gives the same bits."""

import math
from typing import NamedTuple

from kmeans_engine.spark.columns import Tally

FEW_PARTITIONS = 8
MERGED_BYTES = 2**26
"""The driver, or a task that merges, takes about this much of answers."""

_LEAST_BUNDLE_BYTES = 2**20
_MOST_BUNDLE_BYTES = 2**25  # a pass over these takes about as long as Spark takes to start a task
_LEAST_FAN_IN = 4


class AnswerSize(NamedTuple):
    """About how many bytes a job's answers take: that of one partition, and any number of them combined."""

    each: float
    combined: float


UNKNOWN_SIZE = AnswerSize(2**20, 2**20)
ALL_WANTED = AnswerSize(0, math.inf)
"""For answers that are only put end to end, which merging would not shrink."""


def bundles_for(tallies: dict[int, Tally]) -> list[int] | None:
    """For each partition's number, that of its bundle of neighbours. None unless that would halve the tasks."""
    if len(tallies) <= FEW_PARTITIONS:
        return None
    total = sum(own.bytes for own in tallies.values())
    full = min(max(total / FEW_PARTITIONS, _LEAST_BUNDLE_BYTES), _MOST_BUNDLE_BYTES)
    bundles = [0] * (max(tallies) + 1)
    bundle = held = 0
    for number, own in tallies.items():
        if held >= full:
            bundle += 1
            held = 0
        bundles[number] = bundle
        held += own.bytes
    return bundles if 2 * (bundle + 1) <= len(tallies) else None


def merging_spans(partitions: int, size: AnswerSize) -> list[int]:
    """For each round of merging on the executors, how many consecutive partitions then share an answer."""
    spans = []
    span = 1
    each = min(size)
    while math.ceil(partitions / span) * each > max(MERGED_BYTES, size.combined):
        fan_in = max(_LEAST_FAN_IN, int(MERGED_BYTES / each))
        span *= fan_in
        each = min(each * fan_in, size.combined)
        spans.append(span)
    return spans
