"""The top of a report: how many clusters there are, how large and how firm."""

from collections import Counter
from collections.abc import Sequence

from kmeans_engine.evaluation.stability import DISSOLVED, FIRM, firmness
from kmeans_engine.report.findings import Findings
from kmeans_engine.report.wording import fitted, percent
from kmeans_engine.runtime.wording import counted
from kmeans_engine.summary.markup import Content, Html, tag
from kmeans_engine.summary.summary import NO_TRAITS

_FIRMNESS = (
    "Firmness shows whether a cluster would be found again in other data like this. The rows were drawn at random "
    "and clustered anew, many times, and the figure is how well the cluster overlapped its closest match. "
    f"From {FIRM:.0%} up it is firm. At {DISSOLVED:.0%} or less it dissolves, and no decision should rest on it."
)


def headline(findings: Findings) -> Html:
    shares = findings.summary.shares
    whole = "weight" if findings.result.points.weighted else "rows"
    sentences = [
        f"The {counted(len(findings.result.labels), 'row')} were sorted into {counted(findings.k, 'cluster')}: "
        "groups of rows that resemble each other."
    ]
    if findings.k > 1:
        sentences.append(
            f"The largest holds {percent(shares.max())} of the {whole}, and the smallest {percent(shares.min())}."
        )
    if findings.stability is not None:
        firm = Counter(map(firmness, findings.stability))[firmness(FIRM)]
        if firm == findings.k:
            sentences.append("Every cluster is firm: it is found again when the rows are drawn anew.")
        else:
            sentences.append(
                f"{firm or 'None'} of the {findings.k:,} {'is' if firm <= 1 else 'are'} firm, that is, "
                "found again when the rows are drawn anew."
            )
    if len(findings.shown) < findings.k:
        sentences.append(f"This page describes the {len(findings.shown)} largest.")
    title = f"{counted(findings.k, 'cluster')} in {findings.origin.title}"
    return tag("header", tag("h1", title), tag("p", " ".join(sentences), class_="lead"))


def overview(findings: Findings) -> Html:
    measured = findings.stability is not None
    share = "Share of weight" if findings.result.points.weighted else "Share"
    headings = [
        tag("th", "Cluster"),
        tag("th", "Rows", class_="number"),
        tag("th", share, class_="share"),
        tag("th", class_="bar"),
        tag("th", "What sets it apart"),
        tag("th", "Firmness") if measured else "",
    ]
    rows = (tag("tr", _cells(findings, cluster)) for cluster in findings.shown)
    return tag(
        "section",
        tag("h2", "The clusters at a glance"),
        tag("table", tag("thead", tag("tr", headings)), tag("tbody", rows), id="overview"),
        tag("p", _FIRMNESS if measured else "How firm the clusters are was not measured.", class_="note"),
    )


def _cells(findings: Findings, cluster: int) -> Content:
    summary = findings.summary
    length = summary.shares[cluster] / summary.shares.max()
    bar = tag("div", style=f"width:{length:.1%};background:{findings.colour(cluster)}")
    traits = _phrases([measure.direction(cluster) for measure in summary.traits(cluster)] or [NO_TRAITS])
    besides = _phrases([measure.trait(cluster) for measure in findings.text_traits(cluster)[:2]])
    name = tag("a", fitted(findings.name(cluster)), href=f"#cluster-{cluster}")
    return [
        tag("th", tag("div", findings.badge(cluster), name, class_="named"), scope="row"),
        tag("td", f"{summary.sizes[cluster]:,}", class_="number"),
        tag("td", percent(summary.shares[cluster]), class_="number"),
        tag("td", bar, class_="bar"),
        tag("td", traits, tag("div", "also ", besides, class_="aside") if besides else ""),
        "" if findings.stability is None else tag("td", findings.firmness(cluster)),
    ]


def _phrases(texts: Sequence[str]) -> list[Content]:
    """A list with commas, whose lines break between the phrases where they can."""
    return [
        (tag("span", fitted(text, 120), "," if number < len(texts) else "", class_="phrase"), " ")
        for number, text in enumerate(texts, 1)
    ]
