"""A row of a text file or a sheet."""

from typing import NamedTuple


class Row(NamedTuple):
    """A row that is not empty, and its number in an editor or spreadsheet."""

    number: int
    cells: list[str]

    def shown(self) -> str:
        """Its start in quotes, as the end of a sentence."""
        text = " | ".join(cell for cell in self.cells[:100] if cell.strip())
        return repr(text if len(text) <= 60 else text[:57] + "...") + "."


class RaggedError(ValueError):
    """Rows differ in length, or do not line up with the header."""
