"""A child forked at any moment gives the parent's answer. Each test has a process of its own."""

import pytest
from crowding import ALL_WORKERS
from processes import posix_only, run

pytestmark = posix_only

START = """
import sys, threading
import numpy as np
from oracle import bits
from processes import holds_in_a_child
import kmeans_engine

points = np.random.default_rng(0).random((20_000, 8), np.float32)
reached, forked = threading.Event(), threading.Event()

def fit(**options):
    return kmeans_engine.KMeansClustering(16, workers=2, stop="max-iterations(5)").fit(points, **options)

def pause(*_):
    '''Keep a thread here until the fork is over or, if the fork waits for it, for a moment.'''
    if not reached.is_set():
        reached.set()
        forked.wait(0.3)

def fork_during(work, check):
    (thread := threading.Thread(target=work)).start()
    assert reached.wait(60)
    held = holds_in_a_child(check)
    forked.set()
    thread.join()
    assert held and check()
"""


def test_a_fork_after_a_fit_and_during_one():
    script = """
expected = bits(fit())
assert holds_in_a_child(lambda: bits(fit()) == expected)
fork_during(lambda: fit(on_iteration=pause), lambda: bits(fit()) == expected)

def keep_fitting():
    while not done.is_set():
        assert bits(fit()) == expected

done = threading.Event()
(thread := threading.Thread(target=keep_fitting)).start()
held = [holds_in_a_child(lambda: bits(fit()) == expected) for _ in range(10)]
done.set()
print(all(held))
"""
    assert run(START + script, prelude=ALL_WORKERS) == "True"


def test_a_fork_while_a_thread_builds_a_model_or_updates_a_stream():
    script = """
class Slow(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        pause()
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)

result = fit()
vars(result)["cluster_costs"] = result.cluster_costs.view(Slow)
fork_during(lambda: result.model, lambda: (fit().model.predict(points) == result.labels).all())

reached.clear(), forked.clear()
stream = kmeans_engine.StreamingKMeans(2, policy=lambda k, rows, rng: pause() or rows.take([0, 1]))
fork_during(lambda: stream.update(points), lambda: stream.update(points).weights.sum() >= len(points))
print("done")
"""
    assert run(START + script) == "done"


@pytest.mark.parametrize("module", ["numba.core.types", "numpy.ma.core"])
def test_a_fork_during_the_first_import(module):
    script = """
sys.addaudithook(lambda event, details: event == "import" and details[0] == sys.argv[1] and pause())
fork_during(fit, lambda: len(fit().centroids) == 16)
print("done")
"""
    assert run(START + script, module) == "done"


def test_a_fork_during_a_compile(tmp_path):
    script = """
from numba.core import event
from kmeans_engine import KMeansModel

class Compiling(event.Listener):
    on_start, on_end = pause, pause

event.register("numba:compile", Compiling())
predict = lambda: KMeansModel([[0.0], [9.0]]).predict([8.0]) == 1
fork_during(predict, predict)
print("done")
"""
    assert run(START + script, NUMBA_CACHE_DIR=tmp_path) == "done"


def test_no_call_imports_a_module_unless_a_fork_would_wait_for_it():
    script = """
import io, sys
import kmeans_engine
from kmeans_engine import KMeansClustering, KMeansModel, StreamingKMeans
from kmeans_engine.runtime import forks
from numba.core.compiler_lock import global_compiler_lock

def report(event, details):
    if event == "import" and not (global_compiler_lock.is_locked() or forks._IMPORTING._is_owned()):
        print(details[0])

sys.addaudithook(report)
points = [[row % 7, row % 11] for row in range(500)]
for policy in ("random", "kmeans++", kmeans_engine.KMeansParallel()):
    result = KMeansClustering(3, policy=policy, standardize=True, sample=100).fit(points, [1] * 500)
result.clusters, result.model.nearest(points, 2), result.model.cost(points)
for saved in (result.model, StreamingKMeans(3).update(points)):
    saved.save(file := io.BytesIO())
    saved.load(file)
"""
    assert run(script) == ""
