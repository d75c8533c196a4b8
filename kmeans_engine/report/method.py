"""The end of a report: what was used and left out, and the command that repeats it."""

import re
from collections.abc import Sequence

from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.plugins.text import shortened
from kmeans_engine.preparation.points import encoding_of
from kmeans_engine.report.findings import Findings
from kmeans_engine.runtime.wording import by_reason
from kmeans_engine.summary.markup import Content, Html, tag

_MOST_LISTED = 40


def method(findings: Findings) -> Html:
    origin = findings.origin
    columns = findings.summary.columns
    used = [columns[place].name for place in range(min(len(columns), _MOST_LISTED))]
    left_out = [f"{_listed(names, len(names))} ({reason})" for reason, names in by_reason(origin.left_out).items()]
    rows = f"{len(findings.result.labels):,} were clustered. " + (
        f"Left out for a missing value: {origin.dropped_rows:,}." if origin.dropped_rows else "None was left out."
    )
    entries = [
        _entry(f"Columns used ({len(columns):,})", [_listed(used, len(columns))]),
        _entry(f"Columns left out ({len(origin.left_out):,})", left_out or ["None."]),
        _entry("Rows", [rows]),
        _entry("Method", _treatment(findings)),
    ]
    return tag("section", tag("h2", "What was used and left out"), tag("dl", entries), id="method")


def command(findings: Findings) -> Html:
    origin = findings.origin
    words = (tag("span", part, class_="phrase") if part.strip() else part for part in re.split("( +)", origin.command))
    return tag(
        "section",
        tag("h2", "To repeat it"),
        tag("p", "Run this command in the same folder, on the same file.", class_="intro"),
        tag("pre", words),  # a browser would break a line after the hyphens of an option
        tag("ul", (tag("li", note) for note in origin.notes), class_="note") if origin.notes else "",
        id="command",
    )


def _entry(term: str, lines: Sequence[str]) -> Content:
    return tag("div", tag("dt", term), tag("dd", (tag("p", line) for line in lines)))


def _listed(names: Sequence[str], count: int) -> str:
    """The first of `count` names."""
    more = f" and {count - _MOST_LISTED:,} more" if count > _MOST_LISTED else ""
    return ", ".join(map(shortened, names[:_MOST_LISTED])) + more


def _treatment(findings: Findings) -> list[str]:
    result = findings.result
    metric = result.points.metric
    sentences = ["k-means, which looks for centres that the rows lie close to."]
    if metric != EUCLIDEAN:
        sentences.append(f"Closeness is measured by the {metric} distance.")
    if result.model.standardized:
        sentences.append("Each column was given an equal say, whatever its unit.")
    elif metric.scalable and len(findings.summary.columns) > 1:
        sentences.append("The columns were not rescaled, so those with larger differences have more say.")
    if result.points.weighted:
        sentences.append("Rows count by their weight.")
    if not result.exact:
        sentences.append("A row need not be in its nearest cluster, since a size limit or a plug-in placed it.")
    if not result.converged:
        sentences.append(f"The search was cut short by {result.stop_reason}, so the clusters had not settled.")
    lines = [" ".join(sentences)]
    if (encoding := encoding_of(result.points)) is not None:
        preparation = encoding.preparation
        for words, names in [
            ("Taken as categories", preparation.categories),
            ("On a logarithmic scale", preparation.log),
        ]:
            if names:
                lines.append(f"{words}: {_listed(names, len(names))}.")
        if preparation.missing != "refuse":
            commonest = ", or with a category's commonest value" if preparation.categories else ""
            lines.append(f"Any missing value was filled with its column's {preparation.missing}{commonest}.")
    return lines
