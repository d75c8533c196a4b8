"""Sparse rows of real text, beside scikit-learn."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import cluster
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer

from benchmarks.estimators import Contest, answers, default_fit, start_for, steps
from benchmarks.report import Options, Row
from kmeans_engine import sklearn as adapter

_WORDNET = Path("/usr/share/wordnet/data.noun")  # Debian's wordnet-base
_CASES = [(None, 20), (None, 200), (2**18, 20), (2**22, 4)]
"""The hashed columns, or None for TF-IDF; and k."""


@cache
def _documents() -> tuple[str, list[str]]:
    if _WORDNET.exists():
        lines = _WORDNET.read_text("utf-8").splitlines()
        return "WordNet", [line.partition(" | ")[2] for line in lines if " | " in line]
    words = (40_000 ** np.random.default_rng(0).random((80_000, 12))).astype(int)
    return "generated", [" ".join(f"w{word}" for word in text) for text in words.tolist()]


@cache
def texts(hashed_columns: int | None = None) -> tuple[str, Any]:
    """WordNet's noun glosses, or else as many texts of words drawn by Zipf's law: as TF-IDF, or hashed."""
    name, documents = _documents()
    if hashed_columns is None:
        return name, TfidfVectorizer().fit_transform(documents)
    return f"{name}, hashed", HashingVectorizer(n_features=hashed_columns).transform(documents)


def _same_start(points: Any, k: int) -> Contest:
    settings = {"init": start_for(points, k), "max_iter": 10, "tol": 0}
    ours, theirs = (partial(module.KMeans(k, **settings).fit, points) for module in (adapter, cluster))
    return Contest("`KMeans`, 10 iterations", ours, theirs, cost=lambda fit: fit.inertia_)


def text(options: Options) -> Iterator[Row]:
    """Sparse text beside scikit-learn

    WordNet's noun glosses as TF-IDF or hashed, in about 40,000 used columns; without Debian's `wordnet-base`, generated
    texts. `KMeans` runs from one start, the other fits with their defaults and a new seed for each run, and
    `partial_fit` takes 10 batches of 1,024 rows. "Ours" is the scikit-learn class, and "native" the engine's own
    interface. The cost ratio is our inertia over scikit-learn's.
    """
    for columns, k in _CASES:
        name, points = texts(columns)
        fits = [default_fit(kind, points, k) for kind in ("MiniBatchKMeans", "BisectingKMeans")]
        for contest in (_same_start(points, k), *fits, steps(points, k, 10), *answers(points, k)):
            yield contest.row(name, points, k)


TABLES = [text]
