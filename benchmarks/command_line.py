"""The command line, end to end: `python -m benchmarks.command_line [FOLDER] [--large]`.

It races `kmeans-engine fit` against the pandas and scikit-learn script that a user would write, each in a new
process, on a generated CSV of a million rows and on those of FOLDER's skin, birch1 and europe.
`--large` instead clusters a 4 GB file from disk and from memory. It needs Linux, and 4 GB of each.
"""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.cases import generate, in_folder
from benchmarks.timing import OURS, race

PROGRAM = str(Path(sys.executable).with_name("kmeans-engine"))

SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import KMeans

table = pd.read_csv(sys.argv[1])
model = KMeans(int(sys.argv[2]), random_state=0).fit(table)
if len(sys.argv) > 3:
    table.assign(cluster=model.labels_).to_csv(sys.argv[3], index=False)
print(model.inertia_)
"""

IN_MEMORY = """
import json, sys, time
import numpy as np
from kmeans_engine import KMeansClustering

points, began = np.load(sys.argv[1]), time.perf_counter()
result = KMeansClustering(int(sys.argv[2]), stop=sys.argv[3]).fit(points)
print(json.dumps({"centroids": result.centroids.tolist(), "cost": result.cost, "fit": time.perf_counter() - began}))
"""


def output_of(*command):
    return json.loads(subprocess.run([str(word) for word in command], capture_output=True, check=True).stdout or "0")


def tables(folder):
    yield "1,000,000 x 8", 10, generate("clustered", 1_000_000, 8, 10, float, seed=0).round(6)
    for case in in_folder(folder) if folder else []:
        if case.name in ("skin", "birch1", "europe"):
            yield case.name, case.k, case.load()


def main(folder):
    timing = race({OURS: partial(subprocess.run, [PROGRAM, "fit", "--help"], capture_output=True)})[OURS]
    print(f"fit --help: {timing} ms\n")
    print("| CSV | k | Writes the rows | kmeans-engine (ms) | Script (ms) | Speed-up | Cost ratio |")
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: |")
    with TemporaryDirectory() as scratch:
        path, copy = Path(scratch, "table.csv"), Path(scratch, "labelled.csv")
        for name, k, points in tables(folder):
            pd.DataFrame(points).add_prefix("x").to_csv(path, index=False)
            output_of(PROGRAM, "fit", path, "-k", k, "--json", "-")  # compiles
            for written in [[], [copy]] if len(points) == 1_000_000 else [[]]:
                options = ["--json", "-", *(["-o", copy] if written else [])]
                runners = {
                    OURS: partial(output_of, PROGRAM, "fit", path, "-k", k, *options),
                    "script": partial(output_of, sys.executable, "-c", SCRIPT, path, k, *written),
                }
                ours, theirs = race(runners, rounds=3, patience=8).values()
                ratios = f"{theirs.median / ours.median:.1f} | {ours.outcome['cost'] / theirs.outcome:.3f}"
                print(f"| {name} | {k} | {'yes' if written else 'no'} | {ours} | {theirs} | {ratios} |", flush=True)


def watched(*command):
    """A command's output, its seconds, and its peak memory in GB, mapped files aside."""
    began, peak = time.perf_counter(), 0
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().partition("RssAnon:")[2].split()
            peak = max(peak, int(status[0]) * 1024 if status else 0)
            time.sleep(0.01)
        return json.load(child.stdout), time.perf_counter() - began, peak / 1e9


def large(rows=16_000_000, columns=64, k=16, stop="moving-rate(0.001) | max-iterations(20)"):
    with TemporaryDirectory() as scratch:
        rng, path = np.random.default_rng(0), Path(scratch, "large.npy")
        points = np.lib.format.open_memmap(path, "w+", np.float32, (rows, columns))
        centres = rng.random((2 * k, columns), np.float32)
        for block in np.split(points, 200):
            block[:] = centres[rng.integers(len(centres), size=len(block))] + rng.random(block.shape, np.float32)
        points.flush()
        np.save(small := Path(scratch, "small.npy"), points[:200_000])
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
        main(sys.argv[1] if len(sys.argv) > 1 else None)
