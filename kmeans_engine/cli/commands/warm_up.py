"""The `warm-up` command."""

from argparse import Namespace

import kmeans_engine
from kmeans_engine.cli.terminal import progress, say


def run(_: Namespace) -> None:
    with progress("Warming up"):
        kmeans_engine.warm_up()
    say("The kernels are ready.")
