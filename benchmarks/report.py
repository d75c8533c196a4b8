"""Tables and the chart, as the docs show them."""

import platform
import statistics
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from threadpoolctl import threadpool_info

from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.files import replacing

Row = dict[str, Any]
"""A table's cells by heading. A speed-up is a float."""

_PACKAGES = (
    "numba",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "superkmeans",
    "rabitqlib",
    "opencv-python-headless",
)


def machine() -> str:
    """The hardware and versions, in a line."""
    processor = platform.processor()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line.split(": ")[1] for line in lines if line.startswith("model name"))
        processor += ", AVX-512" if any("avx512bw" in line for line in lines) else ", no AVX-512"
    versions = []
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    kernels = sorted(
        {f"{pool['version']} {pool['architecture']}" for pool in threadpool_info() if "architecture" in pool}
    )
    return f"{available_cpus()} threads on {processor}; {', '.join(versions)}; OpenBLAS {', '.join(kernels)}."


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
                f"lowest {min(ratios):.2f}. Times are in ms.\n\n"
            )
    return "".join(lines)


def write_table(path: Path, title: str, command: str, rows: list[Row]) -> None:
    columns = _columns(rows)
    cells = ([row.get(column, "") for column in columns] for row in rows)
    table = "\n".join(map(line, [columns, ["---"] * len(columns), *cells]))
    with replacing(path) as file:
        file.write(f"# {title}\n\n`{command}`\n\n{machine()}\n\n{summary(rows)}{table}\n".encode())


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
