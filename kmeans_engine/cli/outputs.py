"""The files that a command writes: checked before any work, and written whole or not at all."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from kmeans_engine.cli import terminal
from kmeans_engine.cli.dataset import Dataset
from kmeans_engine.cli.labelled import write_labelled
from kmeans_engine.model import KMeansModel
from kmeans_engine.plot.canvas import new_figure
from kmeans_engine.runtime.files import replacing
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.request import STANDARD_STREAM

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = {"--output": (".csv", ".tsv", ".txt", ".gz", ".parquet"), "--plot": (".png", ".svg", ".pdf")}


@dataclass(frozen=True)
class Outputs:
    """Where each thing goes. A `write_` method does nothing if its path is None."""

    inputs: Sequence[Path]
    _: KW_ONLY
    rows: Path | None = None
    model: Path | None = None
    plot: Path | None = None
    json: Path | None = None

    def __post_init__(self) -> None:
        for option, path in self._paths().items():
            if path != STANDARD_STREAM:
                self._check(option, path)
        for (option, path), (other_option, other) in combinations(self._paths().items(), 2):
            if path.resolve() == other.resolve():
                raise ValueError(f"{option} and {other_option} both name {path}; give each its own path.")
        if self.plot is not None:
            new_figure(1, 1)  # a missing extra is better found before the fit

    def show(self, report: str) -> None:
        """To standard output, unless a file goes there."""
        (terminal.say if STANDARD_STREAM in self._paths().values() else terminal.show)(report)

    def write_rows(self, data: Dataset, labels: Array) -> None:
        if self.rows is not None:
            with _writing(self.rows) as file:
                write_labelled(file, [suffix.lower() for suffix in self.rows.suffixes], data, labels)

    def write_model(self, model: KMeansModel) -> None:
        if self.model is not None:
            with _writing(self.model) as file:
                model.save(file)

    def write_plot(self, draw: Callable[[], "Figure"]) -> None:
        if self.plot is not None:
            with _writing(self.plot) as file:
                draw().savefig(file, format=self.plot.suffix[1:].lower() or "png")

    def write_json(self, summary: Any) -> None:
        if self.json is not None:
            with _writing(self.json) as file:
                file.write(json.dumps(summary, indent=2, allow_nan=False).encode() + b"\n")

    def say_written(self) -> None:
        if files := [str(path) for path in self._paths().values() if path != STANDARD_STREAM]:
            terminal.say(f"Wrote {', '.join(files)}")

    def _paths(self) -> dict[str, Path]:
        paths = {"--output": self.rows, "--model": self.model, "--plot": self.plot, "--json": self.json}
        return {option: path for option, path in paths.items() if path is not None}

    def _check(self, option: str, path: Path) -> None:
        if any(_is_same_file(path, source) for source in self.inputs):
            raise ValueError(f"{option} {path} would overwrite the input; pass another path.")
        if path.is_dir():
            raise ValueError(f"{option} {path} is a folder; pass the path of a file.")
        if not _is_stream(path) and not (os.access(folder := path.resolve().parent, os.W_OK) and folder.is_dir()):
            raise ValueError(f"{option} {path}: its folder does not exist or is not writable; pass another path.")
        if option in _SUFFIXES and path.suffix.lower() not in ("", *_SUFFIXES[option]):
            raise ValueError(f"{option} cannot write {path.suffix} files; use one of {', '.join(_SUFFIXES[option])}.")


def _is_same_file(path: Path, source: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.stat(sys.stdin.fileno() if source == STANDARD_STREAM else source))
    return False


def _is_stream(path: Path) -> bool:
    """A device or a named pipe, which needs no writable folder."""
    return path.exists() and not path.is_file()


@contextmanager
def _writing(path: Path) -> Iterator[BinaryIO]:
    if path == STANDARD_STREAM:
        output = getattr(sys.stdout, "rich_proxied_file", sys.stdout).buffer
        yield output
        output.flush()
    else:
        with replacing(path) as file:
            yield file
