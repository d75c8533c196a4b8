"""Timing several libraries on the same work, in turns."""

import statistics
import time
from dataclasses import dataclass, field
from typing import Any

OURS = "kmeans_engine"


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    outcome: Any = None

    @property
    def median(self):
        return statistics.median(self.seconds)

    def __str__(self):
        """The median in milliseconds, and half the range of the middle runs as a share of it."""
        milliseconds = f"{self.median * 1e3:,.0f}" if self.median >= 0.1 else f"{self.median * 1e3:.3g}"
        if len(self.seconds) == 1:
            return milliseconds
        low, _, high = statistics.quantiles(self.seconds, method="inclusive")
        return f"{milliseconds} ±{(high - low) / 2 / self.median:.0%}"


def race(runners, rounds=5, patience=4.0, drop_beaten=True):
    """Time each named function, interleaved. Returns a Timing for each name.

    A runner drops out once it has used `patience` seconds, and a peer once its best run is over
    twice the time of the fastest peer. Quick work is repeated within a turn, so that every library
    is timed with its threads awake and its caches warm.
    """
    timings = {name: Timing() for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            timing, peers = timings[name], [min(t.seconds) for n, t in timings.items() if t.seconds and n != OURS]
            beaten = name != OURS and timing.seconds and min(timing.seconds) > 2 * min(peers)
            if (beaten and drop_beaten) or sum(timing.seconds) > patience:
                continue
            time.sleep(0.12)  # lets the previous library's threads stop spinning
            turn = []
            while sum(turn) < 0.05:
                began = time.perf_counter()
                timing.outcome = run()
                turn.append(time.perf_counter() - began)
            timing.seconds.append(statistics.median(turn[1:] or turn))
    return timings


def fastest_peer(timings):
    return min((name for name in timings if name != OURS), key=lambda name: timings[name].median)
