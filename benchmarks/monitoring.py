"""How well `outlier_scores` and `drift` tell ordinary rows from others, and what a baseline costs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits

from benchmarks.report import Options, Row
from benchmarks.timing import race
from kmeans_engine import KMeansClustering, KMeansModel
from kmeans_engine.result import model_of
from kmeans_engine.runtime.types import Array

_SEEDS = 3
_UNSEEN = 20_000
_BATCHES = (1, 10, 100, 1000, _UNSEEN)


@dataclass(frozen=True)
class Case:
    """`n` of the rows are fitted. Noise is random directions if `unit`, and else fills the rows' box."""

    name: str
    rows: Any
    n: int
    k: int
    settings: dict[str, Any] = field(default_factory=dict)
    unit: bool = False
    weighted: bool = False
    copies: int = 1

    def measure(self, seed: int) -> tuple[float, float, float]:
        """The shares of unseen rows and of noise that are flagged, and of ordinary batches that drift."""
        rng = np.random.default_rng(seed)
        order = rng.permutation(self.rows.shape[0])
        training = self.rows[order[: self.n].repeat(self.copies)]
        unseen = self.rows[order[self.n : self.n + _UNSEEN]]
        weights = rng.lognormal(size=self.n) if self.weighted else None
        model = KMeansClustering(self.k, seed=seed, **self.settings).fit(training, weights).model
        batches = [training, *(unseen[:size] for size in _BATCHES)]
        false_drifts = float(np.mean([model.drift(batch).drifted for batch in batches]))
        return _flagged(model, unseen), _flagged(model, self._noise(rng)), false_drifts

    def _noise(self, rng: np.random.Generator) -> Array:
        shape = 1000, self.rows.shape[1]
        if self.unit:
            noise = rng.normal(size=shape)
            return np.asarray(noise / np.linalg.norm(noise, axis=1, keepdims=True))
        dense = self.rows.toarray() if sparse.issparse(self.rows) else self.rows
        return rng.uniform(dense.min(axis=0), dense.max(axis=0), shape)


def _flagged(model: KMeansModel, rows: Any) -> float:
    return float((model.outlier_scores(rows) > 0.99).mean())


def _cases(folder: Path | None) -> Iterator[Case]:
    digits = load_digits().data
    yield Case("digits", digits, 100, 10)
    yield Case("digits, manhattan", digits, 500, 30, {"metric": "manhattan"})
    yield Case("digits, sparse, cosine", sparse.csr_array(digits), 500, 100, {"metric": "cosine"})
    if folder is None:
        return
    if (folder / "glosses.npy").exists():
        glosses = np.load(folder / "glosses.npy")
        cosine = {"metric": "cosine"}
        for n, k in (60_000, 100), (10_000, 20), (2000, 100), (2000, 500), (200, 20):
            yield Case("glosses, cosine", glosses, n, k, cosine, unit=True)
        yield Case("glosses, cosine, weights", glosses, 2000, 100, cosine, unit=True, weighted=True)
        yield Case("glosses, cosine, each row 3 times", glosses, 2000, 100, cosine, unit=True, copies=3)
        for n in 60_000, 2000:
            yield Case("glosses", glosses, n, 100, unit=True)
    for name, n, k in ("letter", 1000, 100), ("shuttle", 30_000, 25), ("spam", 2000, 50), ("skin", 100_000, 10):
        if (path := folder / f"{name}.npz").exists():
            yield Case(f"{name}, standardized", np.load(path)["X"].astype(float), n, k, {"standardize": True})


def detection(options: Options) -> Iterator[Row]:
    """What `outlier_scores` flags above 0.99, and how often `drift` fires on ordinary batches

    Means of three seeds. The glosses are unit-length text embeddings, and their noise is random directions; the other
    sets' noise fills the box around their rows. Ordinary batches are the training rows, and 1 to 20,000 unseen ones.
    """
    for case in _cases(options.data):
        unseen, noise, drifts = np.mean([case.measure(seed) for seed in range(_SEEDS)], axis=0)
        yield {
            "Data": case.name,
            "Fitted rows": f"{case.n:,} x {case.rows.shape[1]}",
            "k": case.k,
            "Unseen rows flagged": f"{unseen:.1%}",
            "Noise flagged": f"{noise:.0%}",
            "False drift": f"{drifts:.0%}",
        }


def _time(rows: Array, k: int) -> Row:
    """A new result each time, since a result keeps its model."""
    clustering = KMeansClustering(k)
    result = clustering.fit(rows)
    facts = result.centroids, result.sizes, result.cluster_costs, result.cluster_weights
    runners = {
        "fit": lambda: clustering.fit(rows),
        "bare": lambda: model_of(result.points, *facts),
        "model": lambda: type(result).model.func(result),
        "quantiles": lambda: type(result).model.func(result).baseline.quantiles,
    }
    fit, bare, model, quantiles = (timing.median * 1e3 for timing in race(runners, 3, drop_beaten=False).values())
    return {
        "Fit": f"{fit:.3g}",
        "Added to `result.model`": f"{model - bare:.2g} ({(model - bare) / fit:.1%})",
        "First use": f"{quantiles - model:.2g}",
    }


def baseline(options: Options) -> Iterator[Row]:
    """What a baseline costs, in ms

    A default fit of generated clusters; what measuring the rows adds to reading `result.model`, also as a share of the
    fit; and working out the quantiles when the model is first scored or saved.
    """
    for n, d, k in (100, 4, 3), (1000, 16, 32), (30_000, 2, 8), (1_000_000, 8, 16), (2000, 384, 100), (50_000, 128, 64):
        rng = np.random.default_rng(0)
        rows = rng.normal(size=(n, d)) + rng.normal(size=(k, d))[rng.integers(k, size=n)]
        yield {"Rows": f"{n:,} x {d}", "k": k} | _time(rows, k)


TABLES = [detection, baseline]
