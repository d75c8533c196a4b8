"""Options that do not go together, or that need another. They are refused before any file is read."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import product

from kmeans_engine.cli.values import AUTO

_LIMITS = ("--min-size", "--max-size", "--equal-sizes", "--max-weight")
_ADDED = ("--distance", "--outlier-score")

_APART = [
    (("-k auto",), ("--start-from",), "the model sets k, or the least that it may be"),
    (("-k auto",), ("--bisect",), "each k is scored on a fit of its own, and not on a tree of splits"),
    (("-k auto",), _LIMITS, "a limit suits only some k"),
    (("--start-from",), ("--policy", "--bisect"), "the model's centroids are the start"),
    (
        ("--start-from",),
        ("--metric", "--standardize", "--no-standardize", "--categories", "--log", "--missing"),
        "a refit keeps the model's columns, and its way of preparing and measuring them",
    ),
    (("--bisect",), ("--refine",), "refinement would move the centres off the tree of splits"),
    (("--bisect",), _LIMITS, "a split sees two clusters, and a limit concerns all"),
    (("--equal-sizes",), ("--min-size", "--max-size"), "equal sizes already follow from the rows and k"),
    (("--drop-missing",), ("--missing",), "a row with a gap can be treated in only one way"),
    (("--output .npy",), _ADDED, "an .npy file holds the labels alone"),
]
_NEEDS = [
    (("--min-k", "--max-k"), ("-k auto", "choose-k"), "bounds the choice of k; pass -k auto"),
    (_ADDED, ("--output",), "adds a column to the rows that are written; pass --output"),
    (("--plot-columns",), ("--plot", "--report"), "sets the axes of a picture; pass --plot or --report"),
    (("--max-weight",), ("--weights",), "limits the sum of a column; name it with --weights, or use --max-size"),
]


def refuse_conflicts(arguments: Namespace) -> None:
    given = set(_spellings(arguments))
    for firsts, seconds, reason in _APART:
        for first, second in product(firsts, seconds):
            if first in given and second in given:
                raise ValueError(f"{first} and {second} do not go together, since {reason}; leave one out.")
    for options, partners, remedy in _NEEDS:
        for option in options:
            if option in given and given.isdisjoint(partners):
                raise ValueError(f"{option} {remedy}.")


def _spellings(arguments: Namespace) -> Iterator[str]:
    """The command and the options that were given, as the tables above name them."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    yield arguments.command
    for name, value in given.items():
        yield f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
    if given.get("k") == AUTO:
        yield "-k auto"
    if "output" in given:
        yield f"--output {arguments.output.suffix.lower()}"
