"""Every cluster's centre in every column, coloured by how far it lies from that of all rows."""

import math
from collections.abc import Sequence

import numpy as np

from kmeans_engine.preparation.points import encoding_of
from kmeans_engine.report.findings import Findings
from kmeans_engine.report.wording import fitted, percent
from kmeans_engine.runtime.wording import counted
from kmeans_engine.summary.markup import Content, Html, tag
from kmeans_engine.summary.measure import Measure

_MOST_LINES = 24
_MOST_TEXT_LINES = 10
_MOST_FOLDED_CELLS = 15_000
_LETTERS_ACROSS = 88  # that a printed page holds beside the lines' labels
_FULL_COLOUR = 2.0  # standard deviations
_ABOVE = np.array([240, 140, 60])
_BELOW = np.array([90, 155, 215])


def heat_map(findings: Findings) -> Html:
    summary = findings.summary
    d = summary.scores.shape[1]
    ranked = np.argsort(-np.einsum("i,ij,ij->j", summary.shares, summary.scores, summary.scores), kind="stable")
    lines = list(map(summary.measure, range(d) if d <= _MOST_LINES else ranked[:_MOST_LINES].tolist()))
    folded = list(map(summary.measure, ranked[_MOST_LINES:][: _MOST_FOLDED_CELLS // len(findings.shown)].tolist()))
    explanation = _explanation(findings)
    more: Content = ""
    if folded:
        noun = "column" if d == len(summary.columns) else "line"  # a category has a line for each value
        explanation += f" Of {counted(d, noun)}, these are the {_MOST_LINES} in which the clusters differ most."
        which = "other" if len(lines) + len(folded) == d else "next"
        more = tag("details", tag("summary", f"The {which} {counted(len(folded), noun)}"), _panels(findings, folded))
    scale = [tag("span", style=_background(score)) for score in np.linspace(-_FULL_COLOUR, _FULL_COLOUR, 7)]
    return tag(
        "section",
        tag("h2", "How they differ"),
        tag("p", explanation, class_="intro"),
        tag("p", "Against all rows: far lower", tag("span", scale, class_="scale"), "far higher", class_="note intro"),
        _panels(findings, lines, _text_lines(findings)),
        more,
        id="heat-map",
    )


def _explanation(findings: Findings) -> str:
    points = findings.result.points
    if points.metric.spherical:
        text = "Each number is a cluster's centre, with every row scaled to a length of 1, so that only its mix counts."
    elif points.metric.has_means:
        text = f"Each number is a cluster's {'weighted ' if points.weighted else ''}average, in the column's own unit."
    else:
        text = f"Each number is a cluster's centre by the {points.metric} distance, in the column's own unit."
    encoding = encoding_of(points)
    if encoding is not None and encoding.preparation.log:
        text += " Columns on a logarithmic scale are averaged on that scale, so a few large values count for less."
    if findings.summary.columns.categories() or _text_lines(findings):
        text += " A percentage is the share of the cluster that has that value."
    return text


def _text_lines(findings: Findings) -> list[Measure]:
    """The values of unused columns in which the clusters differ most, in the order of the table."""
    measures = [measure for column in findings.texts for measure in column.measures if 0.01 <= measure.overall < 0.99]
    differences = [findings.summary.shares @ measure.scores**2 for measure in measures]
    return [measures[at] for at in sorted(np.argsort(differences, kind="stable")[-_MOST_TEXT_LINES:])]


def _panels(findings: Findings, lines: Sequence[Measure], text_lines: Sequence[Measure] = ()) -> Content:
    """As few as fit a printed page."""
    longest = max(len(line.written(number)) for line in lines for number in (min(line.centres), max(line.centres)))
    cell = 2 + max(longest, 6 if findings.result.names is None else 7)
    across = max(1, _LETTERS_ACROSS // cell - 1)  # one cell is that of all rows
    groups = np.array_split(findings.shown, math.ceil(len(findings.shown) / across))
    return [_panel(findings, clusters.tolist(), lines, text_lines) for clusters in groups]


def _panel(findings: Findings, clusters: list[int], lines: Sequence[Measure], text_lines: Sequence[Measure]) -> Html:
    def heading(cluster: int) -> Html:
        name = "" if findings.result.names is None else tag("div", fitted(findings.name(cluster), 40))
        share = tag("div", percent(findings.summary.shares[cluster]), class_="aside")
        return tag("th", findings.badge(cluster), name, share)

    def row(measure: Measure) -> Html:
        cells = (
            tag("td", measure.written(measure.centres[cluster]), style=_background(measure.scores[cluster]))
            for cluster in clusters
        )
        overall = tag("td", measure.written(measure.overall), class_="overall")
        return tag("tr", tag("th", fitted(measure.label), scope="row"), cells, overall)

    head = tag("tr", tag("th"), map(heading, clusters), tag("th", "All rows"))
    divider = tag("tr", tag("th", "Not used to form the clusters", colspan=len(clusters) + 2, class_="divider"))
    body = tag("tbody", map(row, lines), divider if text_lines else "", map(row, text_lines))
    return tag("div", tag("table", tag("thead", head), body, class_="heat"), class_="wide")


def _background(score: float) -> str:
    strength = min(abs(score) / _FULL_COLOUR, 1.0)
    colour = np.rint(255 + strength * ((_ABOVE if score > 0 else _BELOW) - 255)).astype(np.uint8)
    return f"background:#{colour.tobytes().hex()}"
