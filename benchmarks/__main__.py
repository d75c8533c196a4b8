"""Measure kmeans_engine beside its peers, and write the tables that docs/benchmarks/ holds."""

import argparse
import pkgutil
import sys
import time
from importlib import import_module
from pathlib import Path

import benchmarks
from benchmarks import report
from benchmarks.report import Options, Table

MODULES = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name != "__main__"]


def arguments() -> tuple[list[str], bool, Options]:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="MODULE[.TABLE]", help="such as quality or speed.predict (default: every table)")
    add("--list", action="store_true", help="name the tables, and run none")
    add("--data", type=Path, help="a folder of .npy or .npz files, in place of scikit-learn's sets")
    add("--out", type=Path, default=Options.out, help="default: %(default)s; docs/benchmarks replaces the manual's")
    add("--shapes", type=int, default=Options.shapes, help="how many random shapes (default: %(default)s)")
    add("--seed", type=int, default=Options.seed, help="of the random shapes (default: %(default)s)")
    add("--only", nargs="+", metavar="CASE", help="just the speed tables' cases with these names")
    given = vars(parser.parse_args())
    if given["data"] and not given["data"].is_dir():
        parser.error(f"--data: {given['data']} is not a folder")
    return given.pop("names"), given.pop("list"), Options(**given)


def tables_named(name: str) -> dict[str, Table]:
    """All the tables of a module, or the one that MODULE.TABLE names."""
    module, _, wanted = name.partition(".")
    if module not in MODULES:
        sys.exit(f"There is no benchmark {module!r}; --list names them.")
    listed = getattr(import_module(f"benchmarks.{module}"), "TABLES", [])
    return {f"{module}.{table.__name__}": table for table in listed if wanted in ("", table.__name__)}


def command_for(name: str, options: Options) -> str:
    """What a reader would run to get this table."""
    words = [name]
    if options.data:
        words.append("--data FOLDER")
    if (options.shapes, options.seed) != (Options.shapes, Options.seed):
        words.append(f"--shapes {options.shapes} --seed {options.seed}")
    if options.only:
        words += ["--only", *options.only]
    return f'make bench ARGS="{" ".join(words)}"'


def run(name: str, table: Table, options: Options) -> None:
    """Print each row as it is measured, and then write the table."""
    print(f"\n{name}: {report.title_and_method(table)[0]}", flush=True)
    options.out.mkdir(parents=True, exist_ok=True)
    began = time.perf_counter()
    rows: list[report.Row] = []
    for row in table(options):
        if not rows:
            print(report.line(row.keys()))
        print(report.line(row.values()), flush=True)
        rows.append(row)
    if not rows:
        print("No rows, so nothing was written. The table needs a peer or a data set that is not here.")
        return
    path = options.out / f"{name}.md"
    report.write_table(path, table, rows, command_for(name, options))
    report.write_index(options.out)
    print(f"{report.summary(rows)}Wrote {path} after {time.perf_counter() - began:.0f} s.", flush=True)


def main() -> None:
    names, only_list, options = arguments()
    skipped = []
    for name in names or MODULES:
        try:
            tables = tables_named(name)
            if names and not tables:
                sys.exit(f"There is no table {name!r}; --list names them.")
            for full_name, table in tables.items():
                if only_list:
                    print(f"{full_name:32} {report.title_and_method(table)[0]}")
                else:
                    run(full_name, table, options)
        except ModuleNotFoundError as error:
            skipped.append(f"Skipped {name}: {error}.")
    if skipped:
        sys.exit("\n".join(skipped))


if __name__ == "__main__":
    main()
