"""The `warm-up` command."""

from argparse import Namespace

import kmeans_engine
from kmeans_engine.cli.terminal import progress, say


def run(_: Namespace) -> None:
    from kmeans_engine.kernels.compiler.folders import shipped_folders

    with progress("Warming up"):
        kmeans_engine.warm_up()
    if any(folder.is_dir() for folder in shipped_folders()):
        say("The kernels are ready. They came with the install.")
    else:
        say("The kernels are ready, for this model of CPU only: the install has none that fit this CPU and numba.")
