"""A report says what plain numpy finds, loads nothing, and keeps users' text as text."""

import re
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from kmeans_engine import KMeansClustering, Preparation
from kmeans_engine.report.origin import Origin
from kmeans_engine.report.page import report_page
from kmeans_engine.report.texts import TextColumn

RNG = np.random.default_rng(0)
GROUPS = np.repeat([0, 1, 2], [150, 100, 50])
POINTS = np.array([[20, 1000], [60, 1000], [40, 9000]])[GROUPS] + RNG.integers(-5, 6, (300, 2)) * [1, 20]
TEXTS = {
    "customer": pa.array([f"C{row}" for row in range(300)]),
    "town": pa.chunked_array([np.where(GROUPS == 2, "Bath", RNG.choice(["York", "Hull"], 300))]),
}


def page_of(result, points, columns=None, stability=None, **origin):
    origin = Origin(**{"title": "shop.csv", "command": "kmeans-engine fit shop.csv -k 3"} | origin, points=points)
    html = report_page(result, origin, columns=columns, stability=stability)
    return ElementTree.fromstring(re.sub(r"<((?:meta|img) [^>]*)>", r"<\1/>", html.replace("<wbr>", "")))


def words(element):
    return " ".join(" ".join(element.itertext()).split())


def rows_in(page, name):
    return [list(map(words, row)) for row in page.find(f".//*[@id='{name}']").iter("tr")]


@pytest.fixture(scope="module")
def result():
    return KMeansClustering(3, standardize=True).fit(POINTS).by_size().with_names(["young", "old", "rich"])


@pytest.fixture(scope="module")
def page(result):
    left_out = {"customer": "text", "town": "text", "zip": "a postal code"}
    facts = {"left_out": left_out, "dropped_rows": 7, "texts": TEXTS, "row_numbers": np.arange(300) + 2}
    return page_of(result, POINTS, ["age", "spend"], [0.99, 0.74, 0.3], **facts)


def test_the_overview_gives_sizes_traits_and_firmness(page):
    rows = rows_in(page, "overview")
    assert rows[3] == ["2 rich", "50", "16.7%", "", "high spend also town = Bath (100%)", "dissolves, 30%"]
    assert rows[2][-1] == "doubtful, 74%"
    assert "1 of the 3 is firm" in words(page)


def test_the_heat_map_holds_the_means_in_their_own_units(page):
    lines = {row[0]: row[1:] for row in rows_in(page, "heat-map")}
    means = [POINTS[group == GROUPS, 1].mean() for group in range(3)]
    assert lines["spend"] == [f"{mean:,.0f}" for mean in [*means, POINTS[:, 1].mean()]]
    assert lines["town = Bath"] == ["0%", "0%", "100%", "17%"]
    assert not any(line.startswith("customer") for line in lines)


def test_typical_rows_are_the_nearest_with_their_own_cells(page, result):
    distances = result.model.distances(POINTS)[:, 2]
    nearest = np.argsort(distances, kind="stable")[:3]
    expected = [[str(row + 2), f"C{row}", "Bath", *(f"{value:,}" for value in POINTS[row])] for row in nearest]
    assert rows_in(page, "cluster-2") == [["row", "customer", "town", "age", "spend"], *expected]


def test_it_says_what_was_used_and_how_to_repeat_it(page):
    method = words(page.find(".//*[@id='method']"))
    for part in ["age, spend", "customer, town (text)", "zip (a postal code)", "missing value: 7", "equal say"]:
        assert part in method
    assert "".join(page.find(".//pre").itertext()) == "kmeans-engine fit shop.csv -k 3"


def test_it_loads_nothing(page):
    addresses = [element.get(name) for element in page.iter() for name in ("src", "href") if element.get(name)]
    assert {address[:9] for address in addresses} == {"data:imag", "#cluster-"}
    assert not re.search(r"url\(|@import", page.find(".//style").text)


def test_users_text_stays_text_wherever_it_appears():
    text = '"><blink>$a&b$ 東京'
    table = pa.table({text: POINTS[:, 0], f"{text}2": [f"{text}{group}" for group in GROUPS], "z": POINTS[:, 1]})
    result = KMeansClustering(3, prepare=Preparation(categories=[f"{text}2"])).fit(table).with_names([text] * 3)
    texts = {text: pa.array([f"{text}{group}" for group in GROUPS])}

    page = page_of(result, table, title=text, command=text, left_out={text: text}, notes=[text], texts=texts)

    assert page.find(".//blink") is None
    assert page.find(".//h1").text == f"3 clusters in {text}"
    assert not any("blink" in value for element in page.iter() for value in element.attrib.values())


def test_a_filled_cell_is_shown_as_empty_and_a_category_by_its_values():
    table = pa.table({"plan": ["gold", "gold", "free", "free", "free"], "spend": [1e6, None, 0, 1, 2.5]})
    preparation = Preparation(categories=["plan"], log=["spend"], missing="mean")
    result = KMeansClustering(1, prepare=preparation).fit(table)

    page = page_of(result, table)

    assert ["2", "gold", "(empty)"] in rows_in(page, "cluster-0")
    assert ["plan = gold", "40%", "40%"] in rows_in(page, "heat-map")
    assert "filled with its column's mean" in words(page)


def test_many_clusters_and_columns_make_a_page_of_bounded_size():
    rows = np.arange(600)
    points = csr_array((1.0 + rows % 2, (rows, 100 * (rows % 150))), shape=(600, 20_000))

    page = page_of(KMeansClustering(150, metric="cosine").fit(points), points)

    assert len(page.findall(".//article")) == 100
    assert "describes the 100 largest" in words(page)
    assert len(page.findall(".//td")) < 30_000
    assert "2" in {cell for row in page.iterfind(".//article//tbody/tr") for cell in map(words, row[1:])}


def test_text_is_weighted_and_chance_sets_nothing_apart():
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 5, 300)
    result = KMeansClustering(12).fit(POINTS, weights)
    cells = rng.choice(["a", " a", "b", "c", None], 300)

    column = TextColumn("random", pa.array(cells), result)

    measures = {measure.value: measure for measure in column.measures}
    expected = np.bincount(result.labels, weights * np.isin(cells, ["a", " a"])) / result.cluster_weights
    np.testing.assert_allclose(measures["a"].centres, expected)
    assert measures.keys() == {"a", "b", "c", "(empty)"}
    assert [column.trait(cluster) for cluster in range(12)] == [None] * 12


def test_inputs_of_the_wrong_length_are_refused(result):
    with pytest.raises(ValueError, match="'town' has 1 cells"):
        page_of(result, POINTS, texts={"town": pa.array(["York"])})
    with pytest.raises(ValueError, match="stability"):
        page_of(result, POINTS, stability=[1.0])
