"""Fits on a crowded machine: more workers than cores, and several processes at once."""

import multiprocessing
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import cases, report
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


def main(_: Path | None = None) -> None:
    cpus = available_cpus()
    settings = 1, cpus, 8 * cpus
    print(report.line(["Fits", "Processes", *(f"workers={workers}" for workers in settings), "Default over best"]))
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
                times = (f"{medians[workers] * 1e3:,.0f} ms" for workers in settings)
                name = f"{count} of {kind} {n:,} x {d}, k={k}"
                print(report.line([name, processes, *times, medians[cpus] / min(medians.values())]), flush=True)


if __name__ == "__main__":
    main()
