"""Kernels under numba's settings, and without its private members."""

import ast
import re
from pathlib import Path

import pytest
from processes import posix_only, run

import kmeans_engine

PACKAGE = Path(kmeans_engine.__file__).parent
KERNELS = PACKAGE / "kernels"

WITHOUT = """
import pkgutil, re, sys

def resolve_name(name, resolve=pkgutil.resolve_name):
    if re.search(sys.argv[1], name):
        raise AttributeError(name)
    return resolve(name)

pkgutil.resolve_name = resolve_name
"""
"""Hides the members that match the first argument from us. numba itself still needs them."""

PREDICT = "kmeans_engine.KMeansModel([[0.0], [9.0]]).predict([[8.0]])[0]"


@pytest.mark.parametrize("moment", ["before", "after"])
def test_disabling_the_jit_is_named(moment, tmp_path):
    script = """
        import os
        import kmeans_engine
        clustering = kmeans_engine.KMeansClustering(2)
        os.environ["NUMBA_DISABLE_JIT"] = "1"
        try:
            clustering.fit([[0], [1], [10], [11]])
        except ValueError as error:
            print(error)
    """
    printed = run(script, NUMBA_DISABLE_JIT=int(moment == "before"), NUMBA_CACHE_DIR=tmp_path)
    assert "cannot run with NUMBA_DISABLE_JIT" in printed


def test_a_fit_needs_no_private_member(tmp_path):
    script = """
import numpy as np
from oracle import nearest
from kmeans_engine import KMeansClustering

points = np.random.default_rng(0).normal(size=(3000, 40))
for metric in ("euclidean", "cosine"):
    result = KMeansClustering(20, policy="random", stop="max-iterations(3)", metric=metric).fit(points)
    print(np.array_equal(result.labels, nearest(points, result.centroids)))
"""
    assert run(WITHOUT + script, "^(numba|llvmlite)", NUMBA_CACHE_DIR=tmp_path) == "True\nTrue"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("gone", "cached"), [("_nrt|cpu_target|make_array", True), ("_finalized|_lock", True), ("_rebuild", False)]
)
def test_only_what_needs_a_missing_member_is_given_up(gone, cached, tmp_path):
    assert run(f"{WITHOUT}import kmeans_engine; print({PREDICT})", gone, NUMBA_CACHE_DIR=tmp_path) == "1"
    assert any(tmp_path.iterdir()) == cached


@pytest.mark.parametrize("settings", [{}, {"NUMBA_CPU_NAME": "generic"}, {"NUMBA_ENABLE_AVX": 0}])
def test_public_calls_find_the_same_instructions(settings):
    script = WITHOUT + "from kmeans_engine.kernels.compiler import levels; print(levels.FAMILY)"
    assert run(script, "cpu_target", **settings) == run(script, "^$", **settings)


@posix_only
def test_a_fork_waits_for_a_compile_without_numbas_locks(tmp_path):
    script = f"""
import os, threading
from numba.core import event
from processes import holds_in_a_child
import kmeans_engine

compiling, forking = threading.Event(), threading.Event()

class Waiting(event.Listener):
    def on_start(self, _):
        compiling.set()
        forking.wait()

    def on_end(self, _):
        pass

kmeans_engine.KMeansModel
os.register_at_fork(before=forking.set)
event.register("numba:compile", Waiting())
threading.Thread(target=lambda: {PREDICT}).start()
compiling.wait()
print(holds_in_a_child(lambda: {PREDICT} == 1))
"""
    assert run(WITHOUT + script, "_lock", NUMBA_CACHE_DIR=tmp_path) == "True"


def test_only_the_compiler_folder_uses_private_members():
    private = re.compile(
        r"numba\.(?!extending\b)\w|llvmlite\.binding|cgutils|context\.(?!get_value_type\b)\w|\._getvalue|\.meminfo"
    )
    outside = [path for path in KERNELS.rglob("*.py") if path.parent.name != "compiler"]
    assert len(outside) > 20
    assert [path.name for path in outside if private.search(path.read_text("utf-8"))] == []


def test_each_argument_of_a_kernel_or_job_says_whether_it_is_read_or_written():
    described = {}
    for path in KERNELS.rglob("*.py"):
        source = path.read_text("utf-8")
        for function in ast.parse(source).body:
            decorators = set(map(ast.unparse, getattr(function, "decorator_list", [])))
            if decorators & {"kernel", "job"}:
                arguments = function.args.args[2 if "job" in decorators else 0 :]  # after the block and the worker
                lines = [source.splitlines()[argument.lineno - 1] for argument in arguments]
                comments = [re.search("# (read|written|updated|scratch)", line) for line in lines]
                described[path, function.name] = all(comments)
    assert len(described) > 50
    assert [name for name, whole in described.items() if not whole] == []
