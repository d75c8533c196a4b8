"""Write the signatures that `warm_up` reaches, for a build to compile: python -m building.list_signatures FILE"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def _warm_up() -> tuple[list[str], bool]:
    """The signatures that a process has after warming up, and whether it had to compile any."""
    from kmeans_engine import warm_up
    from kmeans_engine.kernels.compiler.events import when_compiling
    from kmeans_engine.kernels.compiler.signatures import in_use

    compiles = []
    with when_compiling(lambda: compiles.append(None)):
        warm_up()
    return in_use(), bool(compiles)


def main(listing: Path) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as new_process:
        lines, compiled = new_process.submit(_warm_up).result()
        if compiled:  # then it also has the signatures with which kernels call each other, which need no file
            lines, _ = new_process.submit(_warm_up).result()
    listing.write_text("".join(f"{line}\n" for line in lines), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
