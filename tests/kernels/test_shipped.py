"""Code that a build ships is loaded where it fits, and nowhere else. The build here is of one small kernel."""

import os
import platform
import shutil
from pathlib import Path

import pytest
from processes import output, run, started

import kmeans_engine
from kmeans_engine.kernels.compiler.levels import FAMILIES, RUNNABLE, SUPPORTED

pytestmark = pytest.mark.skipif(not RUNNABLE, reason=f"no code is shipped for this {platform.machine()} CPU")

LEVELS = {level.name: level for family in FAMILIES.values() for level in family}

KERNEL = """
from .compiler.jit import kernel
from .simd.dots import STRIP, dot_strip
from .simd.lanes import lane

@kernel
def dots(tile, strips, lines):
    return STRIP, lane(dot_strip(tile, 0, (lines, 0, 0), strips, 0)[0], 0)
"""

CALL = """
import sys
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
{}
import os, numpy as np
from kmeans_engine.kernels.small import STRIP, dots
assert dots(np.full((5, 16), 2, np.int32), np.full((1, 5, STRIP), 3, np.int32), np.zeros(1, int)) == (STRIP, 30)
read = [path for path in opened if path.endswith(".kernel") and "shipped" in path and os.path.exists(path)]
print(os.path.basename(os.path.dirname(read[-1])).partition("-")[0] if dots.stats.cache_hits else "compiled")
"""

HOST = """
from llvmlite import binding
features = binding.get_host_cpu_features()
features.update({{name: False for name in features if name.startswith({!r})}})
binding.get_host_cpu_features = lambda: features
"""
"""A CPU that lacks the features whose names start so."""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A copy of the package, built under settings that a build must ignore."""
    home = tmp_path_factory.mktemp("built")
    ignored = shutil.ignore_patterns("__pycache__", "shipped")
    shutil.copytree(Path(kmeans_engine.__file__).parent, home / "kmeans_engine", ignore=ignored)
    (home / "kmeans_engine/kernels/small.py").write_text(KERNEL)
    (home / "list").write_text('["small.dots", "int32 2C", "int32 3C", "int64 1C"]\n')
    with started("-m", "kmeans_engine.kernels.compiler.ahead", "list", cwd=home, NUMBA_OPT=0) as process:
        output(process)
    return home


def call(home, prelude="", **environment):
    """The level whose code was loaded, or "compiled". Nothing can be written to the cache."""
    return run(CALL.format(prelude), cwd=home, NUMBA_CACHE_DIR=os.devnull, **environment)


@pytest.mark.parametrize(
    ("lacks", "name"),
    [((), "avx512vnni"), ("avx512vnni", "avx512"), ("avx512", "avx2vnni"), (("avx512", "avxvnni"), "avx2")],
)
def test_a_cpu_gets_the_best_level_that_it_has(built, lacks, name):
    if LEVELS[name] not in SUPPORTED:
        pytest.skip(f"this CPU lacks {name}")
    assert call(built, HOST.format(lacks)) == name


def test_a_cpu_below_every_level_compiles(built):
    assert call(built, HOST.format("bmi2")) == "compiled"


def test_no_setting_makes_a_process_take_a_level_that_its_cpu_lacks():
    script = HOST.format("avx512") + "from kmeans_engine.kernels.compiler.levels import RUNNABLE; print(RUNNABLE)"
    assert run(script, NUMBA_CPU_FEATURES=LEVELS["avx512"].features) == "[]"


def test_another_numpy_and_patch_release_of_python_load_it(built):
    other = "import numba, numpy; numpy.__version__ = '2.0.99'; sys.version = sys.version.replace(' ', '9 ', 1)"
    assert call(built, other) == RUNNABLE[0].name


@pytest.mark.parametrize(
    "change",
    [
        "import numba; numba.__version__ += '.post1'",
        "import numba, importlib.machinery as python; python.EXTENSION_SUFFIXES[0] = '.cpython-399.so'",
        "import os; os.environ['NUMBA_BOUNDSCHECK'] = '1'",
        "import os; os.environ['NUMBA_CPU_NAME'] = 'generic'",
    ],
)
def test_another_environment_compiles(built, change):
    assert call(built, change) == "compiled"
