"""What a vector index needs: very many centroids, from rows of a narrow type."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from benchmarks import cases
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, race
from kmeans_engine import Hierarchical, KMeansClustering, KMeansModel, MaxIterations, PointSet, StreamingKMeans
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.types import Array

_UNSEEN_ROWS = 5000
_QUERIES = 1000
_NEIGHBOURS = 10
_PROBES = 16


class _Lists(NamedTuple):
    """One library's clustering, and the seconds that it took before it labelled the rows."""

    centroids: Array
    labels: Array
    training: float


def hierarchical(options: Options) -> Iterator[Row]:
    """`Hierarchical()` beside hierarchical SuperKMeans

    Each trains at its defaults and then labels every row: we exactly, under `MaxIterations(0)`, and SuperKMeans by
    `assign_training_points`, which on wide rows prunes and may miss the nearest. Costs are those of 5,000 unseen rows.
    Recall is the share of the 10 nearest rows to 1,000 of those that a FAISS IVF index finds in 16 lists, and "read"
    is how many rows it compares with a query. Each pair of figures is ours, then SuperKMeans's.
    """
    for case in _large_cases(options):
        rows = np.random.default_rng(0).permutation(case.load())
        unseen, rows = rows[:_UNSEEN_ROWS], rows[_UNSEEN_ROWS:]
        _ours(rows[:20_000], 4096)  # loads the kernels
        runners = {"SuperKMeans": partial(_superkmeans, rows, case.k), OURS: partial(_ours, rows, case.k)}
        timings = race(runners, rounds=3, patience=2.0)
        ours = timings[OURS]
        theirs = timings["SuperKMeans"]
        both = ours.outcome, theirs.outcome
        costs = [KMeansModel(each.centroids).cost(unseen) for each in both]
        reach = _reach(rows, unseen[:_QUERIES])
        recalls, reads = zip(*(_search(each, rows, unseen[:_QUERIES], reach) for each in both), strict=True)
        yield {
            "Data": f"{case.name}, {len(rows):,} x {rows.shape[1]}",
            "k": f"{case.k:,}",
            "SuperKMeans": theirs,
            "Ours": ours,
            "Speed-up": theirs.median / ours.median,
            "Training (ms)": "; ".join(f"{each.training * 1e3:,.0f}" for each in both),
            "Cost ratio": f"{costs[0] / costs[1]:.3f}",
            "Recall": "{:.3f}; {:.3f}".format(*recalls),
            "Read": "{:,.0f}; {:,.0f}".format(*reads),
        }


def narrow(options: Options) -> Iterator[Row]:
    """Rows of uint8 and float16 beside their float32 copy

    The rows are 134,196 image patches of 108 values: 14 MB as uint8. A fit takes 20 iterations from the default start.
    The memory is the most that a call on the uint8 rows allocates.
    """
    wide = cases.patches(6, 2)
    tables = {"float32": wide, "uint8": wide.astype(np.uint8), "float16": wide.astype(np.float16)}
    for k in (16, 256):
        clustering = KMeansClustering(k, stop=MaxIterations(20))
        model = clustering.fit(wide).model
        calls: dict[str, Callable[[Array], object]] = {
            "fit": clustering.fit,
            "predict": model.predict,
            "distances": partial(model.distances, dtype=np.float32),
            "cost": model.cost,
            "update of a stream": StreamingKMeans.from_model(model).update,
        }
        for name, call in calls.items():
            memory = _peak_bytes(partial(call, tables["uint8"]))
            timings = race({kind: partial(call, table) for kind, table in tables.items()}, 3, drop_beaten=False)
            ratios = {f"{kind} over float32": timings[kind].median / timings["float32"].median for kind in tables}
            del ratios["float32 over float32"]
            yield {"Call": name, "k": k, **timings, **ratios, "Memory (MB)": f"{memory / 1e6:.0f}"}


def _large_cases(options: Options) -> list[cases.Case]:
    found = [
        cases.Case("Image patches", k, partial(cases.patches, side, step))
        for k, step in ((16_384, 2), (65_536, 1))
        for side in (6, 8)
    ]
    if options.data and (path := options.data / "glosses.npy").exists():
        found.insert(0, cases.Case("Text embeddings", 16_384, partial(cases.read, path)))
    return found


def _ours(rows: Array, k: int) -> _Lists:
    began = perf_counter()
    trained = []

    def timed(k: int, points: PointSet, rng: np.random.Generator) -> Array:
        centroids = Hierarchical().select(k, points, rng)
        trained.append(perf_counter())
        return centroids

    result = KMeansClustering(k, policy=timed, stop=MaxIterations(0)).fit(rows)
    return _Lists(result.centroids, result.labels, trained[0] - began)


def _superkmeans(rows: Array, k: int) -> _Lists:
    from superkmeans import SuperKMeans

    began = perf_counter()
    peer = SuperKMeans(k, rows.shape[1], hierarchical=True, n_threads=available_cpus())
    centroids = peer.train(rows)
    training = perf_counter() - began
    return _Lists(centroids, peer.assign_training_points(rows, centroids), training)


def _reach(rows: Array, queries: Array) -> Array:
    """Each query's squared distance to the last of its true neighbours, with a margin for rounding. Ties all count."""
    import faiss

    _, nearest = faiss.knn(queries, rows, _NEIGHBOURS)
    return np.asarray(((rows[nearest] - queries[:, None]) ** 2).sum(axis=2).max(axis=1) * (1 + 1e-5))


def _search(lists: _Lists, rows: Array, queries: Array, reach: Array) -> tuple[float, float]:
    """The recall of an index of these lists, and the rows that it reads for a query."""
    import faiss
    from faiss.contrib.ivf_tools import add_preassigned

    k, d = lists.centroids.shape
    quantizer: Any = faiss.IndexFlatL2(d)
    quantizer.add(lists.centroids.astype(np.float32))
    index: Any = faiss.IndexIVFFlat(quantizer, d, k)
    add_preassigned(index, rows, lists.labels.astype(np.int64))
    index.nprobe = _PROBES
    squares, _ = index.search(queries, _NEIGHBOURS)
    read = np.bincount(lists.labels, minlength=k)[quantizer.assign(queries, _PROBES)].sum(axis=1)
    return float((squares <= reach[:, None]).mean()), float(read.mean())


def _peak_bytes(call: Callable[[], object]) -> int:
    call()  # loads the kernels
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


TABLES = [hierarchical, narrow]
