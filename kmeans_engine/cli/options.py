"""The commands' arguments and help. Nothing heavy is imported here, so that `--help` is quick."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from kmeans_engine.cli.values import at_least, k_or_auto, sizes, weights
from kmeans_engine.tables.read_options import STANDARD_STREAM

LOWEST_K = 2
HIGHEST_K = 20

_FILE = (
    "CSV or TSV, xlsx, Parquet, Feather, JSON lines, ARFF, LIBSVM, .npy, .npz or .fvecs, also compressed; "
    "a folder or several shards; - reads a pipe"
)
_POLICY = "how to start: kmeans++ (the default), 'kmeans||', random, or a plug-in"
_STOP = "when to stop, as in 'moving-rate(0.01) | max-iterations(50)'"
_ROWS = (
    "the rows with their clusters: .csv, .tsv, either with .gz, .parquet or .xlsx; .npy for the labels alone; "
    "- is standard output"
)

_Add = Callable[..., Any]


def parse(words: Sequence[str]) -> Namespace:
    """An option that was not given is None, so that a default can tell. `words` holds the command line itself."""
    program = ArgumentParser(prog="kmeans-engine", description="Exact, reproducible k-means for files of any size.")
    commands = program.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, usage, summary, add_arguments in [
        ("fit", "FILE -k N [options]", "cluster the rows of a file, and describe the clusters", _fit),
        ("predict", "MODEL FILE [options]", "write a file's rows with their clusters in a saved model", _predict),
        ("choose-k", "FILE [options]", "score a range of k, and recommend one", _choose_k),
        ("compare", "FILE... -k N [options]", "compare stopping rules, or policies, by time and cost", _compare),
        ("plugins", "", "list the names that --policy, --stop and --metric accept", None),
        ("warm-up", "", "compile the kernels ahead of time, as in an image build", None),
    ]:
        command = commands.add_parser(
            name, help=summary, description=f"{summary.capitalize()}.", usage=f"%(prog)s {usage}", allow_abbrev=False
        )
        if add_arguments is not None:
            add_arguments(command)
    arguments = program.parse_args(words, Namespace(words=list(words)))
    if arguments.command == "fit" and arguments.k is None and arguments.start_from is None:
        commands.choices["fit"].error("-k is required: pass the number of clusters, or -k auto to have it chosen")
    return arguments


def _fit(command: ArgumentParser) -> None:
    _file(command)
    add = _group(command, "clusters")
    add("-k", type=k_or_auto, metavar="N", help="the number of clusters, or auto to have it chosen")
    _range_of_k(add, "that -k auto tries")
    add("--start-from", type=Path, metavar="MODEL", help="refit a model, keeping its ids, names, columns and scaling")
    add("--names", action="append", metavar="A,B", help="a name for each cluster, in the order of their numbers")
    _flag(add, "--no-renumber", "do not number the clusters from the largest")
    _columns(command)
    _distances(command)
    add = _group(command, "searching")
    add("--restarts", type=at_least(1), metavar="N", help="keep the best of N starts (default: 10 for a small file)")
    add("--refine", action=BooleanOptionalAction, help="search on for a lower cost (default: where that is quick)")
    _flag(add, "--bisect", "split one cluster at a time until there are k")
    _one_way_to_fit(add)
    _size_limits(command)
    add = _group(command, "writing")
    _rows(add, None)
    add("--model", type=Path, metavar="PATH", help="the model, for predict, --start-from and the library")
    add("--report", type=Path, metavar="PATH", help="one .html page that explains the clusters")
    add(
        "--stability",
        action=BooleanOptionalAction,
        help="tell which clusters survive resampling (default: in --report)",
    )
    _summaries(add)
    add("--plot-columns", action="append", metavar="X,Y", help="the two axes of the picture (default: a projection)")
    _reading(command)


def _predict(command: ArgumentParser) -> None:
    command.add_argument("saved_model", type=Path, metavar="MODEL", help="what fit --model or KMeansModel.save wrote")
    _file(command)
    _workers(command.add_argument)
    add = _group(command, "columns and rows")
    add("--columns", action="append", metavar="A,B", help="the model's columns in order, if their names differ")
    _weights_and_gaps(add)
    _size_limits(command)
    add = _group(command, "writing")
    _rows(add, STANDARD_STREAM)
    add("--json", type=Path, metavar="PATH", help="the clusters' sizes and the drift, for programs")
    _reading(command)


def _choose_k(command: ArgumentParser) -> None:
    _file(command)
    add = _group(command, "searching")
    _range_of_k(add, "to try")
    _one_way_to_fit(add)
    _columns(command)
    _distances(command)
    _summaries(_group(command, "writing"))
    _reading(command)


def _compare(command: ArgumentParser) -> None:
    command.add_argument("files", type=Path, nargs="+", metavar="FILE", help="as for fit, but each is a data set")
    add = _group(command, "comparing")
    add("-k", dest="ks", action="append", type=at_least(1), required=True, metavar="N", help="repeat it for several")
    add("--stop", dest="stops", action="append", metavar="TEXT", help="repeat it to compare rules (default: six)")
    add("--policy", dest="policies", action="append", metavar="TEXT", help="repeat it to compare policies")
    add("--seeds", type=at_least(1), default=5, metavar="N", help="how many seeds to average over (default: 5)")
    add("--baseline", metavar="TEXT", help="one of the rules or policies: also show the paired differences from it")
    add("--truth", metavar="COLUMN", help="true labels, to score each fit against; they are not clustered")
    add("--store", type=Path, metavar="PATH", help="keep the records here as they come, to resume or extend a study")
    _workers(add)
    _columns(command)
    _distances(command)
    _summaries(_group(command, "writing"))
    _reading(command)


def _file(command: ArgumentParser) -> None:
    command.add_argument("files", type=Path, nargs="+", metavar="FILE", help=_FILE)


def _range_of_k(add: _Add, purpose: str) -> None:
    add("--min-k", type=at_least(1), metavar="N", help=f"the lowest k {purpose} (default: {LOWEST_K})")
    add("--max-k", type=at_least(2), metavar="N", help=f"the highest k {purpose} (default: {HIGHEST_K})")


def _one_way_to_fit(add: _Add) -> None:
    add("--policy", metavar="TEXT", help=_POLICY)
    add("--stop", metavar="TEXT", help=_STOP)
    add("--seed", type=at_least(0), metavar="N", help="fixes every random choice (default: 0)")
    _workers(add)


def _workers(add: _Add) -> None:
    add(
        "--workers",
        type=at_least(1),
        metavar="N",
        help="the most threads that cluster or write rows; it never changes a result",
    )


def _columns(command: ArgumentParser) -> None:
    add = _group(command, "columns and rows")
    add_names = partial(add, action="append", metavar="A,B")
    add_names("--columns", help="use only these (default: numeric columns but ids)")
    add_names("--exclude", help="leave these columns out")
    add_names("--categories", help="use these too, as kinds and not as amounts")
    add_names("--log", help="take the logarithm of these, so that a few large values do not decide")
    add("--missing", choices=["refuse", "mean", "median"], metavar="HOW", help="fill gaps with the mean or the median")
    _weights_and_gaps(add)


def _weights_and_gaps(add: _Add) -> None:
    _flag(add, "--drop-missing", "give no cluster to rows with a missing value")
    add("--weights", metavar="COLUMN", help="weigh each row by this column")


def _distances(command: ArgumentParser) -> None:
    add = _group(command, "distances")
    add(
        "--standardize",
        action=BooleanOptionalAction,
        help="give every column the same variance (default: unless they are of one family, as x, y and z are)",
    )
    add(
        "--metric",
        metavar="NAME",
        help="euclidean (the default), cosine, manhattan, haversine (the default for a latitude and a longitude), "
        "or a plug-in",
    )


def _size_limits(command: ArgumentParser) -> None:
    add = command.add_argument_group("size limits", "One number, or one for each cluster, as in 40,60,80.").add_argument
    add("--min-size", type=sizes, metavar="N", help="the fewest rows in a cluster")
    add("--max-size", type=sizes, metavar="N", help="the most rows in a cluster")
    _flag(add, "--equal-sizes", "sizes that differ by one row at most")
    add("--max-weight", type=weights, metavar="W", help="the most that a cluster's --weights may add up to")


def _rows(add: _Add, default: Path | None) -> None:
    add(
        "-o", "--output", type=Path, default=default, metavar="PATH", help=f"{_ROWS}, the default" if default else _ROWS
    )
    _flag(add, "--distance", "add each row's distance from its centre")
    _flag(add, "--outlier-score", "add each row's outlier score; above 0.99 is unusual")


def _summaries(add: _Add) -> None:
    add("--json", type=Path, metavar="PATH", help="a summary for programs; - is standard output")
    add("--plot", type=Path, metavar="PATH", help="a picture: .png, .svg or .pdf")


def _reading(command: ArgumentParser) -> None:
    add = _group(command, "reading")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--separator", metavar="CHAR", help="what parts the cells: a character, tab or space")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="'.' or ','; the other then parts thousands")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=at_least(0), metavar="N", help="ignore this many rows at the top")
    add("--sheet", metavar="NAME", help="of a spreadsheet (default: the one with the most numbers)")
    add("--array", metavar="NAME", help="of an .npz file (default: the largest)")


def _group(command: ArgumentParser, title: str) -> _Add:
    return command.add_argument_group(title).add_argument


def _flag(add: _Add, option: str, meaning: str) -> None:
    add(option, action="store_true", default=None, help=meaning)
