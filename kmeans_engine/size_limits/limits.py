"""The setting."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Self

import numpy as np

from kmeans_engine.runtime.checks import real_number, truth_value, whole_number


@dataclass(frozen=True)
class SizeLimits:
    """How large each cluster may be. Each limit is one number for all clusters, or a sequence with one for each.

    Attributes:
        min_rows: The fewest rows in a cluster. Rows of zero weight count too.
        max_rows: The most rows.
        max_weight: The most total weight. Without weights, each row weighs 1.
        equal_rows: Whether the numbers of rows must differ by one at most, in place of `min_rows` and `max_rows`.
    """

    min_rows: int | Sequence[int] | None = None
    max_rows: int | Sequence[int] | None = None
    max_weight: float | Sequence[float] | None = None
    equal_rows: bool = False

    def __post_init__(self) -> None:
        count = partial(whole_number, least=0)
        vars(self).update(
            min_rows=_checked("min_rows", self.min_rows, count),
            max_rows=_checked("max_rows", self.max_rows, count),
            max_weight=_checked("max_weight", self.max_weight, real_number),
            equal_rows=truth_value("equal_rows", self.equal_rows),
        )
        if self.equal_rows and (self.min_rows, self.max_rows) != (None, None):
            raise ValueError("Equal sizes leave no choice of min_rows or max_rows; pass one or the other.")
        for limit in vars(self).values():
            if isinstance(limit, tuple):
                self.check_clusters(len(limit))
        if self.min_rows is not None and self.max_rows is not None:
            _check_order(self.min_rows, self.max_rows)

    @classmethod
    def equal(cls, *, max_weight: float | Sequence[float] | None = None) -> Self:
        """The numbers of rows differ by one at most."""
        return cls(max_weight=max_weight, equal_rows=True)

    def check_clusters(self, k: int) -> None:
        """Refuse a sequence that does not have one limit for each of k clusters."""
        for name, limit in vars(self).items():
            if isinstance(limit, tuple) and len(limit) != k:
                raise ValueError(
                    f"{name} has {len(limit):,} limits for {k:,} clusters; pass one number, or one for each cluster."
                )

    def __repr__(self) -> str:
        given = (field.name for field in fields(self) if getattr(self, field.name) is not field.default)
        return f"SizeLimits({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"


def as_size_limits(given: object) -> SizeLimits:
    """From the object, or from a mapping of its fields, as JSON holds it."""
    if isinstance(given, Mapping):
        return SizeLimits(**given)
    if not isinstance(given, SizeLimits):
        raise TypeError(f"size_limits={given!r} is not a SizeLimits; pass one such as SizeLimits(max_rows=100).")
    return given


def _checked(name: str, given: Any, check: Callable[[str, Any], float]) -> Any:
    """None, a number, or a tuple of numbers."""
    if given is None:
        return None
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if not isinstance(given, Iterable) or isinstance(given, str | bytes | Mapping | Set):
        return check(name, given)
    limits = tuple(check(f"{name}[{cluster}]", limit) for cluster, limit in enumerate(given))
    if not limits:
        raise ValueError(f"{name} is empty; pass one number, or one for each cluster.")
    return limits


def _check_order(min_rows: Any, max_rows: Any) -> None:
    least, most = np.broadcast_arrays(np.array(min_rows, object), np.array(max_rows, object))
    for cluster in np.flatnonzero(least > most)[:1]:
        place = f" for cluster {cluster}" if least.ndim else ""
        raise ValueError(
            f"min_rows={least.flat[cluster]:,} exceeds max_rows={most.flat[cluster]:,}{place}; "
            "lower the one or raise the other."
        )
