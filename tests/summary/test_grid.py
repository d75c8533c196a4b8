"""Cells line up as text, and stay text in HTML."""

from xml.etree import ElementTree

from kmeans_engine.summary.grid import Grid
from kmeans_engine.summary.markup import tag


def test_numbers_align_right_and_words_left_by_their_width_on_screen():
    grid = Grid(["k", "town", "rows"], [["2", "東京", "7"], ["10", "a\nb", "1,200"]], left=[1])
    assert grid.text().splitlines() == [" k  town   rows", " 2  東京      7", "10  a b   1,200"]


def test_a_wide_table_is_cut_into_panels_that_repeat_the_first_column():
    grid = Grid(["id", "aaaa", "bbbb", "cccc"], [["0", "1", "2", "3"]])
    assert grid.text(14) == "id  aaaa  bbbb\n 0     1     2\n\nid  cccc\n 0     3"
    assert grid.text(1).count("id") == 3


def test_html_holds_every_cell_as_text():
    cells = ["<b>bold</b>", "R&D", '"quoted"']

    table = ElementTree.fromstring(Grid(cells, [cells, cells], bold=[1], caption="a < b").html())

    assert [cell.text for cell in table.iter() if cell.tag in ("th", "td")] == cells * 3
    assert table.find("caption").text == "a < b"
    assert [row.get("style") for row in table.find("tbody")] == [None, "font-weight:bold"]


def test_attributes_and_nested_content_are_escaped():
    made = tag("p", ["<", [tag("br"), "&"]], title='"', class_="x", id=None)
    assert made == '<p title="&quot;" class="x">&lt;<br>&amp;</p>'
