"""Rows of cells, shown as aligned text or as an HTML table."""

import re
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from operator import add

from kmeans_engine.summary.markup import Html, tag

_GAP = "  "
_CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"  # a notebook would typeset the text between two dollar signs


@dataclass(frozen=True)
class Grid:
    """A table whose cells are already written out.

    Attributes:
        left: The places of the columns that hold words, which are aligned left. The others are aligned right.
        bold: The places of the rows that stand out in HTML.
        caption: A line above the HTML table.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    _: KW_ONLY
    left: Collection[int] = ()
    bold: Collection[int] = ()
    caption: str = ""

    def text(self, width: int | None = None) -> str:
        """Aligned lines. A table wider than `width` is cut into panels, each of which repeats the first column."""
        from rich.cells import cell_len

        columns = []
        widths = []
        for place, given in enumerate(zip(self.headings, *self.rows, strict=True)):
            cells = [_CONTROL_CODES.sub(" ", cell) for cell in given]
            lengths = list(map(cell_len, cells))
            widths.append(widest := max(lengths))
            pads = [" " * (widest - length) for length in lengths]
            columns.append(list(map(add, cells, pads) if place in self.left else map(add, pads, cells)))

        def lines(panel: list[int]) -> str:
            return "\n".join(_GAP.join(row).rstrip() for row in zip(*(columns[place] for place in panel), strict=True))

        return "\n\n".join(map(lines, _panels(widths, width)))

    def html(self) -> Html:
        """A table that needs no style sheet."""

        def cells(kind: str, row: Sequence[str]) -> list[Html]:
            sides = ("left" if place in self.left else "right" for place in range(len(row)))
            return [tag(kind, cell, style=f"text-align:{side}") for cell, side in zip(row, sides, strict=True)]

        rows = (
            tag("tr", cells("td", row), style="font-weight:bold" if place in self.bold else None)
            for place, row in enumerate(self.rows)
        )
        caption = tag("caption", self.caption, style="caption-side:top;text-align:left") if self.caption else ""
        head = tag("thead", tag("tr", cells("th", self.headings)))
        return tag("table", caption, head, tag("tbody", rows), class_=_NO_FORMULAS)


def _panels(widths: Sequence[int], limit: int | None) -> list[list[int]]:
    """The places of each panel's columns."""
    panels = [[0]]
    used = widths[0]
    for place in range(1, len(widths)):
        needed = len(_GAP) + widths[place]
        if limit is not None and len(panels[-1]) > 1 and used + needed > limit:
            panels.append([0])
            used = widths[0]
        panels[-1].append(place)
        used += needed
    return panels
