"""The points that the checks run on, and how they report a fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.plugins.kinds import Kind
from kmeans_engine.points.local import GivenPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array

_UNIT = 2.0**20  # a power of two, so that a change of unit rounds nothing


class Case(NamedTuple):
    name: str
    k: int
    points: PointSet


def usual_cases(k: int | None, dimension: int | None) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    usual = k or 8
    d = dimension or 3
    rows = rng.normal(size=(max(600, 4 * usual), d))
    yield Case("plain points", usual, GivenPoints(rows))
    yield Case("float32 points", usual, GivenPoints(rows.astype(np.float32)))
    yield Case("weighted points", usual, GivenPoints(rows, rng.integers(4, size=len(rows)) / 7))
    yield Case("points far from zero", usual, GivenPoints(rows + 1e9))
    yield Case("a subset of the rows", usual, GivenPoints(rows).subset(np.arange(0, len(rows), 2)))
    yield Case("scaled columns", usual, GivenPoints(rows).scaled(np.linspace(0.5, 2, d)))
    yield Case("one column", usual, GivenPoints(rows[:, : dimension or 1]))
    yield Case("k=1", k or 1, GivenPoints(rows))
    yield Case("as many points as clusters", usual, GivenPoints(rows[:usual]))
    yield Case("fewer distinct rows than k", usual, GivenPoints(rows[np.arange(len(rows)) % 3]))
    yield Case("identical rows", usual, GivenPoints(np.ones_like(rows)))
    yield Case("many blocks", usual, GivenPoints(rng.normal(size=(len(rows) + 500_000 // d, d))))


def cases_in_other_units(k: int | None, dimension: int | None) -> Iterator[tuple[Case, Array]]:
    """The same points as a standardized fit sees them, with the factor on each column. The first factors are ones."""
    d = dimension or 3
    rows = np.random.default_rng(0).normal(size=(max(600, 4 * (k or 8)), d))
    first = np.arange(d) == 0
    for units in (np.ones(d), np.full(d, _UNIT), np.full(d, 1 / _UNIT), _UNIT**first, (1 / _UNIT) ** first):
        yield Case("columns in other units", k or 8, GivenPoints(rows * units).scaled(1 / units)), units


def check_text(kind: Kind[Any], plugin: object) -> None:
    """A plug-in that has a name must come back from its text form."""
    text = str(plugin)
    if text.partition("(")[0] in kind.names:
        with blaming(plugin, "reading its text form (keep each argument in an attribute of the same name)"):
            again = str(kind.convert("text", text))
        require(again == text, plugin, f"comes back from its text form as {again}; keep arguments as they are given")


def require(condition: bool, plugin: object, fault: str) -> None:
    if not condition:
        raise AssertionError(f"{plugin} {fault}.")


@contextmanager
def blaming(plugin: object, where: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise AssertionError(f"{plugin} failed on {where}: {type(error).__name__}: {error}") from error
