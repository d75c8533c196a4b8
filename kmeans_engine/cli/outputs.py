"""The files that a command writes: checked before any work, and written whole or not at all."""

import json
import math
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from kmeans_engine.cli import terminal
from kmeans_engine.cli.copies.labelled import SUFFIXES
from kmeans_engine.cli.request import LABELS_SUFFIX, given
from kmeans_engine.model import KMeansModel
from kmeans_engine.runtime.files import descriptor_of, is_read_only, is_stream, replacing, stream_errors
from kmeans_engine.tables.read_options import STANDARD_STREAM
from kmeans_engine.tables.shards import files_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = {"--output": (*SUFFIXES, LABELS_SUFFIX), "--plot": (".png", ".svg", ".pdf"), "--report": (".html", ".htm")}
_OPTIONS = ("output", "model", "report", "plot", "json")
_STDOUT_DESCRIPTOR = 1


class _Job(NamedTuple):
    path: Path
    write: Callable[[BinaryIO], object]


@dataclass(frozen=True)
class Outputs:
    """Where each thing goes. A path of None means that it is not wanted.

    Attributes:
        old_model: A model that is read. Only a new model may replace it.
    """

    inputs: Sequence[Path]
    _: KW_ONLY
    old_model: Path | None = None
    output: Path | None = None
    model: Path | None = None
    report: Path | None = None
    plot: Path | None = None
    json: Path | None = None

    def __post_init__(self) -> None:
        for option, path in self._paths().items():
            self._check(option, path)
        for (option, path), (other_option, other) in combinations(self._paths().items(), 2):
            if _destination(path) == _destination(other) != os.devnull:
                raise ValueError(f"{option} and {other_option} both name {path}; give each its own path.")
        if self.plot is not None or self.report is not None:
            from kmeans_engine.plot.canvas import new_figure  # slow to import

            new_figure(1, 1)  # a missing extra is better found before the fit

    @classmethod
    def of(cls, arguments: Namespace) -> "Outputs":
        inputs = [file for path in arguments.files for file in files_in(path)]
        old_model = getattr(arguments, "start_from", None) or getattr(arguments, "saved_model", None)
        return cls(inputs, old_model=old_model, **given(arguments, *_OPTIONS))

    def show(self, text: str) -> None:
        """To standard output, unless a file goes there."""
        if any(_descriptor(path) == _STDOUT_DESCRIPTOR for path in self._paths().values()):
            terminal.say(text)
        else:
            terminal.show(text)

    def write(
        self,
        *,
        rows: Callable[[BinaryIO], object] | None = None,
        model: Callable[[], KMeansModel] | None = None,
        page: Callable[[], str] | None = None,
        plot: Callable[[], "Figure"] | None = None,
        summary: Callable[[], Any] | None = None,
    ) -> None:
        """Make and write what is wanted. `rows` writes the file of `--output`.

        No file takes its place until everything is written. A pipe that its reader closes does not cost the files.
        """
        jobs: list[_Job] = []
        if self.output and rows:  # first, since it stops the command if the input has changed
            jobs.append(_Job(self.output, rows))
        if self.model and model:
            jobs.append(_Job(self.model, lambda file: model().save(file)))
        if self.report and page:
            jobs.append(_Job(self.report, lambda file: file.write(page().encode())))
        if self.plot and plot:
            kind = self.plot.suffix[1:].lower() or "png"
            jobs.append(_Job(self.plot, lambda file: plot().savefig(file, format=kind)))
        if self.json and summary:
            jobs.append(_Job(self.json, lambda file: file.write(_as_json(summary()))))
        _write_together(jobs)

    def say_written(self) -> None:
        if files := [str(path) for path in self._paths().values() if path != STANDARD_STREAM]:
            terminal.say(f"Wrote {', '.join(files)}")

    def _paths(self) -> dict[str, Path]:
        paths = {f"--{name}": getattr(self, name) for name in _OPTIONS}
        return {option: path for option, path in paths.items() if path is not None}

    def _check(self, option: str, path: Path) -> None:
        inputs = self.inputs if self.old_model is None or option == "--model" else [*self.inputs, self.old_model]
        if any(_is_same_file(path, source) for source in inputs):
            raise ValueError(f"{option} {path} would overwrite the input; pass another path.")
        if path == STANDARD_STREAM:
            return
        if path.is_dir():
            raise ValueError(f"{option} {path} is a folder; pass the path of a file.")
        descriptor = descriptor_of(path)
        if descriptor is not None and not _is_open_for_writing(descriptor):
            raise ValueError(f"{option} {path} is not open for writing; redirect it, as in {descriptor}>FILE.")
        if not is_stream(path):
            folder = os.path.dirname(os.path.realpath(path))
            if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
                raise ValueError(f"{option} {path}: its folder does not exist or is not writable; pass another path.")
            if is_read_only(path):
                raise ValueError(f"{option} {path} is read-only; make it writable, or pass another path.")
        if option in _SUFFIXES and path.suffix.lower() not in ("", *_SUFFIXES[option]):
            raise ValueError(f"{option} cannot write {path.suffix} files; use one of {', '.join(_SUFFIXES[option])}.")


def for_json(record: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has no NaN or infinity."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value for name, value in record.items()
    }


def _write_together(jobs: Sequence[_Job]) -> None:
    to_streams = [job for job in jobs if job.path == STANDARD_STREAM or is_stream(job.path)]
    to_files = [job for job in jobs if job not in to_streams]
    with ExitStack() as drafts:
        for job in to_files:
            draft = drafts.enter_context(replacing(job.path))
            job.write(draft)
            draft.flush()
        try:
            for job in to_streams:
                with _standard_output() if job.path == STANDARD_STREAM else replacing(job.path) as stream:
                    job.write(stream)
        except BrokenPipeError:
            drafts.close()
            raise


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    output = getattr(sys.stdout, "rich_proxied_file", sys.stdout).buffer  # past a progress line's redirection
    with stream_errors(terminal.STANDARD_OUTPUT):
        yield output
        output.flush()


def _as_json(summary: Any) -> bytes:
    return json.dumps(summary, indent=2, allow_nan=False).encode() + b"\n"


def _descriptor(path: Path) -> int | None:
    return _STDOUT_DESCRIPTOR if path == STANDARD_STREAM else descriptor_of(path)


def _destination(path: Path) -> int | str:
    """What is equal for two paths that lead to one place."""
    descriptor = _descriptor(path)
    return os.path.realpath(path) if descriptor is None else descriptor


def _is_same_file(output: Path, source: Path) -> bool:
    """Only a regular file counts: a terminal may well be both read and written."""
    with suppress(OSError):
        written = os.stat(sys.stdout.fileno() if output == STANDARD_STREAM else output)
        read = os.stat(sys.stdin.fileno() if source == STANDARD_STREAM else source)
        return stat.S_ISREG(written.st_mode) and os.path.samestat(written, read)
    return False


def _is_open_for_writing(descriptor: int) -> bool:
    """A closed descriptor must be refused early, before one of the command's own files gets its number."""
    import fcntl  # Windows has neither this module nor paths that name descriptors

    try:
        return fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR) != 0
    except OSError:
        return False
