"""The data that is timed: files in a folder, sets that packages ship, and seeded random shapes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import datasets

from kmeans_engine.runtime.types import Array

PUBLIC_KS = {
    "s1": [15],
    "skin": [10],
    "birch1": [100],
    "europe": [256],
    "shuttle": [25],
    "letter": [26],
    "pendigits": [10],
    "spam": [50],
    "fashion_mnist": [10, 256],
    "glosses": [100, 1024, 4096],
}
"""The k for each public set that docs/performance.md names. Any other file gets k = 10 and 100."""


@dataclass(frozen=True)
class Case:
    name: str
    k: int
    load: Callable[[], Array]


def start_for(points: Array, k: int) -> Array:
    """k distinct rows, the same for every library."""
    rng = np.random.default_rng(0)
    drawn = points[rng.choice(len(points), min(len(points), 8 * k), replace=False)]
    return np.ascontiguousarray(rng.permutation(np.unique(drawn, axis=0))[:k])


def read(path: Path) -> Array:
    """A .npy file, or the array X of a .npz file, as float32 if it is that and else as float64."""
    points = np.load(path) if path.suffix == ".npy" else np.load(path)["X"]
    return np.ascontiguousarray(points, np.float32 if points.dtype == np.float32 else float)


def in_folder(folder: Path) -> list[Case]:
    files = {path.stem: path for path in sorted(Path(folder).iterdir()) if path.suffix in (".npy", ".npz")}
    names = [name for name in PUBLIC_KS if name in files] + [name for name in files if name not in PUBLIC_KS]
    return [Case(name, k, partial(read, files[name])) for name in names for k in PUBLIC_KS.get(name, [10, 100])]


def patches(side: int, step: int) -> Array:
    """Square colour patches of scikit-learn's two photos, one at every `step`th pixel across and down."""
    photos = np.stack(datasets.load_sample_images().images)
    windows = np.lib.stride_tricks.sliding_window_view(photos, (side, side), axis=(1, 2))[:, ::step, ::step]
    return windows.reshape(-1, 3 * side * side).astype(np.float32)


def shipped() -> list[Case]:
    def photo() -> Array:
        return datasets.load_sample_image("china.jpg").reshape(-1, 3).astype(np.float32)

    return [Case("digits", 10, lambda: np.ascontiguousarray(datasets.load_digits().data)), Case("photo", 64, photo)]


def _clustered(rng: np.random.Generator, n: int, d: int, k: int) -> Array:
    centres = 3 * rng.normal(size=(max(2, int(k * 2 ** rng.uniform(-2, 1))), d))
    return centres[rng.integers(len(centres), size=n)] + rng.normal(size=(n, d))


def _correlated(rng: np.random.Generator, n: int, d: int, k: int) -> Array:
    factors = max(1, d // 16)
    return rng.normal(size=(n, factors)) @ rng.normal(size=(factors, d)) + 0.05 * rng.normal(size=(n, d))


def _duplicates(rng: np.random.Generator, n: int, d: int, k: int) -> Array:
    distinct = max(4 * k, n // 20)
    return rng.normal(size=(distinct, d))[rng.integers(distinct, size=n)]


KINDS = {
    "clustered": _clustered,
    "uniform": lambda rng, n, d, k: rng.random((n, d)),
    "heavy-tailed": lambda rng, n, d, k: rng.standard_t(2, size=(n, d)),
    "correlated": _correlated,
    "duplicates": _duplicates,
}
_RANGES = {"n": (100, 10_000_000), "d": (1, 1536), "k": (2, 4096)}


def generate(kind: str, n: int, d: int, k: int, dtype: type, seed: int) -> Array:
    return KINDS[kind](np.random.default_rng(seed), n, d, k).astype(dtype)


def random_shapes(seed: int, count: int) -> list[Case]:
    """Log-uniform n, d and k, of a size that the peers finish in seconds. The first six each have one at an extreme."""
    rng = np.random.default_rng(seed)
    extremes = [{name: limit} for name, limits in _RANGES.items() for limit in limits]
    cases: list[Case] = []
    while len(cases) < count:
        number = len(cases)
        shape = {name: round(np.exp(rng.uniform(*np.log(limits)))) for name, limits in _RANGES.items()}
        if number < len(extremes):
            shape |= extremes[number]
        n, d, k = shape.values()
        if n >= 8 * k and n * d <= 6e7 and n * k * (d + 16) <= 6e9:
            kind = list(KINDS)[(seed + number) % len(KINDS)]
            dtype = np.float64 if number % 2 else np.float32
            cases.append(Case(kind, k, partial(generate, kind, n, d, k, dtype, rng.integers(2**32))))
    return cases
