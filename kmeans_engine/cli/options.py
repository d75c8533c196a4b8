"""The commands' arguments and help. Nothing heavy is imported here, so that `--help` is quick."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kmeans_engine.tables.read_options import STANDARD_STREAM

_FILE = "CSV or TSV (also gzipped), .npy, Parquet, xlsx or LIBSVM; - reads a pipe"
_POLICY = "how to start: kmeans++ (the default), 'kmeans||', random, or a plug-in"
_STOP = "when to stop, as in 'moving-rate(0.01) | max-iterations(50)'"
_ROWS = "the rows with their clusters: .csv, .tsv, either with .gz, or .parquet; - is standard output"


def parser() -> ArgumentParser:
    program = ArgumentParser(prog="kmeans-engine", description="Exact, reproducible k-means for files of any size.")
    commands = program.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, usage, summary, add_arguments in [
        ("fit", "FILE -k N [options]", "cluster the rows of a file, and describe the clusters", _fit),
        ("predict", "MODEL FILE [options]", "write a file's rows with their clusters in a saved model", _predict),
        ("choose-k", "FILE [options]", "score a range of k, and recommend one", _choose_k),
        ("compare", "FILE -k N [options]", "compare stopping rules, or policies, by time and cost", _compare),
        ("plugins", "", "list the policies and rules that --policy and --stop accept", None),
        ("warm-up", "", "compile the kernels ahead of time, as in an image build", None),
    ]:
        command = commands.add_parser(
            name, help=summary, description=f"{summary.capitalize()}.", usage=f"%(prog)s {usage}", allow_abbrev=False
        )
        if add_arguments is not None:
            add_arguments(command)
    return program


def _fit(command: ArgumentParser) -> None:
    command.add_argument("file", type=Path, metavar="FILE", help=_FILE)
    add = _group(command, "clustering")
    add("-k", type=_at_least(1), required=True, metavar="N", help="the number of clusters")
    add("--restarts", type=int, metavar="N", help="keep the best of N starts (default: 10 up to 100,000 rows, else 1)")
    add("--refine", action="store_true", help="search on for a lower cost, by breathing k-means")
    add("--bisect", action="store_true", help="split one cluster at a time until there are k")
    _one_way_to_fit(add)
    _columns(command)
    add = _group(command, "writing")
    add("-o", "--output", type=Path, metavar="PATH", help=_ROWS)
    add("--model", type=Path, metavar="PATH", help="the model, for predict and the library")
    _summaries(add)
    _reading(command)


def _predict(command: ArgumentParser) -> None:
    add = command.add_argument
    add("model", type=Path, metavar="MODEL", help="what fit --model or KMeansModel.save wrote")
    add("file", type=Path, metavar="FILE", help=_FILE)
    add("-o", "--output", type=Path, default=STANDARD_STREAM, metavar="PATH", help=f"{_ROWS}, the default")
    add("--columns", action="append", metavar="A,B", help="the model's columns in order, if their names differ")
    _drop_missing(add)
    _workers(add)
    _reading(command)


def _choose_k(command: ArgumentParser) -> None:
    command.add_argument("file", type=Path, metavar="FILE", help=_FILE)
    add = _group(command, "clustering")
    add("--min-k", type=_at_least(1), default=2, metavar="N", help="the lowest k to try (default: 2)")
    add("--max-k", type=_at_least(2), default=20, metavar="N", help="the highest k to try (default: 20)")
    _one_way_to_fit(add)
    _columns(command)
    _summaries(_group(command, "writing"))
    _reading(command)


def _compare(command: ArgumentParser) -> None:
    command.add_argument("file", type=Path, metavar="FILE", help=_FILE)
    add = _group(command, "clustering")
    add("-k", type=_at_least(1), required=True, metavar="N", help="the number of clusters")
    add("--stop", dest="stops", action="append", metavar="TEXT", help="repeat it to compare rules (default: five)")
    add("--policy", dest="policies", action="append", metavar="TEXT", help="repeat it to compare policies")
    add("--seeds", type=_at_least(1), default=5, metavar="N", help="how many seeds to average over (default: 5)")
    _distances(add)
    _columns(command)
    _summaries(_group(command, "writing"))
    _reading(command)


def _one_way_to_fit(add: Callable[..., Any]) -> None:
    add("--policy", metavar="TEXT", help=_POLICY)
    add("--stop", metavar="TEXT", help=_STOP)
    add("--seed", type=int, metavar="N", help="fixes every random choice (default: 0)")
    _distances(add)


def _distances(add: Callable[..., Any]) -> None:
    add("--metric", default="euclidean", metavar="NAME", help="euclidean (the default), or cosine for directions")
    add("--standardize", action="store_true", help="give every column the same variance")
    _workers(add)


def _workers(add: Callable[..., Any]) -> None:
    add("--workers", type=_at_least(1), metavar="N", help="the most threads that cluster; it never changes a result")


def _columns(command: ArgumentParser) -> None:
    add = _group(command, "columns and rows")
    add("--columns", action="append", metavar="A,B", help="use only these (default: numeric columns but ids)")
    add("--exclude", action="append", metavar="A,B", help="leave these columns out")
    add("--weights", metavar="COLUMN", help="weigh each row by this column")
    _drop_missing(add)


def _drop_missing(add: Callable[..., Any]) -> None:
    add("--drop-missing", action="store_true", help="give no cluster to rows with a missing value")


def _summaries(add: Callable[..., Any]) -> None:
    add("--plot", type=Path, metavar="PATH", help="a picture: .png, .svg or .pdf")
    add("--json", type=Path, metavar="PATH", help="a summary for programs; - is standard output")


def _reading(command: ArgumentParser) -> None:
    add = _group(command, "reading")
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--separator", metavar="CHAR", help="what parts the cells: a character, tab or space")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="'.' or ','; the other then parts thousands")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=_at_least(0), default=0, metavar="N", help="ignore this many rows at the top")
    add("--sheet", metavar="NAME", help="of a spreadsheet (default: the one with the most numbers)")


def _group(command: ArgumentParser, title: str) -> Callable[..., Any]:
    return command.add_argument_group(title).add_argument


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**63:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole_number
