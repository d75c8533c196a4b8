"""The whole page."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from kmeans_engine.plot.plane import Plane
from kmeans_engine.report.findings import Findings
from kmeans_engine.report.heat_map import heat_map
from kmeans_engine.report.method import command, method
from kmeans_engine.report.origin import Origin
from kmeans_engine.report.overview import headline, overview
from kmeans_engine.report.picture import picture
from kmeans_engine.report.profiles import profiles
from kmeans_engine.report.style import STYLE
from kmeans_engine.result import ClusteringResult
from kmeans_engine.summary.markup import Html, tag

_NOTHING_FROM_OUTSIDE = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def report_page(
    result: ClusteringResult,
    origin: Origin,
    *,
    columns: Sequence[object] | None = None,
    stability: ArrayLike | None = None,
    x: str | int | None = None,
    y: str | int | None = None,
) -> str:
    """HTML, to be written as UTF-8, that runs no script and loads nothing.

    `stability` is what the function of that name gave. `columns`, `x` and `y` are as in `plot.scatter`.
    """
    plane = Plane(result.points, columns, x, y)
    findings = Findings(result, origin, columns, stability)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_NOTHING_FROM_OUTSIDE),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"Clusters in {origin.title}"),
        tag("style", Html(STYLE)),
    )
    sections = [
        headline(findings),
        overview(findings),
        heat_map(findings),
        picture(findings, plane),
        profiles(findings),
        method(findings),
        command(findings),
    ]
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', tag('main', sections)), lang='en')}\n"
