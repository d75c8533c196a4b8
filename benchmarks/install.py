"""The package as a new user gets it: python -m benchmarks.install [FOLDER]

Builds an sdist, and from it a wheel, which it installs in a new environment. There no first process may compile, and
every level must give the bits of code compiled for this very CPU. FOLDER keeps the builds for another run.
"""

import os
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np

from kmeans_engine.kernels.compiler.levels import SUPPORTED

ROOT = Path(__file__).resolve().parent.parent

_SHAPES = [
    (100, 4, 3, "float64"),
    (200_000, 2, 16, "float64"),
    (100_000, 3, 500, "float32"),
    (100_000, 16, 32, "float32"),
    (40_000, 64, 50, "float64"),
    (20_000, 160, 200, "float32"),
    (5_000, 784, 256, "float32"),
]

_FIRST_PROCESS = """
import hashlib, sys, numpy, kmeans_engine
from kmeans_engine.kernels.compiler.events import when_compiling

n, d, k, dtype = eval(sys.argv[1])
points = numpy.random.default_rng(0).random((n, d), dtype)
compiles = []
with when_compiling(lambda: compiles.append(None)):
    result = kmeans_engine.KMeansClustering(k, stop="max-iterations(20)").fit(points)
    labels = result.model.predict(points)
print(len(compiles), hashlib.sha256(result.centroids.tobytes() + labels.tobytes()).hexdigest())
"""

_TIMER = """
import sys, timeit, numpy, kmeans_engine

for line in sys.stdin:
    work, (n, d, k, dtype) = eval(line)
    if work == "prepare":
        points = numpy.random.default_rng(0).random((n, d), dtype)
        clustering = kmeans_engine.KMeansClustering(k, stop="max-iterations(20)", workers=1)
        model = clustering.fit(points).model
    call, repeats = (clustering.fit, 1) if work == "fit" else (model.predict, 10)
    print(min(timeit.repeat(lambda: call(points), number=1, repeat=repeats)), flush=True)
"""


def _environment(added: dict[str, str]) -> dict[str, str]:
    """Without numba's settings, and with no path to this tree."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "PYTHONPATH"))} | added


def _run(*command: object, cwd: Path, **environment: str) -> tuple[str, float]:
    """What a command prints, and its seconds."""
    began = time.perf_counter()
    printed = subprocess.check_output(list(map(str, command)), cwd=cwd, env=_environment(environment), text=True)
    return printed, time.perf_counter() - began


def _install(folder: Path, python: Path) -> None:
    venv.create(folder / "venv", with_pip=True)
    _run(sys.executable, "-c", f"from building import backend; backend.build_sdist({str(folder)!r})", cwd=ROOT)
    [sdist] = folder.glob("*.tar.gz")
    before = os.times()
    _, seconds = _run(python, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", sdist, cwd=folder)
    cpu = os.times().children_user + os.times().children_system - before.children_user - before.children_system
    [wheel] = folder.glob("*.whl")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, built in {seconds:.0f} s with {cpu:.0f} s of CPU")
    _run(python, "-m", "pip", "install", wheel, cwd=folder)


def _first_processes(folder: Path, python: Path, native: dict[str, str], levels: dict[str, dict[str, str]]) -> None:
    print("Seconds to import, fit, predict and exit:", *levels)
    for shape in _SHAPES:
        _, expected = _run(python, "-c", _FIRST_PROCESS, shape, cwd=folder, **native)[0].split()
        outcomes = [_run(python, "-c", _FIRST_PROCESS, shape, cwd=folder, **each) for each in levels.values()]
        print(f"{shape!s:32}", *(f"{seconds:6.2f}" for _, seconds in outcomes))
        if any(printed.split() != ["0", expected] for printed, _ in outcomes):
            sys.exit(f"A process compiled, or its bits are not {expected}: {outcomes}")


def _speeds(folder: Path, python: Path, native: dict[str, str], levels: dict[str, dict[str, str]]) -> None:
    """Each level has a process, and they take turns, so that a slow spell of the machine meets them all."""
    print("Time against that of code compiled for this CPU:", *levels)
    start = partial(Popen, [python, "-c", _TIMER], cwd=folder, stdin=PIPE, stdout=PIPE, text=True)
    with ExitStack() as stack:
        timers = [stack.enter_context(start(env=_environment(each))) for each in (native, *levels.values())]

        def turn(*request: object) -> list[float]:
            seconds = []
            for timer in timers:
                print(request, file=timer.stdin, flush=True)
                seconds.append(float(timer.stdout.readline()))
            return seconds

        for shape in _SHAPES[1:]:
            turn("prepare", shape)
            for work in ("fit", "predict"):
                own, *shipped = np.min([turn(work, shape) for _ in range(6)], axis=0)
                print(f"{f'{work} {shape}':40}", *(f"{seconds / own:6.2f}" for seconds in shipped))


def main(folder: Path) -> None:
    if not SUPPORTED:
        sys.exit("No code is shipped for this CPU.")
    python = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not python.exists():
        _install(folder, python)
    native = {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(folder / "native")}
    levels = {level.name: {"NUMBA_CPU_FEATURES": level.features, "NUMBA_CACHE_DIR": os.devnull} for level in SUPPORTED}
    _first_processes(folder, python, native, levels)
    _speeds(folder, python, native, levels)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
