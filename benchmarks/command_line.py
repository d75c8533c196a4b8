"""The command line, end to end: `python -m benchmarks.command_line [FOLDER] [--large]`.

It races `kmeans-engine fit` and `predict` against the pandas and scikit-learn scripts that a user would write, each in
a new process, on generated CSVs and on those of FOLDER's skin, birch1 and europe.
`--large` instead clusters a 4 GB file from disk and from memory. It needs Linux, and 4 GB of each.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cases import folder_argument, generate, in_folder
from benchmarks.timing import OURS, race
from kmeans_engine.runtime.types import Array

PROGRAM = str(Path(sys.executable).with_name("kmeans-engine"))

FIT = """
import pickle, sys
import pandas as pd
from sklearn.cluster import KMeans

model = KMeans(int(sys.argv[2]), random_state=0).fit(pd.read_csv(sys.argv[1]))
with open(sys.argv[3], "wb") as file:
    pickle.dump(model, file)
print(model.inertia_)
"""

PREDICT = """
import pickle, sys
import pandas as pd

with open(sys.argv[1], "rb") as file:
    model = pickle.load(file)
table = pd.read_csv(sys.argv[2])
table.assign(cluster=model.predict(table)).to_csv(sys.argv[3], index=False)
"""

IN_MEMORY = """
import json, sys, time
import numpy as np
from kmeans_engine import KMeansClustering

points = np.load(sys.argv[1])
began = time.perf_counter()
result = KMeansClustering(int(sys.argv[2]), stop=sys.argv[3]).fit(points)
print(json.dumps({"centroids": result.centroids.tolist(), "cost": result.cost, "fit": time.perf_counter() - began}))
"""


def output_of(*command: object) -> Any:
    return json.loads(subprocess.run([str(word) for word in command], capture_output=True, check=True).stdout or "0")


def tables(folder: Path | None) -> Iterator[tuple[str, int, Array]]:
    for n in (1000, 100_000, 1_000_000):
        yield f"{n:,} x 8", 10, generate("clustered", n, 8, 10, float, seed=0).round(6)
    yield "5,000 x 768", 10, generate("clustered", 5000, 768, 10, float, seed=0).round(6)
    for case in in_folder(folder) if folder else []:
        if case.name in ("skin", "birch1", "europe"):
            yield case.name, case.k, case.load()


def raced(arguments: list[Any], script: list[Any]) -> tuple[Any, Any, str]:
    """Race our program against a script. Returns what each printed, and the table's cells of time and speed-up."""
    runners = {
        OURS: partial(output_of, PROGRAM, *arguments),
        "script": partial(output_of, sys.executable, "-c", *script),
    }
    ours, theirs = race(runners, rounds=3, patience=4).values()
    return ours.outcome, theirs.outcome, f"{ours} | {theirs.median / ours.median:.1f}x"


def main(folder: Path | None) -> None:
    timing = race({OURS: partial(subprocess.run, [PROGRAM, "fit", "--help"], capture_output=True)})[OURS]
    print(f"fit --help: {timing} ms\n")
    print("| CSV | k | `fit` (ms) | Speed-up | Cost ratio | `predict` (ms) | Speed-up |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    with TemporaryDirectory() as scratch:
        path, copy, model, pickled = (Path(scratch, name) for name in ("table.csv", "copy.csv", "model", "pickled"))
        for name, k, points in tables(folder):
            pd.DataFrame(points).add_prefix("x").to_csv(path, index=False)
            fit = ["fit", path, "-k", k, "--model", model, "--json", "-"]
            output_of(PROGRAM, *fit)  # compiles
            ours, theirs, fitting = raced(fit, [FIT, path, k, pickled])
            *_, predicting = raced(["predict", model, path, "-o", copy], [PREDICT, pickled, path, copy])
            print(f"| {name} | {k} | {fitting} | {ours['cost'] / theirs:.3f} | {predicting} |", flush=True)


def watched(*command: object) -> tuple[Any, float, float]:
    """A command's output, its seconds, and its peak memory in GB, mapped files aside."""
    began = time.perf_counter()
    peak = 0
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().partition("RssAnon:")[2].split()
            peak = max(peak, int(status[0]) * 1024 if status else 0)
            time.sleep(0.01)
        return json.load(child.stdout), time.perf_counter() - began, peak / 1e9


def large(
    rows: int = 16_000_000, columns: int = 64, k: int = 16, stop: str = "moving-rate(0.001) | max-iterations(20)"
) -> None:
    with TemporaryDirectory() as scratch:
        rng = np.random.default_rng(0)
        path = Path(scratch, "large.npy")
        points = np.lib.format.open_memmap(path, "w+", np.float32, (rows, columns))
        centres = rng.random((2 * k, columns), np.float32)
        for block in np.split(points, 200):
            block[:] = centres[rng.integers(len(centres), size=len(block))] + rng.random(block.shape, np.float32)
        points.flush()
        small = Path(scratch, "small.npy")
        np.save(small, points[:200_000])
        output_of(PROGRAM, "fit", small, "-k", k, "--json", "-")  # compiles
        mapped, seconds, peak = watched(PROGRAM, "fit", path, "-k", k, "--stop", stop, "--json", "-")
        print(f"kmeans-engine fit: {seconds:.1f} s, {peak:.2f} GB, {mapped['iterations']} iterations")
        loaded, seconds, peak = watched(sys.executable, "-c", IN_MEMORY, path, k, stop)
        print(f"np.load and fit: {seconds:.1f} s, of which the fit {loaded['fit']:.1f} s, {peak:.2f} GB")
        print("The same bits:", all(mapped[key] == loaded[key] for key in ("centroids", "cost")))


if __name__ == "__main__":
    if "--large" in sys.argv:
        large()
    else:
        main(folder_argument())
