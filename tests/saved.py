"""Saving a file in the working folder, and reading it as a user of the library does."""

from pathlib import Path

from kmeans_engine.tables import read

POINTS = [[0, 1], [2, 3], [20, 21], [22, 23]]


def read_saved(content, name="table", **options):
    """In text, ` / ` stands for a line end."""
    Path(name).write_bytes(content.replace(" / ", "\n").encode() + b"\n" if isinstance(content, str) else content)
    return read(name, **options)
