"""Checking the names that a user gives to clusters and to columns."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any


def checked_names(names: Any, k: int) -> tuple[str, ...]:
    texts = _texts(names)
    if texts is None:
        raise TypeError("names must be a list of strings, one for each cluster in order of id.")
    if len(texts) != k:
        raise ValueError(f"There are {len(texts)} names for {k} clusters; give one for each, in order of id.")
    return texts


def column_names(names: Any, d: int) -> tuple[str, ...]:
    texts = _texts(names)
    if texts is None or len(texts) != d:
        raise ValueError(f"columns must be {d} strings, one for each column in order.")
    return texts


def check_distinct(names: Any) -> None:
    """A frame's column would be found twice, and another not at all."""
    for name, count in Counter(_texts(names)).most_common(1):
        if count > 1:
            raise ValueError(f"columns has {name!r} {count} times; give each column a name of its own.")


def _texts(given: Any) -> tuple[str, ...] | None:
    """None unless they are strings in an order of the user's choosing."""
    if isinstance(given, str | Mapping | set | frozenset) or not isinstance(given, Iterable):
        return None
    values = list(given)
    return tuple(map(str, values)) if all(isinstance(value, str) for value in values) else None
