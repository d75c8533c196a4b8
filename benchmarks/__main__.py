"""Time kmeans_engine beside its peers, and write the tables and the chart that the docs show."""

import argparse
import os
import sys
import warnings
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from benchmarks import cases, report
from benchmarks.speed import TABLES

OWN_MODULES = ("inputs", "quality", "seeding", "stopping", "service", "frames", "command_line")
"""Benchmarks with cases of their own, which print their tables."""


@contextmanager
def quiet_peers():
    """SuperKMeans prints from C++ on every call."""
    kept = os.dup(1)
    with open(os.devnull, "w") as nowhere, warnings.catch_warnings(action="ignore"):
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(kept, 1)
            os.close(kept)


def arguments():
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=[*TABLES, *OWN_MODULES], default=[*TABLES, *OWN_MODULES])
    parser.add_argument("--data", type=Path, help="a folder of .npy or .npz files, in place of scikit-learn's sets")
    parser.add_argument("--shapes", type=int, default=16, help="how many random shapes (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes (default: %(default)s)")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just the cases with these names")
    parser.add_argument("--out", type=Path, default=Path("docs/figures"), help="default: %(default)s")
    return parser.parse_args()


def run_table(name, chosen, out, command):
    table, rows = TABLES[name], []
    print(f"\n{table.__doc__}", flush=True)
    for case in chosen:
        points = case.load()
        with quiet_peers():
            row = table(points, case.k) if len(cases.start_for(points, case.k)) == case.k else None
        if row:
            rows.append({"Case": "{} {:,} x {:,} {}".format(case.name, *points.shape, points.dtype), "k": case.k} | row)
            print(
                *([report.line(rows[0])] if len(rows) == 1 else []),
                report.line(rows[-1].values()),
                sep="\n",
                flush=True,
            )
    if rows:
        print(report.summary(rows), end="", flush=True)
        report.write_table(out / f"{name}.md", table.__doc__, command, rows)
        if name == "twenty":
            report.write_chart(out / "twenty.png", table.__doc__, rows)


def main():
    options = arguments()
    every = (cases.in_folder(options.data) if options.data else cases.shipped()) + cases.random_shapes(
        options.seed, options.shapes
    )
    chosen = [case for case in every if not options.only or case.name in options.only]
    if not chosen:
        sys.exit(f"No case has that name; choose from {', '.join(sorted({case.name for case in every}))}.")
    options.out.mkdir(parents=True, exist_ok=True)
    print(report.machine())
    for name in options.tables:
        if name in TABLES:
            words = f"--tables {name} --shapes {options.shapes} --seed {options.seed}"
            words += (" --data FOLDER" if options.data else "") + (
                f" --only {' '.join(options.only)}" if options.only else ""
            )
            run_table(name, chosen, options.out, f'make bench ARGS="{words}"')
        else:
            import_module(f"benchmarks.{name}").main(options.data)


main()
