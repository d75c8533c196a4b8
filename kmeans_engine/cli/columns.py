"""Choosing which of a table's columns to cluster."""

import difflib
import re
from collections.abc import Sequence
from typing import NamedTuple

from kmeans_engine.cli.request import Selection
from kmeans_engine.cli.terminal import listing
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.width import check_width

_MOST_NAMES_TO_GUESS_AMONG = 10_000
_CLUSTER_NAME = re.compile(r"cluster( \([0-9]+\))?")


class ColumnChoice(NamedTuple):
    """The places of the points' columns and of the weights, and why each other column is left out."""

    used: Sequence[int]
    weights: int | None
    left_out: dict[str, str]


def choose_columns(table: Table, selection: Selection) -> ColumnChoice:
    table.expect_names(selection.names())
    places = {column.name: index for index, column in enumerate(table.columns)}
    weights = None if selection.weights is None else _find(places, selection.weights)
    reasons = dict.fromkeys(_find_all(places, selection.exclude), "excluded")
    if weights is not None:
        reasons[weights] = "the weights"
    if selection.columns:
        used = [index for index in _find_all(places, selection.columns) if index not in reasons]
        reasons = dict.fromkeys(set(range(len(table.columns))) - set(used), "not asked for") | reasons
    else:
        reasons = _unsuitable(table, reasons)
        used = [index for index in range(len(table.columns)) if index not in reasons]
    left_out = {table.columns[index].name: reasons[index] for index in sorted(reasons)}
    if not used:
        listed = listing([f"{name} ({reason})" for name, reason in left_out.items()])
        raise ValueError(f"No column is left to cluster: {listed}. Name some with --columns.")
    if not table.is_sparse:
        check_width(len(used), unused=0)
    return ColumnChoice(used, weights, left_out)


def _find_all(places: dict[str, int], entries: Sequence[str]) -> list[int]:
    """An entry that is not itself a name is a list of names, with commas between."""
    names = [name for entry in entries for name in ([entry] if entry in places else entry.split(","))]
    return list(dict.fromkeys(_find(places, name) for name in names))


def _find(places: dict[str, int], name: str) -> int:
    if name.strip() in places:
        return places[name.strip()]
    names = list(places)
    close = difflib.get_close_matches(name, names, 1) if len(names) <= _MOST_NAMES_TO_GUESS_AMONG else []
    hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing(names)}."
    raise ValueError(f"The file has no column {name!r}. {hint}")


def _unsuitable(table: Table, given: dict[int, str]) -> dict[int, str]:
    """`given`, and why each further column is left out. A counter stays if nothing else would."""
    reasons = dict(given)
    counters = {}
    for index, column in enumerate(table.columns):
        if index in given:
            continue
        if column.role:
            reasons[index] = column.role
        elif not column.is_numeric:
            reasons[index] = "text" if column.words else "empty"
        elif column.is_id:
            reasons[index] = "an id"
        elif column.whole and _CLUSTER_NAME.fullmatch(column.name):
            reasons[index] = "an earlier clustering"
        elif column.is_counter:
            counters[index] = "a row counter"
    return reasons | counters if len(reasons) + len(counters) < len(table.columns) else reasons
