"""The form in which a benchmark gives its tables, and how they are written.

A module lists its tables in `TABLES`. A table is a function that takes the `Options` and yields rows. Its docstring is
the table's title, then a blank line, then the method:

    def one_row(options: Options) -> Iterator[Row]:
        '''`predict` on one row

        The median of 5 rounds, in turns with FAISS.
        '''
        yield {"k": 32, "FAISS": theirs, "Ours": ours, "Speed-up": theirs.median / ours.median}

    TABLES = [one_row]

In benchmarks/service.py, `make bench ARGS=service.one_row` would run it, and write service.one_row.md.
"""

import inspect
import platform
import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from threadpoolctl import threadpool_info

from benchmarks.timing import Timing
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.files import replacing


@dataclass(frozen=True)
class Options:
    """What the command line asked for.

    Attributes:
        data: A folder of data sets. Without one, a table uses those that packages ship, and generated ones.
        out: The folder that the tables go to, and a table's picture too.
        shapes: How many random shapes the speed tables take.
        seed: The seed of those shapes.
        only: The names of the cases that the speed tables keep. None keeps all.
    """

    data: Path | None = None
    out: Path = Path("build/benchmarks")
    shapes: int = 16
    seed: int = 0
    only: Sequence[str] | None = None


Row = dict[str, Any]
"""A table's cells by heading. A float is shown to two places. Those under "Speed-up..." are also summed up."""

Table = Callable[[Options], Iterable[Row]]

_PACKAGES = {
    "numba": "numba",
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
    "faiss": "faiss-cpu",
    "superkmeans": "superkmeans",
    "rabitqlib": "rabitqlib",
    "cv2": "opencv-python-headless",
    "bkmeans": "bkmeans",
    "ckmeans": "ckmeans",
    "kmodes": "kmodes",
    "k_means_constrained": "k-means-constrained",
    "Bio": "biopython",
    "pyclustering": "pyclustering",
    "pyspark": "pyspark",
}
"""The package of each module whose version a table gives, if it has been imported."""


def machine() -> str:
    """The hardware and versions, in a line."""
    processor = platform.processor()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line.split(": ")[1] for line in lines if line.startswith("model name"))
        processor += ", AVX-512" if any("avx512bw" in line for line in lines) else ", no AVX-512"
    parts = [f"{available_cpus()} threads on {processor}"]
    parts += [f"{package} {_version(package)}" for module, package in _PACKAGES.items() if module in sys.modules]
    pools = [pool for pool in threadpool_info() if "architecture" in pool]
    parts += sorted({f"OpenBLAS {pool['version']} {pool['architecture']}" for pool in pools})
    return "; ".join(parts) + "."


def _version(package: str) -> str:
    """A module may come from a package of another name, as faiss does from faiss-gpu."""
    try:
        return version(package)
    except PackageNotFoundError:
        return "or its like"


def line(cells: Iterable[object]) -> str:
    """A row of a Markdown table."""
    texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell).replace("|", r"\|") for cell in cells]
    return f"| {' | '.join(texts)} |"


def _columns(rows: list[Row]) -> list[str]:
    """Those of the fullest row first. A row may lack some."""
    return list(dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row))


def summary(rows: list[Row]) -> str:
    lines = []
    for column in (column for column in _columns(rows) if column.startswith("Speed-up")):
        ratios = [row[column] for row in rows if isinstance(row.get(column), float)]
        if ratios:
            lines.append(
                f"{column}: 2x or more on {sum(ratio >= 2 for ratio in ratios)} of "
                f"{sum(column in row for row in rows)} cases; geometric mean "
                f"{statistics.geometric_mean(ratios):.2f}, median {statistics.median(ratios):.2f}, "
                f"lowest {min(ratios):.2f}.\n\n"
            )
    return "".join(lines)


def title_and_method(table: Table) -> tuple[str, str]:
    title, _, method = str(inspect.getdoc(table)).partition("\n\n")
    return title, method


def write_table(path: Path, table: Table, rows: list[Row], command: str) -> None:
    title, method = title_and_method(table)
    if any(isinstance(cell, Timing) for row in rows for cell in row.values()):
        method += "\nTimes are medians in ms, ± half the interquartile range."
    columns = _columns(rows)
    cells = ([row.get(column, "") for column in columns] for row in rows)
    grid = "\n".join(map(line, [columns, ["---"] * len(columns), *cells]))
    paragraphs = f"# {title}", method.strip(), summary(rows) + grid, f"`{command}`", machine()
    with replacing(path) as file:
        file.write(("\n\n".join(filter(None, paragraphs)) + "\n").encode())


def write_index(folder: Path) -> None:
    """List the folder's tables by module, so that a page can link to those of one."""
    lines = ["# Benchmarks", "", "`make bench` writes these tables and this list."]
    for module, paths in groupby(sorted(folder.glob("*.*.md")), lambda path: path.name.partition(".")[0]):
        lines += ["", f"## {module}", ""]
        for path in paths:
            heading = path.read_text("utf-8").partition("\n")[0]
            lines.append(f"- [{heading.removeprefix('# ')}]({path.name})")
    with replacing(folder / "README.md") as file:
        file.write(("\n".join(lines) + "\n").encode())


def write_chart(path: Path, title: str, rows: list[Row]) -> None:
    figure = Figure(figsize=(8, 1.2 + 0.22 * len(rows)), layout="constrained")
    axes = figure.subplots()
    ratios = [row["Speed-up"] for row in rows]
    colours = ["#2a7ab0" if ratio >= 2 else "#9ab8cc" if ratio >= 1 else "#c8553d" for ratio in ratios]
    bars = axes.barh(range(len(rows)), [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{row['Speed-up']:.2f}x {row['Against']}" for row in rows], padding=3, fontsize=7)
    axes.set_yticks(range(len(rows)), [f"{row['Case']}, k={row['k']}" for row in rows], fontsize=7, parse_math=False)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set(xlim=(min(1, 0.4 * min(ratios)), 3 * max(ratios)), ylim=(len(rows) - 0.4, -0.6))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(f"{title}: speed-up over the fastest peer", fontsize=10)
    axes.spines[["top", "right", "left"]].set_visible(False)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)
