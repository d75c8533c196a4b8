"""Timing several libraries on the same work, in turns."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

OURS = "kmeans_engine"

Runner = Callable[[], Any]
"""One library's way to do the work that is timed."""

_PAUSE = 0.12  # seconds, in which the last library's threads stop spinning
_SHORTEST_TURN = 0.05  # seconds
_BEATEN = 2  # times the fastest peer's time, beyond which a peer gets no more turns
_SECOND_CHANCE = 1.0  # seconds, below which a first turn may have been slow only from loading or a hiccup
_HOPELESS = 4  # times the fastest peer's time, beyond which an estimate stands in for a peer's only turn
_WORTH_A_PREVIEW = 0.5  # seconds of the fastest peer


@dataclass(frozen=True)
class Preview:
    """A `share` of a runner's work, for a library that takes as long over each part of it."""

    run: Runner
    share: float


@dataclass
class Timing:
    """The seconds of each turn, and what the runner last returned. An estimate comes from a `Preview`."""

    seconds: list[float] = field(default_factory=list)
    outcome: Any = None
    estimated: bool = False

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        """The median in milliseconds, and half the interquartile range as a share of it."""
        milliseconds = f"{self.median * 1e3:,.0f}" if self.median >= 0.1 else f"{self.median * 1e3:.3g}"
        if self.estimated:
            return f"about {milliseconds}"
        if len(self.seconds) == 1:
            return milliseconds
        low, _, high = statistics.quantiles(self.seconds, method="inclusive")
        return f"{milliseconds} ±{(high - low) / 2 / self.median:.0%}"


def race(
    runners: Mapping[str, Runner],
    rounds: int = 5,
    patience: float = 4.0,
    drop_beaten: bool = True,
    previews: Mapping[str, Preview] | None = None,
) -> dict[str, Timing]:
    """Time each runner, giving each a turn in every round.

    A runner gets no more turns once it has used `patience` seconds, nor a peer once the fastest has beaten it.
    On long work, a peer whose preview is hopeless gets only an estimate.
    """
    timings = {name: Timing() for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            timing = timings[name]
            peer_times = [min(other.seconds) for peer, other in timings.items() if other.seconds and peer != OURS]
            best = min(peer_times, default=0.0)
            well_known = len(timing.seconds) > 1 or sum(timing.seconds) > _SECOND_CHANCE
            beaten = name != OURS and well_known and min(timing.seconds) > _BEATEN * best
            if (beaten and drop_beaten) or timing.estimated or sum(timing.seconds) > patience:
                continue
            if previews and name in previews and not timing.seconds and best > _WORTH_A_PREVIEW:
                estimate = _turn(previews[name].run)[0] / previews[name].share
                if estimate > _HOPELESS * best:
                    timings[name] = Timing([estimate], estimated=True)
                    continue
            seconds, timing.outcome = _turn(run)
            timing.seconds.append(seconds)
    return timings


def _turn(run: Runner) -> tuple[float, Any]:
    """The seconds that a call takes, and its outcome. Quick work is repeated, to wake threads and warm caches."""
    time.sleep(_PAUSE)
    calls: list[float] = []
    while sum(calls) < _SHORTEST_TURN:
        began = time.perf_counter()
        outcome = run()
        calls.append(time.perf_counter() - began)
    return statistics.median(calls[1:] or calls), outcome


def fastest_peer(timings: Mapping[str, Timing]) -> str:
    return min((name for name in timings if name != OURS), key=lambda name: timings[name].median)
