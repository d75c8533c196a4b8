"""Time kmeans_engine beside its peers, and write the tables and the chart that the docs show."""

import argparse
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from benchmarks import cases, report
from benchmarks.speed import TABLES

OWN_MODULES = (
    "inputs",
    "quality",
    "seeding",
    "stopping",
    "service",
    "frames",
    "command_line",
    "many",
    "crowded",
    "mixed",
    "metrics",
    "one_column",
    "size_limits",
)
"""Benchmarks with cases of their own, which print their tables."""


@contextmanager
def quiet_peers() -> Iterator[None]:
    """SuperKMeans prints from C++ on every call."""
    stdout = os.dup(1)
    with open(os.devnull, "w") as nowhere, warnings.catch_warnings(action="ignore"):
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=[*TABLES, *OWN_MODULES], default=[*TABLES, *OWN_MODULES])
    parser.add_argument("--data", type=Path, help="a folder of .npy or .npz files, in place of scikit-learn's sets")
    parser.add_argument("--shapes", type=int, default=16, help="how many random shapes (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes (default: %(default)s)")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just the cases with these names")
    parser.add_argument("--out", type=Path, default=Path("docs/figures"), help="default: %(default)s")
    return parser.parse_args()


def command_for(table: str, options: argparse.Namespace) -> str:
    """What a reader would run to get this table."""
    words = f"--tables {table} --shapes {options.shapes} --seed {options.seed}"
    if options.data:
        words += " --data FOLDER"
    if options.only:
        words += f" --only {' '.join(options.only)}"
    return f'make bench ARGS="{words}"'


def run_table(name: str, chosen: list[cases.Case], out: Path, command: str) -> None:
    """Print each row as it is measured, and then write the table."""
    measure = TABLES[name]
    title = str(measure.__doc__)
    print(f"\n{title}", flush=True)
    rows: list[report.Row] = []
    for case in chosen:
        points = case.load()
        if len(cases.start_for(points, case.k)) < case.k:  # too few distinct rows
            continue
        with quiet_peers():
            cells = measure(points, case.k)
        if cells is None:
            continue
        n, d = points.shape
        row = {"Case": f"{case.name} {n:,} x {d:,} {points.dtype}", "k": case.k} | cells
        if not rows:
            print(report.line(row.keys()))
        print(report.line(row.values()), flush=True)
        rows.append(row)
    if rows:
        print(report.summary(rows), end="", flush=True)
        report.write_table(out / f"{name}.md", title, command, rows)
        if name == "twenty":
            report.write_chart(out / "twenty.png", title, rows)


def main() -> None:
    options = arguments()
    known = cases.in_folder(options.data) if options.data else cases.shipped()
    known += cases.random_shapes(options.seed, options.shapes)
    chosen = [case for case in known if not options.only or case.name in options.only]
    if not chosen:
        sys.exit(f"No case has that name; choose from {', '.join(sorted({case.name for case in known}))}.")
    options.out.mkdir(parents=True, exist_ok=True)
    print(report.machine())
    for name in options.tables:
        if name in TABLES:
            run_table(name, chosen, options.out, command_for(name, options))
        else:
            import_module(f"benchmarks.{name}").main(options.data)


if __name__ == "__main__":
    main()
