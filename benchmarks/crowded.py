"""Fits on a crowded machine: more workers than cores, and several processes at once."""

import multiprocessing
import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import cases
from benchmarks.report import Options, Row
from kmeans_engine import KMeansClustering
from kmeans_engine.runtime.cpus import available_cpus

WORK = [("uniform", 10_000, 8, 16, 60), ("clustered", 200_000, 16, 50, 4)]
"""The kind of rows, n, d, k, and how many fits each process makes."""

_ROUNDS = 5


def _fits(work: tuple[str, int, int, int, int], workers: int, together: Any) -> float:
    kind, n, d, k, count = work
    points = cases.generate(kind, n, d, k, np.float32, 0)
    KMeansClustering(k).fit(points)  # loads the kernels
    together.wait()
    began = time.perf_counter()
    for seed in range(count):
        KMeansClustering(k, workers=workers, seed=seed).fit(points)
    return time.perf_counter() - began


def fits(options: Options) -> Iterator[Row]:
    """Fits on a crowded machine, in ms

    Each process makes the same default fits, at the same moment. A time is the slowest process's, in the median of
    five rounds. The default is a worker for each CPU.
    """
    cpus = available_cpus()
    settings = 1, cpus, 8 * cpus
    context = multiprocessing.get_context("spawn")
    for processes in (1, 2 * cpus):
        with context.Manager() as manager, context.Pool(processes) as pool:
            together = manager.Barrier(processes)
            for work in WORK:
                seconds: dict[int, list[float]] = {workers: [] for workers in settings}
                for workers in settings * _ROUNDS:
                    seconds[workers].append(max(pool.starmap(_fits, [(work, workers, together)] * processes, 1)))
                medians = {workers: statistics.median(each) for workers, each in seconds.items()}
                kind, n, d, k, count = work
                yield {
                    "Fits": f"{count} of {kind} {n:,} x {d}, k={k}",
                    "Processes": processes,
                    **{f"workers={workers}": f"{median * 1e3:,.0f}" for workers, median in medians.items()},
                    "Default over best": medians[cpus] / min(medians.values()),
                }


TABLES = [fits]
