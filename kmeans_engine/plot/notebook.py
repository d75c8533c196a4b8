"""A figure that a notebook can show. This module loads matplotlib, so `canvas` imports it late."""

from io import BytesIO

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """Jupyter draws a plain `Figure` only once pyplot has set up its backend, which would change global state."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()
