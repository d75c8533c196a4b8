"""Choosing which of a table's columns to cluster."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.identifiers import identifier_kind
from kmeans_engine.tables.selection import Selection
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.width import check_width
from kmeans_engine.tables.wording import listing

_MOST_NAMES_TO_GUESS_AMONG = 10_000
_CLUSTER_NAME = re.compile(r"cluster( \([0-9]+\))?", re.IGNORECASE)
_ADDED_NAME = re.compile(r"(cluster_name|distance|outlier_score)( \([0-9]+\))?", re.IGNORECASE)
_EARLIER = "an earlier clustering"


class ColumnChoice(NamedTuple):
    """The places of the points' columns, of the weights and of the categories, and why each other is left out."""

    used: Sequence[int]
    weights: int | None
    left_out: dict[str, str]
    categories: Sequence[int] = ()

    @property
    def numeric(self) -> list[int]:
        categories = set(self.categories)
        return [index for index in self.used if index not in categories]


def choose_columns(table: Table, selection: Selection) -> ColumnChoice:
    """A vector column is used by way of the columns of its parts."""
    table.expect_names(selection.names())
    places = {column.name: index for index, column in enumerate(table.columns)}
    weights = None if selection.weights is None else _find(places, selection.weights)
    reasons = dict.fromkeys(_with_parts(table, find_all(places, selection.exclude)), "excluded")
    if weights is not None:
        reasons[weights] = "the weights"
    categories = [index for index in find_all(places, selection.categories) if index not in reasons]
    if selection.columns:
        asked = dict.fromkeys([*_with_parts(table, find_all(places, selection.columns)), *categories])
        used = [index for index in asked if index not in reasons and not _has_parts(table, index)]
        others = set(range(len(table.columns))) - set(used)
        reasons = dict.fromkeys(others, "not in the model" if selection.for_model else "not asked for") | reasons
    else:
        reasons |= _unsuitable(table, {*reasons, *categories})
        reasons |= _beside_vectors(table, {*reasons, *categories})
        used = [index for index in range(len(table.columns)) if index not in reasons and not _has_parts(table, index)]
    left_out = _by_name(table, reasons, set(used))
    if not used:
        _refuse_nothing_left(table, left_out)
    if not table.is_sparse:
        check_width(len(used), unused=0)
    return ColumnChoice(used, weights, left_out, categories)


def find_all(places: Mapping[str, int], entries: Sequence[str]) -> list[int]:
    """An entry that is not itself a name is a list of names, with commas between."""
    names = [name for entry in entries for name in ([entry] if entry in places else entry.split(","))]
    return list(dict.fromkeys(_find(places, name) for name in names))


def _find(places: Mapping[str, int], name: str) -> int:
    """Letter case counts only where two names differ in nothing else."""
    wanted = " ".join(name.split())
    if wanted in places:
        return places[wanted]
    names = list(places)
    if len(names) <= _MOST_NAMES_TO_GUESS_AMONG:
        alike = [known for known in names if known.casefold() == wanted.casefold()]
        if len(alike) == 1:
            return places[alike[0]]
        if close := difflib.get_close_matches(name, names, 1):
            raise ValueError(f"There is no column {name!r}. Did you mean {close[0]!r}?")
    raise ValueError(f"There is no column {name!r}, only {listing(names)}.")


def _has_parts(table: Table, index: int) -> bool:
    return index in table.vectors and bool(table.vectors[index].parts)


def _with_parts(table: Table, places: Iterable[int]) -> list[int]:
    return [
        each for index in places for each in (index, *(table.vectors[index].parts if index in table.vectors else ()))
    ]


def _by_name(table: Table, reasons: dict[int, str], used: set[int]) -> dict[str, str]:
    """A vector is listed as a whole, unless some of its parts are used."""
    listed = dict(reasons)
    for index, vectors in table.vectors.items():
        for unlisted in vectors.parts if used.isdisjoint(vectors.parts) else [index]:
            listed.pop(unlisted, None)
    return {table.columns[index].name: listed[index] for index in sorted(listed)}


def _unsuitable(table: Table, settled: set[int]) -> dict[int, str]:
    """Why each further column is left out. A counter stays if nothing else would."""
    reasons = {}
    counters = {}
    is_copy = False  # `--output` puts its columns last, starting with the cluster
    for index, column in enumerate(table.columns):
        is_copy |= column.whole and column.is_numeric and bool(_CLUSTER_NAME.fullmatch(column.name))
        if index in settled or index in table.vectors:
            continue
        if column.role:
            reasons[index] = column.role
        elif is_copy and (_ADDED_NAME.fullmatch(column.name) or _CLUSTER_NAME.fullmatch(column.name)):
            reasons[index] = _EARLIER
        elif not column.is_numeric:
            reasons[index] = "text" if column.words else "empty"
        elif column.unit:
            continue
        elif column.header is not None and (
            kind := identifier_kind(column.header, partial(_values, table, index), whole=column.whole)
        ):
            reasons[index] = kind
        elif column.is_counter:
            counters[index] = "a row counter"
    return reasons | counters if len(settled) + len(reasons) + len(counters) < len(table.columns) else reasons


def _values(table: Table, index: int) -> Array:
    values = table.numbers([index])[:, 0]
    return values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)


def _beside_vectors(table: Table, settled: set[int]) -> dict[int, str]:
    """A lone column of vectors is the points, if they are longer than the other usable columns are many."""
    vectors = [index for index in table.vectors if index not in settled]
    if not vectors:
        return {}
    others = [
        index
        for index, column in enumerate(table.columns)
        if index not in settled and index not in table.vectors and column.vector is None
    ]
    if len(vectors) == 1 and len(table.vectors[vectors[0]].parts) > len(others):
        return dict.fromkeys(others, "beside a vector")
    found = [f"{table.columns[index].name!r} ({table.vectors[index]})" for index in vectors]
    usable = [table.columns[index].name for index in [*vectors, *others] if index in others or _has_parts(table, index)]
    if not usable:
        raise ValueError(f"The file has vectors, in {listing(found)}. {table.vectors[vectors[0]].remedy}.")
    raise ValueError(
        f"The file has vectors, in {listing(found)}, so it is not clear what to cluster. "
        f"Name one or more of these with --columns: {listing(usable)}."
    )


def _refuse_nothing_left(table: Table, left_out: dict[str, str]) -> None:
    listed = listing([f"{name} ({reason})" for name, reason in left_out.items()])
    if any(column.is_numeric for column in table.columns):
        raise ValueError(f"No column is left to cluster: {listed}. Name some with --columns, or with --categories.")
    raise ValueError(
        f"The file has no column of numbers: {listed}. To cluster by text, name columns with --categories. "
        + table.layout_advice
    )
