import pytest
from crowding import MANY_CPUS, crowd_workers

ONE_SESSION = "tests/spark/local/"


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
