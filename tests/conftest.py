import pytest
from crowding import MANY_CPUS, crowd_workers

ONE_SESSION = "tests/spark/local/"
SLOW = (
    "tests/cli/test_destinations.py",
    "tests/kernels/test_cache.py",
    "tests/kernels/test_compiler.py",
    "tests/kernels/test_overwritten.py",
    "tests/kernels/test_screens.py",
    "tests/kernels/test_shipped.py",
    "tests/kernels/test_signatures.py",
    "tests/runtime/test_forks.py",
    "tests/size_limits/test_limit_on_weight.py",
    "tests/spark/",
    "tests/test_changing_input.py",
    "tests/test_docs.py",
    "tests/test_growth.py",
    "tests/test_life_cycle.py",
    "tests/test_service.py",
    "tests/workers/test_stress.py",
)
"""The files that `make test-quick` leaves out. Most start processes. A single test can be marked `slow` as well."""


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(SLOW):
            item.add_marker(pytest.mark.slow)


def pytest_make_parametrize_id(val, argname):
    """A file's bytes may hold the time, as gzip's do, but every process must give a test the same name."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A file's tests go to one process, and so do all those that share a Spark session."""
    from xdist.scheduler import LoadFileScheduling

    class SharingSpark(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return ONE_SESSION if nodeid.startswith(ONE_SESSION) else super()._split_scope(nodeid)

    return SharingSpark(config, log) if config.getoption("dist") == "loadfile" else None


@pytest.fixture(autouse=True)
def many_cpus(monkeypatch):
    """A pool has no more workers than CPUs. Tests get as many as they ask for, on any machine."""
    monkeypatch.setattr("kmeans_engine.workers.pool.available_cpus", lambda: MANY_CPUS)


@pytest.fixture
def small_blocks(monkeypatch):
    """Small inputs get many blocks and all their workers, as large ones do."""
    crowd_workers(monkeypatch)
