"""The scatter plot of a report. Its words stand in the page, where the browser has fonts for every script."""

from base64 import b64encode
from io import BytesIO

from kmeans_engine.plot.canvas import new_figure
from kmeans_engine.plot.clusters import MOST_NUMBERED, View, draw_clusters
from kmeans_engine.plot.plane import Plane
from kmeans_engine.plugins.text import shortened
from kmeans_engine.report.findings import Findings
from kmeans_engine.runtime.wording import counted
from kmeans_engine.summary.markup import Html, tag


def picture(findings: Findings, plane: Plane) -> Html:
    figure = new_figure(8, 5)
    ax = figure.add_subplot()
    view = draw_clusters(ax, findings.result, plane)
    ax.spines[["top", "right"]].set_visible(False)
    for axis, side in zip((ax.xaxis, ax.yaxis), plane.sides, strict=True):
        if side.mix:  # a mix of columns has no unit that a reader would know
            axis.set_ticks([])
    png = BytesIO()
    figure.savefig(png, format="png", dpi=160, metadata={"Software": None})

    across, up = (f"{side.mix} \u2192" if side.mix else shortened(side.name) for side in plane.sides)
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    image = tag("img", src=source, alt="The rows as dots, coloured by cluster")
    legend = (
        tag("li", findings.badge(cluster), f"{findings.name(cluster)}: {counted(size, 'row')}")
        for cluster, size in enumerate(findings.summary.sizes.tolist())
    )
    return tag(
        "section",
        tag("h2", "A picture"),
        tag("p", _explanation(findings, plane, view), class_="intro"),
        tag("figure", tag("div", up, class_="up"), image, tag("div", across)),
        tag("ul", legend, class_="legend") if findings.k <= MOST_NUMBERED else "",
        id="picture",
    )


def _explanation(findings: Findings, plane: Plane, view: View) -> str:
    mark = "a numbered ring" if findings.k <= MOST_NUMBERED else "a black dot"
    text = f"Each coloured dot is a row, and {mark} is a cluster's centre."
    if plane.sides[0].mix:
        text += " The two directions are the mixes of columns in which the rows differ most."
    if len(findings.summary.columns) > 2:
        text += " A flat picture cannot show every column, so clusters that overlap here may lie apart in others."
    if any(view.stretched):
        text += " The scale is uneven: it spreads the crowded values out, and draws the far ones in."
    if view.hidden_points:
        text += f" Too far out to be shown: {counted(view.hidden_points, 'row')}."
    return text
