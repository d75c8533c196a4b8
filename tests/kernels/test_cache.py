"""The cache of machine code never gives an error or old code. Most tests use a tiny kernel in a copy of the package."""

import compileall
import os
import shutil
from pathlib import Path

import numba
import pytest
from processes import output, run, started

import kmeans_engine
from kmeans_engine.kernels.compiler import folders

COUNTING = """
from numba.core import event
with event.install_recorder("numba:compile") as compiles:
    {}
print(answer, "compiled" if compiles.buffer else "cached")
"""


@pytest.fixture
def kernels(tmp_path):
    package = tmp_path / "kmeans_engine"
    shutil.copytree(Path(kmeans_engine.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    source = "from .compiler.jit import kernel\nfrom .callee import inner\n@kernel\ndef outer(): return inner()"
    (package / "kernels/caller.py").write_text(source)
    write_callee(package / "kernels", 1)
    return package / "kernels"


def write_callee(kernels, value):
    (kernels / "callee.py").write_text(f"from .compiler.jit import inlined\n@inlined\ndef inner(): return {value}")


def call(kernels, prelude="pass", **environment):
    home = kernels.parent.parent
    script = COUNTING.format(f"from kmeans_engine.kernels.caller import outer; {prelude}; answer = outer()")
    defaults = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": home / "personal", "PYTHONDONTWRITEBYTECODE": 1}
    return run(script, cwd=home, **defaults | environment)


def test_a_damaged_or_stale_file_is_compiled_again(kernels):
    assert call(kernels) == "1 compiled"
    [file] = kernels.glob("__pycache__/*/*.kernel")
    good = file.read_bytes()
    for damaged in (b"", good[:-500] + bytes([good[-500] ^ 1]) + good[-499:]):
        file.write_bytes(damaged)
        assert call(kernels) == "1 compiled"
    assert call(kernels) == "1 cached"
    write_callee(kernels, 2)
    assert call(kernels) == "2 compiled"
    assert call(kernels, NUMBA_CPU_NAME="generic") == "2 compiled"


def test_code_made_under_other_settings_is_not_loaded(kernels):
    assert call(kernels, NUMBA_OPT=0) == "1 compiled"
    assert call(kernels, NUMBA_OPT="max") == "1 compiled"
    assert call(kernels, NUMBA_CPU_FEATURES="") == "1 compiled"
    assert call(kernels, "import os; os.environ['NUMBA_BOUNDSCHECK'] = '1'") == "1 compiled"
    assert call(kernels) == "1 compiled"
    assert call(kernels, NUMBA_OPT=0) == "1 cached"
    assert call(kernels, NUMBA_NUM_THREADS=7, NUMBA_DEVELOPER_MODE=1, CUDA_PATH="elsewhere") == "1 cached"
    assert call(kernels, "import llvmlite; llvmlite.__version__ = '0.0'") == "1 compiled"


@pytest.mark.parametrize(
    "setting",
    [
        "OPT",
        "LOOP_VECTORIZE",
        "SLP_VECTORIZE",
        "BOUNDSCHECK",
        "DEBUGINFO_DEFAULT",
        "DEBUG_JIT",
        "ENABLE_PROFILING",
        "EXTEND_VARIABLE_LIFETIMES",
        "USING_SVML",
        "LLVM_REFPRUNE_FLAGS",
        "ONE_THAT_A_LATER_NUMBA_ADDS",
    ],
)
def test_each_setting_is_in_the_key_wherever_it_came_from(setting, monkeypatch):
    """The environment and .numba_config.yaml both end up in `numba.config`."""
    monkeypatch.setattr(folders, "_settings_seen", {})
    before = folders._settings()
    monkeypatch.setattr(numba.config, setting, "other", raising=False)
    assert folders._settings() != before


def test_a_new_folder_replaces_the_one_unused_for_longest(kernels):
    assert call(kernels) == "1 compiled"
    cache = kernels / "__pycache__"
    [used] = cache.iterdir()
    os.utime(used, (0, 0))
    idle = [cache / f"kernels-{age:016x}" for age in range(folders.KEPT_FOLDERS + 2)]
    for age, folder in enumerate(idle):
        folder.mkdir()
        (folder / "some.kernel").touch()
        os.utime(folder, (1000 - age, 1000 - age))
    (cache / "of.an.earlier.version.kernel").touch()
    (foreign := cache / "kernels-of-another-program").mkdir()
    os.utime(foreign, (0, 0))
    assert call(kernels) == "1 cached"
    folders.make(new := cache / f"kernels-{'f' * 16}")
    assert set(cache.iterdir()) == {new, used, foreign, *idle[: folders.KEPT_FOLDERS - 2]}


def test_a_read_only_package_uses_the_personal_folder_or_else_none(kernels):
    (blocked := kernels / "__pycache__").touch()  # a plain file, since modes do not bind root
    assert [call(kernels), call(kernels)] == ["1 compiled", "1 cached"]
    assert call(kernels, XDG_CACHE_HOME=blocked / "below") == "1 compiled"


def test_an_install_without_sources_runs_no_old_code(kernels):
    for value in (1, 2):
        write_callee(kernels, value)
        compileall.compile_dir(kernels, quiet=1, legacy=True, force=True)
        for source in kernels.rglob("*.py"):
            source.unlink()
        assert call(kernels) == f"{value} compiled"


def test_two_processes_fill_a_cache_that_a_third_fits_from(tmp_path):
    fit = "kmeans_engine.KMeansClustering(2).fit([[0], [1], [10], [11]])"
    script = COUNTING.format(f"import kmeans_engine; answer = sorted({fit}.centroids.ravel().tolist())")
    with started("-c", script, NUMBA_CACHE_DIR=tmp_path) as one, started("-c", script, NUMBA_CACHE_DIR=tmp_path) as two:
        assert {output(process).rpartition(" ")[0] for process in (one, two)} == {"[0.5, 10.5]"}
    assert run(script, NUMBA_CACHE_DIR=tmp_path) == "[0.5, 10.5] cached"
    assert {file.suffix for file in tmp_path.glob("kmeans_engine/*/*")} == {".kernel"}


def test_no_call_waits_for_the_compiler_after_a_warm_up():
    script = """
        import gc, pickle
        import numpy as np
        from scipy import sparse
        import kmeans_engine
        from kmeans_engine import KMeansClustering, StreamingKMeans

        class Own(kmeans_engine.CentroidCalculator):
            pass

        def use(points, k, weights=None, **options):
            result = KMeansClustering(k, stop="max-iterations(3)", **options).fit(points, weights)
            for model in (result.model, pickle.loads(pickle.dumps(result.model))):
                for rows in (points, points[:1]):
                    model.predict(rows), model.nearest(rows), model.nearest(rows, 2)
                    model.distances(rows), model.cost(rows)

        def signatures():
            found = [each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher"]
            return {f"{each.py_func.__module__}.{each.__name__}{types}" for each in found for types in each.signatures}

        kmeans_engine.warm_up()
        warmed, rng = signatures(), np.random.default_rng(1)
        for dtype in (np.float32, np.float64):
            for n, d, k in [(50, 2, 2), (9000, 3, 500), (5000, 20, 30), (2000, 300, 50)]:
                points, weights = rng.random((n, d), dtype), rng.random(n)
                use(points, k, weights, standardize=True)
                use(np.asfortranarray(points), k, policy="random", sample=n // 2)
                StreamingKMeans(k, 0.5).update(points).update(points, weights).model.predict(points)
                use(points, k, metric="cosine")
                use(points, k, calculator=Own)
                KMeansClustering(2).fit_many([points[:40], points[:50], points[:30, :2]] * 3)
                for metric in ("euclidean", "cosine"):
                    half = kmeans_engine.PointSet(points, metric=metric).subset(np.arange(0, n, 2))
                    refined = KMeansClustering(min(k, 4), metric=metric, refine=kmeans_engine.Breathing()).fit(half)
                    kmeans_engine.squared_silhouette_score(half, refined.labels)
                    kmeans_engine.BisectingKMeansClustering(3, metric=metric).fit(points)
            for metric in ("euclidean", "cosine"):
                use(rows := sparse.csr_array(points * (points < 0.1)), k, metric=metric)
                use(rows[:20], 9, metric=metric, refine=kmeans_engine.Breathing())
                StreamingKMeans(k, metric=metric).update(rows)
        print(*sorted(signatures() - warmed), sep="\\n")
    """
    assert run(script) == "", "Have kmeans_engine/warm.py reach these. Then run `make signatures`."
