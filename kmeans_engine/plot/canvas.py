"""The one way to a figure. matplotlib loads with the first."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 36


def new_figure(width: float, height: float) -> "Figure":
    """An empty figure of this many inches. It bypasses pyplot, so it needs no display and leaves no global state."""
    try:
        from kmeans_engine.plot.notebook import NotebookFigure
    except ImportError as error:
        raise ImportError('Plots need matplotlib; run `pip install ".[plot]"` in a clone of kmeans_engine.') from error
    return NotebookFigure(figsize=(width, height), dpi=120, layout="constrained")


def literal(text: object) -> str:
    """Text that matplotlib draws as it stands, and never as a formula between dollar signs."""
    return str(text).replace("$", r"\$")
