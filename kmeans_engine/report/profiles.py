"""Each cluster by itself: what sets it apart, and its most typical rows."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_engine.plugins.text import shortened
from kmeans_engine.preparation.columns import Category
from kmeans_engine.report.findings import Findings
from kmeans_engine.report.texts import EMPTY
from kmeans_engine.report.wording import fitted, percent
from kmeans_engine.runtime.wording import counted
from kmeans_engine.summary.grid import Grid
from kmeans_engine.summary.markup import Content, Html, tag
from kmeans_engine.summary.measure import Measure

_TYPICAL_ROWS = 3
_MOST_TRAITS = 5
_MOST_USED_COLUMNS = 6  # of a typical row
_MOST_TEXT_COLUMNS = 3
_LONGEST_TEXT = 160


def profiles(findings: Findings) -> Html:
    typical = findings.result.representatives(_TYPICAL_ROWS)
    cards = (_card(findings, cluster, typical[cluster].tolist()) for cluster in findings.shown)
    return tag("section", tag("h2", "Each cluster"), cards)


def _card(findings: Findings, cluster: int, typical: list[int]) -> Html:
    summary = findings.summary
    size = f"{counted(summary.sizes[cluster], 'row')}, {percent(summary.shares[cluster])}"
    facts = tag("span", size, " of the weight" if findings.result.points.weighted else "", class_="aside")
    name = tag("span", findings.name(cluster), class_="name")
    traits = [_trait(measure, cluster) for measure in summary.traits(cluster, _MOST_TRAITS)]
    besides = [
        _trait(measure, cluster, " (not used to form the clusters)") for measure in findings.text_traits(cluster)
    ]
    return tag(
        "article",
        tag("h3", findings.badge(cluster), name, facts, findings.firmness(cluster)),
        tag("ul", traits or tag("li", "Near the average in every column that was used."), besides),
        tag("div", _typical_rows(findings, cluster, typical).html(), class_="wide") if typical else "",
        id=f"cluster-{cluster}",
        style=f"border-left-color:{findings.colour(cluster)}",
    )


def _trait(measure: Measure, cluster: int, remark: str = "") -> Content:
    own = measure.written(measure.centres[cluster])
    comparison = f": {own}, against {measure.written(measure.overall)} for all rows"
    return tag("li", tag("b", shortened(measure.direction(cluster))), comparison, tag("span", remark, class_="aside"))


def _typical_rows(findings: Findings, cluster: int, rows: list[int]) -> Grid:
    """The first columns of text, and the used columns in which the cluster stands out most."""
    origin = findings.origin
    numbers = [row + 1 for row in rows] if origin.row_numbers is None else origin.row_numbers[rows].tolist()
    columns = [["row", *map(str, numbers)]]
    for name, cells in islice(origin.texts.items(), _MOST_TEXT_COLUMNS):
        columns.append([name, *(_text(cells[row].as_py()) for row in rows)])
    left = list(range(len(columns)))
    for place in _telling_places(findings, cluster):
        column = findings.summary.columns[place]
        values = _values(origin.points, rows, place)
        if isinstance(column.kind, Category):
            left.append(len(columns))
            columns.append([column.name, *map(_text, values)])
        else:
            measure = findings.summary.measure(column.span.start)
            columns.append([column.name, *_numbers(values, measure)])
    headings, *cells = zip(*columns, strict=True)
    return Grid(list(map(fitted, headings)), cells, left=left, caption="Typical rows: those nearest the centre")


def _telling_places(findings: Findings, cluster: int) -> list[int]:
    columns = findings.summary.columns
    places: set[int] = set()
    for coordinate in np.argsort(-np.abs(findings.summary.scores[cluster]), kind="stable"):
        places.add(columns.place_of(int(coordinate)))
        if len(places) == _MOST_USED_COLUMNS:
            break
    return sorted(places)


def _values(points: Any, rows: list[int], place: int) -> Sequence[Any]:
    if isinstance(points, pa.Table):
        return [points.column(place)[row].as_py() for row in rows]
    return [points[row, place] for row in rows]


def _text(value: object) -> str:
    return EMPTY if value is None else fitted(str(value), _LONGEST_TEXT)


def _numbers(values: Sequence[Any], measure: Measure) -> list[str]:
    """With the digits of the column's centres, or with no decimals if none is needed."""
    numbers = [math.nan if value is None else float(value) for value in values]
    whole = all(math.isnan(number) or (number.is_integer() and abs(number) < 1e12) for number in numbers)
    write = "{:z,.0f}".format if whole else measure.written
    return [EMPTY if math.isnan(number) else write(number) for number in numbers]
