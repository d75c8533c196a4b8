"""The two kinds of column: each learns from the training rows, writes coordinates, and reads a centroid back."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple, NoReturn

import numpy as np

from kmeans_engine.metrics.manhattan import weighted_medians
from kmeans_engine.preparation.values import numbers_of, texts_of
from kmeans_engine.rows.arrays import refuse_value
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array

MOST_VALUES = 1000
"""Of one category. Each takes a coordinate, and a column with more is an id or free text."""


@dataclass(frozen=True)
class Number:
    """A column of amounts: one coordinate.

    Attributes:
        fill: The coordinate of a missing cell, or None if that is refused.
    """

    name: str
    logged: bool
    fill: float | None

    def __post_init__(self) -> None:
        if not (self.fill is None or math.isfinite(self.fill)):
            raise ValueError(f"Column {self.name!r} has values too large to average; rescale them.")

    @classmethod
    def learn(cls, name: str, cells: Any, weights: Array, *, logged: bool, missing: str) -> "Number":
        if missing == "refuse":
            return cls(name, logged, None)
        values = _coordinates(name, cells, logged)
        known = ~np.isnan(values) & (weights > 0)
        if not known.any():
            _refuse_empty(name)
        average = _mean if missing == "mean" else _median
        return cls(name, logged, average(values[known], weights[known]))

    @property
    def coordinates(self) -> tuple[str, ...]:
        return (f"log({self.name})" if self.logged else self.name,)

    def write(self, cells: Any, out: Array) -> None:
        values = _coordinates(self.name, cells, self.logged)
        gaps = np.isnan(values)
        if self.fill is None and gaps.any():
            _refuse_gap(self.name, gaps)
        out[:, 0] = values if self.fill is None else np.where(gaps, self.fill, values)

    def centres(self, coordinates: Array) -> list[float]:
        """In the column's own unit."""
        values = coordinates[:, 0]
        with np.errstate(over="ignore"):  # a hand-made centroid may be the logarithm of no finite float
            return list((np.sign(values) * np.expm1(np.abs(values)) if self.logged else values).tolist())


class Commonest(NamedTuple):
    """A cluster's commonest value of a category, and the share of its weight that has it."""

    value: str
    share: float


@dataclass(frozen=True)
class Category:
    """A column of kinds: a coordinate for each value, 1 in the rows that have it and 0 in the others.

    A value that training did not see is 0 in all, so is equally far from every one.

    Attributes:
        values: Those of the training rows, the commonest first.
        filled: Whether a missing cell counts as the commonest value, and is not refused.
    """

    name: str
    values: tuple[str, ...]
    filled: bool

    @classmethod
    def learn(cls, name: str, cells: Any, weights: Array, *, missing: str) -> "Category":
        texts, places = texts_of(name, cells)
        totals: dict[str, float] = {}
        for text, weight in zip(texts, np.bincount(places, weights, len(texts)).tolist(), strict=True):
            if text and weight > 0:
                totals[text] = totals.get(text, 0.0) + weight
        if not totals:
            _refuse_empty(name)
        if len(totals) > MOST_VALUES:
            raise ValueError(
                f"Column {name!r} has {len(totals):,} different values, and the limit for a category is "
                f"{MOST_VALUES:,}; leave it out, or group its rare values."
            )
        return cls(name, tuple(sorted(totals, key=lambda text: (-totals[text], text))), missing != "refuse")

    @property
    def coordinates(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={value}" for value in self.values)

    def write(self, cells: Any, out: Array) -> None:
        """`out` is zero at first."""
        texts, places = texts_of(self.name, cells)
        if not self.filled and "" in texts:
            _refuse_gap(self.name, np.array([not text for text in texts])[places])
        numbers = np.array([self._number_of(text) for text in texts])[places]
        seen = np.flatnonzero(numbers >= 0)
        out[seen, numbers[seen]] = 1

    def centres(self, coordinates: Array) -> list[Commonest]:
        return [Commonest(self.values[shares.argmax()], float(shares.max())) for shares in coordinates]

    def _number_of(self, text: str) -> int:
        """Another file or frame may spell a value otherwise, as `TRUE` for `true`, or `7.0` for `007`."""
        if not text:
            return 0
        return self._numbers[text] if text in self._numbers else self._loose_numbers.get(_loosely(text), -1)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {value: number for number, value in enumerate(self.values)}

    @cached_property
    def _loose_numbers(self) -> dict[Decimal | datetime | str, int]:
        return {_loosely(value): number for value, number in reversed(self._numbers.items())}


def _loosely(text: str) -> Decimal | datetime | str:
    with suppress(InvalidOperation):
        if (number := Decimal(text)).is_finite():
            return number
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return text.casefold()


def _coordinates(name: str, cells: Any, logged: bool) -> Array:
    values = numbers_of(name, cells)
    if (endless := np.isinf(values)).any():
        refuse_value("points", math.inf, int(endless.argmax()), repr(name))
    return np.sign(values) * np.log1p(np.abs(values)) if logged else values


def _mean(values: Array, weights: Array) -> float:
    """About one of the values, so that a constant column stays constant."""
    return float(values[0] + ((values - values[0]) * (weights / weights.sum())).sum())


def _median(values: Array, weights: Array) -> float:
    return float(weighted_medians(values[:, None], weights)[0])


def _refuse_gap(name: str, gaps: Array) -> NoReturn:
    raise ValueError(
        f"points has a missing value in row {gaps.argmax()}, column {name!r}; drop that row, fill the value in, "
        'or fit with a Preparation that has missing="mean" or "median".'
    )


def _refuse_empty(name: str) -> NoReturn:
    raise ValueError(f"Column {name!r} of points has no value in any row that has weight; leave it out.")
