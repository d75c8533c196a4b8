"""The command line, from the start of its process to its exit, beside the script that a user would write."""

import compileall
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

import kmeans_engine
from benchmarks.cases import generate
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, Timing, race

PROGRAM = [sys.executable, "-c", "from kmeans_engine.cli.main import app; app()"]
K = 10
FILES = [
    ("csv", 1000, 8),
    ("csv", 100_000, 8),
    ("csv", 1_000_000, 8),
    ("csv", 500, 768),
    ("csv", 5000, 768),
    ("csv", 50_000, 768),
    ("csv", 200, 10_000),
    ("parquet", 1_000_000, 8),
    ("parquet", 5000, 768),
    ("ndjson", 100_000, 8),
]

READ = """
import pickle, sys
import polars as pl
from sklearn.cluster import KMeans

path, pickled = sys.argv[1:3]
table = getattr(pl, "read_" + path.rpartition(".")[2])(path)
"""

FIT = f"""{READ}
model = KMeans({K}, random_state=0).fit(table.to_numpy())
with open(pickled, "wb") as file:
    pickle.dump(model, file)
print(model.inertia_)
"""

PREDICT = f"""{READ}
with open(pickled, "rb") as file:
    model = pickle.load(file)
table.with_columns(cluster=model.predict(table.to_numpy())).write_csv(sys.argv[3])
"""

IN_MEMORY = """
import json, sys
import numpy as np
from kmeans_engine import KMeansClustering

result = KMeansClustering(int(sys.argv[2]), stop=sys.argv[3]).fit(np.load(sys.argv[1]))
print(json.dumps({"cost": result.cost}))
"""


def output_of(*command: object) -> Any:
    return json.loads(subprocess.run([str(word) for word in command], capture_output=True, check=True).stdout or "0")


def raced(arguments: list[Any], script: list[Any]) -> list[Timing]:
    """Our program's timing, and the script's."""
    runners = {
        OURS: partial(output_of, *PROGRAM, *arguments),
        "script": partial(output_of, sys.executable, "-c", *script),
    }
    runners[OURS]()  # loads the kernels that this file needs, or compiles them
    return list(race(runners, rounds=2, patience=1.5).values())


def files(options: Options) -> Iterator[Row]:
    """`kmeans-engine fit` and `predict`

    Generated files and k = 10, beside a script of polars and scikit-learn's `KMeans`. Both sides save the model, and
    `predict` writes the labelled rows as CSV. The script makes one start, and `fit` searches as its defaults say.
    The cost ratio is ours over the script's, for one seed.
    """
    import polars as pl

    compileall.compile_dir(Path(kmeans_engine.__file__).parent, quiet=1)  # as pip has done for the peers
    with TemporaryDirectory() as scratch:
        copy, model, pickled = (Path(scratch, name) for name in ("copy.csv", "model", "pickled"))
        for kind, n, d in FILES:
            path = Path(scratch, f"table.{kind}")
            table = pl.DataFrame(generate("clustered", n, d, K, float, options.seed).round(6), orient="row")
            getattr(table, f"write_{kind}")(path)
            fit, fit_script = raced(["fit", path, "-k", K, "--model", model, "--json", "-"], [FIT, path, pickled])
            predict, script = raced(["predict", model, path, "-o", copy], [PREDICT, path, pickled, copy])
            yield {
                "File": f"{kind}, {n:,} x {d:,}",
                "`fit`": fit,
                "Speed-up of `fit`": fit_script.median / fit.median,
                "Cost ratio": f"{fit.outcome['cost'] / fit_script.outcome:.3f}",
                "`predict`": predict,
                "Speed-up of `predict`": script.median / predict.median,
            }


def watched(*command: object) -> Row:
    """A command's time, its peak memory with mapped files aside, and the cost that it printed."""
    began = time.perf_counter()
    peak = 0
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().partition("RssAnon:")[2].split()
            peak = max(peak, int(status[0]) * 1024 if status else 0)
            time.sleep(0.01)
        printed, _ = child.communicate()
    return {
        "Time (s)": time.perf_counter() - began,
        "Memory (GB)": peak / 1e9,
        "Cost": repr(json.loads(printed)["cost"]),
    }


def large(options: Options) -> Iterator[Row]:
    """A large file, from disk and from memory

    One run on a 2 GB .npy file of 8 million rows and 64 float32 columns, with k = 16 and up to 20 iterations. The file
    is in the page cache. Memory is the process's own, as Linux counts it.
    """
    k = 16
    stop = "moving-rate(0.001) | max-iterations(20)"
    rng = np.random.default_rng(options.seed)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "large.npy")
        points = np.lib.format.open_memmap(path, "w+", np.float32, (8_000_000, 64))
        centres = rng.random((2 * k, 64), np.float32)
        for block in np.split(points, 200):
            block[:] = centres[rng.integers(len(centres), size=len(block))] + rng.random(block.shape, np.float32)
        points.flush()
        small = Path(scratch, "small.npy")
        np.save(small, points[:200_000])
        settings = ["-k", k, "--stop", stop, "--no-renumber", "--json", "-"]
        output_of(*PROGRAM, "fit", small, *settings)  # loads the kernels, or compiles them
        yield {"Way": "`kmeans-engine fit`", **watched(*PROGRAM, "fit", path, *settings)}
        yield {"Way": "`numpy.load` and `fit`", **watched(sys.executable, "-c", IN_MEMORY, path, k, stop)}


TABLES = [files, large]
